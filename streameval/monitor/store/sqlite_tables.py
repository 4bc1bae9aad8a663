"""The tables in SQLite.

Python's sqlite3 costs several times more for each row than SQLite does. So ids and positions
go in as one JSON array, records as one blob, and what is found comes back as one row.
"""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from streameval.arrays import Ints
from streameval.monitor.arguments import now
from streameval.monitor.store.backend import SCHEMA_VERSION
from streameval.monitor.store.joins import Found, Ids, Side, other_side
from streameval.monitor.store.tables import Tables

APPLICATION_ID = int.from_bytes(b"SEvM")

_SCHEMA = (
    "CREATE TABLE documents (name TEXT PRIMARY KEY, body BLOB NOT NULL) WITHOUT ROWID",
    """CREATE TABLE names (
        name TEXT NOT NULL UNIQUE, code INTEGER PRIMARY KEY, pane INTEGER NOT NULL,
        body BLOB NOT NULL)""",
    "CREATE TABLE panes (pane INTEGER PRIMARY KEY, marks INTEGER NOT NULL, body BLOB NOT NULL)",
    """CREATE TABLE segments (
        pane INTEGER, code INTEGER, predicted INTEGER NOT NULL, matched INTEGER NOT NULL,
        defaulted INTEGER NOT NULL, PRIMARY KEY (pane, code)) WITHOUT ROWID""",
    """CREATE TABLE pieces (
        series TEXT NOT NULL, major INTEGER NOT NULL, minor INTEGER NOT NULL, body BLOB NOT NULL,
        UNIQUE (series, major, minor))""",
    """CREATE TABLE joins (
        position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, touched INTEGER NOT NULL,
        prediction BLOB, label BLOB)""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {SCHEMA_VERSION}",
)
_LOOK_UP = """
    SELECT group_concat(given.key), group_concat(position),
        group_concat(CASE WHEN touched < ?2 THEN 0 WHEN {own} IS NULL THEN 1 ELSE 2 END, ''),
        group_concat(CASE WHEN touched >= ?2 THEN hex(coalesce({own}, {other})) END, '')
    FROM json_each(?1) AS given CROSS JOIN joins ON joins.id = CAST(given.value AS TEXT)"""
_HALF = "substr(?3, given.key * ?4 + 1, ?4)"
_NOTHING = Found(np.empty(0, np.int64), np.empty(0, np.int64), b"", b"")


class SQLiteTables(Tables):
    """One transaction's view of a connection."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    @classmethod
    def create(cls, connection: sqlite3.Connection) -> Self:
        """Make the tables."""
        for statement in _SCHEMA:
            connection.execute(statement)
        return cls(connection)

    def now(self) -> int:
        return now()

    def _run(self, statement: str, *values: Any) -> Iterable[tuple[Any, ...]]:
        return self._connection.execute(statement, values)

    def _run_each(self, statement: str, rows: Iterable[Sequence[Any]]) -> int:
        return self._connection.executemany(statement, rows).rowcount

    def _among(self, values: Sequence[str] | Sequence[int]) -> tuple[str, Any]:
        if len(values) == 1:
            return "= ?", values[0]
        return "IN (SELECT value FROM json_each(?))", json.dumps(values)

    def look_up(self, side: Side, ids: Ids, since: int) -> Found:
        query = _LOOK_UP.format(own=side, other=other_side(side))
        *numbers, states, halves = self._one(query, self._as_json(ids), since)
        if states is None:
            return _NOTHING
        rows, positions = (np.fromstring(text, np.int64, sep=",") for text in numbers)
        return Found(rows, positions, states.encode(), bytes.fromhex(halves or ""))

    def add_halves(self, side: Side, ids: Ids, first: int, clock: int, halves: bytes) -> None:
        self._run(
            f"INSERT OR FAIL INTO joins (position, id, touched, {side}) "
            f"SELECT ?5 + given.key, given.value, ?2, {_HALF} FROM json_each(?1) AS given",
            *(self._as_json(ids), clock, halves, len(halves) // len(ids), first),
        )

    def set_halves(self, side: Side, positions: Ints, clock: int | None, halves: bytes) -> None:
        self._run(
            f"UPDATE OR FAIL joins SET touched = coalesce(?2, touched), {side} = {_HALF} "
            "FROM json_each(?1) AS given WHERE position = given.value",
            *(str(positions.tolist()), clock, halves, len(halves) // len(positions)),
        )

    def faults(self) -> list[str]:
        return [fault for (fault,) in self._run("PRAGMA integrity_check") if fault != "ok"]
