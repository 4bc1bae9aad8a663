"""Lower bounds on a mean loss that never fall when a row's loss rises.

A bound of so many standard errors lacks that property: an outlier widens the error as fast as
it raises the mean.
"""

import math

import numpy as np

from streameval.arrays import Floats

_HALVINGS = 32


def evidence_needed(margin: float) -> float:
    """Return the log likelihood ratio that stands for a margin in standard errors.

    The 1.5 pays for judging a window again and again as its labels come.
    """
    return margin**2 / 2 + min(margin, 1.5)


def lowest_means(losses: Floats, weights: Floats, evidence: Floats) -> Floats:
    """Return the least mean of a population that these losses leave plausible, for each evidence.

    This is the empirical likelihood bound. For any a > 0, a population with the mean m makes
    the product of (loss + a) / (m + a) over its rows 1 on average, so a product of
    exp(evidence) rules m out. The bound is the m at which that happens, for the best a. Each
    such m rises with every loss, and so does their maximum. The logarithm clips softly: a loss
    far above a counts for little more than one that is just above it.
    """
    size, is_positive = weights.sum(), losses > 0
    if not is_positive.any():
        return np.zeros(len(evidence))
    logs, shares = np.log(losses[is_positive]), weights[is_positive] / size
    cost = evidence / size
    # The bound is concave in a, so the sign of its slope leads to the top. These are ln(a).
    low, high = np.full(len(cost), logs[0] - 60), np.full(len(cost), logs[-1] + 25)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        growth = np.logaddexp(0, logs - middle[:, None])
        gain = growth @ shares - cost
        with np.errstate(divide="ignore"):
            is_rising = gain + np.log1p((np.expm1(-growth) @ shares).clip(min=-1)) > 0
        low, high = np.where(is_rising, middle, low), np.where(is_rising, high, middle)
    with np.errstate(divide="ignore"):
        return np.asarray(np.exp(middle + gain + np.log(-np.expm1(-gain.clip(min=0)))))


def lowest_mean(losses: Floats, weights: Floats, margin: float) -> float:
    """Return the bound for one margin. The losses are in rising order."""
    [bound] = lowest_means(losses, weights, np.array([evidence_needed(margin)]))
    # A handful of rows proves next to nothing, but whoever asks to judge by so few wants to hear
    # when every one is this far out. Any n rows are so by chance at most once in 3ⁿ windows.
    return max(float(bound), float(losses[0]) / 3)


def lowest_share(losses: Floats, weights: Floats, margin: float, noise: float) -> float:
    """Bound the mean loss over a scale, in units of the scale as it was measured.

    `noise` is the standard error of the scale's logarithm. Chance may have lowered the scale,
    raised the losses, or done some of each, and the bound is the least of those cases.
    """
    evidence, spent = evidence_needed(margin), np.sin(np.linspace(0, math.pi / 2, 13))
    means = lowest_means(losses, weights, evidence * (1 - spent**2))
    return float((means * np.exp(-spent * math.sqrt(2 * evidence) * noise)).min())


def lowest_ratio(totals: Floats, sizes: Floats, margin: float) -> float:
    """Bound the ratio of the sums of a few independent totals and sizes, none of them negative."""
    low, high = 0.0, float(totals.sum() / sizes.sum())
    for _ in range(2 * _HALVINGS):
        middle = math.sqrt(low * high) or high / 2**20
        is_ruled_out = _is_mean_positive(totals - middle * sizes, margin)
        low, high = (middle, high) if is_ruled_out else (low, middle)
        if high - low <= 1e-9 * high:
            break
    # Student's test cannot see a few totals that dwarf the others, and the likelihood can.
    [mean] = lowest_means(np.sort(totals), np.ones(len(totals)), np.r_[evidence_needed(margin)])
    return max(low, float(mean / sizes.max()))


def _is_mean_positive(excesses: Floats, margin: float) -> bool:
    """Tell whether independent totals have a mean above 0, by a test that rises with each.

    It is Student's test, of these totals or of any that are no larger. The most telling of
    those are these totals clipped at some height, which a search finds.
    """
    from scipy.special import ndtr, stdtrit

    size = len(excesses)
    if size < 2 or excesses.max() <= 0:
        return False
    quantile = -float(stdtrit(size - 1, max(ndtr(-margin), 1e-300)))
    rising = np.sort(excesses)
    # With the lowest k totals left alone, the statistic tops out at the height Σx² / Σx of those.
    with np.errstate(all="ignore"):
        tops = np.cumsum(rising**2) / np.cumsum(rising)
        heights = np.r_[rising, tops[np.isfinite(tops)]]
        heights = heights[heights > 0, None]
        clipped = np.minimum(rising, heights) / heights
        errors = clipped.std(axis=1, ddof=1) / math.sqrt(size)
        return bool((clipped.mean(axis=1) > quantile * errors).any())
