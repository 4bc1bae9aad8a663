"""The terms of rows that are queries."""

import math
from dataclasses import dataclass

import numpy as np

from streameval.arrays import Floats, Mask
from streameval.errors import refusal
from streameval.inputs.batch import Batch, shared
from streameval.inputs.candidates import Ragged, as_ragged, check_lengths
from streameval.inputs.needs import Need
from streameval.inputs.scores import score_name
from streameval.kernels import retrieval
from streameval.messages import at_row, keyword, remedy
from streameval.states.base import ANY_NUMBER, Range
from streameval.states.sums.terms import Term

MAX_EXPONENT = 1000  # of an exponential gain, which a float must hold


def _refuse_marked(batch: Batch, name: str, lists: Ragged, marks: Mask, problem: str) -> None:
    """The items may include those of rows that were left out, which do not count."""
    if marks.any() and (bad := lists.count(marks) > 0).any():
        row = int(bad.argmax())
        value = lists.items[lists.starts[row] + marks[lists.starts[row] :].argmax()]
        raise refusal(name, f"has {value:g}" + at_row(batch.origin[row]) + ": " + problem)


@shared
def _candidates(batch: Batch) -> tuple[Ragged, Ragged]:
    """Return the relevances and the scores, checked."""
    name = score_name(batch)
    truth, scores = as_ragged(batch, "y_true"), as_ragged(batch, name)
    check_lengths(batch, truth, name, scores)
    advice = remedy("if it marks padding, pass it as " + keyword("ignore_label="))
    _refuse_marked(batch, "y_true", truth, truth.items < 0, "relevance cannot be negative" + advice)
    for argument, lists in (("y_true", truth), (name, scores)):
        _refuse_marked(batch, argument, lists, lists.items == math.inf, "values must be finite")
    batch.settle("outputs", 1)
    return truth, scores


@dataclass(frozen=True)
class QueryMeasure(Term):
    """How well a query's first k candidates are ranked, from 0 to 1."""

    measure: int
    k: int

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset({Need.TRUE_VALUES, Need.SCORES, Need.CANDIDATES})

    @property
    def is_signed(self) -> bool:
        return False

    def safe_range(self, argument: str) -> Range:
        return (0, MAX_EXPONENT) if argument == "y_true" else ANY_NUMBER

    def compute(self, batch: Batch) -> Floats:
        truth, scores = _candidates(batch)
        if self.measure == retrieval.EXPONENTIAL_GAIN:
            problem = f"an exponential gain takes a relevance of at most {MAX_EXPONENT:,}"
            _refuse_marked(batch, "y_true", truth, truth.items > MAX_EXPONENT, problem)
        own, other, lengths = map(np.ascontiguousarray, (truth.starts, scores.starts, truth.values))
        return retrieval.measure_queries(
            truth.items, own, scores.items, other, lengths, self.k, self.measure
        )
