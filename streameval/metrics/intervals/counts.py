"""Confidence intervals from counts: Wilson's, and one for any formula over a table."""

import functools
from collections.abc import Callable
from statistics import NormalDist
from typing import Any, TypeAlias

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.metrics.intervals.trust import FEWEST_ROWS, SMALL_COUNT

LimitArrays: TypeAlias = tuple[Floats, Floats]

FAR_TAIL = 0.99
_SEED = 0
_MAX_PATTERNS = 256
_MAX_PROBES = 64
_MAX_DETOUR = 2.0  # standard errors of bias that a limit's table is moved by
_MAX_TURNED = 16  # outputs, each of which costs four more rounds of resamples
_BLOCK_VALUES = 2**17


def normal_quantile(level: float) -> float:
    """Return how many standard errors a two-sided interval reaches."""
    return -NormalDist().inv_cdf((1 - level) / 2)


def wilson(hits: Any, misses: Any, level: float) -> LimitArrays:
    """Return the limits of hits / (hits + misses), which are NaN if both are zero.

    Far in the tail Wilson's interval misses much too often when a count is small, so
    there it is widened to Clopper and Pearson's.
    """
    hits, misses = np.asarray(hits, np.float64), np.asarray(misses, np.float64)
    z, total = normal_quantile(level), hits + misses
    with np.errstate(invalid="ignore", divide="ignore"):
        share = hits / total
        reach = 2 * hits + z * z + z * np.sqrt(z * z + 4 * share * misses)
        low = np.where(hits > 0, 2 * hits * share / reach, 0.0)
        high = reach / (2 * (total + z * z))
    if level > FAR_TAIL:
        from scipy.special import betainccinv, betaincinv

        # With larger counts the two intervals agree, and the inversion is slow.
        few = np.where(np.minimum(hits, misses) < 1e6, 1.0, np.nan)
        low = np.fmin(low, betaincinv(hits * few, misses + 1, (1 - level) / 2))
        high = np.fmax(high, betainccinv(hits + 1, misses * few, (1 - level) / 2))
    return np.minimum(low, share), np.clip(high, share, 1.0)


def proportion(hits: Any, misses: Any, level: float) -> LimitArrays:
    """Return the limits of a share of counted rows.

    Beside a count of 1 to 3, Wilson's limit on the side of zero misses in up to one sample of six.
    It gives way there to the exact one-sided limit, except on so few rows that it is doubted.
    """
    hits, misses = np.asarray(hits, np.float64), np.asarray(misses, np.float64)
    low, high = wilson(hits, misses, level)

    def exact(count: Floats, rest: Floats) -> Floats | float:
        is_few = (count > 0) & (count <= SMALL_COUNT) & (count + rest >= FEWEST_ROWS)
        if not is_few.any():
            return np.nan
        from scipy.special import betaincinv

        return np.asarray(betaincinv(np.where(is_few, count, np.nan), rest + 1, 1 - level))

    return np.fmin(low, exact(hits, misses)), np.fmax(high, 1 - exact(misses, hits))


def as_pair(limits: LimitArrays) -> tuple[float, float]:
    """Return the limits of a single number as floats."""
    return limits[0].item(), limits[1].item()


def resampled(formula: Callable[[Floats], Floats], counts: Floats, level: float) -> LimitArrays:
    """Return the limits of each output of a formula over the counts of a table's cells.

    `formula` takes tables as the rows of an array, and gives a row of outputs for each.
    A count of zero stands for a cell that is possible but was not seen, likeliest first.

    Resampled tables show how each cell moves the formula. The limits are the formula's
    values on the tables that are z standard errors away in the direction that moves it
    most. So they stay in its range, and no level needs more resamples than another.
    """
    with np.errstate(all="ignore"):
        return _Resampling(formula, counts).limits(level)


@functools.cache
def _hadamard(size: int) -> Floats:
    index = np.arange(size)
    return np.where(np.bitwise_count(index[:, None] & index) & 1, -1.0, 1.0)


def _moved(counts: Floats, errors: Floats) -> Floats:
    """Move Poisson counts by so many standard errors, without emptying a cell.

    Upwards this is the score limit and downwards nearly the likelihood limit, each the
    wider of the two on its side.
    """
    up = counts + errors * (errors / 2 + np.sqrt(counts + errors * errors / 4))
    root = np.maximum(1 + errors / (3 * np.sqrt(np.maximum(counts, 1e-9))), 1e-3)
    return np.where(errors > 0, up, counts * root * root * root)


def _unit(vectors: Floats) -> Floats:
    length = np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))
    return np.asarray(vectors / np.where(length > 0, length, 1.0))


class _Resampling:
    def __init__(self, formula: Callable[[Floats], Floats], counts: Floats) -> None:
        self.formula, self.counts, self.total = formula, counts, counts.sum()
        self.empty = np.flatnonzero(counts == 0)
        # Each cell follows one of some orthogonal sign patterns, so the resamples have no
        # sampling error of their own until there are more cells than patterns.
        seen = np.flatnonzero(counts)
        self.used = min(len(seen), _MAX_PATTERNS)
        self.crowding = len(seen) / self.used
        random = np.random.default_rng(_SEED)
        self.pattern = np.zeros(len(counts), np.int64)
        self.pattern[seen] = random.permutation(len(seen)) % self.used
        self.sign = np.where(random.random(len(counts)) < 0.5, -1.0, 1.0) * (counts > 0)

    def score(self, tables: Callable[[Ints], Floats], number: int) -> Floats:
        """Apply the formula to numbered tables, a block at a time, each at the observed total."""
        step = max(1, _BLOCK_VALUES // len(self.counts))
        blocks = (tables(np.arange(at, min(at + step, number))) for at in range(0, number, step))
        scaled = (block * (self.total / block.sum(axis=1, keepdims=True)) for block in blocks)
        return np.concatenate([self.formula(block).reshape(len(block), -1) for block in scaled])

    def resample(self, centre: Floats) -> tuple[Floats, Floats]:
        """Return each output's slope, per standard error of each pattern, and its mean."""
        size = 1 << (self.used - 1).bit_length()
        signs = np.concatenate([_hadamard(size), -_hadamard(size)])
        # Half a standard error each way keeps a cell of one row from vanishing.
        step = self.sign * np.minimum(np.sqrt(centre), centre) / 2
        values = self.score(lambda at: centre + signs[at][:, self.pattern] * step, 2 * size)
        change = values[:size] - values[size:]
        change[~np.isfinite(change)] = 0.0
        return (_hadamard(size)[: self.used] @ change / size).T, values.mean(axis=0)

    def moved(self, errors: Floats) -> Floats:
        """Return the table after each pattern's cells move by so many standard errors."""
        errors = errors[..., self.pattern] * self.sign
        moved = _moved(self.counts, errors)
        if self.crowding == 1:
            return moved
        # Cells that share a pattern move alike. Their steps cancel, but their skew would add up.
        straight = self.counts + errors * np.sqrt(self.counts)
        moved = straight + (moved - straight) / self.crowding
        return np.asarray(np.maximum(moved, self.counts * 1e-9))

    def turned(self, direction: Floats, reach: float, output: int) -> Floats:
        """Correct a direction by the slopes where it leads, since a small cell soon runs out."""
        for _ in range(2):
            slopes = self.resample(self.moved(direction * reach))[0][output]
            direction = _unit(direction + _unit(slopes))
        return direction

    def surprise(self, probes: Ints) -> Floats:
        """Return one unseen row for each probe: none, spread over the empty cells, or in one."""
        rows = np.zeros((len(probes), len(self.counts)))
        rows[:, self.empty] = (probes == 1)[:, None] / max(1, len(self.empty))
        single = np.flatnonzero(probes > 1)
        rows[single, self.empty[probes[single] - 2]] = 1.0
        return rows

    def limits(self, level: float) -> LimitArrays:
        z = normal_quantile(level)
        slopes, mean = self.resample(self.counts)
        error = np.sqrt((slopes * slopes).sum(axis=1))
        # As in Wilson's interval, a cell in which nothing was seen may be short of z² rows.
        probes = 2 + min(len(self.empty), _MAX_PROBES)
        probed = self.score(lambda at: self.counts + z * z * self.surprise(at), probes)
        value = probed[0]
        probed = np.where(np.isnan(probed), value, probed)

        # From here on, an array has an entry for each output's low limit, then for each high one.
        outputs = len(value)
        output, side = np.tile(np.arange(outputs), 2), np.repeat([-1.0, 1.0], outputs)
        directions = _unit(slopes)[output]
        # An average over many small classes is biased, and half-size steps show a quarter of it.
        bias = np.fmax(-side * 4 * (mean - value)[output], 0.0)
        detour = np.where(error[output] > 0, np.fmin(bias / error[output], _MAX_DETOUR), 0.0)
        reach = z + detour
        if level > FAR_TAIL:  # counts move in whole rows, so allow for half of the weightiest
            by_row = np.abs(directions[:, self.pattern] * self.sign) / np.sqrt(self.counts.clip(1))
            reach += by_row.max(axis=1) / 2
        reach *= side
        # The best empty cell may share z² with the others; `kept`² is then their part.
        probe = np.concatenate([probed.argmin(axis=0), probed.argmax(axis=0)])
        kept = np.fmin(z * error[output] / (2 * np.abs(probed[probe, output] - value[output])), 1.0)
        moves = [directions * reach[:, None], directions * (reach * kept)[:, None]]
        unseen = [np.zeros(len(kept)), z * z * (1 - kept * kept)]
        if level > FAR_TAIL and self.used < _MAX_PATTERNS and outputs <= _MAX_TURNED:
            turned = np.array(list(map(self.turned, directions, reach, output)))
            moves.append(turned * reach[:, None])
            unseen.append(unseen[0])
        errors, rows = np.concatenate(moves), np.concatenate(unseen)

        def furthest(at: Ints) -> Floats:
            tables = self.moved(errors[at])
            tables += self.surprise(probe[at % len(probe)]) * rows[at, None]
            return tables

        reached = self.score(furthest, len(rows)).reshape(-1, outputs, outputs)
        # Moving a crowded table further would bias it anew, so the rest of the bias is added.
        is_cut_short = (detour == _MAX_DETOUR) & (self.crowding > 1)
        rest = np.where(is_cut_short, bias - detour * error[output], 0.0)
        ends = reached.diagonal(axis1=1, axis2=2).reshape(-1, 2 * outputs) + side * rest
        found = np.concatenate([probed, ends.reshape(-1, outputs)])
        found[:, ~np.isfinite(value)] = np.nan
        return np.fmin.reduce(found), np.fmax.reduce(found)
