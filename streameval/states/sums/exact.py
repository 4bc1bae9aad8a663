"""Exact weighted sums of per-row terms and of their products."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import numpy as np

from streameval.arrays import NO_FLOATS, Array, Floats, Ints
from streameval.errors import InputError
from streameval.inputs.batch import Batch, weights
from streameval.inputs.form import Form
from streameval.inputs.needs import Need
from streameval.inputs.scores import ScoreMeaning
from streameval.kernels import exact
from streameval.kernels.tiles import by_column
from streameval.states.base import Range, Rows, Spec, State, overlap, vetted_together
from streameval.states.journal import remember
from streameval.states.sums.terms import Term, Value, term_values
from streameval.storage import fields
from streameval.storage.fields import Tree

_HEX = re.compile(rf"-?[0-9a-f]{{1,{8 * exact.DIGITS}}}")


def sum_products(
    operation: int, a: Floats, b: Floats | None, factors: Sequence[Floats], bounds: Ints
) -> list[tuple[list[int], int]]:
    """Sum operation(a, b) times the factors exactly, by segment and by column of `a`.

    Returns for each segment its columns' integers, and the power of two that scales them.
    """
    size, width = len(a), a.size // len(a)
    operands = [a, a if b is None else b, *factors]
    if a.ndim > 1:
        distinct = {id(part): part for part in operands}
        turned = {
            key: np.tile(part, width) if part.ndim == 1 else by_column(part).ravel("F")
            for key, part in distinct.items()
        }
        operands = [turned[id(part)] for part in operands]
        bounds = np.append(np.add.outer(size * np.arange(width), bounds[:-1]), size * width)
    if len(factors) > exact.MAX_FACTORS or any(part.size != a.size for part in operands):
        raise ValueError("the factors of a sum must be few and of one shape")
    padded = (*operands[2:], *[NO_FLOATS] * (exact.MAX_FACTORS - len(factors)))
    product = operation, operands[0], operands[1], padded, len(factors)
    digits, spans, blocks = exact.sum_segments(*product, bounds)
    sums = _decoded(digits, spans)
    if len(blocks):
        extremes = _decoded(*exact.sum_extreme_blocks(*product, blocks))
        if not extremes:
            raise InputError("a value is not finite")
        for segment, extreme in zip(blocks[:, 0].tolist(), extremes, strict=True):
            values, exponent = on_one_scale([sums[segment], extreme])
            sums[segment] = sum(values), exponent
    if width == 1:
        return [([value], exponent) for value, exponent in sums]
    segments = len(sums) // width
    return [on_one_scale(sums[segment::segments]) for segment in range(segments)]


def _turned(batch: Batch, table: Floats) -> Floats:
    """Part a table's outputs once, for all the sums of a batch that read it."""
    key = _turned, id(table)
    if key not in batch.memo:
        batch.memo[key] = by_column(table), table  # held, so that no other array gets its id
    turned: Floats = batch.memo[key][0]
    return turned


def _decoded(digits: Array, spans: Ints) -> list[tuple[int, int]]:
    raw, start, sums = digits.astype("<u4", copy=False).tobytes(), 0, []
    for end, exponent in spans.tolist():
        sums.append((int.from_bytes(raw[4 * start : 4 * end], "little", signed=True), exponent))
        start = end
    return sums


def on_one_scale(sums: list[tuple[int, int]]) -> tuple[list[int], int]:
    """Turn (integer, exponent) pairs into integers with one exponent."""
    lowest = min(exponent for _, exponent in sums)
    return [value << (exponent - lowest) for value, exponent in sums], lowest


class ExactSums(State):
    """One sum for each output: `values` times 2**exponent. No rows means no values."""

    __slots__ = ("exponent", "operation", "values")

    def __init__(self, operation: int = exact.PLAIN) -> None:
        self.operation = operation
        self.values: list[int] = []
        self.exponent = 0

    def totals(self) -> list[Fraction]:
        """Return the sums."""
        if self.exponent >= 0:
            return [Fraction(value << self.exponent) for value in self.values]
        return [Fraction(value, 1 << -self.exponent) for value in self.values]

    def add_scaled(self, values: list[int], exponent: int) -> None:
        """Add `values` times 2**exponent. The list is kept and never changed."""
        remember(self)
        if not self.values:
            self.values, self.exponent = values, exponent
        elif len(values) == 1 and exponent >= self.exponent:  # the usual case, once for each group
            self.values = [self.values[0] + (values[0] << (exponent - self.exponent))]
        elif values:
            lowest = min(exponent, self.exponent)
            old_shift, new_shift = self.exponent - lowest, exponent - lowest
            pairs = zip(self.values, values, strict=True)
            self.values = [(old << old_shift) + (new << new_shift) for old, new in pairs]
            self.exponent = lowest

    def _sum(self, rows: Rows) -> tuple[list[int], int]:
        size, a, b, *factors = rows
        if a is None:
            return [size], 0
        return sum_products(self.operation, a, b, factors, np.array([0, size]))[0]

    def add(self, rows: Rows) -> None:
        self.add_scaled(*self._sum(rows))

    def remove(self, rows: Rows) -> bool:
        values, exponent = self._sum(rows)
        self.add_scaled([-value for value in values], exponent)
        return True

    def merge(self, other: Self) -> None:
        self.add_scaled(other.values, other.exponent)

    def dump(self) -> Tree:
        zeros = [(value & -value).bit_length() - 1 for value in self.values if value]
        shift = min(zeros, default=0)
        return {
            "values": [f"{value >> shift:x}" for value in self.values],
            "exponent": self.exponent + shift if zeros else 0,
        }

    def restore(self, tree: Tree, width: int | str | None) -> None:
        """Take the values of a dumped state of `width` sums."""
        texts = fields.field(tree, "values", list)
        fields.require(
            all(type(text) is str and _HEX.fullmatch(text) for text in texts), "a sum is no number"
        )
        fields.require(len(texts) in (0, width), "a sum has the wrong number of outputs")
        self.values = [int(text, 16) for text in texts]
        self.exponent = fields.integer(
            tree, "exponent", exact.LOWEST_EXPONENT, -exact.LOWEST_EXPONENT
        )

    def could_hold(self, count: int) -> bool:
        return bool(count) == bool(self.values)


@dataclass(frozen=True)
class Sum(Spec[ExactSums]):
    """The sum over rows of the weight times the product of up to four terms.

    The terms have one width, or all but the first have the width 1.
    """

    kind = "sums"
    terms: tuple[Term, ...]

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset().union(*(term.needs for term in self.terms))

    @property
    def checks_arguments_apart(self) -> bool:
        return all(term.checks_arguments_apart for term in self.terms)

    @property
    def vetted_arguments(self) -> frozenset[str] | None:
        return vetted_together(term.vetted_arguments for term in self.terms)

    @property
    def meanings(self) -> list[ScoreMeaning]:
        return [meaning for term in self.terms for meaning in term.meanings]

    def safe_range(self, argument: str) -> Range:
        return overlap(term.safe_range(argument) for term in self.terms)

    def read(self, batch: Batch) -> Rows:
        weight = weights(batch)
        if not self.terms:
            return batch.size, weight, None
        first, *others = self.terms
        factors = [
            term.compute(batch) if isinstance(term, Value) else term_values(batch, term)
            for term in others
        ]
        parts = [*first.operands(batch), *factors, *([] if weight is None else [weight])]
        return batch.size, *[x if x is None or x.ndim == 1 else _turned(batch, x) for x in parts]

    def empty(self) -> ExactSums:
        return ExactSums(self.terms[0].operation if self.terms else exact.PLAIN)

    def load(self, tree: Tree, form: Form) -> ExactSums:
        state = self.empty()
        state.restore(tree, self.terms[0].width(form) if self.terms else 1)
        if not any(term.is_signed and self.terms.count(term) % 2 for term in self.terms):
            fields.require(min(state.values, default=0) >= 0, "a sum of positive terms is negative")
        return state

    def add_segments(self, states: Sequence[ExactSums], rows: Rows, bounds: Ints) -> None:
        _, a, b, *factors = rows
        if a is None:
            sums = [([size], 0) for size in np.diff(bounds).tolist()]
        else:
            sums = sum_products(states[0].operation, a, b, factors, bounds)
        for state, (values, exponent) in zip(states, sums, strict=True):
            state.add_scaled(values, exponent)


WEIGHT = Sum(())
