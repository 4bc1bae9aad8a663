"""Putting rows into the bins of a histogram."""

from typing import Any

import numpy as np

from streameval.arrays import Array, Floats, Ints, Mask
from streameval.kernels.compiler import FLOAT_TABLE, FLOATS, INT, MASK, ZERO, kernel, subroutine
from streameval.kernels.floats import add_at, two_sum
from streameval.kernels.histogram import (
    HIGH,
    LOW,
    NEGATIVES,
    PLAIN_WIDTH,
    POSITIVES,
    WEIGHTED_WIDTH,
)
from streameval.kernels.memory import prefetch, prefetch_range
from streameval.kernels.score_keys import bin_key, exact_key, folded_key

_BLOCK = 256
_SHORTEST_RUN = 32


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
            homes[i] = _home(bin_key(scores[i], level, edges), shift)
    elif level == 0:
        for i in range(scores.size):
            homes[i] = _home(exact_key(scores[i]), shift)
    else:
        for i in range(scores.size):
            homes[i] = _home(folded_key(scores[i]) >> (level - 1), shift)


@subroutine
def _locate(
    spots: Array, misses: Array, flat: Floats, width: int, index: Array, scores: Floats, sides: Mask
) -> Any:
    """Turn each home slot into the position of the row's total, and list the rows that missed.

    Those are not inside their home bin. Listing them takes no branch, as none could be predicted.
    """
    for i in range(scores.size):
        spots[i] = np.uint64(index[spots[i]]) * np.uint64(width)
    missed = np.uint64(0)
    for i in range(scores.size):
        prefetch(scores, i + 2 * _BLOCK)
        at = spots[i]
        inside = (flat[at] <= scores[i]) & (scores[i] <= flat[at + np.uint64(HIGH)])
        spots[i] = at + np.uint64(NEGATIVES + sides[i])
        misses[missed] = i
        missed += np.uint64(not inside)
    return missed


@subroutine
def _leading_run(scores: Floats, level: int, edges: Floats) -> int:
    """Return a number of leading scores that share a key and are in order, up or down, or 0."""
    key, size = bin_key(scores[0], level, edges), scores.size
    while size >= _SHORTEST_RUN and bin_key(scores[size - 1], level, edges) != key:
        size >>= 1
    if size < _SHORTEST_RUN:
        return 0
    rises = falls = 0
    for i in range(size - 1):
        rises += scores[i] <= scores[i + 1]
        falls += scores[i] >= scores[i + 1]
    return size if max(rises, falls) == size - 1 else 0


@subroutine
def _admit(
    table: Floats,
    used: int,
    index: Array,
    shift: Any,
    keys: Ints,
    level: int,
    edges: Floats,
    score: float,
) -> int:
    """Stretch the score's bin over it, and return the bin's row: `used` if it is new."""
    score += 0.0  # -0.0 becomes 0.0
    key = bin_key(score, level, edges)
    slot = _find(index, shift, keys, key)
    if index[slot] == 0:
        index[slot], keys[used] = used, key
        for column in range(table.shape[1]):
            table[used, column] = score if column <= HIGH else 0.0
    row: int = index[slot]
    table[row, LOW], table[row, HIGH] = min(table[row, LOW], score), max(table[row, HIGH], score)
    return row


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
        keys[row] = bin_key(table[row, LOW], level, edges)
        index[_find(index, shift, keys, keys[row])] = row

    spots, misses = np.empty(_BLOCK, np.uint64), np.empty(_BLOCK, np.int64)
    start = run = 0
    # Separate short loops let the processor overlap the rows' cache misses.
    while start < scores.size and used < full:
        # Sorted rows would each miss their bin, as each is beyond the last. A run goes in whole.
        size = _SHORTEST_RUN if run else _BLOCK  # after a run, the next is likely to begin soon
        run = _leading_run(scores[start : start + _BLOCK], level, edges)
        stop = start + (run or size)
        block, sides, amounts = scores[start:stop], positive[start:stop], weight[start:stop]
        start += block.size
        if run:
            prefetch_range(scores, start + _BLOCK, run)
            row = positives = ZERO
            for score in (block[0], block[-1]):
                row = _admit(table, used, index, shift, keys, level, edges, score)
                used += row == used
            for i in range(run):
                spots[i] = row * width + NEGATIVES + sides[i]
                positives += sides[i]
            if width == PLAIN_WIDTH:
                table[row, NEGATIVES] += run - positives
                table[row, POSITIVES] += positives
                continue
        else:
            _find_homes(spots, block, level, edges, shift)
            for miss in range(_locate(spots, misses, flat, width, index, block, sides)):
                i = misses[miss]
                row = _admit(table, used, index, shift, keys, level, edges, block[i])
                used += row == used
                spots[i] = row * width + NEGATIVES + sides[i]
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


@kernel(FLOATS, MASK)
def split_scores(scores: Floats, positive: Mask) -> tuple[Floats, Floats]:
    """Return the negative and the positive rows' scores, in no particular order."""
    out, front, back = np.empty(scores.size), 0, scores.size - 1
    for i in range(scores.size):
        out[np.uint64(front)] = out[np.uint64(back)] = scores[i] + 0.0  # -0.0 becomes 0.0
        front += 1 - positive[i]
        back -= positive[i]
    return out[:front], out[front:]


@kernel(FLOATS, FLOATS)
def bin_sorted(negatives: Floats, positives: Floats) -> Floats:
    """Return unweighted bins of level 0 for the sorted scores of the two sides."""
    table = np.empty((negatives.size + positives.size, PLAIN_WIDTH))
    i = j = size = first_i = first_j = 0
    while i + j < len(table):
        negative = negatives[i] if i < negatives.size else np.inf
        positive = positives[j] if j < positives.size else np.inf
        score = min(negative, positive)
        if size == 0 or score != table[size - 1, LOW]:
            size, first_i, first_j = size + 1, i, j
        i += negative <= positive
        j += not negative <= positive
        table[size - 1, LOW] = table[size - 1, HIGH] = score
        table[size - 1, NEGATIVES], table[size - 1, POSITIVES] = i - first_i, j - first_j
    return table[:size]
