"""A collector for prometheus_client. It keeps nothing, so every worker reports the same."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streameval.inputs.groups import Key
from streameval.monitor.alerts import checker, events
from streameval.monitor.serve.overview import numbers_of
from streameval.monitor.store.view import MonitorStore, WindowRows
from streameval.states.tally import ROWS

# A name that ends in _total is a counter's.
FAMILIES = {
    "metric_value": "A metric in the newest window that has labels.",
    "window_rows": "Labelled rows that count in that window.",
    "window_predictions": "Predictions in that window.",
    "window_coverage_ratio": "The share of that window's predictions that have labels.",
    "window_end_timestamp_seconds": "When that window ends.",
    "group_metric_value": "A metric for one group in that window.",
    "group_window_rows": "One group's labelled rows that count in that window.",
    "group_window_predictions": "One group's predictions in that window.",
    "group_window_coverage_ratio": "The share of one group's predictions that have labels.",
    "pending_predictions": "Predictions that are waiting for a label.",
    "unmatched_labels": "Labels that are waiting for a prediction.",
    "matched_rows_total": "Predictions that have met their label.",
    "expired_predictions_total": "Predictions whose label did not come in time.",
    "expired_labels_total": "Labels whose prediction did not come in time.",
    "duplicates_total": "Repeats with the same value, which were ignored.",
    "conflicts_total": "Repeats with another value, which were ignored.",
    "rejected_labels_total": "Labels that were dropped because they did not suit the model.",
    "defaulted_predictions_total": "Predictions that took the default label.",
    "corrected_labels_total": "Labels that were replaced by others.",
    "alerts_firing": "How many alerts a rule has firing.",
    "group_alert_firing": "1 for each group for which a rule is firing.",
    "dropped_series": "Series that were left out to stay within max_series.",
}
_HEALTH = {
    "pending": "pending_predictions",
    "unmatched_labels": "unmatched_labels",
    "matched": "matched_rows_total",
    "expired": "expired_predictions_total",
    "expired_labels": "expired_labels_total",
    "duplicates": "duplicates_total",
    "conflicts": "conflicts_total",
    "rejected": "rejected_labels_total",
    "defaulted": "defaulted_predictions_total",
    "corrected": "corrected_labels_total",
}


class Series(NamedTuple):
    """One series and its value."""

    family: str
    labels: dict[str, str]
    value: float


class Collector:
    """Register it with a `CollectorRegistry`."""

    def __init__(
        self, reading: Callable[[], AbstractContextManager[MonitorStore]], max_series: int
    ) -> None:
        self._reading, self._max_series = reading, max_series

    def describe(self) -> list[Metric]:
        """Name the families, so that registering does not read the store."""
        return list(_families().values())

    def collect(self) -> list[Metric]:
        """Read the store as of one moment."""
        with self._reading() as store:
            samples = list(_samples(store))
        room = self._max_series - 1
        dropped = Series("dropped_series", {}, max(0, len(samples) - room))
        families = _families()
        for name, labels, value in [*samples[:room], dropped]:
            families[name].add_sample(f"streameval_{name}", labels, value)
        return [family for family in families.values() if family.samples]


def _families() -> dict[str, Metric]:
    return {
        name: (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(
            f"streameval_{name}", meaning
        )
        for name, meaning in FAMILIES.items()
    }


def _samples(store: MonitorStore) -> Iterator[Series]:
    """Yield the most important series first, and the smallest groups last."""
    for name, count in store.health().items():
        yield Series(_HEALTH[name], {}, count)
    firing, rules = events.stored(store, firing=True), checker.rules_of(store)
    for rule in rules:
        yield Series("alerts_firing", {"rule": rule}, sum(alert.rule == rule for alert in firing))
    last = store.current()
    window = store.window(last)
    if window.predicted:
        yield Series("window_end_timestamp_seconds", {}, window.end.timestamp())
    yield from _of_slice(store, window, "", {})
    for alert in firing:
        if getattr(rules[alert.rule][0], "per_group", False):
            yield Series("group_alert_firing", {"rule": alert.rule, "group": _text(alert.group)}, 1)
    segments = store.segments(last) if store.has_groups else {}
    for key, rows in sorted(segments.items(), key=lambda segment: -segment[1].predicted):
        yield from _of_slice(store, rows, "group_", {"group": _text(key)})


def _of_slice(
    store: MonitorStore, rows: WindowRows, prefix: str, labels: dict[str, str]
) -> Iterator[Series]:
    count = rows.states[ROWS].count
    yield Series(f"{prefix}window_rows", labels, count)
    yield Series(f"{prefix}window_predictions", labels, rows.predicted)
    if rows.predicted:
        yield Series(f"{prefix}window_coverage_ratio", labels, rows.coverage)
    for number in numbers_of(store, rows):
        if number.is_defined:
            yield Series(
                f"{prefix}metric_value", labels | {"metric": _valid(number.name)}, number.value
            )


def _text(key: Key) -> str:
    """Write a key so that no two groups share a series: a missing part is the empty text."""
    parts = key if isinstance(key, tuple) else (key,)
    return ",".join("" if part is None else _escaped(str(part), len(parts) > 1) for part in parts)


def _escaped(text: str, is_one_of_several: bool) -> str:
    if text and not text.startswith('"') and not (is_one_of_several and "," in text):
        return _valid(text)
    return '"' + _valid(text).replace('"', '""') + '"'


def _valid(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
