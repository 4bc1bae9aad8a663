"""Two tables joined on an id.

Our readers copy the wanted cells of each table, as they are, to temporary Parquet files. DuckDB
joins those within a fixed memory, so a joined cell is read, and refused, like any other.
"""

import bisect
import collections
import contextlib
import functools
import glob
import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from streameval.errors import InputError, warn
from streameval.inputs.arguments import CHUNK_ROWS, CHUNK_VALUES
from streameval.messages import keyword, message_of, remedy
from streameval.results.text import counted
from streameval.sources import cells
from streameval.sources.columns import NoSuchColumn, quoted
from streameval.sources.frames import relation_batches
from streameval.sources.tables import (
    Cells,
    Piece,
    Pieces,
    Table,
    Workspace,
    in_order,
    spilling,
    times_in_utc,
)
from streameval.sources.where import Condition

MEMORY = "800MB"  # DuckDB's share; past it, DuckDB spills to disk
MAX_THREADS = 4  # each needs some of that memory
BUCKET_ROWS = 2**22  # of both tables; DuckDB runs out of memory counting 50 million ids at once
_BETWEEN = "\x1f"  # the parts of an id of several columns
_TIME_SPELLINGS = (  # from those of one time in UTC to the shortest
    (r"^(\d{4}-\d\d-\d\d)[T ]([\d:]{8})(?:(\.\d*[1-9])0*|\.0+)?(?:Z|\+00(?::?00)?)?$", r"\1 \2\3"),
    (r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1"),
)

# Ids are counted before they are joined, since repeats would make the join quadratic.
_CENSUS = """
WITH counts AS (
    SELECT id,
        count(*) FILTER (side = 0 AND kept) AS rows0, bool_or(side = 1) AS partner0,
        count(*) FILTER (side = 1 AND kept) AS rows1, bool_or(side = 0) AS partner1
    FROM read_parquet(?, union_by_name = true, hive_partitioning = false) GROUP BY id
)
SELECT {} FROM counts
""".format(
    ", ".join(
        f"min(id) FILTER (rows{n} > 1), min(id) FILTER (rows{n} > 0 AND NOT partner{n}), "
        f"sum(rows{n}) FILTER (id IS NULL OR NOT partner{n}), sum(rows{n})"
        for n in (0, 1)
    )
)

_Bucket: TypeAlias = dict[Path, list[str]]  # for each copy, the files with these ids


class _Side:
    """One of the two tables, and its copy."""

    def __init__(self, number: int, prefix: str, table: Table) -> None:
        self.number, self.prefix, self.table = number, prefix, table
        self.names: dict[Hashable, Hashable] = {}  # from the user's name to the table's own
        # Shards may differ in format and types, so there is a copy for each layout.
        self.copies: dict[tuple[Any, ...], Path] = {}
        self.rows, self.width = 0, 1  # the width is the most values in a row
        self._starts: list[int] = []
        self._origins: list[tuple[str, int]] = []

    def parts(self, names: Sequence[Hashable]) -> Iterator[Pieces]:
        """Read some columns, under the user's names."""
        own = {name: self.names.get(name, name) for name in names}

        def renamed(part: Pieces) -> Pieces:
            for piece in in_order([part]):
                yield piece._replace(columns={n: piece.columns[own[n]] for n in names})

        return map(renamed, self.table.parts(list(dict.fromkeys(own.values())), CHUNK_ROWS))

    def copy(self, on: list[Hashable], condition: Condition | None, space: Workspace) -> None:
        """Write each row's id, position and cells, and whether it meets the condition."""
        writers = {}
        with contextlib.ExitStack() as stack:
            pieces = in_order(self.parts([*on, *self.names]))
            for piece in stack.enter_context(contextlib.closing(pieces)):
                kept = np.full(piece.size, condition is None)
                if condition:
                    kept[condition.rows_of(piece)] = True
                ids = [_id_text(piece.columns[name], space.database) for name in on]
                columns = {
                    "id": pc.binary_join_element_wise(*ids, _BETWEEN) if ids[1:] else ids[0],
                    "side": np.full(piece.size, self.number, np.int8),
                    "kept": kept,
                    f"row{self.number}": np.arange(self.rows, self.rows + piece.size),
                }
                chosen = [piece.columns[name] for name in self.names]
                layout = tuple((column.form, column.values.type) for column in chosen)
                prefix = f"c{self.number}_{[*self.copies, layout].index(layout)}_"
                columns |= {f"{prefix}{n}": column.values for n, column in enumerate(chosen)}
                batch = pa.record_batch(columns)
                if layout not in writers:
                    self.copies[layout] = path = space.scratch / f"{prefix}.parquet"
                    writer = pq.ParquetWriter(
                        path, batch.schema, use_dictionary=False, write_statistics=False
                    )
                    writers[layout] = stack.enter_context(writer)
                writers[layout].write_batch(batch)
                self.width = max(self.width, batch.nbytes // (8 * piece.size))
                self._starts.append(self.rows)
                self._origins.append(piece.place(on[0], 0))
                self.rows += piece.size

    def origin(self, position: int) -> tuple[str, int]:
        """Return the file and the row that a row of the copy came from."""
        piece = bisect.bisect_right(self._starts, position) - 1
        file, first = self._origins[piece]
        return file, first + position - self._starts[piece]


class Join:
    """The rows of two tables that share an id. Making one reads both, and checks their ids."""

    def __init__(
        self,
        tables: tuple[Table, Table],
        on: list[Hashable],
        names: Sequence[Hashable],
        condition: Condition | None,
        space: Workspace,
    ) -> None:
        self._sides = (_Side(0, "source.", tables[0]), _Side(1, "joined.", tables[1]))
        self._on, self._database = on, space.database
        times_in_utc(self._database)  # for ids that are times
        tested = condition.names if condition else []
        for side in self._sides:
            side.table.first_piece(on, may_come_late=True)
        for name in dict.fromkeys([*names, *tested]):
            self._assign(name)
        self._condition = condition  # unless one table can decide it alone
        for side in self._sides:
            own = [name for name in tested if name in side.names]
            if condition and own:
                condition.settle(side.parts(own))
            if self._condition and own == tested:
                side.copy(on, self._condition, space)
                self._condition = None
            else:
                side.copy(on, None, space)
        (threads,) = self._database.execute("SELECT current_setting('threads')").fetchone()
        self._database.execute(f"SET threads = {min(int(threads), MAX_THREADS)}")
        self._database.execute(f"SET memory_limit = '{MEMORY}'")
        self._database.execute("SET preserve_insertion_order = false")
        self._buckets = self._split()
        self._pairs = self._check_ids()

    def _split(self) -> list[_Bucket]:
        """Deal the rows of large tables out by their id, so that partners share a bucket."""
        copies = [path for side in self._sides for path in side.copies.values()]
        count = math.ceil(sum(side.rows for side in self._sides) / BUCKET_ROWS)
        self._whole = {path: [_pattern(path)] for path in copies}
        if count < 2:
            return [self._whole] * count
        buckets: collections.defaultdict[Path, _Bucket] = collections.defaultdict(dict)
        for path in copies:
            rows = self._database.read_parquet(_pattern(path), hive_partitioning=False)
            with spilling("join"):
                rows.project(f"*, hash(id) % {count} AS bucket").write_parquet(
                    str(folder := path.with_suffix("")), partition_by=["bucket"]
                )
            for bucket in folder.iterdir():
                buckets[bucket.relative_to(folder)][path] = list(map(_pattern, bucket.iterdir()))
        return list(buckets.values())

    def _assign(self, name: Hashable) -> None:
        """Find the one table that has a column."""
        if str(name).lower() in (str(each).lower() for each in self._on):
            self._sides[0].names[name] = name
            return
        for may_come_late in (False, True):
            holders: list[tuple[_Side, Hashable]] = []
            empty: list[tuple[_Side, Hashable]] = []  # which could have had any column
            problems = []
            for side in self._sides:
                for own in dict.fromkeys([name, _without(side.prefix, name)]):
                    try:
                        piece = side.table.first_piece([*self._on, own], may_come_late)
                    except NoSuchColumn as error:
                        problems.append(message_of(error).without_remedy())
                        continue
                    (holders if piece else empty).append((side, own))
                    break
            if len(holders) > 1:
                both = " or ".join(repr(f"{side.prefix}{name}") for side in self._sides)
                raise InputError(f"both tables have a column {name!r}" + remedy(f"write {both}"))
            for side, own in (holders or empty)[:1]:
                side.names[name] = own
                return
        raise NoSuchColumn(problems[0] + "; and " + problems[-1])

    def _check_ids(self) -> int:
        """Refuse a repeated id, report the rows without a partner, and estimate the pairs."""
        found: list[Any] = [None, None, 0, 0] * 2
        for bucket in self._buckets:
            files = [file for files in bucket.values() for file in files]
            with spilling("join"):
                more = self._database.execute(_CENSUS, [files]).fetchone()
            for place, value in enumerate(more):
                if value is not None:  # the least of the ids, and the sum of the counts
                    is_id = isinstance(value, str)
                    found[place] = (
                        min(found[place] or value, value) if is_id else found[place] + value
                    )
        census = list(zip(self._sides, (found[:4], found[4:]), strict=True))
        for side, (repeated, *_) in census:
            if repeated is not None:
                raise InputError(self._repeat(side, repeated))
        for side, (_, example, alone, total) in census:
            if alone:
                other = self._sides[1 - side.number].table.name
                why = "a missing id" if example is None else self._id(example)
                warn(
                    f"left out {alone:,} of {counted(total, 'row')} in {side.table.name} that "
                    f"{'has' if alone == 1 else 'have'} no partner in {other}, such as {why}"
                )
        return int(min(total - alone for _, (_, _, alone, total) in census))

    def _id(self, text: str) -> str:
        parts = zip(self._on, text.split(_BETWEEN), strict=False)
        return " with ".join(f"{name} {quoted(part)}" for name, part in parts)

    def _repeat(self, side: _Side, text: str) -> str:
        rows = self._database.execute(
            f"SELECT row{side.number} FROM read_parquet(?, union_by_name = true, "
            "hive_partitioning = false) WHERE id = ? AND kept ORDER BY 1 LIMIT 2",
            [list(map(_pattern, side.copies.values())), text],
        ).fetchall()
        origins = [side.origin(position) for (position,) in rows]
        first, second = (f"row {row + 1:,} of {file}" for file, row in origins)
        advice = "keep one row for each, or name more columns in " + keyword("on=")
        return (
            f"{self._id(text)} is repeated, at {first} and {second}, so rows would count twice"
            + remedy(advice)
        )

    def parts(self, batch_rows: int, is_ordered: bool) -> Iterator[Pieces]:
        """Yield the joined rows, in the order of the source if that matters."""
        layouts = list(itertools.product(*(side.copies for side in self._sides)))
        if is_ordered and len(layouts) > 1:
            raise InputError(
                "to keep rows in order for Rolling, the files on each side of a join "
                "need one format and the same types"
            )
        size = max(1, min(batch_rows, CHUNK_VALUES // sum(side.width for side in self._sides)))
        part = self._pieces(layouts, size, is_ordered)  # one join at a time, for the memory's sake
        yield self._condition.filtered(part) if self._condition else part

    def _pieces(self, layouts: list[tuple[Any, ...]], size: int, is_ordered: bool) -> Pieces:
        with spilling("join"), self._database.cursor() as database:
            buckets = [self._whole] if is_ordered else self._buckets
            for bucket, pair in itertools.product(buckets, layouts):
                copies = [s.copies[layout] for s, layout in zip(self._sides, pair, strict=True)]
                if not bucket.keys() >= {*copies}:
                    continue
                source, joined = (
                    database.read_parquet(bucket[copy], hive_partitioning=False)
                    .filter("kept")
                    .project("* EXCLUDE (side, kept)")
                    .set_alias(copy.stem)
                    for copy in copies
                )
                rows = source.join(joined, "id").project("* EXCLUDE (id)")
                for batch in relation_batches(rows.order("row0") if is_ordered else rows, size):
                    yield self._piece(batch, pair)

    def _piece(self, batch: Any, layouts: tuple[Any, ...]) -> Piece:
        columns = {}
        for side, layout in zip(self._sides, layouts, strict=True):
            prefix = side.copies[layout].stem
            for n, (name, (form, kind)) in enumerate(zip(side.names, layout, strict=True)):
                values = batch.column(f"{prefix}{n}")
                if isinstance(kind, pa.ExtensionType):  # which DuckDB drops
                    values = kind.wrap_array(values.cast(kind.storage_type))
                columns[name] = Cells(values, form)
        place = functools.partial(self._place, batch)
        return Piece(columns, len(batch), place, len(batch) / max(self._pairs, len(batch)))

    def _place(self, batch: Any, name: Hashable, row: int) -> tuple[str, int]:
        side = self._sides[name in self._sides[1].names]
        return side.origin(batch.column(f"row{side.number}")[row].as_py())


def _without(prefix: str, name: Hashable) -> Hashable:
    return name.removeprefix(prefix) if isinstance(name, str) else name


def _pattern(path: Path) -> str:
    return glob.escape(str(path))


def _id_text(column: Cells, database: Any) -> Any:
    """Write ids so that 7, 7.0 and "7" are one, whatever the format. "007" is another."""
    values, form = column
    if pa.types.is_integer(values.type):
        return values.cast(pa.string())
    if form == "parquet" and not cells.is_text(values.type):
        with database.cursor() as cursor:
            text = cursor.from_arrow(pa.table({"id": values})).project("id::VARCHAR")
            values = relation_batches(text, len(values)).read_all().column(0).combine_chunks()
        values = pc.if_else(pc.equal(values, "nan"), None, values)
    values = cells.words(values.cast(pa.string()), form == "json")
    if pc.any(pc.match_substring(values, ".")).as_py():
        values = pc.replace_substring_regex(values, r"^(-?\d+)\.0+$", r"\1")
    if pc.any(pc.match_substring(values, ":")).as_py():
        for pattern, plain in _TIME_SPELLINGS:
            values = pc.replace_substring_regex(values, pattern, plain)
    return values
