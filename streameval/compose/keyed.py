"""Bundles by key, for groups and for panes of time."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np

from streameval.errors import StreamEvalError
from streameval.inputs.groups import Keys
from streameval.kernels.grouping import sort_by_code
from streameval.states.base import Rows, State, take
from streameval.states.bundle import Bundle, Layout


class KeyedBundles(State):
    """A bundle for each key that has rows. Its rows are the keys and the inner rows."""

    __slots__ = ("bundles", "layout")

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.bundles: dict[Any, Bundle] = {}

    def _bundle(self, key: Hashable) -> Bundle:
        if key not in self.bundles:
            self.bundles[key] = self.layout.empty()
        return self.bundles[key]

    def add(self, rows: Rows) -> None:
        keys: Keys = rows[0]
        codes, choices = keys.codes, keys.choices
        if len(choices) > len(codes):
            used, codes = np.unique(codes, return_inverse=True)
            choices = [choices[code] for code in used.tolist()]
        if len(choices) == 1:
            self._bundle(choices[0]).add(rows[1])
            return
        order, bounds = sort_by_code(codes, len(choices))
        occupied = np.flatnonzero(np.diff(bounds))
        bundles = [self._bundle(choices[code]) for code in occupied.tolist()]
        self.layout.add_segments(
            bundles, take(rows[1], order), np.append(bounds[occupied], len(codes))
        )

    def check_merge(self, other: Self, error: type[StreamEvalError]) -> None:
        if self.layout.is_limited:
            empty = self.layout.empty()
            for key, bundle in other.bundles.items():
                self.bundles.get(key, empty).check_merge(bundle, error)

    def merge(self, other: Self) -> None:
        for key, bundle in other.bundles.items():
            self._bundle(key).merge(bundle)
