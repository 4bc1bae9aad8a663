"""A collector for prometheus_client. It keeps nothing, so every worker reports the same."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streameval.inputs.groups import Key
from streameval.monitor.alerts import checker, events
from streameval.monitor.alerts.statuses import statuses
from streameval.monitor.looks import Least, Look, Looks
from streameval.monitor.serve.outlook import estimates_of
from streameval.monitor.serve.overview import numbers_of
from streameval.monitor.signals.names import COUNTS
from streameval.monitor.store.view import MonitorStore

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
    "metric_estimate": "What a metric in that window was estimated to be, without its labels.",
    "signal": "A signal in the newest window, whether or not it has labels.",
    "signal_low": "The low end of a signal's 95% interval.",
    "signal_high": "The high end of a signal's 95% interval.",
    "signal_untrusted": "1 for an estimate whose scores lie outside those of the reference.",
    "signal_window_end_timestamp_seconds": "When the window of the signals ends.",
    "group_signal": "A signal for one group in that window.",
    "group_signal_untrusted": "1 for a group's estimate that cannot be trusted.",
    "rule_status": "1 for each rule, with whether it is firing, passing or unjudged, and why.",
    "rule_groups": "How many of a rule's groups have each status.",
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
        self,
        reading: Callable[[], AbstractContextManager[MonitorStore]],
        max_series: int,
        least: Least,
    ) -> None:
        self._reading, self._max_series, self._least = reading, max_series, least

    def describe(self) -> list[Metric]:
        """Name the families, so that registering does not read the store."""
        return list(_families().values())

    def collect(self) -> list[Metric]:
        """Read the store as of one moment."""
        with self._reading() as store:
            samples = list(_samples(Looks(store), self._least))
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


def _samples(looks: Looks, least: Least) -> Iterator[Series]:
    """Yield the most important series first, and the smallest groups last."""
    store = looks.store
    for name, count in store.health().items():
        yield Series(_HEALTH[name], {}, count)
    firing, rules = events.stored(store, firing=True), statuses(looks)
    for rule, found in rules.items():
        yield Series("alerts_firing", {"rule": rule}, sum(alert.rule == rule for alert in firing))
        yield Series("rule_status", {"rule": rule, "status": found.status, "cause": found.cause}, 1)
    labelled, newest = looks.at(store.current(*least)), looks.at(looks.newest(least.rows))
    if labelled.counts[None].predicted:
        yield Series("window_end_timestamp_seconds", {}, _end(labelled))
    yield from _of_slice(labelled, None, least)
    if labelled.counts[None].predicted >= least.rows:
        for name, estimate in estimates_of(labelled).items():
            yield Series("metric_estimate", {"metric": _valid(name)}, estimate.value)
    if newest.counts[None].predicted:
        yield Series("signal_window_end_timestamp_seconds", {}, _end(newest))
    yield from _of_signals(newest, None, least)
    for rule, found in rules.items():
        for status, count in Counter(each.status for each in found.groups.values()).items():
            yield Series("rule_groups", {"rule": rule, "status": status}, count)
    per_group = {
        n for n, (r, _) in checker.rules_of(store).items() if getattr(r, "per_group", False)
    }
    for alert in firing:
        if alert.rule in per_group:
            yield Series("group_alert_firing", {"rule": alert.rule, "group": _text(alert.group)}, 1)
    for whole, series in ((labelled, _of_slice), (newest, _of_signals)) if store.has_groups else ():
        look = looks.at(whole.last, ())
        for key, _ in sorted(look.counts.items(), key=lambda group: -group[1].predicted):
            yield from series(look, key, least)


def _end(look: Look) -> float:
    return look.store.bounds(look.last)[1].timestamp()


def _place(look: Look, key: Key) -> tuple[str, dict[str, str]]:
    return ("", {}) if look.split is None else ("group_", {"group": _text(key)})


def _of_slice(look: Look, key: Key, least: Least) -> Iterator[Series]:
    (prefix, labels), rows = _place(look, key), look.rows[key]
    yield Series(f"{prefix}window_rows", labels, rows.count)
    yield Series(f"{prefix}window_predictions", labels, rows.predicted)
    if rows.predicted:
        yield Series(f"{prefix}window_coverage_ratio", labels, rows.coverage)
    for number in numbers_of(look.store, rows) if rows.has(*least) else ():
        if number.is_defined:
            named = labels | {"metric": _valid(number.name)}
            yield Series(f"{prefix}metric_value", named, number.value)


def _of_signals(look: Look, key: Key, least: Least) -> Iterator[Series]:
    (prefix, labels), is_enough = _place(look, key), look.counts[key].predicted >= least.rows
    for name, signal in look.signals(key).items():
        if math.isnan(signal.value) or not (is_enough or name in COUNTS):
            continue
        named = labels | {"signal": _valid(name)}
        yield Series(f"{prefix}signal", named, signal.value)
        if signal.doubt():
            yield Series(f"{prefix}signal_untrusted", named, 1)
        if not prefix and (ends := signal.interval):
            yield Series("signal_low", named, ends[0])
            yield Series("signal_high", named, ends[1])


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
