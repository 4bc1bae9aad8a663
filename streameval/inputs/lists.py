"""Columns whose rows are lists, of any lengths, as those lengths and all the items in one run."""

import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from streameval.arrays import Ints, Mask
from streameval.inputs import frames
from streameval.inputs.frames import library_of


class Lists(NamedTuple):
    """The items are in the container that they came in. A null row has the length 0."""

    lengths: Ints
    null: Mask
    items: Any

    def owners(self) -> Ints:
        """Return the row of each item."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)


def is_null(row: Any) -> bool:
    """Tell whether a row is None, or the NaN that pandas has in its place."""
    return row is None or (type(row) is float and row != row)


def first_present(rows: Iterable[Any]) -> Any:
    """Return the first row that is not null, or else None."""
    return next(itertools.filterfalse(is_null, rows), None)


def _is_list(row: Any) -> bool:
    return isinstance(row, list | tuple | set | frozenset) or getattr(row, "ndim", 0) > 0


def python_rows(value: Any) -> Any:
    """Return the Python objects that a list, an array or a series holds, if it holds any."""
    if library_of(type(value)) == "pandas" and str(getattr(value, "dtype", "")) == "object":  # type: ignore[arg-type]
        value = np.asarray(value)
    is_array = isinstance(value, np.ndarray) and value.ndim and value.dtype.kind in "OUST"
    return value if is_array or isinstance(value, list | tuple) else None


def lists_of(value: Any) -> Lists | None:
    """Take apart any container whose rows are lists, and return None for anything else."""
    if (rows := python_rows(value)) is not None:
        return _of_rows(rows)
    library = library_of(type(value))  # type: ignore[arg-type]
    if library and (columns := frames.columns_of(value)) is not None:
        return lists_of(columns[0][1]) if len(columns) == 1 else None
    if library == "pandas":
        array = frames.unwrap_pandas(value)
        return None if library_of(type(array)) == "pandas" else lists_of(array)  # type: ignore[arg-type]
    if library == "polars" and type(getattr(value, "dtype", None)).__name__ == "List":
        null = value.is_null().to_numpy()
        lengths = np.where(null, 0, value.list.len().fill_null(0).to_numpy()).astype(np.int64)
        return Lists(lengths, null, value.filter(lengths > 0).explode()[: int(lengths.sum())])
    if library == "pyarrow" and hasattr(value, "__len__") and frames.is_arrow_list(value.type):
        import pyarrow.compute as pc

        lengths = pc.list_value_length(value).fill_null(0).to_numpy().astype(np.int64)
        return Lists(lengths, frames.arrow_nulls(value), pc.list_flatten(value))
    return None


def _of_rows(rows: Any) -> Lists | None:
    if not _is_list(first_present(rows)):
        return None
    null = np.fromiter(map(is_null, rows), bool, len(rows))
    present = list(itertools.filterfalse(is_null, rows))
    if not all(map(_is_list, present)):
        return None
    lengths = np.zeros(len(rows), np.int64)
    lengths[~null] = list(map(len, present))
    kinds = {type(row) is np.ndarray and row.ndim == 1 and row.dtype.char for row in present}
    if len(kinds) == 1 and kinds <= {*"?bBhHiIlLqQfd"}:
        return Lists(lengths, null, np.concatenate(present))
    listed = (row.tolist() if hasattr(row, "tolist") else row for row in present)
    return Lists(lengths, null, list(itertools.chain.from_iterable(listed)))
