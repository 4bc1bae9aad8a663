"""The user's own SQL condition, put to each piece of a table."""

import contextlib
import json
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.arrays import Ints
from streameval.errors import InputError
from streameval.messages import keyword
from streameval.sources import cells
from streameval.sources.damage import sql_problem
from streameval.sources.frames import relation_batches
from streameval.sources.tables import Cells, Piece, Pieces

_ROW = "streameval row"
_CLOCK = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}


class Condition:
    """A condition, and the columns that it reads.

    In SQL a column of text is numbers if all its cells are, or else times, or else words.
    """

    def __init__(self, text: str, decimal: str, database: Any) -> None:
        self._decimal, self._database = decimal, database
        self._kinds: dict[Hashable, Callable[[Cells], Any]] = {}
        database.execute("SET GLOBAL TimeZone = 'UTC'")
        with self._refusing():
            duckdb.SQLExpression(text)  # which must be one expression
            tree = json.loads(self._call("json_serialize_sql", f"SELECT ({text}\n)"))
            if tree["error"]:
                raise duckdb.ParserException(tree["error_message"])
            names: dict[str, str] = {}
            for reference in _references(tree):
                # One name for output.score, as the readers take it. SQL ignores letter case.
                name = ".".join(reference["column_names"])
                reference["column_names"] = [names.setdefault(name.lower(), name)]
            self._sql = self._call("json_deserialize_sql", json.dumps(tree)).removeprefix("SELECT")
        self.names: list[Hashable] = list(names.values())

    def _call(self, function: str, text: str) -> Any:
        return self._database.execute(f"SELECT {function}(?::VARCHAR)", [text]).fetchone()[0]

    @contextlib.contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, OSError) as error:
            raise InputError(keyword("where=") + f" fails: {sql_problem(error)}") from None

    def settle(self, parts: Iterable[Pieces]) -> None:
        """Look through some of the columns, to learn what kind those of text are."""
        kinds: dict[Hashable, list[Callable[[Cells], Any]]] = {}
        filled = set()
        for part in parts:
            with contextlib.closing(part):
                for piece in part:
                    texts = {n: c for n, c in piece.columns.items() if c.form != "parquet"}
                    for name, column in texts.items():
                        left = kinds.setdefault(name, [self._numbers, _times])
                        while left and (read := _attempt(left[0], column)) is None:
                            # Cells that were numbers are no times.
                            left[:] = [] if name in filled else left[1:]
                        if left and read.null_count < len(read):
                            filled.add(name)
                    if not any(kinds[name] for name in texts):
                        break
                else:
                    continue
            if kinds.keys() == piece.columns.keys() and not any(kinds.values()):
                break
        self._kinds |= {name: left[0] for name, left in kinds.items() if left and name in filled}

    def _numbers(self, column: Cells) -> Any:
        values, form = column
        is_word = r"^\s*[+-]?0\d" + '|^"' * (form == "json")  # 007, or a string in JSON
        if pc.any(pc.match_substring_regex(values, is_word)).as_py():
            return None
        numbers = cells.numbers(values, self._decimal if form == "csv" else ".")
        with contextlib.suppress(pa.ArrowInvalid):
            return values.cast(pa.int64())  # as a float, a long id would be rounded
        return _without_nan(numbers)

    def rows_of(self, piece: Piece) -> Ints:
        """Return the positions of the rows that meet the condition."""
        columns = {_ROW: pa.array(np.arange(piece.size))}
        for name in self.names:
            column = piece.columns[name]
            read = _typed if column.form == "parquet" else self._kinds.get(name, _words)
            columns[str(name)] = read(column)
        with self._refusing(), self._database.cursor() as database:
            # As a filter it can hold no aggregate, which would see only this piece.
            met = database.from_arrow(pa.table(columns)).filter(self._sql).project("#1")
            rows = relation_batches(met, piece.size).read_all().column(0).to_numpy()
        return np.sort(rows)

    def filtered(self, part: Pieces) -> Pieces:
        """Leave out the rows that do not meet the condition."""
        share = 0.0
        with contextlib.closing(part):
            for piece in part:
                share += piece.share
                if len(rows := self.rows_of(piece)):
                    yield piece.take(rows)._replace(share=share)
                    share = 0.0


def _attempt(read: Callable[[Cells], Any], column: Cells) -> Any:
    try:
        return read(column)
    except cells.BadCell:
        return None


def _times(column: Cells) -> Any:
    return cells.written_times(column.values).cast(pa.timestamp("us", "UTC"))


def _words(column: Cells) -> Any:
    words = cells.words(column.values, column.form == "json")
    return pa.nulls(len(words)) if words.null_count == len(words) else words


def _typed(column: Cells) -> Any:
    return _without_nan(column.values)


def _without_nan(values: Any) -> Any:
    """NaN is missing, where DuckDB would take it for the greatest number."""
    if not pa.types.is_floating(values.type):
        return values
    values = values.cast(pa.float32()) if pa.types.is_float16(values.type) else values
    return pc.if_else(pc.is_nan(values), None, values)


def _references(node: Any, bound: frozenset[str] = frozenset(_CLOCK)) -> Iterator[dict[str, Any]]:
    """Yield the nodes of DuckDB's syntax tree that name a column of the table."""
    if isinstance(node, list):
        for item in node:
            yield from _references(item, bound)
    elif isinstance(node, dict):
        if node.get("class") == "LAMBDA":
            bound |= {each["column_names"][0].lower() for each in _references(node["lhs"])}
        if node.get("class") == "COLUMN_REF" and node["column_names"][0].lower() not in bound:
            yield node
        yield from _references([value for key, value in node.items() if key != "subquery"], bound)
