"""An earlier evaluation's numbers, to tell how far today's have moved."""

import math
from functools import cached_property
from typing import Any

from streameval.configuration import class_name, difference
from streameval.errors import InputError
from streameval.inputs.groups import Key
from streameval.results.figures import Figure, subtract
from streameval.results.reading import Number, Reading

# These say how one model's output is read, and may change with the model. Any other parameter
# changes what the number means.
_OF_THE_MODEL = {"threshold", "classes", "from_logits", "class_axis", "missing", "max_bins"}


class Baseline:
    """Finds a metric's earlier self by its name and its groups.

    Windows seldom come twice, so each is held against all of the baseline's time.
    """

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._overall = {metric.name: metric for metric in reading.metrics()}

    @cached_property
    def _in_groups(self) -> dict[tuple[str, tuple[Key, ...]], Reading]:
        splits = (split for split in self._reading.splits() if split.division == "groups")
        parts = (part for split in splits for _, part in split.slices())
        found = (metric for part in parts for metric in part.sections() if not metric.window)
        return {(metric.name, metric.groups): metric for metric in found}

    @property
    def has_groups(self) -> bool:
        """Whether it was evaluated by group."""
        return bool(self._reading.wrappers("groups"))

    def mismatch(self, metric: Reading) -> str | None:
        """Say why a metric cannot be held against the baseline, if that is so."""
        if (earlier := self._overall.get(metric.name)) is None:
            return (
                f"the baseline has no {metric.name!r}, only {', '.join(map(repr, self._overall))}"
            )
        if found := difference(_meaning(earlier), _meaning(metric)):
            return f"{metric.name!r} means something else in the baseline: {found}"
        return None

    def check(self, metric: Reading) -> None:
        """Refuse a metric that cannot be held against the baseline."""
        if problem := self.mismatch(metric):
            raise InputError(problem)

    def earlier(self, number: Number) -> Figure | None:
        """Return the same number in the baseline, if that has its metric and its group."""
        name, groups = number.metric.name, number.metric.groups
        metric = self._in_groups.get((name, groups)) if groups else self._overall.get(name)
        return None if metric is None else Figure(metric.number(number.part))

    def moves(self, reading: Reading) -> dict[str, tuple[float, float]]:
        """Return, by name, the earlier value and the change of each figure over all rows."""
        found = {}
        for metric in reading.metrics():
            for number in [] if self.mismatch(metric) else metric.numbers():
                now, then = Figure(number), Figure(self._overall[metric.name].number(number.part))
                is_defined = now.is_defined and then.is_defined
                change = subtract(now.value, then.value) if is_defined else math.nan
                found[number.name] = then.value, change
        return found


def _meaning(metric: Reading) -> dict[str, Any]:
    source = getattr(metric.source, "_named_after", metric.source)
    config = {name: v for name, v in source._essentials().items() if name not in _OF_THE_MODEL}
    first = metric.rival and metric.rival.baseline.model
    return {"the metric": class_name(source), "the first model": first, "": config}
