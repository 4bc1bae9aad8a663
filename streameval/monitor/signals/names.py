"""Which signals a monitor has, and what they are called."""

import functools
from typing import Any, NamedTuple

from streameval.metrics.base import Metric
from streameval.monitor.kept.metrics import plain, predictions_for
from streameval.monitor.kept.predictions import Output
from streameval.monitor.settings import Settings
from streameval.monitor.signals.estimates import is_estimable
from streameval.results.names import path_of
from streameval.results.reading import Reading

PREDICTIONS, COVERAGE = COUNTS = "predictions", "coverage"


class Signal(NamedTuple):
    """A signal of one model's predictions: the estimate of a metric, or with none, their shift."""

    model: str | None
    metric: Metric[Any] | None = None
    real_name: str | None = None


class Catalogue(NamedTuple):
    """One model's metrics, what they take its output to be, and all models' signals by name."""

    metrics: list[Metric[Any]]
    output: Output
    signals: dict[str, Signal]


@functools.lru_cache(16)
def catalogue_of(settings: Settings) -> Catalogue:
    """List the signals that a reference can give."""
    readings = list(Reading(settings.metric, []).metrics())
    metrics = [plain(each.source) for each in readings if each.model == readings[0].model]
    output, signals = predictions_for(metrics).output, {}
    for each in readings if output.is_read else ():
        signals[path_of(each.model or "", "psi")] = Signal(each.model)
        if is_estimable(metric := plain(each.source), output):
            name = path_of(each.model or "", f"estimated_{each.own_name}")
            signals[name] = Signal(each.model, metric, each.name)
    return Catalogue(metrics, output, signals)
