"""Any metric or suite as the `compute_metrics=` of Hugging Face's `Trainer`."""

from collections.abc import Iterator
from typing import Any

from streameval.accumulator import Accumulator
from streameval.compose.wrapper import template_of
from streameval.configuration import reconfigured
from streameval.errors import InputError
from streameval.extras import needs_extra
from streameval.inputs import parameters
from streameval.inputs.needs import ARGUMENTS, Need
from streameval.inputs.tokens import shifted
from streameval.integrations._classes import positive_class
from streameval.integrations._tokens import PADDING, check_padding, check_shift
from streameval.messages import keyword, remedy
from streameval.metrics.probability.perplexity import Perplexity
from streameval.results.reading import Reading

with needs_extra("transformers"):
    import torch

__all__ = ["compute_metrics"]


def compute_metrics(
    metric: Accumulator[Any], *, shift: bool | None = None, from_logits: bool = True
) -> "_ComputeMetrics":
    """Return a function for `Trainer(compute_metrics=...)`, which gives `to_flat_dict()`.

    With `TrainingArguments(batch_eval_metrics=True)` it takes each batch as it comes, so the
    logits are never all held. It tells the metrics what the `Trainer` passes: that the scores
    are logits, that their last axis runs over the classes, and that the label -100 is padding.

    Parameters
    ----------
    metric : Accumulator
        A metric or a suite. Only its configuration is taken.
    shift : bool, optional
        Whether each position predicts the next label, as in a causal language model. Unless
        given, it is true beside a `Perplexity` that does not say `shift=False`, and false
        without one, with a warning if the first batch suggests otherwise.
    from_logits : bool
        False if `preprocess_logits_for_metrics` has made the scores probabilities.

    Returns
    -------
    callable
        It starts afresh after each evaluation. If one was interrupted, call its `reset()`.
    """
    return _ComputeMetrics(
        template_of(metric, "compute_metrics"),
        None if shift is None else parameters.flag("shift", shift),
        parameters.flag("from_logits", from_logits),
    )


class _ComputeMetrics:
    def __init__(self, metric: Accumulator[Any], shift: bool | None, from_logits: bool) -> None:
        needs = metric._layout.needs
        for name, argument in ARGUMENTS.items():
            if argument.consumer and argument.needs & needs:
                raise InputError(f"{argument.consumer} needs {name}=, and the Trainer passes none")
        members = [reading.source for reading in Reading(metric, []).metrics()]
        members = [getattr(member, "_named_after", member) for member in members]
        perplexities = [member for member in members if isinstance(member, Perplexity)]
        said = {shift, *(member.shift for member in perplexities)} - {None}
        if len(said) > 1:
            raise InputError(keyword("shift=") + " is True in one place and False in another")
        self._is_told = bool(said)
        self._shifts = bool(said.pop() if said else perplexities)
        self._metric, self._from_logits = metric, from_logits
        # Thresholds and users' terms are of probabilities, and have no way to take logits.
        self._converts = from_logits and any(
            getattr(member, "reads_scores", False) or getattr(member, "threshold", None) is not None
            for member in members
            if Need.SCORES in member._layout.needs
        )
        self._total: Accumulator[Any] | None = None

    def __call__(self, prediction: Any, compute_result: bool = True) -> dict[str, float]:
        total, self._total = self._total, None  # so that a refusal ends the evaluation's rows
        for labels, outputs in _batches(prediction):
            labels, scores = self._lined_up(labels, outputs, is_first=total is None)
            if total is None:
                total = self._fitted(labels, scores)
            if isinstance(ignored := total._options.ignore_label, int) and ignored != PADDING:
                labels = torch.where(labels == PADDING, ignored, labels.long())
            check_padding(total, labels)
            total.update(labels, self._as_read(scores, total._options.class_axis))
        if compute_result:
            return (self._metric if total is None else total).to_flat_dict()
        self._total = total
        return {}

    def reset(self) -> None:
        """Forget the batches of an evaluation that did not reach its end."""
        self._total = None

    def __repr__(self) -> str:
        return f"compute_metrics({self._metric._signature()})"

    def _lined_up(
        self, labels: Any, outputs: Any, is_first: bool
    ) -> tuple[torch.Tensor, torch.Tensor]:
        if isinstance(labels, tuple | list | dict):
            advice = "name one in TrainingArguments(label_names=)"
            raise InputError("the Trainer passes several kinds of labels" + remedy(advice))
        has_several = isinstance(outputs, tuple | list)
        scores = torch.as_tensor(outputs[0] if has_several else outputs)
        labels = torch.as_tensor(labels)
        is_assumed = not self._is_told and labels.ndim > 1
        if is_assumed and self._shifts and has_several:
            problem = (
                "the model has several outputs, as an encoder-decoder does, so it may not be causal"
            )
            advice = "pass shift=False if its labels are lined up with its logits, or shift=True"
            raise InputError(problem + remedy(advice))
        if is_assumed and is_first:
            check_shift(self._metric, labels, scores, self._shifts)
        if self._shifts and (self._is_told or is_assumed):
            rows = shifted({"y_true": labels, "y_pred": scores}, self._metric._options.class_axis)
            return rows["y_true"], rows["y_pred"]
        return labels, scores

    def _fitted(self, labels: torch.Tensor, scores: torch.Tensor) -> Accumulator[Any]:
        """Return an empty accumulator for rows of this shape. What the user has set stays."""
        needs, own = self._metric._layout.needs, self._metric._options
        has_labels = Need.TRUE_LABELS in needs and Need.INDICATORS not in needs
        has_classes = scores.ndim == labels.ndim + 1
        options: dict[str, Any] = {}
        if own.ignore_label is None and (has_labels or Need.CANDIDATES in needs):
            options["ignore_label"] = PADDING
        if has_labels and labels.ndim > 1 and own.class_axis is None:
            if has_classes:
                options["class_axis"] = -1
            elif not scores.is_floating_point():  # preprocess_logits_for_metrics took the argmax
                options["flatten"] = True
            elif labels.shape[1:] != (1,):  # one-hot truth, which has no padding
                options.pop("ignore_label", None)
        classes = range(scores.shape[own.class_axis or -1] if has_classes else 0)

        def changes(metric: Any) -> dict[str, Any]:
            if "missing" not in metric._config():
                return {}
            found = options | positive_class(metric, getattr(metric, "classes", None) or classes)
            if Need.SCORES in metric._layout.needs and hasattr(metric, "from_logits"):
                found["from_logits"] = self._from_logits and not self._converts
            return found | ({"shift": False} if isinstance(metric, Perplexity) else {})

        return reconfigured(self._metric, changes).fresh()

    def _as_read(self, scores: torch.Tensor, class_axis: int | None) -> torch.Tensor:
        if not (self._converts and scores.is_floating_point()):
            return scores
        scores = scores.to(torch.float32 if scores.is_mps else torch.float64)
        is_one_score = scores.ndim == 1 or scores.shape[class_axis or -1] == 1
        if is_one_score or Need.INDICATORS in self._metric._layout.needs:
            return scores.sigmoid()
        return scores.softmax(class_axis or -1)


def _batches(prediction: Any) -> Iterator[tuple[Any, Any]]:
    """With `eval_do_concat_batches=False`, the Trainer passes lists of batches."""
    labels, outputs = prediction.label_ids, prediction.predictions
    is_listed = isinstance(labels, list) and isinstance(outputs, list)
    yield from zip(labels, outputs, strict=True) if is_listed else [(labels, outputs)]
