"""A bundle for each key, as panes of time have."""

from collections.abc import Hashable
from typing import Any, Self

from streameval.errors import StreamEvalError
from streameval.states.base import Rows, State
from streameval.states.bundle import Bundle, Layout
from streameval.states.journal import remember_items
from streameval.states.racks.deal import Deal


class KeyedBundles(State):
    """A bundle for each key that has rows. Its rows are the keys and the inner rows."""

    __slots__ = ("bundles", "layout")

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.bundles: dict[Any, Bundle] = {}

    def _bundle(self, key: Hashable) -> Bundle:
        if key not in self.bundles:
            remember_items(self.bundles, key)
            self.bundles[key] = self.layout.empty()
        return self.bundles[key]

    def add(self, rows: Rows) -> None:
        deal = Deal(rows[0])
        bundles = list(map(self._bundle, deal.keys))
        if len(bundles) == 1:
            bundles[0].add(rows[1])
        else:
            self.layout.add_segments(bundles, deal.sorted(rows[1]), deal.bounds)

    def check_merge(self, other: Self, error: type[StreamEvalError]) -> None:
        if self.layout.is_limited:
            empty = self.layout.empty()
            for key, bundle in other.bundles.items():
                self.bundles.get(key, empty).check_merge(bundle, error)

    def room(self) -> int:
        inside = [self.layout.empty(), *self.bundles.values()] if self.layout.is_limited else []
        return min((bundle.room() for bundle in inside), default=super().room())

    def merge(self, other: Self) -> None:
        for key, bundle in other.bundles.items():
            self._bundle(key).merge(bundle)
