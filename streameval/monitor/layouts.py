"""An accumulator's states as panes hold them: over all rows, and by the code of each group."""

import json
from functools import cached_property
from typing import Any

from streameval.accumulator import Accumulator
from streameval.compose.group_by import ByGroup
from streameval.configuration import describe, without_defaults
from streameval.states.base import Spec
from streameval.states.bundle import Bundle, Layout
from streameval.states.tally import ROWS

NO_GROUP = 0
Specs = frozenset[Spec[Any]]


class Layouts:
    """The two layouts of one accumulator."""

    def __init__(self, accumulator: Accumulator[Any]) -> None:
        self.accumulator = accumulator
        self.total = Layout.of([ROWS, *accumulator._layout.specs])
        self.groups = ByGroup(accumulator._layout, 2**53)  # the store has its own limit
        self.by_group = Layout.of([ROWS, self.groups])

    @cached_property
    def text(self) -> str:
        """The accumulator's description, by which the store knows these layouts."""
        return json.dumps(without_defaults(describe(self.accumulator)))

    def of(self, by_group: bool) -> Layout:
        """Return one of the two."""
        return self.by_group if by_group else self.total

    def beyond(self, other: "Layouts") -> Specs:
        """Return the specs that these have and the others lack."""
        return frozenset() if other is self else frozenset(self.total.specs) - {*other.total.specs}

    def adopted(self, states: Bundle, source: "Layouts", by_group: bool) -> Bundle:
        """Return states of either of another's layouts in one of these. They are used up.

        A spec that they lack is left empty, and states over all rows are those of no group.
        """
        if source is self and states.layout is self.of(by_group):
            return states
        if not by_group:
            return _filled(self.total, states)
        if states.layout is source.by_group:
            parts = dict(states[source.groups].in_order())
        else:
            parts = {NO_GROUP: states} if states[ROWS].count else {}
        grouped = self.by_group.empty()
        grouped[ROWS].merge(states[ROWS])
        bundles = [_filled(self.groups.inner, part) for part in parts.values()]
        grouped[self.groups].shelf.put(list(parts), bundles)
        return grouped


def _filled(layout: Layout, states: Bundle) -> Bundle:
    held = states.layout.positions
    return Bundle(layout, [states[spec] if spec in held else spec.empty() for spec in layout.specs])
