"""What the readers of all formats share, and the reader of Parquet."""

from collections.abc import Generator, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from streameval.errors import InputError
from streameval.inputs.arguments import CHUNK_VALUES
from streameval.inputs.frames import PANDAS_RANGES
from streameval.messages import remedy
from streameval.sources.columns import KeyPath, key_paths, path_name, plain_name, positions
from streameval.sources.paths import File

PART_ROWS = 2**19  # small row groups are read together up to this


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


FileBatches: TypeAlias = Generator[FileBatch, None, None]


class Wanted(NamedTuple):
    """The columns to read from one file."""

    names: Sequence[Hashable]
    supplied: Sequence[str] = ()  # by its folders, if the file lacks them
    may_come_late: bool = True  # whether to search all of a JSON file for a key

    def among(self, own: Sequence[str]) -> dict[Hashable, int]:
        """Find the columns among the file's own, leaving out those that its folders supply."""
        taken = set(map(plain_name, own))
        supplied = [key for key in self.supplied if plain_name(key) not in taken]
        places = positions(self.names, [*own, *supplied])
        return {name: place for name, place in places.items() if place < len(own)}

    def paths(self, paths: Sequence[KeyPath]) -> dict[Hashable, KeyPath]:
        """Find the columns among those that `key_paths` lists."""
        places = self.among([path_name(path) for path in paths])
        return {name: paths[place] for name, place in places.items()}


def parquet_parts(file: File, wanted: Wanted, batch_rows: int) -> Iterator[FileBatches]:
    """Split a Parquet file at its row groups, so that threads can decode it side by side."""
    with pq.ParquetFile(file.path) as reader:
        metadata, schema = reader.metadata, reader.schema_arrow
    # Some writers leave the footer's own count at 0.
    sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
    total = sum(sizes)
    if not total and not schema.names:
        return

    def keys_in(path: KeyPath) -> Sequence[str]:
        kind = pa.struct(schema)
        for key in path:
            kind = kind.field(key).type
        return kind.names if pa.types.is_struct(kind) else []

    paths = wanted.paths(key_paths(wanted.names, keys_in))
    names = list(dict.fromkeys(path[0] for path in paths.values()))
    _know_pandas_ranges([schema.field(name) for name in names])
    leaves = [
        place
        for place, column in enumerate(metadata.schema)
        if column.path in names or column.path.partition(".")[0] in names
    ]
    text = {name for name in names if schema.field(name).type in (pa.string(), pa.large_string())}

    def read(groups: list[int], start: int) -> FileBatches:
        chunks = [metadata.row_group(group).column(leaf) for group in groups for leaf in leaves]
        width = sum(chunk.num_values for chunk in chunks) // sum(sizes[g] for g in groups)
        # Arrow cannot decode these encodings straight to dictionary codes.
        deltas = {c.path_in_schema for c in chunks if "DELTA" in "".join(c.encodings)}
        with pq.ParquetFile(
            file.path,
            metadata=metadata,
            read_dictionary=list(text - deltas),
            buffer_size=2**20,  # or a row group's whole columns are held
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit="us",  # nanoseconds wrap around outside 1677 to 2262
        ) as reader:
            size = max(1, min(batch_rows, CHUNK_VALUES // max(1, width)))
            for batch in reader.iter_batches(size, groups, names, use_threads=False):
                columns = {name: _column(batch, path) for name, path in paths.items()}
                yield FileBatch(columns, len(batch), start, len(batch) / total)
                start += len(batch)

    groups: list[int] = []
    start = stop = 0
    for group, rows in enumerate(sizes):
        if rows:
            groups.append(group)
            stop += rows
        if groups and (stop - start >= PART_ROWS or stop == total):
            yield read(groups, start)
            groups, start = [], stop


def _know_pandas_ranges(fields: Sequence[Any]) -> None:
    """Until pandas has taught Arrow its types, a column of periods reads as their numbers."""
    for field in fields:
        if (field.metadata or {}).get(b"ARROW:extension:name", b"").decode() in PANDAS_RANGES:
            try:
                import pandas  # type: ignore[import-untyped,unused-ignore]
            except ImportError:
                problem = f"column {field.name!r} holds periods or intervals, which need pandas"
                raise InputError(problem + remedy("install it")) from None
            pa.array(pandas.PeriodIndex([], freq="D").array)


def _column(batch: Any, path: KeyPath) -> Any:
    column = batch.column(path[0])
    for key in path[1:]:
        column = pc.struct_field(column, column.type.get_field_index(key))
    return column.cast(pa.string()) if column.type == pa.string_view() else column
