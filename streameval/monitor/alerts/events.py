"""Alerts that fired or resolved: stored first, then logged and handed to the callback."""

import datetime as dt
import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from streameval.compose.group_by import load_key
from streameval.compose.zones import local_time
from streameval.inputs import times
from streameval.monitor.log import logger
from streameval.monitor.store.access import Access
from streameval.monitor.store.tables import HIGHEST
from streameval.monitor.store.view import MonitorStore

KEPT_DELIVERED = 10_000
KEPT_UNDELIVERED = 100_000
_DELIVERY = "delivery:callback"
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
        The group, for a rule with `per_group=True`.
    value : float
        The metric in the deciding window, or the mean loss since the change.
    time : datetime
        The end of the deciding window.
    message : str
        All of this in a sentence.
    """

    id: int
    rule: str
    firing: bool
    group: Any
    value: float
    time: dt.datetime
    message: str


class Change(NamedTuple):
    """An alert before it is stored. The group is its key as JSON, or None for all rows."""

    firing: bool
    group: str | None
    value: float
    time: int
    message: str


def record(store: MonitorStore, rule: str, change: Change) -> Alert:
    """Store an alert. It ends the one that was firing for its rule and group."""
    tables = store.tables
    number = store.ledger.events = store.ledger.events + 1
    event = {"id": number, "rule": rule, **change._asdict()}
    tables.put_piece("events", number, 0, json.dumps(event).encode())
    standing = event if change.firing else None
    tables.put_document(f"firing:{json.dumps([rule, change.group])}", standing)
    if number % 100 == 0:
        taken = min(number - KEPT_DELIVERED, _cursor(store)["delivered"])
        tables.delete_pieces("events", last=max(taken, number - KEPT_UNDELIVERED))
    return _alert(store, event)


def _alert(store: MonitorStore, event: dict[str, Any]) -> Alert:
    saved = None if event["group"] is None else json.loads(event["group"])
    key = None if saved is None else load_key(saved, store.form)
    time = local_time(store.settings.grid.zone, event["time"])
    read: dict[str, Any] = {"group": key, "time": time}
    return Alert(**event | read)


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
    groups = [event["group"] for event in firing if event["rule"] == rule]
    return [record(store, rule, Change(False, g, float("nan"), store.now, reason)) for g in groups]


def log(alert: Alert) -> None:
    """Write an alert to the logger "streameval.monitor"."""
    level, state = (logging.WARNING, "firing") if alert.firing else (logging.INFO, "resolved")
    logger.log(level, "%s: %s", state, alert.message)


def _cursor(store: MonitorStore) -> dict[str, int]:
    return dict(store.tables.document(_DELIVERY, {"delivered": 0, "claimed_until": 0}))


def deliver(access: Access, callback: Callable[[Alert], object]) -> None:
    """Hand over the undelivered alerts in order, outside any lock, until one fails."""
    while True:
        with access.writing() as store:
            cursor = _cursor(store)
            if cursor["delivered"] >= store.ledger.events or cursor["claimed_until"] > store.now:
                return
            first = max(cursor["delivered"], store.ledger.events - KEPT_UNDELIVERED) + 1
            [(*_, body)] = store.tables.pieces("events", first, first)
            alert = _alert(store, json.loads(body))
            store.tables.put_document(_DELIVERY, cursor | {"claimed_until": store.now + _CLAIM})
        delivered = 0
        try:
            callback(alert)
            delivered = alert.id
        except Exception:
            logger.exception("on_alert failed; alert %d is kept for the next check", alert.id)
            return
        finally:
            with access.writing() as store:
                delivered = max(delivered, _cursor(store)["delivered"])
                store.tables.put_document(_DELIVERY, {"delivered": delivered, "claimed_until": 0})
