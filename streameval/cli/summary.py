"""An accumulator's results over all rows, and for each window and group."""

import datetime as dt
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from streameval.accumulator import Accumulator
from streameval.compose.group_by import GroupBy
from streameval.compose.suite import Suite
from streameval.compose.windowed import Windowed
from streameval.compose.wrapper import Wrapper
from streameval.configuration import default_name
from streameval.inputs.groups import Key
from streameval.metrics.classification.matrix import Matrix
from streameval.records import Record
from streameval.states.bundle import Bundle, Layout

Span = tuple[dt.datetime, dt.datetime]


@dataclass
class Summary:
    """Some rows' states, and the parts into which those rows fall."""

    metric: Accumulator[Any]  # with no GroupBy or Windowed around it
    states: Bundle | None  # None for the total of groups that cannot merge
    count: int
    groups: list[tuple[Key, "Summary"]] | None = None
    windows: list[tuple[Span, "Summary"]] | None = None
    _numbers: list[Record] | None = field(default=None, repr=False)

    @property
    def members(self) -> dict[str, Accumulator[Any]]:
        """The metrics by name."""
        return _members(self.metric)

    def records(self) -> list[Record]:
        """Return these rows' results as single numbers."""
        if self._numbers is None:
            self._numbers = [
                record
                for name, member in self.members.items()
                if self.states is not None
                for record in member._records(self.states, name)
            ]
        return self._numbers

    def results(self) -> dict[str, Any]:
        """Return these rows' results as JSON values, by name."""
        if self.states is None:
            return {}
        return {name: _result(member, self.states) for name, member in self.members.items()}

    def sections(
        self, window: Span | None = None, group: tuple[Key, ...] = ()
    ) -> Iterator[tuple[Span | None, tuple[Key, ...], "Summary"]]:
        """Yield this and every part of it, each with its window and the keys that lead to it."""
        yield window, group, self
        for key, part in self.groups or ():
            yield from part.sections(window, (*group, key))
        for span, part in self.windows or ():
            yield from part.sections(span, group)


def _members(metric: Accumulator[Any]) -> dict[str, Accumulator[Any]]:
    if isinstance(metric, Suite):
        return metric._members
    if isinstance(metric, Wrapper):
        inner = _members(metric._inner)
        if not isinstance(metric._inner, Suite):
            return dict.fromkeys(inner, metric)
    return {default_name(metric): metric}


def summarise(accumulator: Accumulator[Any]) -> Summary:
    """Take an accumulator apart. It must not change while the summary is in use."""
    return accumulator._read(lambda states: _summary(accumulator, states))


def _merged(layout: Layout, bundles: Iterable[Bundle]) -> Bundle:
    total = layout.empty()
    for bundle in bundles:
        total.merge(bundle.select(layout))
    return total


def _summary(metric: Accumulator[Any], states: Bundle) -> Summary:
    if not isinstance(metric, GroupBy | Windowed):
        return Summary(metric, states, metric._count(states))
    inner = metric._inner
    spec: Any = metric._spec
    if inner._layout.is_ordered:
        whole = Summary(inner, None, metric._count(states))
    else:
        whole = _summary(inner, _merged(inner._layout, states[spec].bundles.values()))
    if isinstance(metric, GroupBy):
        groups = states[metric._spec].in_order()
        whole.groups = [(key, _summary(inner, bundle)) for key, bundle in groups]
    else:
        whole.windows = [
            ((start, start + metric.window), _summary(inner, _merged(inner._layout, [bundle])))
            for start, bundle in metric._windows(states)
        ]
    return whole


def _result(metric: Accumulator[Any], states: Bundle) -> Any:
    if isinstance(metric, GroupBy | Windowed):
        return as_tree(_summary(metric, states))
    if isinstance(metric, Suite):
        return _summary(metric, states).results()
    return strict(metric._compute(states))


def as_tree(summary: Summary) -> dict[str, Any]:
    """Return a summary as JSON values."""
    tree: dict[str, Any] = {"count": summary.count, "metrics": summary.results()}
    if summary.groups is not None:
        tree["groups"] = [{"group": strict(key), **as_tree(part)} for key, part in summary.groups]
    if summary.windows is not None:
        tree["windows"] = [
            {"start": strict(start), "end": strict(end), **as_tree(part)}
            for (start, end), part in summary.windows
        ]
    return tree


def strict(value: Any) -> Any:
    """Return any result as strict JSON values, in which NaN and the infinities are null."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, dt.date):
        return value.isoformat()
    if isinstance(value, Matrix):
        return strict({"labels": value.labels, "counts": value.counts})
    if isinstance(value, np.ndarray | np.generic):
        return strict(value.tolist())
    for converter in ("to_dict", "_asdict"):
        if hasattr(value, converter):
            return strict(getattr(value, converter)())
    if isinstance(value, Mapping):
        return {str(key): strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    return strict({name: item for name, item in vars(value).items() if not name.startswith("_")})
