"""The readings of a source that a search makes. Each is an accumulator, so any source serves."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np

from streameval.accumulator import Accumulator
from streameval.arrays import Floats, Ints, Mask
from streameval.configuration import KINDS
from streameval.inputs.batch import Batch, weights
from streameval.inputs.column import Column
from streameval.inputs.form import Form
from streameval.inputs.needs import Need
from streameval.inputs.screening import missing_values
from streameval.inputs.units import unit_hashes
from streameval.kernels.segments import EXCESS, LANES, ROWS, tally
from streameval.sources.segments.axes import Axis, Profile
from streameval.sources.segments.effects import Effect, OfRanking, row_weights
from streameval.sources.segments.subject import Subject
from streameval.states.base import Rows, S, Spec, State, take
from streameval.states.bundle import Bundle
from streameval.storage.fields import Tree

UNIT_BUCKETS = 64
_EFFECT_BITS = 16  # of a float, which name its bin: the sign, the exponent and four more

# A segment: for one axis or two, the axis's position and that of a condition on it.
Block: TypeAlias = tuple[tuple[int, int], ...]


@dataclass(frozen=True, eq=False)
class _Reading(Spec[S]):
    """Reads the subject's arguments, and the columns to search as the parts of a group key."""

    kind = "search"
    subject: Subject

    @property
    def needs(self) -> frozenset[Need]:
        units = [Need.UNIT] * self.subject.has_units
        return self.subject.given._layout.needs | {Need.GROUP, Need.TRAITS, *units}

    @property
    def parts(self) -> Sequence[Spec[Any]]:
        return (self.subject.given._layout,)

    def _bundles(self, trees: list[Tree], form: Form) -> list[Bundle]:
        return [self.subject.metric._layout.load(tree, form) for tree in trees]


class Pass(Accumulator[Any]):
    """Carries one spec through `evaluate`. It never outlives a search, so nothing is journaled."""

    def __init__(self, spec: _Reading[Any]) -> None:
        self._spec = spec
        self._declare([spec], spec.subject.given._options)

    def _compute(self, states: Bundle) -> Any:
        return states[self._spec]

    def _count(self, states: Bundle) -> int:
        return sum(map(self._spec.subject.count, states[self._spec].parts))

    def _config(self) -> dict[str, Any]:
        return {}

    def _signature(self) -> str:
        return "Pass()"

    def __reduce__(self) -> tuple[Any, ...]:
        return Pass, (self._spec,)  # only empty ones travel as objects


del KINDS[Pass._kind]  # its loaders trust their own workers, so no file may name it


@dataclass
class _Parts(State):
    """Each model's states, for each of some parts of the rows."""

    parts: list[list[Bundle]]

    def _add_to(self, part: int, rows: Rows) -> None:
        for states, own in zip(self.parts[part], rows, strict=True):
            states.add(own)

    def merge(self, other: Self) -> None:
        for mine, theirs in zip(self.parts, other.parts, strict=True):
            for states, addition in zip(mine, theirs, strict=True):
                states.merge(addition)

    def dump(self) -> Tree:
        return {"parts": [[states.dump() for states in part] for part in self.parts]}


@dataclass
class Surveyed(_Parts):
    """The metric over all rows, each column's profile, and the largest weight."""

    profiles: list[Profile]
    heaviest: float = 0.0

    def add(self, rows: Rows) -> None:
        own, columns, weight = rows
        self._add_to(0, own)
        for profile, column in zip(self.profiles, columns, strict=True):
            profile.add(column)
        self.heaviest = max(self.heaviest, 1.0 if weight is None else float(weight.max()))

    def merge(self, other: Self) -> None:
        super().merge(other)
        for profile, addition in zip(self.profiles, other.profiles, strict=True):
            profile.merge(addition)
        self.heaviest = max(self.heaviest, other.heaviest)

    def dump(self) -> Tree:
        profiles = [profile.dump() for profile in self.profiles]
        return super().dump() | {"profiles": profiles, "heaviest": self.heaviest}


@dataclass(frozen=True, eq=False)
class Survey(_Reading[Surveyed]):
    """The first reading."""

    width: int

    def read(self, batch: Batch) -> Rows:
        columns = tuple(batch.columns[f"group:{place}"] for place in range(self.width))
        for place, column in enumerate(columns):
            if not (missing_values(column[:1]).all() and missing_values(column).all()):
                batch.settle(f"group:{place}", column.kind)
        return self.subject.read(batch), columns, weights(batch)

    def empty(self) -> Surveyed:
        return Surveyed([self.subject.empty()], [Profile() for _ in range(self.width)])

    def load(self, tree: Tree, form: Form) -> Surveyed:
        profiles = list(map(Profile.load, tree["profiles"]))
        return Surveyed([self._bundles(tree["parts"][0], form)], profiles, tree["heaviest"])


class Plan:
    """A table of cells for each axis and each pair of axes, and what a row adds to its cells.

    Attributes
    ----------
    tables : ndarray of shape (n, 4)
        As the kernel takes them. A table of one axis has -1 for its second.
    """

    def __init__(
        self, subject: Subject, axes: Sequence[Axis], effects: Sequence[Effect], heaviest: float
    ) -> None:
        self.subject, self.axes, self.effects, self._heaviest = subject, axes, effects, heaviest
        first = effects[0]
        is_alone = not (subject.models or subject.has_units)
        self.ranking = (
            first if is_alone and isinstance(first, OfRanking) and first.is_binary else None
        )
        self.layers = UNIT_BUCKETS if subject.has_units else 2 if self.ranking else 1
        # How much worse the new model is than the old over all rows.
        self.gap = effects[1].loss - first.loss if subject.models else math.nan
        places, sizes = range(len(axes)), [*(axis.size for axis in axes), 1]
        pairs = [*((place, -1) for place in places), *itertools.combinations(places, 2)]
        starts = np.cumsum([0, *(sizes[a] * sizes[b] for a, b in pairs)]).tolist()
        self.tables = np.array(
            [(a, b, sizes[b], at) for (a, b), at in zip(pairs, starts, strict=False)]
        )
        self.cells: int = starts[-1]

    def lanes(self, batch: Batch) -> tuple[Floats, Ints]:
        """Return what each row adds, of shape (4, n), and its layer."""
        weight, lanes = row_weights(batch, self._heaviest), np.empty((LANES, batch.size))
        if self.ranking:
            scores, classes = self.ranking.normal_scores(batch)
            lanes[0], lanes[1] = weight * weight, weight
            np.multiply(np.multiply(weight, scores, out=lanes[2]), scores, out=lanes[3])
            return lanes, classes
        *old, (effect, exposure) = self.subject.each(batch, [each.of for each in self.effects])
        if old:
            effect, exposure = effect - old[0][0], (exposure + old[0][1]) / 2
        lanes[1] = weight * exposure
        lanes[0] = lanes[1] > 0
        np.square(np.multiply(weight, effect, out=lanes[2]), out=lanes[3])
        if self.subject.has_units:
            return lanes, unit_hashes(batch) % UNIT_BUCKETS
        return lanes, np.zeros(batch.size, np.int64)

    def codes(self, columns: Sequence[Column]) -> Any:
        """Return each axis's codes, and after them the zeros of no axis."""
        codes = np.zeros((len(columns) + 1, len(columns[0])), np.uint16)
        for axis, column, out in zip(self.axes, columns, codes, strict=False):
            axis.code(column, out)
        return codes

    def members(self, block: Block, columns: Sequence[Column]) -> Mask:
        """Mark the rows of a block."""
        marks = (self.axes[place].meets(columns[place], condition) for place, condition in block)
        return functools.reduce(np.logical_and, marks)


@dataclass
class Tallied(_Parts):
    """The tables of the tallied rows, and in bins of their effects, the rows and their sum.

    The parts are the block's new rows, the rows of no block, and the rows of earlier blocks that
    are in this one and that are not.
    """

    plan: Plan
    cells: Floats
    effects: Floats = field(default_factory=lambda: np.zeros((2, 2**_EFFECT_BITS)))

    def add(self, rows: Rows) -> None:
        parts, tallied = rows
        for place, own in parts:
            self._add_to(place, own)
        if tallied:
            codes, lanes, layer = tallied
            tally(self.cells, self.plan.tables, codes, layer, self.plan.layers, lanes)
            keys = (lanes[EXCESS].view(np.uint64) >> np.uint64(64 - _EFFECT_BITS)).view(np.int64)
            for sums, lane in zip(self.effects, (ROWS, EXCESS), strict=True):
                sums += np.bincount(keys, lanes[lane], len(sums))

    def merge(self, other: Self) -> None:
        super().merge(other)
        self.cells += other.cells
        self.effects += other.effects

    def dump(self) -> Tree:
        return super().dump() | {"cells": self.cells, "effects": self.effects}


@dataclass(frozen=True, eq=False)
class Tally(_Reading[Tallied]):
    """A later reading: of all rows, or else of those that the last block adds to the others."""

    plan: Plan
    blocks: tuple[Block, ...] = ()

    def read(self, batch: Batch) -> Rows:
        plan, parts = self.plan, []
        columns = [batch.columns[f"group:{place}"] for place in range(len(plan.axes))]
        if not self.blocks:
            return [(1, self.subject.read(batch))], (plan.codes(columns), *plan.lanes(batch))
        *earlier, inside = (plan.members(block, columns) for block in self.blocks)
        known = np.any(earlier, axis=0) if earlier else np.zeros(batch.size, bool)
        rows = self.subject.read(batch)
        places = [np.flatnonzero(a & b) for a in (~known, known) for b in (inside, ~inside)]
        parts = [(part, take(rows, own)) for part, own in enumerate(places) if len(own)]
        if not len(new := places[0]):
            return parts, None
        return parts, (plan.codes([column[new] for column in columns]), *plan.lanes(batch[new]))

    def empty(self) -> Tallied:
        cells = np.zeros((self.plan.cells * self.plan.layers, LANES))
        return Tallied([self.subject.empty() for _ in range(4)], self.plan, cells)

    def load(self, tree: Tree, form: Form) -> Tallied:
        parts = [self._bundles(part, form) for part in tree["parts"]]
        cells, effects = (tree[name].astype(np.float64) for name in ("cells", "effects"))
        return Tallied(parts, self.plan, cells, effects)
