"""Bundles by key, for groups and for panes of time."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any, Self

import numpy as np

from streameval.arrays import Ints
from streameval.errors import StreamEvalError
from streameval.inputs.groups import Keys
from streameval.inputs.labels import Labels
from streameval.kernels.grouping import deal_marks, deal_words, run_bounds
from streameval.states.base import Rows, State, transform
from streameval.states.bundle import Bundle, Layout
from streameval.states.journal import remember_items


class _Dealer:
    """Sorts the parts of rows by key. Dealing a column out is twice as fast as gathering it."""

    def __init__(self, codes: Ints, bounds: Ints) -> None:
        self._by_key = codes, bounds

    @cached_property
    def _order(self) -> Ints:
        return deal_words(np.arange(len(self._by_key[0])), *self._by_key)

    def deal(self, part: Any) -> Any:
        if type(part) is int:
            return part
        if type(part) is Labels:
            return Labels(self.deal(part.codes), part.names)
        if type(part) is np.ndarray and part.ndim == 1 and part.flags.c_contiguous:
            if part.dtype == bool:
                return deal_marks(part, *self._by_key)
            if part.dtype.char in "dlq" and part.itemsize == 8:
                return deal_words(part.view(np.int64), *self._by_key).view(part.dtype)
        return part[self._order]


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
        keys: Keys = rows[0]
        codes, choices = keys.codes, keys.choices
        if len(choices) > len(codes):
            used, codes = np.unique(codes, return_inverse=True)
            choices = [choices[code] for code in used.tolist()]
        if len(choices) == 1:
            self._bundle(choices[0]).add(rows[1])
            return
        bounds = run_bounds(codes, len(choices))
        occupied = np.flatnonzero(np.diff(bounds))
        bundles = [self._bundle(choices[code]) for code in occupied.tolist()]
        dealt = transform(rows[1], _Dealer(codes, bounds).deal)
        self.layout.add_segments(bundles, dealt, np.append(bounds[occupied], len(codes)))

    def check_merge(self, other: Self, error: type[StreamEvalError]) -> None:
        if self.layout.is_limited:
            empty = self.layout.empty()
            for key, bundle in other.bundles.items():
                self.bundles.get(key, empty).check_merge(bundle, error)

    def merge(self, other: Self) -> None:
        for key, bundle in other.bundles.items():
            self._bundle(key).merge(bundle)
