"""Reading the store: its panes of event time, and the windows that they make."""

import datetime as dt
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from streameval.arrays import Floats
from streameval.compose import key_names
from streameval.compose.panes import Panes
from streameval.inputs.column import Column
from streameval.inputs.form import Form, part_of
from streameval.inputs.groups import Key, sort_key
from streameval.monitor.arguments import Columns
from streameval.monitor.layouts import Layouts, Specs
from streameval.monitor.settings import Settings
from streameval.monitor.store import defaults, folds, records
from streameval.monitor.store.folds import DRAFT, FINAL, Folds, Held
from streameval.monitor.store.ledger import HEALTH, Ledger
from streameval.monitor.store.names import Names
from streameval.monitor.store.seals import damage
from streameval.monitor.store.shape import Shape, screened
from streameval.monitor.store.tables import ALL_PANES, HIGHEST, LOWEST, Mark, Pane, Tables
from streameval.monitor.store.windows import Counts, WindowRows
from streameval.results.reading import Reading
from streameval.states.bundle import Bundle
from streameval.states.tally import ROWS

__all__ = ["ALL_PANES", "MonitorStore", "WindowRows"]

ByModel = dict[str | None, Bundle]


@dataclass
class MonitorStore:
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

    # Records and states.

    def columns(self, rows: Floats) -> Columns:
        """Return predictions or matched rows as the arguments that they were."""
        assert self.shape
        return records.as_columns(self.names, self.shape, rows)

    def matched_records(self, pane: Pane, start: int) -> Iterator[Floats]:
        """Yield a pane's matched records from an offset on, a few megabytes at a time."""
        if start < pane.loose:
            if not self.shape:
                raise damage("example row", "it is missing")
            pieces = self.tables.pieces(records.MATCHED, pane.number, pane.number, start=start)
            for run in records.in_runs((piece for *_, piece in pieces), sum(self.shape.widths)):
                start += run.nbytes
                yield run
        if start != pane.loose:
            raise damage("rows", "some are missing")

    def predicted_records(self, panes: Sequence[Pane]) -> Iterator[Floats]:
        """Yield the records of neighbouring panes' predictions that are in no states, likewise."""
        if self.shape and panes:
            stored = self.tables.pieces(records.PREDICTED, panes[0].number, panes[-1].number)
            pieces = chain((piece for *_, piece in stored), (pane.tail for pane in panes))
            yield from records.in_runs(pieces, self.shape.widths[0])

    def add_records(self, states: Bundle, runs: Iterable[Floats], by_group: bool) -> None:
        """Add matched records to states of the settings' layouts."""
        for run in runs:
            self._add(states, self.columns(run), run, by_group)

    def add_predicted(self, states: ByModel, runs: Iterable[Floats], by_group: bool) -> None:
        """Add predictions' records to the states of some of the models."""
        for run in runs:
            columns = self.columns(run)
            for model, own in states.items():
                self._add(own, self.settings.columns_of(model, columns), run, by_group)

    def _add(self, states: Bundle, columns: Columns, run: Floats, by_group: bool) -> None:
        if by_group:
            columns = columns | {"group": Column(run[:, records.GROUP].astype(np.int64))}
        batch = screened(self.settings, columns, part_of(self.form, self.settings.needs))
        if batch.size:
            states.add(states.layout.read(batch))

    def held(self, panes: Sequence[Pane], by_group: bool) -> Held:
        """Return new states with the labelled rows of neighbouring panes. Groups go by codes."""
        layouts = self.settings.layouts
        states, lacking = Held(layouts.of(by_group).empty())
        for track, count in (
            (FINAL, sum(pane.folded for pane in panes)),
            (DRAFT, sum(pane.drafted_rows for pane in panes)),
        ):
            if count:
                part = self.folds.read(track, layouts, panes[0].number, panes[-1].number, by_group)
                if part.states[ROWS].count != count:
                    raise damage("states", "some are missing")
                states.merge(part.states)
                lacking |= part.lacking

        def runs() -> Iterator[Floats]:
            for pane in panes:
                yield from self.matched_records(pane, pane.drafted)
                if pane.number in self._overdue:
                    yield self._overdue[pane.number]

        self.add_records(states, records.joined(runs()), by_group)
        return Held(states, lacking)

    def _predictions(self, first: int, last: int, by_group: bool) -> ByModel:
        layouts, found = self.settings.prediction_layouts, {}
        for place, model in enumerate(self.settings.models):
            held = self.folds.read(folds.predicted(place), layouts, first, last, by_group)
            found[model] = held.states
        self.add_predicted(found, self.predicted_records(self.tables.panes(first, last)), by_group)
        return found

    def predictions(self, first: int, last: int) -> ByModel:
        """Return the states of `settings.predictions` in a range of panes, for each model.

        A lone model is None. Merged rows are not among them, and a state may lack older ones.
        """
        return self._predictions(first, last, False)

    def predictions_by_group(
        self, first: int, last: int, by: Sequence[int] | None = None
    ) -> dict[Key, ByModel]:
        """Return the same for each group, or for each value of some of the key's columns."""
        codes, layouts = self._codes(first, last, by)[0], self.settings.prediction_layouts
        parts = {
            model: _by_key(layouts, states, codes)
            for model, states in self._predictions(first, last, True).items()
        }
        return {key: {model: part[key] for model, part in parts.items()} for key in codes}

    # Windows.

    def metrics(self, rows: WindowRows) -> dict[str, Reading]:
        """Return each of the monitor's metrics over these rows, by name."""
        return self.settings.reader.readings(rows.states, rows.lacking)

    def _rows(
        self, bounds: tuple[dt.datetime, dt.datetime], counts: Counts, held: Held
    ) -> WindowRows:
        if not self.is_shown(counts.settled):
            held = Held(held.states.layout.empty())
        predicted, matched, defaulted, _, settled = counts
        return WindowRows(
            *bounds, predicted, matched, held.states, defaulted, settled, held.lacking
        )

    def _shown(self, first: int, last: int, by_group: bool) -> Held:
        panes = self.panes(first, last)
        return self.held(panes if self.is_shown(all(self.settled(panes))) else [], by_group)

    def window(self, last: int, span: int | None = None) -> WindowRows:
        """Return a window."""
        held = self._shown(self.first_of(last, span), last, False)
        return self._rows(self.bounds(last, span), self.totals(last, span), held)

    def _sliding(self, first: int, last: int, by_group: bool) -> Iterator[tuple[int, Counts, Held]]:
        counts, span = self.window_counts(first, last), self.settings.span
        panes, lacking = Panes(self.settings.layouts.of(by_group), None), dict[Specs, list[int]]()
        for pane in self.panes(self.first_of(first), last):
            panes.bundles[pane.number], specs = self.held([pane], by_group)
            lacking.setdefault(specs, []).append(pane.number)
        for end, states in panes.windows(span):
            if end in counts:
                inside = (
                    specs
                    for specs, numbers in lacking.items()
                    if bisect_left(numbers, end - span + 1) < bisect_left(numbers, end + 1)
                )
                yield end, counts[end], Held(states, Specs().union(*inside))

    def windows(self, first: int, last: int) -> Iterator[tuple[int, WindowRows]]:
        """Yield the whole windows that end with an occupied pane in a range, oldest first."""
        for end, counts, held in self._sliding(first, last, False):
            yield end, self._rows(self.bounds(end), counts, held)

    def windows_by_group(
        self, first: int, last: int, by: Sequence[int] | None = None
    ) -> Iterator[tuple[int, dict[Key, WindowRows]]]:
        """Yield the segments of the same windows."""
        for end, _, held in self._sliding(first, last, True):
            yield end, self._segments(end, None, by, held)

    def segments(
        self, last: int, span: int | None = None, by: Sequence[int] | None = None
    ) -> dict[Key, WindowRows]:
        """Return each group's part of a window, sorted. `by` keeps some of the key's columns."""
        held = self._shown(self.first_of(last, span), last, True)
        return self._segments(last, span, by, held)

    def _segments(
        self, last: int, span: int | None, by: Sequence[int] | None, held: Held
    ) -> dict[Key, WindowRows]:
        codes, counts = self._codes(self.first_of(last, span), last, by)
        bounds, parts = self.bounds(last, span), _by_key(self.settings.layouts, held.states, codes)
        return {
            key: self._rows(bounds, counts[key], Held(parts[key], held.lacking)) for key in codes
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


def _by_key(layouts: Layouts, coded: Bundle, codes: Mapping[Key, list[int]]) -> dict[Key, Bundle]:
    bundles, inner = dict(coded[layouts.groups].in_order()), layouts.groups.inner
    parts = {key: [bundles.pop(c) for c in own if c in bundles] for key, own in codes.items()}
    if bundles:
        raise damage("counts by group", "a group is missing")
    return {key: own[0] if len(own) == 1 else inner.merged(own) for key, own in parts.items()}
