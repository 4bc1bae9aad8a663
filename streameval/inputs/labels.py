"""Reading labels from a batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streameval.arrays import Ints, Mask, Selection
from streameval.errors import InputError, refusal
from streameval.inputs.batch import Batch, raw_numbers, shared, width_of
from streameval.inputs.column import MAX_EXACT_FLOAT, Label
from streameval.inputs.needs import argument_of
from streameval.inputs.screening import matches
from streameval.kernels.scans import mark_ones
from streameval.messages import keyword, remedy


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


@shared
def labels(batch: Batch, name: str) -> Labels:
    """Return an argument that holds one label a row."""
    column = batch.columns[name]
    values = column.values
    if values.ndim > 1:
        problem = f"has {values.shape[1]} columns where one label a row is expected"
        raise refusal(name, problem + remedy("see multilabel=True, flatten=True and class_axis="))
    if column.kind == "dates":
        raise refusal(name, "holds dates; labels are integers, booleans or strings")
    if values.dtype.kind == "f":
        values = values.astype(np.float64, copy=False)
        if (fractional := np.floor(values) != values).any():
            batch.refuse(name, fractional, "a label cannot be fractional" + _if_scores(name))
        if (inexact := np.abs(values) > MAX_EXACT_FLOAT).any():
            batch.refuse(name, inexact, "as a float, a label this large may have been rounded")
    elif values.dtype == np.uint64 and (large := values >= 2**63).any():
        batch.refuse(name, large, "integer labels must fit in 64 signed bits")
    return Labels(np.ascontiguousarray(values, np.int64), column.names)


@shared
def true_labels(batch: Batch) -> Labels:
    """Return y_true as labels."""
    truth = labels(batch, "y_true")
    batch.settle("labels", truth.kind)
    return truth


@shared
def is_positive(batch: Batch, pos_label: Label | None) -> Mask:
    """Mark the rows whose truth is the positive label."""
    truth = true_labels(batch)
    if pos_label is not None:
        return matches(batch.columns["y_true"], pos_label, "pos_label")
    codes = truth.codes
    ones, are_binary = mark_ones(codes)
    if truth.names is not None or not are_binary:
        bad = (codes < -1) | (codes > 1) | (truth.names is not None)
        advice = remedy("pass " + keyword("pos_label="))
        batch.refuse("y_true", bad, "beside one score a row, truth must be 0, 1 or -1" + advice)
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
        batch.refuse(name, bad, "with multilabel=True, values are 0 or 1" + _if_scores(name))
    return np.asarray(present)
