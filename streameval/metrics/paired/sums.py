"""The spread of a difference between formulas over means, from the products of their terms."""

import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any

from streameval.errors import NoInterval
from streameval.metrics.arithmetic import rounded, square_root
from streameval.metrics.intervals.delta import Moments, with_products
from streameval.metrics.intervals.jackknife import freedom_of
from streameval.results.spread import UNKNOWN, Spread
from streameval.states.bundle import Bundle
from streameval.states.joint.terms import Gap, Square, of_model
from streameval.states.of_model import reads_predictions
from streameval.states.sums.exact import WEIGHT, Sum

FEWEST_FREEDOM = 6.0
UNSEEN_ROWS = 2  # that might differ, where few of those seen do
DECISIVE_ROWS = "a few rows carry most of the difference between the models"

Vector = list[Fraction]


class PairedSums:
    """Each variable is a sum that the models share, a gap between them, or the old model's sum.

    The gaps keep their digits however close the models are. A formula that is linear in a
    model's own means needs nothing else of them.
    """

    def __init__(self, metric: Any, old: str, new: str) -> None:
        self._metric = metric
        sums: Sequence[Sum] = metric._sums()
        sums = [metric._moments()[0]] if len(sums) == 1 else sums  # the mean over outputs
        own = [place for place, spec in enumerate(sums) if reads_predictions(spec.needs)]
        # For each variable: which mean it moves, and whether that of the old model too.
        self._moves: dict[Sum, tuple[int, bool]] = {}
        is_linear = _is_linear(metric, sums, own)
        for place, spec in enumerate(sums):
            if place in own:
                gap = Gap((*of_model(spec.terms, old), *of_model(spec.terms, new)))
                self._moves[Sum((gap,))] = place, False
                self._squares = Sum((gap, gap))
                self._fourth_powers = Sum((Square((gap,)),) * 2)
            if place not in own or not is_linear:
                self._moves[Sum(of_model(spec.terms, old))] = place, True

    def specs(self) -> Iterable[Sum]:
        """Declare the variables, their products, and what tells how few rows make up a gap."""
        return *with_products(list(self._moves)), self._fourth_powers

    def spreads(self, old: Bundle, new: Bundle, joint: Bundle) -> dict[Any, Spread]:
        """Return the delta method's error for each output."""
        sums, size = list(dict.fromkeys(self.specs())), sum(old[WEIGHT].totals(), Fraction(0))
        outputs = zip(*(joint[spec].totals() for spec in sums), strict=True)
        found = []
        for totals, *means in zip(outputs, *map(self._metric._means, (old, new)), strict=False):
            moments = Moments(
                {s: total / size for s, total in zip(sums, totals, strict=True)}, size
            )
            found.append(self._spread(moments, means, (old, new)) if size >= 2 else UNKNOWN)
        if getattr(self._metric, "multioutput", None) == "raw_values":
            return dict(enumerate(found))
        if len(found) > 1:
            raise NoInterval(f"{self._metric._signature()} has no interval for its average")
        return {None: found[0]} if found else {}

    def _spread(self, moments: Moments, means: list[Any], states: Sequence[Bundle]) -> Spread:
        metric, variables, size = self._metric, list(self._moves), moments.size

        def score(side: int, moved: Vector) -> Any:
            return metric._rescaled(metric._formula(*moved), states[side])

        def difference(step: Vector) -> Any:
            before, after = map(list, means)
            for (place, moves_both), amount in zip(self._moves.values(), step, strict=True):
                before[place] += amount * moves_both
                after[place] += amount
            return score(1, after) - score(0, before)

        # Half a standard error each way, along directions that vary independently.
        covariance = [[moments.covariance(a, b) for b in variables] for a in variables]
        slopes = []
        try:
            for direction, variance in _independent_directions(covariance):
                half = square_root(variance / (size - 1)) / 2
                ahead, back = (difference([x * way for x in direction]) for way in (half, -half))
                slopes.append(rounded(ahead - back))
            own = {place for place, moves_both in self._moves.values() if not moves_both}
            one_row = 0.0
            for side, found in enumerate(means):  # a perfect model's own rows tell nothing
                grown = [mean + mean * (at in own) / size for at, mean in enumerate(found)]
                one_row = max(one_row, abs(rounded(score(side, grown) - score(side, list(found)))))
        except (ArithmeticError, TypeError, ValueError):  # outside the domain of a user's formula
            return UNKNOWN
        squares, fourth_powers = (moments.means[s] for s in (self._squares, self._fourth_powers))
        unevenness = rounded(fourth_powers / squares / squares / size) if squares else 0.0
        freedom, error = freedom_of(1.0, unevenness, rounded(size)), math.hypot(*slopes)
        is_decided_by_few = freedom < FEWEST_FREEDOM
        if is_decided_by_few or not error:
            error = math.hypot(error, one_row * math.sqrt(UNSEEN_ROWS))
        return Spread(error, freedom, DECISIVE_ROWS if is_decided_by_few else None)


def _is_linear(metric: Any, sums: Sequence[Sum], own: Sequence[int]) -> bool:
    """Tell whether equal steps in a model's own means change the formula equally, exactly."""
    if getattr(metric, "finish", None):  # a user's function, which may not take these values
        return False
    start = [Fraction((place + 2) ** len(spec.terms)) for place, spec in enumerate(sums)]
    scores = [
        metric._formula(*(mean + Fraction(step, 8) * (at in own) for at, mean in enumerate(start)))
        for step in range(3)
    ]
    is_exact = all(isinstance(score, Fraction) for score in scores)
    return bool(is_exact and scores[2] - scores[1] == scores[1] - scores[0] != 0)


def _independent_directions(covariance: list[Vector]) -> Iterator[tuple[Vector, Fraction]]:
    """Yield the columns of L and the diagonal of D, where the covariance is L D Lᵀ."""
    for pivot in range(len(covariance)):
        if (variance := covariance[pivot][pivot]) > 0:
            direction = [entry / variance for entry in covariance[pivot]]
            yield direction, variance
            covariance = [
                [entry - variance * a * b for entry, b in zip(line, direction, strict=True)]
                for line, a in zip(covariance, direction, strict=True)
            ]
