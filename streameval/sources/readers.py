"""The named columns of one file as Arrow batches: Parquet through Arrow, text through DuckDB."""

import contextlib
import csv
import glob
import io
import itertools
import re
import zlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from streameval.errors import InputError, located
from streameval.inputs.arguments import CHUNK_VALUES
from streameval.messages import aside, keyword, remedy
from streameval.sources.columns import NoSuchColumn, plain_name, quoted
from streameval.sources.frames import relation_batches
from streameval.sources.options import TextOptions
from streameval.sources.paths import File

PART_ROWS = 2**19  # small row groups are read together up to this
BATCH_BYTES = 2**26
MAX_TITLE_LINES = 100
MAX_LINE_BYTES = 2_000_000  # DuckDB's own limit
JSON_KEY_ROWS = 1000
_DELIMITERS = ",;\t|"
_OPEN_TITLE = "a quote above the header is not closed; close it, or remove that line"
_ENCODING_HINT = (
    "pass its encoding, such as "
    + keyword("encoding=", "'cp1252'")
    + " or "
    + keyword("encoding=", "'utf-16'")
)


class FileBatch(NamedTuple):
    """A batch of a file, as the file holds it."""

    columns: dict[Hashable, Any]
    size: int
    start: int
    share: float = 0.0  # of the file, where that is known

    def without(self, first: int) -> "FileBatch":
        """Leave out the first rows."""
        columns = {name: column[first:] for name, column in self.columns.items()}
        return FileBatch(columns, self.size - first, self.start + first)


class Untidy(InputError):
    """A CSV file may have mixed line ends or a line of spaces, which DuckDB refuses."""


# Finds the wanted columns among a file's own, leaving out those that its folders supply.
Find: TypeAlias = Callable[[Sequence[str]], dict[Hashable, int]]


@contextlib.contextmanager
def blaming(file: File) -> Iterator[None]:
    """Turn whatever a library says about a bad file into one line that names the file."""
    try:
        yield
    except InputError as error:
        raise located(file.name, error) from None
    except UnicodeError as error:
        value = ""
        if isinstance(error, UnicodeDecodeError):
            value = f" {error.encoding} at {error.object[max(0, error.start - 12) : error.end]!r}"
        raise located(file.name, f"it is not{value or ' text'}" + remedy(_ENCODING_HINT)) from None
    except (duckdb.Error, pa.ArrowException, OSError, EOFError, zlib.error, csv.Error) as error:
        if isinstance(error, PermissionError | FileNotFoundError | MemoryError):
            raise
        raise located(file.name, _summary(str(error))) from None


def _summary(message: str) -> str:
    line = re.search(r"CSV Error on Line: (\d+)", message)
    if not line:
        reason = message.strip().partition("\n")[0]
        if "invalid state" in reason:
            return "a quoted cell is malformed; inside one, a quote is written twice"
        reason = re.sub(r'^[\w ]+ Error: | in file ".*"', "", reason).strip()
        return f"it is cut short, damaged or in another format ({reason[:300]})"
    where = f"line {int(line[1]):,}"
    if "Invalid unicode" in message:
        return f"{where} is not UTF-8" + remedy(_ENCODING_HINT)
    if text := re.search(r"Original Line: ?\s?(.*)", message):
        where += f", {quoted(text[1].rstrip())},"
    if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        amount = "fewer" if int(counts[2]) < int(counts[1]) else "more"
        return (
            f"{where} has {amount} cells than the header's {counts[1]}; "
            "the file is cut short or damaged, or needs another " + keyword("delimiter=")
        )
    if "unterminated quote" in message:
        return f"{where} has a quote that does not close its cell"
    return f"{where} is longer than {MAX_LINE_BYTES:,} bytes, or damaged"


def parquet_parts(file: File, find: Find, batch_rows: int) -> Iterator[Iterator[FileBatch]]:
    """Split a Parquet file at its row groups, so that threads can decode it side by side."""
    with pq.ParquetFile(file.path) as reader:
        metadata, schema = reader.metadata, reader.schema_arrow
    if not metadata.num_rows and not schema.names:
        return
    fields = {name: schema.field(place) for name, place in find(schema.names).items()}
    names = list(dict.fromkeys(field.name for field in fields.values()))
    text = [f.name for f in fields.values() if f.type in (pa.string(), pa.large_string())]
    leaves = [
        place
        for place, column in enumerate(metadata.schema)
        if column.path in names or column.path.partition(".")[0] in names
    ]

    def read(groups: list[int], start: int) -> Iterator[FileBatch]:
        first = metadata.row_group(groups[0])
        width = sum(first.column(leaf).num_values for leaf in leaves) // first.num_rows
        with pq.ParquetFile(
            file.path,
            metadata=metadata,
            read_dictionary=text,
            buffer_size=2**20,  # or a row group's whole columns are held
            pre_buffer=False,
            page_checksum_verification=True,
        ) as reader:
            size = max(1, min(batch_rows, CHUNK_VALUES // max(1, width)))
            for batch in reader.iter_batches(size, groups, names, use_threads=False):
                columns = {name: batch.column(field.name) for name, field in fields.items()}
                yield FileBatch(columns, len(batch), start, len(batch) / metadata.num_rows)
                start += len(batch)

    groups: list[int] = []
    start = stop = 0
    for group in range(metadata.num_row_groups):
        if rows := metadata.row_group(group).num_rows:
            groups.append(group)
            stop += rows
        if groups and (stop - start >= PART_ROWS or stop == metadata.num_rows):
            yield read(groups, start)
            groups, start = [], stop


def _head(file: File, skip: int = 0) -> list[str]:
    with io.TextIOWrapper(file.open(), "utf-8-sig", newline="") as text:
        lines = iter(lambda: text.readline(MAX_LINE_BYTES), "")
        head = list(itertools.islice(lines, skip + MAX_TITLE_LINES + 1))
    if head and "\0" in head[0]:
        raise InputError(
            "it is not UTF-8 text, Parquet or gzip" + remedy("if it is text, " + _ENCODING_HINT)
        )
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


def _header(head: list[str], find: Find, options: TextOptions) -> _Header:
    """Return the first line that names the wanted columns. What stands above it is a title."""
    refusals: list[tuple[bool, int, str, set[str]]] = []
    for number, line in itertools.islice(enumerate(head), options.skip_rows, None):
        if not line.strip(_DELIMITERS + ' "\r\n'):
            continue
        held = sorted(filter(line.count, _DELIMITERS), key=line.count, reverse=True)
        for mark in options.delimiter or held or ",":
            names = next(csv.reader(head[number:], delimiter=mark, skipinitialspace=mark != " "))
            words = set(map(plain_name, names)) - {""}
            try:
                places = find(names)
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
            rows_above = sum(1 for _ in csv.reader(head[:number], delimiter=mark))
            return _Header(rows_above, mark, names, places)
    reason = min(refusals, key=lambda refusal: refusal[0])[2] if refusals else "it has no header"
    advice = (
        "if that is not the header, pass " + keyword("delimiter=") + " or " + keyword("skip_rows=")
    )
    raise InputError(reason + remedy(advice, " (") + aside(")"))


def csv_rows(
    file: File, find: Find, batch_rows: int, options: TextOptions, database: Any
) -> Iterator[FileBatch]:
    """Read a delimited file's cells as text. Rows with nothing in any cell are no rows."""
    head = _head(file, options.skip_rows)
    if len(head) <= MAX_TITLE_LINES and not any(map(str.strip, head)):
        return
    header = _header(head, find, options)
    every = [f"c{place}" for place in range(len(header.names))]
    wanted = sorted({*header.places.values()}) or [0]
    table = database.read_csv(
        **_source(file),
        auto_detect=False,
        header=False,
        skiprows=header.rows_above,
        sep=header.delimiter,
        quotechar='"',
        escapechar='"',
        strict_mode=True,
        columns=dict.fromkeys(every, "VARCHAR"),
    )
    table = table.filter(f"coalesce({', '.join(every)}) IS NOT NULL")
    table = table.project(", ".join(every[place] for place in wanted))
    start = -1  # the header is read as a row, so that a second one can be recognised
    for batch in _csv_batches(table, _batch_size(head, batch_rows)):
        if start < 0:
            titles, batch, start = batch.slice(0, 1), batch.slice(1), 0
            read = [plain_name(title[0].as_py() or "").strip('"') for title in titles.columns]
            if read != [plain_name(header.names[place]).strip('"') for place in wanted]:
                raise InputError(_OPEN_TITLE)
        _refuse_second_header(batch, titles, start)
        columns = {name: batch.column(every[place]) for name, place in header.places.items()}
        yield FileBatch(columns, len(batch), start)
        start += len(batch)
    if start < 0:
        raise InputError(_OPEN_TITLE)


def _csv_batches(table: Any, size: int) -> Iterator[Any]:
    try:
        yield from relation_batches(table, size)
    except (duckdb.Error, OSError) as error:
        if re.search(r"invalid state|Original Line:\s*\nExpected", str(error)):
            raise Untidy(_summary(str(error))) from None
        raise


def _refuse_second_header(batch: Any, titles: Any, start: int) -> None:
    same = pa.scalar(True)
    for cells, title in zip(batch.columns, titles.columns, strict=True):
        same = pc.and_(same, pc.equal(cells, title[0]))
        if not pc.any(same).as_py():
            return
    # Columns may be named 0 and 1, and a row may then hold just that.
    if not all(str(title[0]).isdecimal() for title in titles.columns):
        row = start + pc.index(same, True).as_py() + 1
        raise InputError(f"row {row:,} repeats the header; pass joined files one by one")


def json_rows(
    file: File, find: Find, batch_rows: int, _: TextOptions, database: Any
) -> Iterator[FileBatch]:
    """Read each wanted key's values as JSON text. A key that a row lacks is a null."""
    head = _head(file)
    if len(head) <= MAX_TITLE_LINES and not any(map(str.strip, head)):
        return
    objects = database.read_json(**_source(file), records="false", columns={"line": "JSON"})

    def keys_of(rows: Any) -> list[str]:
        return sorted(
            key for (key,) in rows.project("unnest(json_keys(line))").distinct().fetchall()
        )

    try:
        places = find(keys := keys_of(objects.limit(JSON_KEY_ROWS)))
    except NoSuchColumn:
        if not objects.limit(1).fetchall():
            return
        places = find(keys := keys_of(objects))  # writers leave out nulls, so it may come late
    wanted = {keys[place]: "JSON" for place in places.values()} or {"unused": "JSON"}
    table = database.read_json(**_source(file), records="true", columns=wanted)
    order, start = list(wanted), 0
    for batch in relation_batches(table, _batch_size(head, batch_rows)):
        columns = {name: batch.column(order.index(keys[place])) for name, place in places.items()}
        yield FileBatch(columns, len(batch), start)
        start += len(batch)
