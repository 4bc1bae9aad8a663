"""Cells of text as numbers, labels, group keys and times. The role decides, never a sample."""

import contextlib
import json
import re
import warnings
from collections.abc import Callable
from typing import Any, TypeAlias

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from streameval.inputs.column import MAX_EXACT_FLOAT
from streameval.inputs.needs import Role
from streameval.messages import keyword, remedy

Arrow: TypeAlias = Any

# Among words, only what cannot be one is missing: "None" and "Na" are somebody's labels.
MISSING_LABELS = frozenset({"", "NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"})
MISSING_NUMBERS = frozenset({*(mark.lower() for mark in MISSING_LABELS), "none", "nat"})
_COMMA = keyword("decimal=", "','")
_BOOLEANS = {"true": 1, "false": 0}
_NUMBER = re.compile(r"[+-]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_WHOLE = re.compile(r"([+-]?(?:0|[1-9][0-9]{0,18}))(\.0*)?")


class BadCell(Exception):
    """A cell cannot be read in its role."""

    def __init__(self, row: int, value: str, problem: str) -> None:
        self.row, self.value, self.problem = row, value, problem


class NotNumbers(BadCell):
    """A column that was being read as numbers holds text."""


def _first(cells: Arrow, marks: Arrow, problem: str) -> BadCell:
    row = pc.index(marks, True).as_py()
    return BadCell(row, cells[row].as_py(), problem)


def _cleaned(cells: Arrow) -> Arrow:
    """Trim, and turn the marks for a missing value into nulls."""
    cells = pc.utf8_trim(cells, ' \t\u00a0"')
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(MISSING_NUMBERS)), None, cells)


def _floats(cells: Arrow) -> Arrow | None:
    try:
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def numbers(cells: Arrow, decimal: str) -> Arrow:
    """Read numbers, or lists of them such as "[0.1, 0.9]"."""
    if decimal == "." and (quick := _floats(cells)) is not None:
        return quick
    text = _cleaned(cells)
    if pc.all(pc.starts_with(text, "[")).as_py():
        return _lists(text)
    if decimal == ",":
        if pc.any(dotted := pc.match_substring(text, ".")).as_py():
            raise _first(cells, dotted, "with " + _COMMA + " a number cannot hold a point")
        text = pc.replace_substring(text, ",", ".")
    if (found := _floats(text)) is not None:
        return found
    for word, number in _BOOLEANS.items():
        text = pc.if_else(pc.equal(pc.ascii_lower(text), word), str(number), text)
    if (found := _floats(text)) is not None:
        return found
    low, high = 0, len(text)  # Arrow does not say which cell it refused
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if _floats(text[low:middle]) is None else (middle, high)
    value = cells[low].as_py()
    has_comma = re.fullmatch(r"\s*[+-]?\d*,\d+([eE][+-]?\d+)?\s*", value)
    hint = remedy("if the comma is a decimal mark, pass " + _COMMA) if has_comma else ""
    raise BadCell(low, value, "that is not a number" + hint)


def _lists(cells: Arrow) -> Arrow:
    items = pc.split_pattern(pc.utf8_trim(cells, "[] "), ",")
    try:
        values = numbers(items.values, ".")
    except BadCell as error:
        row = pc.list_parent_indices(items)[error.row].as_py()
        raise BadCell(row, cells[row].as_py(), "that is not a list of numbers") from None
    return type(items).from_arrays(items.offsets, values, mask=items.is_null())


def times(cells: Arrow, decimal: str) -> Arrow:
    """Read epoch seconds, or ISO 8601 times. Those with no offset are in UTC."""
    with contextlib.suppress(BadCell):
        seconds = numbers(cells, decimal)
        if pa.types.is_floating(seconds.type) and 30_000 < (pc.min(seconds).as_py() or 0) < 3e7:
            warnings.warn(
                "times that are numbers count seconds, so these fall in 1970; "
                "write spreadsheet day numbers and dates such as 20250131 as 2025-01-31",
                stacklevel=2,
            )
        return seconds
    text = _cleaned(cells)
    for zone in (None, "UTC"):
        with contextlib.suppress(pa.ArrowInvalid):
            return text.cast(pa.timestamp("us", zone))
    # DuckDB is slower, but takes mixed offsets, zone names and nanoseconds.
    with connect() as database:
        database.execute("SET TimeZone = 'UTC'")
        moments = database.from_arrow(pa.table({"cell": text})).project(
            r"CASE WHEN regexp_matches(cell, '^\d{4}\D') THEN try_cast(cell AS TIMESTAMPTZ) END"
        )
        found = moments.to_arrow_table().column(0).combine_chunks()
    if found.null_count > text.null_count:
        problem = "times are epoch seconds or ISO 8601, such as 2025-01-31 09:30:00"
        raise _first(cells, pc.and_(found.is_null(), text.is_valid()), problem)
    return found


def connect(threads: int = 1) -> duckdb.DuckDBPyConnection:
    """Open a DuckDB of our own, which downloads nothing and leaves no folder behind."""
    database = duckdb.connect(
        config={"threads": threads, "autoinstall_known_extensions": False, "temp_directory": ""}
    )
    database.execute("SET enable_progress_bar = false")
    return database


def _as_number(cell: str, role: Role, decimal: str) -> int | float | None:
    """Read a label or key as a number, or raise ValueError if it is text, such as "007"."""
    word = cell.lower()
    if word in MISSING_NUMBERS:
        return None
    if word in _BOOLEANS:
        return _BOOLEANS[word]
    cell = cell.replace(decimal, ".")
    if (whole := _WHOLE.fullmatch(cell)) and abs(int(whole[1])) < 2**63:
        return int(whole[1])
    if _NUMBER.fullmatch(cell) and abs(number := float(cell)) <= MAX_EXACT_FLOAT:  # noqa: SIM102
        # Keys stay apart: version 1.10 is not version 1.1.
        if role is Role.LABEL or repr(number) == cell:
            return number
    raise ValueError(cell)


def _as_text(cell: str, role: Role) -> str | None:
    if role is Role.KEY:
        return cell or None  # NA is Namibia
    whole = _WHOLE.fullmatch(cell)
    return None if cell in MISSING_LABELS else whole[1] if whole else cell


def categories(cells: Arrow, role: Role, decimal: str, *, as_text: bool, is_json: bool) -> Arrow:
    """Read labels or keys, looking at each distinct cell once.

    Raises
    ------
    NotNumbers
        If `as_text` is false and a cell is text.
    """
    coded = cells.dictionary_encode()
    distinct: list[str] = coded.dictionary.to_pylist()
    if role is Role.LABEL and any(cell.lstrip().startswith("[") for cell in distinct):
        if is_json:
            return numbers(cells, ".")
        if not as_text:
            with contextlib.suppress(BadCell):  # [PAD] is a word
                return numbers(cells, ".")

    def read(cell: str) -> Any:
        if is_json and cell.startswith('"'):
            if not as_text:
                raise ValueError(cell)
            return json.loads(cell)
        if is_json and cell.startswith(("[", "{")):
            raise _first(cells, pc.equal(cells, cell), "expected a single value")
        if not as_text and role is Role.LABEL and re.fullmatch(r"-?\d+,\d+", cell):
            numbers(pc.if_else(pc.equal(cells, cell), cells, None), decimal)
        cell = cell.strip()
        return _as_text(cell, role) if as_text else _as_number(cell, role, decimal)

    values = _each(read, distinct, cells)
    if as_text:
        # Two spellings may now be one label, and a dictionary holds each once.
        merged = pa.array(values, pa.string()).dictionary_encode()
        return pa.DictionaryArray.from_arrays(merged.indices.take(coded.indices), merged.dictionary)
    try:
        typed = pa.array(values, pa.float64() if float in map(type, values) else pa.int64())
    except pa.ArrowInvalid:
        raise NotNumbers(0, distinct[0], "") from None  # a float would round a long integer
    return typed.take(coded.indices)


def _each(read: Callable[[str], Any], distinct: list[str], cells: Arrow) -> list[Any]:
    values = []
    for cell in distinct:
        try:
            values.append(read(cell))
        except ValueError:
            raise NotNumbers(pc.index(cells, cell).as_py(), cell, "") from None
    return values
