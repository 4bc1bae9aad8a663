"""One view as the page shows it: which windows speak for it, its charts and its segments."""

import json
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from streameval.inputs.groups import Key
from streameval.monitor.serve import ranges, segments, series, trust, wording
from streameval.monitor.serve.cards import Board, Card
from streameval.monitor.serve.charts import Axis
from streameval.monitor.serve.incidents import Listed
from streameval.monitor.serve.memory import Bands, Memory, comparisons_of
from streameval.monitor.serve.series import COVERED, VOLUME, Numbers, Shown
from streameval.monitor.serve.standing import Standing
from streameval.monitor.serve.views import time_word
from streameval.monitor.signals.names import catalogue_of
from streameval.monitor.store.view import ALL_PANES
from streameval.monitor.store.windows import Counts
from streameval.results.text import doubt_notes

MAX_LOG = 100


def _of_counts(counts: Counts) -> Numbers:
    volume = {VOLUME: Shown(counts.predicted, f"{counts.predicted:,}")}
    covered = {COVERED: Shown(counts.coverage, wording.share_text(counts.coverage))}
    return volume | covered if counts.predicted else volume


class Page:
    """What the template shows of one view.

    Attributes
    ----------
    labelled, predicted, latest : int or None
        The windows of the large figures: the one asked for, or else the newest in the range
        that has its labels, that has its predictions, and of all.
    """

    def __init__(self, memory: Memory, standing: Standing, seconds: float) -> None:
        self._memory, self.standing, self._seconds = memory, standing, seconds
        self.scope, self.store, self.view = standing.scope, standing.store, standing.scope.view
        self.incidents, self._looks = standing.incidents, standing.looks
        scope, store, least = self.scope, self.store, memory.least
        self.skip = self.view.number("skip", 0, 0)
        whole = self._looks.counts
        self.counts = scope.store.window_counts(*ALL_PANES) if self.view.group else whole
        self.unlabelled = trust.thinly_labelled(store, whole, self.counts, least)
        self.unfilled = trust.thinly_predicted(self.counts, least)
        self.range = ranges.Range(scope, list(self.counts))
        self.axis = Axis(store.settings.grid, self.range.first, self.range.last, self.range.panes)
        self.labelled = self._newest(self.unlabelled, "matched")
        self.predicted = self._newest(self.unfilled, "predicted")
        self.latest = self._newest(set(), "predicted")
        self.missing = self.outdated = 0

    def _newest(self, partial: set[int], size: str) -> int | None:
        if self.scope.at is not None:
            return self.scope.at
        panes = self.range.panes[::-1]
        fullest = max(panes, key=lambda pane: getattr(self.counts[pane], size), default=None)
        return next((pane for pane in panes if pane not in partial), fullest)

    def counts_of(self, pane: int) -> Counts:
        """Return the counts of the view's rows in any window."""
        return self.counts.get(pane) or self.scope.store.totals(pane)

    def window_of(self, card: Card) -> int | None:
        """Return the window of a chart's large figures."""
        if card.name in (VOLUME, COVERED):
            return self.latest
        return self.labelled if card.needs_labels else self.predicted

    def is_open(self, pane: int) -> bool:
        """Tell whether a window is yet to end."""
        return self.store.settings.grid.start(pane + 1) > self.store.now

    def span(self, pane: int) -> str:
        """Write a window's times."""
        return wording.span_text(*self.store.bounds(pane))

    @cached_property
    def log(self) -> tuple[list[Listed], int]:
        """The newest alerts of the view's range and group, and how many there are in all."""
        own = [
            a
            for a in self.standing.alerts
            if self.incidents.concerns(a) and self.scope.holds(a.time)
        ]
        return [self.incidents.listed(a, {}) for a in own[: -MAX_LOG - 1 : -1]], len(own)

    @cached_property
    def newer(self) -> int | None:
        """The newest window that has some labels, if it was passed over as partial."""
        if self.scope.at is not None or self.labelled is None:
            return None
        later = (pane for pane in self.range.panes if pane > self.labelled)
        return max((pane for pane in later if self.counts[pane].matched), default=None)

    def _metrics_at(self, pane: int | None) -> Numbers:
        if pane is None:
            return {}
        if pane not in self.counts:  # its last pane is empty, so no history has it
            rows = self.scope.store.window(pane)
            return series.numbers_in(self.store, rows, self._memory.least, intervals=True)
        return self._memory.metrics.read(self.scope, self._labels([pane])).values[pane]

    def _labels(self, panes: Sequence[int]) -> dict[int, Counts]:
        """That a window has settled changes its metrics only where they were hidden until then."""
        counts, is_shown = self.counts, self.store.is_shown
        return {p: counts[p]._replace(settled=is_shown(counts[p].settled)) for p in panes}

    @property
    def has_reference(self) -> bool:
        """Whether there is one, and the monitor has signals that read it."""
        return bool(self._memory.reference and self.takes_reference)

    @property
    def takes_reference(self) -> bool:
        """Whether a reference would give any signal."""
        return bool(catalogue_of(self.store.settings).signals)

    def _outlook_at(self, pane: int | None) -> tuple[Numbers, Bands]:
        """Return a window's signals with their intervals, and each model's distribution."""
        scope, reference = self.scope, self._memory.reference
        if pane is None or not (reference and self.has_reference):
            return {}, {}

        def compute() -> tuple[Numbers, Bands]:
            predictions = scope.store.predictions(self.store.first_of(pane), pane)
            found = comparisons_of(scope, reference, predictions)
            bands = {model: each.shift.bands for model, each in found.items() if each.shift}
            return series.signals_in(self.store.settings, found, intervals=True), bands

        size = self.counts_of(pane).predicted
        basis = self.store.ledger.edition, self._memory.references, scope.place, pane, size
        return (
            self._memory.outlooks.get(basis, compute)
            if size >= self._memory.least.rows
            else ({}, {})
        )

    @property
    def distributions(self) -> Bands:
        """Each model's bands of scores, in the reference and in the window."""
        return self._outlook_at(self.predicted)[1]

    def _is_estimate(self, name: str) -> bool:
        found = series.series_of(self.store.settings, name)
        return bool(found and found.is_estimate)

    @cached_property
    def board(self) -> Board:
        """The charts."""
        early, late = (self._outlook_at(pane)[0] for pane in (self.labelled, self.predicted))
        figures = self._metrics_at(self.labelled) | late
        figures = {n: v for n, v in figures.items() if not self._is_estimate(n)}
        figures |= {n: v for n, v in early.items() if self._is_estimate(n)}
        newer = dict(self._metrics_at(self.newer))
        if self.latest is not None:
            figures |= _of_counts(self.counts_of(self.latest))
        if self.predicted != self.labelled:
            newer |= {n: v for n, v in late.items() if self._is_estimate(n)}
        return Board(
            self.scope,
            self.axis,
            *self._history(),
            figures,
            newer,
            self.unlabelled,
            self.unfilled,
            self.incidents,
            self.standing.firing,
            self.standing.alerts,
        )

    def _history(self) -> tuple[dict[int, Numbers], set[int], set[int]]:
        """Return each window's numbers, and those whose metrics, and whose signals, are to come."""
        memory, wanted = self._memory, {pane: self.counts[pane] for pane in self.range.panes}
        start, share = time.monotonic(), 0.6 if self.has_reference else 1
        labels = self._labels(self.range.panes)
        metrics = memory.metrics.read(self.scope, labels, start + share * self._seconds)
        least = max(1, memory.least.rows) if self.has_reference else math.inf
        sizes = {p: Counts(c.predicted) for p, c in wanted.items() if c.predicted >= least}
        signals = memory.signals.read(self.scope, sizes, start + self._seconds, memory.references)
        self.missing = len(metrics.missing | signals.missing)
        self.outdated = max(metrics.outdated, signals.outdated)
        windows = {
            pane: _of_counts(counts) | metrics.values.get(pane, {}) | signals.values.get(pane, {})
            for pane, counts in wanted.items()
        }
        return windows, metrics.missing, signals.missing

    @property
    def doubts(self) -> list[str]:
        """The footnotes of the marked intervals."""
        board = self.board
        every = (board.figures, board.newer, *board.windows.values())
        return doubt_notes(each.doubt for numbers in every for each in numbers.values())[:6]

    @property
    def points(self) -> str:
        """For the script: each window's place, the bounds of its last pane, and its caption."""
        store, grid, points = self.store, self.store.settings.grid, []
        for pane, x in self.axis.places.items():
            counts = self.counts[pane]
            rows = f"{counts.matched:,} of {counts.predicted:,} labelled"
            caption = f"{self.span(pane)}, {rows}" + ", partial" * (pane in self.unlabelled)
            bounds = (time_word(store, grid.start(each)) for each in (pane, pane + 1))
            points.append([x, *bounds, caption])
        return json.dumps(points)

    @cached_property
    def ranked_by(self) -> str:
        """The number that orders the segments: the one asked for, a firing one, or the first."""
        watches, metrics = self.incidents.watches, series.metrics_of(self.store.settings)
        firing = (
            watches[alert.rule].name for alert in self.standing.firing if alert.rule in watches
        )
        numbers = self._metrics_at(self.labelled) or metrics
        return self.view.metric or next((n for n in (*firing, *numbers) if n in numbers), COVERED)

    @cached_property
    def segmented(self) -> int | None:
        """The window whose segments are listed."""
        found = series.series_of(self.store.settings, self.ranked_by)
        return self.labelled if found and found.needs_labels else self.predicted

    @cached_property
    def _segments(self) -> dict[Key, segments.Segment]:
        pane, split, memory = self.segmented, self.scope.split, self._memory
        if pane is None or not self.store.has_groups:
            return {}
        found = series.series_of(self.store.settings, self.ranked_by)
        is_signal = found and not found.needs_labels and self.ranked_by not in (VOLUME, COVERED)
        signal = self.ranked_by if is_signal else None
        basis = self.store.ledger.edition, pane, self.store.totals(pane), split
        return memory.segments.get(
            (*basis, signal and (signal, memory.references)),
            lambda: segments.segments_in(self._looks.at(pane, split), memory.least, signal),
        )

    @cached_property
    def table(self) -> dict[str, Any] | None:
        """The segments, if the store has groups."""
        if not self._segments:
            return None
        board, watches = self.board, self.incidents.watches
        alike = {rule for rule, watch in watches.items() if watch.split == self.scope.split}
        firing = {alert.group: None for alert in self.standing.firing if alert.rule in alike}
        drawn = (each for chart in board.shown() for each in board.charts[chart].items())
        names = [name for name, each in drawn if each.needs_labels]
        names = [self.ranked_by] * (self.ranked_by not in (VOLUME, COVERED)) + names
        return {
            "names": list(dict.fromkeys(names)),
            "rows": segments.rows_of(self.scope, self._segments, self.ranked_by, firing),
            "total": len(firing.keys() | self._segments.keys()),
            "columns": segments.key_columns(self.store),
            "page": segments.A_PAGE,
            "few": segments.FEW_ROWS,
        }

    @property
    def filters(self) -> str:
        """The view's query for the JSON routes."""
        return replace(self.view, skip="", metric="").link().rstrip("?")
