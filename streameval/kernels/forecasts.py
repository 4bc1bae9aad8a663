"""The arithmetic of probabilities and logits."""

import math
from collections.abc import Sequence

import numpy as np

from streameval.arrays import Floats, Ints, Mask
from streameval.kernels.compiler import FLOATS, INT, MASK, kernel
from streameval.kernels.floats import two_sum
from streameval.kernels.formulas import formula, plain
from streameval.kernels.losses import EPSILON
from streameval.kernels.memory import wide_vectors

CLIPPED_LOSS = -math.log(EPSILON)
_ALMOST_ONE = 1 - EPSILON


@formula(FLOATS)
def clipped(probability: float) -> float:
    """The probability, kept epsilon away from 0 and 1."""
    if probability < EPSILON:
        return EPSILON
    return _ALMOST_ONE if probability > _ALMOST_ONE else probability


@formula(FLOATS, MASK)
def likelihood(probability: float, is_positive: bool) -> float:
    """The clipped probability of what happened, given that of the positive class."""
    return clipped(probability if is_positive else 1 - probability)


@plain
def squared_gap(probability: float, is_true: bool) -> float:
    """(probability - whether true)²."""
    gap = probability - 1 if is_true else probability
    return gap * gap


@formula(FLOATS, MASK)
def binary_distance(probability: float, is_positive: bool) -> float:
    """The sum of the squared gaps of both classes."""
    return 2 * squared_gap(probability, is_positive)


def class_distance(probabilities: Sequence[float], truth: int) -> float:
    """The same over any number of classes, added as the totals of a tile are."""
    total = rest = 0.0
    for column, probability in enumerate(probabilities):
        total, lost = two_sum(total, squared_gap(float(probability), column == truth))
        rest += lost
    return total + rest


@formula(FLOATS)
def lesser_log_odds(logit: float) -> float:
    """The logit of the less likely class, whose exponential cannot overflow."""
    return -abs(logit)


@formula(FLOATS, FLOATS)
def sigmoid(logit: float, lesser_odds: float) -> float:
    """The probability of a logit, given the odds of the less likely class."""
    return (lesser_odds if logit < 0 else 1.0) / (1 + lesser_odds)


@formula(FLOATS, FLOATS)
def logit_surprise(gap: float, best_surprise: float) -> float:
    """The surprise of a class whose logit lies `gap` below that of the likeliest."""
    surprise = gap + best_surprise
    return surprise if abs(surprise) < math.inf else CLIPPED_LOSS


@formula(FLOATS, MASK, FLOATS)
def binary_logit_surprise(logit: float, is_positive: bool, best_surprise: float) -> float:
    """The same for the one logit of two classes."""
    gap = -logit if is_positive else logit
    return logit_surprise(0.0 if gap < 0 else gap, best_surprise)


@kernel(FLOATS, MASK, INT)
def calibration_cells(probabilities: Floats, hits: Mask, bins: int) -> Ints:
    """Return twice each probability's bin, plus 1 for a hit. The edges are `np.linspace`'s."""
    wide_vectors()
    cells, step = np.empty(probabilities.size, np.int64), 1 / bins
    for row in range(cells.size):
        probability = probabilities[row]
        guess = np.floor(probability * bins)  # off by one at most
        place = guess - (probability <= guess * step) + (probability > (guess + 1) * step)
        cells[row] = 2 * np.int32(max(0.0, min(place, bins - 1.0))) + hits[row]
    return cells
