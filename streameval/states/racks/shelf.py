"""A layout's states for each of many keys."""

from collections.abc import Hashable, Iterator, Sequence
from functools import singledispatch
from itertools import count, repeat
from typing import Any, NamedTuple, cast

import numpy as np

from streameval.arrays import Ints
from streameval.inputs.groups import Key, sort_key
from streameval.inputs.twins import near_twins, plain_name
from streameval.states.base import Rows, Spec
from streameval.states.bundle import Bundle, Layout
from streameval.states.journal import remember, remember_items
from streameval.states.pairs import PairCounts
from streameval.states.racks.base import Placing, Rack, TallyRack
from streameval.states.racks.sums import SumRack
from streameval.states.racks.tables import TableRack
from streameval.states.sums.exact import ExactSums
from streameval.states.tally import Tally

# By the exact type of the state, since a subclass reads other rows.
_RACKS: dict[type, type[Rack[Any]]] = {Tally: TallyRack, ExactSums: SumRack, PairCounts: TableRack}
_AT_ONCE = 2**13  # groups, so that what is made to read them stays small


class Shelf:
    """A rack for each spec, and the slot of each key that has rows."""

    __slots__ = ("_order", "_twins", "layout", "racks", "slots")

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.racks = [_RACKS.get(type(spec.empty()), Rack)(spec) for spec in layout.specs]
        self.slots: dict[Any, int] = {}  # they count up in the order of the dict
        self._order: tuple[list[Key], Ints] | None = None
        self._twins: list[tuple[str, str]] | None = None

    def rack(self, spec: Spec[Any]) -> Any:
        """Return the rack of a spec."""
        return self.racks[self.layout.positions[spec]]

    def enrol(self, keys: Sequence[Hashable]) -> Ints:
        """Return the slots of keys, giving the next ones to those that are new."""
        slots = np.fromiter(map(self.slots.get, keys, repeat(-1)), np.int64, len(keys))
        unknown = np.flatnonzero(slots < 0)
        if not len(unknown):
            return slots
        missing = keys if len(unknown) == len(keys) else [keys[at] for at in unknown.tolist()]
        new = dict(zip(missing, count(len(self.slots))))
        if len(new) < len(missing):
            new = dict(zip(new, count(len(self.slots))))
            slots[unknown] = [new[key] for key in missing]
        else:
            slots[unknown] = np.arange(len(new)) + len(self.slots)
        remember(self)
        self._order = self._twins = None
        if len(new) * 32 > len(self.slots):  # a copy costs less than a note for each
            self.slots = self.slots | new if self.slots else new
            return slots
        for key, slot in new.items():
            remember_items(self.slots, key)
            self.slots[key] = slot
        return slots

    def in_order(self) -> tuple[list[Key], Ints]:
        """Return the keys sorted, with None last, and their slots. Do not change them."""
        if self._order is None:
            keys = list(self.slots)
            try:
                slots = sorted(range(len(keys)), key=keys.__getitem__)
            except TypeError:
                slots = sorted(range(len(keys)), key=lambda slot: sort_key(keys[slot]))
            self._order = list(map(keys.__getitem__, slots)), np.array(slots, np.int64)
        return self._order

    def near_twins(self) -> list[tuple[str, str]]:
        """Return the strings in keys that differ only in case, spacing or Unicode form."""
        if self._twins is None:
            keys: list[Any] = self.in_order()[0]
            columns = zip(*keys, strict=True) if keys and type(keys[0]) is tuple else [keys]
            self._twins = [pair for column in columns for pair in _twins_in(column)]
        return self._twins

    def add(self, placing: Placing, rows: Rows) -> None:
        """Take a batch."""
        placing.slots = self.enrol(placing.keys)
        for rack, part in zip(self.racks, rows, strict=True):
            rack.add(part, placing)

    def put(self, keys: Sequence[Hashable], bundles: Sequence[Bundle]) -> None:
        """Take the rows of bundles that nobody else will use."""
        if keys:
            slots = self.enrol(keys).tolist()
            for position, rack in enumerate(self.racks):
                rack.put(slots, [bundle.states[position] for bundle in bundles])

    def merge(self, other: "Shelf", keys: Sequence[Hashable] | None = None) -> None:
        """Take another's rows. Its groups, in their sorted order, may get new keys."""
        if other.slots:
            sources = np.arange(len(other.slots)) if keys is None else other.in_order()[1]
            targets = self.enrol(list(other.slots) if keys is None else keys)
            for rack, addition in zip(self.racks, other.racks, strict=True):
                rack.merge(addition, sources, targets)

    def total(self) -> Bundle:
        """Return the states of all groups together. Each is made when it is first read."""
        if not self.slots:
            return self.layout.empty()
        return Bundle(self.layout, cast(list[Any], _Totals(self)))

    def each(self) -> Iterator[tuple[Key, Bundle]]:
        """Yield each key in order, and its states to read."""
        bundles = (bundle for run in self.runs() for bundle in run.bundles(self.layout))
        return zip(self.in_order()[0], bundles, strict=True)

    def runs(self) -> Iterator["Many"]:
        """Yield all groups in the order of their keys, some thousands at a time."""
        slots = self.in_order()[1]
        return (Many(self, slots[at : at + _AT_ONCE]) for at in range(0, len(slots), _AT_ONCE))


class _Totals(Sequence[Any]):
    def __init__(self, shelf: Shelf) -> None:
        self._racks, self._slots = shelf.racks, shelf.in_order()[1]
        self._made: dict[int, Any] = {}

    def __len__(self) -> int:
        return len(self._racks)

    def __getitem__(self, position: Any) -> Any:
        if position not in self._made:
            rack, targets = self._racks[position], np.zeros_like(self._slots)
            total = type(rack)(rack.spec)
            total.merge(rack, self._slots, targets)
            [self._made[position]] = total.states(targets[:1])
        return self._made[position]


def _twins_in(column: Sequence[Any]) -> list[tuple[str, str]]:
    if not isinstance(next((key for key in column if key is not None), None), str):
        return []
    texts = [text for text in dict.fromkeys(column) if text is not None]
    plain = plain_name("\0".join(texts)).split("\0")  # in one call, since twins are rare
    return [] if len(set(map(str.strip, plain))) == len(plain) == len(texts) else near_twins(texts)


class Many(NamedTuple):
    """Some groups of a shelf, to read."""

    shelf: Shelf
    slots: Ints

    def bundles(self, layout: Layout) -> list[Bundle]:
        """Return each group's states of some of the specs."""
        states = [self.shelf.rack(spec).states(self.slots) for spec in layout.specs]
        return [Bundle(layout, list(own)) for own in zip(*states, strict=True)]


@singledispatch
def results_at_once(metric: Any, groups: Many) -> list[Any]:
    """Return a metric's result in each group, or None for those that it must compute one by one.

    A metric that registers a formula here gives the same bits by it.
    """
    return [None] * len(groups.slots)
