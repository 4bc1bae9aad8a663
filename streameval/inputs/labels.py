"""Reading labels from a batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streameval.arrays import Array, Ints, Mask, Selection
from streameval.errors import InputError, refusal
from streameval.inputs import negatives
from streameval.inputs.batch import Batch, common, raw_numbers, shared, width_of
from streameval.inputs.column import MAX_EXACT_FLOAT, Column, Label, kind_of
from streameval.inputs.needs import argument_of
from streameval.inputs.order import check_order
from streameval.inputs.screening import matches
from streameval.inputs.titles import check_titles
from streameval.kernels.scans import mark_ones
from streameval.messages import keyword, remedy

ONE_HOT = (
    "for one-hot rows, pass the labels, as argmax(axis=1) gives them; "
    "for any number of labels a row, pass multilabel=True"
)
_SOFT = "LogLoss and BrierScore take probabilities as the truth with soft_labels=True"


@dataclass(slots=True)
class Labels:
    """Integer labels as they are, or string labels as codes into `names`."""

    codes: Ints
    names: Sequence[str] | None = None

    def __getitem__(self, rows: Selection) -> "Labels":
        return Labels(self.codes[rows], self.names)

    @property
    def kind(self) -> str:
        """What the labels are, in the words of an error message."""
        return "numbers" if self.names is None else "strings"

    @staticmethod
    def chosen(choices: Sequence[Label], positions: Ints) -> "Labels":
        """Return the labels at these positions among the choices."""
        if isinstance(choices[0], str):
            return Labels(positions, [str(choice) for choice in choices])
        return Labels(np.array(choices, np.int64)[positions])

    def positions_in(self, choices: Sequence[Label]) -> Ints:
        """Return each label's position among the choices, or -1."""
        if self.names is not None:
            position = {choice: index for index, choice in enumerate(choices)}
            return np.array([position.get(name, -1) for name in self.names], np.int64)[self.codes]
        if not choices or isinstance(choices[0], str):
            return np.full(len(self.codes), -1)
        if isinstance(choices, range):
            return np.where((self.codes >= 0) & (self.codes < len(choices)), self.codes, -1)
        values = np.array(choices, np.int64)
        order = np.argsort(values)
        found = order[np.searchsorted(values[order], self.codes).clip(max=len(values) - 1)]
        return np.where(values[found] == self.codes, found, -1)


def _if_scores(name: str) -> str:
    advice = remedy("to turn scores into labels, pass " + keyword("threshold="))
    return advice if argument_of(name).has_classes else ""


def _check_order(batch: Batch, name: str) -> None:
    other = "y_pred" if "y_pred" in batch.columns else "y_score"
    if name == "y_true" and other in batch.columns:
        check_order(batch.columns[name], other, batch.columns[other])


def _are_one_hot(values: Array) -> Mask:
    return np.asarray(((values == 1).sum(axis=1) == 1) & ((values != 0).sum(axis=1) == 1))


def _advice_for_columns(column: Column) -> str:
    if column.kind == "numbers" and _are_one_hot(column.values).all():
        return ONE_HOT
    if column.kind == "numbers" and column.values.dtype.kind == "f" and (column.values % 1).any():
        return _SOFT
    return "see multilabel=True, flatten=True and class_axis="


@shared
def labels(batch: Batch, name: str) -> Labels:
    """Return an argument that holds one label a row."""
    column = batch.columns[name]
    values = column.values
    if values.ndim > 1:
        _check_order(batch, name)
        problem = f"has {values.shape[1]} columns where one label a row is expected"
        raise refusal(name, problem + remedy(_advice_for_columns(column)))
    if column.kind not in ("numbers", "strings"):
        raise refusal(name, f"holds {column.kind}; labels are integers, booleans or strings")
    if values.dtype.kind == "f":
        values = values.astype(np.float64, copy=False)
        if (fractional := np.floor(values) != values).any():
            _check_order(batch, name)
            is_soft = 0 < values[fractional.argmax()] < 1
            advice = _if_scores(name) or (remedy(_SOFT) if is_soft else "")
            batch.refuse(name, fractional, "a label cannot be fractional" + advice)
        if (inexact := np.abs(values) > MAX_EXACT_FLOAT).any():
            batch.refuse(name, inexact, "as a float, a label this large may have been rounded")
    elif values.dtype == np.uint64 and (large := values >= 2**63).any():
        batch.refuse(name, large, "integer labels must fit in 64 signed bits")
    return Labels(np.ascontiguousarray(values, np.int64), column.names)


@common
def true_labels(batch: Batch) -> Labels:
    """Return y_true as labels."""
    truth = labels(batch, "y_true")
    batch.settle("labels", truth.kind)
    return truth


def one_hot_positions(batch: Batch, classes: Sequence[Label]) -> Ints:
    """Return the column of each row's truth, where y_true has one for each class."""
    values = raw_numbers(batch, "y_true")
    if (bad := ~_are_one_hot(values)).any():
        _check_order(batch, "y_true")
        advice = remedy(_SOFT if (values % 1).any() else "for several labels, pass multilabel=True")
        batch.refuse("y_true", bad, "a one-hot row has a single 1, and 0 elsewhere" + advice)
    check_titles("y_true", batch.columns["y_true"].titles, classes)
    batch.settle("labels", kind_of(classes[0]))
    return np.asarray(values.argmax(axis=1), np.int64)


def _note(batch: Batch, pos_label: Label | None, note: str) -> None:
    key = negatives.key_of(pos_label)
    batch.form[key] = negatives.joined_note(batch.form.get(key, note), note)


def _extremes(truth: Labels) -> tuple[Label, Label]:
    if truth.names is None:
        return int(truth.codes.min()), int(truth.codes.max())
    met = [truth.names[code] for code in np.flatnonzero(np.bincount(truth.codes)).tolist()]
    return min(met), max(met)


@common
def is_positive(batch: Batch, pos_label: Label | None) -> Mask:
    """Mark the rows whose truth is the positive label."""
    truth = true_labels(batch)
    if pos_label is not None:
        marks = matches(batch.columns["y_true"], pos_label, "pos_label")
        came = marks.any()
        _note(batch, pos_label, negatives.CAME if came else negatives.note_of(*_extremes(truth)))
        return marks
    codes = truth.codes
    ones, are_binary = mark_ones(codes)
    if truth.names is not None or not are_binary:
        bad = (codes < -1) | (codes > 1) | (truth.names is not None)
        advice = remedy("pass " + keyword("pos_label="))
        batch.refuse("y_true", bad, "beside one score a row, truth must be 0, 1 or -1" + advice)
    if (lowest := int(codes.min())) < 1:
        _note(batch, None, negatives.note_of(lowest, -1 if lowest and codes.all() else 0))
    return ones


def unlike_classes(name: str, found: str, classes: Sequence[Label]) -> InputError:
    """Return the error for an argument that lacks a column for each class."""
    return refusal(name, f"has {found}, but " + keyword("classes=") + f" names {len(classes)}")


def settle_indicators(batch: Batch, name: str, classes: Sequence[Label] | None = None) -> None:
    """Check that a multilabel argument has one column for each label."""
    column = batch.columns[name]
    if column.keys is not None:
        raise InputError(
            "with multilabel=True, " + keyword(name) + " has a column a label, not a mapping"
        )
    width = width_of(column.values)
    if width == 1:
        advice = remedy("one row has the shape (1, k), and flatten= and class_axis= do not apply")
        raise InputError(
            "with multilabel=True, " + keyword(name) + " needs two or more columns" + advice
        )
    if classes is not None and width != len(classes):
        raise unlike_classes(name, f"{width} column(s)", classes)
    for other in ("y_true", "y_pred", "y_score") if name == "y_true" else ():
        if other in batch.columns:
            check_titles(other, batch.columns[other].titles, classes or tuple(column.titles))
    batch.settle("indicators", width)


@shared
def indicators(batch: Batch, name: str) -> Mask:
    """Return a multilabel argument as booleans of shape (n, k)."""
    values = raw_numbers(batch, name)
    settle_indicators(batch, name)
    if values.dtype.kind == "b":
        return values
    present = values == 1
    if (bad := ~present & (values != 0)).any():
        _check_order(batch, name)
        batch.refuse(name, bad, "with multilabel=True, values are 0 or 1" + _if_scores(name))
    return np.asarray(present)
