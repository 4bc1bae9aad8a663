"""The numbers of each group or window, read once for all the tables and plots that need them."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

from streameval.errors import warn
from streameval.inputs.groups import sort_key
from streameval.results.notes import gathered_notes
from streameval.results.reading import Number, Reading, Values


def listed(texts: Sequence[str]) -> str:
    """Write "a", "a and b" or "a, b and c"."""
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def by_path(reading: Reading) -> dict[str, Reading]:
    """Return the metrics that have a place in a table of numbers."""
    return {metric.path: metric for metric in reading.metrics() if not metric.is_tabular}


class Slice(NamedTuple):
    """One group or window: its key or start, its rows, and each metric by name."""

    key: Any
    rows: int
    metrics: dict[str, Reading]

    def number(self, name: str, part: Any = None) -> Number:
        """Return a metric's number, with NaN in place of a stand-in such as a precision of 0."""
        metric = self.metrics[name]
        return Number(metric, part, metric.defined.get(part, math.nan))

    def level(self, name: str) -> float:
        """Return a metric's number, or the mean of those of its classes that are defined."""
        defined = [value for value in self.metrics[name].defined.values() if not math.isnan(value)]
        return sum(defined) / len(defined) if defined else math.nan


def _all_parts(found: list[Values]) -> list[Any]:
    """Keep the metric's own order of classes, or sort them if no slice has them all."""
    fullest, every = max(found, key=len), {part for values in found for part in values}
    return list(fullest) if len(fullest) == len(every) else sorted(every, key=sort_key)


class Breakdown:
    """A `GroupBy` or a `Windowed` as a table. Names start anew inside it.

    Parameters
    ----------
    with_stand_ins : bool
        Whether the caller shows the results as they are, or leaves gaps where they are undefined.
    named : callable
        Gives each metric the name to show.

    Attributes
    ----------
    metrics : dict
        Each metric with no rows, by name.
    parts : dict
        The parts of each metric that has numbers, by name.
    """

    def __init__(
        self,
        split: Reading,
        limit: int | None = None,
        with_stand_ins: bool = True,
        named: Callable[[Reading], Reading] = lambda metric: metric,
    ) -> None:
        self.split = split = split.named("")
        self.is_timed = split.division == "windows"
        self.noun = "window" if self.is_timed else "group"
        empty = by_path(Reading(split.source, [], split.is_forgiving))
        self.metrics = {name: named(metric) for name, metric in empty.items()}
        self.slices = [
            Slice(key[0] if self.is_timed else key, part.count, by_path(part))
            for key, part in itertools.islice(split.slices(), limit)
        ]
        found = [part.metrics for part in self.slices] or [empty]
        read = attrgetter("values" if with_stand_ins else "defined")
        with gathered_notes(by_wording=True) as notes:
            parts = {n: _all_parts([read(metrics[n]) for metrics in found]) for n in empty}
        for note in notes:
            warn(f"In at least one {self.noun}: {note}")
        self.parts = {name: parts[name] for name in parts if parts[name]}
        if not with_stand_ins and (gaps := self._with_gaps()):
            warn(
                f"In at least one {self.noun}: {listed(gaps)} {'are' if gaps[1:] else 'is'} "
                "undefined, as where no row is positive, and shown as such rather than as 0"
            )

    def _with_gaps(self) -> list[str]:
        def has_stand_in(metric: Reading) -> bool:
            gaps = [part for part, value in metric.defined.items() if math.isnan(value)]
            return any(not math.isnan(metric.values[part]) for part in gaps)

        with gathered_notes():  # they would say that it counts as 0
            names = [n for n in self.parts if any(has_stand_in(s.metrics[n]) for s in self.slices)]
        return list(dict.fromkeys(self.metrics[name].title() for name in names))

    @cached_property
    def overall(self) -> Slice:
        """All the slices' rows as one."""
        return Slice(None, self.split.count, by_path(self.split))

    @property
    def ranked(self) -> list[str]:
        """The metrics that have numbers; first those with one number and a better direction."""
        return sorted(
            self.parts,
            key=lambda n: (self.metrics[n].higher_is_better is None, self.parts[n] != [None]),
        )

    def best(self, name: str) -> Slice | None:
        """Return the best of the slices in which a metric is defined."""
        sign = -1 if self.metrics[name].higher_is_better is False else 1
        defined = [part for part in self.slices if not math.isnan(part.level(name))]
        return max(defined, key=lambda part: sign * part.level(name), default=None)
