"""Bundles by pane of event time, of which the newest are kept."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from streameval.compose.grid import Grid
from streameval.compose.keyed import KeyedBundles
from streameval.compose.wrapper import WrapperSpec
from streameval.inputs import times
from streameval.inputs.batch import Batch
from streameval.inputs.form import Form
from streameval.inputs.groups import Keys, factorize
from streameval.inputs.needs import Need
from streameval.states.base import Range, Rows, take
from streameval.states.bundle import Bundle, Layout
from streameval.states.journal import remember, remember_items
from streameval.states.tally import ROWS
from streameval.storage import fields
from streameval.storage.fields import Tree


class Panes(KeyedBundles):
    """The `retain` newest occupied panes, by their number since the epoch.

    `horizon` is the newest pane that was let go. Like `expired`, it follows from the
    rows alone, whatever their order.
    """

    __slots__ = ("expired", "horizon", "retain")

    def __init__(self, layout: Layout, retain: int | None) -> None:
        super().__init__(layout)
        self.retain = retain
        self.expired = 0
        self.horizon: int | None = None

    def add(self, rows: Rows) -> None:
        codes, panes = factorize(rows[0])
        if self.retain is not None and len(panes) > self.retain:
            # Rows that would be evicted at once get no states.
            occupied = panes[np.bincount(codes) > 0]
            if len(occupied) > self.retain:
                newest_lost = int(occupied[-self.retain - 1])
                kept = np.flatnonzero(rows[0] > newest_lost)
                self._let_go(newest_lost, len(codes) - len(kept))
                self.add(take(rows, kept))
                return
        super().add((Keys(codes, panes.tolist()), rows[1]))
        self._evict()

    def merge(self, other: Self) -> None:
        super().merge(other)
        if other.horizon is not None:
            self._let_go(other.horizon, other.expired)
        self._evict()

    def _let_go(self, pane: int, count: int) -> None:
        remember(self)
        self.expired += count
        self.horizon = pane if self.horizon is None else max(pane, self.horizon)

    def _evict(self) -> None:
        if self.retain is not None and len(self.bundles) > self.retain:
            for pane in sorted(self.bundles)[: -self.retain]:
                remember_items(self.bundles, pane)
                self._let_go(pane, self.bundles.pop(pane)[ROWS].count)

    def is_whole(self, first: int) -> bool:
        """Tell whether a window that starts with this pane has all its rows."""
        return self.horizon is None or first > self.horizon

    def window(self, first: int, last: int) -> Bundle:
        """Return new states with the rows of these panes and those between."""
        total = self.layout.empty()
        span = range(first, last + 1)
        for pane in span if len(span) < len(self.bundles) else sorted(self.bundles):
            if pane in span and pane in self.bundles:
                total.merge(self.bundles[pane])
        return total

    def windows(self, span: int) -> Iterator[tuple[int, Bundle]]:
        """Yield each whole window that ends with an occupied pane, at three merges each.

        `older` holds, for the window's older panes, the total from each of them onward;
        `newer` is the total of the panes that came after those.
        """
        older: deque[tuple[int, Bundle]] = deque()
        newer, newer_panes = self.layout.empty(), list[int]()
        for last in sorted(self.bundles):
            first = last - span + 1
            while older and older[0][0] < first:
                older.popleft()
            if newer_panes and newer_panes[0] < first:
                for pane in reversed([pane for pane in newer_panes if pane >= first]):
                    onward = self.layout.copy(older[0][1]) if older else self.layout.empty()
                    onward.merge(self.bundles[pane])
                    older.appendleft((pane, onward))
                newer, newer_panes = self.layout.empty(), []
            newer.merge(self.bundles[last])
            newer_panes.append(last)
            if self.is_whole(first):
                total = self.layout.copy(newer)
                if older:
                    total.merge(older[0][1])
                yield last, total

    def dump(self) -> Tree:
        panes = [{"pane": pane, **self.bundles[pane].dump()} for pane in sorted(self.bundles)]
        return {"panes": panes, "expired": self.expired, "horizon": self.horizon}


@dataclass(frozen=True)
class ByPane(WrapperSpec[Panes]):
    """The inner layout, which counts its rows, for each pane of `time=`."""

    kind = "panes"
    grid: Grid
    retain: int | None

    @property
    def needs(self) -> frozenset[Need]:
        return self.inner.needs | {Need.TIME}

    def safe_range(self, argument: str) -> Range:
        if argument != "time":
            return super().safe_range(argument)
        # From 2, since True is no time. The rest of the margin is for a clock that is set back.
        return 2.0, time.time() + times.MAX_AHEAD / times.SECOND / 2

    def read(self, batch: Batch) -> Rows:
        moments = times.event_times(batch)
        self.grid.point_out_dates(batch.columns["time"], moments)
        return self.grid.panes(moments), self.inner.read(batch)

    def empty(self) -> Panes:
        return Panes(self.inner, self.retain)

    def load(self, tree: Tree, form: Form) -> Panes:
        state, panes = self.empty(), fields.field(tree, "panes", list)
        earliest, latest = map(self.grid.pane_at, (times.EARLIEST, times.LATEST))
        state.expired = fields.integer(tree, "expired")
        if state.expired:
            state.horizon = fields.integer(tree, "horizon", earliest, latest)
            earliest = state.horizon + 1
            fields.require(len(panes) == self.retain, "rows expired although there was room")
        fields.require(
            len(panes) <= (self.retain or len(panes)), "there are more panes than retained"
        )
        for saved in panes:
            pane = fields.integer(saved, "pane", earliest, latest)
            state.bundles[pane], earliest = self.inner.load(saved, form), pane + 1
            fields.require(state.bundles[pane][ROWS].count, "a pane has no rows")
        return state
