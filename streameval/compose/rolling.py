"""A metric over exactly the last rows."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from streameval.accumulator import A, T
from streameval.compose.group_by import without_group_limits
from streameval.compose.recent_rows import Columns, RecentRows, load_column
from streameval.compose.wrapper import Wrapper, WrapperSpec, Wraps, refuse_window, template_of
from streameval.inputs import parameters
from streameval.inputs.arguments import select_arguments
from streameval.inputs.batch import Batch
from streameval.inputs.candidates import with_own_lengths
from streameval.inputs.column import Column
from streameval.inputs.form import Form, without_notes
from streameval.inputs.mappings import with_own_keys
from streameval.inputs.models import column_of
from streameval.inputs.needs import ARGUMENTS, PREDICTION, Need, RowOptions, argument_of, is_key
from streameval.inputs.screening import missing_values, screen
from streameval.messages import remedy
from streameval.states.base import Rows, State, take
from streameval.states.bundle import Bundle, Layout
from streameval.states.journal import atomically, remember
from streameval.states.stand_ins import RowColumns, StandIn, Step, stand_in
from streameval.storage import fields
from streameval.storage.fields import Tree

MAX_SIZE = 10**9
_WRONG_COLUMNS = "the rows have the wrong columns"


class LastRows(State):
    """The last rows, and their states. A state that cannot subtract is rebuilt when read."""

    __slots__ = ("_bundle", "_rows", "_size", "_stale")

    def __init__(self, layout: Layout, size: int) -> None:
        self._size = size
        self._rows = RecentRows()
        self._bundle = layout.empty()
        self._stale: set[int] = set()

    @property
    def count(self) -> int:
        """The number of rows in the window."""
        return self._rows.count

    def states(self) -> Bundle:
        """Return the states of the rows in the window."""
        if self._stale:
            atomically(self._rebuild)
        return self._bundle

    def pieces(self) -> Iterable[Columns]:
        """Return the rows in the window, oldest first. A later change leaves them as they are."""
        return self._rows.pieces

    def _rebuild(self) -> None:
        layout, states = self._bundle.layout, list(self._bundle.states)
        for position in self._stale:
            states[position] = layout.specs[position].empty()
        for batch in self._rows.batches():
            for position in self._stale:
                states[position].add(layout.specs[position].read(batch))
        remember(self)
        self._bundle, self._stale = Bundle(layout, states), set()

    def add(self, rows: Rows) -> None:
        remember(self)
        self._rows, self._stale = self._rows.copy(), set(self._stale)
        if rows[0].size >= self._size:
            rows = take(rows, slice(-self._size, None))
            self._rows, self._bundle, self._stale = RecentRows(), self._bundle.layout.empty(), set()
        for position, (state, part) in enumerate(zip(self._bundle.states, rows[1], strict=True)):
            if position not in self._stale:
                state.add(part)
        for alike in with_own_lengths(rows[0].columns):
            for run in with_own_keys(alike):
                self._rows.append(run)
        pairs = list(enumerate(zip(self._bundle.layout.specs, self._bundle.states, strict=True)))
        for leaving in self._rows.trim(self._size):
            for position, (spec, state) in pairs:
                if position not in self._stale and not state.remove(spec.read(leaving)):
                    self._stale.add(position)

    def merge(self, other: Self) -> None:
        """Append the other's rows. This serves copies and drafts, whose order is known."""
        if not self.count:
            remember(self)
            self._rows = other._rows
            self._bundle, self._stale = self._bundle.layout.copy(other._bundle), set(other._stale)
            return
        for batch in other._rows.batches():
            self.add((batch, self._bundle.layout.read(batch)))

    def dump(self) -> Tree:
        return {"runs": self._rows.dump()}


@dataclass(frozen=True)
class OverLastRows(WrapperSpec[LastRows]):
    """The inner layout, over the last `size` rows."""

    kind = "rolling"
    size: int

    @property
    def needs(self) -> frozenset[Need]:
        return self.inner.needs

    @property
    def is_ordered(self) -> bool:
        return True

    @property
    def is_limited(self) -> bool:
        return False  # the size already bounds the number of groups

    def _used(self, columns: Columns) -> Columns:
        """Leave out what only other members of a suite read."""
        needs = self.needs
        used = {name: column for name, column in columns.items() if needs & argument_of(name).needs}
        if _arguments(used).keys() >= {"y_pred", "y_score"} and not (
            Need.SCORES in needs and needs & PREDICTION
        ):
            unread = "y_pred" if Need.SCORES in needs else "y_score"
            used = {name: column for name, column in used.items() if not name.startswith(unread)}
        return dict(sorted(used.items(), key=lambda item: (len(item[0]), item[0])))

    def read(self, batch: Batch) -> Rows:
        columns = self._used(batch.columns)
        for name, column in columns.items():
            # Saving would round such keys, and so join their groups.
            if is_key(name) and column.values.dtype == np.uint64:
                large = (column.values >= 2**63) & ~missing_values(column)
                if large.any():
                    problem = "Rolling keeps keys in 64 signed bits" + remedy("pass strings")
                    batch.refuse(name, large, problem)
        return Batch(columns, {}), self.inner.read(batch)

    def empty(self) -> LastRows:
        return LastRows(self.inner, self.size)

    def load(self, tree: Tree, form: Form) -> LastRows:
        """Feed the saved rows again, through the checks that any input passes."""
        state = self.empty()
        for run in fields.field(tree, "runs", list):
            fields.require(type(run) is dict and run, "a run of rows is malformed")
            fields.require(_arguments(run).keys() <= ARGUMENTS.keys(), _WRONG_COLUMNS)
            columns = self._used({name: load_column(column) for name, column in run.items()})
            self._check_shapes(columns, len(run))
            batch = Batch(columns, dict(form))
            fields.require(
                0 < batch.size <= self.size - state.count, "the window has too many rows"
            )
            rows = self.read(screen(batch, RowOptions(), self.needs))
            fields.require(
                without_notes(batch.form) == without_notes(form),
                "the rows are not of the saved form",
            )
            state.add(rows)
        return state

    def _check_shapes(self, columns: Columns, saved: int) -> None:
        arguments = _arguments(columns)
        complete = select_arguments(arguments, self.needs) == arguments
        named = all(
            names == [name]
            or {*names} == {column_of(name, model) for model in self.models}
            or (is_key(name) and names == [f"{name}:{n}" for n in range(len(names))])
            for name, names in arguments.items()
        )
        fields.require(len(columns) == saved and complete and named, _WRONG_COLUMNS)
        fields.require(len(set(map(len, columns.values()))) == 1, "the columns differ in length")
        for name, column in columns.items():
            is_single = argument_of(name).is_per_example
            fields.require(column.values.ndim == 1 or not is_single, "a column has the wrong shape")
            fields.require(
                column.keys is None or argument_of(name).has_classes, "a column has keys"
            )


def _arguments(columns: Iterable[str]) -> dict[str, list[str]]:
    """Return the names of each argument's columns."""
    found: dict[str, list[str]] = {}
    for column in columns:
        found.setdefault(column.partition(":")[0], []).append(column)
    return found


class _LiveWindow:
    """Stands in for `LastRows`. Rows leave in the order of its pieces, and then as they came."""

    def __init__(self, spec: OverLastRows, state: LastRows) -> None:
        self._states, self._stepper = stand_in(spec.inner, state.states())
        self._pieces = iter(state.pieces())
        self._size, self.count = spec.size, state.count

    def states(self) -> Any:
        return self._states

    def stepper(self, columns: RowColumns) -> list[Step]:
        steps = self._stepper(columns)

        def oldest_first() -> Iterator[tuple[list[Step], int]]:
            for piece in self._pieces:
                own = self._stepper({name: _widened(column) for name, column in piece.items()})
                yield from zip(itertools.repeat(own), range(len(next(iter(piece.values())))))
            yield from zip(itertools.repeat(steps), itertools.count())

        leaving = oldest_first()

        def let_one_go(_row: int, _sign: int) -> None:
            if self.count < self._size:
                self.count += 1
                return
            own, oldest = next(leaving)
            for step in own:
                step(oldest, -1)

        return [*steps, let_one_go]


def _widened(column: Column) -> Column:
    wide = np.float64 if column.values.dtype.kind in "fu" else np.int64
    return column.rearranged(lambda values: np.ascontiguousarray(values, wide))


@stand_in.register
def _live_window(spec: OverLastRows, state: LastRows) -> StandIn:
    window = _LiveWindow(spec, state)
    return StandIn(window, window.stepper)


class Rolling(Wrapper[A, Any]):
    """A metric over exactly the last `size` rows, with no residue from those that have left.

    It keeps those rows. Sums and tables subtract the rows that leave; other states are
    recomputed when read. It cannot merge, because shards share no order.

    Parameters
    ----------
    metric : Accumulator
        Any metric, suite or `GroupBy`, with no window inside. Only its configuration is taken.
    size : int
        The number of rows. Rows that are left out do not count.

    Examples
    --------
    >>> Rolling(MSE(), size=3).update([1e9, 1, 1, 1], [0, 0, 0, 0]).result()
    1.0
    """

    _division = "recent"

    def __init__(self, metric: A, size: int) -> None:
        self._inner = template_of(metric, "Rolling")
        refuse_window(self._inner, "Rolling")
        self._spec = OverLastRows(
            without_group_limits(self._inner._layout), parameters.integer("size", size, 1, MAX_SIZE)
        )
        self._declare([self._spec], self._inner._options)

    @property
    def size(self) -> int:
        """The most rows that the window holds."""
        return self._spec.size

    if TYPE_CHECKING:

        def result(self: Wraps[T]) -> T: ...

    def snapshot(self) -> A:
        """Return the wrapped accumulator, filled with the window's rows and free to merge."""
        layout = self._inner._layout
        return self._read(lambda states: self._filled(layout.copy(states[self._spec].states())))

    def _gather(self, states: Bundle, read: Callable[[Any, Bundle], Any]) -> Any:
        return self._inner._gather(states[self._spec].states(), read)

    def _reader(self, states: Bundle) -> Callable[[], Any]:
        return self._inner._reader(states[self._spec].states())

    def _count(self, states: Bundle) -> int:
        return states[self._spec].count

    def _pieces(self, states: Bundle) -> list[Bundle]:
        return [states[self._spec].states()]

    def _config(self) -> dict[str, Any]:
        return {"metric": self._inner, "size": self.size}
