"""What the JSON routes answer, for the same views as the page."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from streameval.monitor.alerts import checker, events
from streameval.monitor.looks import ANY, Least, Looks
from streameval.monitor.serve.histories import Histories
from streameval.monitor.serve.incidents import Incidents
from streameval.monitor.serve.outlook import Outlook
from streameval.monitor.serve.overview import RECENT_ALERTS, Figures, Overview
from streameval.monitor.serve.views import BadView, Scope, View
from streameval.monitor.store.view import MonitorStore

WINDOWS = 1000


class Answers:
    """Keeps the windows that it has listed, for as long as they stay the same."""

    def __init__(self, least: Least = ANY) -> None:
        self._least, self._histories = least, Histories(self._figures)
        self._lock = threading.Lock()

    def _figures(self, scope: Scope, first: int, last: int) -> Iterator[tuple[int, Figures]]:
        for pane, rows in scope.store.windows(first, last):
            yield pane, Figures.of(scope.store, rows, least=self._least)

    def history(self, store: MonitorStore, view: View) -> dict[str, Any]:
        """List the newest windows of a range, oldest first."""
        scope, limit = Scope(store, view), view.number("limit", WINDOWS, 1)
        counts = scope.store.window_counts(scope.first, scope.last)
        wanted = {p: counts[p] for p in [p for p in counts if counts[p].predicted][-limit:]}
        with self._lock:
            windows = self._histories.read(scope, wanted).values.values()
        return {"windows": [_only(each, view).as_tree() for each in windows]}

    def status(self, store: MonitorStore, view: View) -> dict[str, Any]:
        """Describe one window, with the alerts of the view's range and group."""
        scope, least = Scope(store, view), self._least
        last = scope.at
        if last is None and (view.start or view.end or view.last):
            counts = scope.store.window_counts(scope.first, scope.last)
            if not counts:
                raise BadView("no window ends in that range")
            rows = max(1, least.rows)
            enough = (
                pane
                for pane, each in counts.items()
                if each.matched >= rows
                and each.coverage >= least.coverage
                and store.is_shown(each.settled)
            )
            last = max(enough, default=max(counts))
        overview = Overview.of(store, least, last, scope.split)
        outlook = Outlook.of(Looks(store), least, last, scope.split, [scope.key] * bool(view.group))
        rules = {name: rule for name, (rule, _) in checker.rules_of(store).items()}
        concerns = Incidents(scope, rules).concerns
        window, segments = overview.window, overview.segments
        if view.group:
            window = segments.get(scope.key)
            segments = {scope.key: window} if window else {}
        is_narrow = view.group or view.start or view.end or view.last
        alerts = events.stored(store, False) if is_narrow else overview.recent
        overview = replace(
            overview,
            window=window and _only(window, view),
            segments={key: _only(each, view) for key, each in segments.items()},
            firing=list(filter(concerns, overview.firing)),
            recent=[a for a in alerts if concerns(a) and scope.holds(a.time)][-RECENT_ALERTS:],
        )
        return overview.as_tree() | outlook.as_tree()


def _only(figures: Figures, view: View) -> Figures:
    wanted = {n: each for n, each in figures.metrics.items() if view.metric in ("", n)}
    return replace(figures, metrics=wanted)
