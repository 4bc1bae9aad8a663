"""Numbers for each row of per-class scores, computed where the scores are."""

from functools import cached_property

import torch
from torch import Tensor


class Measures:
    """Each measure is computed once, when it is first asked for, and has one value a row.

    None may read a value on the host, or give a result whose shape depends on the values.
    None may fail on bad values either, since a failed CUDA kernel ends the process's CUDA use.
    """

    def __init__(self, scores: Tensor, truth: Tensor, axis: int) -> None:
        self._scores = scores.detach() if scores.requires_grad else scores
        self._truth = truth
        self._axis = axis
        self._wide = torch.promote_types(scores.dtype, torch.float32)
        # The highest score, which is NaN if any is, and the first column that has it.
        self.peak, self.best = self._scores.max(axis, keepdim=True)

    @cached_property
    def _column(self) -> Tensor:
        """The true class's column. Any will do for a row that the host ignores or refuses."""
        scores = self._scores
        column = self._truth.long().clamp(0, scores.shape[self._axis] - 1).reshape(self.peak.shape)
        return column.to(scores.device, non_blocking=True)

    @cached_property
    def _ratios(self) -> Tensor:
        """Each other class's odds against the best, whose own 1 would swamp them in a sum."""
        # The subtraction widens as it goes, so there is no second copy of the scores.
        ratios = (self._scores - self.peak.to(self._wide)).exp_()
        return ratios.scatter_(self._axis, self.best, 0)

    @cached_property
    def own(self) -> Tensor:
        """The true class's score."""
        return self._scores.gather(self._axis, self._column)

    @cached_property
    def rank(self) -> Tensor:
        """The number of classes ahead of the true one. On a tie, the later column is ahead."""
        scores, shape = self._scores, [1] * self._scores.ndim
        shape[self._axis] = -1
        columns = torch.arange(scores.shape[self._axis], device=scores.device).view(shape)
        ahead = torch.where(columns > self._column, scores >= self.own, scores > self.own)
        return ahead.sum(self._axis, dtype=torch.int32)

    @cached_property
    def lowest(self) -> Tensor:
        """The lowest score."""
        return self._scores.amin(self._axis)

    @cached_property
    def total(self) -> Tensor:
        """The sum of the scores."""
        return self._scores.sum(self._axis, dtype=self._wide)

    @cached_property
    def squares(self) -> Tensor:
        """The sum of the squared scores."""
        return self._scores.to(self._wide, copy=True).square_().sum(self._axis)

    @cached_property
    def ratio_total(self) -> Tensor:
        """The sum of the other classes' odds against the best, for logits."""
        return self._ratios.sum(self._axis)

    @cached_property
    def ratio_squares(self) -> Tensor:
        """The sum of the squares of those odds."""
        return self._ratios.square().sum(self._axis)
