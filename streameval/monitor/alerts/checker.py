"""Keeping a store's rules, and checking them once however many processes try."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from streameval.errors import InputError
from streameval.inputs import times
from streameval.monitor.alerts import events, schedule
from streameval.monitor.alerts.drift import Drift, Watcher
from streameval.monitor.alerts.events import Alert, Change
from streameval.monitor.alerts.limits import Limit
from streameval.monitor.join import waiting
from streameval.monitor.log import logger
from streameval.monitor.looks import Look, Looks
from streameval.monitor.signals.reference import Split
from streameval.monitor.store.access import Access
from streameval.monitor.store.seals import decoding
from streameval.monitor.store.tables import Mark, Pane
from streameval.monitor.store.view import MonitorStore

Rules = dict[str, tuple[Any, dict[str, Any]]]

MAX_RULES = 100
_KINDS = {"limit": Limit, "drift": Drift}
_PATIENCE = 10 * times.SECOND
_LAST_RESORT = 60 * times.SECOND
_LOSSES_A_CHECK = 100
_A_BATCH = 100
# What to judge: the panes that have grown, all that have changed, or the silence after them too.
GROWN, CHANGED, EVERYTHING = "grown", "changed", "everything"


def _panes_to_judge(store: MonitorStore, condition: str) -> list[Pane]:
    """Each look costs time and a chance of a false alarm, so writers wait for a pane to grow."""
    panes = store.changed()
    if condition != GROWN or not panes:
        return panes
    newest = store.newest()
    return [
        pane
        for pane in panes
        if 10 * pane.changes >= 11 * pane.judged
        or (pane.matched == pane.predicted and pane.number < newest)
    ]


def rules_of(store: MonitorStore) -> Rules:
    """Return each rule with its progress, by name."""
    with decoding("rules"):
        saved = sorted(store.tables.documents("rule:").items(), key=lambda each: each[1]["place"])
        return {n: (_KINDS[each["kind"]](**each["rule"]), each["progress"]) for n, each in saved}


def _put_rules(store: MonitorStore, rules: Rules) -> None:
    for place, (name, (rule, progress)) in enumerate(rules.items()):
        saved = {"kind": type(rule).__name__.lower(), "rule": dataclasses.asdict(rule)}
        store.tables.put_document(f"rule:{name}", {"place": place, **saved, "progress": progress})


def check_rules(store: MonitorStore, changed: MonitorStore) -> None:
    """Refuse new settings that leave a rule nothing to watch, or other groups."""
    for name, (rule, _) in rules_of(store).items():
        try:
            if isinstance(rule, Limit):
                Limit.checked(changed.settings, **dataclasses.asdict(rule))
                if _split_of(rule, store) not in (None, _split_of(rule, changed)):
                    raise InputError(f"the key would lose or move its columns {rule.by}")
        except InputError as error:
            raise InputError(f"remove the rule {name!r} first: {error}") from None


def _split_of(rule: Limit, store: MonitorStore) -> Split:
    with suppress(InputError):
        return rule.split(store)
    return None


def add_rule(store: MonitorStore, name: Any, rule: Limit | Drift) -> None:
    """Store a rule. Adding it again, as every worker does at every start, changes nothing."""
    if not isinstance(name, str) or not name.isprintable() or not 0 < len(name) <= 200:
        raise InputError(f"a rule's name is 1 to 200 printable characters, not {name!r}")
    rules, ledger = rules_of(store), store.ledger
    if name in rules and rules[name][0] == rule:
        return
    if name not in rules and len(rules) >= MAX_RULES:
        raise InputError(f"a monitor has at most {MAX_RULES} rules")
    if isinstance(rule, Limit):
        rule.split(store)
    progress = schedule.start(rule, store) if isinstance(rule, Limit) else rule.start(store)
    if name in rules and _differs_in_degree(rules[name][0], rule):
        progress = rules[name][1]
    elif name in rules:
        raise InputError(f"another rule is called {name!r}; remove it first, or pass name=")
    if isinstance(rule, Drift):
        ledger.losses = ledger.losses or 0
    elif rule.subject(store).moves_with == "labels":
        _reopen(store, progress["since"])
    else:
        progress.pop("seen", None)
        progress["since"] = max(progress["since"], schedule.start(rule, store)["since"])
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
        return (old.metric, old.per_group, old.by) == (new.metric, new.per_group, new.by)
    return type(old) is type(new)


def restart_signals(store: MonitorStore) -> None:
    """Have the rules that read the reference start again from the present."""
    rules = rules_of(store)
    for rule, progress in rules.values():
        if isinstance(rule, Limit) and rule.subject(store).moves_with == "predictions":
            firing = {group: each for group, each in progress["standings"].items() if each[0]}
            progress.clear()
            progress.update(schedule.start(rule, store), standings=firing)
    _put_rules(store, rules)
    store.ledger.revision += 1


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


def due(store: MonitorStore, has_matched: bool, rows: int = 0) -> str | None:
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
    limits = (
        (each for each in rules_of(store).values() if isinstance(each[0], Limit))
        if rows >= _A_BATCH
        else ()
    )
    signals = (progress for rule, progress in limits if rule.subject(store).moves_with != "labels")
    return GROWN if any(schedule.has_grown(store, progress) for progress in signals) else None


class Checker:
    """Judges on a snapshot, so that writers never wait, and stores only if nobody else has."""

    def __init__(self, access: Access, callback: Callable[[Alert], object] | None) -> None:
        self._access, self._callback = access, callback
        self._watchers: dict[str, Watcher] = {}  # each is taken out while it is in use

    def check(self, condition: str = CHANGED) -> list[Alert]:
        """Judge the windows of the panes that meet a condition, and return the new alerts."""
        if condition != GROWN and self._access.settings.default_label is not None:
            with self._access.writing() as store:
                waiting.expire(store, 0)
        while True:
            with self._access.reading() as seen:
                changed = {pane.number: pane.changes for pane in _panes_to_judge(seen, condition)}
                rules = rules_of(seen)
                changes = list(self._judge(seen, rules, list(changed), condition))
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
                ends = [
                    c.time
                    for name, c in changes
                    if c.firing and _reads_labels(seen, rules[name][0])
                ]
                has_later = bool(ends) and _reopen(store, store.settings.grid.pane_at(min(ends)))
                _put_rules(store, rules)
                store.ledger.revision += 1
                store.ledger.losses_seen = losses or 0
                if condition != GROWN:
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
            with suppress(_CallbackFailed):
                events.deliver(self._access, partial(_call, self._callback))

    def _judge(
        self, store: MonitorStore, rules: Rules, panes: list[int], condition: str
    ) -> Iterator[tuple[str, Change]]:
        yield from _judge_limits(store, rules, panes, condition)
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


class _CallbackFailed(Exception):
    pass


def _call(callback: Callable[[Alert], object], alert: Alert) -> None:
    try:
        callback(alert)
    except Exception as error:
        logger.exception("on_alert failed; alert %d is kept for the next check", alert.id)
        raise _CallbackFailed from error


def _reads_labels(store: MonitorStore, rule: Limit | Drift) -> bool:
    return not isinstance(rule, Limit) or rule.subject(store).moves_with == "labels"


def _judge_limits(
    store: MonitorStore, rules: Rules, panes: list[int], condition: str
) -> Iterator[tuple[str, Change]]:
    """Rules that read the same windows in the same groups share each reading."""
    looks, alike = Looks(store), dict[tuple[str, Split], Rules]()
    for name, (rule, progress) in rules.items():
        if isinstance(rule, Limit):
            with suppress(InputError):  # the key lacks its columns, as its status says
                kind = rule.subject(store).moves_with, rule.split(store)
                alike.setdefault(kind, {})[name] = rule, progress
    for (moves_with, split), limits in alike.items():
        progresses = [progress for _, progress in limits.values()]
        if moves_with == "clock":
            moment = schedule.present(store, with_silence=condition == EVERYTHING)
            for name, (rule, progress) in limits.items():
                for pane, is_due in schedule.timed(rule, progress, looks, moment):
                    for change in rule.judge(progress, Look(looks, pane, split), is_due):
                        yield name, change
            windows: Iterable[Look] = ()
        elif moves_with == "labels":
            fewest = min(rule.min_rows for rule, _ in limits.values())
            since = min(progress["since"] for progress in progresses)
            windows = schedule.labelled(looks, panes, split, fewest, since)
        else:
            windows = (Look(looks, last, split) for last in schedule.predicted(looks, progresses))
        for look in windows:
            for name, (rule, progress) in limits.items():
                for change in rule.judge(progress, look):
                    yield name, change
        for progress in progresses:
            schedule.note_newest(store, progress)
            progress["standings"] = {
                group: standing
                for group, standing in progress["standings"].items()
                if standing[0] or store.is_whole(standing[1])
            }
