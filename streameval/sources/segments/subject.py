"""What a search measures: one metric, of one model or of two, perhaps by unit."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from streameval.accumulator import Accumulator
from streameval.compose.wrapper import template_of
from streameval.errors import InputError, silently
from streameval.inputs.batch import Batch
from streameval.messages import keyword, remedy
from streameval.metrics.base import Metric
from streameval.metrics.with_interval import WithInterval
from streameval.report.naming import for_people
from streameval.results.reading import Reading
from streameval.states.base import Rows
from streameval.states.bundle import Bundle
from streameval.states.of_model import read_for

T = TypeVar("T")


class Subject:
    """A metric without its wrappers. Rows and states come as one for each model."""

    def __init__(self, given: Accumulator[Any], has_units: bool) -> None:
        self.given = template_of(given, "weak_segments")
        self.models: Sequence[str] = ()
        self.has_units = has_units
        inner: Any = self.given
        name = ""
        while not isinstance(inner, Metric):
            children = inner._children()
            if inner._division == "models":
                self.models, inner = inner.models, inner.metric
            elif inner._division == "units":
                self.has_units, inner = True, inner.metric
            elif inner._division == "members" and len(children) == 1:
                [(name, inner)] = children.items()
            else:
                advice = "pass the one metric to judge by, and the columns as " + keyword("by=")
                problem = f"segments are ranked by one metric, not by a {type(inner).__name__}"
                raise InputError(problem + remedy(advice))
        self.metric: Metric[Any] = inner.metric if isinstance(inner, WithInterval) else inner
        self.name = name or Reading(self.metric, []).name
        self.title = for_people(Reading(self.metric, []).named(name)).title()
        if len(self.models) > 2:
            raise InputError(f"a search compares two models, not {len(self.models)}")
        if self.metric.higher_is_better is None:
            advice = remedy("in a metric of your own, set higher_is_better")
            raise InputError(f"{self.name} has no better direction, so nothing is weak" + advice)
        self.worse = -1.0 if self.metric.higher_is_better else 1.0

    def each(self, batch: Batch, reads: Sequence[Callable[[Batch], T]]) -> list[T]:
        """Read the batch as each model sees it."""
        if not self.models:
            return [reads[0](batch)]
        return [read_for(m, batch, read) for m, read in zip(self.models, reads, strict=True)]

    def read(self, batch: Batch) -> Rows:
        """Return the rows for each model's states."""
        return tuple(self.each(batch, [self.metric._layout.read] * max(1, len(self.models))))

    def empty(self) -> list[Bundle]:
        """Return each model's states of no rows."""
        return [self.metric._layout.empty() for _ in range(len(self.models) or 1)]

    def merged(self, *parts: Sequence[Bundle]) -> list[Bundle]:
        """Return each model's states over all these parts."""
        return [self.metric._layout.merged(own) for own in zip(*parts, strict=True)]

    def count(self, states: Sequence[Bundle]) -> int:
        """Return the number of rows."""
        return self.metric._count(states[0])

    def value_of(self, states: Bundle) -> float:
        """Return one model's metric, which is NaN where it is undefined."""
        numbers = silently(lambda: Reading(self.metric, [states]).defined)
        if list(numbers) != [None] and self.metric._count(states):
            advice = remedy("choose an average, or one label")
            raise InputError(
                f"segments are ranked by one number, and {self.name} has more" + advice
            )
        return numbers.get(None, math.nan)

    def value(self, states: Sequence[Bundle]) -> float:
        """Return the metric, or the new model's minus the old one's."""
        *old, new = map(self.value_of, states)
        return new - sum(old)
