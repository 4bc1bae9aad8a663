"""The dashboard's page. The server draws all of it; its one script only fetches it again."""

import datetime as dt
import functools
import math
from collections.abc import Sequence
from typing import Any

import jinja2

from streameval.compose.grid import Length
from streameval.inputs import times
from streameval.inputs.groups import Key
from streameval.monitor.alerts.limits import Limit
from streameval.monitor.serve.charts import Chart, Point, chart
from streameval.monitor.serve.overview import Figure, Figures, Overview
from streameval.results.text import clock_text, counted, interval_text, label_text, number_text

WINDOWS = 288
MAX_METRICS = 12
MAX_SEGMENTS = 200
_PARTIAL = 0.8  # of the coverage that windows usually reach
_FEW_ROWS = 30
_UNDEFINED = Figure(math.nan, None, None)

_HEALTH = {
    "matched": "Matched rows",
    "pending": "Predictions waiting for a label",
    "unmatched_labels": "Labels waiting for a prediction",
    "expired": "Predictions that got no label",
    "expired_labels": "Labels that got no prediction",
    "duplicates": "Duplicates",
    "conflicts": "Conflicts",
    "rejected": "Rejected labels",
}


def moment_text(moment: dt.datetime) -> str:
    """Write a time to the minute, or to the second if it has any."""
    return clock_text(moment, "%Y-%m-%d %H:%M" + ":%S" * bool(moment.second))


def share_text(share: float) -> str:
    """Write a coverage. Only a whole one is 100%."""
    return f"{math.floor(share * 1000 + 1e-9) / 10:g}%"


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("streameval.monitor.serve"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "label": label_text,
        "number": number_text,
        "moment": moment_text,
        "share": share_text,
        "counted": counted,
        "commas": "{:,}".format,
        "interval": lambda ends: interval_text(*ends),
    }
    return environment.get_template("dashboard.html")


def page(title: str, overview: Overview, trend: Sequence[Figures]) -> str:
    """Return the HTML."""
    current = overview.window.readings if overview.window else {}
    names = list(dict.fromkeys([*current, *(name for each in trend for name in each.readings)]))
    shown = names[:MAX_METRICS]
    step = Length.of("every", overview.settings["every"]).nominal / times.SECOND
    coverages = [
        Point(each.end.timestamp(), each.coverage, None, False, _caption(each, ""))
        for each in trend
    ]
    return _template().render(
        title=title,
        now=dt.datetime.now(dt.UTC),
        overview=overview,
        trend=trend,
        names=shown,
        hidden_metrics=len(names) - len(shown),
        undefined=_UNDEFINED,
        charts={name: _chart(name, overview, trend, step) for name in shown if trend},
        coverage=chart(coverages, step, is_share=True) if trend else None,
        segments=_worst_first(overview, shown)[:MAX_SEGMENTS],
        firing_groups=[
            alert.group
            for alert in overview.firing
            if getattr(overview.rules[alert.rule], "per_group", False)
        ],
        few_rows=_FEW_ROWS,
        health={label: overview.health[name] for name, label in _HEALTH.items()},
    )


def _caption(figures: Figures, value: str) -> str:
    rows = f"{counted(figures.count, 'row')}, {share_text(figures.coverage)} coverage"
    return f"{moment_text(figures.end)}: {value}{rows}"


def _chart(name: str, overview: Overview, trend: Sequence[Figures], step: float) -> Chart:
    usual = sorted(each.coverage for each in trend)[len(trend) * 3 // 4]
    points = []
    for each in trend:
        value, interval, _ = each.readings.get(name, _UNDEFINED)
        caption = _caption(each, f"{number_text(value)} on ")
        is_partial = each.coverage < _PARTIAL * usual
        points.append(Point(each.end.timestamp(), value, interval, is_partial, caption))
    rules = {
        title: rule
        for title, rule in overview.rules.items()
        if isinstance(rule, Limit) and (rule.metric, rule.per_group) == (name, False)
    }
    alarms = [a.time.timestamp() for a in overview.recent if a.firing and a.rule in rules]
    return chart(points, step, [rule.limit for rule in rules.values()], alarms)


def _worst_first(overview: Overview, names: Sequence[str]) -> list[tuple[Key, Figures]]:
    """Order by the first metric, with the groups that are too small to trust after the rest."""

    def rank(segment: tuple[Key, Figures]) -> Any:
        figures = segment[1]
        value, _, higher_is_better = figures.readings.get(names[0] if names else "", _UNDEFINED)
        if math.isnan(value):
            return 2, -figures.predictions
        return figures.count < _FEW_ROWS, -value if higher_is_better is False else value

    return sorted(overview.segments.items(), key=rank)
