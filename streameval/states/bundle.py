"""Several statistics over the same rows, held as one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from streameval.arrays import Ints
from streameval.errors import StreamEvalError
from streameval.inputs.batch import Batch
from streameval.inputs.form import Form
from streameval.inputs.needs import Need
from streameval.inputs.scores import ScoreMeaning
from streameval.states.base import Rows, S, Spec, State, vetted_together
from streameval.states.tally import ROWS
from streameval.storage import fields
from streameval.storage.fields import Tree


class Bundle(State):
    """One state for each spec of a layout."""

    __slots__ = ("layout", "states")

    def __init__(self, layout: "Layout", states: list[Any]) -> None:
        self.layout = layout
        self.states = states

    def __getitem__(self, spec: Spec[S]) -> S:
        state: S = self.states[self.layout.positions[spec]]
        return state

    def select(self, layout: "Layout") -> "Bundle":
        """Return a bundle of some of these same states, not of copies."""
        return (
            self if layout is self.layout else Bundle(layout, [self[spec] for spec in layout.specs])
        )

    def add(self, rows: Rows) -> None:
        for state, part in zip(self.states, rows, strict=True):
            state.add(part)

    def check_merge(self, other: Self, error: type[StreamEvalError]) -> None:
        for state, addition in zip(self.states, other.states, strict=True):
            state.check_merge(addition, error)

    def room(self) -> int:
        return int(min(state.room() for state in self.states))

    def merge(self, other: Self) -> None:
        for state, addition in zip(self.states, other.states, strict=True):
            state.merge(addition)

    def dump(self) -> Tree:
        pairs = zip(self.layout.specs, self.states, strict=True)
        return {"states": [{"kind": spec.kind, **state.dump()} for spec, state in pairs]}

    def could_hold(self, count: int) -> bool:
        return all(state.could_hold(count) for state in self.states)


@dataclass(frozen=True)
class Layout(Spec[Bundle]):
    """Distinct specs, in the order in which they are saved."""

    kind = "bundle"
    specs: tuple[Spec[Any], ...]

    @staticmethod
    def of(specs: Iterable[Spec[Any]]) -> "Layout":
        """Keep the first of equal specs."""
        return Layout(tuple(dict.fromkeys(specs)))

    @cached_property
    def positions(self) -> dict[Spec[Any], int]:
        """Where each spec's state is in a bundle."""
        return {spec: position for position, spec in enumerate(self.specs)}

    @cached_property
    def needs(self) -> frozenset[Need]:
        return frozenset().union(*(spec.needs for spec in self.specs))

    @property
    def parts(self) -> Sequence[Spec[Any]]:
        return self.specs

    @cached_property
    def meanings(self) -> list[ScoreMeaning]:
        return super().meanings

    @cached_property
    def models(self) -> tuple[str, ...]:
        return super().models

    @cached_property
    def is_ordered(self) -> bool:
        return super().is_ordered

    @cached_property
    def is_limited(self) -> bool:
        return super().is_limited

    @cached_property
    def vetted_arguments(self) -> frozenset[str] | None:
        return vetted_together(spec.vetted_arguments for spec in self.specs)

    def read(self, batch: Batch) -> Rows:
        return tuple([spec.read(batch) for spec in self.specs])

    def empty(self) -> Bundle:
        return Bundle(self, [spec.empty() for spec in self.specs])

    def copy(self, state: Bundle) -> Bundle:
        pairs = zip(self.specs, state.select(self).states, strict=True)
        return Bundle(self, [spec.copy(part) for spec, part in pairs])

    def merged(self, bundles: Iterable[Bundle]) -> Bundle:
        """Return new states with the rows of bundles that each hold these specs."""
        total = self.empty()
        for bundle in bundles:
            total.merge(bundle.select(self))
        return total

    def load(self, tree: Tree, form: Form) -> Bundle:
        trees = fields.field(tree, "states", list)
        kinds = [fields.field(part, "kind", str) for part in trees]
        fields.require(
            kinds == [spec.kind for spec in self.specs], "these are another metric's states"
        )
        bundle = Bundle(
            self, [spec.load(part, form) for spec, part in zip(self.specs, trees, strict=True)]
        )
        if ROWS in self.positions:
            fields.require(bundle.could_hold(bundle[ROWS].count), "the row counts disagree")
        return bundle

    def add_segments(self, states: Sequence[Bundle], rows: Rows, bounds: Ints) -> None:
        for position, (spec, part) in enumerate(zip(self.specs, rows, strict=True)):
            spec.add_segments([bundle.states[position] for bundle in states], part, bounds)
