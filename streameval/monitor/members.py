"""The metrics inside a monitor's accumulator, and reading them from states that may lack rows."""

import math
from collections.abc import Callable
from typing import Any

from streameval.accumulator import Accumulator
from streameval.compose.compare import Compare
from streameval.compose.suite import Suite
from streameval.errors import warning_once
from streameval.metrics.base import Metric
from streameval.metrics.with_interval import keeping_interval
from streameval.monitor.kept import evidence_for, predictions_for
from streameval.monitor.layouts import Specs
from streameval.results.reading import Reading
from streameval.states.base import Spec
from streameval.states.bundle import Bundle
from streameval.states.of_model import OfModel, reads_predictions
from streameval.states.units import InBuckets


class Members:
    """An accumulator as a monitor keeps it.

    Attributes
    ----------
    kept : Accumulator
        The same, in which each metric keeps what its interval needs.
    evidence, predictions : Accumulator
        What else is kept of the labelled rows, and what of each model's predictions.
    """

    def __init__(self, metric: Accumulator[Any]) -> None:
        self._metric, self._models = metric, metric._layout.models
        self.kept = _with_each(metric, keeping_interval)
        own = {each.own_name: each.source for each in Reading(metric, []).metrics()}
        self.predictions = predictions_for(own)
        self.evidence: Accumulator[Any] = evidence_for(own)
        if self._models:
            if not reads_predictions(self.evidence._layout.needs):  # which Compare would refuse
                self.evidence = Suite(a=self.evidence, b=Suite(own))
            self.evidence = Compare(self.evidence, self._models)

    def readings(self, states: Bundle, lacking: Specs) -> dict[str, Reading]:
        """Read each metric by name. One whose states lack rows has no interval, or no rows."""
        if not (missing := _innermost(lacking, self.kept)):
            return _by_name(self.kept, states)

        def fullest(metric: Metric[Any]) -> Metric[Any]:
            kept = keeping_interval(metric)
            return kept if missing.isdisjoint(kept._layout.specs) else metric

        readable = _with_each(self._metric, fullest)
        blank = _by_name(readable, readable._layout.empty())
        return {
            name: each if missing.isdisjoint(self._specs_of(each.source)) else blank[name]
            for name, each in _by_name(readable, states).items()
        }

    def _specs_of(self, metric: Metric[Any]) -> list[Spec[Any]]:
        pairings = (metric._pairing(self._models[0], model) for model in self._models[1:])
        return [*metric._layout.specs, *(spec for each in pairings for spec in each.specs())]

    def result(self, states: Bundle, lacking: Specs) -> Any:
        """Return the result, with NaN for any metric whose states lack rows."""
        if not (missing := _innermost(lacking, self._metric)):
            return self._metric._compute(states)

        def read(metric: Accumulator[Any], own: Bundle) -> Any:
            return metric._compute(own) if missing.isdisjoint(metric._layout.specs) else math.nan

        return warning_once(lambda: self._metric._gather(states, read))


def _by_name(accumulator: Accumulator[Any], states: Bundle) -> dict[str, Reading]:
    found = Reading(accumulator, [states], is_forgiving=True).metrics()
    return {each.name: each if each.path else each.named(each.name) for each in found}


def _with_each(value: Any, change: Callable[[Metric[Any]], Metric[Any]]) -> Any:
    """Build an accumulator again with each metric changed. Units give intervals by themselves."""
    if isinstance(value, dict):
        return {name: _with_each(item, change) for name, item in value.items()}
    if isinstance(value, Metric):
        return change(value)
    if not isinstance(value, Accumulator) or value._division == "units":
        return value
    return value._from_config(_with_each(value._config(), change))


def _innermost(lacking: Specs, accumulator: Accumulator[Any]) -> Specs:
    """Return those of an accumulator's specs that are lacking, as its metrics know them."""

    def bare(spec: Spec[Any]) -> Spec[Any]:
        return bare(spec.spec) if isinstance(spec, OfModel | InBuckets) else spec

    return lacking and Specs(map(bare, lacking.intersection(accumulator._layout.specs)))
