"""The specs that can do with a few `Measures` of each row in place of its per-class scores.

The host reads a batch that has a column for each measure, and whose scores have their true
shape but hold each row's highest score throughout.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from streameval.arrays import Floats
from streameval.inputs.batch import Batch, numbers, weights
from streameval.inputs.column import Column
from streameval.inputs.labels import Labels, true_labels
from streameval.inputs.needs import Need
from streameval.inputs.scores import ScoreMeaning, class_scores, score_name
from streameval.states.base import Rows, Spec
from streameval.states.label_pairs import LabelPairs
from streameval.states.sums import forecasts
from streameval.states.sums.exact import Sum
from streameval.states.sums.terms import EPSILON, Term
from streameval.states.true_ranks import TrueRanks


class Reduction(NamedTuple):
    """The measures that a spec needs, and what takes the place of its `read`."""

    measures: tuple[str, ...]
    read: Callable[[Batch], Rows]


def as_it_is(spec: Spec[Any]) -> Reduction:
    """Return the reduction of a spec that reads no per-class scores."""
    return Reduction((), spec.read)


def reduction_of(spec: Spec[Any], has_labels: bool) -> Reduction | None:
    """Return a spec's reduction, if it has one. With `has_labels`, y_pred is given as labels."""
    untouched = {Need.TRUE_LABELS, *[Need.PREDICTED_LABELS] * has_labels}
    if spec.needs <= untouched and not spec.parts:
        return as_it_is(spec)
    reduce = _BY_SPEC.get(type(spec))
    return reduce(spec) if reduce else None


def _label_pairs(spec: LabelPairs) -> Reduction:
    def read(batch: Batch) -> Rows:
        truth = true_labels(batch)
        predicted = Labels(np.ascontiguousarray(batch.columns["best"].values))
        if spec.are_clusters:
            batch.settle("clusters", predicted.kind)
        else:
            classes = class_scores(batch, score_name(batch), spec.classes, -np.inf).classes
            if spec.classes is not None:
                predicted = Labels.chosen(classes, predicted.codes)
        return truth, predicted, weights(batch)

    return Reduction(("best",), read)


def _true_ranks(spec: TrueRanks) -> Reduction | None:
    def read(batch: Batch) -> Rows:
        class_scores(batch, score_name(batch), None, -np.inf)
        ranks = batch.columns["rank"].values.astype(np.int64)
        return Labels(ranks), Labels(np.zeros_like(ranks)), weights(batch)

    return Reduction(("rank",), read) if spec.classes is None else None


def _sum(spec: Sum) -> Reduction | None:
    terms = []
    for term in spec.terms:
        if not isinstance(term, forecasts.ForecastTerm):
            return None
        reading = term.reading
        found = _BY_TERM.get((type(term), reading.from_logits))
        if found is None or reading.classes is not None or reading.pos_label is not None:
            return None
        terms.append(_MeasuredTerm(reading, *found))
    measures = tuple(key for term in terms for key in term.measures)
    checked = () if all(term.reading.from_logits for term in terms) else ("lowest", "total")
    return Reduction(measures + checked, Sum(tuple(terms)).read)


@dataclass(frozen=True)
class _MeasuredTerm(Term):
    """A term of per-class probabilities or logits, as a formula over measures."""

    reading: ScoreMeaning
    measures: tuple[str, ...]
    formula: Callable[[Batch], Floats]

    def compute(self, batch: Batch) -> Floats:
        name, peak = score_name(batch), _peak(batch)
        if self.reading.from_logits:
            if (impossible := np.isneginf(peak)).any():
                batch.refuse(name, np.c_[impossible], "a row needs at least one finite logit")
        else:
            # The usual check of the range, on the score of each row that is likeliest to fail it.
            lowest = numbers(batch, "lowest")
            truth, extreme = np.zeros(batch.size, np.int64), np.where(lowest < 0, lowest, peak)
            columns = {"y_true": Column(truth), name: Column(extreme)}
            forecasts.forecast(Batch(columns, {}, batch.origin), self.reading)
            forecasts.check_totals(batch, name, numbers(batch, "total")[:, None])
        class_scores(batch, name, None, 0.0)
        return self.formula(batch)


def _peak(batch: Batch) -> Floats:
    return batch.columns[score_name(batch)].values[:, 0].astype(np.float64)


def _surprise(batch: Batch) -> Any:
    return -np.log(numbers(batch, "own").clip(EPSILON, 1 - EPSILON))


def _surprise_of_logits(batch: Batch) -> Floats:
    losses = _peak(batch) - numbers(batch, "own") + np.log1p(numbers(batch, "ratio_total"))
    return np.where(np.isfinite(losses), losses, forecasts.CLIPPED_LOSS)


def _distance(batch: Batch) -> Any:
    return np.maximum(numbers(batch, "squares") - 2 * numbers(batch, "own") + 1, 0.0)


def _distance_of_logits(batch: Batch) -> Any:
    total = 1 + numbers(batch, "ratio_total")
    own = np.exp(numbers(batch, "own") - _peak(batch)) / total
    return np.maximum((1 + numbers(batch, "ratio_squares")) / total**2 - 2 * own + 1, 0.0)


def _is_multiclass(batch: Batch) -> Floats:
    return np.full(batch.size, float(batch.columns[score_name(batch)].values.shape[1] > 2))


_BY_SPEC: dict[type, Callable[[Any], Reduction | None]] = {
    LabelPairs: _label_pairs,
    Sum: _sum,
    TrueRanks: _true_ranks,
}

# By the term's type, and whether it reads logits.
_BY_TERM: dict[tuple[type, bool], tuple[tuple[str, ...], Callable[[Batch], Floats]]] = {
    (forecasts.Surprise, False): (("own",), _surprise),
    (forecasts.Surprise, True): (("own", "ratio_total"), _surprise_of_logits),
    (forecasts.SquaredDistance, False): (("own", "squares"), _distance),
    (forecasts.SquaredDistance, True): (
        ("own", "ratio_total", "ratio_squares"),
        _distance_of_logits,
    ),
    (forecasts.IsMulticlass, False): ((), _is_multiclass),
    (forecasts.IsMulticlass, True): ((), _is_multiclass),
}
