"""Per-class scores, a tile at a time: a few rows, widened and turned so that a class is a line.

Work along a row must go from left to right to keep its bits, and rows are often short. In a
tile, one instruction serves the same class of several rows, and every pass stays in cache.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from streameval.arrays import Array, Floats, Ints
from streameval.kernels.compiler import (
    FLOAT_TABLE,
    INTS,
    WRITABLE_FLOAT_TABLE,
    kernel,
    subroutine,
)
from streameval.kernels.floats import two_sum
from streameval.kernels.forecasts import squared_gap
from streameval.kernels.memory import prefetch, wide_vectors

SINGLE_TABLE = types.Array(types.float32, 2, "C", readonly=True)

_TILE_VALUES = 2**15
_BAND = 512  # rows whose running results stay in the first cache
_LEAST_ROWS = 32  # enough to fill the vector loops
_STRIP = 8  # rows that are turned together, so that each write fills a line of the cache
_WIDE = 32  # classes, from which NumPy's own argmax is faster
_FEW_ROWS = 512  # and below these


@subroutine
def _turn(tile: Floats, scores: Array) -> None:
    width, size = tile.shape
    whole, ahead = size - size % _STRIP, max(_STRIP * width, 1024)
    for first in range(0, whole, _STRIP):
        for column in range(width):
            prefetch(scores, first * width + column * _STRIP + ahead)
            for row in range(_STRIP):
                tile[column, np.uint64(first + row)] = scores[np.uint64(first + row), column]
    for row in range(whole, size):
        for column in range(width):
            tile[column, row] = scores[row, column]


@kernel(WRITABLE_FLOAT_TABLE, SINGLE_TABLE)
def _turn_singles(tile: Floats, scores: Array) -> None:
    _turn(tile, scores)


@kernel(WRITABLE_FLOAT_TABLE, FLOAT_TABLE)
def _turn_doubles(tile: Floats, scores: Array) -> None:
    _turn(tile, scores)


def tile_of(scores: Array) -> Floats:
    """Return a new tile, of shape (classes, rows)."""
    tile = np.empty(scores.shape[::-1])
    if not scores.flags.c_contiguous or scores.dtype not in (np.float32, np.float64):
        tile[:] = scores.T
    else:
        (_turn_singles if scores.itemsize == 4 else _turn_doubles)(tile, scores)
    return tile


def by_column(table: Floats) -> Floats:
    """Return the same table with each column contiguous, which may be the table itself."""
    return table if table.flags.f_contiguous else tile_of(table).T


def by_tiles(measure: Callable[..., tuple[Array, ...]], scores: Array, *others: Array) -> Any:
    """Measure as many rows at a time as make a good tile, and join each of the measures."""
    step = max(1, _TILE_VALUES // (_LEAST_ROWS * max(1, scores.shape[1]))) * _LEAST_ROWS
    step = step + _STRIP * (step % 256 == 0)  # lines a power of two apart would share a cache set
    if len(scores) <= step:
        return measure(scores, *others)
    parts = [
        measure(*[array[start : start + step] for array in (scores, *others)])
        for start in range(0, len(scores), step)
    ]
    return [np.concatenate(part) for part in zip(*parts, strict=True)]


@kernel(FLOAT_TABLE)
def highest(tile: Floats) -> tuple[Ints, Floats]:
    """Return the first class that has each row's highest score, and that score."""
    best, top = np.empty(tile.shape[1], np.int64), np.empty(tile.shape[1])
    wide_vectors()
    for first in range(0, top.size, _BAND):
        places, tops = best[first : first + _BAND], top[first : first + _BAND]
        for row in range(tops.size):
            places[row], tops[row] = 0, -np.inf
        for column in range(len(tile)):
            for row in range(tops.size):
                score, so_far = tile[column, np.uint64(first + row)], tops[row]
                places[row] = max(places[row], column * (score > so_far))
                tops[row] = max(so_far, score)
    return best, top


def first_highest(scores: Array) -> Ints:
    """Return the argmax of each row of scores, none of which is NaN."""
    if scores.shape[1] >= _WIDE or len(scores) < _FEW_ROWS or scores.dtype.kind != "f":
        return np.asarray(scores.argmax(axis=1), np.int64)
    best: Ints = by_tiles(lambda part: highest(tile_of(part))[:1], scores)[0]
    return best


@kernel(FLOAT_TABLE)
def totals(tile: Floats) -> Floats:
    """Add each row's values in the order of the classes, with the bits of `row_sums`."""
    sums, rests = np.empty(tile.shape[1]), np.empty(_BAND)
    wide_vectors()
    for first in range(0, sums.size, _BAND):
        band = sums[first : first + _BAND]
        for row in range(band.size):
            band[row] = rests[row] = 0.0
        for column in range(len(tile)):
            for row in range(band.size):
                band[row], lost = two_sum(band[row], tile[column, np.uint64(first + row)])
                rests[row] += lost
        for row in range(band.size):
            band[row] += rests[row]
    return sums


def spots(columns: Ints) -> Ints:
    """Return where one class of each row lies in a flattened tile."""
    return columns * len(columns) + np.arange(len(columns))


@kernel(WRITABLE_FLOAT_TABLE, INTS)
def square_gaps(tile: Floats, truth: Ints) -> None:
    """Turn probabilities into their squared distances from what happened."""
    for column in range(len(tile)):
        for row in range(truth.size):
            tile[column, row] = squared_gap(tile[column, row], truth[row] == column)
