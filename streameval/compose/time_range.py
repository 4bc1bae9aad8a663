"""The first and the last time of the rows that another accumulator takes."""

from dataclasses import dataclass
from typing import Any, Self

from streameval.accumulator import Accumulator
from streameval.inputs import times
from streameval.inputs.batch import Batch
from streameval.inputs.form import Form
from streameval.inputs.needs import Need
from streameval.states.base import Rows, Spec, State
from streameval.states.bundle import Bundle
from streameval.states.journal import remember
from streameval.storage import fields
from streameval.storage.fields import Tree


@dataclass(slots=True)
class _Ends(State):
    first: int = times.LATEST
    last: int = times.EARLIEST

    def add(self, rows: Rows) -> None:
        self.merge(type(self)(int(rows[0].min()), int(rows[0].max())))

    def merge(self, other: Self) -> None:
        remember(self)
        self.first, self.last = min(self.first, other.first), max(self.last, other.last)

    def dump(self) -> Tree:
        return {"first": self.first, "last": self.last}


@dataclass(frozen=True)
class _EndsOfTime(Spec[_Ends]):
    kind = "time_range"

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset({Need.TIME})

    @property
    def checks_arguments_apart(self) -> bool:
        return False  # whether a time is too far ahead depends on the clock

    def read(self, batch: Batch) -> Rows:
        return (times.event_times(batch),)

    def empty(self) -> _Ends:
        return _Ends()

    def load(self, tree: Tree, form: Form) -> _Ends:
        ends = ("first", "last")
        return _Ends(*(fields.integer(tree, end, times.EARLIEST, times.LATEST) for end in ends))


class TimeRange(Accumulator[tuple[int, int] | None], kind="streameval.TimeRange"):
    """A suite's member whose result is in microseconds. It leaves out the rows that `like` does."""

    def __init__(self, like: Accumulator[Any]) -> None:
        self._like = like
        self._declare([_EndsOfTime()], like._options)

    def _compute(self, states: Bundle) -> tuple[int, int] | None:
        ends = states[_EndsOfTime()]
        return (ends.first, ends.last) if ends.first <= ends.last else None

    def _count(self, states: Bundle) -> int:
        return 0

    def _config(self) -> dict[str, Any]:
        return {"like": self._like}

    def _signature(self) -> str:
        return "TimeRange()"
