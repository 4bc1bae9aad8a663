"""How well each query's scores rank its candidates, as the mean over all orders of tied scores.

Only relevant candidates add to a measure, and only the k best of those can lie in the first k
places. So their scores are sorted into levels, and every other candidate is merely counted.
"""

import math

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.kernels.compiler import FLOATS, INT, INTS, ZERO, kernel, subroutine

LINEAR_GAIN, EXPONENTIAL_GAIN, RECIPROCAL_RANK, AVERAGE_PRECISION, PRECISION, RECALL = range(6)

# Gains are below 2, and a query has at most 2**20. Cut at these two steps, they add up without
# rounding, so the order of the candidates changes no bit.
_COARSE, _FINE = 1.5 * 2.0**22, 1.5 * 2.0**-10
# What is kept of each level: the candidates between it and the one above, those on it, the
# relevant ones among those, and the two parts of their gain.
_ABOVE, _TIED, _HITS, _GAIN, _GAIN_REST = range(5)


@subroutine
def _sink(heap: Floats, size: int, place: int, value: float) -> None:
    """Put a value into a heap with the least on top, at a place or below it."""
    while 2 * place + 1 < size:
        left = 2 * place + 1
        child = left + (heap[min(left + 1, size - 1)] < heap[left])
        if heap[child] >= value:
            break
        heap[place] = heap[child]
        place = child
    heap[place] = value


@subroutine
def _sort_highest(values: Floats, size: int, wanted: int) -> None:
    """Bring the `wanted` highest of the first values to the front, in falling order."""
    for place in range(wanted // 2 - 1, -1, -1):
        _sink(values, wanted, place, values[place])
    for place in range(wanted, size):
        if values[place] > values[0]:
            _sink(values, wanted, ZERO, values[place])
    for last in range(wanted - 1, 0, -1):
        value, values[last] = values[last], values[0]
        _sink(values, last, ZERO, value)


@subroutine
def _gain(relevance: float, measure: int) -> float:
    return 2.0**relevance - 1 if measure == EXPONENTIAL_GAIN else relevance


@subroutine
def _count_by_level(
    relevance: Floats, scores: Floats, levels: Floats, measure: int, unit: float, tallies: Floats
) -> None:
    """Tally each candidate at the first level that its score reaches."""
    tallies[: len(levels)] = 0.0
    lowest = levels[len(levels) - 1]
    for candidate in range(len(scores)):
        score = scores[candidate]
        if score < lowest:
            continue
        level, span = 0, len(levels)
        while span > 1:
            half = span >> 1
            level += half * (levels[level + half - 1] > score)
            span -= half
        if score > levels[level]:
            tallies[level, _ABOVE] += 1
            continue
        tallies[level, _TIED] += 1
        if relevance[candidate] > 0:
            gain = _gain(relevance[candidate], measure) / unit
            coarse = (gain + _COARSE) - _COARSE
            tallies[level, _HITS] += 1
            tallies[level, _GAIN] += coarse
            tallies[level, _GAIN_REST] += (gain - coarse + _FINE) - _FINE


@subroutine
def _total(tallies: Floats, k: int, measure: int, discounts: Floats) -> float:
    """Add up what each of the first k places can expect."""
    total, found, ahead = 0.0, 0.0, 0
    for level in range(len(tallies)):
        ahead += int(tallies[level, _ABOVE])
        tied, hits = tallies[level, _TIED], tallies[level, _HITS]
        places = min(int(tied), k - ahead)
        if places <= 0:  # past the cut, or the repeat of a level
            continue
        if measure <= EXPONENTIAL_GAIN:
            mean_gain = (tallies[level, _GAIN] + tallies[level, _GAIN_REST]) / tied
            for place in range(places):
                total += mean_gain * discounts[ahead + place]
        elif measure == RECIPROCAL_RANK:
            none_yet = 1.0
            for place in range(min(places, int(tied - hits) + 1)):
                total += none_yet * hits / (tied - place) / (ahead + place + 1)
                none_yet *= (tied - place - hits) / (tied - place)
        elif measure == AVERAGE_PRECISION:
            others = (hits - 1) / max(tied - 1, 1.0)  # the chance that another place is a hit too
            for place in range(places):
                total += hits / tied * (found + 1 + place * others) / (ahead + place + 1)
        else:
            total += hits * places / tied
        ahead += int(tied)
        found += hits
    return total


@kernel(FLOATS, INTS, FLOATS, INTS, INTS, INT, INT)
def measure_queries(
    all_relevance: Floats,
    relevance_starts: Ints,
    all_scores: Floats,
    score_starts: Ints,
    lengths: Ints,
    k: int,
    measure: int,
) -> Floats:
    """Return a measure of each query. The score -inf has no rank, and nothing relevant gives 0."""
    longest = 0
    for length in lengths:
        longest = max(longest, length)
    deepest = min(k, longest)
    grades, levels = np.empty(longest + 1), np.empty(longest + 1)
    tallies, discounts = np.empty((deepest, 5)), np.empty(deepest)
    for place in range(deepest):
        discounts[place] = 1 / math.log2(place + 2.0)
    results = np.empty(len(lengths))
    for query in range(len(lengths)):
        first, second = relevance_starts[query], score_starts[query]
        relevance = all_relevance[first : first + lengths[query]]
        scores = all_scores[second : second + lengths[query]]
        relevant = ranked = ZERO
        for candidate in range(len(scores)):  # without a branch, which could not be foreseen
            grade, score = relevance[candidate], scores[candidate]
            grades[relevant], levels[ranked] = grade, score
            relevant += grade > 0
            ranked += (grade > 0) & (score > -np.inf)
        results[query] = 0.0
        if not ranked:
            continue
        unit, best = 1.0, float(k if measure == PRECISION else relevant)
        if measure <= EXPONENTIAL_GAIN:
            _sort_highest(grades, relevant, min(k, relevant))
            unit, best = math.ldexp(1.0, math.frexp(_gain(grades[0], measure))[1] - 1), 0.0
            for place in range(min(k, relevant)):
                best += _gain(grades[place], measure) / unit * discounts[place]
        elif measure == RECIPROCAL_RANK:
            best = 1.0
        size = min(1 if measure == RECIPROCAL_RANK else k, ranked)
        _sort_highest(levels, ranked, size)
        _count_by_level(relevance, scores, levels[:size], measure, unit, tallies)
        if best > 0:
            results[query] = min(_total(tallies[:size], k, measure, discounts) / best, 1.0)
    return results
