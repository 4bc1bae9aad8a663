"""Finding the block of cells with the most evidence against it."""

import itertools
import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.kernels.segments import EXCESS, EXPOSURE, LANES, ROWS, best_block
from streameval.sources.segments.passes import Block, Plan, Tallied

_NO_AXIS = np.array([[0, 1]]), np.zeros(1)
_TILTS = np.geomspace(1e-4, 1e3, 120)  # in units of one standard deviation


class Suspect(NamedTuple):
    """A block that passes the test on the tallies.

    Attributes
    ----------
    merit : float
        How well it describes an excess, less the cost of the description.
    evidence, cost : float
        exp(cost - evidence / 2) bounds the chance of as much anywhere in the search.
    shortfall : float
        Its mean effect less that of the rest.
    """

    merit: float
    evidence: float
    cost: float
    shortfall: float
    table: int
    block: Block


def candidates(plan: Plan) -> int:
    """Count the segments that a scan tries."""
    sizes = [*(len(axis.spans) for axis in plan.axes), 1]
    return sum(sizes[first] * sizes[second] for first, second, _, _ in plan.tables.tolist())


def _tilting(effects: Floats) -> tuple[Floats, float, float] | None:
    """Describe the rows' effects around their mean, unless they are all alike.

    The curve gives, for each exponential tilt of their distribution, the mean, the signed root of
    twice the divergence, and the variance. Then come the variance below the mean, and all of it.
    """
    counts, sums = effects[:, effects[0] > 0.5]
    if len(counts) < 2:
        return None
    shares = counts / counts.sum()
    values = sums / counts - sums.sum() / counts.sum()
    variance = float(shares @ values**2)
    if not 0 < variance < math.inf:
        return None
    tilts = np.concatenate([-_TILTS[::-1], [0], _TILTS]) / math.sqrt(variance)
    powers = np.outer(tilts, values)
    tops = powers.max(axis=1)
    tilted = shares * np.exp(powers - tops[:, None])
    totals = tilted.sum(axis=1)
    means = tilted @ values / totals
    roots = np.sign(tilts) * np.sqrt(2 * np.maximum(tilts * means - tops - np.log(totals), 0))
    variances = (tilted * (values - means[:, None]) ** 2).sum(axis=1) / totals
    rising = np.unique(np.maximum.accumulate(means), return_index=True)[1]
    curve = np.ascontiguousarray(np.array([means, roots, variances])[:, rising])
    return curve, float(shares @ np.minimum(values, 0) ** 2), variance


def suspects(
    plan: Plan, tallied: Tallied, level: float, barred: Collection[int]
) -> Iterator[Suspect]:
    """Yield the best block of each table that has one."""
    cells = tallied.cells.reshape(plan.cells, plan.layers, LANES)
    by_layer = cells[: plan.axes[0].size].sum(axis=0)
    whole = by_layer.sum(axis=0)
    tilting = (np.empty((3, 0)), 0.0, 1.0) if plan.ranking else _tilting(tallied.effects)
    if tilting is None or not whole[EXPOSURE] > 0:
        return
    curve, downside, variance = tilting
    inflation = 1.0
    if plan.subject.has_units:
        excesses = by_layer[:, EXCESS] - by_layer[:, EXPOSURE] * whole[EXCESS] / whole[EXPOSURE]
        inflation = max(1.0, excesses @ excesses / variance / whole[ROWS])
    singles, pairs = len(plan.axes), len(plan.tables) - len(plan.axes)
    options: list[tuple[Ints, Floats]] = [
        *((axis.spans, axis.costs) for axis in plan.axes),
        _NO_AXIS,
    ]
    for table, (first, second, width, start) in enumerate(plan.tables.tolist()):
        if table in barred:
            continue
        height = plan.axes[first].size
        own = cells[start : start + height * width].reshape(height, width, plan.layers, LANES)
        corners = np.zeros((height + 1, width + 1, plan.layers + (plan.layers > 1), LANES))
        corners[1:, 1:, -plan.layers :] = own
        corners[1:, 1:, 0] = np.einsum("abcd->abd", own)
        for lines in (corners, corners.swapaxes(0, 1)):  # cumsum is slow along outer axes
            for above, line in itertools.pairwise(lines):
                line += above
        # Single columns and pairs each get half of the chance of a false finding.
        share = math.log((1 + bool(pairs)) * (singles if second < 0 else pairs))
        least = share - math.log(1 - level)
        spans: tuple[Ints, Floats, Ints, Floats] = (*options[first], *options[second])
        merit, evidence, i, j = best_block(
            corners, *spans, curve, downside, plan.gap, inflation, least
        )
        if merit > -math.inf:
            (a, b), (c, d) = options[first][0][i], options[second][0][j]
            inside = own[a:b, c:d].sum(axis=(0, 1, 2))
            means = [part[EXCESS] / part[EXPOSURE] for part in (inside, whole - inside)]
            cost = share + options[first][1][i] + options[second][1][j]
            block = ((first, i), (second, j))[: 1 + (second >= 0)]
            yield Suspect(merit - share, evidence, cost, means[0] - means[1], table, block)
