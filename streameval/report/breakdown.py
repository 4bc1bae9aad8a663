"""The numbers of each group or window, read once for all the tables and plots that need them."""

import itertools
import math
from functools import cached_property
from typing import Any, NamedTuple

from streameval.accumulator import Accumulator
from streameval.compose.windowed import Windowed
from streameval.errors import warn
from streameval.inputs.groups import sort_key
from streameval.metrics.clustering.silhouette import Silhouette
from streameval.report.outline import Named, Split, metrics_of, pooled, slice_at, slices
from streameval.report.readings import (
    Ranges,
    Values,
    direction,
    gathered_notes,
    intervals_of,
    values_of,
)


class Slice(NamedTuple):
    """One group or window: its key or start, its rows, and each metric's numbers."""

    key: Any
    rows: int
    values: dict[str, Values]

    @staticmethod
    def of(key: Any, part: Accumulator[Any]) -> "Slice":
        """Read the accumulator of a group or a window."""
        values = {name: values_of(metric) for name, metric in metrics_of(part).items()}
        return Slice(key, part.count, values)

    def level(self, name: str) -> float:
        """Return a metric's number, or the mean of those of its classes that are defined."""
        defined = [value for value in self.values[name].values() if not math.isnan(value)]
        return sum(defined) / len(defined) if defined else math.nan


def _all_parts(found: list[Values]) -> list[Any]:
    """Keep the metric's own order of classes, or sort them if no slice has them all."""
    fullest, every = max(found, key=len), {part for values in found for part in values}
    return list(fullest) if len(fullest) == len(every) else sorted(every, key=sort_key)


class Breakdown:
    """A `GroupBy` or a `Windowed` as a table. Intervals cost more, so they are read on demand.

    Attributes
    ----------
    metrics : dict
        An empty accumulator of each metric, by name.
    parts : dict
        The parts of each metric that has numbers, by name.
    """

    def __init__(self, split: Split, limit: int | None = None) -> None:
        self.split = split
        self.is_timed = isinstance(split, Windowed)
        self.metrics = metrics_of(split.metric)
        with gathered_notes(by_wording=True) as notes:
            self.slices = [Slice.of(*part) for part in itertools.islice(slices(split), limit)]
        for note in notes:
            warn(f"In at least one {'window' if self.is_timed else 'group'}: {note}")
        empty = {name: values_of(metric) for name, metric in self.metrics.items()}
        found = [part.values for part in self.slices] or [empty]
        parts = {name: _all_parts([values[name] for values in found]) for name in empty}
        self.parts = {name: parts[name] for name in parts if parts[name]}
        self._intervals: dict[tuple[Any, str], Ranges] = {}

    @property
    def ranked(self) -> list[str]:
        """The metrics that have numbers; first those with one number and a better direction."""
        return sorted(
            self.parts,
            key=lambda name: (direction(self.metrics[name]) is None, self.parts[name] != [None]),
        )

    def worst_first(self, name: str) -> list[Slice]:
        """Sort by a metric, with the undefined last. Without a better direction, lowest first."""
        sign = -1 if direction(self.metrics[name]) is False else 1

        def rank(part: Slice) -> tuple[bool, float, int]:
            level = part.level(name)
            return math.isnan(level), 0 if math.isnan(level) else sign * level, -part.rows

        return sorted(self.slices, key=rank)

    def low_end(self, name: str) -> str:
        """Name the end that `worst_first` starts from."""
        return "lowest" if direction(self.metrics[name]) is None else "worst"

    def best(self, name: str) -> Slice | None:
        """Return the best of the slices in which a metric is defined."""
        defined = [part for part in self.worst_first(name) if not math.isnan(part.level(name))]
        return defined[-1] if defined else None

    @cached_property
    def pooled(self) -> Named:
        """The members of what the split wraps, over all its rows."""
        return pooled(self.split)

    def overall(self, name: str) -> Values:
        """Return a metric's numbers over all the rows."""
        for path, member in self.pooled.items():
            if name in (inside := metrics_of(member, path)):
                return values_of(inside[name])
        return {}

    @cached_property
    def sweep(self) -> str | None:
        """The name of the silhouette, if the groups are clusterings keyed by their k."""
        name = next((n for n, m in self.metrics.items() if isinstance(m, Silhouette)), None)
        if name is None or any(type(part.key) is not int for part in self.slices):
            return None
        found: list[tuple[int, Any]] = [
            (part.key, self.metric(part.key, name)) for part in self.slices
        ]
        # Most will do, because a clustering may leave a cluster empty.
        matches = sum(k == len(set(metric.samples().labels.tolist())) for k, metric in found)
        return name if 2 * matches > len(found) else None

    def metric(self, key: Any, name: str) -> Accumulator[Any]:
        """Return a metric with the rows of one group or window."""
        return metrics_of(slice_at(self.split, key))[name]

    def intervals(self, key: Any, name: str) -> Ranges:
        """Return a metric's 95% intervals in one group or window."""
        if (key, name) not in self._intervals:
            self._intervals[key, name] = intervals_of(self.metric(key, name))
        return self._intervals[key, name]
