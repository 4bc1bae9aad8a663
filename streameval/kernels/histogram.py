"""Binning scores by their float bits.

A bin is a row (lowest score, highest score, negatives, positives). With weights it
has two more columns, for what rounding took from the two totals. At level 0 each
distinct score has a bin, and each further level drops one bit of the key. Explicit
edges, when there are any, take the place of levels.
"""

from typing import Any

import numpy as np

from streameval.arrays import Array, Floats, Ints, Mask
from streameval.kernels.compiler import FLOAT_TABLE, FLOATS, INT, MASK, ZERO, kernel, subroutine
from streameval.kernels.floats import add_at, add_compensated, bits_of, two_sum
from streameval.kernels.memory import prefetch_range

LOW, HIGH, NEGATIVES, POSITIVES = range(4)
PLAIN_WIDTH, WEIGHTED_WIDTH = 4, 6
MAX_LEVEL = 64  # only the sign is left

_HALF = 0x3FE0000000000000
_ONE = 0x3FF0000000000000
_BLOCK = 256
_SPARE = NEGATIVES  # of row 0


@subroutine
def _exact_key(score: float) -> int:
    size = bits_of(abs(score))
    return -size if score < 0 else size


@subroutine
def _folded_key(score: float) -> int:
    """Key (0.5, 1] by its distance from 1, which resolves both ends of a probability alike.

    That takes one more bit, hence the halving.
    """
    size = bits_of(abs(score))
    mirrored = _HALF - (bits_of(abs(1.0 - score)) >> 1)
    upper = _HALF + ((size - _ONE) >> 1) if score > 1.0 else mirrored
    return upper if score > 0.5 else (size >> 1) ^ (-1 if score < 0 else 0)


@subroutine
def _level_key(score: float, level: int) -> int:
    """Return a key that never falls as the score rises."""
    return _folded_key(score) >> (level - 1) if level else _exact_key(score)


@subroutine
def _key(score: float, level: int, edges: Floats) -> int:
    if edges.size == 0:
        return _level_key(score, level)
    below, span = 0, edges.size
    while span > 1:
        half = span >> 1
        below += half * (edges[below + half - 1] <= score)
        span -= half
    return below + int(edges[below] <= score)


@subroutine
def _home(key: int, shift: Any) -> Any:
    """Fibonacci hashing, with the high half folded in for keys that end in zeros."""
    mixed = np.uint64(key)
    return ((mixed ^ (mixed >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)) >> shift


@subroutine
def _find(index: Array, shift: Any, keys: Ints, key: int) -> Any:
    """Return the slot that holds the key's bin, or the vacant one where it belongs."""
    slot = _home(key, shift)
    while index[slot] and keys[index[slot]] != key:
        slot = (slot + np.uint64(1)) & np.uint64(index.size - 1)
    return slot


@subroutine
def _find_homes(homes: Array, scores: Floats, level: int, edges: Floats, shift: Any) -> None:
    # Three loops, so that the two common ones vectorise.
    if edges.size:
        for i in range(scores.size):
            homes[i] = _home(_key(scores[i], level, edges), shift)
    elif level == 0:
        for i in range(scores.size):
            homes[i] = _home(_exact_key(scores[i]), shift)
    else:
        for i in range(scores.size):
            homes[i] = _home(_folded_key(scores[i]) >> (level - 1), shift)


@subroutine
def _locate(
    spots: Array, flat: Floats, width: int, index: Array, scores: Floats, sides: Mask
) -> bool:
    """Turn each home slot into the position of the row's total. Tell whether any row missed.

    A row that is not inside its home bin gets a spare position.
    """
    inside_all = True
    for i in range(scores.size):
        at = np.uint64(index[spots[i]]) * np.uint64(width)
        inside = (flat[at] <= scores[i]) & (scores[i] <= flat[at + np.uint64(HIGH)])
        spots[i] = at + np.uint64(NEGATIVES + sides[i]) if inside else np.uint64(_SPARE)
        inside_all &= inside
    return not inside_all


@kernel(FLOAT_TABLE, INT, FLOATS, INT, FLOATS, MASK, FLOATS)
def add_scores(
    bins: Floats,
    level: int,
    edges: Floats,
    room: int,
    scores: Floats,
    positive: Mask,
    weight: Floats,
) -> tuple[Floats, int]:
    """Add rows to a copy of the bins until about `room` new bins, unsorted, follow the old.

    Returns those bins and the number of rows taken. Weighted bins go with weights.
    """
    width, used = bins.shape[1], len(bins) + 1
    full = used + room
    # Row 0 is a bin that no score is inside, so a vacant slot needs no test of its own.
    flat = np.empty((full + _BLOCK) * width)
    table = flat.reshape((full + _BLOCK, width))
    for column in range(width):
        table[0, column] = np.inf if column == LOW else 0.0
    keys = np.empty(len(table), np.int64)
    bits = 2
    while 1 << bits < 2 * len(table):
        bits += 1
    index, shift = np.empty(1 << bits, np.uint32), np.uint64(64 - bits)
    for slot in range(index.size):
        index[slot] = 0
    for row in range(1, used):
        for column in range(width):
            table[row, column] = bins[row - 1, column]
        keys[row] = _key(table[row, LOW], level, edges)
        index[_find(index, shift, keys, keys[row])] = row

    spots = np.empty(_BLOCK, np.uint64)
    start = 0
    # Separate short loops let the processor overlap the rows' cache misses.
    while start < scores.size and used < full:
        block, sides = scores[start : start + _BLOCK], positive[start : start + _BLOCK]
        amounts = weight[start : start + _BLOCK]
        start += block.size
        prefetch_range(scores, start + _BLOCK, _BLOCK)
        _find_homes(spots, block, level, edges, shift)
        for i in range(block.size if _locate(spots, flat, width, index, block, sides) else 0):
            if spots[i] != _SPARE:
                continue
            score = block[i] + 0.0  # -0.0 becomes 0.0
            key = _key(score, level, edges)
            slot = _find(index, shift, keys, key)
            if index[slot] == 0:
                index[slot], keys[used] = used, key
                for column in range(width):
                    table[used, column] = score if column <= HIGH else 0.0
                used += 1
            at = index[slot]
            table[at, LOW], table[at, HIGH] = (
                min(table[at, LOW], score),
                max(table[at, HIGH], score),
            )
            spots[i] = at * width + NEGATIVES + sides[i]
        if width == PLAIN_WIDTH:
            for i in range(block.size):
                flat[spots[i]] += 1.0
        else:
            for i in range(block.size):
                add_at(flat, spots[i], np.uint64(2), amounts[i])
    if width == WEIGHTED_WIDTH:
        for row in range(1, used):
            for column in range(NEGATIVES, POSITIVES + 1):
                table[row, column], table[row, column + 2] = two_sum(
                    table[row, column], table[row, column + 2]
                )
    return table[1:used], start


@subroutine
def _append(out: Floats, size: int, source: Floats, row: int, same_bin: bool) -> int:
    if not same_bin:
        for column in range(out.shape[1]):
            out[size, column] = source[row, column]
        return size + 1
    last = size - 1
    out[last, HIGH] = max(out[last, HIGH], source[row, HIGH])
    for side in range(NEGATIVES, POSITIVES + 1):
        if out.shape[1] == PLAIN_WIDTH:
            out[last, side] += source[row, side]
        else:
            out[last, side], out[last, side + 2] = add_compensated(
                out[last, side], out[last, side + 2], source[row, side], source[row, side + 2]
            )
    return size


@subroutine
def _level_that_fits(bins: Floats, size: int, level: int, max_bins: int, joins: Ints) -> int:
    """Find the lowest level with few enough keys, from where each two neighbours join."""
    for candidate in range(joins.size):
        joins[candidate] = 0
    previous = _folded_key(bins[0, LOW])
    for row in range(1, size):
        key = _folded_key(bins[row, LOW])
        difference, joined = key ^ previous, max(level, 1)
        while joined <= MAX_LEVEL and difference >> (joined - 1):
            joined += 1
        joins[joined] += 1
        previous = key
    while size > max_bins:
        level += 1
        size -= joins[level]
    return level


@kernel(FLOAT_TABLE, FLOAT_TABLE, INT, FLOATS, INT)
def merge_bins(
    a: Floats, b: Floats, level: int, edges: Floats, max_bins: int
) -> tuple[Floats, int]:
    """Merge sorted bins of one width, at `level` or the next one that fits `max_bins` >= 2."""
    out = np.empty((len(a) + len(b), a.shape[1]))
    i = j = size = previous = ZERO
    while i < len(a) or j < len(b):
        if j == len(b) or (i < len(a) and a[i, LOW] <= b[j, LOW]):
            key = _key(a[i, LOW], level, edges)
            size = _append(out, size, a, i, size > 0 and key == previous)
            i += 1
        else:
            key = _key(b[j, LOW], level, edges)
            size = _append(out, size, b, j, size > 0 and key == previous)
            j += 1
        previous = key
    if size > max_bins:
        level = _level_that_fits(out, size, level, max_bins, np.empty(MAX_LEVEL + 2, np.int64))
        rows, size = size, ZERO
        for row in range(rows):
            key = _level_key(out[row, LOW], level)
            size = _append(out, size, out, row, size > 0 and key == previous)
            previous = key
    return out[:size], level


@kernel(FLOAT_TABLE, INT, FLOATS)
def are_distinct_bins(bins: Floats, level: int, edges: Floats) -> bool:
    """Tell whether each bin lies within one key and the keys rise."""
    for row in range(len(bins)):
        key = _key(bins[row, LOW], level, edges)
        if not bins[row, LOW] <= bins[row, HIGH] or key != _key(bins[row, HIGH], level, edges):
            return False
        if row and key <= _key(bins[row - 1, LOW], level, edges):
            return False
    return True
