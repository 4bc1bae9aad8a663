"""Words for where a number belongs, and for why it has no interval."""

from collections.abc import Hashable

from streameval.errors import NoInterval
from streameval.messages import message_of
from streameval.results.reading import LEVEL, Reading
from streameval.results.text import label_text, time_format

_TOO_FEW = "these rows are too few or too alike to give one"


def is_segment(metric: Reading) -> bool:
    """Tell whether a reading is of a group or a window, and not of all rows."""
    return bool(metric.groups or metric.window)


def place_key(metric: Reading) -> Hashable:
    """Return what the readings of one group and window share. A repeated hour has two."""
    return metric.groups, metric.window and metric.window[0].isoformat()


def place_text(metric: Reading) -> str:
    """Name the group and the window of a reading. Over all rows it is empty."""
    words = [label_text(key) for key in metric.groups]
    if metric.window:
        start = metric.window[0]
        words.append(f"the window from {start.strftime(time_format([start]))}")
    return ", ".join(words)


def why_no_interval(metric: Reading) -> str:
    """Say why a number of this metric has no interval."""
    try:
        metric.source._checked_interval(metric.states, LEVEL)
    except NoInterval as reason:
        return message_of(reason)
    return _TOO_FEW


def why_no_paired_interval(metric: Reading) -> str:
    """Say why a challenger's difference in this metric has no interval."""
    return message_of(metric.spreads) if isinstance(metric.spreads, Exception) else _TOO_FEW
