"""Each class's scores and support, worst first."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streameval.metrics.classification.confusion import ConfusionTable
from streameval.metrics.classification.outcomes import MultilabelMetric, Outcomes, divide
from streameval.metrics.intervals.counts import wilson
from streameval.report.known import Known
from streameval.report.naming import told_apart
from streameval.report.sections.base import (
    MAX_TABLE_ROWS,
    Finding,
    Section,
    amount,
    percent,
    some_of,
)
from streameval.results.markup import Cell, Table
from streameval.results.reading import LEVEL
from streameval.results.text import cut_note, interval_text, number_text

_MAX_NAMED = 5


def _outcomes(known: Known) -> tuple[Sequence[Any], Outcomes] | None:
    if known.table and known.positive is None:
        return known.table.labels, Outcomes.of(known.table, known.table.labels)
    for metric, states in known.each(MultilabelMetric):
        if metric.multilabel and metric._label_spec in metric._layout.positions:
            found: tuple[Sequence[Any], Outcomes] = metric._columns(states)
            return found if np.any(found[1]) else None
    return None


def classes_section(known: Known) -> Section:
    """Rank the classes of a task that has no one positive class."""
    if (found := _outcomes(known)) is None or len(found[0]) < 2:
        return Section("Classes")
    names, (tp, fp, fn, _) = told_apart(found[0]), found[1]
    has_intervals = known.counts_have_intervals
    support, (low, high) = tp + fn, wilson(tp, fn, LEVEL)
    ratios = ((tp, support), (tp, tp + fp), (2 * tp, 2 * tp + fp + fn))
    recall, precision, f1 = (divide(*ratio, math.nan, "") for ratio in ratios)
    order = np.lexsort([-support, np.nan_to_num(recall, nan=2)])[:MAX_TABLE_ROWS].tolist()
    mistakes = _commonest_mistakes(known.table) if known.table else None

    def cells(place: int) -> list[Cell]:
        interval = interval_text(low[place], high[place]) if has_intervals else ""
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
    note = cut_note("worst", len(order), len(names), "classes")
    table = Table(head, [(names[place], cells(place)) for place in order], note=note)
    intro = "Worst recall first. Support is the rows that are truly of a class."
    intro += " The small print under recall is its 95% interval." * has_intervals
    # A class of one row is often missed by chance, so the sentence goes by the interval's top.
    overall = tp.sum() / support.sum() if support.any() else math.nan
    tops = wilson(tp, fn, 1 - (1 - LEVEL) / len(names))[1] if has_intervals else recall
    weak = [place for place in np.argsort(tops, kind="stable").tolist() if tops[place] < overall]
    texts = [
        f"{names[place]} ({amount(tp[place])} of {amount(support[place])} found)"
        for place in weak[:_MAX_NAMED]
    ]
    sentence = (
        f"Recall is lowest for {some_of(texts, _MAX_NAMED)}, against {percent(overall)} over all "
        f"{len(names):,} classes."
    )
    findings = [Finding(sentence, bool(recall[weak[0]] < overall / 2))] if weak else []
    return Section("Classes", (), [table], intro, findings)


def _commonest_mistakes(table: ConfusionTable) -> dict[int, tuple[int, float]]:
    """Return, for each true class, the other class that it is most often taken for."""
    wrong = np.flatnonzero((table.true != table.predicted) & (table.weights > 0))
    wrong = wrong[np.argsort(table.weights[wrong], kind="stable")]
    others = zip(table.predicted[wrong].tolist(), table.weights[wrong].tolist(), strict=True)
    return dict(zip(table.true[wrong].tolist(), others, strict=True))
