"""Columns of pandas, Polars and Arrow. Strings arrive as codes, never as an object a row."""

import functools
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, TypeAlias

import numpy as np

from streameval.arrays import Mask
from streameval.errors import RaggedRows, refusal
from streameval.inputs.column import Column, from_array, from_codes
from streameval.kernels.strings import number_strings, number_views
from streameval.messages import subject

_MANY_ROWS = 4096
_LIBRARIES = {"torch", "pandas", "polars", "pyarrow"}
PANDAS_RANGES = ("pandas.period", "pandas.interval")  # as Arrow names these types

# The width of a list column (None for single values), and a reader of row ranges.
Opened: TypeAlias = tuple[int | None, Callable[[int, int], Column]]


@functools.lru_cache(maxsize=256)
def library_of(cls: type) -> str | None:
    """Name the array library that a class, or one of its bases, comes from."""
    roots = (base.__module__.partition(".")[0] for base in cls.__mro__)
    return next((root for root in roots if root in _LIBRARIES), None)


def columns_of(value: Any) -> list[tuple[Any, Any]] | None:
    """Return the named columns of a data frame or table, and None for anything else."""
    # Asked of the class, since pandas answers attributes from its own labels.
    cls = type(value)
    if hasattr(cls, "column_names"):
        return list(zip(value.column_names, value.columns, strict=True))
    if hasattr(cls, "get_columns"):
        return [(column.name, column) for column in value.get_columns()]
    if hasattr(cls, "remove_unused_levels"):  # a MultiIndex
        return [(name, value.get_level_values(place)) for place, name in enumerate(value.names)]
    return list(value.items()) if hasattr(cls, "iterrows") else None


def unwrap_pandas(series: Any) -> Any:
    """Return the NumPy or Arrow array behind a series if there is one, else its own array."""
    pandas = sys.modules["pandas"]
    array = getattr(series, "array", series)
    if isinstance(series.dtype, np.dtype):
        return np.asarray(array)
    if isinstance(series.dtype, pandas.DatetimeTZDtype):
        return np.asarray(array.tz_convert(None))
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return array.__arrow_array__()
    return array


def _open_pandas(name: str, array: Any) -> Opened:
    def read(start: int, stop: int) -> Column:
        part = array[start:stop]
        if hasattr(part.dtype, "numpy_dtype"):
            dtype = part.dtype.numpy_dtype
            return Column(part.to_numpy(dtype, na_value=dtype.type(0)), absent=part.isna())
        codes, distinct = part.factorize()
        return from_codes(name, codes, list(distinct))

    return None, read


def _common_width(name: str, shortest: int | None, longest: int | None) -> int:
    if shortest != longest:
        raise RaggedRows(
            subject(name) + f" has rows of different lengths: {shortest} and {longest}"
        )
    return 1 if longest is None else longest


def _as_rows(flat: Column, width: int, null_rows: Any) -> Column:
    """Shape the values of a list column's non-null rows, and put the null rows back."""
    if not null_rows.any():
        return flat.rearranged(lambda values: values.reshape(len(null_rows), width))
    values = np.zeros((len(null_rows), width), flat.values.dtype)
    absent = np.ones(values.shape, bool)
    values[~null_rows] = flat.values.reshape(-1, width)
    absent[~null_rows] = False if flat.absent is None else flat.absent.reshape(-1, width)
    return Column(values, flat.names, absent)


def _open_polars(name: str, series: Any) -> Opened:
    polars = sys.modules["polars"]
    if not isinstance(series.dtype, polars.List | polars.Array):
        return None, lambda start, stop: _read_polars(name, series[start:stop])
    if isinstance(series.dtype, polars.Array):
        width = series.dtype.size
    else:
        lengths = series.list.len()
        if series.null_count():  # older releases give a null row the length 0
            lengths = lengths.filter(series.is_not_null())
        width = _common_width(name, lengths.min(), lengths.max())

    def read(start: int, stop: int) -> Column:
        part = series[start:stop]
        flat = part.drop_nulls().explode()
        flat = flat[: width * (len(part) - part.null_count())]
        return _as_rows(_read_polars(name, flat), width, part.is_null().to_numpy())

    return width, read


def _read_polars(name: str, series: Any) -> Column:
    polars = sys.modules["polars"]
    dtype = series.dtype
    if isinstance(dtype, polars.String | polars.Categorical | polars.Enum):
        text = series.cast(polars.String)
        # Polars shows its memory only through Arrow, which it does not require.
        if len(text) > _MANY_ROWS and find_spec("pyarrow"):
            views = text.to_arrow(compat_level=polars.CompatLevel.newest())
            if column := _read_few_strings(views):
                return column
        # The first rows usually hold every label, which saves a pass.
        for sample in (text[:_MANY_ROWS], text):
            distinct = sample.drop_nulls().unique()
            codes = text.cast(polars.Enum(distinct), strict=False).to_physical().cast(polars.Int64)
            if codes.null_count() == text.null_count():
                break
        return from_codes(name, codes.fill_null(-1).to_numpy(), distinct.to_list())
    if series.null_count() and (dtype.is_integer() or dtype == polars.Boolean):
        return Column(
            series.fill_null(strategy="zero").to_numpy(), None, series.is_null().to_numpy()
        )
    if dtype.is_nested():
        raise refusal(name, f"holds {dtype} values; expected numbers or strings")
    return from_array(name, series.to_numpy())


def is_arrow_list(kind: Any) -> bool:
    """Tell whether an Arrow type is one of the five kinds of list."""
    pa = sys.modules["pyarrow"]
    lists = pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType
    return type(kind) in (*lists, pa.LargeListViewType)


def arrow_nulls(array: Any) -> Mask:
    """Mark the nulls of an Arrow array."""
    return np.asarray(array.is_null().to_numpy(zero_copy_only=False))


def fields_of(value: Any, library: str) -> dict[str, tuple[Any, Mask]] | None:
    """Return each field of a struct column with its nulls, and None for any other column."""
    if library == "polars" and type(value.dtype).__name__ == "Struct":
        return {part.name: (part, part.is_null().to_numpy()) for part in value.struct.unnest()}
    if library == "pyarrow" and sys.modules["pyarrow"].types.is_struct(value.type):
        parts = zip(value.type, value.flatten(), strict=True)
        return {field.name: (part, arrow_nulls(part)) for field, part in parts}
    return None


def _open_arrow(name: str, array: Any) -> Opened:
    import pyarrow as pa
    import pyarrow.compute as pc

    def rows(start: int, stop: int) -> Any:
        part = array.slice(start, stop - start)
        if isinstance(part, pa.ChunkedArray):
            return part.chunk(0) if part.num_chunks == 1 else part.combine_chunks()
        return part

    if not is_arrow_list(array.type):
        return None, lambda start, stop: _read_arrow(name, rows(start, stop))
    lengths = pc.min_max(pc.list_value_length(array)).as_py()
    width = _common_width(name, lengths["min"], lengths["max"])

    def read(start: int, stop: int) -> Column:
        part = rows(start, stop)
        return _as_rows(_read_arrow(name, part.flatten()), width, arrow_nulls(part))

    return width, read


def _read_few_strings(array: Any) -> Column | None:
    """Code an Arrow array's labels several times as fast as Arrow does, if few are distinct."""
    pa = sys.modules["pyarrow"]
    if array.null_count:
        return None
    start, stop = array.offset, array.offset + len(array)
    _, places, *data = array.buffers()
    if array.type == pa.string_view():
        codes, firsts = number_views(np.frombuffer(places, np.int64, 2 * stop)[2 * start :])
    else:
        offsets = np.frombuffer(
            places, np.int32 if array.type == pa.string() else np.int64, stop + 1
        )
        codes, firsts = number_strings(
            offsets[start:].astype(np.int64), np.frombuffer(data[0] or b"", np.uint8)
        )
    names = [array[row].as_py() for row in firsts.tolist()]
    return Column(codes, names) if 0 < len(names) == len(set(names)) else None


def _read_arrow(name: str, array: Any) -> Column:
    pa = sys.modules["pyarrow"]
    kind = array.type
    is_text = kind in (pa.string(), pa.large_string(), pa.string_view())
    if is_text and len(array) > _MANY_ROWS and (column := _read_few_strings(array)):
        return column
    if pa.types.is_dictionary(kind) and len(array.dictionary) > len(array):
        values = array.dictionary
        if values.type == pa.string_view():  # Arrow cannot take from views
            values = values.cast(pa.large_string())
        return _read_arrow(name, values.take(array.indices))
    if pa.types.is_dictionary(kind) or is_text or kind in (pa.binary(), pa.large_binary()):
        coded = array.dictionary_encode()
        codes = coded.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        return from_codes(name, codes, coded.dictionary.to_pylist())
    if array.null_count and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        values = array.fill_null(pa.scalar(0).cast(kind)).to_numpy(zero_copy_only=False)
        return Column(values, absent=arrow_nulls(array))
    return from_array(name, array.to_numpy(zero_copy_only=False))


READERS = {"pandas": _open_pandas, "polars": _open_polars, "pyarrow": _open_arrow}
