"""Judging conditions, over all rows and in each group and window."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from streameval.errors import InputError
from streameval.messages import keyword
from streameval.results.baseline import Baseline
from streameval.results.conditions import Condition, parse_condition
from streameval.results.figures import Figure, subtract
from streameval.results.names import number_name
from streameval.results.places import is_segment, place_text
from streameval.results.reading import Number, Reading
from streameval.results.text import counted

_MAX_FAILURES = 100  # of one condition
_MAX_MENTIONED = 5  # in a warning


class _Found(NamedTuple):
    """What a condition meets in one place: a value, or NaN and the reason that there is none."""

    metric: Reading
    value: float
    words: str
    rows: int


@dataclass
class Outcome:
    """Lines for people. The gate is passed if there are no failures."""

    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Gate:
    """Conditions on an accumulator's results, checked as far as can be before it has rows.

    Parameters
    ----------
    reading : Reading
        The accumulator, with or without rows.
    overall, each : iterable of str
        Conditions on all rows, and on every group and window.
    min_rows : int
        Smaller groups and windows are named, and not judged.
    baseline : Baseline, optional
        What a `.change` is measured from.
    """

    def __init__(
        self,
        reading: Reading,
        overall: Iterable[str] = (),
        each: Iterable[str] = (),
        min_rows: int = 0,
        baseline: Baseline | None = None,
    ) -> None:
        self._overall = [c for text in overall for c in parse_condition(text, reading, "require")]
        self._each = [c for text in each for c in parse_condition(text, reading, "require_each")]
        self._min_rows, self.baseline = min_rows, baseline
        self._challengers = {metric.name for metric in reading.metrics() if metric.rival}
        if min_rows and not self._each:
            raise InputError(keyword("min_rows=") + " is for " + keyword("require_each="))
        divided = {metric.name for split in reading.splits() for metric in split.metrics()}
        for condition in self._each:
            if condition.metric not in divided:
                problem = f" judges groups and windows, and {condition.metric} has none; see "
                raise InputError(keyword("require_each=") + problem + keyword("group="))
        for condition in self._on_changes(self._overall + self._each):
            if baseline is None:
                problem = f"{condition.text!r} needs an earlier state to measure from; pass "
                raise InputError(problem + keyword("baseline="))
            if condition in self._each and reading.wrappers("groups") and not baseline.has_groups:
                raise InputError(f"{condition.text!r} is for each group, and the baseline has none")

    @staticmethod
    def _on_changes(conditions: list[Condition]) -> list[Condition]:
        return [condition for condition in conditions if condition.measure == "change"]

    @property
    def with_intervals(self) -> set[str]:
        """The metrics whose own intervals the conditions read."""
        return {c.metric for c in self._overall + self._each if c.end} - self._challengers

    def judge(self, reading: Reading) -> Outcome:
        """Hold the results to every condition."""
        outcome, metrics = Outcome(), {metric.name: metric for metric in reading.metrics()}
        for condition in self._overall + self._each:
            self._check(condition, metrics[condition.metric])
        for condition in self._overall:
            self._judge_overall(condition, metrics[condition.metric], reading, outcome)
        for condition in self._each:
            self._judge_each(condition, reading, outcome)
        outcome.warnings = list(dict.fromkeys(outcome.warnings))
        return outcome

    def _check(self, condition: Condition, metric: Reading) -> None:
        names = [number_name(metric.own_name, part) for part in metric.values]
        if condition.part is None and names and None not in metric.values:
            choices = ", ".join(map(repr, names[:_MAX_FAILURES]))
            raise InputError(f"{condition.text!r} needs one number; choose among {choices}")
        if self.baseline and condition.measure == "change":
            self.baseline.check(metric)

    def _judge_overall(
        self, condition: Condition, metric: Reading, reading: Reading, outcome: Outcome
    ) -> None:
        found, number = self._found(condition, metric), _number(condition, metric)
        is_plain = condition.measure == "value" and not condition.end and not metric.rival
        if is_plain and not number.is_defined and condition.holds(number.value):
            # Released gates rely on a stand-in, such as the precision 0 of no predicted positive.
            stand_in = f"{number.name} is undefined, and {number.value!r} stands in for it"
            outcome.warnings.append(f"{condition.text} holds only because {stand_in}")
        elif not condition.holds(found.value):
            outcome.failures.append(f"not met: {condition.text} (" + found.words + ")")
        elif not condition.end and all(each.name != condition.name for each in self._each):
            outcome.warnings += self._hidden_failures(condition, reading)

    def _hidden_failures(self, condition: Condition, reading: Reading) -> Iterator[str]:
        groups = [found for found in self._in_parts(condition, reading) if not found.metric.window]
        failing = [found for found in _failing(condition, groups) if not math.isnan(found.value)]
        if failing:
            names = _some([place_text(found.metric) for found in failing], _MAX_MENTIONED)
            yield (
                f"{condition.text} holds over all rows, but {condition.name} fails it in "
                f"{len(failing):,} of {counted(len(groups), 'group')} ({names}); "
                + keyword("require_each=")
                + " holds every group to it"
            )

    def _judge_each(self, condition: Condition, reading: Reading, outcome: Outcome) -> None:
        parts = self._in_parts(condition, reading)
        judged = [found for found in parts if found.rows >= self._min_rows]
        if small := [found for found in parts if found.rows < self._min_rows]:
            names = _some([_with_size(found) for found in small], _MAX_FAILURES)
            least = counted(self._min_rows, "row")
            outcome.warnings.append(f"too small to judge, with under {least}: {names}")
        if not judged:
            outcome.failures.append(
                f"not met: {condition.text} (nothing has the rows to be judged)"
            )
        failing = _failing(condition, judged)
        for found in failing[:_MAX_FAILURES]:
            place, rows = place_text(found.metric), counted(found.metric.count, "row")
            outcome.failures.append(
                f"not met in {place}: {condition.text} (" + found.words + f"; {rows})"
            )
        if more := len(failing[_MAX_FAILURES:]):
            outcome.failures.append(f"not met in {more:,} more: {condition.text}")

    def _in_parts(self, condition: Condition, reading: Reading) -> list[_Found]:
        return [
            self._found(condition, metric)
            for metric in reading.sections()
            if metric.name == condition.metric and is_segment(metric)
        ]

    def _found(self, condition: Condition, metric: Reading) -> _Found:
        figure = Figure(_number(condition, metric))
        name = figure.subject

        def lacking(words: str, rows: int = metric.count) -> _Found:
            return _Found(metric, math.nan, words, rows)

        if not figure.is_defined:
            return lacking(f"{name} is undefined")
        if self.baseline and condition.measure == "change":
            if (earlier := self.baseline.earlier(figure.number)) is None:
                return lacking("the baseline lacks this group", 0)
            rows = min(metric.count, earlier.number.metric.count)
            if not earlier.is_defined:
                return lacking(f"{name} is undefined in the baseline", rows)
            change = subtract(figure.value, earlier.value)
            words = f"{name} went from {earlier.value!r} to {figure.value!r}"
            return _Found(metric, change, words, rows)
        if not condition.end:
            return _Found(metric, figure.value, f"{name} is {figure.value!r}", metric.count)
        estimate = figure.estimate
        if estimate.doubt:
            return lacking(f"the interval of {name} cannot be trusted: {estimate.doubt}")
        if (ends := estimate.interval()) is None:
            return lacking(f"{name} has no interval: " + figure.why_no_interval())
        end = ends[condition.end == "high"]
        return _Found(metric, end, f"{condition.name}.{condition.end} is {end!r}", metric.count)


def _number(condition: Condition, metric: Reading) -> Number:
    """Find a part by its text, since a condition cannot say whether a label is a number."""
    named = (number for number in metric.numbers() if number.name == condition.name)
    return next(named, Number(metric, condition.part, math.nan))


def _failing(condition: Condition, parts: list[_Found]) -> list[_Found]:
    """Return those that fail, worst first, and last those that have no value."""
    valued = [p for p in parts if not math.isnan(p.value) and not condition.holds(p.value)]
    valued.sort(key=lambda found: -abs(found.value - condition.limit))
    return valued + [found for found in parts if math.isnan(found.value)]


def _with_size(found: _Found) -> str:
    where = " in the baseline" * (found.rows < found.metric.count)
    return f"{place_text(found.metric)} ({found.rows:,}{where})"


def _some(texts: Sequence[str], limit: int) -> str:
    more = [f"and {len(texts) - limit:,} more"] * (len(texts) > limit)
    return "; ".join([*texts[:limit], *more])
