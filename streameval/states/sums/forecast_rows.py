"""Reading one forecast at a time, as Python values, from columns that have passed every check."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from streameval.inputs.column import Column, Label
from streameval.inputs.scores import ScoreMeaning
from streameval.states.sums.terms import cells


class BinaryRows(NamedTuple):
    """By a row's position: the positive class's score, and whether it came true."""

    score: Callable[[int], float]
    is_positive: Callable[[int], bool]


class ClassRows(NamedTuple):
    """Per-class probabilities. A class without a column has the probability 0."""

    table: Any  # by [row, column]
    label: Callable[[int], Label]  # by a row's position
    columns: dict[Label, int]
    classes: Sequence[Label] | None  # None where each row brings its own

    def classes_beside(self, label: Label) -> Sequence[Label]:
        """Return the classes of a row with this truth, in the order in which a batch has them."""
        return sorted({*self.columns, label}) if self.classes is None else self.classes


def forecast_rows(
    columns: dict[str, Column], reading: ScoreMeaning
) -> BinaryRows | ClassRows | None:
    """Return what `forecast` finds in each row, or None for per-class logits."""
    scores, truth = columns["y_score" if "y_score" in columns else "y_pred"], columns["y_true"]
    table, codes, names = cells(scores), cells(truth), truth.names
    if table is None or codes is None:
        return None
    label = codes.__getitem__ if names is None else lambda row: names[codes[row]]
    positive = 1 if reading.pos_label is None else reading.pos_label

    def is_positive(row: int) -> bool:
        return label(row) == positive  # type: ignore[no-any-return]

    if table.ndim == 1:
        return BinaryRows(lambda row: float(table[row]), is_positive)
    if reading.from_logits:
        return None
    classes: Sequence[Label] | None = reading.classes
    if classes is None and scores.keys is None:
        classes = range(table.shape[1])
    named = (classes or ()) if scores.keys is None else scores.keys
    places = {name: column for column, name in enumerate(named)}
    if reading.pos_label is None:
        return ClassRows(table, label, places, classes)
    own = places.get(positive)
    return BinaryRows(lambda row: 0.0 if own is None else float(table[row, own]), is_positive)
