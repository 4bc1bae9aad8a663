"""The conditional entropy that two partitions have by chance."""

import math

from streameval.arrays import Floats
from streameval.kernels.compiler import FLOAT, FLOATS, kernel, subroutine

_NEGLIGIBLE = 1e-22  # of the likeliest overlap's chance
_LARGE_MEAN = 1e7  # from here, two terms of the series are good to 1e-14


@subroutine
def _information(overlap: float, given: float) -> float:
    return overlap * math.log1p((given - overlap) / overlap) if overlap > 0 else 0.0


@subroutine
def _expected_information(size: float, given: float, total: float) -> float:
    """Return the mean of n log(given / n), where n is the overlap of two random sets of rows.

    Chances come from their ratios, outwards from the mode. Factorials would lose digits,
    and most of the range has no chance to speak of.
    """
    mean = size * (given / total)
    if mean > _LARGE_MEAN:
        variance_over_mean = (total - size) / total * (total - given) / (total - 1)
        return mean * math.log1p((total - size) / size) - variance_over_mean / 2
    neither = total - size - given
    lowest, highest = max(0.0, -neither), min(size, given)
    mode = min(max(float(math.floor((size + 1) * (given + 1) / (total + 2))), lowest), highest)
    mass, information = 1.0, _information(mode, given)
    n, chance = mode, 1.0
    while n < highest and chance > _NEGLIGIBLE:
        chance *= (size - n) * (given - n) / ((n + 1) * (neither + n + 1))
        n += 1
        mass, information = mass + chance, information + chance * _information(n, given)
    n, chance = mode, 1.0
    while n > lowest and chance > _NEGLIGIBLE:
        chance *= n * (neither + n) / ((size - n + 1) * (given - n + 1))
        n -= 1
        mass, information = mass + chance, information + chance * _information(n, given)
    return information / mass


@kernel(FLOATS, FLOATS, FLOATS, FLOATS, FLOAT)
def expected_conditional_entropy(
    sizes: Floats, repeats: Floats, given_sizes: Floats, given_repeats: Floats, total: float
) -> float:
    """Return the mean entropy of one partition given another, over all orders of the rows.

    Each is described by the distinct sizes of its parts, and how many parts have each.
    """
    entropy = 0.0
    for i in range(sizes.size):
        part = 0.0
        for j in range(given_sizes.size):
            part += given_repeats[j] * _expected_information(sizes[i], given_sizes[j], total)
        entropy += repeats[i] * part
    return entropy / total
