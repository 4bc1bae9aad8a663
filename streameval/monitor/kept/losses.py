"""The distribution of a loss, on a grid that is the same for all data."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.inputs.batch import Batch, weights
from streameval.inputs.form import Form
from streameval.inputs.needs import Need
from streameval.metrics.means import MeanMetric, SumMetric
from streameval.metrics.regression.explained import R2, ExplainedVariance
from streameval.states.base import Range, Rows, Spec, State
from streameval.states.journal import remember
from streameval.states.sums.terms import SQUARED_ERROR, Term, term_values
from streameval.storage import fields
from streameval.storage.fields import Tree

# A loss's float bits above this one number its grid point: four for each power of two.
_POINT_SHIFT = 50
_POINTS = 2**13
_SHARE_BITS = 20  # shares are whole numbers, so that sums of them are exact
_LARGEST = 1e300
_MAX_PIECES = 32


class LossPoints(State):
    """Each row's weight, shared between the two grid points around its loss.

    That keeps the mean, and raising a loss only ever moves weight upward. `count` leaves out
    rows with a negative loss, so it tells whether all of a window's rows are here.
    """

    __slots__ = ("_pieces", "count")

    def __init__(self) -> None:
        self._pieces: list[tuple[Ints, Floats]] = []
        self.count = 0

    @classmethod
    def of(cls, pieces: list[tuple[Ints, Floats]], count: int) -> Self:
        """Return the state of so many rows, with these keys and shares."""
        state = cls()
        state._pieces, state.count = pieces, count
        return state

    def add(self, rows: Rows) -> None:
        losses, weight = rows
        if losses.min() < 0:
            return
        bits = np.abs(losses.reshape(len(losses), -1)).clip(max=_LARGEST).view(np.int64)
        keys = ((bits >> _POINT_SHIFT) + _POINTS * np.arange(bits.shape[1])).ravel()
        upper = (bits >> (_POINT_SHIFT - _SHARE_BITS)) & (2**_SHARE_BITS - 1)
        shares = np.stack([2**_SHARE_BITS - upper, upper])
        shares = shares if weight is None else shares * weight[:, None]
        self._take([_summed(np.concatenate([keys, keys + 1]), shares.ravel())], len(losses))

    def merge(self, other: Self) -> None:
        self._take(other._pieces, other.count)

    def _take(self, pieces: list[tuple[Ints, Floats]], count: int) -> None:
        remember(self)
        self._pieces, self.count = self._pieces + pieces, self.count + count
        if len(self._pieces) > _MAX_PIECES:
            self._pieces = [self._whole()]

    def _whole(self) -> tuple[Ints, Floats]:
        if not self._pieces:
            return np.empty(0, np.int64), np.empty(0)
        return _summed(*map(np.concatenate, zip(*self._pieces, strict=True)))

    def points(self, output: int) -> tuple[Floats, Floats]:
        """Return the losses of one output in rising order, and the weight at each."""
        keys, shares = self._whole()
        own = keys // _POINTS == output
        losses = ((keys[own] % _POINTS) << _POINT_SHIFT).view(np.float64)
        return losses, shares[own] / 2**_SHARE_BITS

    def dump(self) -> Tree:
        keys, shares = self._whole()
        return {"count": self.count, "keys": keys, "shares": shares}


def _summed(keys: Ints, shares: Any) -> tuple[Ints, Floats]:
    if len(keys) and np.ptp(keys) < 16 * len(keys):  # counting is then quicker than sorting
        distinct, places = np.arange(keys.min(), keys.max() + 1), keys - keys.min()
    else:
        distinct, places = np.unique(keys, return_inverse=True)
    totals = np.bincount(places, shares).astype(np.float64)
    return distinct[totals > 0], totals[totals > 0]


@dataclass(frozen=True)
class Losses(Spec[LossPoints]):
    """The distribution of a term, for each output."""

    kind = "loss_points"
    term: Term

    @property
    def needs(self) -> frozenset[Need]:
        return self.term.needs

    @property
    def checks_arguments_apart(self) -> bool:
        return self.term.checks_arguments_apart

    def safe_range(self, argument: str) -> Range:
        return self.term.safe_range(argument)

    def read(self, batch: Batch) -> Rows:
        return term_values(batch, self.term), weights(batch)

    def empty(self) -> LossPoints:
        return LossPoints()

    def load(self, tree: Tree, form: Form) -> LossPoints:
        return LossPoints.of([checked_piece(tree)], fields.integer(tree, "count"))


def checked_piece(tree: Tree) -> tuple[Ints, Floats]:
    """Return the keys and the shares of a `dump`, or of several end to end."""
    keys = fields.integers(tree, "keys")
    shares = fields.floats(tree, "shares", len(keys))
    is_finite = np.isfinite(((keys % _POINTS) << _POINT_SHIFT).view(np.float64))
    fields.require(((keys >= 0) & is_finite).all(), "a loss is off the grid")
    fields.require(((shares > 0) & np.isfinite(shares)).all(), "a loss has no weight")
    return keys, shares


def losses_of(metric: Any) -> Losses | None:
    """Return the losses whose mean decides a metric, if it has any that cannot be negative."""
    if isinstance(metric, R2):
        return None if isinstance(metric, ExplainedVariance) else Losses(SQUARED_ERROR)
    if not isinstance(metric, SumMetric) or len(metric._sums()) > 1:
        return None
    term = metric._moments()[0].terms[0]
    # Whether a user's term can be negative shows only in the rows.
    may_be_loss = isinstance(metric, MeanMetric) and not metric.higher_is_better
    return Losses(term) if may_be_loss or not term.is_signed else None
