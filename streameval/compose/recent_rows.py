"""The raw rows that a rolling window keeps, oldest first."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from streameval.inputs.batch import Batch
from streameval.inputs.column import Column, as_label
from streameval.inputs.groups import as_key_dates
from streameval.inputs.needs import is_key
from streameval.inputs.ranges import load_range, range_kind
from streameval.inputs.screening import missing_values
from streameval.storage import fields
from streameval.storage.fields import Tree

Columns = dict[str, Column]

_SMALL_PIECE = 1024
_DATE_UNITS = ("D", "us")


def _length(piece: Columns) -> int:
    return len(next(iter(piece.values())))


def _sliced(piece: Columns, rows: slice) -> Columns:
    return {name: column[rows] for name, column in piece.items()}


def _owned(column: Column) -> Column:
    """Copy a column, keeping only the names that it uses."""
    absent = None if column.absent is None else column.absent.copy()
    if column.names is None:
        values = as_key_dates(column.values) if column.kind == "dates" else column.values.copy()
        return Column(values, None, absent, column.keys)
    used, codes = np.unique(column.values, return_inverse=True)
    return Column(codes, [column.names[code] for code in used.tolist()], absent)


def _layout_of(piece: Columns) -> list[Any]:
    """Return what pieces must share to be joined without changing a value."""
    return [
        (name, column.names is None, column.values.dtype, column.values.shape[1:], column.keys)
        for name, column in piece.items()
    ]


def _join_columns(columns: Sequence[Column]) -> Column:
    absent = None
    if any(column.absent is not None for column in columns):
        absent = np.concatenate([missing_values(column) for column in columns])
    if columns[0].names is None:
        return Column(
            np.concatenate([column.values for column in columns]), None, absent, columns[0].keys
        )
    names = sorted({name for column in columns for name in column.names or ()})
    position = {name: code for code, name in enumerate(names)}
    codes = [
        np.array([position[name] for name in column.names or ()])[column.values]
        for column in columns
    ]
    return Column(np.concatenate(codes), names, absent)


def _join(pieces: Sequence[Columns]) -> Columns:
    return {name: _join_columns([piece[name] for piece in pieces]) for name in pieces[0]}


class RecentRows:
    """A queue of rows in pieces. Pieces are never changed, so copies can share them."""

    __slots__ = ("count", "pieces")

    def __init__(self) -> None:
        self.pieces: deque[Columns] = deque()
        self.count = 0

    def copy(self) -> "RecentRows":
        """Return a queue of the same rows."""
        twin = RecentRows()
        twin.pieces, twin.count = self.pieces.copy(), self.count
        return twin

    def append(self, piece: Columns) -> None:
        """Add a copy of the rows. Small pieces join, as digits carry in binary counting."""
        piece = {name: _owned(column) for name, column in piece.items()}
        self.count += _length(piece)
        while (
            self.pieces
            and _length(self.pieces[-1]) <= _length(piece) < _SMALL_PIECE
            and _layout_of(self.pieces[-1]) == _layout_of(piece)
        ):
            piece = _join([self.pieces.pop(), piece])
        self.pieces.append(piece)

    def trim(self, size: int) -> Iterator[Batch]:
        """Remove and yield the oldest rows, until at most `size` are left."""
        while self.count > size:
            piece, excess = self.pieces.popleft(), self.count - size
            if _length(piece) > excess:
                self.pieces.appendleft(_sliced(piece, slice(excess, None)))
                piece = _sliced(piece, slice(excess))
            self.count -= _length(piece)
            yield Batch(piece, {})

    def batches(self) -> Iterator[Batch]:
        """Yield all rows, in as few batches as their forms allow."""
        for _, run in groupby(self.pieces, _layout_of):
            yield Batch(_join(list(run)), {})

    def dump(self) -> list[Tree]:
        """Return the rows in a form that does not depend on how they were batched."""
        pieces = [_canonical(piece) for piece in self.pieces]
        return [_dump_run(list(run)) for _, run in groupby(pieces, _run_key)]


def _canonical(piece: Columns) -> Columns:
    weight = piece.get("sample_weight") or Column(np.ones(_length(piece)))
    return {**piece, "sample_weight": weight}


def _run_key(piece: Columns) -> list[Any]:
    """Only key columns can change kind, and only where every key is missing."""
    return sorted(
        (name, column.values.shape[1:], column.keys, _kind(name, column))
        for name, column in piece.items()
    )


def _kind(name: str, column: Column) -> str:
    return "" if is_key(name) else column.kind


def _dump_run(pieces: list[Columns]) -> Tree:
    tree = {name: _dump_column([piece[name] for piece in pieces]) for name in pieces[0]}
    if (tree["sample_weight"]["values"] == 1).all():
        del tree["sample_weight"]
    return tree


def _dump_column(columns: list[Column]) -> Tree:
    missing = [missing_values(column) for column in columns]
    present = [
        _owned(column if marks.ndim > 1 else column[~marks])
        for column, marks in zip(columns, missing, strict=True)
        if not marks.size or not marks.all()
    ]
    if all(_is_whole(column.values) for column in present):
        present = [
            Column(column.values.astype(np.int64), column.names, None, column.keys)
            for column in present
        ]
    joined = _join_columns(present) if present else Column(np.empty(0))
    tree: Tree = {"values": joined.values}
    if joined.kind == "dates":
        tree = {
            "values": joined.values.view(np.int64),
            "unit": np.datetime_data(joined.values.dtype)[0],
        }
    optional = {"names": joined.names, "keys": joined.keys}
    tree |= {name: list(value) for name, value in optional.items() if value is not None}
    if joined.names and (kind := range_kind(joined.names[0])):
        tree |= {"ranges": list(map(str, tree.pop("names"))), "of": kind}
    if any(marks.any() for marks in missing):
        tree["missing"] = np.concatenate(missing)
    return tree


def _is_whole(values: Any) -> bool:
    """Tell whether int64 holds the values, which a join of mixed types might round."""
    if values.dtype.kind in "bi":
        return True
    if values.dtype.kind == "M":
        return False
    return bool(
        ((np.floor(values) == values) & (np.abs(values.astype(np.float64)) < 2.0**63)).all()
    )


def load_column(tree: Any) -> Column:
    """Rebuild one dumped column. Its values are still to be checked as any input is."""
    values = fields.field(tree, "values", np.ndarray).copy()
    column = Column(values)
    if "names" in tree or "ranges" in tree:
        if "names" in tree:
            names = fields.strings(tree, "names")
        else:
            names = [load_range(t, tree.get("of")) for t in fields.field(tree, "ranges", list)]
        column = Column(fields.integers(tree, "values"), names)
        in_range = (column.values >= 0) & (column.values < len(names))
        fields.require(in_range.all() and names, "a label has no name")
    elif "unit" in tree:
        fields.require(fields.field(tree, "unit", str) in _DATE_UNITS, "a date's unit is unknown")
        column = Column(fields.integers(tree, "values").view(f"M8[{tree['unit']}]"))
    elif "keys" in tree:
        column.keys = tuple(as_label("a key", key) for key in fields.field(tree, "keys", list))
        distinct = (
            len(set(column.keys)) == len(column.keys) and len(set(map(type, column.keys))) <= 1
        )
        fields.require(distinct and values.shape[1:] == (len(column.keys),), "the keys are wrong")
    else:
        fields.require(values.ndim == 1 or values.shape[1] > 1, "a column has the wrong shape")
    if "missing" in tree:
        missing = fields.integers(tree, "missing") != 0
        fields.require(
            values.shape == (np.count_nonzero(~missing),), "the missing marks do not fit"
        )
        filled = np.zeros(len(missing), column.values.dtype)
        filled[~missing] = column.values
        column = Column(filled, column.names, missing)
    return column
