"""The table of a window's groups, each of which opens its own history."""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from streameval.compose import key_names
from streameval.inputs.groups import Key
from streameval.monitor.alerts.subjects import SIGNAL
from streameval.monitor.looks import Least, Look
from streameval.monitor.serve.series import COVERED, VOLUME, Numbers, Shown, numbers_in, series_of
from streameval.monitor.serve.views import Scope, group_words
from streameval.monitor.store.view import MonitorStore
from streameval.monitor.store.windows import Counts

A_PAGE = 200
FEW_ROWS = 30


class Segment(NamedTuple):
    """One group's part of a window."""

    counts: Counts
    numbers: Numbers


class Row(NamedTuple):
    """A segment as it is listed."""

    key: Key
    counts: Counts
    numbers: Numbers
    words: tuple[str, ...]
    link: str
    is_firing: bool
    is_open: bool


def segments_in(look: Look, least: Least, signal: str | None) -> dict[Key, Segment]:
    """Work out each group's metrics, and one of the signals that need a reference."""
    found = {}
    for key, counts in look.counts.items():
        numbers = numbers_in(look.store, look.rows[key], least, intervals=False)
        if signal and (measure := look.signal(key, signal.removeprefix(SIGNAL))):
            numbers[signal] = Shown.of(measure.value)
        found[key] = Segment(counts, numbers)
    return found


def rows_of(
    scope: Scope, segments: dict[Key, Segment], ranked_by: str, firing: Collection[Key]
) -> list[Row]:
    """List a page of groups: the firing, then the worst, then those too small to trust."""
    series = series_of(scope.whole.settings, ranked_by)
    sign = -1 if series and series.higher_is_better is False else 1
    # A group that has fallen silent may be firing for just that.
    every = dict.fromkeys(firing, Segment(Counts(), {})) | segments

    def rank(key: Key) -> tuple[Any, ...]:
        counts, numbers = every[key]
        value = numbers[ranked_by].value if ranked_by in numbers else math.nan
        value = {VOLUME: counts.predicted, COVERED: counts.coverage}.get(ranked_by, value)
        size = counts.matched if series and series.needs_labels else counts.predicted
        if math.isnan(value):
            return key not in firing, 2, -counts.predicted
        return key not in firing, size < FEW_ROWS and ranked_by != VOLUME, sign * value

    view, skip = scope.view, scope.view.number("skip", 0, 0)
    return [
        Row(key, *every[key], words, view.link(group=words), key in firing, words == view.group)
        for key in sorted(every, key=rank)[skip : skip + A_PAGE]
        for words in [group_words(key)]
    ]


def key_columns(store: MonitorStore) -> Sequence[str]:
    """Name the columns of a key that has several."""
    width = key_names.width_of(store.form) or 1
    titles = getattr(store.settings.given, "names", None) or key_names.titles_in(store.form)
    return () if width == 1 else titles or [f"column {place}" for place in range(width)]
