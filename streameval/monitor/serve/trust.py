"""Which windows are full enough to go by, and when a quiet monitor is no sign of health.

Stores differ too much for fixed limits, so each is held to what is usual for it.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import TypeVar

from streameval.inputs import times
from streameval.monitor.looks import Least
from streameval.monitor.serve.wording import length_text, moment_text
from streameval.monitor.store.view import MonitorStore
from streameval.monitor.store.windows import Counts

N = TypeVar("N", int, float)

ENOUGH_ROWS = 100
_COVERED = 0.8  # of the usual coverage
_STRAY = 0.1  # of it, too little to show that labels flow
_RECENT_PANES = 300
_PATIENCE = 15 * 60 * times.SECOND
_LONGEST_SLACK = times.DAY // 4  # since the last label, however long the panes


def _usual(values: Sequence[N], rank: float = 0.75) -> N | int:
    return sorted(values)[int(len(values) * rank)] if values else 0


def _too_few(sizes: Mapping[int, int], least: int) -> set[int]:
    enough = min(ENOUGH_ROWS, _usual([size for size in sizes.values() if size]) / 2)
    return {pane for pane, size in sizes.items() if size < max(enough, least, 1)}


def thinly_predicted(counts: Mapping[int, Counts], least: Least) -> set[int]:
    """Return the windows that have few predictions, and far fewer than usual."""
    return _too_few({pane: each.predicted for pane, each in counts.items()}, least.rows)


def thinly_labelled(
    store: MonitorStore, whole: Mapping[int, Counts], own: Mapping[int, Counts], least: Least
) -> set[int]:
    """Return those that have few labels, or still await many. A group's coverage is too noisy."""
    covered = _COVERED * _usual([each.coverage for each in whole.values() if each.matched])
    return _too_few({pane: each.matched for pane, each in own.items()}, least.rows) | {
        pane
        for pane, each in whole.items()
        if (not each.settled and each.coverage < covered)
        or not store.is_shown(each.settled)
        or own[pane].coverage < least.coverage
    }


class Flow:
    """The pace at which a store's predictions and labels come."""

    def __init__(self, store: MonitorStore) -> None:
        self._store, self._grid, panes = store, store.settings.grid, store.panes()
        # A row that is dated ahead says nothing of the present.
        present = self._grid.pane_at(store.now)
        self._panes = [pane for pane in panes if pane.number <= present] or panes
        self._labelled = [pane for pane in panes if pane.matched][-_RECENT_PANES:]
        self._slack = max(2 * store.settings.every, _PATIENCE)
        self.expects_labels = store.settings.default_label is None  # or else they are rare

    def _end(self, pane: int) -> str:
        return moment_text(self._store.bounds(pane)[1])

    def of_predictions(self) -> str | None:
        """Say so if predictions have stopped coming."""
        if not self._panes:
            return "No prediction has been logged yet."
        starts = [self._grid.start(pane.number) for pane in self._panes[-_RECENT_PANES:]]
        newest = self._panes[-1].number
        quiet = self._store.now - self._grid.start(newest + 1)
        if quiet <= self._slack + max(0, _longest_gap(starts) - self._store.settings.every):
            return None
        length, end = length_text(quiet), self._end(newest)
        return f"No prediction for {length}: the newest window ended at {end}."

    def of_labels(self) -> str | None:
        """Say so if labels have stopped coming, or have fallen behind."""
        store, labelled = self._store, self._labelled
        if not (self._panes and self.expects_labels):
            return None
        if not labelled:
            return "No label has matched a prediction yet, so no metric is known."
        stray = _STRAY * _usual([pane.matched / pane.predicted for pane in labelled])
        present = self._panes[-1].number
        full = [pane.number for pane in labelled if pane.matched >= stray * pane.predicted]
        newest = max((number for number in full if number <= present), default=present)
        if newest == present:
            return None
        arrivals = [pane.matched_at for pane in labelled]
        quiet, usual = store.ledger.clock - max(arrivals), _longest_gap(arrivals)
        waiting = f"Predictions since {self._end(newest)} await theirs."
        if quiet > min(self._slack, _LONGEST_SLACK) + max(usual, store.settings.every) * 3 // 2:
            return f"No label has come for {length_text(quiet)}. {waiting}"
        lag = self.unusual_lag(newest)
        return lag and f"Labels are {lag} behind, which is unusual. {waiting}"

    def unusual_lag(self, last: int) -> str | None:
        """Say how far a window is behind the newest, if labels usually take less time."""
        later = [pane.number for pane in self._panes if pane.number > last]
        start = self._grid.start
        delay = _usual([pane.matched_at - pane.predicted_at for pane in self._labelled], 0.9)
        if not later or start(later[-1]) - start(later[0]) < self._slack + max(0, delay) * 3 // 2:
            return None
        return length_text(start(later[-1] + 1) - start(last + 1))


def _longest_gap(moments: Sequence[int]) -> int:
    """One past outage must not excuse the next, but every night's or weekend's pause does."""
    gaps = sorted(after - before for before, after in pairwise(sorted(set(moments))))
    return gaps[-2] if len(gaps) > 1 else 0


def is_starved(group: Counts, whole: Counts) -> bool:
    """Tell whether a group should have many labels, to go by the others, and has next to none."""
    others = Counts(whole.predicted - group.predicted, whole.matched - group.matched)
    expected = group.predicted * others.coverage
    return expected >= ENOUGH_ROWS and group.matched < _STRAY * expected
