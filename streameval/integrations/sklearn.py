"""Any metric or suite as the `scoring=` of scikit-learn's model selection."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from streameval.accumulator import Accumulator
from streameval.compose.wrapper import template_of
from streameval.configuration import reconfigured
from streameval.errors import InputError
from streameval.inputs.needs import Need
from streameval.integrations._classes import positive_class
from streameval.messages import keyword, remedy
from streameval.metrics.classification.top_k import TopKAccuracy
from streameval.metrics.ranking.base import ScoreMetric
from streameval.results.reading import Reading

__all__ = ["scorer"]


def scorer(metric: Accumulator[Any]) -> Callable[..., Any]:
    """Return a scorer for `cross_validate`, `GridSearchCV` and their like.

    Greater is better, so a loss is negated. Each metric gets what it reads, from `predict`,
    `predict_proba` or `decision_function`, with the estimator's `classes_`. It keeps no rows.

    Parameters
    ----------
    metric : Metric or Suite
        Only its configuration is taken. A suite gives a dict with a score for each member.

    Raises
    ------
    InputError
        If a metric gives more than one number or has no better direction, or is wrapped in
        anything but a suite.
    """
    return _Scorer(template_of(metric, "scorer"))


class _Scorer:
    def __init__(self, metric: Accumulator[Any]) -> None:
        self._metric = metric
        self._members = dict(_members_of(metric))

    def __call__(
        self, estimator: Any, X: Any, y_true: Any = None, *, sample_weight: Any = None
    ) -> float | dict[str, float]:
        ask = cache(lambda method: getattr(estimator, method)(X))
        scores = {}
        for name, metric in self._members.items():
            if Need.SCORES in metric._layout.needs:
                metric, prediction = _with_scores(metric, estimator, ask)
            else:
                prediction = ask("predict")
            rows = {"X": X} if Need.FEATURES in metric._layout.needs else {"y_true": y_true}
            value = metric.fresh().update(**rows, y_pred=prediction, sample_weight=sample_weight)
            scores[name] = value.result() if metric.higher_is_better else -value.result()
        return scores if self._metric._division else scores.popitem()[1]

    def __repr__(self) -> str:
        return f"scorer({self._metric._signature()})"

    def get_metadata_routing(self) -> Any:
        """Ask for the weights, where scikit-learn routes metadata."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        """A search that is fitted with weights asks this of each scorer in a dict."""
        return True


def _members_of(accumulator: Accumulator[Any]) -> list[tuple[str, Any]]:
    """Check here all that can be, since a search turns an error in a fold into NaN."""
    members = []
    pending = [Reading(accumulator, [])]
    for reading in pending:  # which grows
        metric = reading.source
        is_per_class = getattr(metric, "average", "") is None  # which only rows would show
        if reading.division == "members":
            pending += reading.children.values()
        elif reading.division:
            raise InputError(f"scorer takes a metric or a suite, not {metric._signature()}")
        elif is_per_class or not isinstance(metric.fresh().result(), float):
            raise InputError(f"a score is one number, and {metric._signature()} gives several")
        elif metric.higher_is_better is None:
            problem = f"{metric._signature()} has no better direction, so it cannot choose a model"
            raise InputError(problem + remedy("in a metric of your own, set higher_is_better"))
        else:
            members.append((reading.name, metric))
    return members


def _with_scores(metric: Any, estimator: Any, ask: Callable[[str], Any]) -> tuple[Any, Any]:
    """Return the metric as it must be to read the estimator's scores, and those."""
    inner = getattr(metric, "_named_after", metric)
    method = _method_for(inner, estimator)
    scores = ask(method)
    needs = inner._layout.needs
    if isinstance(scores, list):  # of a multi-output classifier: a table for each label
        if Need.TRUE_LABELS in needs and Need.INDICATORS not in needs:
            problem = f"{type(estimator).__name__} has several outputs, and "
            advice = "use a metric with " + keyword("multilabel=True")
            raise InputError(problem + f"{metric._signature()} reads one" + remedy(advice))
        pairs = zip(scores, estimator.classes_, strict=True)
        scores = np.column_stack([table @ (np.asarray(own) == 1) for table, own in pairs])
    if Need.TRUE_LABELS not in needs:
        return metric, scores
    changes: dict[str, Any] = {}
    if method == "predict_proba" and getattr(inner, "from_logits", False):
        changes["from_logits"] = False
    if Need.INDICATORS not in needs:
        if not (classes := _classes_of(estimator)):
            name = type(estimator).__name__
            raise InputError(f"{name} has no classes_, so its scores stand for no labels")
        if scores.ndim == 1:  # a margin, which favours the second class
            scores = np.column_stack([-scores / 2, scores / 2])
        if hasattr(inner, "classes"):
            changes |= {"classes": classes, **positive_class(inner, classes)}
        elif len(classes) == 2:  # a user's term gets one score a row, as under `make_scorer`
            scores = scores[:, 1]
    return reconfigured(metric, partial(_only_for, inner, changes)), scores


def _classes_of(estimator: Any) -> list[Any]:
    from sklearn.base import is_outlier_detector

    if hasattr(estimator, "classes_"):
        return list(np.asarray(estimator.classes_).tolist())
    return [-1, 1] if is_outlier_detector(estimator) else []


def _only_for(wanted: Any, changes: dict[str, Any], metric: Any) -> dict[str, Any]:
    return changes if metric is wanted else {}


def _method_for(metric: Any, estimator: Any) -> str:
    """Probabilities serve every metric. Margins serve those that rank, or that read logits."""
    methods = ["predict_proba"]
    is_retrieval = Need.TRUE_LABELS not in metric._layout.needs
    only_ranks = is_retrieval or isinstance(metric, ScoreMetric | TopKAccuracy)
    if only_ranks or getattr(metric, "from_logits", False):
        methods += ["decision_function", *["predict"] * is_retrieval]
    # Probabilities tie where they round to 0 or 1, and margins do not. But among several classes
    # the two rank differently, and `thresholds=` and `from_logits=` are about probabilities.
    takes_any = isinstance(metric, ScoreMetric) and not (metric.thresholds or metric.from_logits)
    if takes_any and (metric.multilabel or len(getattr(estimator, "classes_", ())) == 2):
        methods.reverse()
    for method in methods:
        if hasattr(estimator, method):
            return method
    name = type(estimator).__name__
    raise InputError(
        f"{metric._signature()} reads scores, and {name} has no {' or '.join(methods)}"
    )
