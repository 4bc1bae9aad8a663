"""What a store is created with, and keeps for good."""

import itertools
import json
from typing import Any

from streameval.accumulator import Accumulator
from streameval.compose.grid import Grid, Length
from streameval.compose.group_by import GroupBy
from streameval.compose.suite import Suite
from streameval.compose.windowed import Windowed
from streameval.compose.wrapper import refuse_window, template_of
from streameval.configuration import describe, difference, rebuild, without_defaults
from streameval.errors import InputError
from streameval.inputs import parameters, times
from streameval.inputs.needs import Need
from streameval.inputs.scores import ScoreMeaning
from streameval.messages import keyword, remedy
from streameval.metrics.with_interval import keeping_interval
from streameval.results.reading import Reading
from streameval.states.bundle import Layout

DEFAULT_RETAIN = 1000


class Settings:
    """A metric and the lengths of time around it, in microseconds.

    `grid` says where panes start. `every` is only about how long they are, to size things by.
    """

    def __init__(
        self,
        metric: Accumulator[Any],
        window: Any = "1h",
        every: Any = None,
        label_wait: Any = "72h",
        retain: int | None = None,
        timezone: Any = None,
        origin: Any = None,
    ) -> None:
        self.given = given = template_of(metric, "Monitor")
        # The store keeps groups either way, so GroupBy only decides how they are reported.
        self.is_grouped = isinstance(given, GroupBy)
        self.metric: Accumulator[Any] = given.metric if isinstance(given, GroupBy) else given
        self.needs = self.metric._layout.needs
        self._check_metric()
        metrics = Reading(self.metric, []).metrics()
        self.members = {metric.name: keeping_interval(metric.source) for metric in metrics}
        self.kept = Suite(self.members)
        self.trial, self.trials = self.kept.fresh(), itertools.count(1)  # for checking rows only
        self.label_wait = times.as_duration("label_wait", label_wait)
        panes = Windowed(metric, window, every, timezone=timezone, origin=origin)
        self.grid, self.span = panes._grid, panes._span
        self.every = self.grid.pane.nominal
        if self.every < times.SECOND // 1000:  # a record holds its pane's number as a float
            raise InputError("a monitor's panes are at least 1ms long")
        if retain is None:
            retain = max(DEFAULT_RETAIN, -(-self.label_wait // self.every) + self.span)
        self.retain = max(parameters.integer("retain", retain, 1), self.span)
        # In a pane, a group goes by its code. The store has its own limit on their number.
        self.by_code = GroupBy(self.kept, max_groups=2**53)
        self.layouts: dict[bool, Layout] = {
            by_group: self.windowed(inner)._spec.inner
            for by_group, inner in ((False, self.kept), (True, self.by_code))
        }

    def _check_metric(self) -> None:
        refuse_window(self.metric, "Monitor")
        options = self.metric._options
        if Need.GROUP in self.needs:
            advice = "put one GroupBy around them all, or none, and pass " + keyword("group=")
            raise InputError(
                "a monitor groups all its metrics alike"
                + remedy(advice + " to log_predictions", ": ")
            )
        if Need.FEATURES in self.needs:
            raise InputError("a monitor joins predictions with labels, so it takes no metric on X")
        if options.flatten or options.class_axis is not None:
            raise InputError("in a monitor an id is one row, so flatten= and class_axis= cannot be")

    def meanings(self, need: Need) -> list[ScoreMeaning]:
        """Ask the specs that have a need what they take predictions to stand for."""
        specs = (spec for spec in self.metric._layout.specs if need in spec.needs)
        return list(dict.fromkeys(meaning for spec in specs for meaning in spec.meanings))

    def windowed(self, inner: Accumulator[Any]) -> Windowed[Any]:
        """Return an empty accumulator with this monitor's windows."""
        pane, calendar = self.grid.pane, self.grid.arguments()
        return Windowed(inner, pane.repeated(self.span).text, pane.text, self.retain, **calendar)

    @property
    def schema(self) -> int:
        """The oldest version of the store whose readers understand these settings."""
        return 1 if self.grid.is_plain else 2

    def arguments(self) -> dict[str, Any]:
        """Return the constructor's arguments in their canonical form."""
        return {
            "metric": self.given,
            "window": self.grid.pane.repeated(self.span).text,
            "every": self.grid.pane.text,
            "label_wait": times.duration_text(self.label_wait),
            "retain": self.retain,
            **self.grid.arguments(),
        }

    def disagreement(self, given: dict[str, Any]) -> str | None:
        """Say how the arguments that someone gave differ from these settings."""
        stored, given = self.arguments(), dict(given)
        for name in given.keys() & {"window", "every", "label_wait"}:
            given[name] = Length.of(name, given[name]).text
        if "retain" in given:
            given["retain"] = max(parameters.integer("retain", given["retain"], 1), self.span)
        if named := given.keys() & {"timezone", "origin"}:
            zone = given.get("timezone", self.grid.zone)
            calendar = Grid.of(self.grid.pane, zone, given.get("origin")).arguments()
            given |= {name: calendar.get(name) for name in named}
        return difference({name: stored.get(name) for name in given}, given)

    def dump(self) -> str:
        """Return the JSON to store."""
        return json.dumps(without_defaults(describe(self.arguments())))

    @staticmethod
    def load(text: str | None) -> "Settings":
        """Invert `dump`."""
        return Settings(**rebuild(json.loads(text or ""), {}))
