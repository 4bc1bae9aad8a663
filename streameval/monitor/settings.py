"""What a store is created with, and what `reconfigure` changes."""

import itertools
import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from streameval.accumulator import Accumulator
from streameval.compose.grid import Grid, Length
from streameval.compose.group_by import GroupBy
from streameval.compose.suite import Suite
from streameval.compose.windowed import MAX_PANES_A_WINDOW, Windowed
from streameval.compose.wrapper import refuse_window, template_of
from streameval.configuration import describe, difference, rebuild, without_defaults
from streameval.errors import InputError, StreamEvalError
from streameval.inputs import parameters, times
from streameval.inputs.column import Column
from streameval.inputs.models import by_model
from streameval.inputs.needs import Need
from streameval.inputs.scores import ScoreMeaning
from streameval.messages import keyword, remedy
from streameval.monitor.layouts import Layouts
from streameval.monitor.members import Members
from streameval.results.reading import Reading

DEFAULT_RETAIN = 1000
_REMEMBERED = 20  # superseded settings with which a worker may still start


class Settings:
    """A metric and the lengths of time around it, in microseconds.

    Attributes
    ----------
    given, metric : Accumulator
        What the user gave, and that without its `GroupBy`.
    models
        Those of a `Compare`, or else None alone.
    reader : Members
        It gives results. `kept`, `evidence` and `predictions` are its own.
    members : dict
        Each metric in `kept`, by name.
    layouts, prediction_layouts : Layouts
        How panes hold all that.
    grid, every
        Where panes start, and only about how long they are, to size things by.
    needs, taken_needs
        What the metrics read, and with that what dropped ones read, which rows still have.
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
        default_label: Any = None,
        corrections: bool = False,
    ) -> None:
        self.given = given = template_of(metric, "Monitor")
        # The store keeps groups either way, so GroupBy only decides how they are reported.
        self.is_grouped = isinstance(given, GroupBy)
        self.metric: Accumulator[Any] = given.metric if isinstance(given, GroupBy) else given
        self.needs = self.taken_needs = self.metric._layout.needs
        self._check_metric()
        self.models: Sequence[str | None] = self.metric._layout.models or [None]
        self.reader = kept = Members(self.metric)
        self.kept, self.evidence, self.predictions = kept.kept, kept.evidence, kept.predictions
        self.members = {each.name: each.source for each in Reading(self.kept, []).metrics()}
        self.layouts = Layouts(Suite(a=self.kept, b=self.evidence))
        self.prediction_layouts = Layouts(self.predictions)
        self.trial, self.trials = self.kept.fresh(), itertools.count(1)  # for checking rows only
        self.accepted_labels: dict[tuple[Any, ...], object] = {}  # likewise, with their shape
        self.label_wait = times.as_duration("label_wait", label_wait)
        panes = Windowed(metric, window, every, timezone=timezone, origin=origin)
        self.grid, self.span = panes._grid, panes._span
        self.every = self.grid.pane.nominal
        if self.every < times.SECOND // 1000:  # a record holds its pane's number as a float
            raise InputError("a monitor's panes are at least 1ms long")
        self.usual_retain = max(DEFAULT_RETAIN, -(-self.label_wait // self.every) + self.span)
        retain = self.usual_retain if retain is None else retain
        self.retain = max(parameters.integer("retain", retain, 1), self.span)
        self.default_label = _as_default(default_label)
        self.corrections = parameters.flag("corrections", corrections)
        self.superseded: list[Any] = []  # descriptions, oldest first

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
        if Need.ID in self.needs:
            raise InputError("a monitor drops an id once it is joined, so it takes no WorstRows")
        if options.flatten or options.class_axis is not None:
            raise InputError("in a monitor an id is one row, so flatten= and class_axis= cannot be")

    @cached_property
    def known_layouts(self) -> dict[str, Layouts]:
        """By their text, the layouts that have been met in the store."""
        return {each.text: each for each in (self.layouts, self.prediction_layouts)}

    def meanings(self, need: Need) -> list[ScoreMeaning]:
        """Ask the specs that have a need what they take predictions to stand for."""
        specs = (spec for spec in self.metric._layout.specs if need in spec.needs)
        return list(dict.fromkeys(meaning for spec in specs for meaning in spec.meanings))

    def columns_of(self, model: str | None, columns: dict[str, Column]) -> dict[str, Column]:
        """Return the columns as they would be if this were the only model."""
        return by_model(columns)[self.models.index(model)]

    def windowed(self, inner: Accumulator[Any]) -> Windowed[Any]:
        """Return an empty accumulator with this monitor's windows."""
        pane, calendar = self.grid.pane, self.grid.arguments()
        return Windowed(inner, pane.repeated(self.span).text, pane.text, self.retain, **calendar)

    def span_of(self, window: Any) -> int:
        """Return how many panes a window of some length has."""
        length, pane = Length.of("window", window), self.grid.pane
        span, remainder = divmod(length.size, pane.size)
        if remainder or length.in_months != pane.in_months or span > MAX_PANES_A_WINDOW:
            problem = (
                f" must be 1 to {MAX_PANES_A_WINDOW:,} whole panes, which are {pane.text} long"
            )
            raise InputError(keyword("window=", repr(window)) + problem)
        return span

    def arguments(self) -> dict[str, Any]:
        """Return the constructor's arguments in their canonical form."""
        return {
            "metric": self.given,
            "window": self.grid.pane.repeated(self.span).text,
            "every": self.grid.pane.text,
            "label_wait": times.duration_text(self.label_wait),
            "retain": self.retain,
            **self.grid.arguments(),
            **({} if self.default_label is None else {"default_label": self.default_label}),
            **({"corrections": True} if self.corrections else {}),
        }

    def disagreement(self, given: dict[str, Any]) -> str | None:
        """Say how the arguments that someone gave differ from these settings."""
        stored, given = {"corrections": False} | self.arguments(), dict(given)
        for name in given.keys() & {"window", "every", "label_wait"}:
            given[name] = Length.of(name, given[name]).text
        if "retain" in given:
            given["retain"] = max(parameters.integer("retain", given["retain"], 1), self.span)
        if "default_label" in given:
            given["default_label"] = _as_default(given["default_label"])
        if named := given.keys() & {"timezone", "origin"}:
            zone = given.get("timezone", self.grid.zone)
            calendar = Grid.of(self.grid.pane, zone, given.get("origin")).arguments()
            given |= {name: calendar.get(name) for name in named}
        return difference({name: stored.get(name) for name in given}, given)

    def once_agreed(self, given: dict[str, Any]) -> bool:
        """Tell whether these arguments are those of settings that have been superseded."""
        for description in self.superseded:
            try:
                if not Settings(**rebuild(description, {})).disagreement(given):
                    return True
            except StreamEvalError:  # this program has no such metric, so it gave another
                continue
        return False

    def succeeding(self, old: "Settings", needs: Iterable[Need]) -> None:
        """Remember the settings that these replace, and what the stored rows were logged for."""
        self.superseded = [*old.superseded, old._description()][-_REMEMBERED:]
        self.taken_needs = self.needs.union(needs)

    def _description(self) -> Any:
        return without_defaults(describe(self.arguments()))

    def dump(self) -> dict[str, Any]:
        """Return the JSON value to store."""
        return {
            "arguments": self._description(),
            "superseded": self.superseded,
            "needs": sorted(self.taken_needs),
        }

    @staticmethod
    def load(saved: dict[str, Any]) -> "Settings":
        """Invert `dump`."""
        settings = Settings(**rebuild(saved["arguments"], {}))
        settings.superseded = saved.get("superseded", [])
        settings.taken_needs |= set(map(Need, saved.get("needs", ())))
        return settings


def _as_default(label: Any) -> Any:
    """Return one label, or one row of them, as a value that can be stored and compared."""
    if label is None:
        return None
    value = np.asarray(label, object).tolist()
    parts = [np.asarray(part).tolist() for part in (value if isinstance(value, list) else [value])]
    if not all(
        isinstance(p, str) or (isinstance(p, int | float) and math.isfinite(p)) for p in parts
    ):
        raise InputError(keyword("default_label=") + f" must be a label or a number, not {label!r}")
    return tuple(parts) if isinstance(value, list) else parts[0]
