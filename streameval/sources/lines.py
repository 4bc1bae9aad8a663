"""From lines that are candidates to rows that are queries, in bounded memory.

The lines become Arrow tables of a few plain types. Once they are sorted by query, each run of
one id is a row, and its lists are the same memory with offsets.
"""

import contextlib
import functools
import glob
from collections.abc import Generator, Iterator
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from streameval.arrays import Ints, Mask
from streameval.errors import InputError, refusal
from streameval.extras import needs_extra
from streameval.inputs.batch import Batch
from streameval.inputs.column import MAX_COLUMNS, MAX_EXACT_FLOAT, Column
from streameval.inputs.containers import open_source
from streameval.inputs.groups import as_key_dates
from streameval.inputs.needs import Role
from streameval.inputs.screening import missing_values
from streameval.inputs.times import event_times
from streameval.messages import at_row, keyword, remedy
from streameval.sources.columns import Field, quoted
from streameval.sources.frames import relation_batches
from streameval.sources.line_columns import LineChoice
from streameval.sources.pool import Advance, Chunk, Part, restated

MEMORY = "500MB"  # DuckDB's share; past it, the sort spills to disk
MAX_THREADS = 4  # each needs some of that memory
BATCH_LINES = 2**19

Tables: TypeAlias = Generator[Any, None, None]


class Lines:
    """The steps for one pass over a log."""

    def __init__(self, selection: LineChoice, skips_missing: bool) -> None:
        self._selection, self._skips_missing = selection, skips_missing
        self._titles = {field: f"c{place}" for place, field in enumerate(selection.fields)}
        self._kinds: dict[Field, str] = {}

    def tables(self, parts: Iterator[Part], advance: Advance | None) -> Tables:
        """Convert the lines as they come. A table lacks a column in which nothing is present."""
        for part in parts:
            with contextlib.closing(part):
                for chunk in part:
                    values = {field: chunk.column(field) for field in self._titles}
                    try:
                        table = self._table(values)
                    except InputError as error:
                        raise restated(error, chunk, self._selection) from None
                    if advance:
                        advance(len(table), chunk.share)
                    if len(table):
                        yield table

    def _table(self, values: dict[Field, Any]) -> Any:
        arrays = {field: self._array(field, each) for field, each in values.items()}
        if len(lengths := {len(array) for array in arrays.values()}) > 1:
            raise InputError(f"the columns have different lengths: {sorted(lengths)}")
        return pa.table(
            {self._titles[f]: each for f, each in arrays.items() if each.type != pa.null()}
        )

    def _array(self, field: Field, values: Any) -> Any:
        name = self._selection.subject_of(field)
        source = open_source(name, values)
        if len(source.shape) > 1:
            problem = "holds lists, and with " + keyword("query=") + " a line is one candidate"
            raise refusal(name, problem)
        column = source.read(0, (*source.shape, 1)[0])
        missing = missing_values(column)
        if field.role is Role.NUMBER and column.kind != "numbers" and not missing.all():
            raise refusal(name, f"holds {column.kind}; expected numbers")
        if field in self._selection.listed:
            return pa.array(np.where(missing, np.nan, column.values).astype(np.float64))
        if field in self._selection.query and missing.any() and not self._skips_missing:
            advice = remedy("pass " + keyword("missing=", '"skip"') + " to leave such lines out")
            raise refusal(name, "is missing" + at_row(missing.argmax()) + advice)
        if missing.all():
            return pa.nulls(len(missing))
        if field.role is Role.TIME and column.kind == "strings":
            column = _moments(column, missing)
        array = _plain(name, column, missing)
        kind = "numbers" if array.type in (pa.int64(), pa.float64()) else f"{array.type} values"
        if (earlier := self._kinds.setdefault(field, kind)) != kind:
            raise refusal(name, f"holds {earlier} in some lines and {kind} in others")
        return array

    def sorted(self, tables: Tables, threads: int) -> Tables:
        """Sort the lines by their query, through temporary files."""
        with needs_extra("files"):
            from streameval.sources.tables import spilling, workspace

        with contextlib.closing(tables), workspace(min(threads, MAX_THREADS)) as space:
            writers: dict[Any, Any] = {}  # batches may differ in their types
            with contextlib.ExitStack() as stack:
                for table in tables:
                    with spilling("sort"):
                        if table.schema not in writers:
                            path = space.scratch / f"{len(writers)}.parquet"
                            writer = pq.ParquetWriter(path, table.schema, use_dictionary=False)
                            writers[table.schema] = stack.enter_context(writer)
                        writers[table.schema].write_table(table)
            if not writers:
                return
            with spilling("sort"):
                space.database.execute(f"SET memory_limit = '{MEMORY}'")
                pattern = glob.escape(str(space.scratch)) + "/*.parquet"
                rows = space.database.read_parquet(
                    pattern, union_by_name=True, hive_partitioning=False
                )
                if ids := {self._titles[field] for field in self._selection.query} & {
                    *rows.columns
                }:
                    rows = rows.order(", ".join(ids))
                for batch in relation_batches(rows, BATCH_LINES):
                    yield pa.table(batch)

    def queries(self, tables: Tables) -> Part:
        """Turn sorted lines into rows. The last query of a batch waits for the rest of it."""
        waiting: list[Any] = []
        size = 0
        with contextlib.closing(tables):
            for table in tables:
                waiting.append(table)
                if (size := size + len(table)) >= BATCH_LINES:
                    lines, bounds = self._runs(waiting)
                    waiting, size = [pa.table(lines)[bounds[-2] :]], bounds[-1] - bounds[-2]
                    if len(bounds) > 2:
                        yield self._chunk(lines, bounds[:-1])
        if size:
            yield self._chunk(*self._runs(waiting))

    def _runs(self, tables: list[Any]) -> tuple[dict[str, Any], Ints]:
        """Join tables, and find where each query starts and the last ends."""
        table = pa.concat_tables(tables, promote_options="permissive")
        lines = dict.fromkeys(self._titles.values(), pa.nulls(len(table)))
        lines |= {title: table[title].combine_chunks() for title in table.column_names}
        starts = np.zeros(len(table), bool)
        for field in self._selection.query:
            ids = lines[self._titles[field]]
            starts |= _changes(ids) | _marks(ids.is_null())  # a line without an id stands alone
        bounds = np.append(np.flatnonzero(starts), len(table))
        if (too_long := np.diff(bounds) > MAX_COLUMNS).any():
            name = self._name(lines, bounds, int(too_long.argmax()))
            raise InputError(f"{name} has over {MAX_COLUMNS:,} candidates")
        return lines, bounds

    def _name(self, lines: dict[str, Any], bounds: Ints, row: int) -> str:
        return "the query with " + " and ".join(
            f"{field.name} {quoted(lines[self._titles[field]][bounds[row]].as_py())}"
            for field in self._selection.query
        )

    def _chunk(self, lines: dict[str, Any], bounds: Ints) -> Chunk:
        starts, rows = bounds[:-1], {}
        ids = (lines[self._titles[field]].take(starts) for field in self._selection.query)
        nameless = pa.array(np.logical_or.reduce([_marks(each.is_null()) for each in ids]))
        for field, title in self._titles.items():
            values = lines[title][: bounds[-1]]
            if field in self._selection.listed:
                rows[field] = pa.LargeListArray.from_arrays(bounds, values, mask=nameless)
            elif field.role is Role.TIME and values.type != pa.null():
                rows[field] = np.minimum.reduceat(values.to_numpy(zero_copy_only=False), starts)
            else:
                rows[field], varies = values.take(starts), _changes(values)
                varies[starts] = False
                if varies.any():
                    row = int(bounds.searchsorted(varies.argmax())) - 1
                    problem = f"column {field.name!r} differs among the lines of "
                    advice = "to count each part as a query, add the column to " + keyword("query=")
                    raise InputError(problem + self._name(lines, bounds, row) + remedy(advice))
        name_row = functools.partial(self._name, lines, bounds)
        return Chunk(rows.__getitem__, None, name_row=name_row)


def _moments(column: Column, missing: Mask) -> Column:
    """Read times that are written out, since their text does not sort as they do."""
    present, moments = np.flatnonzero(~missing), np.zeros(len(column), np.int64)
    moments[present] = event_times(Batch({"time": column[present]}, {}, present))
    return Column(moments.view("M8[us]"))


def _plain(name: str, column: Column, missing: Mask) -> Any:
    """Return keys, weights or times in a type that does not depend on their container."""
    values = column.values
    if column.kind == "strings":
        return pa.array(column.names, pa.string()).take(pa.array(values, mask=missing))
    if column.kind == "dates":
        return pa.array(as_key_dates(values), mask=missing)
    if column.kind != "numbers":
        raise refusal(name, f"holds {column.kind}" + remedy("beside query=, make them strings"))
    if values.dtype.kind == "f":
        values = np.where(missing, 0.0, values).astype(np.float64)
        if (too_large := np.abs(values) > MAX_EXACT_FLOAT).any() and name.startswith("query"):
            problem = "an id this large may have been rounded" + remedy("pass it as a string")
            Batch({name: column}, {}).refuse(name, too_large, problem)
        if too_large.any() or (values != np.floor(values)).any():
            return pa.array(values, mask=missing)
    return pa.array(values if values.dtype == np.uint64 else values.astype(np.int64), mask=missing)


def _marks(flags: Any) -> Mask:
    return np.asarray(flags.to_numpy(zero_copy_only=False))


def _changes(values: Any) -> Mask:
    """Mark the first value, and each that is not the one before it."""
    null = _marks(values.is_null())
    changes = np.append(True, null[1:] != null[:-1])
    if not null.all():
        changes[1:] |= _marks(pc.not_equal(values[1:], values[:-1]).fill_null(False))
    return changes
