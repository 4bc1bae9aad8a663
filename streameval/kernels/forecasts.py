"""The arithmetic of probabilities and logits."""

import math
from collections.abc import Sequence

from streameval.kernels.compiler import FLOATS, MASK
from streameval.kernels.floats import two_sum
from streameval.kernels.formulas import formula, plain
from streameval.kernels.losses import EPSILON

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


@formula(FLOATS, MASK)
def binary_distance(probability: float, is_positive: bool) -> float:
    """The sum over both classes of (probability - whether true)²."""
    gap = probability - 1 if is_positive else probability
    return 2 * (gap * gap)


@plain
def class_distance(probabilities: Sequence[float], truth: int) -> float:
    """The same over any number of classes, added as `row_sums` adds."""
    total = rest = 0.0
    for column in range(len(probabilities)):
        gap = float(probabilities[column]) - (1.0 if column == truth else 0.0)
        total, lost = two_sum(total, gap * gap)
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
