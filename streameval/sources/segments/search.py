"""The search: survey the columns, tally every pair, and take out one weakness at a time."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from streameval.accumulator import Accumulator
from streameval.errors import InputError, warn
from streameval.feeding.contents import Contents
from streameval.inputs import parameters
from streameval.inputs.form import Form
from streameval.kernels.segments import FEWEST_ROWS
from streameval.messages import keyword, remedy
from streameval.results.segments import Segment, WeakSegments
from streameval.sources.columns import names_in
from streameval.sources.evaluate import Names, evaluate
from streameval.sources.paths import refuse_single_use
from streameval.sources.segments import chance, scan
from streameval.sources.segments.axes import axis_of
from streameval.sources.segments.effects import OfRanking, effect_kind
from streameval.sources.segments.passes import Block, Pass, Plan, Survey, Surveyed, Tallied, Tally
from streameval.sources.segments.subject import Subject
from streameval.states.bundle import Bundle

MAX_COLUMNS = 100
MAX_CELLS = 2**22  # of 32 bytes, in each worker
_DETAILS = (1000, 500, 256, 100, 50, 20, 12, 8)  # values a column, tried until the cells fit
_SPARE_READINGS = 10  # for suspects that are cleared, or are a known weakness again
_ROUNDING = 1e-9  # a shortfall of this share of the metric is only the floats'


def weak_segments(
    source: Any,
    metric: Accumulator[Any],
    *,
    by: Names,
    level: float = 0.95,
    limit: int = 10,
    **keywords: Any,
) -> WeakSegments:
    """Find the segments on which a model is worse than on the other rows, beyond chance.

    Every column and every pair of columns is searched, in bounded memory. The source is read
    twice, and once more for each segment that is examined.

    Parameters
    ----------
    source
        Anything that `evaluate` takes and that can be read again: files, frames, Dask or Spark.
    metric : Accumulator
        A metric that is one number with a better direction. With a `Compare` of two models, the
        search finds where the new one is worse than the old. Only its configuration is taken.
    by : name or list of names
        The columns to search. Numbers and dates become ranges with round edges, rare values
        are pooled, and "missing" is a value. An id is set aside, with a warning.
    level : float
        With nothing to find, the search finds nothing at least this often.
    limit : int
        The most segments to find.
    **keywords
        Those of `evaluate`, such as `y_true=`, `y_pred=` and `where=`. With `unit=`, one unit's
        rows are not taken for independent evidence.

    Returns
    -------
    WeakSegments
        A sequence with the most harmful first. Each has `conditions`, `count`, `value`, `rest`
        (the metric on all other rows), `harm` and `p_value`.

    Raises
    ------
    InputError
        If a row is bad, the metric cannot rank segments, or the source cannot be read again.

    Examples
    --------
    >>> age = np.arange(6000) % 60 + 20
    >>> log = {"age": age, "y": np.zeros(6000), "p": np.where(age >= 60, 3.0, 1.0)}
    >>> [found] = weak_segments(log, MAE(), by=["age"], y_true="y", y_pred="p")
    >>> found.conditions, found.count, found.value, found.rest
    ({'age': (60, None)}, 2000, 3.0, 1.0)
    """
    level, limit = parameters.level(level), parameters.integer("limit", limit, 1, 1000)
    names = list(dict.fromkeys(names_in("by", by) or ()))
    if not 1 <= len(names) <= MAX_COLUMNS:
        raise InputError(keyword("by=") + f" takes 1 to {MAX_COLUMNS} columns, not {len(names)}")
    if "group" in keywords:
        raise InputError("the columns to search go in " + keyword("by=") + ", not in group=")
    refuse_single_use([source, keywords.get("join")], "a search")
    subject = Subject(metric, has_units=keywords.get("unit") is not None)
    effect_kind(subject)

    def read(spec: Any, columns: Sequence[Hashable]) -> Contents:
        group: Any = list(columns)
        return evaluate(source, Pass(spec), group=group, **keywords)._store.contents()

    surveyed = read(Survey(subject, len(names)), names)
    search = _Search(subject, surveyed.states.states[0], surveyed.form, level)
    if plan := search.plan(names):
        columns = [axis.name for axis in plan.axes]
        search.run(plan, lambda spec: read(spec, columns).states.states[0], limit)
    for note in search.notes:
        warn(note)
    change = "change in " * bool(subject.models)
    return WeakSegments(
        tuple(sorted(search.found, key=lambda segment: -segment.harm)),
        change + subject.name,
        search.overall,
        search.rows,
        tuple(axis.name for axis in plan.axes) if plan else (),
        scan.candidates(plan) if plan else 0,
        level,
        tuple(
            search.notes + [f"{surveyed.skipped:,} rows were left out."] * bool(surveyed.skipped)
        ),
        change + subject.title,
    )


class _Search:
    def __init__(self, subject: Subject, survey: Surveyed, form: Form, level: float) -> None:
        self._subject, self._survey, self._form, self._level = subject, survey, form, level
        [self._states] = survey.parts
        self.rows, self.overall = subject.count(self._states), subject.value(self._states)
        self.found: list[Segment] = []
        self.notes: list[str] = []
        for states in self._states:
            subject.metric._holding(Contents(states, form))._voice_doubts()

    def plan(self, names: Sequence[Hashable]) -> Plan | None:
        """Choose the conditions to try, in as much detail as fits."""
        subject = self._subject
        if not math.isfinite(self.overall):
            self.notes.append(
                f"{subject.name} is undefined on these rows, so nothing was searched."
            )
            return None
        if self.rows < 2 * FEWEST_ROWS:
            self.notes.append(f"A segment and the rest each need {FEWEST_ROWS} rows.")
            return None
        columns = []
        for place, (name, profile) in enumerate(zip(names, self._survey.profiles, strict=True)):
            if profile.holds_written_dates():
                self.notes.append(
                    f"Column {name!r} holds dates as text; convert it to dates to search periods."
                )
            if fault := profile.fault(name, self.rows):
                self.notes.append(f"Column {name!r} {fault}, so it was set aside.")
            else:
                columns.append((name, profile, self._form.get(f"group:{place}") == "dates"))
        if not columns:
            return None
        effects = [effect_kind(subject)(subject, states) for states in self._states]
        for most in _DETAILS:
            axes = [axis_of(*column, most) for column in columns]
            plan = Plan(subject, axes, effects, self._survey.heaviest)
            if plan.cells * plan.layers <= MAX_CELLS:
                self.notes += [
                    f"Of column {name!r}, only the {most:,} commonest values were tried singly."
                    for name, profile, _ in columns
                    if profile.common_names() > most
                ]
                return plan
        raise InputError(
            f"{len(columns)} columns are too many to search by unit" + remedy("choose fewer")
        )

    def run(self, plan: Plan, read: Callable[[Tally], Tallied], limit: int) -> None:
        """Take the best suspect's rows out of the tallies, until no suspect is left."""

        def tallied(*blocks: Block) -> Tallied:
            found = read(Tally(self._subject, plan, blocks))
            if (rows := sum(map(self._subject.count, found.parts))) != self.rows:
                raise InputError(
                    "a search reads its source several times, "
                    f"and this one gave {self.rows:,} rows and then {rows:,}"
                )
            return found

        left, taken, barred = tallied(), list[Block](), set[int]()
        suspects = list(scan.suspects(plan, left, self._level, barred))
        for _ in range(limit + _SPARE_READINGS):
            if not suspects or len(self.found) == limit:
                break
            # Rounded, so that the order in which floats were added cannot break a tie.
            suspect = max(suspects, key=lambda each: float(f"{each.merit:.9g}"))
            own = tallied(*taken, suspect.block)
            if self._examine(plan, suspect, own.parts):
                taken.append(suspect.block)
                left.cells -= own.cells
                left.effects -= own.effects
                suspects = list(scan.suspects(plan, left, self._level, barred))
            else:
                barred.add(suspect.table)
                suspects.remove(suspect)
        if suspects:
            self.notes.append("The search stopped at its limit, and there may be more segments.")

    def _examine(self, plan: Plan, suspect: scan.Suspect, parts: Sequence[list[Bundle]]) -> bool:
        """Tell whether the metric itself bears a suspect out, and report it if it is news."""
        subject = self._subject
        new, clean, known, known_elsewhere = parts
        evidence, bias = _borne_out(plan, suspect, new, clean)
        p_value = math.exp(min(0.0, suspect.cost - evidence / 2))
        if p_value > 1 - self._level:
            return False
        inside, outside = subject.merged(new, known), subject.merged(clean, known_elsewhere)
        count, value, rest = subject.count(inside), subject.value(inside), subject.value(outside)
        harm = count * subject.worse * (value - bias - rest)
        if isinstance(plan.effects[0], OfRanking):
            harm *= chance.judged_share(inside[0])
        # Mostly made of known rows, it is only the edge of a weakness, or another name for it.
        if harm > 0 and 2 * subject.count(new) > count:
            axes = [(plan.axes[place], choice) for place, choice in suspect.block]
            conditions = {axis.name: axis.conditions[choice] for axis, choice in axes}
            models = dict(zip(subject.models, map(subject.value_of, inside), strict=False))
            p_value = float(f"{p_value:.3g}")
            self.found.append(
                Segment(conditions, count, value, rest, p_value, harm, models or None)
            )
        return True


def _borne_out(
    plan: Plan, suspect: scan.Suspect, inside: list[Bundle], outside: list[Bundle]
) -> tuple[float, float]:
    """Return the evidence that the metric's own value leaves, and its bias on so few rows."""
    subject = plan.subject
    value, rest = subject.value(inside), subject.value(outside)
    shortfall = subject.worse * (value - rest)
    least = _ROUNDING * abs(subject.value_of(outside[0]))
    if not shortfall > least or (subject.models and not subject.worse * value > least):
        return 0.0, 0.0
    if plan.effects[0].is_exact:
        return suspect.evidence, 0.0
    drawn = None if subject.models else chance.random_values(subject, inside[0], outside[0])
    if drawn is None or len(drawn) < chance.DRAWS / 4:
        # Curvature may halve a first-order effect. What is lost beyond that was never there.
        return suspect.evidence * min(1.0, 2 * shortfall / suspect.shortfall) ** 2, 0.0
    bias, variance = float(drawn.mean()) - rest, float(drawn.var(ddof=1))
    if bias**2 <= 16 * variance / len(drawn):  # within the noise of the draws
        bias = 0.0
    shortfall = max(0.0, shortfall - subject.worse * bias)
    variance *= 1 + subject.count(inside) / subject.count(outside)
    return min(suspect.evidence, shortfall**2 / variance if variance else math.inf), bias
