"""Alerts that fired or resolved: stored first, then logged and handed to the callback."""

import datetime as dt
import json
import logging
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from streameval.compose.group_by import load_key
from streameval.compose.zones import local_time
from streameval.inputs import times
from streameval.monitor.arguments import now
from streameval.monitor.log import logger
from streameval.monitor.store.database import Database
from streameval.monitor.store.view import MonitorStore

KEPT_DELIVERED = 10_000
KEPT_UNDELIVERED = 100_000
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
    connection, event = store.connection, json.dumps(change)
    connection.execute(
        "UPDATE events SET is_firing = 0 WHERE is_firing AND rule = ? AND key IS ?",
        (rule, change.group),
    )
    number = connection.execute(
        "INSERT INTO events (rule, key, event, is_firing) VALUES (?, ?, ?, ?)",
        (rule, change.group, event, change.firing),
    ).lastrowid
    assert number
    if number % 100 == 0:
        connection.execute(
            "DELETE FROM events WHERE NOT is_firing AND id <= ? AND (is_delivered OR id <= ?)",
            (number - KEPT_DELIVERED, number - KEPT_UNDELIVERED),
        )
    return _alert(store, number, rule, event)


def _alert(store: MonitorStore, number: int, rule: str, event: str) -> Alert:
    firing, group, value, moment, message = json.loads(event)
    saved = None if group is None else json.loads(group)
    key = None if saved is None else load_key(saved, store.form)
    time = local_time(store.settings.grid.zone, moment)
    return Alert(number, rule, firing, key, value, time, message)


def stored(store: MonitorStore, firing: bool, limit: int = -1) -> list[Alert]:
    """Return the newest alerts, or only those still firing, oldest first."""
    rows = store.connection.execute(
        f"SELECT id, rule, event FROM events WHERE {'is_firing' if firing else 1} "
        "ORDER BY id DESC LIMIT ?",
        (limit,),
    )
    return [_alert(store, *row) for row in rows.fetchall()[::-1]]


def resolve_all(store: MonitorStore, rule: str, reason: str) -> list[Alert]:
    """Resolve whatever a rule has firing."""
    rows = store.connection.execute(
        "SELECT key FROM events WHERE is_firing AND rule = ?", (rule,)
    ).fetchall()
    return [record(store, rule, Change(False, key, float("nan"), now(), reason)) for (key,) in rows]


def log(alert: Alert) -> None:
    """Write an alert to the logger "streameval.monitor"."""
    level, state = (logging.WARNING, "firing") if alert.firing else (logging.INFO, "resolved")
    logger.log(level, "%s: %s", state, alert.message)


def _next_unclaimed(connection: sqlite3.Connection) -> Any:
    row = connection.execute(
        "SELECT id, rule, event, claimed_until FROM events WHERE NOT is_delivered "
        "ORDER BY id LIMIT 1"
    ).fetchone()
    return row[:3] if row and row[3] <= now() else None


def deliver(
    database: Database,
    view: Callable[[sqlite3.Connection], MonitorStore],
    callback: Callable[[Alert], object],
) -> None:
    """Hand over the undelivered alerts in order, outside any lock, until one fails."""
    while True:
        with database.writing() as connection:
            if not (row := _next_unclaimed(connection)):
                return
            alert = _alert(view(connection), *row)
            connection.execute(
                "UPDATE events SET claimed_until = ? WHERE id = ?", (now() + _CLAIM, alert.id)
            )
        is_delivered = False
        try:
            callback(alert)
            is_delivered = True
        except Exception:
            logger.exception("on_alert failed; alert %d is kept for the next check", alert.id)
            return
        finally:
            with database.writing() as connection:
                connection.execute(
                    "UPDATE events SET is_delivered = ?, claimed_until = 0 WHERE id = ?",
                    (is_delivered, alert.id),
                )
