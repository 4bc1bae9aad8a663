"""The user's own SQL condition, put to each piece of a table."""

import contextlib
import json
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.arrays import Ints
from streameval.errors import InputError
from streameval.inputs.needs import Role
from streameval.messages import keyword
from streameval.sources import cells
from streameval.sources.damage import sql_problem
from streameval.sources.frames import relation_batches
from streameval.sources.tables import Cells, Piece, Pieces, times_in_utc

_ROW = "streameval row"
_CLOCK = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
_EQUALITY = re.compile(r"COMPARE_(NOT_?)?(EQUAL|IN|DISTINCT_FROM)|contains")
_ON_TEXT = re.compile(r"!?~~[~*]?|regexp_.*|(starts|ends)_with|split_part")
_PASSING_ON = {"", "OPERATOR_COALESCE", "list_value"}  # their operands, as they are
_TEXT_TYPE = re.compile(r"\b(VARCHAR|TEXT|STRING)\b", re.IGNORECASE)
_WHOLE = re.compile(r"0|-?[1-9]\d*")


class Condition:
    """A condition, and the columns that it reads.

    In SQL a column of text is numbers if all its cells are, or else times, or else words. Where
    the condition treats it as text, it is the cells as they are written: '1.10' is not '1.1'.
    """

    def __init__(self, text: str, decimal: str, database: Any) -> None:
        self._decimal, self._database = decimal, database
        self._kinds: dict[Hashable, Callable[[Cells], Any]] = {}
        times_in_utc(database)
        with self._refusing():
            duckdb.SQLExpression(text)  # which must be one expression
            tree = json.loads(self._call("json_serialize_sql", f"SELECT ({text}\n)"))
            if tree["error"]:
                raise duckdb.ParserException(tree["error_message"])
            names: dict[str, str] = {}
            self._uses: dict[str, tuple[Hashable, str]] = {}  # by the name that SQL is given
            for reference, use in list(_references(tree)):
                # One name for output.score, as the readers take it. SQL ignores letter case.
                name = ".".join(reference["column_names"])
                name = names.setdefault(name.lower(), name)
                reference["column_names"] = [f"{name} as {use}" if use else name]
                self._uses[reference["column_names"][0]] = name, use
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
                        left = kinds.setdefault(name, [self._numbers, _times, _lists])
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
        numbers = _without_nan(cells.numbers(values, self._decimal if form == "csv" else "."))
        if numbers.null_count == len(numbers):
            return pa.nulls(len(numbers))  # of no type, since other pieces may hold lists
        digits = _where_present(numbers, pc.utf8_trim_whitespace(values))
        for kind in (pa.int64(), pa.uint64()):  # as a float, a long id would be rounded
            with contextlib.suppress(pa.ArrowInvalid):
                return digits.cast(kind)
        return None if pc.any(pc.match_substring_regex(digits, r"^-?\d{20,}$")).as_py() else numbers

    def _read(self, name: Hashable, column: Cells, use: str) -> Any:
        if column.form == "parquet":
            return _without_nan(column.values)
        read = self._kinds.get(name, _words)
        # Beside a time, text in quotes is how SQL writes another.
        is_text = use == "text" or (use == "a word" and read == self._numbers)
        return _where_present(read(column), _words(column)) if is_text else read(column)

    def rows_of(self, piece: Piece) -> Ints:
        """Return the positions of the rows that meet the condition."""
        columns = {_ROW: pa.array(np.arange(piece.size))}
        for title, (name, use) in self._uses.items():
            columns[title] = self._read(name, piece.columns[name], use)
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


def _lists(column: Cells) -> Any:
    """Read JSON's lists of words, in whose text 'cat' IN tags would also find "cattle"."""
    values, form = column
    if form != "json" or not pc.all(pc.starts_with(values, "["), min_count=0).as_py():
        return None
    if values.null_count == len(values):
        return pa.nulls(len(values), pa.list_(pa.string()))
    return cells.categories(values, Role.LABEL, cells.Style(is_json=True, as_text=True))


def _where_present(read: Any, text: Any) -> Any:
    """Return the text of the cells that are not missing."""
    return pc.if_else(read.is_valid(), text, None) if read.null_count else text


def _without_nan(values: Any) -> Any:
    """NaN is missing, where DuckDB would take it for the greatest number."""
    if not pa.types.is_floating(values.type):
        return values
    values = values.cast(pa.float32()) if pa.types.is_float16(values.type) else values
    return pc.if_else(pc.is_nan(values), None, values)


def _operation(node: dict[str, Any]) -> str:
    return str(node.get("function_name") or node.get("type")) if "class" in node else ""


def _quoted_operands(node: dict[str, Any]) -> Iterator[str]:
    """Yield the text in quotes that a node works on. DuckDB 1 and 2 name its parts apart."""
    for value in node.values():
        for part in value if isinstance(value, list) else [value]:
            if not isinstance(part, dict):
                continue
            if part.get("class") == "CONSTANT":
                literal = part.get("literal") or part["value"]
                text = literal["text"] if literal.get("kind") == "STRING" else literal.get("value")
                yield from [text] if isinstance(text, str) else []
            elif _operation(part) in _PASSING_ON:
                yield from _quoted_operands(part)


def _use_of_operands(node: dict[str, Any]) -> str:
    """Tell whether a node takes its operands as "text", or compares them with "a word"."""
    operation, target = _operation(node), node.get("type_expr") or node.get("cast_type")
    if _ON_TEXT.fullmatch(operation) or _TEXT_TYPE.search(str(target)):
        return "text"
    # As among labels and ids, '1' is also 1.0.
    is_word = _EQUALITY.fullmatch(operation) and not all(
        map(_WHOLE.fullmatch, _quoted_operands(node))
    )
    return "a word" if is_word else ""


def _references(
    node: Any, bound: frozenset[str] = frozenset(_CLOCK), use: str = ""
) -> Iterator[tuple[dict[str, Any], str]]:
    """Yield the nodes of DuckDB's syntax tree that name a column of the table, and their uses."""
    if isinstance(node, list):
        for item in node:
            yield from _references(item, bound, use)
    elif isinstance(node, dict):
        if node.get("class") == "LAMBDA":
            bound |= {each["column_names"][0].lower() for each, _ in _references(node["lhs"])}
        if node.get("class") == "COLUMN_REF" and node["column_names"][0].lower() not in bound:
            yield node, use
        parts = [value for key, value in node.items() if key != "subquery"]
        use = use if _operation(node) in _PASSING_ON else _use_of_operands(node)
        yield from _references(parts, bound, use)
