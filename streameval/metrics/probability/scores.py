"""Proper scores of predicted probabilities."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import field
from fractions import Fraction
from typing import Any, ClassVar, Literal

import numpy as np

from streameval.errors import InputError
from streameval.inputs import parameters
from streameval.inputs.column import Label
from streameval.inputs.scores import ScoreMeaning
from streameval.messages import keyword
from streameval.metrics.arithmetic import Score, rounded
from streameval.metrics.base import ADDED_LATER, Metric, R_co
from streameval.metrics.intervals import trust
from streameval.metrics.intervals.delta import Moments
from streameval.metrics.means import SumMetric, total_weight
from streameval.states.base import Spec
from streameval.states.bundle import Bundle
from streameval.states.sums.exact import Sum
from streameval.states.sums.forecasts import IsMulticlass, SquaredDistance, Surprise
from streameval.states.sums.soft import SoftIsMulticlass, SoftSquaredDistance, SoftSurprise
from streameval.states.sums.terms import Term


class ProbabilityMetric(Metric[R_co]):
    """A metric on one probability a row, one a class, or {label: probability} rows.

    Parameters
    ----------
    pos_label : int or str, optional
        The positive label; every other is negative. Without it, the truth beside one score
        a row is 0, 1 or -1. With per-class scores, it scores that class against the rest.
    classes : sequence, optional
        The labels of the columns of per-class scores, 0 to k - 1 unless given.
    from_logits : bool
        The scores are logits, of a sigmoid or of a softmax over the classes.
    """

    higher_is_better: ClassVar[bool | None] = False

    pos_label: Label | None = None
    classes: Sequence[Label] | None = None
    from_logits: bool = False

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(
            pos_label=parameters.optional_label("pos_label", self.pos_label),
            classes=parameters.optional_labels("classes", self.classes),
            from_logits=parameters.flag("from_logits", self.from_logits),
        )
        if self.classes and self.pos_label not in (None, *self.classes):
            given = keyword("pos_label=", repr(self.pos_label))
            raise InputError(given + " is not in " + keyword("classes="))

    def _reading(self) -> ScoreMeaning:
        classes = None if self.classes is None else tuple(self.classes)
        return ScoreMeaning(self.pos_label, classes, self.from_logits)


class ProperScore(ProbabilityMetric[float], SumMetric):
    """A mean loss that the true probabilities make lowest.

    Parameters
    ----------
    soft_labels : bool
        The truth is a probability too: the positive class's, or a column for each class.
    """

    _has_light_tail: ClassVar[bool] = True  # a log loss of x takes a probability of exp(-x)

    soft_labels: bool = field(default=False, metadata=ADDED_LATER)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(soft_labels=parameters.flag("soft_labels", self.soft_labels))
        if self.soft_labels and self.pos_label is not None:
            raise InputError(keyword("pos_label=") + " has no meaning with soft_labels=True")

    def _sum_of(
        self, hard: Callable[[ScoreMeaning], Term], soft: Callable[[ScoreMeaning], Term]
    ) -> Sum:
        return Sum(((soft if self.soft_labels else hard)(self._reading()),))

    def _cost_of_mistake(self, mean: float) -> float:
        """Return the term of a row on which forecasts with this mean term are wrong."""
        # A small log loss is about the probability that was left for the other outcome.
        return -math.log(min(max(mean, math.ulp(1.0)), 0.5))

    def _mistakes_lacking(self, moments: Moments) -> Fraction:
        """Return how far the whole loss is from that of a few mistakes, from 0 to 1."""
        total = moments.means[self._sums()[0]] * moments.size
        is_lacking = total < trust.FEWEST_MISTAKES and not self.soft_labels
        return 1 - total / trust.FEWEST_MISTAKES if is_lacking else Fraction(0)

    def _mean_limits(self, moments: Moments) -> tuple[Fraction, Fraction]:
        """As in Wilson's interval, rows with no mistake may be short of z² of them."""
        low, high = super()._mean_limits(moments)
        if not (lacking := self._mistakes_lacking(moments)):
            return low, high
        mean, unseen = moments.means[self._sums()[0]], lacking * Fraction(moments.quantile**2)
        cost = Fraction(self._cost_of_mistake(rounded(mean)))
        return low, max(high, mean + (cost - mean) * unseen / (moments.size + unseen))

    def _doubt_of_limits(self, moments: Moments) -> str | None:
        lacking = trust.FEW_MISTAKES if self._mistakes_lacking(moments) else None
        return trust.of_rows(rounded(moments.size)) or lacking or super()._doubt_of_limits(moments)


class LogLoss(ProperScore):
    """Log loss: the cross-entropy, or the mean of -ln(probability of the true class).

    Probabilities are clipped at float64 epsilon whatever their type, so a row costs at most
    36.04. Finite logits are not clipped. Exact, in constant memory.

    Parameters
    ----------
    normalize : bool
        If False, return the weighted sum in place of the mean.

    Examples
    --------
    >>> round(LogLoss().update([1, 1], [0.5, 0.5]).result(), 4)
    0.6931
    >>> LogLoss(from_logits=True).update([0], [[-1000.0, 0.0]]).result()
    1000.0
    """

    normalize: bool = True

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(normalize=parameters.flag("normalize", self.normalize))

    def _sums(self) -> Sequence[Sum]:
        return [self._sum_of(Surprise, SoftSurprise)]

    @property
    def _is_plain_ratio(self) -> bool:
        return self.normalize

    def _rescaled(self, score: Score, states: Bundle) -> Score:
        return score if self.normalize else score * total_weight(states)


class BrierScore(ProperScore):
    """Brier score: the mean squared error of the probabilities.

    That is the weighted mean over rows of the sum over classes of (probability - whether
    true)². Exact, in constant memory.

    Parameters
    ----------
    scale_by_half : bool or "auto"
        Halve the score, so that it lies in [0, 1]. "auto" halves it for two classes, which
        gives the usual mean of (y - p)².

    Examples
    --------
    >>> BrierScore().update([0, 1], [0.5, 0.75]).result()
    0.15625
    """

    _highest_term: ClassVar[float] = 2  # where the probabilities sum to 1
    _is_plain_ratio = False

    scale_by_half: bool | Literal["auto"] = "auto"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if isinstance(self.scale_by_half, bool | np.bool_):
            self._set(scale_by_half=bool(self.scale_by_half))
        elif self.scale_by_half != "auto":
            raise InputError(
                f'scale_by_half must be True, False or "auto", not {self.scale_by_half!r}'
            )

    def _sums(self) -> Sequence[Sum]:
        return [self._sum_of(SquaredDistance, SoftSquaredDistance)]

    def _cost_of_mistake(self, mean: float) -> float:
        return self._highest_term

    def _multiclass_rows(self) -> Sum:
        return self._sum_of(IsMulticlass, SoftIsMulticlass)

    def _specs(self) -> Iterable[Spec[Any]]:
        return *super()._specs(), *[self._multiclass_rows()] * (self.scale_by_half == "auto")

    def _rescaled(self, score: Score, states: Bundle) -> Score:
        if self.scale_by_half == "auto":
            return score if any(states[self._multiclass_rows()].values) else score / 2
        return score / 2 if self.scale_by_half else score
