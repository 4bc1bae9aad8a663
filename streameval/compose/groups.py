"""The state of a `GroupBy`."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from streameval.errors import InputError, StreamEvalError
from streameval.inputs.groups import Key
from streameval.locks import new_lock
from streameval.messages import remedy, subject
from streameval.states.base import Rows, State
from streameval.states.bundle import Bundle, Layout
from streameval.states.journal import atomically, remember
from streameval.states.racks.base import Placing
from streameval.states.racks.shelf import Many, Shelf
from streameval.storage.fields import Tree


@dataclass(slots=True)
class _Layer:
    """A shelf, and who may change it: its one holder, or nobody once several hold it.

    A free one has not been looked at since it was copied, so it can still become either.
    That is never undone.
    """

    shelf: Shelf
    use: Literal["free", "own", "shared"] = "free"
    # A state may tidy itself when it is merged from, and a shared layer is under no store's lock.
    lock: "threading.RLock" = field(default_factory=new_lock)

    def merge_into(self, shelf: Shelf) -> Shelf:
        with self.lock:
            shelf.merge(self.shelf)
        return shelf

    def copy(self) -> "_Layer":
        return _Layer(self.merge_into(Shelf(self.shelf.layout)))

    def lent(self) -> "_Layer":
        """Return a layer with these rows for another holder."""
        if self.use == "own":
            return self.copy()
        self.use = "shared"
        return self


class Groups(State):
    """The inner states of each group, up to a limit.

    `sum(shards)` copies its running total at each step. So a copy that nobody has looked at
    shares its shelves with its own copies, and a merge into one of those adds a layer. Each
    layer is under half the size of the last, and the first look merges them.
    """

    __slots__ = ("_layers", "dump_key", "layout", "max_groups")

    def __init__(self, layout: Layout, max_groups: int, dump_key: Callable[[Key], Any]) -> None:
        self.layout = layout
        self.max_groups = max_groups
        self.dump_key = dump_key
        self._layers: tuple[_Layer, ...] = ()

    @property
    def shelf(self) -> Shelf:
        """All the groups."""
        if len(self._layers) != 1 or self._layers[0].use != "own":
            atomically(self._settle)
        return self._layers[0].shelf

    def _settle(self) -> None:
        first, *others = self._layers or [_Layer(Shelf(self.layout))]
        first = first if first.use == "free" else first.copy()
        first.use = "own"
        for layer in others:
            layer.merge_into(first.shelf)
        remember(self)
        self._layers = (first,)

    def _most_groups(self) -> int:
        return sum(len(layer.shelf.slots) for layer in self._layers)

    def keys(self) -> list[Key]:
        """Return the keys sorted, with None last. Do not change them."""
        return self.shelf.in_order()[0]

    def get(self, key: Any) -> Bundle:
        """Return a group's states to read, which are empty if it has no rows."""
        shelf = self.shelf
        if key not in shelf.slots:
            return self.layout.empty()
        return Many(shelf, np.array([shelf.slots[key]])).bundles(self.layout)[0]

    def in_order(self) -> Iterator[tuple[Key, Bundle]]:
        """Yield each key, and its states to read."""
        return self.shelf.each()

    def add(self, rows: Rows) -> None:
        """Refuse a flood of keys before each has states. Rows that may not fit go to a draft."""
        placing = Placing(rows[0])
        if len(placing.keys) > self.max_groups:
            self._check_room(len(set(placing.keys)), InputError)
        self.shelf.add(placing, rows[1])

    def check_merge(self, other: Self, error: type[StreamEvalError]) -> None:
        if self._most_groups() + other._most_groups() > self.max_groups:
            mine, theirs = self.shelf.slots, other.shelf.slots
            known = sum(map(mine.__contains__, theirs)) if mine else 0
            self._check_room(len(mine) + len(theirs) - known, error)
        if self.layout.is_limited:
            for key, bundle in other.in_order():
                self.get(key).check_merge(bundle, error)

    def room(self) -> int:
        own = self.max_groups - len(self.shelf.slots)
        if not self.layout.is_limited:
            return own
        return min(own, self.layout.empty().room(), *(part.room() for _, part in self.in_order()))

    def _check_room(self, groups: int, error: type[StreamEvalError]) -> None:
        if groups > self.max_groups:
            problem = (
                f" would make {groups:,} groups or more, and max_groups is {self.max_groups:,}"
            )
            advice = remedy("raise it, or group by something coarser")
            raise error(subject("group", "") + "that" + problem + advice)

    def merge(self, other: Self) -> None:
        if any(layer.use != "shared" for layer in self._layers):
            for layer in other._layers:
                layer.merge_into(self.shelf)
            return
        layers = list(self._layers)
        for layer in other._layers:
            layers.append(layer.lent())
            while len(layers) > 1 and len(layers[-2].shelf.slots) <= 2 * len(
                layers[-1].shelf.slots
            ):
                newest, joined = layers.pop(), layers.pop().copy()
                newest.merge_into(joined.shelf)
                layers.append(joined)
        remember(self)
        self._layers = tuple(layers)

    def merge_as(self, other: Self, new_key: Callable[[Key], Key]) -> None:
        """Take the rows of other groups under new keys."""
        self.shelf.merge(other.shelf, list(map(new_key, other.keys())))

    def dump(self) -> Tree:
        groups = [{"key": self.dump_key(key), **bundle.dump()} for key, bundle in self.in_order()]
        return {"groups": groups}
