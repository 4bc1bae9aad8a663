"""The spread of a difference between formulas over tables, from the models' joint table."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.errors import silently
from streameval.metrics.intervals.counts import normal_quantile
from streameval.metrics.paired.apart import error_of, own_limits, with_own_doubts
from streameval.metrics.paired.sums import UNSEEN_ROWS
from streameval.results.reading import LEVEL, Reading
from streameval.results.spread import Spread
from streameval.states.base import Spec
from streameval.states.bundle import Bundle
from streameval.states.joint.moves import MovedRows, keys_of
from streameval.states.multilabel import ColumnOutcomes, RowOutcomes
from streameval.states.pairs import PairCounts

# Past so many cells, several share a probe, each with a sign of its own.
_PROBES_OF_MOVED, _PROBES_OF_OTHERS = 192, 64
_SEED = 0

Sides: TypeAlias = tuple[Bundle, Bundle]


class JointTable(NamedTuple):
    """Cells that each lie in one cell of the old table and one of the new. The moved are first."""

    old: Ints
    new: Ints
    counts: Floats
    moved: int

    @staticmethod
    def of(old: PairCounts, new: PairCounts, moves: PairCounts) -> "JointTable":
        """The rows of an old cell that did not move lie in the new cell of the same key."""
        before, after = keys_of(old.cells()), keys_of(new.cells())
        sources, targets = map(_positions, (before, after), moves.codes())
        counts = moves.cells().weights
        stayed = old.cells().weights - np.bincount(sources, counts, len(before))
        kept = np.flatnonzero(stayed > 0)
        real = counts > 0
        return JointTable(
            np.append(sources[real], kept),
            np.append(targets[real], _positions(after, before[kept])),
            np.append(counts[real], stayed[kept]),
            int(real.sum()),
        )


def _positions(keys: Ints, wanted: Ints) -> Ints:
    order = np.argsort(keys)
    return order.take(keys.searchsorted(wanted, sorter=order), mode="clip")


class _Probes(NamedTuple):
    """What each probe does to each part of a result, for a standard error of its cells."""

    old: Floats
    new: Floats
    rows: Floats
    is_crowded: bool

    @staticmethod
    def of(table: JointTable, score: Callable[[Floats], Floats]) -> "_Probes":
        random, others = np.random.default_rng(_SEED), len(table.counts) - table.moved
        first = min(table.moved, _PROBES_OF_MOVED)
        probes = np.append(
            random.permutation(table.moved) % _PROBES_OF_MOVED,
            first + random.permutation(others) % _PROBES_OF_OTHERS,
        )
        # Half a standard error each way keeps a cell of one row from vanishing.
        steps = np.sqrt(table.counts) * random.choice([-0.5, 0.5], len(probes))
        total, rows = table.counts.sum(), np.bincount(probes, table.counts)

        def slope(probe: int) -> Floats:
            step = steps * (probes == probe)
            ahead, back = (table.counts + way for way in (step, -step))
            return score(ahead * (total / ahead.sum())) - score(back * (total / back.sum()))

        slopes = np.nan_to_num([slope(probe) for probe in range(len(rows))], posinf=0, neginf=0)
        old, new = slopes.swapaxes(0, 1)
        return _Probes(old, new, rows.astype(np.float64), table.moved > _PROBES_OF_MOVED)

    def one_row(self, slopes: Floats) -> Floats:
        """Return how far a row that matters moves each part, or 0 if none does."""
        sizes = np.sqrt(self.rows) @ np.abs(slopes)
        return np.asarray((slopes**2).sum(axis=0) / np.where(sizes > 0, sizes, 1.0))


class PairedTables:
    """The counts of the joint table vary as a multinomial sample's do."""

    def __init__(self, metric: Any, old: str, new: str) -> None:
        self._metric = metric
        tables = [s for s in metric._layout.specs if isinstance(s.empty(), PairCounts)]
        self._moves = {spec: MovedRows(spec, old, new) for spec in tables}

    def specs(self) -> Iterable[Spec[Any]]:
        """Declare the rows that move in each table."""
        return self._moves.values()

    def spreads(self, old: Bundle, new: Bundle, joint: Bundle) -> dict[Any, Spread]:
        """Return the errors, with room for a few more rows on which the models differ."""
        found = silently(lambda: self._spreads((old, new), joint))
        return with_own_doubts(found, self._metric, old, new)

    def _spreads(self, sides: Sides, joint: Bundle) -> dict[Any, Spread]:
        metric = self._metric
        sides = sides[0].select(metric._layout), sides[1].select(metric._layout)
        before, after = (Reading(metric, [side]).values for side in sides)
        parts = list(after)
        tables = {
            spec: JointTable.of(sides[0][spec], sides[1][spec], joint[moves])
            for spec, moves in self._moves.items()
        }
        if not (parts and all(len(table.counts) for table in tables.values())):
            return {}
        variance, one_row, freedom = np.zeros(len(parts)), np.zeros(len(parts)), math.inf
        for spec, table in tables.items():
            probes = _Probes.of(table, partial(self._scores, sides, parts, spec, table))
            slopes = probes.new - probes.old
            slopes[np.abs(slopes) < 1e-12 * np.abs(probes.old).max(axis=0)] = 0.0  # mere rounding
            inflation = 1.0
            if isinstance(spec, ColumnOutcomes) and parts == [None]:
                inflation = _design_effect(sides, tables)
            variance += inflation * (slopes**2).sum(axis=0)
            moved = probes.one_row(slopes)
            one_row += np.where(moved > 0, moved, 2 * probes.one_row(probes.old))
            freedom = min(freedom, _PROBES_OF_MOVED if probes.is_crowded else math.inf)
        errors = np.sqrt(variance + UNSEEN_ROWS * one_row**2).tolist()
        limits, found = [own_limits(metric, side) for side in sides], {}
        size = min(float(table.counts.sum()) for table in tables.values())
        for part, error in zip(parts, errors, strict=True):
            own = [each[part] for each in limits if part in each]
            rows = max(1.0, min([size, *(_rows_behind(ends, metric._range) for ends in own)]))
            error = error or sum(map(error_of, own))  # no row has any effect, as in perfect models
            # A few rows that all move one way show no variance, and an unseen one may not follow.
            unseen = math.sqrt(UNSEEN_ROWS) * (after[part] - before.get(part, math.nan)) / rows
            found[part] = Spread(math.hypot(error, unseen), min(freedom, max(1.0, rows - 1)))
        return found

    def _scores(
        self, sides: Sides, parts: list[Any], spec: Any, table: JointTable, counts: Floats
    ) -> Floats:
        """Return each model's numbers, if one joint table had these counts."""
        found = []
        for side, cells in zip(sides, (table.old, table.new), strict=True):
            own, states = side[spec], list(side.states)
            weights = np.bincount(cells, counts, len(own.cells().rows))
            states[side.layout.positions[spec]] = own.reweighted(weights)
            values = Reading(self._metric, [Bundle(side.layout, states)]).values
            found.append([values.get(part, math.nan) for part in parts])
        return np.array(found)


def _rows_behind(limits: tuple[float, float], ends: tuple[float, float]) -> float:
    """Return the rows of a proportion with these as Wilson's limits: for recall, the positives."""
    least, most = max(ends[0], -1.0), ends[1]  # agreement seldom falls below -1
    if most == math.inf or any(map(math.isnan, limits)):
        return math.inf
    low, high = (min(max((limit - least) / (most - least), 0.0), 1.0) for limit in limits)
    share = (math.sqrt(low * high) + math.sqrt((1 - low) * (1 - high))) ** 2  # is n / (n + z²)
    return normal_quantile(LEVEL) ** 2 * share / (1 - share) if share < 1 else math.inf


def _design_effect(sides: Sides, tables: dict[Any, JointTable]) -> float:
    """Return how much more a row's change in wrong labels varies than independent ones would."""
    [columns] = (spec for spec in tables if isinstance(spec, ColumnOutcomes))
    rows = next((spec for spec in tables if isinstance(spec, RowOutcomes)), None)
    labels = len(sides[0][columns].cells().true_labels)
    if rows is None:
        return float(labels)
    by_row, by_label = tables[rows], tables[columns]
    old, new = (RowOutcomes.outcomes(side[rows])[1:3].sum(axis=0) for side in sides)
    changes = new[by_row.new] - old[by_row.old]
    together = by_row.counts @ (changes - np.average(changes, weights=by_row.counts)) ** 2
    apart = by_label.counts[: by_label.moved].sum()  # each label that moves changes by one
    return float(np.clip(together / apart, 1, labels)) if apart else 1.0
