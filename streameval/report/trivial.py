"""What a model that ignores its input would score on the same rows."""

import dataclasses
import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from streameval.errors import StreamEvalError
from streameval.metrics.arithmetic import rounded, square_root
from streameval.metrics.classification.confusion import LabelMetric
from streameval.metrics.clustering.contingency import ContingencyMetric
from streameval.metrics.probability.scores import ProperScore
from streameval.metrics.ranking.bounded import BoundedScore
from streameval.metrics.regression.errors import MAE, MSE, RMSE
from streameval.metrics.regression.explained import R2, ExplainedVariance
from streameval.metrics.regression.sample import Sample
from streameval.report.known import Known
from streameval.report.naming import formula_of
from streameval.results.notes import gathered_notes
from streameval.results.reading import Reading
from streameval.results.text import number_text
from streameval.states.bundle import Bundle
from streameval.states.histogram import Bins

_MAX_CLASSES = 1_000  # a probability of each class for each class is their square
_ROWS_AS_THEY_ARE = {"flatten": False, "class_axis": None, "ignore_label": None}
_MEAN = "always predicting the mean"


class Trivial(NamedTuple):
    """A trivial model's score, and what that model does."""

    value: float
    model: str
    is_exact: bool = True

    def text(self) -> str:
        """Write the score. One from a sample gets fewer digits."""
        rough = float(f"{self.value:.2g}")
        return number_text(self.value) if self.is_exact else f"about {rough:,.12g}"


def trivial_score(metric: Reading, known: Known) -> Trivial | None:
    """Return the score for a metric of one number, if the states tell it and it is defined."""
    formula = formula_of(metric)
    find = next((find for kind, find in _FINDERS if isinstance(formula, kind)), None)
    if find is None or not metric.count or metric.count != known.rows:
        return None
    try:
        with gathered_notes():  # they would be about the trivial model
            found = find(formula, metric.states, known)
    except StreamEvalError:  # the metric refuses its own rows too
        return None
    return found if found and math.isfinite(found.value) else None


def _scored(formula: Any, changes: dict[str, Any], truth: Any, answer: Any, weights: Any) -> float:
    twin = dataclasses.replace(formula, **_ROWS_AS_THEY_ARE, **changes)
    twin.update(truth, answer, sample_weight=weights)
    return float(twin._read(lambda states: Reading(twin, [states]).defined.get(None, math.nan)))


def _commonest_label(formula: Any, states: Bundle, known: Known) -> Trivial | None:
    if getattr(formula, "multilabel", False) or not (table := formula._table(states)).total:
        return None
    support, labels = table.tp + table.fn, list(table.labels)
    answer = labels[int(support.argmax())]
    changes = {} if formula.threshold is None else {"threshold": None, "pos_label": None}
    value = _scored(formula, changes | {"classes": None}, labels, [answer] * len(labels), support)
    return Trivial(value, f"always answering “{known.class_name(answer)}”")


def _one_score(formula: Any, states: Bundle, known: Known) -> Trivial | None:
    columns = formula._columns(states)
    tied = [Bins(np.array([[0, 0, b.negatives.sum(), b.positives.sum()]], float)) for b in columns]
    values = np.array([formula._estimate(bins).value for bins in tied])
    weights = formula._class_weights(columns)
    if not weights.any():
        return None
    value = float(np.average(values[weights > 0], weights=weights[weights > 0]))
    return Trivial(value, "giving every row the same score")


def _class_shares(formula: Any, states: Bundle, known: Known) -> Trivial | None:
    if known.sides and formula.pos_label in (None, known.positive):
        support = np.array(known.sides[::-1])
        answer = np.full(2, support[1] / support.sum())
    elif known.table and formula.pos_label is None and 2 < len(known.table.labels) <= _MAX_CLASSES:
        support = known.table.tp + known.table.fn
        answer = np.tile(support / support.sum(), (len(support), 1))
    else:
        return None
    changes = {"pos_label": None, "classes": None, "from_logits": False, "soft_labels": False}
    value = _scored(formula, changes, np.arange(len(support)), answer, support)
    return Trivial(value, "giving every class its share of the rows")


def _one_cluster(formula: Any, states: Bundle, known: Known) -> Trivial | None:
    sizes = formula._table(states).class_sizes
    value = _scored(formula, {}, np.arange(len(sizes)), np.zeros(len(sizes), int), sizes)
    return Trivial(value, "putting all rows in one cluster")


def _explains_nothing(formula: Any, states: Bundle, known: Known) -> Trivial | None:
    return Trivial(0.0, _MEAN) if type(formula) in (R2, ExplainedVariance) else None


def _spread(formula: Any, states: Bundle, known: Known) -> Trivial | None:
    for sibling, kept in known.each(R2):
        if not isinstance(formula, MAE) and len(means := sibling._means(kept)) == 1:
            variance = max(means[0][1] - means[0][0] ** 2, Fraction(0))
            is_root = isinstance(formula, RMSE)
            return Trivial(rounded(square_root(variance) if is_root else variance), _MEAN)
    for sample, kept in known.each(Sample):
        rows = sample._compute(kept)
        is_whole = rows.counts.sum() == known.rows
        # Part of the rows misses too much of the squares, and of rows that are much repeated.
        is_fair = isinstance(formula, MAE) and rows.counts.max(initial=1) == 1
        if (weights := rows.sample_weight * rows.counts).any() and (is_whole or is_fair):
            mean = np.average(rows.y_true, axis=0, weights=weights)
            answer = np.broadcast_to(mean, rows.y_true.shape)
            return Trivial(_scored(formula, {}, rows.y_true, answer, weights), _MEAN, is_whole)
    return None


_FINDERS = (
    (LabelMetric, _commonest_label),
    (BoundedScore, _one_score),
    (ProperScore, _class_shares),
    (ContingencyMetric, _one_cluster),
    (R2, _explains_nothing),
    (MAE | MSE | RMSE, _spread),
)
