"""The models of a `Compare` side by side: their metrics, and the verdicts on their differences."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

from streameval.inputs.groups import sort_key
from streameval.report.evidence import by_suitability
from streameval.report.naming import without_model
from streameval.results.changes import Change
from streameval.results.reading import Reading
from streameval.results.verdicts import Verdict, verdicts

Column = tuple[str, Any]  # a metric's name without its model's, and a part of its result


def column_of(change: Change) -> Column:
    """Return which number a difference is in."""
    return change.new.metric.own_name, change.new.part


def difference_of(change: Change) -> float:
    """Return the difference, or NaN if either side only stands in for an undefined number."""
    return change.value if change.old.is_defined and change.new.is_defined else math.nan


class Place(NamedTuple):
    """A group or a window, with one challenger's verdicts in it."""

    key: Any
    verdicts: dict[Column, Verdict]

    @property
    def rows(self) -> int:
        """The number of rows."""
        return max(int(verdict.change.new.metric.count) for verdict in self.verdicts.values())


class Duel:
    """Whatever holds a `Compare`, however its groups and windows are nested.

    Attributes
    ----------
    metrics : dict
        For each model, its metrics over all rows, by their names without the model's.
    overall : dict
        For each challenger, its verdicts over all rows.
    """

    def __init__(self, reading: Reading) -> None:
        self.baseline, *self.challengers = models = reading.source._layout.models
        self.windowed = next(iter(reading.wrappers("windows")), None)
        self.metrics: dict[str, dict[str, Reading]] = {model: {} for model in models}
        for metric in filter(lambda metric: metric.model, reading.metrics()):
            self.metrics[str(metric.model)][metric.own_name] = without_model(metric)
        self.overall: dict[str, dict[Column, Verdict]] = {model: {} for model in self.challengers}
        self._places: dict[tuple[str, bool], dict[Any, dict[Column, Verdict]]] = defaultdict(dict)
        for verdict in verdicts(reading):
            change, metric = verdict.change, verdict.change.new.metric
            if not (metric.groups or metric.window):
                self.overall[change.model][column_of(change)] = verdict
            elif not (metric.groups and metric.window):
                key = metric.window[0] if metric.window else metric.groups[0]
                places = self._places[change.model, bool(metric.window)]
                places.setdefault(key, {})[column_of(change)] = verdict

    def title(self, column: Column) -> str:
        """Name a number."""
        metric = next(each[column[0]] for each in self.metrics.values() if column[0] in each)
        return metric.title(column[1])

    def columns(self, model: str) -> list[Column]:
        """List a challenger's numbers, first the one that suits the task."""
        metrics, columns = self.metrics[model], list(self.overall[model])
        names = list(dict.fromkeys(name for name, _ in columns))
        names.sort(key=lambda n: (metrics[n].higher_is_better is None, (n, None) not in columns))
        order = by_suitability(names, metrics)
        return sorted(columns, key=lambda column: order.index(column[0]))

    def windows(self, model: str) -> list[Place]:
        """Return a challenger's windows, from the oldest."""
        return [Place(*each) for each in sorted(self._places[model, True].items())]

    def groups(self, model: str) -> list[Place]:
        """Return a challenger's groups, in the order of their keys."""
        places = self._places[model, False]
        return [Place(key, places[key]) for key in sorted(places, key=sort_key)]


def worst_first(places: list[Place], column: Column) -> list[Place]:
    """Order by verdict, and then by the difference in standard errors."""

    def rank(place: Place) -> tuple[bool, int, bool, float]:
        verdict = place.verdicts.get(column)
        if verdict is None or math.isnan(gain := difference_of(verdict.change)):
            return True, 0, False, 0.0
        change = verdict.change
        gain *= -1 if change.new.metric.higher_is_better is False else 1
        is_sound = bool(change.interval() and change.spread.error and not change.doubt)
        side = {"worse": -1, "better": 1}.get(verdict.word, 0)
        if side:
            return False, side, False, gain
        evidence = gain / change.spread.error if is_sound else gain * math.sqrt(place.rows)
        return False, 0, not is_sound, evidence

    return sorted(places, key=rank)
