"""Cells of text as numbers, labels, group keys and times. The role decides, never a sample."""

import ast
import contextlib
import datetime as dt
import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from streameval.errors import InputError
from streameval.inputs.column import MAX_EXACT_FLOAT
from streameval.inputs.containers import open_source
from streameval.inputs.needs import Role
from streameval.inputs.time_text import parse_time
from streameval.inputs.times import EPOCH
from streameval.messages import keyword, message_of, remedy

Arrow: TypeAlias = Any

# Among words, only what cannot be one is missing: "None" and "Na" are somebody's labels.
MISSING_LABELS = frozenset({"", "NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"})
MISSING_NUMBERS = frozenset({*(mark.lower() for mark in MISSING_LABELS), "none", "nat"})
_COMMA = keyword("decimal=", "','")
_BOOLEANS = {"true": 1, "false": 0}
_NUMBER = re.compile(r"[+-]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_WHOLE = re.compile(r"([+-]?(?:0|[1-9][0-9]{0,18}))(\.0*)?")
_ITEM = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^,\s][^,]*""")


class Style(NamedTuple):
    """How the cells of a column are written, and what is known of them."""

    decimal: str = "."
    is_json: bool = False
    as_text: bool = False  # whether its labels or keys are words
    takes_lists: bool = False  # whether a row may hold several labels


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
    """Read numbers, or lists of them such as "[0.1, 0.9]" and "[0.1 0.9]"."""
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
    inner = pc.utf8_trim(cells, "[] \r\n")
    if not pc.all(has_comma := pc.match_substring(inner, ",")).as_py():  # as NumPy prints them
        inner = pc.if_else(has_comma, inner, pc.replace_substring_regex(inner, r"\s+", ","))
    items = pc.split_pattern(pc.if_else(pc.equal(inner, ""), None, inner), ",")
    try:
        values = numbers(items.values, ".")
    except BadCell as error:
        row = pc.list_parent_indices(items)[error.row].as_py()
        raise BadCell(row, cells[row].as_py(), "that is not a list of numbers") from None
    return type(items).from_arrays(items.offsets, values, mask=cells.is_null())


def _starts_with(cells: Arrow, bracket: str) -> bool:
    """Tell whether the first cell that has anything opens with a bracket."""
    first = cells[0].as_py() if len(cells) else None
    if first is None or first.strip().lower() in MISSING_NUMBERS:
        first = next(iter(_cleaned(cells).drop_null()[:1].to_pylist()), "")
    return first.lstrip().startswith(bracket)


def _literal(cell: str) -> Any:
    """Read JSON, or what Python prints, which is how pandas writes a dict to CSV."""
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(cell)
    with contextlib.suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return ast.literal_eval(cell.strip())
    return None


def holds_mappings(cells: Arrow) -> bool:
    """Tell whether cells are objects such as {"cat": 0.8, "dog": 0.2}."""
    if not _starts_with(cells, "{"):
        return False
    first = _literal(_cleaned(cells).drop_null()[0].as_py())
    return isinstance(first, dict) and not any(isinstance(each, str) for each in first.values())


def mappings(cells: Arrow) -> Any:
    """Read {label: score} rows."""
    rows = []
    for row, cell in enumerate(_cleaned(cells).to_pylist()):
        rows.append(None if cell is None else _literal(cell))
        if cell is not None and not isinstance(rows[-1], dict):
            raise BadCell(row, cell, "that is not an object of scores")
    if any(row and row.keys() >= {"type", "values"} for row in rows[:1]):
        with contextlib.suppress(pa.ArrowException):
            return pa.array(rows)  # MLlib's vectors, which `update` knows as structs
    return rows


def _label_lists(cells: Arrow, style: Style) -> Arrow:
    """Read lists of numbers, or of words such as ["a", "b"], ['a' 'b'] and [a, b]."""

    def words(cell: str) -> list[str | None] | None:
        if (cell := cell.strip()) in MISSING_LABELS:
            return None
        items = [item.strip() for item in _ITEM.findall(cell[1:-1])]
        found = [
            _literal(item) if item[0] in "\"'" else _as_text(item, Role.LABEL) for item in items
        ]
        if cell[:1] + cell[-1:] != "[]" or any(item[0] in "[{" for item in items):
            raise _first(cells, pc.equal(pc.utf8_trim_whitespace(cells), cell), problem)
        return found

    problem = "that is not a list of labels"
    if style.as_text:
        coded = cells.dictionary_encode()
        distinct = pa.array(map(words, coded.dictionary.to_pylist()), pa.list_(pa.string()))
        return distinct.take(coded.indices)
    if pc.any(has_words := pc.match_substring_regex(cells, "[\"']")).as_py():
        bad = _first(cells, has_words, problem)
    else:
        try:
            return numbers(cells, ".")
        except BadCell as error:
            bad = error
    raise NotNumbers(bad.row, bad.value, problem)


def times(cells: Arrow, decimal: str) -> Arrow:
    """Read epoch times as numbers, or else times written out."""
    with contextlib.suppress(BadCell):
        return numbers(cells, decimal)
    return written_times(cells)


def written_times(cells: Arrow) -> Arrow:
    """Read ISO 8601 times. Those with no offset are in UTC."""
    text = _cleaned(cells)
    for zone in (None, "UTC"):
        with contextlib.suppress(pa.ArrowInvalid):
            return text.cast(pa.timestamp("us", zone))
    # Python is slower, but takes mixed offsets, zone names and nanoseconds.
    coded, moments = text.dictionary_encode(), []
    for cell in coded.dictionary.to_pylist():
        try:
            moments.append((parse_time(cell) - EPOCH) // dt.timedelta(microseconds=1))
        except InputError as error:
            raise _first(cells, pc.equal(text, cell), message_of(error)) from None
    return pa.array(moments, pa.timestamp("us", "UTC")).take(coded.indices)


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


def categories(cells: Arrow, role: Role, style: Style) -> Arrow:
    """Read labels or keys, looking at each distinct cell once.

    Raises
    ------
    NotNumbers
        If they are not known to be words, and a cell is text.
    """
    decimal, is_json, as_text, takes_lists = style
    if role is Role.LABEL and (is_json or takes_lists) and _starts_with(cells, "["):
        return _label_lists(cells, style)
    coded = open_source("cells", cells).read(0, len(cells))  # quicker than Arrow's own coding
    distinct, codes = list(coded.names or ()), pa.array(coded.values, mask=coded.absent)
    if not distinct:
        return pa.nulls(len(cells), pa.string() if as_text else pa.int64())
    if role is Role.LABEL and not as_text and any(cell.lstrip()[:1] == "[" for cell in distinct):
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
        return pa.DictionaryArray.from_arrays(merged.indices.take(codes), merged.dictionary)
    try:
        typed = pa.array(values, pa.float64() if float in map(type, values) else pa.int64())
    except pa.ArrowInvalid:
        raise NotNumbers(0, distinct[0], "") from None  # a float would round a long integer
    return typed.take(codes)


def traits(cells: Arrow, style: Style) -> Arrow:
    """Read a column that describes rows: as numbers, or else as times.

    Raises
    ------
    NotNumbers
        If they are not known to be words, and a cell is text or a code such as "007".
    """
    if style.as_text:
        return words(cells, style.is_json)
    with contextlib.suppress(BadCell):
        values = numbers(cells, style.decimal)
        padded = pc.match_substring_regex(cells.filter(pc.starts_with(cells, "0")), "^0[0-9]")
        if not pc.any(padded).as_py():
            return values
    if not pc.any(pc.match_substring_regex(cells, "^0[0-9]*$")).as_py():
        with contextlib.suppress(BadCell):
            return written_times(cells)
    raise NotNumbers(0, cells[0].as_py() or "", "")


def _each(read: Callable[[str], Any], distinct: list[str], cells: Arrow) -> list[Any]:
    values = []
    for cell in distinct:
        try:
            values.append(read(cell))
        except ValueError:
            raise NotNumbers(pc.index(cells, cell).as_py(), cell, "") from None
    return values


def words(cells: Arrow, is_json: bool) -> Arrow:
    """Read cells as the text that they show. Only an empty one is missing."""
    if is_json and pc.any(pc.match_substring(cells, "\\")).as_py():
        texts = cells.to_pylist()
        return pa.array([json.loads(t) if t and t[0] == '"' else t for t in texts], pa.string())
    text = pc.utf8_trim(cells, '"') if is_json else pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.equal(text, ""), None, text)


def is_text(kind: Any) -> bool:
    """Tell whether an Arrow type holds strings, as they are or as codes."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())
