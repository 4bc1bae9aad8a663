"""A sample of the rows that two models' histograms take, with both scores of each."""

import sys
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from streameval.inputs.batch import Batch
from streameval.inputs.form import Form
from streameval.inputs.labels import Labels
from streameval.kernels.row_hashes import STRATA, sieve_scores
from streameval.states.base import Rows, take
from streameval.states.joint.base import JointSpec
from streameval.states.journal import remember
from streameval.states.sample import ANY_HASH, RowSample
from streameval.states.sampled_rows import MAX_REPEATS
from streameval.storage import fields
from streameval.storage.fields import Tree

_FEWEST_ROWS = 4_096


class ScoreSample(RowSample):
    """Distinct rows of old scores, new scores and truth, with a column of each for each class.

    Its rows are those three and the weights. The strata are the truth and how far the scores
    lie apart, so that rare classes, and the few rows on which close models differ, are kept.
    """

    __slots__ = ("_most",)

    def __init__(self, most: int) -> None:
        super().__init__(most, finds_repeats=False)
        self._most = most

    def fit(self, classes: int) -> Self:
        """Keep fewer rows of many classes, as the histograms keep fewer bins."""
        self._size = max(_FEWEST_ROWS, self._most // max(1, classes))
        return self

    def add(self, rows: Rows) -> None:
        remember(self)
        size = len(rows[0])
        self.fit(rows[0].size // size)
        start = 0
        while start < size:  # the rows so far tell which of as many again stand no chance
            stop = start + max(start + 2 * self._size, int(self._dropped.sum()))
            self._sieve(*take(rows, slice(start, stop)))
            start = stop

    def _sieve(self, old: Any, new: Any, truth: Any, weight: Any) -> None:
        old, new = (np.ascontiguousarray(s, np.float64).reshape(len(s), -1) for s in (old, new))
        truth = np.ascontiguousarray(truth).reshape(old.shape)
        # No interval is given with fractional weights, so how they are rounded does not matter.
        counts = np.ceil(np.empty(0) if weight is None else weight.clip(max=MAX_REPEATS))
        cutoffs, dropped = np.full(STRATA, ANY_HASH), np.zeros(STRATA, np.int64)
        cutoffs[self._keys] = self._cutoffs
        passed, strata = sieve_scores(old, new, truth, counts, cutoffs, dropped)
        self._dropped = self._dropped + dropped[self._keys]
        values = np.hstack([old[passed], new[passed], truth[passed]]).clip(-sys.float_info.max)
        repeats = None if weight is None else counts[passed].astype(np.int64)
        super().add((values, Labels(strata), repeats))

    def merge(self, other: Self) -> None:
        remember(self)
        self._size = min(self._size, other._size)
        super().merge(other)

    def could_hold(self, count: int) -> bool:
        return len(self._counts) <= count


@dataclass(frozen=True)
class SampledScores(JointSpec[ScoreSample]):
    """Up to `size` of the rows that a spec of a histogram reads."""

    kind = "score_sample"
    spec: Any
    size: int

    def read(self, batch: Batch) -> Rows:
        (old, truth, weight), (new, *_) = (part.read(batch) for part in self.parts)
        return old, new, truth, weight

    def empty(self) -> ScoreSample:
        return ScoreSample(self.size)

    def load(self, tree: Tree, form: Form) -> ScoreSample:
        width, keys = self.spec.width(form), fields.integers(tree, "keys")
        width = width if type(width) is int and len(keys) else 0
        is_sound = "crowded" not in tree and ((keys >= 0) & (keys < STRATA)).all()
        fields.require(is_sound, "a stratum is unknown")
        return self.empty().fit(width).restore(tree, 3 * width, "numbers")
