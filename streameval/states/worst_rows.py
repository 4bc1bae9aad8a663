"""The rows with the largest loss, in an order that does not depend on how they came."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from streameval.arrays import Mask
from streameval.inputs.batch import Batch, outputs, weights
from streameval.inputs.form import Form
from streameval.inputs.groups import Keys, group_keys
from streameval.inputs.labels import Labels, true_labels
from streameval.inputs.needs import Need
from streameval.inputs.scores import ScoreMeaning
from streameval.states.base import Range, Rows, Spec, State
from streameval.states.journal import remember
from streameval.states.sums.terms import OutputMean, Term, term_values
from streameval.storage import fields
from streameval.storage.fields import Tree

Row: TypeAlias = tuple[float, Any, Any, Any]  # the loss, the id, the truth and the prediction


def _plain(value: Any) -> Any:
    """Return a value as it will be after saving and loading."""
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    if isinstance(value, float):
        return value + 0.0
    return value if value is None or isinstance(value, int | str) else str(value)


def _place(value: Any) -> Any:
    """Order values of any kinds: numbers, then text, then tuples, then None."""
    if isinstance(value, tuple):
        return 2, tuple(map(_place, value))
    return (3, 0) if value is None else (int(isinstance(value, str)), value)


def _rank(row: Row) -> Any:
    return -row[0], _place(row[1:])


def _items(values: Any) -> list[Any]:
    if not isinstance(values, Labels):
        return list(values.tolist())
    codes: list[int] = values.codes.tolist()
    return codes if values.names is None else [values.names[code] for code in codes]


def _are_lowest(ids: Keys, among: Mask, count: int) -> Mask:
    """Mark the rows with one of the lowest few ids that some rows have."""
    codes = np.flatnonzero(np.bincount(ids.codes[among])).tolist()
    names = [ids.choices[code] for code in codes]
    # Numbers and text are in their own order, which is many times quicker to compare.
    if {*map(type, names)} not in ({int}, {str}):
        names = [_place(_plain(name)) for name in names]
    last = heapq.nsmallest(count, {*names})[-1]
    return np.isin(ids.codes, [c for c, name in zip(codes, names, strict=True) if name <= last])


class Worst(State):
    """At most `size` distinct rows, worst first. The list is replaced, never changed."""

    __slots__ = ("rows", "size")

    def __init__(self, size: int) -> None:
        self.size = size
        self.rows: list[Row] = []

    def _take(self, rows: Iterable[Row]) -> None:
        remember(self)
        self.rows = heapq.nsmallest(self.size, {*self.rows, *rows}, key=_rank)

    def add(self, rows: Rows) -> None:
        losses, ids, truth, predicted, weight = rows
        waiting = np.arange(len(losses)) if weight is None else np.flatnonzero(weight)
        step = self.size
        while True:  # repeated rows count once, so the highest few may not fill the list
            if len(self.rows) == self.size:
                waiting = waiting[losses[waiting] >= self.rows[-1][0]]
            if not len(waiting):
                return
            own = losses[waiting]
            are_high = own >= np.partition(own, -min(step, len(own)))[-min(step, len(own))]
            chosen, waiting, step = waiting[are_high], waiting[~are_high], 2 * step
            if len(chosen) > step:  # ties, of which only the lowest ids can stay
                is_tied = losses[chosen] == losses[chosen].min()
                chosen = chosen[~is_tied | _are_lowest(ids[chosen], is_tied, self.size)]
            names = [ids.choices[code] for code in ids.codes[chosen].tolist()]
            parts = losses[chosen].tolist(), names, _items(truth[chosen]), _items(predicted[chosen])
            self._take(map(_plain, zip(*parts, strict=True)))

    def merge(self, other: Self) -> None:
        self._take(other.rows)

    def dump(self) -> Tree:
        return {"rows": self.rows}

    def could_hold(self, count: int) -> bool:
        return len(self.rows) <= count


def _is_saved_value(value: Any, depth: int = 0) -> bool:
    if type(value) is list:
        return not depth and all(_is_saved_value(part, 1) for part in value)
    return (
        value is None
        or type(value) in (int, str)
        or (type(value) is float and math.isfinite(value))
    )


@dataclass(frozen=True)
class LargestLosses(Spec[Worst]):
    """The rows with the largest term: a regression's error, or the surprise of a forecast."""

    kind = "worst_rows"
    size: int
    term: Term

    @property
    def needs(self) -> frozenset[Need]:
        return self.term.needs | {Need.ID}

    @property
    def meanings(self) -> list[ScoreMeaning]:
        return self.term.meanings

    @property
    def checks_arguments_apart(self) -> bool:
        return self.term.checks_arguments_apart

    def safe_range(self, argument: str) -> Range:
        return self.term.safe_range(argument)

    def read(self, batch: Batch) -> Rows:
        losses = term_values(batch, OutputMean(self.term))
        if Need.TRUE_VALUES in self.needs:
            shown: Rows = outputs(batch, "y_true"), outputs(batch, "y_pred")
        else:
            shown = true_labels(batch), np.exp(-losses)
        return losses, group_keys(batch, "id"), *shown, weights(batch)

    def empty(self) -> Worst:
        return Worst(self.size)

    def load(self, tree: Tree, form: Form) -> Worst:
        saved, state = fields.field(tree, "rows", list), self.empty()
        for row in saved:
            is_row = type(row) is list and len(row) == 4 and type(row[0]) is float
            fields.require(is_row and all(map(_is_saved_value, row)), "a worst row is malformed")
        state._take(map(_plain, saved))
        fields.require(state.rows == list(map(_plain, saved)), "the worst rows are out of order")
        return state
