"""Rows that are queries, with a relevance and a score for each of any number of candidates.

A matrix stays the plain column that it is. Lists of unequal length are a `Ragged` column, so
that one long query costs the others nothing.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from streameval.arrays import NO_FLOATS, Array, Floats, Ints, Mask, Selection
from streameval.errors import RaggedRows, refusal
from streameval.inputs.batch import Batch, raw_numbers
from streameval.inputs.column import MAX_COLUMNS, Column
from streameval.inputs.containers import Source, open_source
from streameval.inputs.lists import Lists, first_present, lists_of, python_rows
from streameval.inputs.needs import RelevantQueries, RowOptions, argument_of
from streameval.messages import at_row, keyword, remedy, subject


@dataclass(slots=True)
class Ragged(Column):
    """Row i is `values[i]` of the `items`, from `starts[i]` on. A missing item is NaN."""

    items: Floats = field(default_factory=lambda: NO_FLOATS)
    starts: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    @staticmethod
    def of(items: Floats, lengths: Ints, absent: Mask | None = None) -> "Ragged":
        """Cut a run of items into rows."""
        return Ragged(lengths, absent=absent, items=items, starts=lengths.cumsum() - lengths)

    def __getitem__(self, rows: Selection) -> "Ragged":
        absent = None if self.absent is None else self.absent[rows]
        return Ragged(self.values[rows], absent=absent, items=self.items, starts=self.starts[rows])

    @property
    def kind(self) -> str:
        return "lists"

    def count(self, marks: Mask) -> Ints:
        """Return how many of each row's items are marked."""
        marked = np.flatnonzero(marks)
        return marked.searchsorted(self.starts + self.values) - marked.searchsorted(self.starts)

    def table(self) -> Column:
        """Return rows of one length as a plain column."""
        width = int(self.values[0])
        return Column(self.items[np.add.outer(self.starts, np.arange(width) if width > 1 else 0)])


def is_listed(name: str) -> bool:
    """Tell whether an argument has a value for each candidate."""
    return name == "y_true" or argument_of(name).has_classes


def open_candidates(name: str, value: Any) -> Source:
    """Open an argument of retrieval metrics."""
    if not is_listed(name):
        return open_source(name, value)
    rows = python_rows(value)
    if rows is not None and isinstance(first_present(rows), set | frozenset):
        raise refusal(name, "holds sets" + remedy("pass a number for each candidate, in one order"))
    try:
        source = open_source(name, value)
    except RaggedRows:
        if not (lists := lists_of(value)):
            raise
        return _open_lists(name, lists)
    if source.is_mapping:
        raise refusal(name, "holds mappings" + remedy("pass a list of numbers for each query"))
    if len(source.shape) > 2:
        raise refusal(name, f"has the shape {source.shape}, and not (queries, candidates)")
    size = (*source.shape, 1)[0]
    if len(source.shape) == 2 and source.shape[1]:
        return source
    if len(source.shape) == 2 or not size or (source.shape and _are_null(source)):
        null = np.full(size, len(source.shape) == 1)
        if source.shape[1:] and (lists := lists_of(value)):
            null = lists.null
        return _open_lists(name, Lists(np.zeros(size, np.int64), null, []))
    advice = "put a lone query in a list of its own; to evaluate a log with a candidate a line, "
    raise refusal(
        name,
        "has one value a row, where a row is a query with a list of candidates"
        + remedy(advice + "name the query's column in " + keyword("query=")),
    )


def _are_null(source: Source) -> bool:
    """Tell whether no row has its list, so that nothing shows them to be lists."""
    column = source.read(0, source.shape[0])
    return column.kind == "numbers" and bool(np.isnan(_floats(column)).all())


def _open_lists(name: str, lists: Lists) -> Source:
    if (too_long := lists.lengths > MAX_COLUMNS).any():
        raise refusal(name, f"has over {MAX_COLUMNS:,} candidates" + at_row(too_long.argmax()))
    items = open_source(name, lists.items)
    if len(items.shape) != 1:
        raise refusal(name, "must have one number for each candidate")
    bounds = np.append(0, lists.lengths.cumsum())

    def read(start: int, stop: int) -> Column:
        first, last = int(bounds[start]), int(bounds[stop])
        column = items.read(first, last) if last > first else Column(NO_FLOATS)
        if column.kind != "numbers":
            raise refusal(name, f"holds {column.kind}" + remedy("pass a number for each candidate"))
        return Ragged.of(_floats(column), lists.lengths[start:stop], lists.null[start:stop])

    # The mean length stands for the width, by which chunks are sized.
    size = len(lists.lengths)
    return Source((size, max(1, math.ceil(items.shape[0] / max(1, size)))), read)


def _floats(column: Column) -> Floats:
    values: Array = column.values
    if column.absent is not None:
        values = np.where(column.absent, np.nan, values)
    return np.ascontiguousarray(values, np.float64).ravel()


def as_ragged(batch: Batch, name: str) -> Ragged:
    """Return an argument's candidates, whichever way they came."""
    column = batch.columns[name]
    if isinstance(column, Ragged):
        return column
    width = raw_numbers(batch, name).size // batch.size
    # A matrix has no null row, only one in which every item is missing.
    return Ragged.of(_floats(column), np.full(batch.size, width))


def check_lengths(
    batch: Batch, truth: Ragged, name: str, scores: Ragged, excused: Any = False
) -> None:
    """Refuse a query that has not as many scores as relevances."""
    if (differs := (truth.values != scores.values) & np.logical_not(excused)).any():
        row = int(differs.argmax())
        other = " and " + subject(name) + f" has {scores.values[row]}"
        own = f"has {truth.values[row]} candidate(s)" + at_row(batch.origin[row])
        raise refusal("y_true", own + other)


def without_padding(batch: Batch, options: RowOptions) -> tuple[Batch, Mask | None]:
    """Make padding count for nothing, and mark the queries that are to be left out.

    A candidate that is neither relevant nor ranked changes no measure, so padding becomes that.
    A query with a missing value is marked absent, for the screening that all rows get.
    """
    columns = {name: column for name, column in batch.columns.items() if is_listed(name)}
    skips = isinstance(options, RelevantQueries)
    is_plain = not any(isinstance(column, Ragged) for column in columns.values())
    is_unlabelled = "y_true" not in columns  # a monitor's predictions
    if is_unlabelled or (is_plain and options.ignore_label is None and not skips):
        return batch, None
    lists = {name: as_ragged(batch, name) for name in columns}
    truth = lists["y_true"]
    null = {name: _null_rows(each) for name, each in lists.items()}
    gaps = np.zeros(batch.size, bool)  # queries whose lists differ in length, as one is null
    for name, each in lists.items():
        check_lengths(batch, truth, name, each, excused=null[name] | null["y_true"])
        gaps |= each.values != truth.values
    items = {name: each.items for name, each in lists.items()}
    if gaps.any():  # once those are empty, the items of all arguments lie side by side
        items = {name: each.items[np.repeat(~gaps, each.values)] for name, each in lists.items()}
    truth = Ragged.of(items["y_true"], np.where(gaps, 0, truth.values))
    sizes = truth.values
    if options.ignore_label is not None and (padding := truth.items == options.ignore_label).any():
        sizes = sizes - truth.count(padding)
        items = {
            name: np.where(padding, 0.0 if name == "y_true" else -np.inf, run)
            for name, run in items.items()
        }
    any_absent = np.zeros(batch.size, bool)
    for name, run in items.items():
        absent = (truth.count(np.isnan(run)) > 0) | (null[name] & (truth.values == 0))
        lists[name] = Ragged.of(run, truth.values, absent if absent.any() else None)
        any_absent |= absent
    left_out = (truth.count(items["y_true"] != 0) if skips else sizes) == 0
    left_out &= ~any_absent
    return Batch(batch.columns | lists, batch.form, batch.origin), left_out


def _null_rows(lists: Ragged) -> Mask:
    """Mark the rows that have no list, or nothing but missing values in it."""
    is_blank = (lists.count(np.isnan(lists.items)) == lists.values) & (lists.values > 0)
    return np.asarray(is_blank if lists.absent is None else is_blank | lists.absent)


def with_own_lengths(columns: dict[str, Column]) -> Iterator[dict[str, Column]]:
    """Cut queries into runs with as many candidates, as plain columns."""
    truth = columns.get("y_true")
    if not isinstance(truth, Ragged):
        yield columns
        return
    changes = np.flatnonzero(np.diff(truth.values)) + 1
    for start, stop in pairwise([0, *changes.tolist(), len(truth)]):
        run = {name: column[start:stop] for name, column in columns.items()}
        yield {
            name: each.table() if isinstance(each, Ragged) else each for name, each in run.items()
        }
