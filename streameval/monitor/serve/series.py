"""Every number that the page can draw, by the name that a rule would give it."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from streameval.compose.panes import Panes
from streameval.monitor.alerts.limits import Limit
from streameval.monitor.alerts.subjects import DIFFERENCE, SIGNAL
from streameval.monitor.looks import Least
from streameval.monitor.serve.overview import numbers_of
from streameval.monitor.settings import Settings
from streameval.monitor.signals.measures import Comparison
from streameval.monitor.signals.names import COVERAGE, PREDICTIONS, catalogue_of
from streameval.monitor.store.view import ByModel, MonitorStore, WindowRows
from streameval.results.names import number_name, parse_name
from streameval.results.reading import Reading
from streameval.results.text import MARK, interval_text, number_text

VOLUME, COVERED, SHIFT = SIGNAL + PREDICTIONS, SIGNAL + COVERAGE, SIGNAL + "psi"


class Shown(NamedTuple):
    """A number with its 95% interval, both also as text, and why that cannot be trusted."""

    value: float
    text: str
    interval: tuple[float, float] | None = None
    interval_text: str = ""
    doubt: str | None = None
    verdict: str = ""

    @staticmethod
    def of(
        value: float, interval: tuple[float, float] | None = None, doubt: str | None = None
    ) -> "Shown":
        """Write a number."""
        ends = (interval_text(*interval) if interval else "") + MARK * bool(doubt)
        return Shown(value, number_text(value), interval, ends, doubt)


Numbers: TypeAlias = dict[str, Shown]


class Series(NamedTuple):
    """Where a number is drawn. Models share a chart, and an estimate is on its metric's."""

    chart: str
    model: str | None = None
    is_estimate: bool = False
    higher_is_better: bool | None = None
    needs_labels: bool = False


@functools.lru_cache(16)
def metrics_of(settings: Settings) -> dict[str, Reading]:
    """Return the metrics that give numbers, with no rows."""
    return {m.name: m for m in Reading(settings.metric, []).metrics() if not m.is_tabular}


@functools.lru_cache(4096)
def series_of(settings: Settings, name: str) -> Series | None:
    """Place a number, if the monitor has it."""
    metrics = metrics_of(settings)
    for prefix in ("", DIFFERENCE):
        if name.startswith(prefix) and (found := parse_name(name[len(prefix) :], metrics)):
            metric = metrics[found[0]]
            if prefix:
                return metric.rival and Series(name, None, False, metric.higher_is_better, True)
            chart = number_name(metric.own_name, found[1])
            return Series(chart, metric.model, False, metric.higher_is_better, True)
    if name in (VOLUME, COVERED):
        return Series(name, higher_is_better=True)
    signal = catalogue_of(settings).signals.get(name.removeprefix(SIGNAL))
    if not (signal and name.startswith(SIGNAL)):
        return None
    real = series_of(settings, signal.real_name) if signal.real_name else None
    if real:
        return real._replace(is_estimate=True, needs_labels=False)
    return Series(SHIFT, signal.model, higher_is_better=False)


def watched_by(store: MonitorStore, rule: object) -> str:
    """Name the number that a rule watches. For a drift rule, the first metric stands in."""
    if not isinstance(rule, Limit):
        return next(iter(metrics_of(store.settings)), COVERED)
    subject = rule.subject(store)
    if subject.moves_with != "labels":
        return SIGNAL + subject.name
    return DIFFERENCE * subject.is_difference + number_name(subject.name, subject.part)


def numbers_in(store: MonitorStore, rows: WindowRows, least: Least, intervals: bool) -> Numbers:
    """Return the defined metrics of a window or a segment, and the models' differences."""
    found = {}
    for number in numbers_of(store, rows) if rows.has(*least) else ():
        if math.isnan(number.value):
            continue
        noise = (number.interval(), number.doubt) if intervals else ()
        found[number.name] = Shown.of(number.value, *noise)
        rival = number.metric.rival
        if not (rival and (old := rival.baseline.number(number.part)).is_defined):
            continue
        difference = Shown.of(number.value - old.value)
        if intervals:
            change = number.metric.change(number.part)
            difference = Shown.of(change.value, change.interval(), change.doubt)
            difference = difference._replace(verdict=change.verdict())
        found[DIFFERENCE + number.name] = difference
    return found


def signals_in(
    settings: Settings, comparisons: dict[str | None, Comparison], intervals: bool
) -> Numbers:
    """Return a window's shifts and estimates. An estimate's interval costs twenty estimates."""
    found = {}
    for name, (model, metric, _) in catalogue_of(settings).signals.items():
        measure = comparisons[model].measure(metric)
        if measure and not math.isnan(measure.value):
            interval = measure.interval if intervals or metric is None else None
            found[SIGNAL + name] = Shown.of(measure.value, interval, measure.doubt())
    return found


def sliding_predictions(
    store: MonitorStore, first: int, last: int
) -> Iterator[tuple[int, ByModel]]:
    """Yield the predictions of each window in a range, reading each pane once."""
    if first == last:
        yield last, store.predictions(store.first_of(last), last)
        return
    models, layout = store.settings.models, store.settings.prediction_layouts.total
    panes = [Panes(layout, None) for _ in models]
    for pane in store.panes(store.first_of(first), last):
        for own, states in zip(
            panes, store.predictions(pane.number, pane.number).values(), strict=True
        ):
            own.bundles[pane.number] = states
    for windows in zip(*(own.windows(store.settings.span) for own in panes), strict=True):
        if (end := windows[0][0]) >= first:
            yield end, {model: states for model, (_, states) in zip(models, windows, strict=True)}
