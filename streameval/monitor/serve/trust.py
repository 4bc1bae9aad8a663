"""Which windows are full enough to go by, and when a quiet monitor is no sign of health.

Stores differ too much for fixed limits, so each is held to what is usual for it.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import TypeVar

from streameval.inputs import times
from streameval.monitor.looks import Least
from streameval.monitor.serve.wording import length_text, moment_text
from streameval.monitor.store.tables import Pane
from streameval.monitor.store.view import MonitorStore
from streameval.monitor.store.windows import Counts

N = TypeVar("N", int, float)

ENOUGH_ROWS = 100
_COVERED = 0.8  # of the usual coverage
_RECENT_PANES = 300
_PATIENCE = 15 * 60 * times.SECOND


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


def silences(store: MonitorStore) -> Iterator[str]:
    """Say whether predictions or labels have stopped coming."""
    panes, grid = store.panes(), store.settings.grid
    if not panes:
        yield "No prediction has been logged yet."
        return
    slack = max(2 * store.settings.every, _PATIENCE)
    starts = [grid.start(pane.number) for pane in panes[-_RECENT_PANES:]]
    quiet = store.now - grid.start(panes[-1].number + 1)
    if quiet > slack + _longest_gap(starts):
        end = moment_text(store.bounds(panes[-1].number)[1])
        yield f"No prediction for {length_text(quiet)}: the newest window ended at {end}."
    if store.settings.default_label is None:  # or else labels are rare by design
        yield from _missing_labels(store, panes, slack)


def _longest_gap(moments: Sequence[int]) -> int:
    """One past outage must not excuse the next, but every night's or weekend's pause does."""
    gaps = sorted(after - before for before, after in pairwise(sorted(set(moments))))
    return gaps[-2] if len(gaps) > 1 else 0


def _missing_labels(store: MonitorStore, panes: Sequence[Pane], slack: int) -> Iterator[str]:
    grid = store.settings.grid
    labelled = [pane for pane in panes if pane.matched][-_RECENT_PANES:]
    if not labelled:
        yield "No label has matched a prediction yet, so no metric is known."
        return
    # A stray label does not show that labels flow.
    stray = _usual([pane.matched / pane.predicted for pane in labelled]) / 10
    newest = max(pane.number for pane in labelled if pane.matched >= stray * pane.predicted)
    if newest == panes[-1].number:
        return
    waiting = next(pane.number for pane in panes if pane.number > newest)
    behind = grid.start(panes[-1].number) - grid.start(waiting)
    delay = _usual([pane.matched_at - pane.predicted_at for pane in labelled], 0.9)
    arrivals = [pane.matched_at for pane in labelled]
    quiet, end = store.ledger.clock - max(arrivals), moment_text(store.bounds(newest)[1])
    if quiet > slack + _longest_gap(arrivals) * 3 // 2:
        yield f"No label has come for {length_text(quiet)}. Predictions since {end} await theirs."
    elif behind >= slack + max(0, delay) * 3 // 2:
        lag = length_text(grid.start(panes[-1].number + 1) - grid.start(newest + 1))
        yield f"Labels are {lag} behind, which is unusual. Predictions since {end} await theirs."
