"""Tallying rows by every pair of columns, and weighing the evidence against each block of cells.

A tally has four lanes: rows, exposure, excess loss and its square. The evidence is r², of which
exp(-r²/2) bounds the chance. For a ranking the lanes are the squared weight, the weight, and the
weighted score and its square, in a layer for each class.
"""

import math
from typing import Any

import numpy as np
from numba import types

from streameval.arrays import Array, Floats, Ints
from streameval.kernels.compiler import (
    FLOAT,
    FLOAT_TABLE,
    FLOATS,
    INT,
    INT_TABLE,
    INTS,
    WRITABLE_FLOAT_TABLE,
    kernel,
    subroutine,
)
from streameval.kernels.memory import add_four, prefetch

LANES = 4
ROWS, EXPOSURE, EXCESS, SQUARES = range(LANES)
FEWEST_ROWS = 10
FEWEST_OF_A_CLASS = 5

_BLOCK = 2**13  # rows whose lanes stay in cache while every table takes them
_AHEAD = 16  # rows whose cells are being fetched
_PRIOR_ROWS = 8  # of all rows' variance, which steady that of a small segment
_CODES = types.Array(types.uint16, 1, "C")
_CODE_TABLE = types.Array(types.uint16, 2, "C", readonly=True)
_CORNERS = types.Array(types.float64, 4, "C", readonly=True)


@kernel(_CODES, FLOATS, FLOATS, INT)
def count_edges(out: Array, values: Floats, edges: Floats, missing: int) -> None:
    """Write how many of the sorted edges each value reaches, or `missing` for NaN."""
    counts = np.empty(1024, np.int64)
    for start in range(0, values.size, 1024):
        part = values[start : start + 1024]
        counts[:] = 0
        # A binary search of all the values in step, which has no branch to mispredict.
        left = edges.size + 1
        while left > 1:
            half = left // 2
            for row in range(part.size):
                counts[row] += half * (edges[np.uint64(counts[row] + half - 1)] <= part[row])
            left -= half
        own = out[start : start + 1024]
        for row in range(part.size):
            own[row] = counts[row] if part[row] == part[row] else missing


@kernel(WRITABLE_FLOAT_TABLE, INT_TABLE, _CODE_TABLE, INTS, INT, FLOAT_TABLE)
def tally(
    cells: Floats, tables: Ints, codes: Array, layer: Ints, layers: int, rows: Floats
) -> None:
    """Add each row's lanes to its cell of every table.

    A table is its two columns, the number of codes in the second, and its first cell.
    """
    size, flat = codes.shape[1], cells.reshape(-1)
    block = min(size, _BLOCK * layers)  # a large table repays being fetched only with many rows
    lanes, places = np.empty(block * LANES), np.zeros(block + _AHEAD, np.int64)
    for start in range(0, size, block):
        stop = min(start + block, size)
        for row in range(stop - start):
            for lane in range(LANES):
                lanes[LANES * row + lane] = rows[lane, start + row]
        own_layer = layer[start:stop]
        for table in range(tables.shape[0]):
            first, second = codes[tables[table, 0], start:stop], codes[tables[table, 1], start:stop]
            width, offset = tables[table, 2], tables[table, 3]
            for row in range(stop - start):
                cell = offset + first[row] * width + second[row]
                places[row] = (cell * layers + own_layer[row]) * LANES
            for row in range(stop - start):
                prefetch(flat, places[row + _AHEAD])
                add_four(flat, places[row], lanes, LANES * row)


@subroutine
def _block(corners: Floats, span: Any, layer: int) -> tuple[float, float, float, float]:
    """Return the lanes of a block of cells, from the sums up to each corner."""
    a, b, c, d = span

    def lane(n: int) -> Any:
        upper = corners[b, d, layer, n] - corners[b, c, layer, n]
        return upper - (corners[a, d, layer, n] - corners[a, c, layer, n])

    return lane(0), lane(1), lane(2), lane(3)


@subroutine
def _tilted(curve: Floats, mean: float) -> tuple[float, float]:
    """Interpolate a row's evidence and variance, were its distribution tilted to this mean."""
    low, high = 0, curve.shape[1] - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if curve[0, middle] <= mean else (low, middle)
    share = min(1.0, max(0.0, (mean - curve[0, low]) / (curve[0, high] - curve[0, low])))
    root = curve[1, low] + share * (curve[1, high] - curve[1, low])
    return root * root, curve[2, low] + share * (curve[2, high] - curve[2, low])


@subroutine
def _of_losses(own: Any, whole: Any, curve: Floats, downside: float, gap: float) -> float:
    rows, exposure, total, squares = own
    others = whole[ROWS] - rows
    excess = total - exposure * whole[EXCESS] / whole[EXPOSURE]
    if min(rows, others) < FEWEST_ROWS or not excess > 0:
        return 0.0
    spread = max(0.0, squares - total * total / rows)
    spread_of_rest = max(0.0, whole[SQUARES] - squares - (whole[EXCESS] - total) ** 2 / others)
    # The likelihood ratio knows how skewed the loss is. Spread that it does not expect is added.
    inside, variance = _tilted(curve, excess / rows)
    outside, variance_of_rest = _tilted(curve, -excess / others)
    share = others / whole[ROWS]
    unexpected = max(0.0, spread - rows * variance) * share**2
    of_rest = spread_of_rest + excess**2 / others - others * variance_of_rest
    unexpected += max(0.0, of_rest) * (1 - share) ** 2
    evidence = 1 / (1 / (rows * inside + others * outside) + unexpected / excess**2)
    # A few huge losses could explain any mean, but not one whose own rows hold none of them.
    # That needs a rest large enough to show its own share of them.
    if others >= 4 * rows:
        doubt = (spread + excess**2 / rows + rows * downside) * share**2
        evidence = max(evidence, excess**2 / (doubt + spread_of_rest * (1 - share) ** 2))
    if gap == gap:
        lost = total + gap * exposure
        return min(evidence, lost**2 / (spread + lost**2 / rows)) if lost > 0 else 0.0
    return float(evidence)


@subroutine
def _of_units(corners: Floats, span: Any, everything: Any, gap: float) -> float:
    """Return the evidence that is left when only the buckets of units count as independent."""
    own, whole = _block(corners, span, 0), _block(corners, everything, 0)
    mean, share = whole[EXCESS] / whole[EXPOSURE], own[EXPOSURE] / whole[EXPOSURE]
    squares = lost_squares = 0.0
    for layer in range(1, corners.shape[2]):
        inside, both = _block(corners, span, layer), _block(corners, everything, layer)
        expected = share * (both[EXCESS] - mean * both[EXPOSURE])
        squares += (inside[EXCESS] - mean * inside[EXPOSURE] - expected) ** 2
        lost_squares += (inside[EXCESS] + gap * inside[EXPOSURE]) ** 2
    evidence = (own[EXCESS] - mean * own[EXPOSURE]) ** 2 / squares
    if gap == gap:
        return min(evidence, (own[EXCESS] + gap * own[EXPOSURE]) ** 2 / lost_squares)
    return evidence


@subroutine
def _moments(lanes: Any, whole: Any) -> tuple[float, float, float]:
    """Return a class's effective rows, and the mean and the variance of its scores."""
    if not (lanes[EXPOSURE] > 1e-9 * whole[EXPOSURE] and lanes[ROWS] > 0):
        return 0.0, 0.0, 0.0
    rows, mean = lanes[EXPOSURE] ** 2 / lanes[ROWS], lanes[EXCESS] / lanes[EXPOSURE]
    usual = whole[SQUARES] / whole[EXPOSURE] - (whole[EXCESS] / whole[EXPOSURE]) ** 2
    own = max(0.0, lanes[SQUARES] / lanes[EXPOSURE] - mean * mean)
    return rows, mean, (rows * own + _PRIOR_ROWS * max(usual, 0.01)) / (rows + _PRIOR_ROWS)


@subroutine
def _separation(low: Any, high: Any) -> tuple[float, float]:
    """Return how many standard deviations part the classes, and the variance of that."""
    if min(low[0], high[0]) < FEWEST_OF_A_CLASS - 1e-6:
        return math.nan, math.nan
    both = low[2] + high[2]
    distance = (high[1] - low[1]) / math.sqrt(both)
    of_means = (low[2] / low[0] + high[2] / high[0]) / both
    of_spreads = (low[2] ** 2 / low[0] + high[2] ** 2 / high[0]) / (2 * both**2)
    return distance, of_means + distance**2 * of_spreads


@subroutine
def _without(whole: Any, part: Any) -> Any:
    return whole[0] - part[0], whole[1] - part[1], whole[2] - part[2], whole[3] - part[3]


@subroutine
def _of_ranking(low: Any, high: Any, all_low: Any, all_high: Any) -> float:
    """Compare the separation inside and outside, which no shift of a segment's scores changes."""
    own, variance = _separation(_moments(low, all_low), _moments(high, all_high))
    rest, variance_of_rest = _separation(
        _moments(_without(all_low, low), all_low), _moments(_without(all_high, high), all_high)
    )
    return (rest - own) ** 2 / (variance + variance_of_rest) if rest > own else 0.0


@kernel(_CORNERS, INT_TABLE, FLOATS, INT_TABLE, FLOATS, FLOAT_TABLE, FLOAT, FLOAT, FLOAT, FLOAT)
def best_block(
    corners: Floats,
    firsts: Ints,
    first_costs: Floats,
    seconds: Ints,
    second_costs: Floats,
    curve: Floats,
    downside: float,
    gap: float,
    inflation: float,
    least: float,
) -> tuple[float, float, int, int]:
    """Find the block that describes an excess best, among those whose r²/2 - cost passes `least`.

    Returns its merit, its r² and its two spans, or a merit of -inf. Layer 0 of `corners` is the
    sum of the others, if there are any. A ranking has no `curve`.
    """
    everything = 0, corners.shape[0] - 1, 0, corners.shape[1] - 1
    is_ranking, last = curve.shape[1] == 0, corners.shape[2] - 1
    whole = _block(corners, everything, 0)
    all_low, all_high = (
        _block(corners, everything, max(0, last - 1)),
        _block(corners, everything, last),
    )
    best = -math.inf, 0.0, 0, 0
    for i in range(firsts.shape[0]):
        for j in range(seconds.shape[0]):
            span = firsts[i, 0], firsts[i, 1], seconds[j, 0], seconds[j, 1]
            cost = first_costs[i] + second_costs[j]
            if is_ranking:
                low, high = _block(corners, span, 1), _block(corners, span, 2)
                evidence = _of_ranking(low, high, all_low, all_high)
            else:
                evidence = _of_losses(_block(corners, span, 0), whole, curve, downside, gap)
            merit = evidence / inflation / 2 - cost
            if not (evidence / 2 - cost > least and merit > best[0]):
                continue
            if last and not is_ranking:
                evidence = min(evidence, _of_units(corners, span, everything, gap))
            if evidence / 2 - cost > least:
                best = merit, evidence, i, j
    return best
