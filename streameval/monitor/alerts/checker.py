"""Keeping a store's rules, and checking them once however many processes try."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from streameval.errors import InputError
from streameval.inputs import times
from streameval.inputs.groups import Key
from streameval.monitor.alerts import events
from streameval.monitor.alerts.drift import Drift, Watcher
from streameval.monitor.alerts.events import Alert, Change
from streameval.monitor.alerts.limits import Limit
from streameval.monitor.join import waiting
from streameval.monitor.settings import Settings
from streameval.monitor.store.access import Access
from streameval.monitor.store.seals import decoding
from streameval.monitor.store.tables import Mark, Pane
from streameval.monitor.store.view import MonitorStore, WindowRows

MAX_RULES = 100
_KINDS = {"limit": Limit, "drift": Drift}
_PATIENCE = 10 * times.SECOND
_LAST_RESORT = 60 * times.SECOND
_LOSSES_A_CHECK = 100
CHANGED, GROWN = "changed", "grown"


def _panes_to_judge(store: MonitorStore, condition: str) -> list[Pane]:
    """Each look costs time and a chance of a false alarm, so writers wait for a pane to grow."""
    panes = store.changed()
    if condition == CHANGED or not panes:
        return panes
    newest = store.newest()
    return [
        pane
        for pane in panes
        if 10 * pane.changes >= 11 * pane.judged
        or (pane.matched == pane.predicted and pane.number < newest)
    ]


def rules_of(store: MonitorStore) -> dict[str, tuple[Any, dict[str, Any]]]:
    """Return each rule with its progress, by name."""
    with decoding("rules"):
        saved = sorted(store.tables.documents("rule:").items(), key=lambda each: each[1]["place"])
        return {n: (_KINDS[each["kind"]](**each["rule"]), each["progress"]) for n, each in saved}


def _put_rules(store: MonitorStore, rules: dict[str, tuple[Any, dict[str, Any]]]) -> None:
    for place, (name, (rule, progress)) in enumerate(rules.items()):
        saved = {"kind": type(rule).__name__.lower(), "rule": dataclasses.asdict(rule)}
        store.tables.put_document(f"rule:{name}", {"place": place, **saved, "progress": progress})


def check_rules(store: MonitorStore, settings: Settings) -> None:
    """Refuse new settings that leave a rule nothing to watch."""
    for name, (rule, _) in rules_of(store).items():
        try:
            if isinstance(rule, Limit):
                Limit.checked(settings, **dataclasses.asdict(rule))
        except InputError as error:
            raise InputError(f"remove the rule {name!r} first: {error}") from None


def add_rule(store: MonitorStore, name: Any, rule: Limit | Drift) -> None:
    """Store a rule. Adding it again, as every worker does at every start, changes nothing."""
    if not isinstance(name, str) or not name.isprintable() or not 0 < len(name) <= 200:
        raise InputError(f"a rule's name is 1 to 200 printable characters, not {name!r}")
    rules, ledger = rules_of(store), store.ledger
    if name in rules and rules[name][0] == rule:
        return
    if name not in rules and len(rules) >= MAX_RULES:
        raise InputError(f"a monitor has at most {MAX_RULES} rules")
    progress = rule.start(store)
    if name in rules and _differs_in_degree(rules[name][0], rule):
        progress = rules[name][1]
    elif name in rules:
        raise InputError(f"another rule is called {name!r}; remove it first, or pass name=")
    if isinstance(rule, Drift):
        ledger.losses = ledger.losses or 0
    else:
        _reopen(store, progress["since"])
    _put_rules(store, rules | {name: (rule, progress)})
    ledger.has_rules = True
    ledger.revision += 1


def _reopen(store: MonitorStore, first: int) -> bool:
    """Have the panes from this one on judged again. Tell whether any had been."""
    judged = [pane for pane in store.tables.panes(first) if pane.judged]
    store.tables.put_panes(dataclasses.replace(pane, judged=0) for pane in judged)
    return bool(judged)


def _differs_in_degree(old: Any, new: Any) -> bool:
    """A retuned rule carries on from where it was, so a deployment fires nothing twice."""
    if isinstance(old, Limit) and isinstance(new, Limit):
        return (old.metric, old.per_group) == (new.metric, new.per_group)
    return type(old) is type(new)


def remove_rule(store: MonitorStore, name: str) -> list[Alert]:
    """Forget a rule, and resolve what it has firing."""
    rules, ledger = rules_of(store), store.ledger
    if rules.pop(name, None) is None:
        raise InputError(f"there is no rule called {name!r}; the rules are {list(rules)}")
    store.tables.put_document(f"rule:{name}", None)
    ledger.has_rules = bool(rules)
    ledger.revision += 1
    if not any(isinstance(rule, Drift) for rule, _ in rules.values()):
        ledger.losses, ledger.losses_seen = None, 0
        store.tables.delete_pieces("losses")
    return events.resolve_all(store, name, f"the rule {name!r} was removed")


def due(store: MonitorStore, has_matched: bool) -> str | None:
    """Return the condition on the panes that a writer should have judged now, if any."""
    ledger = store.ledger
    if not ledger.has_rules:
        return None
    # A call that matched nothing may be serving a request, so it steps in only as a last resort.
    if store.now >= ledger.judge_after + (0 if has_matched else _LAST_RESORT):
        return CHANGED
    if has_matched and (
        (ledger.losses or 0) - ledger.losses_seen >= _LOSSES_A_CHECK
        or _panes_to_judge(store, GROWN)
    ):
        return GROWN
    return None


class Checker:
    """Judges on a snapshot, so that writers never wait, and stores only if nobody else has."""

    def __init__(self, access: Access, callback: Callable[[Alert], object] | None) -> None:
        self._access, self._callback = access, callback
        self._watchers: dict[str, Watcher] = {}  # each is taken out while it is in use

    def check(self, condition: str = CHANGED) -> list[Alert]:
        """Judge the windows of the panes that meet a condition, and return the new alerts."""
        if condition == CHANGED and self._access.settings.default_label is not None:
            with self._access.writing() as store:
                waiting.expire(store, 0)
        while True:
            with self._access.reading() as seen:
                changed = {pane.number: pane.changes for pane in _panes_to_judge(seen, condition)}
                rules = rules_of(seen)
                changes = list(self._judge(seen, rules, list(changed)))
                revision, losses = seen.ledger.revision, seen.ledger.losses
            with self._access.writing() as store:
                if store.ledger.revision != revision:
                    continue
                alerts = [events.record(store, name, change) for name, change in changes]
                store.tables.put_panes(
                    dataclasses.replace(pane, judged=changed[pane.number])
                    for pane in store.tables.panes(mark=Mark.CHANGED)
                    if pane.number in changed
                )
                # Late labels may fire a rule in an old window, which later windows then resolve.
                ends = [change.time for _, change in changes if change.firing]
                has_later = bool(ends) and _reopen(store, store.settings.grid.pane_at(min(ends)))
                _put_rules(store, rules)
                store.ledger.revision += 1
                store.ledger.losses_seen = losses or 0
                if condition == CHANGED:
                    store.ledger.judge_after = store.now + max(
                        _PATIENCE, 10 * (store.now - seen.now)
                    )
            self.announce(alerts)
            return alerts + self.check(condition) if has_later else alerts

    def announce(self, alerts: list[Alert]) -> None:
        """Log new alerts, and give the callback all that no callback has taken."""
        for alert in alerts:
            events.log(alert)
        if self._callback:
            events.deliver(self._access, self._callback)

    def _judge(
        self, store: MonitorStore, rules: dict[str, tuple[Any, dict[str, Any]]], panes: list[int]
    ) -> Iterator[tuple[str, Change]]:
        for per_group in (False, True):
            limits = {
                name: (rule, progress)
                for name, (rule, progress) in rules.items()
                if isinstance(rule, Limit) and rule.per_group == per_group
            }
            for pane, slices in _windows(store, panes, limits, per_group) if limits else ():
                for name, (rule, progress) in limits.items():
                    for change in rule.judge(store, progress, pane, slices):
                        yield name, change
            for _, progress in limits.values():
                progress["standings"] = {
                    group: standing
                    for group, standing in progress["standings"].items()
                    if standing[0] or store.is_whole(standing[1])
                }
        watchers, self._watchers = self._watchers, {}
        for name, (rule, progress) in rules.items():
            if isinstance(rule, Drift):
                key = repr((name, rule, progress["first"]))
                watcher = watchers.get(key, Watcher())
                if watcher.position > (store.ledger.losses or 0):  # the rule was made anew
                    watcher = Watcher()
                self._watchers[key] = watcher
                for change in rule.judge(store, progress, watcher):
                    yield name, change


def _windows(
    store: MonitorStore, panes: list[int], limits: dict[str, tuple[Limit, Any]], per_group: bool
) -> Iterator[tuple[int, dict[Key, WindowRows]]]:
    """Yield the windows that hold any of these panes, but for those too small for every rule."""
    span = store.settings.span
    fewest = min(rule.min_rows for rule, _ in limits.values())
    since = min(progress["since"] for _, progress in limits.values())
    runs: list[list[int]] = []
    for pane in panes:
        if runs and pane <= runs[-1][1] + span:
            runs[-1][1] = pane + span - 1
        else:
            runs.append([pane, pane + span - 1])
    for first, last in runs:
        counts = store.window_counts(max(first, since), last)
        ready = [pane for pane, each in counts.items() if each.matched >= fewest]
        if len(ready) == 1:
            pane = ready[0]
            yield pane, store.segments(pane) if per_group else {None: store.window(pane)}
        elif ready and per_group:
            yield from store.windows_by_group(ready[0], ready[-1])
        elif ready:
            for pane, rows in store.windows(ready[0], ready[-1]):
                yield pane, {None: rows}
