"""Alerts that fired or resolved: stored first, then logged and handed to the callback."""

import datetime as dt
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from streameval.compose import key_names
from streameval.compose.group_by import load_key
from streameval.compose.zones import local_time
from streameval.inputs import times
from streameval.monitor.log import logger
from streameval.monitor.store.access import Access
from streameval.monitor.store.tables import HIGHEST
from streameval.monitor.store.view import MonitorStore

KEPT_DELIVERED = 10_000
KEPT_UNDELIVERED = 100_000
CALLBACK = "callback"  # each sink has its own place in the alerts
_RECENT = times.DAY
_CLAIM = 60 * times.SECOND  # after this long, a process in a callback is taken for dead


@dataclass(frozen=True)
class Alert:
    """A monitor's rule has fired, or has resolved.

    Attributes
    ----------
    id : int
        Rises with each alert of a store, so a callback can tell a redelivery.
    rule : str
        The rule's name.
    firing : bool
        True if the rule fired, and False if it resolved.
    group
        The group, for a rule with `per_group=True` or `by=`.
    value : float
        What the rule watches in the deciding window, or the mean loss since the change.
    time : datetime
        The end of the deciding window.
    message : str
        All of this in a sentence.
    raised_at : datetime or None
        When it fired or resolved, by the clock. None if an earlier release stored it.
    """

    id: int
    rule: str
    firing: bool
    group: Any
    value: float
    time: dt.datetime
    message: str
    raised_at: dt.datetime | None = None


class Change(NamedTuple):
    """An alert before it is stored. The group is its key as JSON, or None for all rows."""

    firing: bool
    group: str | None
    value: float
    time: int
    message: str
    split: Sequence[int] | None = None  # the columns of the key that the group is of, if not all


def record(store: MonitorStore, rule: str, change: Change) -> Alert:
    """Store an alert. It ends the one that was firing for its rule and group."""
    tables = store.tables
    number = store.ledger.events = store.ledger.events + 1
    event = {"id": number, "rule": rule, "raised_at": store.now, **change._asdict()}
    tables.put_piece("events", number, 0, json.dumps(event).encode())
    standing = event if change.firing else None
    tables.put_document(f"firing:{json.dumps([rule, change.group])}", standing)
    if number % 100 == 0:
        cursors = [_cursor(store), *tables.documents("delivery:").values()]
        taken = min(number - KEPT_DELIVERED, *(cursor["delivered"] for cursor in cursors))
        tables.delete_pieces("events", last=max(taken, number - KEPT_UNDELIVERED))
    return _alert(store, event)


def _alert(store: MonitorStore, event: dict[str, Any]) -> Alert:
    zone, split, clock = store.settings.grid.zone, event.get("split"), event.get("raised_at")
    saved = None if event["group"] is None else json.loads(event["group"])
    form = key_names.narrowed(store.form, split) if split else store.form
    return Alert(
        event["id"],
        event["rule"],
        event["firing"],
        None if saved is None else load_key(saved, form),
        event["value"],
        local_time(zone, event["time"]),
        event["message"],
        None if clock is None else local_time(zone, clock),
    )


def stored(store: MonitorStore, firing: bool, limit: int = HIGHEST) -> list[Alert]:
    """Return the newest alerts, or only those still firing, oldest first."""
    found = list(store.tables.documents("firing:").values())
    if not firing:
        found += [json.loads(body) for *_, body in store.tables.pieces("events", newest=limit)]
    by_id = {event["id"]: event for event in found}
    return [_alert(store, by_id[number]) for number in sorted(by_id)[-limit:]]


def resolve_all(store: MonitorStore, rule: str, reason: str) -> list[Alert]:
    """Resolve whatever a rule has firing."""
    firing = store.tables.documents("firing:").values()
    ends = [
        Change(False, event["group"], float("nan"), store.now, reason, event.get("split"))
        for event in firing
        if event["rule"] == rule
    ]
    return [record(store, rule, change) for change in ends]


def log(alert: Alert) -> None:
    """Write an alert to the logger "streameval.monitor"."""
    level, state = (logging.WARNING, "firing") if alert.firing else (logging.INFO, "resolved")
    logger.log(level, "%s: %s", state, alert.message)


def _cursor(store: MonitorStore, sink: str = CALLBACK) -> dict[str, int]:
    unused = {"delivered": 0, "claimed_until": 0}
    return dict(store.tables.document(f"delivery:{sink}", unused))


def open_sink(store: MonitorStore, sink: str) -> None:
    """Start a new sink with the oldest alert that is recent or still firing."""
    if store.tables.document(f"delivery:{sink}") is None:
        recent = local_time(store.settings.grid.zone, store.now - _RECENT)
        alerts = [a for a in stored(store, False) if a.raised_at and a.raised_at >= recent]
        first = min((a.id for a in alerts + stored(store, True)), default=store.ledger.events + 1)
        store.tables.put_document(f"delivery:{sink}", {"delivered": first - 1, "claimed_until": 0})


def _next_alert(store: MonitorStore, delivered: int) -> Alert:
    """An alert that is still firing outlasts those around it."""
    oldest = next(iter(store.tables.pieces("events", delivered + 1, delivered + 1)), None)
    if oldest:
        return _alert(store, json.loads(oldest[2]))
    return next(alert for alert in stored(store, False) if alert.id > delivered)


def deliver(access: Access, callback: Callable[[Alert], object], sink: str = CALLBACK) -> None:
    """Hand a sink's undelivered alerts over in order, outside any lock, until one raises."""
    name = f"delivery:{sink}"
    while True:
        with access.writing() as store:
            cursor = _cursor(store, sink)
            if cursor["delivered"] >= store.ledger.events or cursor["claimed_until"] > store.now:
                return
            alert = _next_alert(store, cursor["delivered"])
            store.tables.put_document(name, cursor | {"claimed_until": store.now + _CLAIM})
        delivered = 0
        try:
            callback(alert)
            delivered = alert.id
        finally:
            with access.writing() as store:
                delivered = max(delivered, _cursor(store, sink)["delivered"])
                store.tables.put_document(name, {"delivered": delivered, "claimed_until": 0})
