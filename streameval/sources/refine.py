"""Reading a source again, with the bins' edges where the last reading found the scores."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from streameval.accumulator import A, Accumulator
from streameval.configuration import reconfigured
from streameval.errors import InputError, silently, warn
from streameval.messages import keyword, remedy
from streameval.metrics.ranking.base import MAX_THRESHOLDS, ScoreMetric
from streameval.metrics.ranking.edges import Shares
from streameval.results.reading import Reading
from streameval.states.histogram import Bins
from streameval.states.score_bins import ScoreBins

GOAL = 1e-3
MAX_READINGS = 8  # each narrows a crowded bin by about 12 of a float's 64 bits
_PROGRESS = 0.8  # bounds that kept less of their width are worth another reading

REFINE = keyword("refine=True")
_Edges = Mapping[ScoreBins, tuple[float, ...]]


@dataclass
class _Survey:
    """One histogram over all rows and in each group and window, and how wide its bounds get."""

    gap: float = 0.0
    most_edges: int = 0
    columns: list[tuple[Bins, float]] = field(default_factory=list)


def _surveys(template: Accumulator[Any], filled: Accumulator[Any]) -> dict[ScoreBins, _Survey]:
    """Survey the histograms that choose their own bins, by their specs in `template`."""
    specs = {metric.path: metric.source for metric in Reading(template, []).metrics()}
    found: defaultdict[ScoreBins, _Survey] = defaultdict(_Survey)
    for reading in filled._read(lambda states: Reading(filled, [states])).sections():
        given, metric = specs[reading.path], reading.source
        if isinstance(given, ScoreMetric) and given.thresholds is None:
            survey, columns = found[given._histogram], reading.states[metric._histogram].columns()
            survey.gap = max(survey.gap, metric._gap(reading.states))
            # Between counting all rows alike, and all groups alike.
            weight = math.sqrt(reading.count)
            survey.columns += [(bins, weight) for bins in columns if len(bins.low)]
            if columns:
                survey.most_edges = min(given._histogram.limit(len(columns)) - 1, MAX_THRESHOLDS)
    return found


def _with_edges(template: A, edges: _Edges) -> A:
    def changes(inner: Any) -> dict[str, Any]:
        own = isinstance(inner, ScoreMetric) and edges.get(inner._histogram)
        return {"thresholds": own, "max_bins": "auto"} if own else {}

    return reconfigured(template, changes)


def refined(template: A, read: Callable[[A], A]) -> A:
    """Read until every bound is within `GOAL`, or until other edges would be no better."""
    filled, edges = read(template), dict[ScoreBins, tuple[float, ...]]()
    rows, best = filled._rows_given(), (math.inf, filled)
    gaps: dict[ScoreBins, float] = {}
    for reading in range(1, MAX_READINGS + 1):
        surveys, moved = _surveys(template, filled), {}
        earlier, gaps = gaps, {spec: survey.gap for spec, survey in surveys.items()}
        if (gap := max(gaps.values(), default=0.0)) <= GOAL:
            return filled
        best = min(best, (gap, filled), key=lambda pair: pair[0])
        for spec, survey in surveys.items():
            if survey.gap > GOAL:
                shares = Shares(survey.columns)
                is_closing = survey.gap < _PROGRESS * earlier.get(spec, math.inf)
                if spec not in edges or is_closing or shares.is_crowded(survey.most_edges):
                    moved[spec] = tuple(shares.edges(survey.most_edges).tolist())
        if reading == MAX_READINGS or moved.items() <= edges.items():
            break
        edges |= moved
        filled = silently(partial(read, _with_edges(template, edges)))  # it has warned already
        if filled._rows_given() != rows:
            problem = f" found {rows:,} rows in the source, and then {filled._rows_given():,}"
            raise InputError(REFINE + problem + remedy("it must give the same rows every time"))
    problem = f" left bounds that are {best[0]:.2g} apart, as the bins are too few for {GOAL:g}"
    warn(REFINE + problem + remedy("pass a larger max_bins=, or max_bins=None"))
    return best[1]
