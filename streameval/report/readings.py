"""A metric's numbers, with how sure they are."""

import math
import re
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from streameval.accumulator import Accumulator
from streameval.errors import InputError, MetricWarning, StreamEvalError, warn
from streameval.metrics.base import Metric
from streameval.metrics.classification.matrix import ConfusionMatrix
from streameval.metrics.classification.report import ClassificationReport
from streameval.report.text import label_text

# A single number has the part None. The parts of other results are classes or outputs.
Values = dict[Any, float]
Ranges = dict[Any, tuple[float, float]]

TABULAR = (ConfusionMatrix, ClassificationReport)
_MAX_NOTES = 20
# Warning filters and Matplotlib's settings belong to the process. Two threads that each changed
# and restored them would leave them changed for good.
_GLOBAL_SETTINGS = threading.RLock()


def title_of(name: str, metric: Accumulator[Any], part: Any = None) -> str:
    """Name a number by its place in a suite, or else by its kind."""
    inner = getattr(metric, "metric", None)
    title = label_text(name or type(inner if isinstance(inner, Metric) else metric).__name__)
    return title if part is None else f"{title} [{label_text(part)}]"


def direction(metric: Accumulator[Any]) -> bool | None:
    """Tell whether higher is better, if either is."""
    return getattr(metric, "higher_is_better", None)


@contextmanager
def refusal_as_warning(metric: Accumulator[Any]) -> Iterator[None]:
    """Let the other metrics show when one refuses its rows, as binary F1 does three labels."""
    try:
        yield
    except StreamEvalError as error:
        warn(f"{type(metric).__name__}: {error}")


def values_of(metric: Accumulator[Any]) -> Values:
    """Return a metric's numbers. One that refuses its rows is undefined, with a warning."""
    if isinstance(metric, TABULAR) or not isinstance(metric, Metric):
        return {}
    numbers: Mapping[Any, float] | float = math.nan
    with refusal_as_warning(metric):
        numbers = metric._read(metric._numbers)
    if isinstance(numbers, Mapping):
        return {part: float(value) for part, value in numbers.items()}
    return {None: float(numbers)}


def intervals_of(metric: Accumulator[Any]) -> Ranges:
    """Return the 95% intervals, or none where the metric or its weights allow none."""
    return {part: ends for part, ends in _ranges(metric, "interval").items() if ends[0] < ends[1]}


def bounds_of(metric: Accumulator[Any]) -> Ranges:
    """Return the certain bounds of an approximate metric."""
    return _ranges(metric, "bounds")


def _ranges(metric: Accumulator[Any], method: str) -> Ranges:
    try:
        found = getattr(metric, method)() if hasattr(metric, method) else {}
    except InputError:
        return {}
    return {
        part: (float(low), float(high))
        for part, (low, high) in (found if isinstance(found, Mapping) else {None: found}).items()
        if not (math.isnan(low) or math.isnan(high))
    }


@contextmanager
def gathered_notes(*, by_wording: bool = False) -> Iterator[list[str]]:
    """Keep the block's metric warnings, once each, to show them beside the numbers.

    With `by_wording`, one stands for all that differ only in their figures.
    """
    notes: list[str] = []
    with _GLOBAL_SETTINGS, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", MetricWarning)
        yield notes
    ours = (str(warning.message) for warning in caught if warning.category is MetricWarning)
    once = {re.sub(r"\d[\d.,e-]*", "", note) if by_wording else note: note for note in ours}
    notes += [label_text(note, 400) for note in list(once.values())[:_MAX_NOTES]]
    for other in caught:
        if other.category is not MetricWarning:
            warnings.warn_explicit(other.message, other.category, other.filename, other.lineno)
