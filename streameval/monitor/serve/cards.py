"""The page's charts, each with its large figures. What is firing comes first."""

import json
import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from streameval.monitor.alerts.events import Alert
from streameval.monitor.alerts.limits import Limit
from streameval.monitor.alerts.subjects import DIFFERENCE
from streameval.monitor.serve.charts import Axis, Drawn, Scale, Track
from streameval.monitor.serve.incidents import Incidents
from streameval.monitor.serve.series import (
    COVERED,
    SHIFT,
    VOLUME,
    Numbers,
    Series,
    Shown,
    metrics_of,
    series_of,
)
from streameval.monitor.serve.views import Scope
from streameval.results.text import counted, label_text

MAX_CHARTS = 12  # of metrics, unless more are firing
_TITLES = {VOLUME: "Predictions", COVERED: "Coverage", SHIFT: "Shift from the reference (PSI)"}
_UNDEFINED = Shown.of(math.nan)


class Line(NamedTuple):
    """One number on a chart. `colour` is its model's place."""

    name: str
    label: str
    colour: int
    is_estimate: bool
    figure: Shown | None
    newer: Shown | None
    drawn: Drawn


class Card(NamedTuple):
    """A chart. `readings` is JSON, with the words for each window."""

    name: str
    title: str
    needs_labels: bool
    firing: str
    lines: list[Line]
    ticks: list[tuple[float, str]]
    limits: list[tuple[float, str]]
    spells: list[tuple[float, float]]
    readings: str


@dataclass
class Board:
    """All that the charts are drawn from.

    Attributes
    ----------
    windows : dict
        Each window's numbers, by its last pane.
    without_metrics, without_signals : set
        The windows for which there has been no time yet.
    figures, newer : dict
        The large figures, and those of a newer window that is partial or has no labels.
    unlabelled, unfilled : set
        The windows that are partial in their labels, and in their predictions.
    """

    scope: Scope
    axis: Axis
    windows: Mapping[int, Numbers]
    without_metrics: Collection[int]
    without_signals: Collection[int]
    figures: Numbers
    newer: Numbers
    unlabelled: Collection[int]
    unfilled: Collection[int]
    incidents: Incidents
    firing: Sequence[Alert]
    alerts: Sequence[Alert]

    def __post_init__(self) -> None:
        self._settings, watches = self.scope.whole.settings, self.incidents.watches
        own = (alert for alert in self.firing if self.incidents.concerns(alert))
        self._firing = Counter(alert.rule for alert in own if alert.rule in watches)
        self._spells: dict[str, list[tuple[int, int]]] = {}
        for chart, first, end in self.incidents.episodes(self.alerts):
            last = self.axis.last if end is None else max(first, end - 1)
            self._spells.setdefault(chart, []).append((first, last))
        self.charts = self._charts()

    def _charts(self) -> dict[str, dict[str, Series]]:
        """List each chart's numbers, with the chart that was asked for and the firing first."""
        settings, watches = self._settings, self.incidents.watches
        seen = dict.fromkeys(n for each in (self.figures, *self.windows.values()) for n in each)
        order = {name: place for place, name in enumerate(metrics_of(settings))}
        seen |= {n: None for n in order if not any(s.startswith(f"{n}[") for s in seen)}
        names = [self.scope.view.metric, *(watches[rule].name for rule in self._firing)]
        placed = {n: s for n in [*seen, *names] if (s := series_of(settings, n))}

        def rank(name: str) -> tuple[bool, bool, int]:
            metric = name if name in order else name.rpartition("[")[0]
            return not placed[name].needs_labels, name.startswith(DIFFERENCE), order.get(metric, 0)

        charts: dict[str, dict[str, Series]] = {placed[n].chart: {} for n in names if n in placed}
        self._urgent = len(charts)
        for name in sorted(placed, key=rank):
            charts.setdefault(placed[name].chart, {})[name] = placed[name]
        return charts

    def shown(self) -> list[str]:
        """Name the charts that are drawn."""
        metrics = [chart for chart in self.charts if chart not in _TITLES][:MAX_CHARTS]
        return [
            chart
            for place, chart in enumerate(self.charts)
            if place < self._urgent or chart in metrics or chart in _TITLES
        ]

    def title(self, chart: str) -> str:
        """Name a chart for its reader."""
        if chart.startswith(DIFFERENCE):
            name, baseline = chart.removeprefix(DIFFERENCE), self._settings.models[0]
            return f"{label_text(name)} minus {label_text(baseline)}"
        return _TITLES.get(chart) or label_text(chart)

    def card(self, chart: str) -> Card:
        """Draw a chart."""
        members, scope = self.charts[chart], self.scope
        tracks = {name: self._track(name, series) for name, series in members.items()}
        watches = {rule: w for rule, w in self.incidents.watches.items() if w.chart == chart}
        limits = {
            w.rule.limit: rule
            for rule, w in watches.items()
            if isinstance(w.rule, Limit) and w.split == scope.place[0]
        }
        floor = [0.0] * (chart in (VOLUME, SHIFT) or chart.startswith(DIFFERENCE))
        scale = Scale(list(tracks.values()), [*limits, *floor], is_share=chart == COVERED)
        lines = [
            Line(
                name,
                " ".join([label_text(s.model)] * bool(s.model) + ["estimate"] * s.is_estimate),
                self._settings.models.index(s.model) if s.model else 0,
                s.is_estimate,
                self.figures.get(name, None if s.is_estimate else _UNDEFINED),
                self.newer.get(name),
                scale.draw(self.axis, tracks[name]),
            )
            for name, s in members.items()
        ]
        firing = [
            label_text(rule)
            + f" ({counted(count, 'group')})" * (watches[rule].split != scope.place[0])
            for rule, count in self._firing.items()
            if rule in watches
        ]
        return Card(
            chart,
            self.title(chart),
            any(series.needs_labels for series in members.values()),
            ", ".join(firing),
            lines,
            scale.ticks,
            [(scale.y(limit), rule) for limit, rule in limits.items()],
            self.axis.spans(self._spells.get(chart, ())),
            json.dumps([self._reading(lines, pane) for pane in self.axis.places]),
        )

    def _track(self, name: str, series: Series) -> Track:
        values = {pane: each[name] for pane, each in self.windows.items() if name in each}
        if name == COVERED:
            return Track(values)
        # A fall in volume is what that chart is for, so only the unfinished windows are faint.
        if name == VOLUME:
            now = self._settings.grid.pane_at(self.scope.whole.now)
            return Track(values, {pane for pane in values if pane >= now})
        if series.needs_labels:
            return Track(values, self.unlabelled, self.without_metrics)
        return Track(values, self.unfilled, self.without_signals)

    def _reading(self, lines: Sequence[Line], pane: int) -> str:
        numbers = self.windows[pane]
        if lines[0].name not in numbers and (
            pane in self.without_metrics or pane in self.without_signals
        ):
            return "still being read"
        return "; ".join(
            f"{line.label} {each.text}".lstrip()
            + (f" ({each.interval_text})" if each.interval_text else "")
            for line in lines
            if (each := numbers.get(line.name))
        )
