"""Which windows a limit judges, and when."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from streameval.inputs import times
from streameval.monitor.alerts.limits import Limit, Standing
from streameval.monitor.looks import Look, Looks
from streameval.monitor.signals.names import PREDICTIONS
from streameval.monitor.signals.reference import Split
from streameval.monitor.store.tables import HIGHEST, LOWEST
from streameval.monitor.store.view import MonitorStore

Progress = dict[str, Any]


def present(store: MonitorStore, with_silence: bool = True) -> int:
    """Return the time by which windows end. In a replay, that is the time of its data.

    A writer knows of no silence after the newest pane, since it may be about to fill it.
    """
    lag = store.ledger.lag or 0
    if not with_silence:
        return min(store.now - lag, store.settings.grid.start(store.newest() + 1) - 1)
    return store.now - (lag if lag > store.settings.label_wait else 0)


def last_due(rule: Limit, store: MonitorStore, moment: int) -> int:
    """Return the newest window whose counts are as high by then as they should get."""
    usual = 0 if rule.subject(store).name == PREDICTIONS else store.settings.label_wait
    delay = times.as_duration("after", rule.after) if rule.after else usual
    return store.settings.grid.pane_at(moment - delay) - 1


def first_due(rule: Limit, store: MonitorStore, progress: Progress) -> int:
    """Return the first window whose counts mean anything: logging began within the one before."""
    first = min((pane.number for pane in store.tables.panes(limit=1)), default=progress["added"])
    return first + store.settings.span * (rule.subject(store).name == PREDICTIONS)


def start(rule: Limit, store: MonitorStore) -> Progress:
    """Return the progress of a new rule, which skips all but the newest window it can judge."""
    progress: Progress = {"since": LOWEST, "standings": {}}
    if rule.subject(store).moves_with == "clock":
        progress["added"] = store.settings.grid.pane_at(store.now)
        if store.tables.panes(limit=1):
            progress["since"] = last_due(rule, store, present(store, with_silence=False))
        return progress
    counts = reversed(Looks(store).counts.items())
    ready = (pane for pane, each in counts if not rule.shortfall(store, each))
    return progress | {"since": next(ready, LOWEST)}


def _is_firing(progress: Progress) -> bool:
    return any(standing[0] for standing in progress["standings"].values())


def labelled(
    looks: Looks, panes: Sequence[int], split: Split, fewest: int, since: int
) -> Iterator[Look]:
    """Yield the windows that hold any of these panes, but for those with too few labels."""
    store = looks.store
    for first, last in _runs(panes, store.settings.span):
        counts = store.window_counts(max(first, since), last)
        ready = [pane for pane, each in counts.items() if each.matched >= fewest]
        if len(ready) == 1:
            yield Look(looks, ready[0], split)
        elif ready and split is not None:
            for pane, groups in store.windows_by_group(ready[0], ready[-1], split or None):
                yield Look(looks, pane, split, groups)
        elif ready:
            for pane, rows in store.windows(ready[0], ready[-1]):
                yield Look(looks, pane, split, {None: rows})


def _runs(panes: Iterable[int], span: int) -> list[list[int]]:
    runs: list[list[int]] = []
    for pane in panes:
        if runs and pane <= runs[-1][1] + span:
            runs[-1][1] = pane + span - 1
        else:
            runs.append([pane, pane + span - 1])
    return runs


def has_grown(store: MonitorStore, progress: Progress) -> bool:
    """Tell whether the newest pane is new to a rule on a signal, or has a tenth more rows."""
    number, predicted = progress.get("newest", (LOWEST, 0))
    newest = store.tables.panes(backwards=True, limit=1)
    return any(pane.number != number or 10 * pane.predicted >= 11 * predicted for pane in newest)


def note_newest(store: MonitorStore, progress: Progress) -> None:
    """Remember what `has_grown` compares with."""
    for pane in store.tables.panes(backwards=True, limit=1):
        progress["newest"] = [pane.number, pane.predicted]


def predicted(looks: Looks, progresses: Sequence[Progress]) -> Iterator[int]:
    """Yield the windows that have had predictions since these rules last looked."""
    store, since = looks.store, min(progress["since"] for progress in progresses)
    panes = store.tables.panes(store.first_of(since))
    # By the ledger's clock, which never runs back. Two calls may share a tick, so rows count too.
    clock = max((pane.predicted_at for pane in panes), default=LOWEST)
    seen = [clock, sum(pane.predicted for pane in panes if pane.predicted_at == clock)]
    oldest = min(progress.get("seen", [LOWEST, 0]) for progress in progresses)
    changed = [pane.number for pane in panes if pane.predicted_at >= oldest[0] and oldest != seen]
    runs = _runs(changed, store.settings.span)
    for last in store.window_counts(max(since, changed[0]), HIGHEST) if changed else ():
        # Late rows may fire a rule in an old window, which later windows then resolve.
        if any(a <= last <= b for a, b in runs) or any(map(_is_firing, progresses)):
            yield last
    for progress in progresses:
        progress["seen"] = seen


def timed(rule: Limit, progress: Progress, looks: Looks, moment: int) -> Iterator[tuple[int, bool]]:
    """Yield the windows of a rule on counts, empty ones too, each with whether it is due."""
    store = looks.store
    last, first = last_due(rule, store, moment), first_due(rule, store, progress)
    oldest = max(progress["since"], progress.get("judged", LOWEST))
    occupied = [pane.number for pane in store.tables.panes(oldest)]
    # Counts only fall during a gap, so its last window speaks for it.
    windows = {last, *occupied, *(pane - 1 for pane in occupied)}
    for pane in sorted(each for each in windows if oldest <= each <= last and store.is_whole(each)):
        yield pane, pane >= first
    if last >= first:
        progress["judged"] = max(last, oldest)
    standings = [Standing(*each) for each in progress["standings"].values()]
    for pane in sorted({each.pane for each in standings if each.firing and each.pane < oldest}):
        if store.is_whole(pane):
            yield pane, False  # its rows may have come since
    for pane in (
        undue(rule, looks, last, moment) if _is_firing(progress) or rule.below is None else ()
    ):
        yield pane, False


def undue(rule: Limit, looks: Looks, last: int, moment: int) -> list[int]:
    """Return the newest window after the last that is due whose count is high already, if any."""
    store = looks.store
    if rule.subject(store).name == PREDICTIONS:
        return [store.newest()] * (store.newest() > last)
    ended = store.window_counts(last + 1, store.settings.grid.pane_at(moment) - 1)
    high = [
        pane
        for pane, each in ended.items()
        if each.predicted >= rule.min_rows
        and each.matched - each.defaulted >= rule.limit * each.predicted
    ]
    return high[-1:]
