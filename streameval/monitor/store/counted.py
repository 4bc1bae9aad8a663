"""What is known of a store's panes of event time, and of its windows, without their states."""

import datetime as dt
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from streameval.arrays import Floats
from streameval.compose import key_names
from streameval.inputs.form import Form
from streameval.inputs.groups import Key, sort_key
from streameval.monitor.settings import Settings
from streameval.monitor.store import defaults, records
from streameval.monitor.store.folds import Folds
from streameval.monitor.store.ledger import HEALTH, Ledger
from streameval.monitor.store.names import Names
from streameval.monitor.store.seals import damage
from streameval.monitor.store.shape import Shape
from streameval.monitor.store.tables import ALL_PANES, HIGHEST, LOWEST, Mark, Pane, Tables
from streameval.monitor.store.windows import Counts


@dataclass
class CountedStore:
    """A monitor's store within one transaction, which began at `now` by the store's clock.

    A window goes by its last pane, and has `span` panes: those of the settings unless given.
    """

    tables: Tables
    settings: Settings
    ledger: Ledger
    now: int
    shape: Shape | None  # that of a row, once there has been a prediction

    def put_shape(self, shape: Shape) -> None:
        """Change the shape."""
        self.shape = shape
        self.tables.put_document("shape", shape.dump())
        self.ledger.renew_edition()
        vars(self).pop("folds", None)  # they know the form

    @property
    def form(self) -> Form:
        """The form of the input, that of the group keys included."""
        return self.shape.form if self.shape else self.tables.document("merged form", {})

    @property
    def has_groups(self) -> bool:
        """Whether any prediction has come with `group=`."""
        return "group_width" in self.form

    def key_positions(self, by: Any) -> list[int]:
        """Return where one or more columns are in the group key, given names or positions."""
        titles = getattr(self.settings.given, "names", None) or key_names.titles_in(self.form)
        columns = by if isinstance(by, list | tuple) else [by]
        if not (titles or self.has_groups):  # no row has a key yet, so any column is empty
            return [0]
        width = len(titles) if titles else key_names.width_of(self.form)
        return key_names.positions_of(columns, titles, width)

    @cached_property
    def names(self) -> Names:
        """The codes of group keys and string labels."""
        return Names(self.tables, self.ledger)

    @cached_property
    def folds(self) -> Folds:
        """The states of the panes."""
        return Folds(self.tables, self.settings, self.form)

    @cached_property
    def _overdue(self) -> dict[int, Floats]:
        """By pane, the rows that have taken the default label, although no writer has noted it."""
        if self.settings.default_label is None or not self.shape:
            return {}
        waiting = defaults.waiting(self.tables, self.shape, self.ledger.overdue(self.tables))
        runs = [defaults.labelled(self.settings, self.names, self.shape, r) for _, r in waiting]
        return records.by_pane(np.vstack(runs)) if runs else {}

    def health(self) -> dict[str, int]:
        """Return the counts as of now, which a store that nobody writes to has not noted."""
        ledger, settings = replace(self.ledger), self.settings
        if ledger.since > ledger.oldest:
            defaulted = sum(map(len, self._overdue.values()))
            ledger.count_ended(self.tables, ledger.overdue(self.tables), defaulted)
        optional = ["defaulted"] * (settings.default_label is not None)
        optional += ["corrected"] * settings.corrections
        return {name: getattr(ledger, name) for name in (*HEALTH, *optional)}

    # Panes and their counts.

    def panes(self, first: int = LOWEST, last: int = HIGHEST) -> list[Pane]:
        """Return the occupied panes in a range as of now, in order. They are not for storing."""
        panes = self.tables.panes(first, last)
        for pane in panes if self._overdue else ():
            count = len(self._overdue.get(pane.number, ()))
            pane.matched, pane.defaulted = pane.matched + count, pane.defaulted + count
        return panes

    def newest(self) -> int:
        """Return the newest occupied pane, or 0 if there is none."""
        return max((pane.number for pane in self.tables.panes(backwards=True, limit=1)), default=0)

    def current(self, min_rows: int = 0, min_coverage: float = 0.0, span: int | None = None) -> int:
        """Return the newest labelled pane whose window can be shown, and has so much.

        If there is none, it is the newest labelled pane, or else the newest.
        """
        if min_rows or min_coverage or self.settings.default_label is not None:
            labelled = {pane.number for pane in self.panes() if pane.matched}
            for last, counts in reversed(self.window_counts(*ALL_PANES, span).items()):
                is_enough = counts.matched >= min_rows and counts.coverage >= min_coverage
                if last in labelled and is_enough and self.is_shown(counts.settled):
                    return last
        found = self.tables.panes(mark=Mark.LABELLED, backwards=True, limit=1)
        return found[0].number if found else self.newest()

    def settled(self, panes: Sequence[Pane]) -> list[bool]:
        """Tell of each pane whether all its predictions have stopped waiting."""
        since, newest = self.ledger.since, self.newest()
        return [
            pane.predicted_at < since or (pane.matched == pane.predicted and pane.number < newest)
            for pane in panes
        ]

    def is_shown(self, settled: bool) -> bool:
        """Where only some rows get labels, those that have come are no sample of a window."""
        return settled or self.settings.default_label is None

    def changed(self) -> list[Pane]:
        """Return the panes that can be shown and have changed since the rules judged them."""
        panes = self.tables.panes(mark=Mark.CHANGED)
        if self.settings.default_label is None:
            return panes
        return [pane for pane, settled in zip(panes, self.settled(panes), strict=True) if settled]

    def first_of(self, last: int, span: int | None = None) -> int:
        """Return a window's first pane."""
        return last - (span or self.settings.span) + 1

    def is_whole(self, last: int, span: int | None = None) -> bool:
        """Tell whether a window has lost no pane."""
        return self.ledger.horizon is None or self.first_of(last, span) > self.ledger.horizon

    def bounds(self, last: int, span: int | None = None) -> tuple[dt.datetime, dt.datetime]:
        """Return a window's start and end."""
        return self.settings.grid.span(self.first_of(last, span), last)

    def _cell(self, pane: Pane) -> tuple[int, int, int]:
        return pane.predicted, pane.matched, pane.defaulted

    def _running_counts(self, panes: Sequence[Pane]) -> list[list[int]]:
        each = [
            (*self._cell(pane), pane.corrected, not settled)
            for pane, settled in zip(panes, self.settled(panes), strict=True)
        ]
        running: list[list[int]] = np.cumsum([(0,) * 5, *each], axis=0).tolist()
        return running

    def totals(self, last: int, span: int | None = None) -> Counts:
        """Return a window's counts."""
        running = self._running_counts(self.panes(self.first_of(last, span), last))
        return _between(running[0], running[-1])

    def window_counts(self, first: int, last: int, span: int | None = None) -> dict[int, Counts]:
        """Return those of each whole window that ends with an occupied pane in a range."""
        panes = self.panes(self.first_of(first, span), last)
        numbers, running = [pane.number for pane in panes], self._running_counts(panes)
        return {
            pane: _between(running[bisect_left(numbers, self.first_of(pane, span))], running[stop])
            for stop, pane in enumerate(numbers, 1)
            if pane >= first and self.is_whole(pane, span)
        }

    def segment_counts(
        self, first: int, last: int, by: Sequence[int] | None = None
    ) -> dict[Key, Counts]:
        """Return each group's counts in a range of panes, sorted. `corrected` is that of all."""
        return self._codes(first, last, by)[1]

    def _codes(
        self, first: int, last: int, by: Sequence[int] | None
    ) -> tuple[dict[Key, list[int]], dict[Key, Counts]]:
        cells, whole = self.tables.segments(first, last), self.totals(last, last - first + 1)
        for pane, rows in self._overdue.items():
            for _, code, count in records.cells(rows) if first <= pane <= last else ():
                if code in cells:  # unless its pane was let go
                    cells[code] = cells[code][0], cells[code][1] + count, cells[code][2] + count
        if _sums(cells.values()) != whole[:3]:
            raise damage("counts by group", "they do not add up")
        codes: dict[Key, list[int]] = {}
        for code, key in records.group_keys(self.names, cells, self.form, by).items():
            codes.setdefault(key, []).append(code)
        codes = {key: codes[key] for key in sorted(codes, key=sort_key)}
        sums = {key: _sums(cells[code] for code in own) for key, own in codes.items()}
        return codes, {key: Counts(*own, *whole[3:]) for key, own in sums.items()}


def _between(before: Sequence[int], after: Sequence[int]) -> Counts:
    predicted, matched, defaulted, corrected, unsettled = map(int.__sub__, after, before)
    return Counts(predicted, matched, defaulted, corrected, not unsettled)


def _sums(cells: Iterable[tuple[int, int, int]]) -> tuple[int, int, int]:
    predicted, matched, defaulted = map(sum, zip((0, 0, 0), *cells, strict=True))
    return predicted, matched, defaulted
