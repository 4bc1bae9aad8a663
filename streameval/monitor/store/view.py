"""Reading the store: its panes of event time, and the windows that they make."""

import datetime as dt
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streameval.compose.panes import Panes
from streameval.inputs.column import Column
from streameval.inputs.form import Form, part_of
from streameval.inputs.groups import Key, sort_key
from streameval.monitor.arguments import now
from streameval.monitor.settings import Settings
from streameval.monitor.store import records
from streameval.monitor.store.database import get_document
from streameval.monitor.store.ledger import Ledger
from streameval.monitor.store.shape import Shape, screened
from streameval.results.reading import Reading
from streameval.states.bundle import Bundle
from streameval.states.tally import ROWS
from streameval.storage import container

_BYTES_AT_ONCE = 2**23
ALL_PANES = (-(2**62), 2**62)


class WindowRows(NamedTuple):
    """The rows of one window: all of them, or one group's."""

    start: dt.datetime
    end: dt.datetime
    predicted: int
    matched: int
    states: Bundle

    @property
    def coverage(self) -> float:
        """The share of the predictions that have labels."""
        return self.matched / self.predicted if self.predicted else float("nan")


@dataclass
class MonitorStore:
    """A monitor's store within one transaction."""

    connection: sqlite3.Connection
    settings: Settings

    @cached_property
    def ledger(self) -> Ledger:
        """The counts and the clock. A writer stores them before it commits."""
        return Ledger.read(self.connection)

    @cached_property
    def shape(self) -> Shape | None:
        """The shape of a row, once there has been a prediction."""
        text = get_document(self.connection, "shape")
        return None if text is None else Shape.load(text)

    @property
    def form(self) -> Form:
        """The form of the input, that of the group keys included."""
        return self.shape.form if self.shape else {}

    @property
    def has_groups(self) -> bool:
        """Whether any prediction has come with `group=`."""
        return "group_width" in self.form

    def metrics(self, rows: WindowRows) -> dict[str, Reading]:
        """Return each of the monitor's metrics over these rows, by name."""
        return Reading(self.settings.kept, [rows.states], is_forgiving=True).children

    def newest(self) -> int:
        """Return the newest occupied pane, or 0 if there is none."""
        return self.connection.execute("SELECT max(pane) FROM panes").fetchone()[0] or 0

    def current(self) -> int:
        """Return the newest pane that has a labelled row, or else the newest."""
        row = self.connection.execute(
            "SELECT pane FROM panes WHERE matched ORDER BY pane DESC LIMIT 1"
        ).fetchone()
        return int(row[0]) if row else self.newest()

    def health(self) -> dict[str, int]:
        """Return the counts as of now, which a store that nobody writes to has not noted."""
        self.ledger.tick(now())
        if self.ledger.clock - self.settings.label_wait > self.ledger.oldest:
            self.ledger.count_expired(self.connection, self.settings.label_wait)
        return self.ledger.health()

    def is_whole(self, last: int) -> bool:
        """Tell whether the window that ends with this pane has lost no pane."""
        return self.ledger.horizon is None or last - self.settings.span >= self.ledger.horizon

    def counts(self, first: int, last: int) -> dict[int, tuple[int, int]]:
        """Return the predictions and the matches of each occupied pane in a range, in order."""
        rows = self.connection.execute(
            "SELECT pane, predicted, matched FROM panes WHERE pane BETWEEN ? AND ? ORDER BY pane",
            (first, last),
        )
        return {pane: (predicted, matched) for pane, predicted, matched in rows}

    def window_counts(self, first: int, last: int) -> dict[int, tuple[int, int]]:
        """Return the same for each whole window that ends with an occupied pane in a range."""
        rows = self.connection.execute(
            "SELECT pane, sum(predicted) OVER recent, sum(matched) OVER recent FROM panes "
            "WHERE pane BETWEEN ? AND ? WINDOW recent AS (ORDER BY pane RANGE ? PRECEDING)",
            (first - self.settings.span + 1, last, self.settings.span - 1),
        )
        return {row[0]: row[1:] for row in rows if row[0] >= first and self.is_whole(row[0])}

    def states(self, first: int, last: int, by_group: bool) -> Bundle:
        """Return new states with the rows of a range of panes. Groups go by their codes."""
        layout, form = self.settings.layouts[by_group], part_of(self.form, self.settings.needs)
        total = layout.empty()
        # A pane from before the first group has no states by group.
        folded = self.connection.execute(
            "SELECT by_group, state FROM states WHERE rowid IN (SELECT rowid FROM ("
            "SELECT rowid, max(by_group) FROM states WHERE pane BETWEEN ? AND ? AND by_group <= ? "
            "GROUP BY pane))",
            (first, last, by_group),
        )
        coded = form | {"group": "numbers", "group_width": "a single key"}
        for is_grouped, data in folded:
            state = self.settings.layouts[is_grouped].load(container.decode(data), coded)
            if is_grouped == by_group:
                total.merge(state)
            elif state[ROWS].count:
                total[ROWS].merge(state[ROWS])
                groups = total[self.settings.by_code._spec]
                groups.shelf.put([records.NO_GROUP], [state.select(groups.layout)])
        loose = self.connection.execute(
            "SELECT records FROM loose WHERE pane BETWEEN ? AND ?", (first, last)
        )
        for pieces in _in_runs(loose):
            assert self.shape
            rows = records.from_bytes(pieces, self.shape)
            columns = records.as_columns(self.connection, self.shape, rows)
            if by_group:
                columns["group"] = Column(rows[:, records.GROUP].astype(np.int64))
            batch = screened(self.settings, columns, form)
            if batch.size:
                total.add(layout.read(batch))
        return total

    def panes(self, first: int, last: int, by_group: bool) -> Panes:
        """Return the states of each occupied pane in a range."""
        panes = Panes(self.settings.layouts[by_group], None)
        for pane in self.counts(first, last):
            panes.bundles[pane] = self.states(pane, pane, by_group)
        return panes

    def bounds(self, last: int) -> tuple[dt.datetime, dt.datetime]:
        """Return the start and the end of the window that ends with this pane."""
        return self.settings.grid.span(last - self.settings.span + 1, last)

    def totals(self, last: int) -> tuple[int, int]:
        """Return the predictions and the matches of the window that ends with this pane."""
        counts = self.counts(last - self.settings.span + 1, last).values()
        return sum(predicted for predicted, _ in counts), sum(matched for _, matched in counts)

    def window(self, last: int) -> WindowRows:
        """Return the window that ends with this pane."""
        states = self.states(last - self.settings.span + 1, last, False)
        return WindowRows(*self.bounds(last), *self.totals(last), states)

    def windows(self, first: int, last: int) -> Iterator[tuple[int, WindowRows]]:
        """Yield the whole windows that end with an occupied pane in a range, oldest first."""
        counts, span = self.window_counts(first, last), self.settings.span
        for pane, states in self.panes(first - span + 1, last, False).windows(span):
            if pane in counts:
                yield pane, WindowRows(*self.bounds(pane), *counts[pane], states)

    def windows_by_group(
        self, first: int, last: int
    ) -> Iterator[tuple[int, dict[Key, WindowRows]]]:
        """Yield the segments of the same windows."""
        counts, span = self.window_counts(first, last), self.settings.span
        for pane, states in self.panes(first - span + 1, last, True).windows(span):
            if pane in counts:
                yield pane, self.segments(pane, states)

    def segments(self, last: int, grouped: Bundle | None = None) -> dict[Key, WindowRows]:
        """Return each group's part of a window, whose states may be at hand, sorted by key."""
        first = last - self.settings.span + 1
        groups = (grouped or self.states(first, last, True))[self.settings.by_code._spec]
        counts = self.connection.execute(
            "SELECT code, sum(predicted), sum(matched) FROM segments "
            "WHERE pane BETWEEN ? AND ? GROUP BY code",
            (first, last),
        ).fetchall()
        keys = records.group_keys(self.connection, (row[0] for row in counts), self.form)
        bounds, bundles = self.bounds(last), dict(groups.in_order())
        return {
            keys[code]: WindowRows(
                *bounds, predicted, matched, bundles.get(code) or groups.get(code)
            )
            for code, predicted, matched in sorted(counts, key=lambda row: sort_key(keys[row[0]]))
        }


def _in_runs(loose: sqlite3.Cursor) -> Iterator[list[bytes]]:
    pieces, size = [], 0
    for (piece,) in loose:
        pieces.append(piece)
        size += len(piece)
        if size > _BYTES_AT_ONCE:
            yield pieces
            pieces, size = [], 0
    if pieces:
        yield pieces
