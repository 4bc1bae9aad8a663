"""Signs that a `Trainer`'s tensors of tokens are being misread.

It does not say what kind of model it has. Signs prove nothing, so they only warn.
"""

from typing import Any

from streameval.accumulator import Accumulator
from streameval.errors import warn
from streameval.inputs.needs import Need
from streameval.messages import remedy

PADDING = -100  # of labels, by the data collators and by the Trainer itself
_MOST_TAGS = 48  # the Penn Treebank's. More classes are taken for a vocabulary.
_SIGMAS = 4


def check_shift(metric: Accumulator[Any], labels: Any, scores: Any, shifts: bool) -> None:
    """Warn if a batch looks causal and is not to be shifted, or looks masked and is."""
    needs, axis = metric._layout.needs, metric._options.class_axis or -1
    if Need.TRUE_LABELS not in needs or Need.INDICATORS in needs or labels.ndim != 2:
        return
    has_classes = scores.ndim == 3
    guesses = scores.argmax(axis) if has_classes else scores
    if guesses.is_floating_point() or guesses.shape != labels.shape:
        return
    counts = labels != PADDING
    is_scattered = 2 * (counts[:, :-1] & counts[:, 1:]).sum() < counts.sum()
    has_vocabulary = (
        scores.shape[axis] > _MOST_TAGS if has_classes else (labels >= _MOST_TAGS).any()
    )
    looks_causal = (has_vocabulary and not is_scattered) or _fit_the_next(guesses, labels)
    advice = remedy("pass shift=True to compute_metrics for a causal model, or else shift=False")
    if looks_causal and not shifts:
        warn("the model looks causal, yet its labels are not shifted by one token" + advice)
    elif is_scattered and shifts and not looks_causal:
        warn("the labels are scattered, as a masked model's are, yet they are shifted" + advice)


def _fit_the_next(guesses: Any, labels: Any) -> bool:
    """Tell by a sign test whether the guesses are of the next labels, and not of their own."""
    own, earlier = guesses[:, 1:] == labels[:, 1:], guesses[:, :-1] == labels[:, 1:]
    counts = labels[:, 1:] != PADDING
    gained, lost = int((earlier & ~own & counts).sum()), int((own & ~earlier & counts).sum())
    return bool(gained - lost > _SIGMAS * (gained + lost) ** 0.5)


def check_padding(metric: Accumulator[Any], labels: Any) -> None:
    """Warn of -100 among a regression's true values. It may be meant, so it is not dropped."""
    is_read = Need.TRUE_VALUES in metric._layout.needs and metric._options.ignore_label is None
    if is_read and labels.ndim > 1 and (labels == PADDING).any():
        advice = f"if that is padding, pass flatten=True and ignore_label={PADDING} to the metric"
        warn(f"some true values are {PADDING}, and count as such" + remedy(advice))
