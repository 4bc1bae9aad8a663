"""States for rows that belong together: a hash deals whole units to a fixed number of buckets."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from streameval.arrays import Floats, Ints, Selection
from streameval.inputs.batch import Batch, common
from streameval.inputs.form import Form
from streameval.inputs.groups import Keys
from streameval.inputs.needs import Need
from streameval.inputs.units import unit_hashes
from streameval.kernels.row_hashes import deal_hashes
from streameval.states.base import Rows, Spec, State
from streameval.states.bundle import Bundle, Layout
from streameval.states.pairs import NO_WEIGHTS, PairCounts
from streameval.states.racks.base import Placing
from streameval.states.racks.shelf import Shelf
from streameval.states.score_bins import ScoreBins
from streameval.storage import fields
from streameval.storage.fields import Tree

BUCKETS = 64
CELLS = 1024
FEWEST_BINS = 1024


class _Dealt:
    """The hash of each row's unit. All specs of a batch share one deal."""

    def __init__(self, hashes: Ints) -> None:
        self._hashes = hashes

    def __getitem__(self, rows: Selection) -> "_Dealt":
        return _Dealt(self._hashes[rows])

    @cached_property
    def _buckets_and_cells(self) -> tuple[Ints, Ints]:
        return deal_hashes(np.ascontiguousarray(self._hashes), BUCKETS, CELLS)

    @property
    def cells(self) -> Ints:
        """The rows of each cell, with a column for each bucket."""
        return self._buckets_and_cells[1].reshape(-1, BUCKETS)

    @cached_property
    def placing(self) -> Placing:
        return Placing(Keys(self._buckets_and_cells[0], range(BUCKETS)), self.cells.sum(axis=0))


@common
def _dealt(batch: Batch) -> _Dealt:
    return _Dealt(unit_hashes(batch))


class Buckets(State):
    """One spec's state in each bucket that has rows."""

    __slots__ = ("shelf",)

    def __init__(self, layout: Layout) -> None:
        self.shelf = Shelf(layout)

    def add(self, rows: Rows) -> None:
        self.shelf.add(copy.copy(rows[0].placing), rows[1:])

    def merge(self, other: Self) -> None:
        self.shelf.merge(other.shelf)

    def total(self) -> Any:
        """Return the state of all rows."""
        return self.shelf.total().states[0]

    def each(self) -> dict[Any, Any]:
        """Return the states by bucket, in order, to read."""
        return {key: bundle.states[0] for key, bundle in self.shelf.each()}

    def dump(self) -> Tree:
        each = self.each()
        return {"buckets": np.array(list(each), np.int64), "of": [s.dump() for s in each.values()]}

    def could_hold(self, count: int) -> bool:
        return bool(self.total().could_hold(count))


@dataclass(frozen=True)
class InBuckets(Spec[Buckets]):
    """Another spec, in each bucket of `unit=`."""

    kind = "buckets"
    spec: Spec[Any]

    @property
    def needs(self) -> frozenset[Need]:
        return self.spec.needs | {Need.UNIT}

    @property
    def parts(self) -> Sequence[Spec[Any]]:
        return (self.spec,)

    @property
    def vetted_arguments(self) -> frozenset[str] | None:
        return self.spec.vetted_arguments

    def read(self, batch: Batch) -> Rows:
        return _dealt(batch), self.spec.read(batch)

    def empty(self) -> Buckets:
        return Buckets(Layout((self.spec,)))

    def load(self, tree: Tree, form: Form) -> Buckets:
        state, trees = self.empty(), fields.field(tree, "of", list)
        keys = fields.integers(tree, "buckets", len(trees)).tolist()
        fields.require(len({*keys} & {*range(BUCKETS)}) == len(keys), "a bucket is unknown")
        fields.require(all(type(each) is dict for each in trees), "a bucket is malformed")
        layout = state.shelf.layout
        state.shelf.put(keys, [Bundle(layout, [self.spec.load(each, form)]) for each in trees])
        return state


def specs_by_unit(spec: Spec[Any]) -> list[Spec[Any]]:
    """Return what keeps a spec by unit. The first gives its total, and the last its buckets.

    Ranking varies smoothly, so coarse histograms tell how much. A fine one gives the result.
    """
    if not isinstance(spec, ScoreBins) or spec.edges or spec.max_bins <= FEWEST_BINS:
        return [InBuckets(spec)]
    most, each = (max(FEWEST_BINS, bins // 16) for bins in (spec.max_bins, spec.max_bins_each))
    return [spec, InBuckets(replace(spec, max_bins=most, max_bins_each=each))]


class _Cells(PairCounts):
    """Pairs of (a bucket, one of its cells)."""

    __slots__ = ()

    def add(self, rows: Rows, sign: int = 1) -> None:
        counts = rows[0].cells
        cell, bucket = np.nonzero(counts)
        self._insert(
            np.column_stack([bucket, cell, counts[cell, bucket]]), NO_WEIGHTS, (None,) * 2, sign
        )


@dataclass(frozen=True)
class UnitSizes(Spec[PairCounts]):
    """The rows in finer cells than the buckets, which show a unit that is too large."""

    kind = "unit_sizes"

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset({Need.UNIT})

    @property
    def vetted_arguments(self) -> frozenset[str]:
        return frozenset()

    @property
    def takes_any_label(self) -> bool:
        return True

    def read(self, batch: Batch) -> Rows:
        return (_dealt(batch),)

    def empty(self) -> PairCounts:
        return _Cells()

    def load(self, tree: Tree, form: Form) -> PairCounts:
        return _Cells.load(tree, ("numbers", "numbers"))


UNIT_SIZES = UnitSizes()


class UnitStates(Bundle):
    """The states of all rows, which can also leave out each bucket in turn.

    Attributes
    ----------
    sizes : ndarray
        The rows of each occupied cell of units.
    memo : dict
        For what metrics derive from them.
    """

    __slots__ = ("_left_out", "_source", "memo", "sizes")

    def __init__(self, layout: Layout, source: Bundle) -> None:
        """Read the states of `specs_by_unit` for this layout's specs, and `UNIT_SIZES`."""
        kept = (source[specs_by_unit(spec)[0]] for spec in layout.specs)
        super().__init__(layout, [s.total() if isinstance(s, Buckets) else s for s in kept])
        self._source, self._left_out = source, dict[Spec[Any], list[Any]]()
        self.sizes: Floats = source[UNIT_SIZES].cells().weights
        self.memo: dict[Any, Any] = {}

    def select(self, layout: Layout) -> "UnitStates":
        part = copy.copy(self)
        part.layout, part.states = layout, super().select(layout).states
        return part

    def without_each(self, layout: Layout) -> list[Bundle]:
        """Return some of the specs' states without each occupied bucket in turn."""
        buckets = self._source[UNIT_SIZES].cells().true_labels
        for spec in layout.specs:
            if spec not in self._left_out:
                each = self._source[specs_by_unit(spec)[-1]].each()
                for state in each.values() if isinstance(spec, ScoreBins) else ():
                    state.columns()  # rows that wait would get the finer bins of what they join
                states = [each.get(bucket) or spec.empty() for bucket in buckets]
                self._left_out[spec] = _without_each(spec, states, spec.empty())
        columns = (self._left_out[spec] for spec in layout.specs)
        return [Bundle(layout, list(states)) for states in zip(*columns, strict=True)]


def _without_each(spec: Spec[Any], states: list[Any], running: Any) -> list[Any]:
    """Merge all before each state with all after it, in three merges a state."""
    found = []
    for state in states:
        found.append(spec.copy(running))
        running.merge(state)
    running = spec.empty()
    for state, others in zip(states[::-1], found[::-1], strict=True):
        others.merge(running)
        running.merge(state)
    return found
