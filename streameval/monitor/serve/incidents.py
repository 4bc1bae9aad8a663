"""The alerts as the page lists them: what is firing, worst first, and what has fired before."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from streameval.compose.zones import local_time
from streameval.errors import InputError
from streameval.monitor.alerts.events import Alert
from streameval.monitor.alerts.limits import Limit
from streameval.monitor.alerts.statuses import RuleStatus
from streameval.monitor.serve.series import series_of, watched_by
from streameval.monitor.serve.views import Scope, View, group_words, moment_of, time_word
from streameval.monitor.serve.wording import length_text, moment_text
from streameval.monitor.signals.reference import Split
from streameval.monitor.store.view import MonitorStore

_AROUND = 48  # panes on either side of an alert that is opened


class Watch(NamedTuple):
    """A rule, with the number that it watches, that number's chart, and how it divides rows."""

    rule: Any
    name: str
    chart: str
    split: Split

    @staticmethod
    def of(store: MonitorStore, rule: Any) -> "Watch":
        """Place a rule."""
        name = watched_by(store, rule)
        try:
            split = rule.split(store) if isinstance(rule, Limit) else None
        except InputError:  # the key lacks its columns, as its status says
            split = None
        series = series_of(store.settings, name)
        return Watch(rule, name, series.chart if series else name, split)


class Listed(NamedTuple):
    """An alert, with when it was raised, the view that shows it, and how its rule stands now."""

    alert: Alert
    when: str
    link: str
    status: RuleStatus | None


class Incidents:
    """A store's alerts, as one view sees them."""

    def __init__(self, scope: Scope, rules: Mapping[str, Any]) -> None:
        self._scope, self._store = scope, scope.whole
        self.watches = {name: Watch.of(scope.whole, rule) for name, rule in rules.items()}

    def concerns(self, alert: Alert) -> bool:
        """Tell whether an alert is about the view's rows. All are about all rows."""
        watch, scope = self.watches.get(alert.rule), self._scope
        is_alike = watch.split == scope.split if watch else alert.group is not None
        return not scope.view.group or (is_alike and alert.group == scope.key)

    def pane_of(self, alert: Alert) -> int:
        """Return the last pane of the window that decided an alert."""
        return self._scope.pane_ending(alert.time)

    def listed(self, alert: Alert, statuses: Mapping[str, RuleStatus]) -> Listed:
        """Describe an alert."""
        status = statuses.get(alert.rule)
        if status and status.groups:
            status = status.groups.get(alert.group)
        return Listed(alert, self._when(alert), self._link(alert), status)

    def _when(self, alert: Alert) -> str:
        if alert.raised_at is None:
            return f"in the window that ends at {moment_text(alert.time)}"
        moment = moment_of(alert.raised_at)
        clock = local_time(self._store.settings.grid.zone, moment).replace(second=0, microsecond=0)
        return f"{length_text(self._store.now - moment)} ago, at {moment_text(clock)}"

    def _link(self, alert: Alert) -> str:
        store, watch, pane = self._store, self.watches.get(alert.rule), self.pane_of(alert)
        if not store.is_whole(pane):
            return ""
        grid, reach = store.settings.grid, max(_AROUND, 2 * store.settings.span)
        reach = min(reach, max(1, 10**15 // store.settings.every))  # 30 years at most
        oldest = min([pane, *(each.number for each in store.tables.panes(limit=1))])
        view = View(
            start=time_word(store, grid.start(max(oldest, pane - reach))),
            end=time_word(store, grid.start(pane + reach)) if pane + reach < store.newest() else "",
            at=time_word(store, grid.start(pane)),
            metric=watch.name if watch else "",
        )
        if not watch or watch.split is None or not store.has_groups:
            return view.link()
        return view.link(group=group_words(alert.group), by=tuple(map(str, watch.split)))

    def worst_first(
        self, firing: Sequence[Alert], statuses: Mapping[str, RuleStatus]
    ) -> list[Alert]:
        """Put rules on all rows first, and order by how far past its limit each number is now."""

        def rank(alert: Alert) -> tuple[bool, float]:
            watch, status = self.watches.get(alert.rule), statuses.get(alert.rule)
            if not (watch and status and isinstance(rule := watch.rule, Limit)):
                return False, -math.inf
            value = status.groups.get(alert.group, status).value
            value = alert.value if math.isnan(value) else value
            room = (rule.limit - value) if rule.below is None else (value - rule.limit)
            return rule.per_group, room / (abs(rule.limit) or 1)

        return sorted(firing, key=rank)

    def episodes(self, alerts: Sequence[Alert]) -> Iterator[tuple[str, int, int | None]]:
        """Yield each spell of firing: its chart, its first window and that which resolved it."""
        fired: dict[tuple[str, Any], Alert] = {}
        for alert in alerts:
            if alert.rule not in self.watches or not self.concerns(alert):
                continue
            if alert.firing:
                fired[alert.rule, alert.group] = alert
            elif start := fired.pop((alert.rule, alert.group), None):
                yield self.watches[alert.rule].chart, self.pane_of(start), self.pane_of(alert)
        for alert in fired.values():
            yield self.watches[alert.rule].chart, self.pane_of(alert), None
