"""Reading the containers that users pass, a range of rows at a time.

No library is imported here unless the value in hand already comes from it.
"""

import functools
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from streameval.arrays import Array, Mask
from streameval.errors import InputError, RaggedRows, refusal
from streameval.inputs import frames
from streameval.inputs.column import MAX_COLUMNS, MAX_EXACT_FLOAT, Column, as_label, from_array
from streameval.inputs.frames import library_of as library_of
from streameval.inputs.lists import Lists, first_present, is_null, lists_of
from streameval.inputs.mappings import mapping_reader
from streameval.messages import keyword, remedy, subject

_VECTOR_FIELDS = {"type", "size", "indices", "values"}  # of Spark's MLlib


class Source(NamedTuple):
    """An argument whose shape is known and whose values are not yet converted."""

    shape: tuple[int, ...]
    read: Callable[[int, int], Column]
    is_mapping: bool = False


@dataclass(frozen=True)
class Named:
    """Columns of any containers side by side, which read as a frame's do."""

    titles: Sequence[str]
    columns: Sequence[Any]

    def __len__(self) -> int:
        return len(self.columns[0])


def open_source(name: str, value: Any) -> Source:
    """Open any supported container. A scalar has the shape () and reads as one row."""
    if isinstance(value, np.ndarray):
        return _open_array(name, value)
    library = library_of(type(value))  # type: ignore[arg-type]
    if library == "pyarrow" and hasattr(value, "as_py"):
        return open_source(name, value.as_py())
    if isinstance(value, Mapping):
        return _open_mapping(name, value)
    if isinstance(value, list | tuple) and (source := _open_records(name, value)):
        return source
    if isinstance(value, Named):
        return _open_columns(name, list(zip(value.titles, value.columns, strict=True)))
    if hasattr(type(value), "tocsr"):
        return _open_sparse(name, value.tocsr())
    if library == "torch" and hasattr(value, "detach"):
        return _open_tensor(name, value)
    if library and hasattr(value, "__len__"):
        return _open_frame(name, value, library)
    return _open_array(name, _as_array(name, value))


def read_whole(name: str, value: Any) -> Column:
    """Read all the rows of a container."""
    source = open_source(name, value)
    return source.read(0, (source.shape or (1,))[0])


def _open_sparse(name: str, matrix: Any) -> Source:
    """Make only the rows in hand dense, and indicators a byte each."""
    if matrix.dtype != bool and ((matrix.data == 1) | (matrix.data == 0)).all():
        matrix = matrix.astype(bool)
    return Source(matrix.shape, lambda start, stop: from_array(name, matrix[start:stop].toarray()))


def _open_records(name: str, rows: Any) -> Source | None:
    """Open rows that are mappings: {label: score}, or the fields of MLlib's vectors."""
    first = first_present(rows)
    if _is_entries(first) and all(is_null(row) or row == [] or _is_entries(row) for row in rows):
        return _open_records(name, [None if is_null(row) else dict(row) for row in rows])
    if not isinstance(first, Mapping):
        return None
    present = [row for row in rows if not is_null(row)]
    if not all(isinstance(row, Mapping) for row in present):
        raise refusal(name, "mixes mappings with other rows")
    if first.keys() == _VECTOR_FIELDS:
        return open_source(name, [None if is_null(row) else _dense(name, row) for row in rows])
    null = np.array(list(map(is_null, rows)))
    lengths = np.array([0 if is_null(row) else len(row) for row in rows])
    scores = [score for row in present for score in row.values()]
    return _open_entries(
        name, Lists(lengths, null, [key for row in present for key in row]), scores
    )


def _is_entries(row: Any) -> bool:
    """Tell whether a row is [(label, score), ...], which is how pandas holds a map."""
    return (
        type(row) is list
        and len(row) > 0
        and all(type(pair) is tuple and len(pair) == 2 and type(pair[0]) is str for pair in row)
        and not isinstance(row[0][1], str)
    )


def _open_entries(name: str, keys: Lists, scores: Any) -> Source:
    columns = read_whole(name, keys.items), read_whole(name, scores)
    width, read = mapping_reader(name, keys.lengths, keys.null, *columns)
    return Source((len(keys.lengths), width), read, is_mapping=True)


def _dense(name: str, vector: Mapping[str, Any]) -> Array:
    """Spread one of MLlib's vectors, whose type 0 is sparse."""
    try:
        if vector["type"]:
            return np.asarray(vector["values"], np.float64)
        values = np.zeros(min(int(vector["size"]), MAX_COLUMNS + 1))
        values[np.asarray(vector["indices"], np.int64)] = vector["values"]
    except (LookupError, TypeError, ValueError):
        raise refusal(name, "holds a malformed MLlib vector") from None
    return values


def _open_struct(name: str, value: Any, fields: dict[str, tuple[Any, Mask]]) -> Source:
    """Open MLlib's vectors, or {label: score} rows in which a null is a label left out."""
    if fields.keys() == _VECTOR_FIELDS:
        types, null = fields["type"]
        if read_whole(name, types).values[~null].all():
            return open_source(name, fields["values"][0])
        return open_source(
            name, value.to_pylist() if hasattr(value, "to_pylist") else value.to_list()
        )
    if not fields:
        raise refusal(name, "holds structs with no fields")
    given = ~np.column_stack([null for _, null in fields.values()])
    table = read_whole(name, Named(list(fields), [part for part, _ in fields.values()]))
    if table.kind != "numbers" or table.values.size != given.size:
        raise refusal(name, "has a struct that is not {label: score}")
    keys = Column(np.nonzero(given)[1], list(fields))
    scores, lengths = Column(table.values.reshape(given.shape)[given]), given.sum(axis=1)
    width, read = mapping_reader(name, lengths, lengths == 0, keys, scores)
    return Source((len(lengths), width), read, is_mapping=True)


def _open_array(name: str, array: Any) -> Source:
    if array.dtype == object and array.ndim == 1:
        if source := _open_records(name, array):
            return source
        if _has_rows(array):
            array = _as_array(name, list(array))
    rows = array if array.ndim else array.reshape(1)
    return Source(array.shape, lambda start, stop: from_array(name, rows[start:stop]))


def _has_rows(items: Iterable[Any]) -> bool:
    first = first_present(items)
    return isinstance(first, list | tuple) or (isinstance(first, np.ndarray) and first.ndim > 0)


def _as_array(name: str, value: Any) -> Any:
    is_list = isinstance(value, list | tuple)
    if is_list and value:
        if isinstance(value[0], str | bytes):
            return np.fromiter(value, object, len(value))
        if library_of(type(value[0])) == "torch":  # type: ignore[arg-type]
            value = [_listed(name, row) for row in value]
        if _has_rows(value):
            blank = [None] * len(first_present(value))
            value = [blank if is_null(row) else row for row in value]
    try:
        array = np.asarray(value)
    except (ValueError, TypeError) as error:
        problem = " has rows of different lengths, or is no array"
        raise RaggedRows(subject(name) + problem) from error
    if array.dtype == object and not array.ndim and isinstance(value, Iterable):
        raise refusal(name, f"is a {type(value).__name__}" + remedy("pass a list or a dense array"))
    # In a mixed list, NumPy would turn numbers into text, and round large integers.
    if array.dtype.kind in "US" or (is_list and _has_rounded(array, value)):
        return np.array(value, object)
    return array


def _listed(name: str, row: Any) -> Any:
    if isinstance(row, sys.modules["torch"].Tensor):
        row = _plain_tensor(name, row)
    return row.tolist() if hasattr(row, "tolist") else row


def _has_rounded(array: Array, items: Sequence[Any]) -> bool:
    if array.dtype != np.float64 or array.ndim != 1:
        return False
    large = np.flatnonzero(np.abs(array) >= MAX_EXACT_FLOAT).tolist()
    return any(isinstance(items[place], int | np.integer) for place in large)


@functools.lru_cache(maxsize=16)
def _a_key_of(name: str) -> str:
    return "a key of " + keyword(name)


def _open_mapping(name: str, scores: Mapping[Any, Any]) -> Source:
    keys = tuple(key if type(key) is str else as_label(_a_key_of(name), key) for key in scores)
    if len(set(map(type, keys))) > 1:
        raise InputError("the keys of " + keyword(name) + " mix numbers and strings")
    column = from_array(name, _as_array(name, [list(scores.values())]))
    if column.values.ndim != 2:
        raise refusal(name, "as a mapping is one row: {label: score}")
    column.keys = keys
    return Source((1, len(keys)), lambda _start, _stop: column, is_mapping=True)


def _plain_tensor(name: str, tensor: Any) -> Any:
    """Return a tensor that holds its own values. Subclasses that wrap others are refused."""
    cls, plain = type(tensor), sys.modules["torch"].Tensor
    if cls.__torch_dispatch__ is plain.__torch_dispatch__ or cls.__name__ == "FakeTensor":
        return tensor
    if cls.__name__ == "AsyncCollectiveTensor":  # what a tensor-parallel layer returns
        return tensor.trigger_wait()
    advice = "pass a plain tensor"
    if cls.__name__ == "DTensor":
        advice = "pass its full_tensor(), and give all_merge only ranks that see different rows"
    raise refusal(name, f"is a {cls.__name__}" + remedy(advice))


def _open_tensor(name: str, tensor: Any) -> Source:
    torch, tensor = sys.modules["torch"], _plain_tensor(name, tensor)
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_meta or tensor.is_complex():
        raise refusal(name, "must be a dense tensor of real numbers")
    rows = tensor.detach() if tensor.ndim else tensor.detach().reshape(1)

    def read(start: int, stop: int) -> Column:
        return Column(tensor_values(rows if stop - start == len(rows) else rows[start:stop]))

    return Source(tuple(tensor.shape), read)


def tensor_values(tensor: Any) -> Array:
    """Return a tensor's values on the host, without a copy where its device and type allow."""
    tensor = tensor.cpu()
    is_narrow = tensor.is_floating_point() and tensor.element_size() < 4
    values: Array = (tensor.float() if is_narrow else tensor).numpy(force=True)
    return values


def is_on_gpu(value: Any) -> bool:
    """Tell whether reading the value would wait for a CUDA device."""
    return library_of(type(value)) == "torch" and getattr(value, "is_cuda", False)  # type: ignore[arg-type]


def _open_frame(name: str, value: Any, library: str) -> Source:
    parts = frames.columns_of(value)
    if parts is not None:
        return _open_columns(name, parts)
    if library == "pandas":
        value = frames.unwrap_pandas(value)
        if library_of(type(value)) != "pandas":  # type: ignore[arg-type]
            return open_source(name, value)
    if (fields := frames.fields_of(value, library)) is not None:
        return _open_struct(name, value, fields)
    if library == "polars" and type(value.dtype).__name__ == "Map":
        return open_source(name, value.to_list())
    if library == "pyarrow" and (source := _open_arrow_wrapper(name, value)):
        return source
    width, reader = frames.READERS[library](name, value)
    return Source((len(value),) if width is None else (len(value), width), reader)


def _open_arrow_wrapper(name: str, array: Any) -> Source | None:
    """Open the types that wrap others: tensors, maps, and pandas' periods and intervals."""
    pa, kind = sys.modules["pyarrow"], array.type
    if getattr(kind, "extension_name", None) in frames.PANDAS_RANGES:
        return open_source(name, array.to_pandas())
    if isinstance(kind, pa.FixedShapeTensorType):
        whole = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        if len(kind.shape) > 1 and whole.null_count:
            raise refusal(name, "has a missing tensor")
        return open_source(name, whole.to_numpy_ndarray() if len(kind.shape) > 1 else whole.storage)
    if isinstance(kind, pa.MapType):
        entry = pa.struct([kind.key_field, kind.item_field])
        if entries := lists_of(array.cast(pa.list_(entry))):
            keys, scores = entries.items.flatten()
            return _open_entries(name, entries._replace(items=keys), scores)
    return None


def _open_columns(name: str, parts: Sequence[tuple[Any, Any]]) -> Source:
    sources = [open_source(name, part) for _, part in parts]
    if len(sources) == 1:
        return sources[0]
    if not sources or any(len(source.shape) != 1 for source in sources):
        raise refusal(name, "must have columns of single values")
    if len({source.shape for source in sources}) > 1:
        raise refusal(name, "has columns of different lengths")
    titles = [str(title) for title, _ in parts]
    read = functools.partial(_read_side_by_side, name, titles, sources)
    return Source((*sources[0].shape, len(sources)), read)


def _read_side_by_side(
    name: str, titles: Sequence[str], sources: Sequence[Source], start: int, stop: int
) -> Column:
    columns = [source.read(start, stop) for source in sources]
    if any(column.kind != "numbers" for column in columns):
        raise refusal(name, "has several columns, so all must hold numbers")
    absent = None
    if any(column.absent is not None for column in columns):
        present = np.zeros(stop - start, bool)
        absent = np.column_stack([present if c.absent is None else c.absent for c in columns])
    return Column(
        np.column_stack([column.values for column in columns]), absent=absent, titles=titles
    )
