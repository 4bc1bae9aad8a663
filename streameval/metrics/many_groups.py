"""The formulas that score many groups at once, to the bits that they give one by one."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.metrics.arithmetic import rounded_root
from streameval.metrics.classification.accuracy import Accuracy, HammingLoss
from streameval.metrics.classification.averaged import AveragedScore
from streameval.metrics.classification.confusion import (
    ConfusionMetric,
    ConfusionTable,
    LabelMetric,
    positions_of,
)
from streameval.metrics.classification.outcomes import Outcomes
from streameval.metrics.means import SumMetric
from streameval.metrics.with_interval import WithInterval
from streameval.states.racks.shelf import Many, results_at_once
from streameval.states.sums.exact import WEIGHT
from streameval.states.tally import ROWS


@results_at_once.register(WithInterval)
def _of_inner(metric: Any, groups: Many) -> list[Any]:
    return results_at_once(metric.metric, groups)


@results_at_once.register(SumMetric)
def _of_sums(metric: SumMetric[Any], groups: Many) -> list[Any]:
    results = np.full(len(groups.slots), None)
    if not metric._is_plain_ratio:
        return list(results)
    sums = [groups.shelf.rack(spec).totals(groups.slots) for spec in (WEIGHT, *metric._sums())]
    if any(each is None for each in sums):
        return list(results)
    lowest = np.minimum.reduce([exponents for _, exponents in sums])
    top, bottom = metric._ratio(
        *(values << (own - lowest) if (own > lowest).any() else values for values, own in sums)
    )
    counts = groups.shelf.rack(ROWS).lines(groups.slots)[:, 0]
    plain = (bottom > 0) & (counts >= metric._fewest_rows)
    divide = np.frompyfunc(rounded_root, 2, 1) if metric._is_root else np.true_divide
    try:
        results[plain] = divide(top[plain], bottom[plain])
    except OverflowError:
        return list(results)
    results[counts < metric._fewest_rows] = np.nan
    found: list[Any] = results.tolist()
    return found


def _stacks(metric: LabelMetric[Any], groups: Many) -> Iterator[tuple[Ints, ConfusionTable, Ints]]:
    """Yield the places of groups that have the same labels, their tables and their cells' rows.

    Groups with no weight are left out, and those with rows outside the grid.
    """
    rack = groups.shelf.rack(metric._pairs)
    pairs, rows, weighted = rack.stack(groups.slots)
    weights = rows.astype(np.float64) if weighted is None else weighted[..., 0]
    is_plain = weights.any(axis=1)
    is_plain[[place for place, _ in rack.with_objects(groups.slots)]] = False
    if not len(places := np.flatnonzero(is_plain)):
        return
    labels = sorted({label for pair in pairs for label in pair})
    true, predicted = (positions_of(side, labels) for side in zip(*pairs, strict=True))
    counts = ConfusionTable(labels, true, predicted, rows[places].astype(np.float64))
    present = counts.tp + counts.fp + counts.fn > 0
    order = np.lexsort(np.packbits(present, axis=1).T)
    changes = np.flatnonzero((present[order[1:]] != present[order[:-1]]).any(axis=1))
    for alike in np.split(order, changes + 1):
        has, chosen = present[alike[0]], places[alike]
        cells, moved = np.flatnonzero(has[true] & has[predicted]), has.cumsum() - 1
        own = [labels[position] for position in np.flatnonzero(has).tolist()]
        sides = moved[true[cells]], moved[predicted[cells]]
        tables = ConfusionTable(own, *sides, weights[chosen].take(cells, axis=1))
        yield chosen, tables, rows[chosen].take(cells, axis=1)


def _by_stack(
    metric: LabelMetric[Any], groups: Many, formula: Callable[[ConfusionTable, Ints], Any]
) -> list[Any]:
    results = np.full(len(groups.slots), None)
    if not getattr(metric, "multilabel", False):
        for places, tables, rows in _stacks(metric, groups):
            results[places] = formula(tables, rows)
    found: list[Any] = results.tolist()
    return found


def _outcomes(tables: ConfusionTable, labels: Any) -> Outcomes | None:
    """Choose labels, unless the empty cells would change how one that never came is rounded."""
    if not {*labels} <= {*tables.labels} and len(tables.labels) > 1 and (tables.weights % 1).any():
        return None
    # NumPy adds along a contiguous axis in another order than along a strided one.
    return Outcomes(*map(np.ascontiguousarray, Outcomes.of(tables, labels)))


def _by_label(labels: Any, scores: Floats) -> list[dict[Any, float]]:
    return [dict(zip(labels, own, strict=True)) for own in scores.tolist()]


@results_at_once.register(AveragedScore)
def _of_averages(metric: AveragedScore[Any], groups: Many) -> list[Any]:
    def formula(tables: ConfusionTable, _: Ints) -> Any:
        chosen = [metric._positive(tables)] if metric.average == "binary" else metric.labels
        if (counts := _outcomes(tables, chosen) if chosen else tables) is None:
            return None
        scores = metric._scores(counts, metric.zero_division)
        return scores[:, 0] if metric.average else _by_label(chosen or tables.labels, scores)

    return _by_stack(metric, groups, formula)


@results_at_once.register(Accuracy)
@results_at_once.register(HammingLoss)
def _of_shares(metric: Any, groups: Many) -> list[Any]:
    def formula(tables: ConfusionTable, _: Ints) -> Any:
        if not getattr(metric, "per_class", False):
            right, wrong = tables.tp.sum(axis=-1), tables.fn.sum(axis=-1)
            return (right if isinstance(metric, Accuracy) else wrong) / (right + wrong)
        labels = metric.labels or tables.labels
        if (counts := _outcomes(tables, labels)) is None:
            return None
        right, wrong = counts.tp + counts.tn, counts.fp + counts.fn
        return _by_label(labels, right / (right + wrong))

    return _by_stack(metric, groups, formula)


@results_at_once.register(ConfusionMetric)
def _of_any_formula(metric: ConfusionMetric, groups: Many) -> list[Any]:
    def of_one(tables: ConfusionTable, weights: Floats, rows: Ints) -> Any:
        cells = np.flatnonzero(rows)
        sides = tables.true[cells], tables.predicted[cells]
        result = metric.formula(ConfusionTable(tables.labels, *sides, weights[cells]))
        if isinstance(result, dict):
            return {label: float(value) for label, value in result.items()}
        return None if np.ndim(result) else float(result)

    def formula(tables: ConfusionTable, rows: Ints) -> Any:
        return [of_one(tables, *own) for own in zip(tables.weights, rows, strict=True)]

    return _by_stack(metric, groups, formula)
