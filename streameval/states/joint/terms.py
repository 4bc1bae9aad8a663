"""Per-row terms of one model among several, and the gap between two models' terms."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from streameval.arrays import Floats
from streameval.inputs.batch import Batch
from streameval.inputs.form import Form
from streameval.inputs.needs import Need
from streameval.states.base import Range, vetted_together
from streameval.states.of_model import range_for, read_for, reads_predictions, vetted_for
from streameval.states.sums.terms import Term, term_values

_LARGEST_SQUARE = 1e300


@dataclass(frozen=True)
class _Derived(Term):
    """A term that is made of others, all of one width."""

    terms: tuple[Term, ...]

    @property
    def checks_arguments_apart(self) -> bool:
        return all(term.checks_arguments_apart for term in self.terms)

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset().union(*(term.needs for term in self.terms))

    @property
    def vetted_arguments(self) -> frozenset[str] | None:
        return vetted_together(term.vetted_arguments for term in self.terms)

    def width(self, form: Form) -> int | str | None:
        return self.terms[0].width(form)


@dataclass(frozen=True)
class ModelTerm(_Derived):
    """One term, of this model's predictions."""

    model: str

    @property
    def vetted_arguments(self) -> frozenset[str] | None:
        return vetted_for(self.model, super().vetted_arguments)

    def safe_range(self, argument: str) -> Range:
        return range_for(self.model, argument, self.terms[0].safe_range)

    def compute(self, batch: Batch) -> Floats:
        return read_for(self.model, batch, lambda own: term_values(own, self.terms[0]))


def of_model(terms: tuple[Term, ...], model: str) -> tuple[Term, ...]:
    """Return a model's version of each term."""
    return tuple(ModelTerm((t,), model) if reads_predictions(t.needs) else t for t in terms)


@dataclass(frozen=True)
class Gap(_Derived):
    """The product of the second half of the terms, less that of the first half."""

    @property
    def name(self) -> str:
        return "the difference between the models"

    def compute(self, batch: Batch) -> Floats:
        # One factor changes at a time, so that large products do not cancel.
        values, half = [_values(batch, term) for term in self.terms], len(self.terms) // 2
        old, new, gap = values[:half], values[half:], None
        for place in range(half):
            step: Any = new[place] - old[place]
            for factor in (*new[:place], *old[place + 1 :]):
                step *= factor
            gap = step if gap is None else gap + step
        return np.asarray(gap)


def _values(batch: Batch, term: Term) -> Floats:
    """A model's term has been checked in that model's own batch."""
    return term.compute(batch) if isinstance(term, ModelTerm) else term_values(batch, term)


@dataclass(frozen=True)
class Square(_Derived):
    """The square of one term, which stops short of overflowing."""

    @property
    def is_signed(self) -> bool:
        return False

    def compute(self, batch: Batch) -> Floats:
        squares: Floats = np.square(term_values(batch, self.terms[0]))
        np.minimum(squares, _LARGEST_SQUARE, out=squares)
        return squares
