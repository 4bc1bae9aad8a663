"""Counting pairs of integers.

A cell is a row (first, second, number of rows). Weighted cells have a row
(weight, rest) in a parallel array, which is empty when there are no weights.
"""

from typing import Any

import numpy as np

from streameval.arrays import Array, Floats, Ints
from streameval.kernels.compiler import (
    FLOAT_TABLE,
    FLOATS,
    INT,
    INT_TABLE,
    INTS,
    WRITABLE_FLOAT_TABLE,
    WRITABLE_INT_TABLE,
    WRITABLE_INTS,
    kernel,
    subroutine,
)
from streameval.kernels.floats import add_at, add_compensated
from streameval.kernels.memory import prefetch

VACANT = -1
_BLOCK = 1024
_PEEK = 512
_MAX_SQUARE_BITS = 8
_SPREAD_BITS = 3
_RECENT = 1024
_ROWS_TO_SPREAD = 64  # for each spot; with fewer, clearing the tallies costs more than they save


@subroutine
def _hash(first: int, second: int) -> Any:
    mixed = np.uint64(first) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32)) ^ np.uint64(second)) * np.uint64(0xD6E8FEB86659FD93)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return np.int64(mixed ^ (mixed >> np.uint64(32)))


@subroutine
def _guess_square(first: Ints, second: Ints) -> tuple[int, int]:
    """Return the origin and log2(side) of a square that holds the first pairs."""
    low = high = first[0]
    for i in range(min(first.size, _PEEK)):
        low, high = min(low, first[i], second[i]), max(high, first[i], second[i])
    if 0 < low < 16:
        low = 0
    span = np.uint64(high) - np.uint64(low)
    bits = 4 if first.size > _PEEK else 0  # room for labels that the peek missed
    while bits < _MAX_SQUARE_BITS and 4**bits < first.size and span >> np.uint64(bits):
        bits += 1
    return low, bits


@subroutine
def _locate(spots: Array, first: Ints, second: Ints, origin: Any, bits: int, spread: int) -> int:
    """Write each pair's spot in the square, or the spare one after it. Count those outside.

    A spot has 2**spread tallies, which consecutive rows take in turn.
    """
    shift, outside = np.uint64(bits), 0
    spare = np.uint64(1 << 2 * bits)
    for i in range(first.size):
        a, b = np.uint64(first[i]) - origin, np.uint64(second[i]) - origin
        beyond = (a | b) >> shift
        spot = spare if beyond else (a << shift) | b
        spots[i] = (spot << np.uint64(spread)) | np.uint64(i & ((1 << spread) - 1))
        outside += beyond != 0
    return outside


@kernel(INTS, INTS, FLOATS)
def count_pairs(first: Ints, second: Ints, weight: Floats) -> tuple[Ints, Floats]:
    """Reduce at least one row to cells. A pair outside a dense square may have several."""
    weighted = weight.size > 0
    low, bits = _guess_square(first, second)
    origin, area = np.uint64(low), 1 << 2 * bits
    # Most rows fall in a few cells, where with one tally each addition would wait for the last.
    spread = _SPREAD_BITS if first.size >= _ROWS_TO_SPREAD * area else 0
    rows = np.empty((area + 1) << spread, np.int64)
    sums = np.empty(2 * rows.size * weighted)
    for tally in range(rows.size):
        rows[tally] = 0
        if weighted:
            sums[2 * tally] = sums[2 * tally + 1] = 0.0
    cells = np.empty((first.size, 3), np.int64)
    weights = np.empty((weight.size, 2))
    spots = np.empty(_BLOCK, np.uint64)
    recent = np.empty(_RECENT, np.int64)  # by hash, the last cell of a pair outside the square
    for mark in range(_RECENT):
        recent[mark] = first.size
    size = 0
    for start in range(0, first.size, _BLOCK):
        a, b = first[start : start + _BLOCK], second[start : start + _BLOCK]
        amounts = weight[start : start + _BLOCK]
        outside = _locate(spots, a, b, origin, bits, spread)
        # Where the square misses often, a branch on it would be mispredicted as often.
        is_scattered = not weighted and 4 * outside > a.size
        if outside:
            for i in range(a.size):
                if is_scattered or spots[i] >= area << spread:
                    mark = _hash(a[i], b[i]) & (_RECENT - 1)
                    cell = np.uint64(recent[mark])
                    if cell < np.uint64(size) and cells[cell, 0] == a[i] and cells[cell, 1] == b[i]:
                        cells[cell, 2] += 1
                        continue
                    if not weighted:
                        recent[mark] = size
                    cells[size, 0], cells[size, 1], cells[size, 2] = a[i], b[i], 1
                    if weighted:
                        weights[size, 0], weights[size, 1] = amounts[i], 0.0
                    size += 1
        for i in range(0 if is_scattered else a.size):
            prefetch(a, i + _BLOCK)
            prefetch(b, i + _BLOCK)
            at = spots[i]
            rows[at] += 1
            if weighted:
                add_at(sums, at << np.uint64(1), np.uint64(1), amounts[i])
    for spot in range(area):
        count, total, rest = 0, 0.0, 0.0
        for tally in range(spot << spread, (spot + 1) << spread):
            count += rows[tally]
            if weighted and rows[tally]:
                total, rest = add_compensated(total, rest, sums[2 * tally], sums[2 * tally + 1])
        if count:
            cells[size, 0] = np.uint64(spot >> bits) + origin
            cells[size, 1] = np.uint64(spot & ((1 << bits) - 1)) + origin
            cells[size, 2] = count
            if weighted:
                weights[size, 0], weights[size, 1] = total, rest
            size += 1
    return cells[:size], weights[:size]


@kernel(WRITABLE_INT_TABLE, WRITABLE_INTS, INT_TABLE)
def claim_slots(table: Ints, room: Ints, cells: Ints) -> Ints:
    """Return each cell's slot in an open-addressed table, or fewer if `room[0]` runs out.

    The table's length is a power of two. A new cell gets a slot with no rows.
    """
    mask, slots = len(table) - 1, np.empty(len(cells), np.int64)
    for i in range(len(cells)):
        first, second = cells[i, 0], cells[i, 1]
        slot = _hash(first, second) & mask
        while table[slot, 2] != VACANT and (table[slot, 0] != first or table[slot, 1] != second):
            slot = (slot + 1) & mask
        if table[slot, 2] == VACANT:
            if room[0] == 0:
                return slots[:i]
            room[0] -= 1
            table[slot, 0], table[slot, 1], table[slot, 2] = first, second, 0
        slots[i] = slot
    return slots


@kernel(WRITABLE_INT_TABLE, WRITABLE_FLOAT_TABLE, INTS, INT_TABLE, FLOAT_TABLE, INT)
def add_cells(
    table: Ints, table_weights: Floats, slots: Ints, cells: Ints, weights: Floats, sign: int
) -> None:
    """Add cells to their slots. The table has weights if the cells do."""
    for i in range(len(cells)):
        slot, rows = slots[i], cells[i, 2]
        table[slot, 2] += sign * rows
        if len(table_weights):
            weight, rest = (weights[i, 0], weights[i, 1]) if len(weights) else (float(rows), 0.0)
            table_weights[slot, 0], table_weights[slot, 1] = add_compensated(
                table_weights[slot, 0], table_weights[slot, 1], sign * weight, sign * rest
            )
