"""What every statistic provides.

A `Spec` declares a statistic and reads a batch, which is where rows can be refused.
A `State` holds the statistic and takes what was read, which cannot fail once the batch
is screened. That split is what makes a refused update change nothing.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, Generic, Self, TypeAlias, TypeVar

from streameval.arrays import Ints, Selection
from streameval.errors import StreamEvalError
from streameval.inputs.batch import Batch
from streameval.inputs.form import Form
from streameval.inputs.needs import Need
from streameval.inputs.scores import ScoreMeaning
from streameval.storage.fields import Tree

# Nested tuples of None, row counts, and anything that slices by row like an array.
Rows: TypeAlias = tuple[Any, ...]
Range: TypeAlias = tuple[float, float]

ANY_NUMBER: Range = (-1e18, 1e18)


def transform(rows: Rows, change: Callable[[Any], Any], done: dict[int, Any] | None = None) -> Rows:
    """Change each part of the rows. One that several states share is changed once."""
    done = {} if done is None else done
    for part in rows:
        if part is not None and id(part) not in done:
            done[id(part)] = transform(part, change, done) if type(part) is tuple else change(part)
    return tuple([done.get(id(part)) for part in rows])


def take(rows: Rows, selection: Selection) -> Rows:
    """Select rows, by a slice or by their positions."""

    def select(part: Any) -> Any:
        if type(part) is not int:
            return part[selection]
        return len(range(part)[selection] if isinstance(selection, slice) else selection)

    return transform(rows, select)


def overlap(ranges: Iterable[Range]) -> Range:
    """Return the numbers that lie in all these ranges."""
    lows, highs = zip(ANY_NUMBER, *ranges, strict=True)
    return max(lows), min(highs)


def vetted_together(parts: Iterable[frozenset[str] | None]) -> frozenset[str] | None:
    """Join the `vetted_arguments` of parts. If one must never meet a NaN, so must the whole."""
    each = list(parts)
    return None if None in each else frozenset().union(*filter(None, each))


class State(ABC):
    """A statistic that depends on the rows it has taken, and not on how they were split."""

    __slots__ = ()

    @abstractmethod
    def add(self, rows: Rows) -> None:
        """Take at least one row. The arrays may be the caller's: copy what is kept."""

    @abstractmethod
    def merge(self, other: Self) -> None:
        """Take the rows of a state of the same spec, leaving it as it is."""

    @abstractmethod
    def dump(self) -> Tree:
        """Return the one tree that stands for this statistic."""

    def check_merge(self, other: Self, error: type[StreamEvalError]) -> None:  # noqa: B027
        """Raise `error` if the merged state would pass a limit."""

    def room(self) -> int:
        """Return how many new keys rows can certainly bring before `check_merge` would refuse."""
        return sys.maxsize

    def remove(self, rows: Rows) -> bool:
        """Take back rows without residue. After False, the state must be rebuilt."""
        return False

    def could_hold(self, count: int) -> bool:
        """Tell whether this loaded state can have come from `count` rows."""
        return True


S = TypeVar("S", bound=State)


@dataclass(frozen=True)
class Spec(ABC, Generic[S]):
    """The declaration of a statistic. Metrics that declare equal specs share one state."""

    kind: ClassVar[str]  # its name in saved states

    @property
    @abstractmethod
    def needs(self) -> frozenset[Need]:
        """The arguments that `read` uses."""

    @property
    def parts(self) -> Sequence["Spec[Any]"]:
        """The specs inside this one."""
        return ()

    @property
    def meanings(self) -> list[ScoreMeaning]:
        """What `read` takes predicted labels or scores to stand for."""
        return [meaning for part in self.parts for meaning in part.meanings]

    @property
    def models(self) -> tuple[str, ...]:
        """The models whose predictions `read` takes side by side, if there are several."""
        return tuple(dict.fromkeys(model for part in self.parts for model in part.models))

    @property
    def is_ordered(self) -> bool:
        """Whether the state depends on the order of rows, so that shards cannot merge."""
        return any(part.is_ordered for part in self.parts)

    @property
    def is_limited(self) -> bool:
        """Whether `check_merge` can refuse."""
        return any(part.is_limited for part in self.parts)

    @property
    def checks_arguments_apart(self) -> bool:
        """Whether a value that `read` accepted once is accepted beside any other arguments.

        Otherwise it has to read each call before the rows may wait in a lane.
        """
        return all(part.checks_arguments_apart for part in self.parts)

    @property
    def vetted_arguments(self) -> frozenset[str] | None:
        """The arguments in which `read` or `add` is sure to refuse a NaN or an infinity.

        None, the default, says that the spec must never meet one.
        """
        return None

    @property
    def takes_any_label(self) -> bool:
        """Whether `read`, having accepted one integer label, accepts every other."""
        return bool(self.parts) and all(part.takes_any_label for part in self.parts)

    @property
    def takes_whole_weights(self) -> bool:
        """Whether `read` refuses a fractional weight."""
        return any(part.takes_whole_weights for part in self.parts)

    def safe_range(self, argument: str) -> Range:
        """Return numbers that `read` always accepts for an argument that is no label."""
        return overlap(part.safe_range(argument) for part in self.parts)

    @abstractmethod
    def read(self, batch: Batch) -> Rows:
        """Check at least one row, and return what the state needs of each."""

    @abstractmethod
    def empty(self) -> S:
        """Return the state of no rows."""

    @abstractmethod
    def load(self, tree: Tree, form: Form) -> S:
        """Rebuild a dumped state, checking everything that kernels and formulas rely on."""

    def copy(self, state: S) -> S:
        """Return an independent state with the same rows."""
        duplicate = self.empty()
        duplicate.merge(state)
        return duplicate

    def add_segments(self, states: Sequence[S], rows: Rows, bounds: Ints) -> None:
        """Add the rows between consecutive bounds, at least one, to each state in turn."""
        for state, (start, stop) in zip(states, pairwise(bounds.tolist()), strict=True):
            state.add(take(rows, slice(start, stop)))
