"""A store's numbers by name, for the command, the collector and the dashboard."""

import datetime as dt
from dataclasses import dataclass
from typing import Any

from streameval.inputs.groups import Key
from streameval.monitor.alerts import checker, events
from streameval.monitor.alerts.events import Alert
from streameval.monitor.looks import ANY, Least
from streameval.monitor.signals.reference import Split
from streameval.monitor.store.view import MonitorStore, WindowRows
from streameval.results.reading import Number
from streameval.states.tally import ROWS

RECENT_ALERTS = 50


def numbers_of(store: MonitorStore, rows: WindowRows) -> list[Number]:
    """Return a window's numbers, with NaN for the undefined. No rows give none."""
    metrics = store.metrics(rows).values() if rows.states[ROWS].count else ()
    return [n for m in metrics if not m.is_tabular for n in m.numbers(only_defined=True)]


@dataclass(frozen=True)
class Figures:
    """A window, or one group's part of it, with its states turned into numbers."""

    start: dt.datetime
    end: dt.datetime
    predictions: int
    count: int
    coverage: float
    metrics: dict[str, float]

    @staticmethod
    def of(store: MonitorStore, rows: WindowRows, least: Least = ANY) -> "Figures":
        """Compute a slice's numbers, if it has enough rows."""
        count = rows.states[ROWS].count
        numbers = {n.name: n.value for n in numbers_of(store, rows)} if rows.has(*least) else {}
        return Figures(rows.start, rows.end, rows.predicted, count, rows.coverage, numbers)

    def as_tree(self) -> dict[str, Any]:
        """Return the figures for JSON."""
        return dict(vars(self))


@dataclass(frozen=True)
class Overview:
    """How things stand."""

    settings: dict[str, Any]
    health: dict[str, int]
    window: Figures | None
    segments: dict[Key, Figures]
    rules: dict[str, Any]
    firing: list[Alert]
    recent: list[Alert]

    @staticmethod
    def of(
        store: MonitorStore, least: Least = ANY, last: int | None = None, split: Split = None
    ) -> "Overview":
        """Read a window, or else the newest that has enough labels, and the rest as of now."""
        last, settings = store.current(*least) if last is None else last, store.settings
        window = store.window(last)
        segments = store.segments(last, by=split or None) if store.has_groups else {}
        return Overview(
            settings.arguments() | {"metric": settings.given._signature()},
            store.health(),
            Figures.of(store, window, least) if window.predicted else None,
            {key: Figures.of(store, rows, least=least) for key, rows in segments.items()},
            {name: rule for name, (rule, _) in checker.rules_of(store).items()},
            events.stored(store, firing=True),
            events.stored(store, firing=False, limit=RECENT_ALERTS),
        )

    def as_tree(self) -> dict[str, Any]:
        """Return the overview for JSON."""
        return {
            "settings": self.settings,
            "health": self.health,
            "window": self.window and self.window.as_tree(),
            "segments": [{"group": key, **part.as_tree()} for key, part in self.segments.items()],
            "rules": list(self.rules),
            "firing": [vars(alert) for alert in self.firing],
            "alerts": [vars(alert) for alert in self.recent],
        }
