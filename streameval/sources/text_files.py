"""The named columns of a CSV or JSON file, which DuckDB parses, with every cell as text."""

import csv
import glob
import io
import itertools
import json
import re
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from streameval.errors import InputError
from streameval.messages import keyword, remedy
from streameval.sources import damage
from streameval.sources.columns import KeyPath, NoSuchColumn, key_paths, listing, plain_name
from streameval.sources.frames import relation_batches
from streameval.sources.options import TextOptions
from streameval.sources.paths import File
from streameval.sources.readers import FileBatch, Wanted

BATCH_BYTES = 2**26
MAX_TITLE_LINES = 100
JSON_KEY_ROWS = 1000
_DELIMITERS = ",;\t|"
_QUOTED_AND_SPACED = re.compile(r'"[^"]*"( "[^"]*")+\s*')  # as R writes a header
_OPEN_TITLE = "a quote above the header is not closed; close it, or remove that line"


def _head(file: File, skip: int = 0) -> list[str]:
    with io.TextIOWrapper(file.open(), "utf-8-sig", newline="") as text:
        lines = iter(lambda: text.readline(damage.MAX_LINE_BYTES), "")
        head = list(itertools.islice(lines, skip + MAX_TITLE_LINES + 1))
    if head and "\0" in head[0]:
        raise InputError(damage.not_text(file))
    if len(head) <= skip and any(map(str.strip, head)):
        raise InputError(
            f"it has only {len(head):,} lines, which " + keyword("skip_rows=") + " would all skip"
        )
    return head


def _batch_size(head: list[str], batch_rows: int) -> int:
    return max(1, min(batch_rows, BATCH_BYTES * len(head) // sum(map(len, head))))


def _source(file: File) -> dict[str, Any]:
    return {
        "path_or_buffer": glob.escape(str(file.path)),
        "compression": "gzip" if file.is_gzipped else "uncompressed",
        "hive_partitioning": False,
    }


class _Header(NamedTuple):
    rows_above: int  # as DuckDB counts them: a quoted cell may span lines
    delimiter: str
    names: list[str]
    places: dict[Hashable, int]


def _header(head: list[str], wanted: Wanted, options: TextOptions) -> _Header:
    """Return the first line that names the wanted columns. What stands above it is a title."""
    refusals: list[tuple[bool, int, str, set[str]]] = []
    for number, line in itertools.islice(enumerate(head), options.skip_rows, None):
        if not line.strip(_DELIMITERS + ' "\r\n'):
            continue
        held = sorted(filter(line.count, _DELIMITERS), key=line.count, reverse=True)
        held += " " * bool(_QUOTED_AND_SPACED.fullmatch(line))
        for mark in options.delimiter or held or ",":
            names = next(rows := _rows(head[number:], mark, options))
            words = set(map(plain_name, names)) - {""}
            try:
                places = wanted.among(names)
            except NoSuchColumn as error:
                refusals.append((len(words) < 2, number, str(error), words))
                continue
            for _, above, reason, other_words in refusals:
                # An older header, so rows and no title lie between.
                if above < number and len(words & other_words) > 1:
                    advice = "to read from the second header only, pass " + keyword(
                        "skip_rows=", number
                    )
                    raise InputError(f"{reason} on line {above + 1}" + remedy(advice))
            if not any('\\"' in line for line in head[: number + 4]) or options.escape != '"':
                _refuse_row_names(names, rows, options)
            rows_above = sum(1 for _ in csv.reader(head[:number], delimiter=mark))
            return _Header(rows_above, mark, names, places)
    reason = min(refusals, key=lambda refusal: refusal[0])[2] if refusals else "it has no header"
    advice = (
        "if that is not the header, pass " + keyword("delimiter=") + " or " + keyword("skip_rows=")
    )
    raise NoSuchColumn(reason + remedy(advice, " (") + remedy("", ")"))


def _rows(lines: list[str], mark: str, options: TextOptions) -> Iterator[list[str]]:
    escape = None if options.escape == '"' else options.escape
    return csv.reader(lines, delimiter=mark, escapechar=escape, skipinitialspace=mark != " ")


def _refuse_row_names(names: list[str], rows: Iterator[list[str]], options: TextOptions) -> None:
    """One cell too many may also be a decimal comma, so which is meant is never guessed."""
    first = [row for row in itertools.islice(rows, 3) if row]
    is_longer = {*map(len, first)} == {len(names) + 1} and any(row[-1] for row in first)
    if is_longer and not options.row_names and len({row[0] for row in first}) == len(first):
        problem = f"its rows have more cells than the header's {len(names)}, such as "
        advice = "if the first is a row's name, as R writes it, pass " + keyword("row_names=", True)
        raise InputError(problem + listing(first[0]) + remedy(advice))


def csv_rows(
    file: File, wanted: Wanted, batch_rows: int, options: TextOptions, database: Any
) -> Iterator[FileBatch]:
    """Read a delimited file's cells as text. Rows with nothing in any cell are no rows."""
    head = _head(file, options.skip_rows)
    if len(head) <= MAX_TITLE_LINES and not any(map(str.strip, head)):
        return
    header = _header(head, wanted, options)
    every = [f"c{place}" for place in range(len(header.names))]
    places = sorted({*header.places.values()}) or [0]
    table = database.read_csv(
        **_source(file),
        auto_detect=False,
        header=False,
        skiprows=header.rows_above + options.row_names,
        sep=header.delimiter,
        quotechar='"',
        escapechar=options.escape,
        strict_mode=True,
        columns=dict.fromkeys(["row_name"] * options.row_names + every, "VARCHAR"),
    )
    names = [every[place] for place in places]
    titles = [header.names[place] for place in places]
    # A header with all its cells is read as a row, to see it as DuckDB would see a second one.
    start = 0 if options.row_names else -1
    for batch in _filled_rows(table, names, _batch_size(head, batch_rows)):
        if start < 0:
            read = [column[0].as_py() or "" for column in batch.columns]
            if list(map(_bare, read)) != list(map(_bare, titles)):
                raise InputError(_OPEN_TITLE)
            titles, batch, start = read, batch.slice(1), 0
        _refuse_second_header(batch, titles, start)
        columns = {name: batch.column(every[place]) for name, place in header.places.items()}
        yield FileBatch(columns, len(batch), start)
        start += len(batch)
    if start < 0:
        raise InputError(_OPEN_TITLE)


def _bare(title: str) -> str:
    return plain_name(title).strip('"')


def _filled_rows(table: Any, names: list[str], size: int) -> Iterator[Any]:
    """Yield the named columns of the rows that have something in any column.

    The other columns cost as much as these, so they are read only once a row needs them.
    """
    done = 0
    try:
        for batch in relation_batches(table.project(", ".join(names)), size):
            has_gaps = all(column.null_count for column in batch.columns)
            if has_gaps and pc.coalesce(*batch.columns).null_count:
                break
            yield batch
            done += len(batch)
        else:
            return
        filled = table.filter(f"coalesce({', '.join(table.columns)}) IS NOT NULL")
        for batch in relation_batches(filled.project(", ".join(names)), size):
            if len(batch) > done:
                yield batch.slice(done)
            done = max(0, done - len(batch))
    except (duckdb.Error, OSError) as error:
        if damage.may_be_untidy(str(error)):
            raise damage.Untidy(damage.summary(str(error))) from None
        raise


def _refuse_second_header(batch: Any, titles: list[str], start: int) -> None:
    same = None
    for cells, title in zip(batch.columns, titles, strict=True):
        same = pc.equal(cells, title) if same is None else pc.and_(same, pc.equal(cells, title))
        if not pc.any(same).as_py():
            return
    # Columns may be named 0 and 1, and a row may then hold just that.
    if not all(title.isdecimal() for title in titles):
        row = start + pc.index(same, True).as_py() + 1
        raise InputError(f"row {row:,} repeats the header; pass joined files one by one")


def json_rows(
    file: File, wanted: Wanted, batch_rows: int, _: TextOptions, database: Any
) -> Iterator[FileBatch]:
    """Read each wanted key's values as JSON text. A key that a row lacks is a null."""
    head = _head(file)
    if len(head) <= MAX_TITLE_LINES and not any(map(str.strip, head)):
        return
    objects = database.read_json(**_source(file), records="false", columns={"line": "JSON"})

    def find(rows: Any) -> dict[Hashable, KeyPath]:
        def keys_in(path: KeyPath) -> list[str]:
            keys = duckdb.FunctionExpression("json_keys", _inside("line", path))
            found = rows.select(keys.alias("keys")).project("unnest(keys)").distinct()
            return sorted(key for (key,) in found.fetchall())

        return wanted.paths(key_paths(wanted.names, keys_in))

    try:
        paths = find(objects.limit(JSON_KEY_ROWS))
    except NoSuchColumn:
        if not objects.limit(1).fetchall():
            return
        if not wanted.may_come_late:
            raise
        paths = find(objects)  # writers leave out nulls, so it may come late
    outer = list(dict.fromkeys(path[0] for path in paths.values())) or ["unused"]
    table = database.read_json(
        **_source(file), records="true", columns=dict.fromkeys(outer, "JSON")
    )
    if paths:
        table = table.project(", ".join(f"#{n + 1} AS c{n}" for n in range(len(outer))))
        table = table.select(*(_inside(f"c{outer.index(p[0])}", p[1:]) for p in paths.values()))
    start = 0
    for batch in relation_batches(table, _batch_size(head, batch_rows)):
        yield FileBatch(dict(zip(paths, batch.columns, strict=False)), len(batch), start)
        start += len(batch)


def _inside(column: str, path: KeyPath) -> Any:
    """Return the expression for the JSON at a path in a column. Keys stay text."""
    value = duckdb.ColumnExpression(column)
    if not path:
        return value
    pointer = "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path)
    found = duckdb.FunctionExpression("json_extract", value, duckdb.ConstantExpression(pointer))
    is_null = found.cast(duckdb.sqltype("VARCHAR")) == duckdb.ConstantExpression("null")
    return duckdb.CaseExpression(is_null, duckdb.ConstantExpression(None)).otherwise(found)


def json_cells(records: Sequence[dict[str, Any]], wanted: Wanted) -> dict[Hashable, Any]:
    """Return the columns that `json_rows` would, for objects that are parsed already."""

    def values_at(path: KeyPath) -> list[Any]:
        values: list[Any] = list(records)
        for key in path:
            values = [value.get(key) if isinstance(value, dict) else None for value in values]
        return values

    def keys_in(path: KeyPath) -> set[str]:
        return {key for value in values_at(path) if isinstance(value, dict) for key in value}

    return {
        name: pa.array([None if v is None else json.dumps(v) for v in values_at(path)], pa.string())
        for name, path in wanted.paths(key_paths(wanted.names, keys_in)).items()
    }
