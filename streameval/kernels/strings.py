"""Numbering the distinct strings of an Arrow array, eight bytes at a time."""

from typing import Any

import numpy as np
from numba import types

from streameval.arrays import Array, Ints
from streameval.kernels.compiler import INTS, ZERO, kernel, subroutine
from streameval.kernels.memory import load_word

_BYTES = types.Array(types.uint8, 1, "C", readonly=True)
_SLOT_BITS = 12
_MIXER = np.uint64(0x9E3779B97F4A7C15)
MAX_DISTINCT = 2 ** (_SLOT_BITS - 2)


@subroutine
def _word(data: Array, start: int, stop: int) -> Any:
    """Return up to eight bytes from `start`, with zeros for those from `stop` on."""
    length = min(stop - start, 8)
    if length and start + 8 <= data.size:
        return load_word(data, start) & (~np.uint64(0) >> np.uint64(64 - 8 * length))
    word = np.uint64(0)
    for place in range(length):
        word |= np.uint64(data[start + place]) << np.uint64(8 * place)
    return word


@subroutine
def _has_same_tail(data: Array, start: int, other: int, length: int) -> bool:
    for step in range(8, length, 8):
        if _word(data, start + step, start + length) != _word(data, other + step, other + length):
            return False
    return True


@subroutine
def _home(mixed: Any) -> Any:
    return ((mixed ^ (mixed >> np.uint64(32))) * _MIXER) >> np.uint64(64 - _SLOT_BITS)


@kernel(INTS, _BYTES)
def number_strings(offsets: Ints, data: Array) -> tuple[Ints, Ints]:
    """Return each string's code and each code's first row, or no rows past MAX_DISTINCT.

    The machine is little-endian, as Numba's platforms are.
    """
    codes, firsts = np.empty(offsets.size - 1, np.int64), np.empty(MAX_DISTINCT, np.int64)
    slots = np.empty((1 << _SLOT_BITS, 4), np.int64)  # length, first word, start, code
    for slot in range(len(slots)):
        slots[slot, 0] = -1
    distinct = ZERO
    for row in range(codes.size):
        start, stop = offsets[row], offsets[row + 1]
        length = stop - start
        if 0 < length <= 8 and start + 8 <= data.size:  # the usual label, known and at home
            head = load_word(data, start) & (~np.uint64(0) >> np.uint64(64 - 8 * length))
            at = _home(head * _MIXER)
            if slots[at, 0] == length and slots[at, 1] == np.int64(head):
                codes[row] = slots[at, 3]
                continue
        head = _word(data, start, stop)
        mixed = head * _MIXER
        for position in range(start + 8, stop, 8):
            mixed = (mixed ^ (mixed >> np.uint64(32)) ^ _word(data, position, stop)) * _MIXER
        at = _home(mixed)
        while not (
            slots[at, 0] == length
            and slots[at, 1] == np.int64(head)
            and _has_same_tail(data, start, slots[at, 2], length)
        ):
            if slots[at, 0] >= 0:
                at = (at + np.uint64(1)) & np.uint64(len(slots) - 1)
                continue
            if distinct == MAX_DISTINCT:
                return codes, firsts[:0]
            slots[at, 0], slots[at, 1], slots[at, 2], slots[at, 3] = (
                length,
                np.int64(head),
                start,
                distinct,
            )
            firsts[distinct] = row
            distinct += 1
        codes[row] = slots[at, 3]
    return codes, firsts[:distinct]


@kernel(INTS)
def number_views(views: Ints) -> tuple[Ints, Ints]:
    """Do the same for string views, of two words each.

    A view holds a string of up to 12 bytes itself. Equal longer ones may have different views.
    """
    codes, firsts = np.empty(views.size // 2, np.int64), np.empty(MAX_DISTINCT, np.int64)
    slots = np.empty((1 << _SLOT_BITS, 3), np.int64)  # the two words, code
    for slot in range(len(slots)):
        slots[slot, 2] = -1
    distinct = ZERO
    for row in range(codes.size):
        head, tail = views[2 * row], views[2 * row + 1]
        at = _home((np.uint64(head) * _MIXER + np.uint64(tail)) * _MIXER)
        while slots[at, 2] >= 0 and (slots[at, 0] != head or slots[at, 1] != tail):
            at = (at + np.uint64(1)) & np.uint64(len(slots) - 1)
        if slots[at, 2] < 0:
            if distinct == MAX_DISTINCT:
                return codes, firsts[:0]
            slots[at, 0], slots[at, 1], slots[at, 2] = head, tail, distinct
            firsts[distinct] = row
            distinct += 1
        codes[row] = slots[at, 2]
    return codes, firsts[:distinct]
