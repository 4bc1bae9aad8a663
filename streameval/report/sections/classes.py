"""Each class's scores and support, worst first."""

import math

import numpy as np

from streameval.arrays import Floats
from streameval.metrics.classification.confusion import ConfusionTable, LabelMetric
from streameval.metrics.classification.outcomes import divide
from streameval.metrics.classification.scores import Recall
from streameval.metrics.intervals.counts import wilson
from streameval.report.known import Known
from streameval.report.naming import told_apart
from streameval.report.plots.style import interval_of
from streameval.report.sections.base import (
    MAX_TABLE_ROWS,
    Finding,
    Section,
    amount,
    marked,
    percent,
    some_of,
)
from streameval.results.markup import Cell, Table
from streameval.results.reading import LEVEL, Number, Reading
from streameval.results.text import cut_note, doubt_notes, number_text

_MAX_NAMED = 5


def _recall_by_class(known: Known) -> Reading | None:
    """Read each label's recall from the states of another metric, as its intervals are too."""
    for metric, states in known.each(LabelMetric):
        is_multilabel = getattr(metric, "multilabel", False)
        if is_multilabel or (known.positive is None and metric._table(states) is known.table):
            reading = {"threshold": metric.threshold, "classes": metric.classes}
            recall = Recall(average=None, multilabel=is_multilabel, **reading)
            if {*recall._layout.specs} <= {*metric._layout.specs}:
                return Reading(recall, [states], is_forgiving=True)
    return None


def classes_section(known: Known) -> Section:
    """Rank the classes of a task that has no one positive class."""
    recalls = _recall_by_class(known)
    labels, counts = recalls.source._counts(recalls.states) if recalls else ((), None)
    if recalls is None or counts is None or len(labels) < 2:
        return Section("Classes")
    names, tp, fp, support = told_apart(labels), counts.tp, counts.fp, counts.tp + counts.fn
    ratios = ((tp, support), (tp, tp + fp), (2 * tp, tp + fp + support))
    recall, precision, f1 = (divide(*ratio, math.nan, "") for ratio in ratios)
    order = np.lexsort([-support, np.nan_to_num(recall, nan=2)])[:MAX_TABLE_ROWS].tolist()
    numbers = {place: Number(recalls, labels[place], recall[place]) for place in order}
    mistakes = _commonest_mistakes(counts) if isinstance(counts, ConfusionTable) else None

    def cells(place: int) -> list[Cell]:
        interval = marked(interval_of(numbers[place]), numbers[place].doubt)
        row = [Cell(amount(support[place])), Cell(number_text(recall[place]), interval)]
        row += [Cell(number_text(score[place])) for score in (precision, f1)]
        if mistakes is None:
            return row
        if place not in mistakes:
            return [*row, Cell("")]
        other, count = mistakes[place]
        return [*row, Cell(names[other], percent(count, support[place]), is_name=True)]

    head = ["class", "support", "recall", "precision", "F1"]
    head += ["most often taken for"] * (mistakes is not None)
    doubts = [number.doubt for number in numbers.values() if interval_of(number)]
    note = cut_note("worst", len(order), len(names), "classes") + " ".join(doubt_notes(doubts))
    table = Table(head, [(names[place], cells(place)) for place in order], note=note)
    intro = "Worst recall first. Support is the rows that are truly of a class."
    intro += " The small print under recall is its 95% interval." * bool(doubts)
    return Section("Classes", (), [table], intro, _weakest(names, tp, support, known))


def _weakest(names: list[str], found: Floats, support: Floats, known: Known) -> list[Finding]:
    """Name the classes with a low recall. One of a few rows is often missed by chance."""
    if not support.any():
        return []
    overall, recall = found.sum() / support.sum(), divide(found, support, math.nan, "")
    at_best = wilson(found, support - found, 1 - (1 - LEVEL) / len(names))[1]
    at_best = recall if known.is_fractional else at_best
    weak = [place for place in np.argsort(at_best, kind="stable") if at_best[place] < overall]
    texts = [f"{names[n]} ({amount(found[n])} of {amount(support[n])} found)" for n in weak]
    sentence = (
        f"Recall is low for {some_of(texts, _MAX_NAMED)}, against {percent(overall)} over all "
        f"{len(names):,} classes."
    )
    return [Finding(sentence, bool(recall[weak[0]] < overall / 2))] if weak else []


def _commonest_mistakes(table: ConfusionTable) -> dict[int, tuple[int, float]]:
    """Return, for each true class, the other class that it is most often taken for."""
    wrong = np.flatnonzero((table.true != table.predicted) & (table.weights > 0))
    wrong = wrong[np.argsort(table.weights[wrong], kind="stable")]
    others = zip(table.predicted[wrong].tolist(), table.weights[wrong].tolist(), strict=True)
    return dict(zip(table.true[wrong].tolist(), others, strict=True))
