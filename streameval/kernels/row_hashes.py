"""Stable hashes of rows, and a linear sketch from which much-repeated rows can be read back.

A record is a row of 64-bit words, the first of which is the hash of the others. Saved
states depend on every constant here.
"""

import sys
from typing import Any

import numpy as np

from streameval.arrays import Floats, Ints, Mask
from streameval.kernels.compiler import (
    FLOAT_TABLE,
    FLOATS,
    INT,
    INT_TABLE,
    INTS,
    MASK_TABLE,
    WRITABLE_INT_TABLE,
    WRITABLE_INTS,
    kernel,
    subroutine,
)
from streameval.kernels.floats import bits_of

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_LOW_BIT_OF_EACH_BYTE = np.uint64(0x0101010101010101)
_BYTE_CAPACITY = 255
_LOWEST = -sys.float_info.max  # a sample holds it for a score of -inf
_BITS_OF_ONE = 0x3FF << 52
STRATA = 1024


@subroutine
def _mix(word: Any, place: int) -> Any:
    """Scramble a word, differently at each place, with the finaliser of SplitMix64."""
    mixed = np.uint64(word) + np.uint64(place + 1) * _GOLDEN
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


@kernel(INTS, FLOAT_TABLE)
def make_records(keys: Ints, values: Floats) -> Ints:
    """Return for each row its hash, its key and the bits of its values, with -0.0 as 0.0."""
    records = np.empty((keys.size, values.shape[1] + 2), np.int64)
    for row in range(keys.size):
        total = _mix(keys[row], 0)
        for column in range(values.shape[1]):
            word = bits_of(values[row, column] + 0.0)
            records[row, column + 2] = word
            total += _mix(word, column + 1)
        records[row, 0] = _mix(total, 0)
        records[row, 1] = keys[row]
    return records


@kernel(INT_TABLE)
def masked(records: Ints) -> Ints:
    """Flip the bits of each record by a mask drawn from its hash. Twice gives the records back.

    Every bit is then as often set as not, so unrelated rows cancel in a vote.
    """
    result = np.empty(records.shape, np.int64)
    for row in range(records.shape[0]):
        for place in range(records.shape[1]):
            result[row, place] = records[row, place] ^ np.int64(_mix(records[row, 0], place))
        result[row, 0] = records[row, 0]
    return result


@subroutine
def _flush(votes: Ints, tallies: Any, rows: int, times: int) -> None:
    for place in range(tallies.shape[1]):
        for shift in range(8):
            for byte in range(8):
                ones: Any = np.int64(tallies[shift, place] >> np.uint64(8 * byte)) & 255
                votes[64 * place + 8 * byte + shift] += times * (2 * ones - rows)
            tallies[shift, place] = 0


@kernel(WRITABLE_INT_TABLE, INT, INT_TABLE, INTS, INTS, INTS)
def cast_votes(votes: Ints, first: int, words: Ints, counts: Ints, order: Ints, ends: Ints) -> None:
    """Add each row's count to its bucket for every set bit, and subtract it for every other.

    `order` and `ends` sort the rows into buckets, from `first` on. Bits are tallied in
    bytes, eight to an addition, until a byte could overflow or the count changes.
    """
    tallies = np.zeros((8, words.shape[1]), np.uint64)
    for bucket in range(ends.size - 1):
        waiting = times = 0
        for position in range(ends[bucket], ends[bucket + 1]):
            row = order[position]
            count = counts[row]
            if not count:
                continue
            if waiting and (count != times or waiting == _BYTE_CAPACITY):
                _flush(votes[first + bucket], tallies, waiting, times)
                waiting = 0
            for place in range(words.shape[1]):
                word = np.uint64(words[row, place])
                for shift in range(8):
                    tallies[shift, place] += word >> np.uint64(shift) & _LOW_BIT_OF_EACH_BYTE
            waiting, times = waiting + 1, count
        if waiting:
            _flush(votes[first + bucket], tallies, waiting, times)


@kernel(INTS)
def hash_words(words: Ints) -> Ints:
    """Scramble each word into 53 bits, which a float holds too."""
    hashes = np.empty(words.size, np.int64)
    for row in range(words.size):
        hashes[row] = _mix(words[row], 0) >> np.uint64(11)
    return hashes


@kernel(FLOAT_TABLE, FLOAT_TABLE, MASK_TABLE, FLOATS, INTS, WRITABLE_INTS)
def sieve_scores(
    old: Floats, new: Floats, truth: Mask, counts: Floats, cutoffs: Ints, dropped: Ints
) -> tuple[Ints, Ints]:
    """Return the rows whose records' hashes are within their strata's cutoffs, and those strata.

    The others are counted in `dropped`. With one column, a stratum is the truth and the size of
    the gap between the scores. With more, it is the last true class and whether there is a gap.
    """
    size, width = old.shape
    of_truth, of_stratum = np.empty((width, 2), np.uint64), np.empty(STRATA, np.uint64)
    for place in range(2 * width):
        of_truth[place >> 1, place & 1] = _mix(
            _BITS_OF_ONE * (place & 1), 2 * width + 1 + place // 2
        )
    for stratum in range(STRATA):
        of_stratum[stratum] = _mix(stratum, 0)
    passed, strata, found = np.empty(size, np.int64), np.empty(size, np.int64), 0
    for row in range(size):
        total, gap, first = np.uint64(0), 0.0, 0
        for column in range(width):
            a, b = max(old[row, column], _LOWEST) + 0.0, max(new[row, column], _LOWEST) + 0.0
            is_true = np.uint64(truth[row, column])
            total += _mix(bits_of(a), column + 1) + _mix(bits_of(b), width + column + 1)
            total += of_truth[column, is_true]
            gap, first = max(gap, abs(b - a)), max(first, (column + 1) * truth[row, column])
        if width == 1:  # 32 sizes, each four times the last, from none at all to 2**20 and more
            stratum = 32 * first + min(max((bits_of(gap) >> 53) - 490, gap > 0), 31)
        else:
            stratum = (2 * first + (gap > 0)) % STRATA
        at = np.uint64(stratum)
        if np.int64(_mix(total + of_stratum[at], 0)) > cutoffs[at]:
            dropped[at] += np.int64(counts[row]) if counts.size else 1
        else:
            passed[found], strata[found] = row, stratum
            found += 1
    return passed[:found].copy(), strata[:found].copy()


@kernel(INTS, INT, INT)
def deal_hashes(hashes: Ints, buckets: int, cells: int) -> tuple[Ints, Ints]:
    """Return each hash's bucket, and the rows of each cell. Both numbers are powers of two."""
    found, counts = np.empty(hashes.size, np.int64), np.zeros(cells, np.int64)
    for row in range(hashes.size):
        found[row] = hashes[row] & (buckets - 1)
        counts[np.uint64(hashes[row] & (cells - 1))] += 1
    return found, counts
