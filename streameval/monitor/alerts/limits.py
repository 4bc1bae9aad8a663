"""Rules that hold a metric to a limit, allowing for sampling noise."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from streameval.compose.group_by import dump_key
from streameval.errors import InputError
from streameval.inputs import parameters
from streameval.inputs.groups import Key
from streameval.metrics.intervals.counts import normal_quantile
from streameval.monitor.alerts.events import Change
from streameval.monitor.settings import Settings
from streameval.monitor.store.view import ALL_PANES, MonitorStore, WindowRows
from streameval.results.names import number_name, parse_name
from streameval.results.reading import Reading
from streameval.results.text import counted, label_text, number_text
from streameval.states.tally import ROWS

DEFAULT_MIN_ROWS = 100
DEFAULT_MARGIN = 4.25
_Z_95 = normal_quantile(0.95)  # standard errors from a value to either end of its 95% interval
_EVERYONE = ""


class Standing(NamedTuple):
    """The window that last decided a rule for a group: the last to breach, or that resolved."""

    firing: bool
    pane: int
    rows: int
    coverage: float


@dataclass(frozen=True)
class Limit:
    """A rule as stored. Its progress is {"since": pane, "standings": {group: Standing}}."""

    metric: str
    below: float | None
    above: float | None
    min_rows: int
    min_coverage: float
    per_group: bool
    margin: float

    @staticmethod
    def checked(settings: Settings, metric: Any, **given: Any) -> "Limit":
        """Make a rule from a user's arguments."""
        below, above = (
            None if given[side] is None else parameters.number(side, given[side])
            for side in ("below", "above")
        )
        if (below is None) == (above is None):
            raise InputError("an alert takes either below= or above=; for both, add two")
        rule = Limit(
            metric,
            below,
            above,
            parameters.integer("min_rows", given["min_rows"], 1),
            parameters.number("min_coverage", given["min_coverage"], 0, 1),
            parameters.flag("per_group", given["per_group"]),
            parameters.number("margin", given["margin"], 0, 100),
        )
        member, part = rule._member(settings)
        empty = settings.members[member]
        parts = (
            [1]
            if getattr(empty, "average", "") is None
            else [*Reading(empty, [], True).values] or [1]
        )
        if part is None and None not in parts:
            raise InputError(
                f"{metric!r} has several values; name one, as {number_name(metric, parts[0])!r}"
            )
        if part is not None and None in parts:
            raise InputError(f"{member!r} is one number, so there is no {metric!r}")
        return rule

    def _member(self, settings: Settings) -> tuple[str, str | None]:
        """Split a name such as "recall[cat]" into a member and a part of its result."""
        names = [name for name, each in settings.members.items() if not each._is_tabular]
        if isinstance(self.metric, str) and (found := parse_name(self.metric, names)):
            return found
        raise InputError(f"there is no number called {self.metric!r}; the metrics are {names}")

    @property
    def limit(self) -> float:
        """The limit, on whichever side."""
        return self.below if self.below is not None else self.above or 0.0

    @property
    def default_name(self) -> str:
        """The rule in a few words."""
        side = "above" if self.below is None else "below"
        return f"{self.metric} {side} {self.limit:.15g}{' by group' * self.per_group}"

    def start(self, store: MonitorStore) -> dict[str, Any]:
        """Return the progress of a new rule, which skips all but the newest window it can judge."""
        ready = [
            pane
            for pane, each in store.window_counts(*ALL_PANES).items()
            if each.matched >= self.min_rows and each.coverage >= self.min_coverage
            if store.is_shown(each.settled)
        ]
        return {"since": max(ready, default=ALL_PANES[0]), "standings": {}}

    def judge(
        self,
        store: MonitorStore,
        progress: dict[str, Any],
        pane: int,
        slices: dict[Key, WindowRows],
    ) -> Iterator[Change]:
        """Update the progress with the window that ends with this pane, and yield what changed."""
        if pane < progress["since"]:
            return
        standings, (name, part) = progress["standings"], self._member(store.settings)
        for key, rows in slices.items():
            group = json.dumps(dump_key(key)) if self.per_group else _EVERYONE
            before = Standing(*standings.get(group, (False, ALL_PANES[0], 0, 0.0)))
            count = rows.states[ROWS].count
            # A window that resolved the rule cannot fire it again as more labels come.
            is_newer = pane > before.pane or (pane == before.pane and before.firing)
            if not is_newer or count < self.min_rows or rows.coverage < self.min_coverage:
                continue
            value, is_breach = self.test(store.metrics(rows)[name], part)
            if not (is_breach or self._resolves(store, before, pane, rows, value)):
                continue
            standings[group] = Standing(is_breach, pane, count, rows.coverage)
            if is_breach != before.firing:
                end = store.settings.grid.start(pane + 1)
                message = self._message(is_breach, key, value, rows)
                yield Change(is_breach, group or None, value, end, message)

    def _excess(self, value: float) -> float:
        """Return how far a value is past the limit. It is NaN for an undefined value."""
        return value - self.limit if self.below is None else self.limit - value

    def test(self, metric: Reading, part: str | None = None) -> tuple[float, bool]:
        """Return a metric's value, and whether it is past the limit by more than noise explains."""
        wanted = number_name(metric.name, part)
        number = next((n for n in metric.numbers(only_defined=True) if n.name == wanted), None)
        value = number.value if number else math.nan
        if not (number and self._excess(value) > 0):
            return value, False
        low, high = (number.interval() if self.margin else None) or (value, value)
        # Resampled intervals cannot reach tails this far out, so the 95% one is stretched.
        error = max(0.0, value - low if self.below is None else high - value) / _Z_95
        return value, self._excess(value) > self.margin * error

    def _resolves(
        self, store: MonitorStore, before: Standing, pane: int, rows: WindowRows, value: float
    ) -> bool:
        """A window's first few labels are too noisy to overrule a full one."""
        if not (before.firing and self._excess(value) <= 0):
            return False
        if 2 * rows.states[ROWS].count >= before.rows:
            return True
        return pane < store.newest() and 2 * rows.coverage >= before.coverage

    def _message(self, is_breach: bool, key: Key, value: float, rows: WindowRows) -> str:
        side = "above" if self.below is None else "below"
        where = f" for {label_text(key)}" if self.per_group else ""
        return (
            f"{label_text(self.metric)}{where} is {number_text(value)}, "
            f"{side if is_breach else f'no longer {side}'} {self.limit:.15g} "
            f"({counted(rows.states[ROWS].count, 'row')}, {rows.coverage:.0%} coverage)"
        )
