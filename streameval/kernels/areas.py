"""Counting pairs of rows in a histogram, in one pass."""

from streameval.arrays import Floats
from streameval.kernels.compiler import FLOAT, FLOAT_TABLE, kernel
from streameval.kernels.floats import two_sum
from streameval.kernels.histogram import HIGH, LOW, NEGATIVES, POSITIVES


@kernel(FLOAT_TABLE, FLOAT, FLOAT)
def weigh_pairs(
    bins: Floats, negative_scale: float, positive_scale: float
) -> tuple[float, float, float]:
    """Return the scaled weight of positive-negative pairs: all, in order, and unresolved.

    A pair within one bin counts as half in order. The sums are compensated.
    """
    below = below_rest = above = above_rest = ordered = ordered_rest = unresolved = 0.0
    for row in range(len(bins)):
        negative = bins[row, NEGATIVES] * negative_scale
        positive = bins[row, POSITIVES] * positive_scale
        ordered, lost = two_sum(ordered, positive * (below + below_rest + negative / 2))
        ordered_rest += lost
        below, lost = two_sum(below, negative)
        below_rest += lost
        above, lost = two_sum(above, positive)
        above_rest += lost
        unresolved += negative * positive * (bins[row, LOW] != bins[row, HIGH])
    return (below + below_rest) * (above + above_rest), ordered + ordered_rest, unresolved
