"""The signals that compare one window's predictions with the reference."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from streameval.metrics.base import Metric
from streameval.metrics.ranking.base import ScoreMetric
from streameval.monitor.kept.predictions import Output
from streameval.monitor.measures import DISTRUST, Z_95, Measure
from streameval.monitor.signals.distributions import Distribution, Shift
from streameval.monitor.signals.estimates import Expectation
from streameval.monitor.signals.reference import Reference

# The reference is drawn once and windows again and again, so it needs less of the margin.
_REFERENCE_MARGIN = 0.6
_FEWEST_TO_RANK = 5
_ONE_SIDED = f"a ranking needs both classes, and under {_FEWEST_TO_RANK} rows of one are expected"


@dataclass(frozen=True)
class ShiftMeasure(Measure):
    """The population stability index."""

    shift: Shift

    @property
    def interval(self) -> tuple[float, float]:
        return self.shift.limits(Z_95)

    def plausible(self, deviations: float) -> float:
        return self.shift.limits(abs(deviations))[deviations > 0]


@dataclass(frozen=True)
class EstimateMeasure(Measure):
    """What a metric is expected to be. The interval is for its value once all labels have come."""

    expectation: Expectation
    metric: Metric[Any]

    @cached_property
    def _label_errors(self) -> tuple[float, float]:
        return self.expectation.label_errors(self.metric)

    @property
    def interval(self) -> tuple[float, float] | None:
        reach = Z_95 * math.hypot(*self._label_errors)
        if math.isnan(reach):
            return None
        lowest, highest = self.metric._range
        return max(self.value - reach, lowest), min(self.value + reach, highest)

    def doubt(self, direction: float = 0) -> str | None:
        ranks = isinstance(self.metric, ScoreMetric)
        is_one_sided = ranks and self.expectation.rarer_rows < _FEWEST_TO_RANK
        return self.expectation.doubt or (_ONE_SIDED if is_one_sided else None)

    def plausible(self, deviations: float) -> float:
        sampling = self.expectation.sampling_error(self.metric)
        error = math.hypot(sampling, _REFERENCE_MARGIN * self._label_errors[1])
        return self.value + deviations * error * (DISTRUST if self.expectation.doubt else 1)


class Comparison:
    """One model's predictions in a window, or one group's part of them, beside the reference."""

    def __init__(
        self,
        reference: Reference,
        place: tuple[str, str],
        output: Output,
        window: Distribution | None,
    ) -> None:
        self._reference, self._place, self._output, self._window = reference, place, output, window

    @cached_property
    def shift(self) -> Shift | None:
        """How far they have moved. A group is compared with its own past only."""
        baseline, window = self._reference.baselines.get(self._place), self._window
        if not (baseline and window) or bool(baseline.distribution.labels) != bool(window.labels):
            return None
        return Shift(baseline.distribution, window)

    @cached_property
    def _expectation(self) -> Expectation | None:
        """A group with too few labels of its own takes the calibration of all rows."""
        model, baselines = self._place[0], self._reference.baselines
        found = (baselines.get(place) for place in (self._place, (model, "")))
        calibration = next((each.calibration for each in found if each and each.calibration), None)
        task, window = self._reference.tasks.get(model), self._window
        if not (task and calibration and window) or window.labels:
            return None
        return Expectation(self._output, task, calibration, window)

    def measure(self, metric: Metric[Any] | None) -> Measure | None:
        """Return a metric's estimate, or with none the shift, if the reference allows."""
        if metric is None:
            return ShiftMeasure(self.shift.value, self.shift) if self.shift else None
        if not (expectation := self._expectation):
            return None
        return EstimateMeasure(expectation.value(metric), expectation, metric)
