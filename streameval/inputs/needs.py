"""What an accumulator reads from `update`, and which rows it leaves out."""

from dataclasses import dataclass
from enum import StrEnum, auto

from streameval.inputs.column import Label


class Need(StrEnum):
    """One way of reading an argument."""

    TRUE_LABELS = auto()  # y_true, as labels or indicators
    TRUE_VALUES = auto()  # y_true, as numbers
    PREDICTED_LABELS = auto()  # y_pred, or the argmax of per-class scores
    PREDICTED_VALUES = auto()  # y_pred, as numbers
    SCORES = auto()  # y_score, or else y_pred
    FEATURES = auto()
    OPTIONAL_FEATURES = auto()  # beside FEATURES: X may be left out
    GROUP = auto()
    TIME = auto()


TRUTH = frozenset({Need.TRUE_LABELS, Need.TRUE_VALUES})
PREDICTION = frozenset({Need.PREDICTED_LABELS, Need.PREDICTED_VALUES})  # as opposed to scores


@dataclass(frozen=True)
class RowOptions:
    """The options that decide what a row is. All members of a suite share them."""

    missing: str = "raise"
    ignore_label: Label | None = None
    flatten: bool = False
    class_axis: int | None = None
