"""Keys that order scores by their float bits.

At level 0 each distinct score has a key, and each further level drops one bit of it.
Explicit edges, when there are any, take the place of levels.
"""

from streameval.arrays import Floats
from streameval.kernels.compiler import subroutine
from streameval.kernels.floats import bits_of

MAX_LEVEL = 64  # only the sign is left

_HALF = 0x3FE0000000000000
_ONE = 0x3FF0000000000000


@subroutine
def exact_key(score: float) -> int:
    """Return a key of its own for each score."""
    size = bits_of(abs(score))
    return -size if score < 0 else size


@subroutine
def folded_key(score: float) -> int:
    """Key (0.5, 1] by its distance from 1, which resolves both ends of a probability alike.

    That takes one more bit, hence the halving.
    """
    size = bits_of(abs(score))
    mirrored = _HALF - (bits_of(abs(1.0 - score)) >> 1)
    upper = _HALF + ((size - _ONE) >> 1) if score > 1.0 else mirrored
    return upper if score > 0.5 else (size >> 1) ^ (-1 if score < 0 else 0)


@subroutine
def level_key(score: float, level: int) -> int:
    """Return a key that never falls as the score rises."""
    return folded_key(score) >> (level - 1) if level else exact_key(score)


@subroutine
def bin_key(score: float, level: int, edges: Floats) -> int:
    """Return the key at this level or, if there are edges, how many the score reaches."""
    if edges.size == 0:
        return level_key(score, level)
    below, span = 0, edges.size
    while span > 1:
        half = span >> 1
        below += half * (edges[below + half - 1] <= score)
        span -= half
    return below + int(edges[below] <= score)
