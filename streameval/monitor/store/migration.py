"""From schema 1 to schema 2, within the caller's transaction."""

import itertools
import json
import sqlite3
from collections.abc import Iterator
from typing import Any

import numpy as np

from streameval.compose.suite import Suite
from streameval.metrics.means import SumMetric
from streameval.metrics.with_interval import WithInterval
from streameval.monitor.layouts import Layouts
from streameval.monitor.settings import Settings
from streameval.monitor.store import panes
from streameval.monitor.store.folds import series_of_schema_1
from streameval.monitor.store.ledger import Ledger
from streameval.monitor.store.names import EARLY_LABEL
from streameval.monitor.store.records import MATCHED
from streameval.monitor.store.seals import decoding, sealed_rows
from streameval.monitor.store.shape import Shape
from streameval.monitor.store.sqlite_tables import SQLiteTables
from streameval.monitor.store.tables import Pane
from streameval.monitor.store.view import MonitorStore
from streameval.results.reading import Reading
from streameval.storage import container

_RENAMED = ("documents", "joins", "names", "panes", "segments")
_DROPPED = ("loose", "states", "rules", "events", "losses")
_ROWS_AT_ONCE = 20_000


def migrate(connection: sqlite3.Connection) -> None:
    """Rewrite a store of schema 1. A writer of the old release fails from then on."""
    for table in _RENAMED:
        connection.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    tables = SQLiteTables.create(connection)
    with decoding("tables of schema 1"):
        found = connection.execute("SELECT name, body FROM old_documents")
        documents = {name: json.loads(body) for name, body in found}
        ledger = Ledger(**documents.pop("ledger", {}))
        ledger.renew_edition()
        documents["settings"] = {"arguments": documents["settings"]}
        for name, value in documents.items():
            tables.put_document(name, value)
        settings = Settings.load(documents["settings"])
        store = MonitorStore(tables, settings, ledger, tables.now(), Shape.read(tables))
        counters = dict(connection.execute("SELECT name, seq FROM sqlite_sequence"))
        ledger.names, ledger.events = counters.get("old_names", 0), counters.get("events", 0)
        prefix = "" if store.shape else EARLY_LABEL
        names = connection.execute("SELECT name, code, pane FROM old_names")
        tables.put_names([(prefix + name, code, pane) for name, code, pane in names])
        _move_panes(connection, store)
        _move_joins(connection, store)
        _move_alerts(connection, store)
        ledger.write(tables)
    for table in (*(f"old_{table}" for table in _RENAMED), *_DROPPED):
        connection.execute(f"DROP TABLE {table}")


def _layouts(settings: Settings) -> Layouts:
    metrics = {each.name: each.source for each in Reading(settings.metric, []).metrics()}
    return Layouts(
        Suite({n: WithInterval(m) if isinstance(m, SumMetric) else m for n, m in metrics.items()})
    )


def _move_panes(connection: sqlite3.Connection, store: MonitorStore) -> None:
    tables, clock = store.tables, store.ledger.clock
    number = store.folds.number(_layouts(store.settings))
    connection.execute("INSERT INTO segments SELECT *, 0 FROM old_segments")
    counts = connection.execute("SELECT pane, predicted, matched, judged FROM old_panes").fetchall()
    for key, predicted, matched, judged in counts:
        pane = Pane(key, predicted, matched, judged=judged, predicted_at=clock, matched_at=clock)
        query = "SELECT by_group, state FROM states WHERE pane = ?"
        states = dict(connection.execute(query, (key,)))
        for by_group, data in states.items():
            tables.put_piece(series_of_schema_1(len(states) > 1, by_group), key, number, data)
        if states:
            pane.folded = container.decode(states[0])["states"][0]["count"]
        loose = connection.execute("SELECT records FROM loose WHERE pane = ?", (key,))
        if records := b"".join(piece for (piece,) in loose):
            tables.put_piece(MATCHED, key, 0, records)
            pane.loose = len(records)
        tables.put_panes([pane])


def _move_joins(connection: sqlite3.Connection, store: MonitorStore) -> None:
    old = connection.execute("SELECT * FROM old_joins ORDER BY position")
    while rows := old.fetchmany(_ROWS_AT_ONCE):
        *keys, predictions, labels = zip(*rows, strict=True)
        store.tables.load("joins", zip(*keys, _sealed(predictions), _sealed(labels), strict=True))
        if store.shape:  # these are all that is left of the predictions' distribution
            records = np.frombuffer(b"".join(filter(None, predictions)), "<f8")
            panes.keep_predictions(store, records.reshape(-1, store.shape.widths[0]))


def _sealed(halves: tuple[bytes | None, ...]) -> Iterator[bytes | None]:
    """Runs of one width are sealed together. A forgotten early label has a width of its own."""
    sealed: dict[bytes, bytes] = {}
    present = sorted(set(filter(None, halves)), key=len)
    for size, run in itertools.groupby(present, len):
        alike = list(run)
        data = sealed_rows(np.frombuffer(b"".join(alike), "<f8").reshape(len(alike), -1))
        sealed |= {
            half: data[i * (size + 8) : (i + 1) * (size + 8)] for i, half in enumerate(alike)
        }
    return (half and sealed[half] for half in halves)


def _move_alerts(connection: sqlite3.Connection, store: MonitorStore) -> None:
    tables = store.tables
    rules = connection.execute("SELECT name, kind, rule, progress FROM rules ORDER BY rowid")
    for place, (name, kind, rule, progress) in enumerate(rules.fetchall()):
        saved = {"kind": kind, "rule": json.loads(rule), "progress": json.loads(progress)}
        tables.put_document(f"rule:{name}", {"place": place, **saved})
    delivered = store.ledger.events
    events = connection.execute("SELECT id, rule, key, event, is_firing, is_delivered FROM events")
    for number, rule, group, event, is_firing, is_delivered in events.fetchall():
        fields = zip(
            ("firing", "group", "value", "time", "message"), json.loads(event), strict=True
        )
        whole: dict[str, Any] = {"id": number, "rule": rule, **dict(fields)}
        tables.put_piece("events", number, 0, json.dumps(whole).encode())
        if is_firing:
            tables.put_document(f"firing:{json.dumps([rule, group])}", whole)
        if not is_delivered:
            delivered = min(delivered, number - 1)
    tables.put_document("delivery:callback", {"delivered": delivered, "claimed_until": 0})
    for stop, losses in connection.execute("SELECT stop, losses FROM losses").fetchall():
        tables.put_piece("losses", stop, 0, losses)
