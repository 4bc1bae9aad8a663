"""The numbers of each group or window, read once for all the tables and plots that need them."""

import itertools
import math
from typing import Any, NamedTuple

from streameval.errors import warn
from streameval.inputs.groups import sort_key
from streameval.results.notes import gathered_notes
from streameval.results.reading import Reading, Values


def by_path(reading: Reading) -> dict[str, Reading]:
    """Return the metrics that have a place in a table of numbers."""
    return {metric.path: metric for metric in reading.metrics() if not metric.is_tabular}


class Slice(NamedTuple):
    """One group or window: its key or start, its rows, and each metric by name."""

    key: Any
    rows: int
    metrics: dict[str, Reading]

    def level(self, name: str) -> float:
        """Return a metric's number, or the mean of those of its classes that are defined."""
        defined = [value for value in self.metrics[name].values.values() if not math.isnan(value)]
        return sum(defined) / len(defined) if defined else math.nan


def _all_parts(found: list[Values]) -> list[Any]:
    """Keep the metric's own order of classes, or sort them if no slice has them all."""
    fullest, every = max(found, key=len), {part for values in found for part in values}
    return list(fullest) if len(fullest) == len(every) else sorted(every, key=sort_key)


class Breakdown:
    """A `GroupBy` or a `Windowed` as a table. Names start anew inside it.

    Attributes
    ----------
    metrics : dict
        Each metric with no rows, by name.
    parts : dict
        The parts of each metric that has numbers, by name.
    """

    def __init__(self, split: Reading, limit: int | None = None) -> None:
        self.split = split = split.named("")
        self.is_timed = split.division == "windows"
        self.metrics = by_path(Reading(split.source, [], split.is_forgiving))
        self.slices = [
            Slice(key[0] if self.is_timed else key, part.count, by_path(part))
            for key, part in itertools.islice(split.slices(), limit)
        ]
        found = [part.metrics for part in self.slices] or [self.metrics]
        with gathered_notes(by_wording=True) as notes:
            parts = {n: _all_parts([metrics[n].values for metrics in found]) for n in self.metrics}
        for note in notes:
            warn(f"In at least one {'window' if self.is_timed else 'group'}: {note}")
        self.parts = {name: parts[name] for name in parts if parts[name]}

    @property
    def ranked(self) -> list[str]:
        """The metrics that have numbers; first those with one number and a better direction."""
        return sorted(
            self.parts,
            key=lambda n: (self.metrics[n].higher_is_better is None, self.parts[n] != [None]),
        )

    def worst_first(self, name: str) -> list[Slice]:
        """Sort by a metric, with the undefined last. Without a better direction, lowest first."""
        sign = -1 if self.metrics[name].higher_is_better is False else 1

        def rank(part: Slice) -> tuple[bool, float, int]:
            level = part.level(name)
            return math.isnan(level), 0 if math.isnan(level) else sign * level, -part.rows

        return sorted(self.slices, key=rank)

    def low_end(self, name: str) -> str:
        """Name the end that `worst_first` starts from."""
        return "lowest" if self.metrics[name].higher_is_better is None else "worst"

    def best(self, name: str) -> Slice | None:
        """Return the best of the slices in which a metric is defined."""
        defined = [part for part in self.worst_first(name) if not math.isnan(part.level(name))]
        return defined[-1] if defined else None
