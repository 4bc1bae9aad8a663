"""A histogram of scores that needs no range, and is a function of the data alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from streameval.arrays import NO_FLOATS, Array, Floats, Mask
from streameval.kernels.binning import add_scores, bin_sorted, split_scores
from streameval.kernels.histogram import (
    HIGH,
    LOW,
    NEGATIVES,
    PLAIN_WIDTH,
    POSITIVES,
    are_distinct_bins,
    merge_bins,
)
from streameval.kernels.score_keys import MAX_LEVEL
from streameval.states.base import Rows, State
from streameval.states.journal import afterwards, atomically, remember, remember_items
from streameval.storage import fields
from streameval.storage.fields import Tree

MAX_BINS = 2**28
UNLIMITED = 2**31  # the kernel indexes bins with 32 bits

_NO_BINS: Floats = np.empty((0, PLAIN_WIDTH))
_WAITING_ROWS = 2**14
_WAITING_VALUES = 2**20
_WAITING_PIECES = 64


@dataclass(frozen=True, eq=False)
class Binning:
    """How many bins one column may have, how many each of several may, and explicit edges."""

    max_bins: int
    max_bins_each: int
    edges: Floats

    def limit(self, columns: int) -> int:
        """Return the most bins that a column may have."""
        if self.edges.size:
            return self.edges.size + 1
        return self.max_bins if columns == 1 else self.max_bins_each


class Bins(NamedTuple):
    """One column's occupied bins in rising order. The array is never changed."""

    table: Floats = _NO_BINS
    level: int = 0

    @property
    def low(self) -> Floats:
        """Each bin's lowest score."""
        return self.table[:, LOW]

    @property
    def high(self) -> Floats:
        """Each bin's highest score. Where it equals the lowest, the rows are true ties."""
        return self.table[:, HIGH]

    @property
    def negatives(self) -> Floats:
        """The weight of each bin's negative rows."""
        return self.table[:, NEGATIVES]

    @property
    def positives(self) -> Floats:
        """The weight of each bin's positive rows."""
        return self.table[:, POSITIVES]


def _with_rests(table: Floats) -> Floats:
    return np.hstack([table, np.zeros((len(table), 2))]) if table.shape[1] == PLAIN_WIDTH else table


def _trimmed(table: Floats, room: int) -> Floats:
    """Let go of the unused room of which a kernel's result is a view."""
    return table.copy() if len(table) < room else table


def _merged(a: Bins, b: Bins, edges: Floats, limit: int) -> Bins:
    first, second = a.table, b.table
    if first.shape[1] != second.shape[1]:
        first, second = _with_rests(first), _with_rests(second)
    table, level = merge_bins(first, second, max(a.level, b.level), edges, limit)
    return Bins(_trimmed(table, len(first) + len(second)), level)


def _pooled(columns: list[Bins], edges: Floats) -> Bins:
    if len(columns) == 1:
        return columns[0]
    half = len(columns) // 2
    return _merged(_pooled(columns[:half], edges), _pooled(columns[half:], edges), edges, UNLIMITED)


def _with_rows(
    bins: Bins, scores: Floats, positive: Mask, weight: Floats, edges: Floats, limit: int
) -> Bins:
    if bins.table.shape[1] > PLAIN_WIDTH and not len(weight):
        weight = np.ones(len(scores))
    are_mostly_new = not 0 < len(bins.table) < len(scores) // 8
    if are_mostly_new and not (bins.level or edges.size or len(weight)) and len(scores) <= limit:
        # Where each score makes a bin of its own, sorting is quicker than hashing.
        sides = split_scores(scores, positive)
        exact = Bins(_trimmed(bin_sorted(*map(np.sort, sides)), len(scores)))
        return _merged(bins, exact, edges, limit) if len(bins.table) else exact
    while len(scores):
        table = _with_rests(bins.table) if len(weight) else bins.table
        room = min(len(scores), limit)
        table, taken = add_scores(table, bins.level, edges, room, scores, positive, weight)
        old, new = table[: len(bins.table)], table[len(bins.table) :]
        if len(new):
            new = new.take(new[:, LOW].copy().argsort(), axis=0)
            bins = _merged(Bins(old, bins.level), Bins(new), edges, limit)
        else:
            bins = Bins(old.copy(), bins.level)
        scores, positive, weight = scores[taken:], positive[taken:], weight[taken:]
    return bins


def _joined(pieces: list[Rows]) -> Rows:
    if len(pieces) == 1:
        return pieces[0]
    scores, positive, weights = zip(*pieces, strict=True)
    weight = None
    if any(part is not None for part in weights):
        weight = np.concatenate([np.ones(len(s)) if w is None else w for s, _, w in pieces])
    return np.concatenate(scores), np.concatenate(positive), weight


def _weighty(rows: Rows) -> Rows:
    """Leave out the rows of no weight, and give the weights as the kernels take them."""
    scores, positive, weight = rows
    if weight is None:
        return scores, positive, NO_FLOATS
    return rows if weight.all() else tuple([part[weight > 0] for part in rows])


class Histogram(State):
    """Bins for each column of scores.

    Its rows are the scores and whether each is positive, both (n,) or both (n, k), and the
    weights. Binning costs a pass over the bins, so small batches wait until that is worth it.
    """

    __slots__ = ("_binned", "_binning", "_columns", "_waiting", "_waiting_rows")

    def __init__(self, binning: Binning) -> None:
        self._binning = binning
        self._columns: list[Bins] = []
        self._waiting: list[Rows] = []
        self._waiting_rows = 0
        self._binned = 0  # the columns that have taken the waiting rows, if that was interrupted

    def columns(self) -> list[Bins]:
        """Return each column's bins, or nothing if there are no rows."""
        if pieces := self._waiting:
            rows = _weighty(_joined(pieces))
            # One at a time, since a single change would keep all the old bins until its end.
            while self._waiting is pieces:
                atomically(lambda: self._bin_next(pieces, rows))
        return self._columns

    def pooled(self) -> list[Bins]:
        """Return the bins of all columns as one column, as fine as the coarsest, or nothing."""
        columns = self.columns()
        return [_pooled(columns, self._binning.edges)] if columns else []

    def _bin_next(self, pieces: list[Rows], rows: Rows) -> None:
        if self._waiting is not pieces:  # a signal handler has just read them
            return
        remember(self)
        self._bin(self._binned, rows)
        self._binned = (self._binned + 1) % len(self._columns)
        if not self._binned:
            self._waiting, self._waiting_rows = [], 0

    def _bin(self, position: int, rows: Rows) -> None:
        scores, positive, weight = rows
        column = np.ascontiguousarray(_column(scores, position), np.float64)
        sides = np.ascontiguousarray(_column(positive, position))
        edges, limit = self._binning.edges, self._binning.limit(len(self._columns))
        remember_items(self._columns, position)
        self._columns[position] = _with_rows(
            self._columns[position], column, sides, weight, edges, limit
        )

    def _patience(self) -> int:
        """Return how many rows may wait."""
        if self._binning.limit(len(self._columns)) > _WAITING_ROWS:
            return max(_WAITING_ROWS // len(self._columns), len(self._columns[0].table))
        return min(_WAITING_ROWS, _WAITING_VALUES // len(self._columns))

    def _wait(self, pieces: list[Rows]) -> None:
        if self._binned:
            self.columns()
        self._waiting = [*self._waiting, *pieces]
        self._waiting_rows += sum(len(piece[0]) for piece in pieces)
        if self._waiting_rows >= self._patience():
            afterwards(self.columns)
        elif len(self._waiting) > _WAITING_PIECES:
            # Join the recent pieces, and an older one only once they outweigh it.
            start = len(self._waiting) - _WAITING_PIECES // 2
            recent = sum(len(piece[0]) for piece in self._waiting[start:])
            while start and len(self._waiting[start - 1][0]) <= recent:
                start -= 1
                recent += len(self._waiting[start][0])
            self._waiting[start:] = [_joined(self._waiting[start:])]

    def add(self, rows: Rows) -> None:
        scores = rows[0]
        remember(self)
        self._columns = self._columns or [Bins()] * (scores.size // len(scores))
        if len(self._columns) == 1 and len(scores) >= self._patience():
            self._bin(0, _weighty(rows))
        else:
            self._wait([tuple([None if part is None else part.copy() for part in rows])])

    def merge(self, other: Self) -> None:
        if other._binned:
            other.columns()
        remember(self)
        if not self._columns:
            self._columns = list(other._columns)
        elif other._columns:
            self._columns = list(self._columns)
            edges, limit = self._binning.edges, self._binning.limit(len(self._columns))
            for position, bins in enumerate(other._columns):
                if len(bins.table):
                    self._columns[position] = _merged(self._columns[position], bins, edges, limit)
        if other._waiting:
            self._wait(other._waiting)

    def dump(self) -> Tree:
        return {"columns": [_dump_bins(bins) for bins in self.columns()]}

    @classmethod
    def load(cls, tree: Tree, binning: Binning, width: int | str | None) -> Self:
        """Rebuild a histogram of `width` columns."""
        trees = fields.field(tree, "columns", list)
        fields.require(len(trees) in (0, width), "the histogram has the wrong number of columns")
        state = cls(binning)
        state._columns = [
            _load_bins(part, binning.edges, binning.limit(len(trees))) for part in trees
        ]
        return state

    def with_bins(self, columns: Sequence[Bins]) -> Self:
        """Return a histogram like this one, of bins that rise by their low ends and may overlap."""
        state, edges = type(self)(self._binning), self._binning.edges
        for table, level in columns:
            limit = self._binning.limit(len(columns))
            table, level = merge_bins(table, table[:0], level, edges, limit)
            state._columns.append(Bins(table, level))
        return state

    def could_hold(self, count: int) -> bool:
        fits = all(len(bins.table) <= count for bins in self._columns)
        return fits and bool(count) == bool(self._columns)


def _column(values: Array, position: int) -> Array:
    return values if values.ndim == 1 else values[:, position]


def _dump_bins(bins: Bins) -> Tree:
    tree = {"level": bins.level, "low": bins.low}
    if (bins.high != bins.low).any():
        tree["high"] = bins.high
    for name, column in (("negatives", NEGATIVES), ("positives", POSITIVES)):
        rests = None if bins.table.shape[1] == PLAIN_WIDTH else bins.table[:, column + 2]
        tree |= fields.dump_weights(name, bins.table[:, column], rests)
    return tree


def _load_bins(tree: Tree, edges: Floats, limit: int) -> Bins:
    level = fields.integer(tree, "level", 0, 0 if edges.size or limit == UNLIMITED else MAX_LEVEL)
    low = fields.floats(tree, "low")
    fields.require(len(low) <= limit, "the histogram has more bins than it may")
    high = fields.floats(tree, "high", len(low)) if "high" in tree else low
    negatives, negative_rests = fields.load_weights(tree, "negatives", len(low))
    positives, positive_rests = fields.load_weights(tree, "positives", len(low))
    fields.require((negatives + positives > 0).all(), "a bin is empty")
    amounts, rests = (negatives, positives), (negative_rests, positive_rests)
    is_plain = (
        negatives.sum() + positives.sum() < 2**52
        and all((np.floor(side) == side).all() for side in amounts)
        and not any(side.any() for side in rests)
    )
    table = np.column_stack([low, high, *amounts, *(() if is_plain else rests)])
    fields.require(not np.isposinf(high).any(), "a score is infinite")
    fields.require(are_distinct_bins(table, level, edges), "the bins overlap or are out of order")
    return Bins(table, level)
