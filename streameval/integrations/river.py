"""Accumulators as river metrics."""

import functools
import math
from collections.abc import Mapping
from typing import Any

from streameval.accumulator import Accumulator
from streameval.errors import InputError, StreamEvalError
from streameval.extras import needs_extra
from streameval.inputs.needs import Need
from streameval.results.reading import Reading

with needs_extra("river"):
    from river import base, metrics

__all__ = ["RiverMetric", "as_river"]

_CLASSIFICATION = frozenset({Need.TRUE_LABELS, Need.INDICATORS, Need.PREDICTED_LABELS, Need.SCORES})
_REGRESSION = frozenset({Need.TRUE_VALUES, Need.PREDICTED_VALUES})


def as_river(metric: Accumulator[Any], *, key: str | None = None) -> "RiverMetric":
    """Return a river metric that feeds `metric` itself, not a copy.

    Parameters
    ----------
    metric : Accumulator
        A metric, a suite or a `Rolling`, for regression or for classification.
    key : str, optional
        The member of a suite that `get()` returns and by which river compares models.

    Raises
    ------
    InputError
        If `metric` reads anything but a truth and a prediction, which is all that river passes.
    """
    if not isinstance(metric, Accumulator):
        raise InputError(f"as_river takes an accumulator, such as MAE(), not {metric!r}")
    needs = metric._layout.needs
    if needs != _REGRESSION and not {Need.TRUE_LABELS} < needs <= _CLASSIFICATION:
        raise InputError(
            "river passes a truth and a prediction, for regression or for classification, "
            f"which does not suit {metric._signature()}"
        )
    members = _members(metric)
    if key is not None and key not in members:
        raise InputError(f"key={key!r} is not among the suite's members {list(members)}")
    return _class_named(type(metric).__name__, needs == _REGRESSION)(metric, key)


class RiverMetric(metrics.base.Metric):  # type: ignore[misc]
    """What `as_river` returns.

    Attributes
    ----------
    accumulator : Accumulator
        The accumulator that takes the rows, to read, merge and save.
    """

    def __init__(self, accumulator: Accumulator[Any], key: str | None = None) -> None:
        self.accumulator = accumulator
        self.key = key

    def update(self, y_true: Any, y_pred: Any, w: float = 1.0) -> None:
        """Take one row, unless the model had no prediction yet: None or an empty dict."""
        if y_pred is None or (isinstance(y_pred, dict) and not y_pred):
            return
        if w == 1:
            self.accumulator.update(y_true, y_pred)
        else:
            self.accumulator.update(y_true, y_pred, sample_weight=w)

    def revert(self, y_true: Any, y_pred: Any, w: float = 1.0) -> None:
        """Refuse: an accumulator does not take rows back."""
        raise StreamEvalError(
            "rows cannot be taken back; for a window, use as_river(Rolling(metric, size=...))"
        )

    def get(self) -> Any:
        """Return the accumulator's result, or that of the member named by `key`."""
        result = self.accumulator.result()
        return result if self.key is None else result[self.key]

    @property
    def requires_labels(self) -> bool:
        """Whether river passes labels, rather than {label: probability}."""
        return Need.SCORES not in self.accumulator._layout.needs

    @property
    def bigger_is_better(self) -> bool:
        """The direction in which river ranks models."""
        ranked = self.accumulator if self.key is None else _members(self.accumulator)[self.key]
        direction: bool | None = getattr(ranked, "higher_is_better", None)
        if direction is None:
            hint = "; name one member with as_river(suite, key=...)" if _members(ranked) else ""
            raise StreamEvalError(f"{ranked._signature()} cannot rank models{hint}")
        return direction

    def is_better_than(self, other: Any) -> bool:
        """Compare two metrics. Any number is better than NaN, the result of no rows."""
        sign = 1 if self.bigger_is_better else -1
        mine, theirs = sign * self.get(), sign * other.get()
        return bool(mine > theirs or (math.isnan(theirs) and not math.isnan(mine)))

    def works_with(self, model: Any) -> bool:
        """Tell whether the model's predictions are what the accumulator reads."""
        needs = self.accumulator._layout.needs
        if needs == _REGRESSION:
            return isinstance(model, base.Regressor)
        if self.requires_labels:
            return isinstance(model, base.Classifier | base.Clusterer | base.AnomalyFilter)
        if Need.PREDICTED_LABELS in needs:
            return isinstance(model, base.Classifier)
        return isinstance(model, base.Classifier | base.AnomalyDetector | base.AnomalyFilter)

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> "RiverMetric":
        """Return a metric of the same configuration, with rows only if `include_attributes`."""
        params = self._get_params() | (new_params or {})
        source = params["accumulator"]
        return as_river(source.copy() if include_attributes else source.fresh(), key=params["key"])

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(as_river, key=self.key), (self.accumulator,)

    def __repr__(self) -> str:
        return ", ".join(
            f"{row['metric']}: {row['value']:,.6g}" for row in self.accumulator.to_rows()
        ) or repr(self.accumulator)


@functools.cache
def _class_named(name: str, is_regression: bool) -> type[RiverMetric]:
    """River reports a metric under its class's name, and adds up only metrics of one family."""
    family = metrics.base.RegressionMetric if is_regression else metrics.base.ClassificationMetric
    return type(name, (RiverMetric, family), {"__module__": __name__})


def _members(metric: Accumulator[Any]) -> Mapping[str, Accumulator[Any]]:
    """Return the members of a suite, which may be inside a wrapper."""
    return {name: member.source for name, member in Reading(metric, []).core.children.items()}
