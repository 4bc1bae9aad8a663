"""A bounded sample of distinct rows that is a function of the rows alone.

Each row belongs to a stratum, such as its cluster. Half of the places are dealt to the
strata in turn, each giving its row of the next lowest hash, so small strata are kept whole.
The other half go to the lowest hashes left, so large strata get their share. New rows can
only push a row further back in both queues. A row that has been let go therefore never
returns, and a row that is kept has been counted every time that it came.
"""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from streameval.arrays import Floats, Ints, Mask
from streameval.inputs.column import Label
from streameval.inputs.labels import Labels
from streameval.inputs.units import word_of
from streameval.kernels.grouping import sort_by_code
from streameval.kernels.row_hashes import make_records
from streameval.states import repeats
from streameval.states.base import Rows, State
from streameval.states.journal import atomically, remember, remember_items
from streameval.storage import fields
from streameval.storage.fields import Tree

_HASH, _KEY = 0, 1
ANY_HASH = np.iinfo(np.int64).max
_NO_INTS: Ints = np.empty(0, np.int64)
_MAX_PIECES = 1024


class Kept(NamedTuple):
    """Distinct rows in the order of their hashes. `strata` indexes `labels`, which is sorted."""

    values: Floats
    counts: Ints
    strata: Ints
    is_certain: Mask  # marks the rows kept for being frequent, rather than by chance
    labels: list[Label]
    sizes: Ints  # of each stratum, in all the rows taken
    squared_counts: float = 0.0  # over all distinct rows but the certain; 0 if not estimated


def _totals(positions: Ints, counts: Ints, size: int) -> Ints:
    totals = np.zeros(size, np.int64)
    np.add.at(totals, positions, counts)
    return totals


def _distinct(records: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """Sort records by hash, and add up the counts of equal ones."""
    order = np.argsort(records[:, _HASH].copy())
    ordered = records.take(order, axis=0)
    differs = ordered[1:, _HASH] != ordered[:-1, _HASH]
    if differs.all():
        return ordered, counts[order]
    ties = np.flatnonzero(~differs)
    if (ordered.take(ties, axis=0) != ordered.take(ties + 1, axis=0)).any():
        order = np.lexsort(records.T[::-1])  # two rows share a hash, so their content decides
        ordered = records[order]
        differs = (ordered[1:] != ordered[:-1]).any(axis=1)
    starts = np.flatnonzero(np.append(True, differs))
    return ordered.take(starts, axis=0), np.add.reduceat(counts[order], starts)


def _in_order(codes: Ints) -> tuple[Ints, Ints]:
    """Return the stable order of codes that count from 0, and where each one's run starts."""
    return sort_by_code(np.ascontiguousarray(codes), int(codes.max(initial=0)) + 1)


def ranks_within(strata: Ints) -> Ints:
    """Return how many earlier rows share each row's stratum. Strata count from 0."""
    order, starts = _in_order(strata)
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - starts[:-1].repeat(np.diff(starts))
    return ranks


class RowSample(State):
    """At most `size` distinct rows with their counts, and the exact size of each stratum.

    Its rows are a table of values, `Labels` or None, and counts or None. With more than
    `size` strata no sample can stand for them all, and the state keeps only that fact.
    """

    __slots__ = (
        "_counts", "_cutoffs", "_dropped", "_finds_repeats", "_is_crowded", "_keys", "_names",
        "_records", "_size", "_votes", "_waiting", "_waiting_rows", "memo",
    )  # fmt: skip

    def __init__(self, size: int, finds_repeats: bool) -> None:
        self._size, self._finds_repeats = size, finds_repeats
        self.memo: dict[Hashable, Any] = {}  # for costly formulas; any change empties it
        self._clear(is_crowded=False)

    def _clear(self, is_crowded: bool) -> None:
        self._is_crowded = is_crowded
        self._records: Ints = np.empty((0, 2), np.int64)
        self._counts = _NO_INTS
        # By stratum: its key, its rows let go, and a hash above which none can be kept.
        self._keys = self._dropped = self._cutoffs = _NO_INTS
        self._names: dict[int, str] = {}
        self._votes: Ints | None = None  # of the rows let go
        self._waiting: list[tuple[Ints, Ints]] = []
        self._waiting_rows = 0

    def add(self, rows: Rows) -> None:
        values, labels, counts = rows
        if self._is_crowded:
            return
        remember(self)
        labels = Labels(np.zeros(len(values), np.int64)) if labels is None else labels
        if counts is None:
            counts = np.ones(len(values), np.int64)
        else:
            present = counts > 0
            values, labels, counts = values[present], labels[present], counts[present]
        records = make_records(self._keys_of(labels), np.ascontiguousarray(values))
        self._offer(records, counts)

    def _keys_of(self, labels: Labels) -> Ints:
        if labels.names is None:
            return np.ascontiguousarray(labels.codes)
        used, positions = np.unique(labels.codes, return_inverse=True)
        return self._learn(labels.names[code] for code in used.tolist())[positions]

    def _learn(self, names: Iterable[str]) -> Ints:
        pairs = [(word_of(name), name) for name in names]
        self._names = self._names | dict(pairs)
        return np.array([key for key, _ in pairs], np.int64)

    def _offer(self, records: Ints, counts: Ints) -> None:
        """Queue rows, so that small batches do not each pay for sorting the sample."""
        self.memo.clear()
        if len(records):
            self._waiting = [*self._waiting, (records, counts)]
            self._waiting_rows += len(records)
        is_due = self._waiting_rows > max(len(self._records), min(self._size, _MAX_PIECES))
        if is_due or len(self._waiting) >= _MAX_PIECES:
            self._settle()

    def _settle(self) -> None:
        if self._waiting:
            atomically(self._take_waiting)

    def _take_waiting(self) -> None:
        if not self._waiting:  # a signal handler has read the sample meanwhile
            return
        remember(self)
        records, counts = (
            np.concatenate(parts) if len(parts) > 1 else parts[0]
            for parts in zip(*self._waiting, strict=True)
        )
        self._waiting, self._waiting_rows = [], 0
        if len(self._keys):
            strata = self._strata(records).clip(max=len(self._keys) - 1)
            is_late = (self._keys[strata] == records[:, _KEY]) & (
                records[:, _HASH] > self._cutoffs[strata]
            )
            self._drop(records, counts * is_late, strata)
            early = np.flatnonzero(~is_late)
            records = np.concatenate(
                [self._records.reshape(-1, records.shape[1]), records.take(early, 0)]
            )
            counts = np.concatenate([self._counts, counts[early]])
        self._records, self._counts = _distinct(records, counts)
        self._include(np.unique(self._records[:, _KEY]))
        if len(self._keys) > self._size:
            self._clear(is_crowded=True)
        elif len(self._records) > self._size:
            self._trim()

    def _strata(self, records: Ints) -> Ints:
        return np.searchsorted(self._keys, records[:, _KEY])

    def _include(self, keys: Ints) -> None:
        """Make room for strata, some of which may be known."""
        keys = np.union1d(self._keys, keys)
        known = np.searchsorted(keys, self._keys)
        dropped, cutoffs = np.zeros_like(keys), np.full_like(keys, ANY_HASH)
        dropped[known], cutoffs[known] = self._dropped, self._cutoffs
        self._keys, self._dropped, self._cutoffs = keys, dropped, cutoffs

    def _trim(self) -> None:
        hashes, strata = self._records[:, _HASH], self._strata(self._records)
        ranks = ranks_within(strata)
        dealt = _in_order(ranks)[0][: (self._size + 1) // 2]
        is_kept = np.zeros(len(hashes), bool)
        is_kept[dealt] = True
        lowest = np.flatnonzero(~is_kept)[: self._size // 2]
        is_kept[lowest] = True
        # A new row must beat the last of either queue, or its stratum's row of the round before.
        last_of_queues = hashes[[dealt[-1], *lowest[-1:]]].max()
        round_before = ranks == ranks[dealt[-1]] - 1
        self._cutoffs = np.full_like(self._keys, ANY_HASH)
        self._cutoffs[strata[round_before]] = np.maximum(hashes[round_before], last_of_queues)
        self._drop(self._records, self._counts * ~is_kept, strata)
        self._records, self._counts = self._records.compress(is_kept, 0), self._counts[is_kept]

    def _drop(self, records: Ints, counts: Ints, strata: Ints) -> None:
        """Note the rows let go, which are those whose count here is not zero."""
        self._dropped = self._dropped + _totals(strata, counts, len(self._keys))
        if self._finds_repeats and counts.any():
            if self._votes is None:
                self._votes = np.zeros(repeats.votes_shape(self._size, records.shape[1]), np.int64)
            remember_items(self._votes, ...)
            repeats.vote(self._votes, records, counts)

    def merge(self, other: Self) -> None:
        other._settle()
        remember(self)
        self.memo.clear()
        if self._is_crowded or other._is_crowded:
            self._clear(is_crowded=True)
            return
        self._names = self._names | other._names
        if other._dropped.any():
            self._include(other._keys)
            self._dropped[np.searchsorted(self._keys, other._keys)] += other._dropped
        if other._votes is not None:
            self._votes = other._votes + (0 if self._votes is None else self._votes)
        self._offer(other._records, other._counts)

    def kept(self) -> Kept | None:
        """Return the sample with the frequent rows recovered, or None for too many strata."""
        self._settle()
        if self._is_crowded:
            return None
        records, counts = self._records, self._counts
        sizes = self._dropped + _totals(self._strata(records), counts, len(self._keys))
        is_certain, squares = np.zeros(len(records), bool), 0.0
        if self._votes is not None:
            # The kept rows vote too, so that being found does not depend on being kept.
            votes = self._votes.copy()
            repeats.vote(votes, records, counts)
            frequent, estimates = repeats.recover(votes)
            squares = repeats.squared_counts(votes)
            is_new = ~np.isin(frequent[:, _HASH], records[:, _HASH]) & np.isin(
                frequent[:, _KEY], self._keys[self._dropped > 0]
            )
            estimates = np.minimum(estimates[is_new], self._dropped[self._strata(frequent[is_new])])
            records, counts = _distinct(
                np.concatenate([records, frequent[is_new]]), np.concatenate([counts, estimates])
            )
            is_certain = np.isin(records[:, _HASH], frequent[:, _HASH])
        labels: list[Any] = [self._names.get(key, key) for key in self._keys.tolist()]
        order = np.array(sorted(range(len(labels)), key=labels.__getitem__), np.int64)
        strata = np.argsort(order)[self._strata(records)]
        values = repeats.values_of(records)
        return Kept(
            values, counts.copy(), strata, is_certain, sorted(labels), sizes[order], squares
        )

    def dump(self) -> Tree:
        self._settle()
        if self._is_crowded:
            return {"crowded": True}
        tree: Tree = {
            "values": repeats.values_of(self._records).ravel(),
            "counts": self._counts,
            "strata": self._strata(self._records),
            "keys": self._keys,
            "dropped": self._dropped,
            "names": sorted(self._names.values()),
        }
        return tree if self._votes is None else tree | {"votes": self._votes.ravel()}

    def restore(self, tree: Tree, width: int, kind: int | str | None) -> Self:
        """Fill this empty state from a tree of rows this wide, with this kind of label."""
        if "crowded" in tree:
            fields.require(kind is not None, "a sample without labels has too many")
            self._clear(is_crowded=True)
            return self
        counts, keys = fields.integers(tree, "counts"), fields.integers(tree, "keys")
        strata = fields.integers(tree, "strata", len(counts))
        dropped = fields.integers(tree, "dropped", len(keys))
        values = fields.floats(tree, "values", len(counts) * width)
        fields.require(np.isfinite(values).all(), "a sampled value is infinite")
        fields.require((counts > 0).all() and (dropped >= 0).all(), "a count is negative")
        total = counts.sum(dtype=float) + dropped.sum(dtype=float)
        fields.require(total <= fields.MAX_COUNT, "the sample stands for too many rows")
        fields.require(
            max(len(counts), len(keys)) <= self._size
            and (len(counts) == self._size or not dropped.any()),
            "the sample has the wrong size",
        )
        named = np.sort(self._learn(fields.strings(tree, "names")))
        known = {"strings": named, "numbers": np.unique(keys)}.get(str(kind), np.zeros(1))
        fields.require(
            (kind == "strings" or not len(named))
            and (np.array_equal(keys, known) or not len(keys) + len(named))
            and ((strata >= 0) & (strata < len(keys))).all()
            and (dropped + _totals(strata, counts, len(keys))).all(),
            "the sample's labels are wrong",
        )
        if not len(counts):
            return self
        fields.require(width, "the sampled rows are empty")
        self._include(keys)
        self._dropped = dropped
        records = make_records(keys[strata], values.reshape(len(counts), width))
        self._records, self._counts = _distinct(records, counts)
        fields.require(len(self._counts) == len(counts), "a sampled row is repeated")
        if self._finds_repeats and dropped.any():
            shape = repeats.votes_shape(self._size, width + 2)
            self._votes = fields.integers(tree, "votes", shape[0] * shape[1]).reshape(shape)
            most = dropped.sum()
            in_range = -most <= self._votes.min() and self._votes.max() <= most
            fields.require(in_range, "there are more votes than rows")
        return self

    def could_hold(self, count: int) -> bool:
        if self._is_crowded:
            return count > self._size
        if self._finds_repeats:  # weights count as rows here, but not in `count`
            return len(self._counts) <= count
        return int(self._counts.sum() + self._dropped.sum()) == count
