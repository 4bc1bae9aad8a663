"""All that a monitor asks of its store within one transaction, in SQL that any backend takes.

Times are microseconds since the epoch, and panes are numbered by the settings' grid. Ranges
include both ends. Every number is a 64-bit integer, and every `body` has a checksum.
"""

import json
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from operator import attrgetter
from typing import Any, TypeAlias

from streameval.monitor.store.joins import Found, Ids, Joins, Side, other_side
from streameval.monitor.store.seals import damage, sealed, unsealed
from streameval.monitor.store.statements import ALL_PANES, HIGHEST, LOWEST

__all__ = [
    "ALL_PANES",
    "COLUMNS",
    "HIGHEST",
    "LOWEST",
    "Cell",
    "Found",
    "Ids",
    "Mark",
    "Pane",
    "Side",
    "Tables",
    "other_side",
]

# Each table's columns, its key first. `name`, `id` and `series` are text, ordered by its bytes;
# `body`, `prediction` and `label` are bytes. Only the last two may be null.
COLUMNS = {
    "documents": ("name", "body"),
    "names": ("name", "code", "pane", "body"),  # `code` is unique too
    "panes": ("pane", "marks", "body"),
    "segments": ("pane", "code", "predicted", "matched", "defaulted"),  # the key is the first two
    "pieces": ("series", "major", "minor", "body"),  # the key is the first three
    "joins": ("position", "id", "touched", "prediction", "label"),  # `id` is unique too
}

Cell: TypeAlias = tuple[int, int, int, int, int]  # a row of `segments`


class Mark(IntEnum):
    """What panes can be looked up by."""

    ANY = 1
    LABELLED = 2
    CHANGED = 4  # since the rules judged it
    UNFOLDED = 8  # it holds rows, and not only states


@dataclass(slots=True)
class Pane:
    """What is known of one pane without reading its states. Times are on the ledger's clock."""

    number: int
    predicted: int = 0
    matched: int = 0  # with the defaulted
    defaulted: int = 0
    corrected: int = 0
    judged: int = 0  # `changes` when the rules last looked
    predicted_at: int = 0  # when its last prediction came
    matched_at: int = 0  # when the last of its rows met a label
    folded: int = 0  # the rows that count in its final states
    loose: int = 0  # the size of its matched records, which are in no final states
    drafted: int = 0  # how much of that is in its draft states
    drafted_rows: int = 0
    loose_predictions: int = 0  # the size of its predictions' records since they were tidied
    tail: bytes = b""  # the last few of those, which are not yet worth a piece

    @property
    def changes(self) -> int:
        """A number that rises whenever its labelled rows change."""
        return self.matched + self.corrected

    @property
    def marks(self) -> int:
        """The sum of its marks."""
        is_unfolded = bool(self.loose or self.loose_predictions)
        return 1 + 2 * bool(self.matched) + 4 * (self.changes > self.judged) + 8 * is_unfolded


_pane_values = attrgetter(*(each.name for each in fields(Pane)[:-1]))
_PANE = struct.Struct(f"<{len(fields(Pane)) - 1}q")


def _unpacked(body: bytes) -> Pane:
    pane = Pane(*_PANE.unpack_from(body))
    pane.tail = body[_PANE.size :]
    return pane


class Tables(Joins):
    """A backend supplies the abstract methods, and may replace others with faster ones."""

    # Whole tables, to copy or check a store.

    def export(self, table: str) -> Iterable[tuple[Any, ...]]:
        """Yield a table's rows as they are stored."""
        return self._scan(f"SELECT {', '.join(COLUMNS[table])} FROM {table}")

    def load(self, table: str, rows: Iterable[Sequence[Any]]) -> None:
        """Add rows that `export` gave."""
        names, marks = ", ".join(COLUMNS[table]), ", ".join("?" * len(COLUMNS[table]))
        self._run_each(f"INSERT INTO {table} ({names}) VALUES ({marks})", rows)

    # Documents: small JSON values by name.

    def text(self, name: str) -> bytes | None:
        """Return a document's JSON, if there is one."""
        row = self._one("SELECT body FROM documents WHERE name = ?", name)
        return unsealed(f"document {name!r}", name, row[0]) if row else None

    def document(self, name: str, default: Any = None) -> Any:
        """Return a document."""
        text = self.text(name)
        return default if text is None else _parsed(name, text)

    def documents(self, prefix: str) -> dict[str, Any]:
        """Return the documents whose names start with `prefix`, sorted by the rest."""
        query = "SELECT name, body FROM documents WHERE name >= ? AND name < ?"
        return {
            name[len(prefix) :]: _parsed(name, unsealed(f"document {name!r}", name, body))
            for name, body in sorted(self._run(query, prefix, _after(prefix)))
        }

    def put_document(self, name: str, value: Any) -> None:
        """Write a document, or delete it if the value is None."""
        if value is None:
            self._run("DELETE FROM documents WHERE name = ?", name)
            return
        self._run(
            "INSERT INTO documents VALUES (?, ?) "
            "ON CONFLICT (name) DO UPDATE SET body = excluded.body",
            name,
            sealed(name, json.dumps(value).encode()),
        )

    # Pieces: bytes of any size, in named series that are ordered by two numbers.

    def pieces(
        self,
        series: str,
        first: int = LOWEST,
        last: int = HIGHEST,
        *,
        start: int = LOWEST,
        newest: int | None = None,
    ) -> Iterator[tuple[int, int, bytes]]:
        """Yield (major, minor, bytes) in order for a range of majors, or the `newest` backwards.

        Minors below `start` are left out.
        """
        order = "major, minor" if newest is None else f"major DESC, minor DESC LIMIT {newest:d}"
        rows = self._scan(
            "SELECT major, minor, body FROM pieces WHERE series = ? AND major BETWEEN ? AND ? "
            f"AND minor >= ? ORDER BY {order}",
            *(series, first, last, start),
        )
        for major, place, body in rows:
            yield major, place, unsealed(repr(series), f"{series} {major} {place}", body)

    def put_piece(self, series: str, major: int, minor: int, body: bytes) -> None:
        """Add or replace a piece."""
        self._run(
            "INSERT INTO pieces VALUES (?, ?, ?, ?) "
            "ON CONFLICT (series, major, minor) DO UPDATE SET body = excluded.body",
            *(series, major, minor, sealed(f"{series} {major} {minor}", body)),
        )

    def delete_pieces(self, series: str, first: int = LOWEST, last: int = HIGHEST) -> None:
        """Delete the pieces of a range of majors."""
        query = "DELETE FROM pieces WHERE series = ? AND major BETWEEN ? AND ?"
        self._run(query, series, first, last)

    # Names: codes for text, each of which is forgotten with the last pane that has it.

    def codes(self, names: Sequence[str]) -> dict[str, tuple[int, int]]:
        """Return the code and the last pane of those names that are known."""
        return {name: (code, pane) for name, code, pane in self._names("name", names)}

    def names(self, codes: Sequence[int]) -> dict[int, str]:
        """Return the name of each code that is known."""
        return {code: name for name, code, _ in self._names("code", codes)}

    def _names(self, column: str, values: Any) -> Iterator[tuple[str, int, int]]:
        among, value = self._among(values)
        query = f"SELECT name, code, pane, body FROM names WHERE {column} {among}"
        for name, code, pane, body in self._run(query, value):
            unsealed("names", f"{code} {pane} {name}", body)
            yield name, code, pane

    def put_names(self, names: Sequence[tuple[str, int, int]]) -> None:
        """Add (name, code, last pane), or change a name's last pane."""
        self._run_each(
            "INSERT INTO names VALUES (?, ?, ?, ?) "
            "ON CONFLICT (name) DO UPDATE SET pane = excluded.pane, body = excluded.body",
            [
                (name, code, pane, sealed(f"{code} {pane} {name}", b""))
                for name, code, pane in names
            ],
        )

    def delete_names(self, prefix: str) -> None:
        """Delete the names that start with `prefix`."""
        self._run("DELETE FROM names WHERE name >= ? AND name < ?", prefix, _after(prefix))

    # Panes, and the counts of their groups.

    def panes(
        self,
        first: int = LOWEST,
        last: int = HIGHEST,
        mark: Mark = Mark.ANY,
        *,
        backwards: bool = False,
        limit: int = HIGHEST,
        skip: int = 0,
    ) -> list[Pane]:
        """Return the occupied panes in a range that have a mark, in order."""
        rows = self._run(
            "SELECT pane, marks, body FROM panes WHERE pane BETWEEN ? AND ? AND (marks & ?) <> 0 "
            f"ORDER BY pane {'DESC' * backwards} LIMIT ? OFFSET ?",
            *(first, last, int(mark), limit, skip),
        )
        bodies = (unsealed("panes", f"{number} {marks}", body) for number, marks, body in rows)
        return [_unpacked(body) for body in bodies]

    def put_panes(self, panes: Iterable[Pane]) -> None:
        """Add or replace panes."""

        def row(pane: Pane) -> tuple[int, int, bytes]:
            body, marks = _PANE.pack(*_pane_values(pane)) + pane.tail, pane.marks
            return pane.number, marks, sealed(f"{pane.number} {marks}", body)

        self._run_each(
            "INSERT INTO panes VALUES (?, ?, ?) "
            "ON CONFLICT (pane) DO UPDATE SET marks = excluded.marks, body = excluded.body",
            map(row, panes),
        )

    def segments(self, first: int, last: int) -> dict[int, tuple[int, int, int]]:
        """Return each group's predicted, matched and defaulted rows in a range of panes."""
        rows = self._run(
            "SELECT code, sum(predicted), sum(matched), sum(defaulted) FROM segments "
            "WHERE pane BETWEEN ? AND ? GROUP BY code",
            *(first, last),
        )
        return {code: (int(a), int(b), int(c)) for code, a, b, c in rows}

    def segments_by_pane(self, codes: Sequence[int]) -> dict[int, tuple[int, int, int]]:
        """Return the same counts in each pane, for some groups together."""
        among, value = self._among(codes)
        rows = self._run(
            "SELECT pane, sum(predicted), sum(matched), sum(defaulted) FROM segments "
            f"WHERE code {among} GROUP BY pane",
            value,
        )
        return {pane: (int(a), int(b), int(c)) for pane, a, b, c in rows}

    def group_codes(self) -> list[int]:
        """Return the code of every group that a pane has."""
        return [code for (code,) in self._run("SELECT DISTINCT code FROM segments")]

    def add_to_segments(self, cells: Sequence[Cell]) -> bool:
        """Add to the counts of distinct (pane, code). Tell whether any may be new."""
        known = self._run_each(
            "UPDATE segments SET predicted = predicted + ?, matched = matched + ?, "
            "defaulted = defaulted + ? WHERE pane = ? AND code = ?",
            [cell[2:] + cell[:2] for cell in cells],
        )
        if known < len(cells):
            insert = "INSERT INTO segments VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
            self._run_each(insert, cells)
        return known < len(cells)

    def count_segments(self, pane: int) -> int:
        """Return the number of groups in a pane."""
        return int(self._one("SELECT count(*) FROM segments WHERE pane = ?", pane)[0])

    def forget_panes(self, last: int) -> None:
        """Delete the panes up to this one, with their segments and names but not their pieces."""
        for table in ("panes", "segments", "names"):
            self._run(f"DELETE FROM {table} WHERE pane <= ?", last)


def _after(prefix: str) -> str:
    return prefix[:-1] + chr(ord(prefix[-1]) + 1)


def _parsed(name: str, text: bytes) -> Any:
    try:
        return json.loads(text.decode())
    except ValueError as error:
        raise damage(f"document {name!r}", error) from None
