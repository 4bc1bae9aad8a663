"""The tables in PostgreSQL.

A statement costs a trip to the server, and psycopg adapts a list item by item. So a call's ids,
positions and records each go in as one value, and what is found comes back as one row.
"""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import psycopg

from streameval.arrays import Ints
from streameval.monitor.store.backend import SCHEMA_VERSION
from streameval.monitor.store.seals import sealed
from streameval.monitor.store.tables import COLUMNS, Cell, Found, Ids, Side, Tables, other_side

Connection: TypeAlias = psycopg.Connection[tuple[Any, ...]]

# It marks the schema as a store, and writers lock it. A lock on a table that changes would keep
# autovacuum away, and any role may take an advisory one.
MARKER = "streameval"

SCHEMA = f"""
    CREATE TABLE {MARKER} AS SELECT {SCHEMA_VERSION} AS version;
    CREATE TABLE documents (
        name text COLLATE "C" NOT NULL, body bytea NOT NULL,
        EXCLUDE USING hash (name WITH =));  -- a B-tree takes no long key, as a group's may be
    CREATE TABLE names (
        name text COLLATE "C" NOT NULL, code bigint PRIMARY KEY, pane bigint NOT NULL,
        body bytea NOT NULL, EXCLUDE USING hash (name WITH =));
    CREATE TABLE panes (pane bigint PRIMARY KEY, marks bigint NOT NULL, body bytea NOT NULL);
    CREATE TABLE segments (
        pane bigint, code bigint, predicted bigint NOT NULL, matched bigint NOT NULL,
        defaulted bigint NOT NULL, PRIMARY KEY (pane, code));
    CREATE TABLE pieces (
        series text COLLATE "C", major bigint, minor bigint, body bytea NOT NULL,
        PRIMARY KEY (series, major, minor));
    ALTER TABLE pieces ALTER body SET STORAGE EXTERNAL;  -- not compressed
    CREATE TABLE joins (
        position bigint PRIMARY KEY, touched bigint NOT NULL, id text COLLATE "C" NOT NULL,
        prediction bytea, label bytea)
        WITH (fillfactor = 45);  -- a row that is matched within its page changes no index
    CREATE INDEX ON joins USING hash (id);  -- writers look an id up before they add it
"""
_GIVEN_IDS = "json_array_elements_text($1::json) WITH ORDINALITY AS given (id, n)"
_HALF = "substr($3, (given.n::int - 1) * $4 + 1, $4)"
_LOOK_UP = f"""
    SELECT string_agg(int8send(given.n - 1), ''), string_agg(int8send(position), ''),
        string_agg(CASE WHEN touched < $2 THEN '0' WHEN {{own}} IS NULL THEN '1' ELSE '2' END, ''),
        string_agg(CASE WHEN touched >= $2 THEN coalesce({{own}}, {{other}}) END, '')
    FROM {_GIVEN_IDS}
    CROSS JOIN LATERAL (SELECT * FROM joins WHERE id = given.id OFFSET 0) AS met"""
_ADD_TO_SEGMENTS = """
    INSERT INTO segments SELECT * FROM unnest($1::int8[], $2::int8[], $3::int8[], $4::int8[],
        $5::int8[])
    ON CONFLICT (pane, code) DO UPDATE SET predicted = segments.predicted + excluded.predicted,
        matched = segments.matched + excluded.matched,
        defaulted = segments.defaulted + excluded.defaulted
    RETURNING xmax = 0"""
_PUT_DOCUMENT = """
    WITH changed AS (UPDATE documents SET body = $2 WHERE name = $1 RETURNING 1)
    INSERT INTO documents SELECT $1, $2 WHERE NOT EXISTS (SELECT FROM changed)"""
_PUT_NAMES = """
    INSERT INTO names SELECT * FROM unnest($1::text[], $2::int8[], $3::int8[], $4::bytea[])
    ON CONFLICT (code) DO UPDATE SET pane = excluded.pane, body = excluded.body"""
_BYTES_A_FETCH = 2**22
# A cursor is used once, and the order of a join must suit the table's present size.
_PLANNED_ANEW = ("DECLARE", "FETCH", "CLOSE", "UPDATE joins SET touched")


class PostgresTables(Tables):
    """One transaction's view of a connection, and the server's time when it began."""

    def __init__(self, connection: Connection, began: int) -> None:
        self._connection, self._began = connection, began
        self._cursor = psycopg.RawCursor(connection)
        self._scans = itertools.count()

    def now(self) -> int:
        return self._began

    def _run(self, statement: str, *values: Any) -> list[tuple[Any, ...]]:
        prepare = False if statement.startswith(_PLANNED_ANEW) else None
        cursor = self._cursor.execute(_numbered(statement), values, binary=True, prepare=prepare)
        return [] if cursor.rownumber is None else cursor.fetchall()

    def _run_each(self, statement: str, rows: Iterable[Sequence[Any]]) -> int:
        if len(rows := list(rows)) == 1:
            self._run(statement, *rows[0])
        elif rows:
            self._cursor.executemany(_numbered(statement), rows)
        return self._cursor.rowcount if rows else 0

    def _scan(self, statement: str, *values: Any) -> Iterator[tuple[Any, ...]]:
        """Fetch a few megabytes at a time, going by the size of the rows so far."""
        name, count = f"scan_{next(self._scans)}", 16
        self._run(f"DECLARE {name} NO SCROLL CURSOR FOR {statement}", *values)
        while True:
            yield from (rows := self._run(f"FETCH {count} FROM {name}"))
            if len(rows) < count:
                break
            size = sum(len(cell) if type(cell) is bytes else 64 for row in rows for cell in row)
            count = max(1, min(4 * count, count * _BYTES_A_FETCH // size))
        self._run(f"CLOSE {name}")

    def _among(self, values: Sequence[str] | Sequence[int]) -> tuple[str, Any]:
        if not values:  # whose type the server takes from the column
            return "= ANY (?)", "{}"
        kind = "text" if isinstance(values[0], str) else "bigint"
        listed = f"SELECT json_array_elements_text(?::json)::{kind}"
        return f"= ANY (ARRAY({listed}))", json.dumps(values)

    def look_up(self, side: Side, ids: Ids, since: int) -> Found:
        query = _LOOK_UP.format(own=side, other=other_side(side))
        *numbers, states, halves = self._one(query, self._as_json(ids), since)
        rows, positions = (np.frombuffer(each or b"", ">i8").astype(np.int64) for each in numbers)
        return Found(rows, positions, (states or "").encode(), halves or b"")

    def add_halves(self, side: Side, ids: Ids, first: int, clock: int, halves: bytes) -> None:
        self._run(
            f"INSERT INTO joins (position, id, touched, {side}) "
            f"SELECT $5 + given.n - 1, given.id, $2, {_HALF} FROM {_GIVEN_IDS}",
            *(self._as_json(ids), clock, halves, len(halves) // len(ids), first),
        )

    def set_halves(self, side: Side, positions: Ints, clock: int | None, halves: bytes) -> None:
        self._run(
            f"UPDATE joins SET touched = coalesce($2, touched), {side} = {_HALF} FROM "
            "unnest($1::int8[]) WITH ORDINALITY AS given (place, n) WHERE position = given.place",
            *(_array(positions.tolist()), clock, halves, len(halves) // len(positions)),
        )

    def add_to_segments(self, cells: Sequence[Cell]) -> bool:
        columns = map(_array, zip(*cells, strict=True))
        return bool(cells) and any(is_new for (is_new,) in self._run(_ADD_TO_SEGMENTS, *columns))

    def put_document(self, name: str, value: Any) -> None:
        if value is None:
            super().put_document(name, None)
        else:
            self._run(_PUT_DOCUMENT, name, sealed(name, json.dumps(value).encode()))

    def put_names(self, names: Sequence[tuple[str, int, int]]) -> None:
        texts, codes, panes = zip(*names, strict=True)
        seals = [sealed(f"{code} {pane} {name}", b"") for name, code, pane in names]
        self._run(_PUT_NAMES, list(texts), _array(codes), _array(panes), seals)

    def load(self, table: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._cursor.copy(f"COPY {table} ({', '.join(COLUMNS[table])}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def faults(self) -> list[str]:
        (repeats,) = self._one("SELECT count(*) - count(DISTINCT id) FROM joins")
        return [f"{repeats:,} id(s) are stored twice"] if repeats else []


@lru_cache(maxsize=256)
def _numbered(statement: str) -> str:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", statement)


def _array(numbers: Iterable[int]) -> str:
    return "{" + str(list(numbers))[1:-1] + "}"
