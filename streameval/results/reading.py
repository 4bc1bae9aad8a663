"""The one walk through suites and wrappers, down to each metric's numbers."""

import datetime as dt
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeAlias, TypeVar

from streameval.configuration import class_name, default_name
from streameval.errors import NoInterval, StreamEvalError, warning_once
from streameval.inputs.groups import Key
from streameval.results.changes import Change
from streameval.results.names import number_name, path_of
from streameval.results.notes import refusal_as_warning
from streameval.results.spread import UNKNOWN, Spread
from streameval.results.text import label_text, number_text
from streameval.states.bundle import Bundle, Layout

T = TypeVar("T")

# What an accumulator divides into. "recent" rows are a `Rolling`'s, and a metric has None.
Division: TypeAlias = Literal["members", "groups", "windows", "recent", "models", "units"] | None
Span: TypeAlias = tuple[dt.datetime, dt.datetime]
# A single number has the part None. The parts of other results are classes or outputs.
Values: TypeAlias = dict[Any, float]
Ranges: TypeAlias = dict[Any, tuple[float, float]]

LEVEL = 0.95
_PLACE = ("path", "own_path", "groups", "window", "model", "rival")


class Readable(Protocol):
    """What the walk asks of every accumulator. `Reading` says what it asks of a metric."""

    _layout: Layout

    @property
    def _division(self) -> Division: ...
    def _read(self, reader: Callable[[Bundle], T]) -> T: ...
    def _voice_doubts(self) -> bool: ...
    def _count(self, states: Bundle) -> int: ...
    def _children(self) -> Mapping[str, "Readable"]: ...
    def _pieces(self, states: Bundle) -> Iterable[Bundle]: ...
    def _states_of(self, child: str, piece: Bundle) -> Bundle: ...
    def _slices(self, states: Bundle) -> Iterable[tuple[Any, Bundle]]: ...
    def _showing(self, states: Bundle) -> Self: ...


class Rival(NamedTuple):
    """What a challenger's reading is compared with: the same of the baseline, and of both."""

    model: str
    baseline: "Reading"
    joint: "Reading"

    def child(self, name: str) -> "Rival":
        """Go to a child in each. Inside a `ByUnit`, there is no joint state to go to."""
        joint = self.joint.children.get(name, self.joint)
        return Rival(self.model, self.baseline.children[name], joint)

    def slices(self) -> Iterator["Rival"]:
        """Go to each group or window, which are the same for all models."""
        for (_, baseline), (_, joint) in zip(
            self.baseline.slices(), self.joint.slices(), strict=True
        ):
            yield Rival(self.model, baseline, joint)


class Reading:
    """An accumulator, or one inside it, over some of the rows. Their states must not change.

    Attributes
    ----------
    source : Accumulator
        Its configuration counts, and not the rows that it may hold.
    path : str
        Its name in the suites around it, and that of its model.
    own_path : str
        The same without the model's.
    model : str or None
        Inside a `Compare`, whose numbers these are.
    rival : Rival or None
        Inside a `Compare`, for every model but the baseline.
    groups, window
        The keys of the groups around it, and the start and the end of its window.
    is_forgiving : bool
        Whether a metric that refuses its rows, as binary F1 does three labels, only warns.
    """

    groups: tuple[Key, ...] = ()
    window: Span | None = None
    model: str | None = None
    rival: Rival | None = None

    def __init__(
        self, source: Readable, pieces: Sequence[Bundle], is_forgiving: bool = False, path: str = ""
    ) -> None:
        self.source: Any = source
        self.division: Division = source._division
        self.is_forgiving, self.path, self.own_path = is_forgiving, path, path
        self._pieces = pieces
        self._intervals: dict[float, Ranges] = {}

    @staticmethod
    def of(accumulator: Readable, is_forgiving: bool = False) -> "Reading":
        """Read an accumulator that nobody changes meanwhile."""
        accumulator._voice_doubts()
        return accumulator._read(lambda states: Reading(accumulator, [states], is_forgiving))

    def named(self, path: str) -> "Reading":
        """Return the same under another name."""
        return self._inside(self.source, self._held, path=path, own_path=path)

    def _inside(self, source: Readable, pieces: Sequence[Bundle], **place: Any) -> "Reading":
        """Return another reading, whose place is this one's but for what is given."""
        other = Reading(source, pieces, self.is_forgiving)
        vars(other).update({name: getattr(self, name) for name in _PLACE}, **place)
        return other

    @cached_property
    def _held(self) -> Sequence[Bundle]:
        """The pieces merged into one. A `Rolling`'s stay apart, until the metrics inside it."""
        layout = self.source._layout
        is_whole = len(self._pieces) == 1 or layout.is_ordered
        return self._pieces if is_whole else [layout.merged(self._pieces)]

    @property
    def states(self) -> Bundle:
        """The states of anything that holds no `Rolling`."""
        [states] = self._held
        return states

    @cached_property
    def count(self) -> int:
        """The number of rows."""
        return sum(map(self.source._count, self._held))

    def filled(self) -> Any:
        """Return the accumulator with these rows, to call its own methods."""
        return self.source._showing(self.states)

    def result(self) -> Any:
        """Return what `result()` does."""
        return self.source._compute(self.states)

    def interval(self, level: float = LEVEL) -> Any:
        """Return the intervals in the shape of the result, with None for a metric that has none."""
        gather = self.source._gather
        return warning_once(lambda: gather(self.states, lambda m, s: m._interval_or_none(s, level)))

    @cached_property
    def children(self) -> dict[str, "Reading"]:
        """A suite's members, a `Compare`'s models, or under the name "", what a wrapper wraps."""
        pieces = [piece for states in self._held for piece in self.source._pieces(states)]
        found = {
            name: self._inside(
                child,
                [self.source._states_of(name, piece) for piece in pieces],
                path=path_of(self.path, name),
                own_path=path_of(self.own_path, name * (self.division != "models")),
                rival=self.rival and self.rival.child(name),
            )
            for name, child in self.source._children().items()
        }
        if self.division == "models":
            baseline, joint = next(iter(found.values())), Reading(self.source._joint, pieces)
            for model, child in found.items():
                child.model = model
                child.rival = None if child is baseline else Rival(model, baseline, joint)
        return found

    @property
    def is_split(self) -> bool:
        """Whether it has `slices`."""
        return self.division in ("groups", "windows")

    @property
    def core(self) -> "Reading":
        """The suite, the `Compare` or the metric inside any other wrappers."""
        return self if self.division in ("members", "models", None) else self.children[""].core

    def slices(self) -> Iterator[tuple[Any, "Reading"]]:
        """Yield what a split wraps in each group, by key, or in each window, by its span."""
        inner, is_timed = self.source._children()[""], self.division == "windows"
        rivals = self.rival.slices() if self.rival else itertools.repeat(None)
        for states in self._held:
            for key, piece in self.source._slices(states):
                place = {"window": key} if is_timed else {"groups": (*self.groups, key)}
                yield key, self._inside(inner, [piece], rival=next(rivals), **place)

    def members(self) -> Iterator["Reading"]:
        """Open suites, `Compare`, `ByUnit` and `Rolling`. What is left is metrics and splits."""
        if self.division is None or self.is_split:
            yield self
            return
        for child in self.children.values():
            yield from child.members()

    def metrics(self) -> Iterator["Reading"]:
        """Yield every metric inside, over all the rows that it holds."""
        for member in self.members():
            yield from member.children[""].metrics() if member.is_split else [member]

    def leaves(self) -> Iterator["Reading"]:
        """Yield every metric inside, in each of its groups and windows."""
        for member in self.members():
            if not member.is_split:
                yield member
                continue
            for _, part in member.slices():
                yield from part.leaves()

    def splits(self) -> Iterator["Reading"]:
        """Yield each way to divide the rows, over all of them."""
        for member in self.members():
            if member.is_split:
                yield member
                inside = member.children[""].splits()
                yield from (split for split in inside if split.division != member.division)

    def wrappers(self, division: Division) -> list[Any]:
        """List the wrappers of one kind at any depth, with no look at any rows."""
        inside = Reading(self.source, []).children.values()
        own = [self.source] * (self.division == division)
        return own + [wrapper for child in inside for wrapper in child.wrappers(division)]

    def sections(self) -> Iterator["Reading"]:
        """Yield every metric over all rows, then in each group, then in each window."""
        yield from self.metrics()
        for split in sorted(self.splits(), key=lambda split: split.division == "windows"):
            for _, part in split.slices():
                yield from part.sections()

    def differences(self) -> Iterator[Change]:
        """Yield each number of each challenger beside the baseline's, over all these rows."""
        for metric in self.metrics():
            if metric.rival and not metric.is_tabular:
                yield from map(metric.change, metric.values)

    # The rest is for the reading of a metric.

    @property
    def name(self) -> str:
        """Its name in a suite, or else that of its class in lower case."""
        return self.path or default_name(self.source)

    @property
    def own_name(self) -> str:
        """The same without its model's name."""
        return self.own_path or default_name(self.source)

    def title(self, part: Any = None) -> str:
        """Name a number in a table or a picture."""
        title = label_text(self.path or class_name(self.source))
        return title if part is None else f"{title} [{label_text(part)}]"

    @property
    def higher_is_better(self) -> bool | None:
        """The better direction, if there is one."""
        return getattr(self.source, "higher_is_better", None)

    @property
    def is_tabular(self) -> bool:
        """Whether the result is a table of its own, as a confusion matrix is."""
        return bool(self.source._is_tabular)

    @cached_property
    def values(self) -> Values:
        """The result's numbers."""
        return self._by_part(self.source._numbers)

    @cached_property
    def defined(self) -> Values:
        """The same, with NaN where the result has a stand-in for an undefined number."""
        return self._by_part(self.source._defined_numbers)

    def _by_part(self, numbers_of: Callable[[Bundle], Any]) -> Values:
        numbers = math.nan
        with refusal_as_warning(self.source) if self.is_forgiving else nullcontext():
            numbers = numbers_of(self.states)
        if numbers is None:
            return self.values
        return {part: float(value) for part, value in _parts(numbers).items()}

    def intervals(self, level: float = LEVEL) -> Ranges:
        """Return the confidence intervals that the metric has and that are defined."""
        if level not in self._intervals:
            self._intervals[level] = self._ranges(
                lambda: self.source._checked_interval(self.states, level)
            )
        return self._intervals[level]

    @cached_property
    def doubts(self) -> Mapping[Any, str]:
        """By part, why its interval cannot be trusted."""
        found: Mapping[Any, str] = self.source._checked_doubts(self.states)
        return found

    @cached_property
    def spreads(self) -> Mapping[Any, Spread] | StreamEvalError:
        """By part, how far a challenger's difference could be chance; or why that is unknown."""
        assert self.rival
        model, baseline, joint = self.rival
        pairing = joint.source.pairings.get(model)
        try:
            found: Mapping[Any, Spread] = self.source._spreads(
                pairing, baseline.states, self.states, joint.states
            )
        except StreamEvalError as error:
            if self.is_forgiving or isinstance(error, NoInterval):
                return error
            raise
        return found

    def change(self, part: Any = None) -> Change:
        """Return one of a challenger's numbers beside the baseline's."""
        assert self.rival
        spreads, name = self.spreads, number_name(self.own_name, part)
        numbers = self.rival.baseline.number(part), self.number(part)
        if isinstance(spreads, StreamEvalError):
            return Change(self.rival.model, name, *numbers, UNKNOWN, str(spreads))
        return Change(self.rival.model, name, *numbers, spreads.get(part, UNKNOWN), None)

    @cached_property
    def bounds(self) -> Ranges:
        """The limits between which an approximate metric's exact value certainly lies."""
        return self._ranges(self.filled().bounds) if hasattr(self.source, "bounds") else {}

    def _ranges(self, compute: Callable[[], Any]) -> Ranges:
        try:
            found = _parts(compute())
        except StreamEvalError as error:
            if self.is_forgiving or isinstance(error, NoInterval):
                return {}
            raise
        return {part: (float(a), float(b)) for part, (a, b) in found.items() if a == a and b == b}

    def numbers(self, only_defined: bool = False) -> list["Number"]:
        """Return the `values`, or the `defined` ones, as numbers that know their place."""
        values = self.defined if only_defined else self.values
        return [Number(self, part, value) for part, value in values.items()]

    def number(self, part: Any = None) -> "Number":
        """Return one of the `values`, which is NaN if the result lacks it."""
        return Number(self, part, self.values.get(part, math.nan))


def _parts(result: Any) -> Mapping[Any, Any]:
    return result if isinstance(result, Mapping) else {None: result}


class Number(NamedTuple):
    """One number of a metric, whose reading has its count, its groups and its window."""

    metric: Reading
    part: Any
    value: float

    @property
    def name(self) -> str:
        """Such as "f1" or "recall[cat]"."""
        return number_name(self.metric.name, self.part)

    @property
    def is_defined(self) -> bool:
        """False for NaN, and for a stand-in such as the precision 0 of no predicted positive."""
        return not math.isnan(self.metric.defined.get(self.part, math.nan))

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The certain limits of an approximate value."""
        return self.metric.bounds.get(self.part)

    def interval(self, level: float = LEVEL) -> tuple[float, float] | None:
        """Return the confidence interval, if there is one and it has any width."""
        ends = self.metric.intervals(level).get(self.part)
        return ends if ends and ends[0] < ends[1] else None

    @property
    def doubt(self) -> str | None:
        """Why its interval cannot be trusted, if it has one and that is so."""
        return self.metric.doubts.get(self.part) if self.part in self.metric.intervals() else None

    def text(self, aligned: bool = False) -> str:
        """Write the value. One that is meant to be typed in again keeps all its digits."""
        if math.isfinite(self.value) and self.metric.source._is_setting(self.part):
            return repr(self.value)
        return number_text(self.value, aligned=aligned)
