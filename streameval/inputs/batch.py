"""A batch: aligned, complete rows, from which each state reads what it needs."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, Concatenate, NoReturn, ParamSpec, TypeVar, cast

import numpy as np

from streameval.arrays import Array, Floats, Ints, Selection
from streameval.errors import refusal
from streameval.inputs.column import Column
from streameval.inputs.form import Form, check_agreement
from streameval.kernels.scans import survey_weights
from streameval.messages import at_row, fact, keyword, remedy, subject

P = ParamSpec("P")
R = TypeVar("R")

MAX_WEIGHT = 1e100  # products of weight totals then stay finite


class Batch:
    """Columns by argument name. They may be views of the caller's memory."""

    __slots__ = ("columns", "common", "form", "memo", "origin", "size")

    def __init__(
        self, columns: dict[str, Column], form: Form, origin: range | Ints | None = None
    ) -> None:
        self.columns = columns
        self.form = form
        self.size = len(next(iter(columns.values())))
        self.origin = range(self.size) if origin is None else origin  # row numbers for messages
        self.memo: dict[Hashable, Any] = {}
        self.common = self.memo  # that of all models' rows, where these are one model's

    def __getitem__(self, rows: Selection) -> "Batch":
        return Batch({name: column[rows] for name, column in self.columns.items()}, self.form)

    def settle(self, aspect: str, value: int | str) -> None:
        """Record an aspect of the input's form, which all other rows must then share."""
        if self.form.setdefault(aspect, value) != value:
            check_agreement(self.form, {aspect: value})

    def refuse(self, name: str, bad: Array, problem: str) -> NoReturn:
        """Raise for the first value marked in `bad`, naming its argument and row."""
        position = np.unravel_index(np.argmax(bad), bad.shape)
        row = int(position[0])
        column = self.columns[name]
        value = column.item(row)
        if len(position) == column.values.ndim == 2:
            value = value[position[1]]
        raise refusal(name, f"is {value!r}" + at_row(self.origin[row]) + ": " + problem)


def shared(
    view: Callable[Concatenate[Batch, P], R], *, by_models: bool = False
) -> Callable[Concatenate[Batch, P], R]:
    """Compute a view of a batch once, however many states ask. Arguments go by position."""

    @functools.wraps(view)
    def cached(batch: Batch, *arguments: Hashable) -> Any:
        key, memo = (view, *arguments), batch.common if by_models else batch.memo
        if key not in memo:
            memo[key] = view(batch, *arguments)  # type: ignore[arg-type,call-arg]
        return memo[key]

    return cast(Callable[Concatenate[Batch, P], R], cached)


def common(view: Callable[Concatenate[Batch, P], R]) -> Callable[Concatenate[Batch, P], R]:
    """The same for a view that reads no prediction, however many models ask."""
    return shared(view, by_models=True)


def raw_numbers(batch: Batch, name: str) -> Array:
    """Return an argument's numbers in their own type, for comparisons only."""
    column = batch.columns[name]
    if column.kind != "numbers":
        batch.refuse(
            name, np.ones(column.values.shape, bool), "expected numbers, not " + fact(column.kind)
        )
    return column.values


@shared
def numbers(batch: Batch, name: str) -> Floats:
    """Return an argument as contiguous float64, of shape (n,) or (n, k)."""
    return np.ascontiguousarray(raw_numbers(batch, name), np.float64)


def width_of(values: Array) -> int:
    """Return the number of columns, where a 1-D array has one."""
    return 1 if values.ndim == 1 else int(values.shape[1])


@shared
def outputs(batch: Batch, name: str) -> Floats:
    """Return the truth or the prediction of a regression."""
    values = numbers(batch, name)
    truth = batch.columns["y_true"].values
    if values.shape != truth.shape or batch.columns[name].keys is not None:
        other = subject(name) + f" has {width_of(values)}"
        if truth.ndim == 1 and batch.columns[name].keys is None:
            other += remedy("to compare models, use " + keyword("Compare"))
        raise refusal("y_true", f"has {width_of(truth)} column(s) and " + other)
    batch.settle("outputs", width_of(values))
    return values


@shared
def wide_prediction(batch: Batch) -> Floats:
    """Return a prediction that may have more columns than the truth, as quantiles do."""
    values = numbers(batch, "y_pred")
    is_wider = width_of(values) > width_of(outputs(batch, "y_true"))
    if not is_wider or batch.columns["y_pred"].keys is not None:
        return outputs(batch, "y_pred")
    batch.settle("predicted", width_of(values))
    return values


@shared
def features(batch: Batch) -> Floats:
    """Return X, of shape (n, d)."""
    values = numbers(batch, "X").reshape(batch.size, -1)
    batch.settle("features", values.shape[1])
    return values


@common
def fractional_weights(batch: Batch) -> int:
    """Check the sample weights, and count those that are no whole number."""
    values = numbers(batch, "sample_weight")
    outside, fractional = survey_weights(values, MAX_WEIGHT)
    if outside:
        if values.min() < 0:
            batch.refuse("sample_weight", values < 0, "weights cannot be negative")
        batch.refuse("sample_weight", values > MAX_WEIGHT, f"the limit is {MAX_WEIGHT:g}")
    return fractional


def weights(batch: Batch) -> Floats | None:
    """Return the checked sample weights, or None if there are none."""
    if "sample_weight" not in batch.columns:
        return None
    fractional_weights(batch)
    return numbers(batch, "sample_weight")
