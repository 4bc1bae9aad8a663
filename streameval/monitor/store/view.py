"""Reading the store: the states of its panes, and the windows that they make."""

import datetime as dt
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

import numpy as np

from streameval.arrays import Floats
from streameval.compose.panes import Panes
from streameval.inputs.column import Column
from streameval.inputs.form import part_of
from streameval.inputs.groups import Key
from streameval.monitor.arguments import Columns
from streameval.monitor.layouts import Layouts, Specs
from streameval.monitor.store import folds, records
from streameval.monitor.store.counted import CountedStore
from streameval.monitor.store.folds import DRAFT, FINAL, Held
from streameval.monitor.store.seals import damage
from streameval.monitor.store.shape import screened
from streameval.monitor.store.tables import ALL_PANES, Pane
from streameval.monitor.store.windows import Counts, WindowRows
from streameval.results.reading import Reading
from streameval.states.bundle import Bundle
from streameval.states.tally import ROWS

__all__ = ["ALL_PANES", "MonitorStore", "WindowRows"]

ByModel = dict[str | None, Bundle]


class MonitorStore(CountedStore):
    """A monitor's store within one transaction, with the rows and the states of its panes."""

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


def _by_key(layouts: Layouts, coded: Bundle, codes: Mapping[Key, list[int]]) -> dict[Key, Bundle]:
    bundles, inner = dict(coded[layouts.groups].in_order()), layouts.groups.inner
    parts = {key: [bundles.pop(c) for c in own if c in bundles] for key, own in codes.items()}
    if bundles:
        raise damage("counts by group", "a group is missing")
    return {key: own[0] if len(own) == 1 else inner.merged(own) for key, own in parts.items()}
