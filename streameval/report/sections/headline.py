"""The numbers over all rows: their cards, and what they amount to."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from streameval.metrics.classification.accuracy import Accuracy
from streameval.metrics.ranking.roc import ROCAUC
from streameval.metrics.regression.errors import RMSE, MeanError
from streameval.report.known import Known
from streameval.report.naming import formula_of, spelled_out
from streameval.report.plots.curves import curve_kind
from streameval.report.plots.style import interval_of
from streameval.report.sections.base import Finding, amount, marked, percent
from streameval.report.trivial import Trivial, trivial_score
from streameval.results.reading import Number, Reading
from streameval.results.text import UNDEFINED, bounds_text, counted, doubt_notes, number_text

_PLAINEST = (Accuracy, ROCAUC, RMSE)  # to speak of, among those of one trivial model


class Card(NamedTuple):
    """A headline number, and its lines of small print."""

    name: str
    initials: str
    value: str
    details: list[tuple[str, str]]


class Headline:
    """The metrics of one number, each beside a trivial model's score.

    Attributes
    ----------
    others : list of Reading
        The metrics that have several numbers, or a table.
    """

    def __init__(self, metrics: Sequence[Reading], known: Known) -> None:
        # A curve's number is in its legend.
        shown = [m for m in metrics if not curve_kind(m.source) or m.higher_is_better is not None]
        self.others = [m for m in shown if m.is_tabular or list(m.values) != [None]]
        self._numbers = [metric.number() for metric in shown if metric not in self.others]
        self._trivial = {n.metric: trivial_score(n.metric, known) for n in self._numbers}
        self._known = known

    def cards(self, all_rows: int) -> list[Card]:
        """Return a card for each number."""
        return [self._card(number, all_rows) for number in self._numbers]

    def _card(self, number: Number, all_rows: int) -> Card:
        metric, details = number.metric, []
        if not number.is_defined and not math.isnan(number.value):
            details.append(("Elsewhere counted as", number.text()))
        elif interval := marked(interval_of(number), number.doubt):
            details.append(("95% interval:", interval))
        if number.bounds and number.bounds[0] < number.bounds[1]:
            details.append(("Bounds:", bounds_text(*number.bounds)))
        if trivial := self._trivial[metric]:
            details.append(("Trivial model:", trivial.text()))
        if isinstance(formula_of(metric), MeanError):
            details.append(("Predicted − actual:", "above 0 is too high"))
        if metric.count != all_rows:
            details.append(("On", counted(metric.count, "row")))
        name, short = spelled_out(metric), metric.title()
        initials = "" if name == short else short.rpartition("/")[2]
        return Card(name, initials, number.text() if number.is_defined else UNDEFINED, details)

    def notes(self) -> Iterator[str]:
        """Explain the cards' trivial models and their marks."""
        if models := self._trivial_models:
            yield f"A trivial model ignores its input, by {' or by '.join(models)}."
        yield from doubt_notes(n.doubt for n in self._numbers if n.is_defined and n.interval())

    @property
    def _trivial_models(self) -> list[str]:
        """What the trivial models of the cards do."""
        return list(dict.fromkeys(t.model for t in self._trivial.values() if t))

    def findings(self) -> Iterator[Finding]:
        """Say what the model finds and misses, how it stands to a trivial one, and its bias."""
        if (counts := self._known.decisions) and counts.positives:
            found, flagged = amount(counts.found), amount(counts.flagged)
            alarms = f"{amount(counts.false_alarms)} of the {flagged} that it flags are negative"
            yield Finding(
                f"The model finds {found} of the {amount(counts.positives)} positives "
                f"({percent(counts.found, counts.positives)}); "
                f"{alarms if counts.flagged else 'it flags no row'}."
            )
        judged = [
            (number, trivial)
            for number in self._numbers
            if number.is_defined and (trivial := self._trivial[number.metric])
        ]
        judged.sort(key=lambda each: not isinstance(formula_of(each[0].metric), _PLAINEST))
        # The first for each trivial model; an exact score before one from a sample.
        judged.sort(key=lambda each: not each[1].is_exact)
        for model in self._trivial_models[:2]:
            for number, trivial in [each for each in judged if each[1].model == model][:1]:
                yield _against_trivial(number, trivial)
        for number in self._numbers:
            if isinstance(formula_of(number.metric), MeanError) and number.is_defined:
                yield _bias(number)


def _against_trivial(number: Number, trivial: Trivial) -> Finding:
    sign = -1 if number.metric.higher_is_better is False else 1
    verdict, ends = "", number.interval()
    if sign * number.value <= sign * trivial.value:
        verdict = " By this measure the model is no better than that."
    elif ends and ends[0] <= trivial.value <= ends[1]:
        verdict = " These rows do not show that the model is better than that."
    return Finding(
        f"{spelled_out(number.metric)} is {number.text()}, where {trivial.model} would score "
        f"{trivial.text()}.{verdict}",
        bool(verdict),
    )


def _bias(number: Number) -> Finding:
    if not number.value:
        return Finding("On average the predictions are neither too high nor too low.")
    side, ends = "high" if number.value > 0 else "low", number.interval()
    chance = ", which may be chance" if ends and ends[0] < 0 < ends[1] else ""
    size = number_text(abs(number.value))
    return Finding(f"On average the predictions are too {side} by {size}{chance}.")
