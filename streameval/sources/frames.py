"""Data frames, query results and streams of batches, as chunks."""

import functools
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from streameval.errors import InputError, located
from streameval.extras import needs_extra
from streameval.inputs.frames import columns_of
from streameval.messages import message_of
from streameval.sources.columns import (
    ColumnChoice,
    Field,
    KeyPath,
    key_paths,
    leads_to,
    path_name,
    plain_name,
    positions,
)
from streameval.sources.pool import Chunk, Part, rows_in


def comes_from(value: Any, *packages: str) -> bool:
    """Tell whether a value's class, or a base of it, belongs to one of these packages."""
    return any(cls.__module__.partition(".")[0] in packages for cls in type(value).__mro__)


def _named_columns(batch: Any) -> list[tuple[Any, Any]] | None:
    if isinstance(batch, Mapping):
        return list(batch.items())
    if isinstance(batch, np.ndarray) and batch.dtype.names:
        return [(name, batch[name]) for name in batch.dtype.names]
    is_frame = comes_from(batch, "pandas", "polars", "pyarrow") and hasattr(batch, "__len__")
    return columns_of(batch) if is_frame else None


def _selected(batch: Any, selection: ColumnChoice) -> dict[Hashable, Any]:
    named = _named_columns(batch)
    if named is None:
        raise InputError(
            f"a batch is a data frame, an Arrow batch or a dict of columns, "
            f"not a {type(batch).__name__}"
        )
    columns: list[Any] = [column for _, column in named]
    found = {(name,): column for name, column in named}

    def keys_in(path: KeyPath) -> list[Any]:
        inner = _nested(found[path]) if path else {}
        found.update({(*path, key): column for key, column in inner.items()})
        columns.extend(inner.values())
        return list(inner) if path else [name for name, _ in named]

    places = positions(selection.names, map(path_name, key_paths(selection.names, keys_in)))
    return {name: columns[place] for name, place in places.items()}


def _nested(column: Any) -> dict[Any, Any]:
    """Return the columns inside a column of structs or dicts."""
    if comes_from(column, "pyarrow"):
        names = getattr(column.type, "names", ())
        return dict(zip(names, column.flatten(), strict=True)) if names else {}
    if comes_from(column, "polars"):
        fields = getattr(column.dtype, "fields", ())
        return {field.name: column.struct[place] for place, field in enumerate(fields)}
    items = [column] if isinstance(column, Mapping) else column if np.iterable(column) else ()
    rows = [row if isinstance(row, Mapping) else {} for row in items]
    keys = dict.fromkeys(key for row in rows for key in row)
    return {key: [row.get(key) for row in rows] for key in keys}


def needed(selection: ColumnChoice, available: Iterable[Any]) -> list[Any]:
    """Return the source's own names for the selected columns, or those that they lie inside."""
    names = list(available)
    taken = set(map(plain_name, names))
    outer = (
        name if plain_name(name) in taken else next((n for n in names if leads_to(n, name)), name)
        for name in selection.names
    )
    return [names[place] for place in dict.fromkeys(positions(outer, names).values())]


def _picker(columns: dict[Hashable, Any], rows: slice | None = None) -> Callable[[Field], Any]:
    def column(field: Field) -> Any:
        whole = columns[field.name]
        return whole if rows is None else getattr(whole, "iloc", whole)[rows]

    return column


def table_chunks(table: Any, selection: ColumnChoice, first_row: int | None = 0) -> Part:
    """Cut a table that is in memory into chunks, without copying it."""
    columns = _selected(table, selection)
    lengths = {name: rows_in(column) for name, column in columns.items()}
    size = max(lengths.values())
    if size <= selection.batch_rows:
        yield Chunk(_picker(columns), first_row, share=1.0)
        return
    if min(lengths.values()) < size:
        raise InputError(message_of(f"the columns have different lengths: {lengths}"))
    for start in range(0, size, selection.batch_rows):
        stop = min(start + selection.batch_rows, size)
        number = None if first_row is None else first_row + start
        yield Chunk(_picker(columns, slice(start, stop)), number, share=(stop - start) / size)


def stream_chunks(batches: Iterable[Any], selection: ColumnChoice) -> Part:
    """Take the batches of a stream as they come."""
    start = 0
    for number, batch in enumerate(batches):
        try:
            columns = _selected(batch, selection)
        except InputError as error:
            raise located(f"batch {number:,}", error) from None
        yield Chunk(_picker(columns), start)
        start += rows_in(next(iter(columns.values())))


def relation_batches(relation: Any, rows: int) -> Any:
    """Stream a DuckDB relation as Arrow batches. Before 1.5, the method has another name."""
    is_recent = hasattr(type(relation), "to_arrow_reader")
    return (relation.to_arrow_reader if is_recent else relation.fetch_arrow_reader)(rows)


def open_frame(source: Any, selection: ColumnChoice) -> Part | None:
    """Return the chunks of a table, query or Arrow stream, which any thread may read."""
    rows = selection.batch_rows
    chunks = functools.partial(stream_chunks, selection=selection)
    if comes_from(source, "polars") and hasattr(type(source), "collect"):
        column = __import__("polars").nth  # by position, as a name could be taken for a pattern
        own = source.collect_schema().names()
        query = source.select(column(sorted(map(own.index, needed(selection, own)))))
        if not hasattr(type(query), "collect_batches"):  # older releases cannot stream to Python
            return table_chunks(query.collect(), selection)
        return chunks(query.collect_batches(chunk_size=rows))
    if comes_from(source, "duckdb", "_duckdb") and hasattr(type(source), "project"):
        names = ('"' + name.replace('"', '""') + '"' for name in needed(selection, source.columns))
        return chunks(relation_batches(source.project(", ".join(names)), rows))
    if comes_from(source, "pyarrow") and hasattr(type(source), "scanner"):
        names_read = needed(selection, source.schema.names)
        return chunks(source.to_batches(columns=names_read, batch_size=rows))
    if _named_columns(source) is not None:
        return table_chunks(source, selection)
    if hasattr(type(source), "__arrow_c_stream__") and not hasattr(type(source), "dtype"):
        with needs_extra("files"):
            import pyarrow as pa
        reader = pa.RecordBatchReader.from_stream(source)
        needed(selection, reader.schema.names)
        return chunks(reader)
    return None
