"""The extra states as metrics with no result, so that suites and wrappers can hold them."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any

from streameval.accumulator import Accumulator
from streameval.inputs.needs import Need, RowOptions
from streameval.metrics.base import Metric
from streameval.metrics.with_interval import WithInterval
from streameval.monitor.kept.losses import losses_of
from streameval.monitor.kept.predictions import (
    MAX_BINS,
    SQUARED_WEIGHT,
    LabelledScores,
    Output,
    PredictedLabels,
    PredictedNumbers,
)
from streameval.results.reading import Reading
from streameval.states.base import Spec
from streameval.states.bundle import Bundle
from streameval.states.score_bins import ScoreBins


def plain(metric: Metric[Any]) -> Metric[Any]:
    """Return a metric without what it keeps for its interval."""
    return metric.metric if isinstance(metric, WithInterval) else metric


class _Beside(Metric[float], kind="streameval.BesideMetric"):
    """States that go with some metrics."""

    metrics: tuple[Metric[Any], ...]

    @property
    def their_specs(self) -> list[Spec[Any]]:
        """What the metrics keep themselves."""
        return [spec for metric in self.metrics for spec in metric._layout.specs]

    @property
    def output(self) -> Output:
        """What the metrics take predictions to be."""
        return Output.of(self.their_specs)

    def _row_options(self) -> RowOptions:
        return self.metrics[0]._options

    def _compute(self, states: Bundle) -> float:
        return math.nan


class Evidence(_Beside, kind="streameval.EvidenceMetric"):
    """What is kept of labelled rows: their losses, and their scores beside the truth."""

    def _specs(self) -> Iterable[Spec[Any]]:
        return filter(None, [*map(losses_of, self.metrics), self.labelled_scores])

    @property
    def labelled_scores(self) -> ScoreBins | LabelledScores | None:
        """The histogram that a calibration is fitted on: one of the metrics' own, if it serves."""
        output, specs = self.output, self.their_specs
        if not (output.is_class and {Need.TRUE_LABELS, Need.SCORES} <= output.needs):
            return None
        for spec in specs:
            is_fine = isinstance(spec, ScoreBins) and not spec.edges and spec.max_bins >= MAX_BINS
            if is_fine and not output.meaning.from_logits:
                assert isinstance(spec, ScoreBins)
                if spec.pos_label == output.meaning.pos_label:
                    return spec
        return LabelledScores(output)


class Predictions(_Beside, kind="streameval.PredictionsMetric"):
    """What is kept of all predictions, labelled or not."""

    def _specs(self) -> Iterable[Spec[Any]]:
        output = self.output
        if output.is_read:
            yield from (PredictedNumbers(output), PredictedLabels(output), SQUARED_WEIGHT)


def _arguments(members: Mapping[str, Metric[Any]] | Iterable[Metric[Any]]) -> dict[str, Any]:
    metrics = tuple(map(plain, members.values() if isinstance(members, Mapping) else members))
    return {"metrics": metrics, **dataclasses.asdict(metrics[0]._options)}


def evidence_for(members: Mapping[str, Metric[Any]] | Iterable[Metric[Any]]) -> Evidence:
    """Return what to keep of these metrics' labelled rows."""
    return Evidence(**_arguments(members))


def predictions_for(members: Mapping[str, Metric[Any]] | Iterable[Metric[Any]]) -> Predictions:
    """Return what to keep of these metrics' predictions."""
    return Predictions(**_arguments(members))


def evidence_of(kept: Accumulator[Any], states: Bundle, model: str | None) -> Bundle:
    """Return one model's states of `Evidence`, whatever wraps it."""
    return next(each for each in Reading(kept, [states]).metrics() if each.model == model).states
