"""Whether a metric has moved over time, and from what to what."""

import datetime as dt
import math
from typing import NamedTuple

import numpy as np

from streameval.report.evidence import Evidence, lags
from streameval.results.breakdown import Breakdown, Slice, by_path
from streameval.results.reading import Reading

_END_SHARE = 0.1  # of the rows; one window alone may be too small to stand for an end


class End(NamedTuple):
    """The first windows or the last: how many, and the metric over their rows."""

    windows: int
    value: float


class Trend(NamedTuple):
    """A metric's two ends, and the start of the window at which it changes most clearly."""

    evidence: Evidence
    early: End
    late: End
    turn: dt.datetime
    is_clear: bool | None  # None if there is no sound interval to tell by


def apart(windows: Breakdown) -> list[Slice]:
    """Return the newest window and the earlier ones that share no rows with it or each other."""
    kept, start = list[Slice](), None
    for window in reversed(windows.slices):
        span = next((metric.window for metric in window.metrics.values()), None)
        if span and (start is None or span[1] <= start):
            kept.append(window)
            start = span[0]
    return kept[::-1]


def trend_of(evidence: Evidence, metrics: int) -> Trend | None:
    """Try every way to cut the windows in two. Chance is allowed for over so many metrics."""
    is_counted = np.isfinite(evidence.values) & (evidence.sizes > 0)
    windows = [window for window, keep in zip(evidence.slices, is_counted, strict=True) if keep]
    if len(windows) < 2:
        return None
    sizes = evidence.sizes[is_counted]
    shares = np.cumsum(sizes) / sizes.sum()
    sums = np.cumsum(evidence.values[is_counted] * (sizes / sizes.sum()))

    def lag(cut: int) -> float:
        sides = np.array([shares[cut], sizes[cut + 1 :].sum() / sizes.sum()])
        means = np.array([sums[cut], sums[-1] - sums[cut]]) / sides
        return float(np.nan_to_num(lags(means, sides, bool(evidence.direction))).max())

    found = [lag(cut) for cut in range(len(windows) - 1)]
    before = int(np.argmax(found)) + 1
    first = min(before, int(np.searchsorted(shares, _END_SHARE)) + 1)
    last = max(before, int(np.searchsorted(shares, 1 - _END_SHARE, "right")))
    early, late = _end(evidence, windows[:first]), _end(evidence, windows[last:])
    if math.isnan(early.value - late.value):
        return None
    least = evidence.least_lag(len(found) * metrics)
    # A slump in the middle parts the windows too, yet leaves the ends alike.
    ends = np.array([sizes[:first].sum(), sizes[last:].sum()]) / sizes.sum()
    gap = lags(np.array([early.value, late.value]), ends, bool(evidence.direction)).max()
    is_lasting = gap * math.sqrt(ends.sum()) > (evidence.least_lag(1) or 0)
    is_clear = None if least is None else bool(max(found) > least and is_lasting)
    return Trend(evidence, early, late, windows[before].key, is_clear)


def _end(evidence: Evidence, windows: list[Slice]) -> End:
    metrics = [window.metrics[evidence.name] for window in windows]
    joined = Reading(metrics[0].source, [m.states for m in metrics], True).named(evidence.name)
    return End(len(windows), evidence.value(Slice(None, joined.count, by_path(joined))))
