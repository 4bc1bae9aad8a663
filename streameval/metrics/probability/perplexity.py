"""The perplexity of a language model."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from fractions import Fraction

from streameval.inputs import parameters
from streameval.inputs.needs import RowOptions, ShiftedTokens
from streameval.metrics.arithmetic import Score, rounded
from streameval.metrics.probability.scores import ProperScore
from streameval.states.sums.exact import Sum
from streameval.states.sums.forecasts import Surprise
from streameval.states.sums.soft import SoftSurprise


class Perplexity(ProperScore, kind="streameval.Perplexity"):
    """Perplexity: the exponential of the log loss, where each token is a row.

    A model that guesses evenly among k tokens has the perplexity k. Exact, in constant memory.

    Parameters
    ----------
    shift : bool, optional
        True takes the scores at each position for the next token, as a causal model gives them
        beside labels that are a copy of its input. The truth is then (sequences, tokens), and
        `class_axis` is -1 unless given. Left out, `update` does not shift, and the adapter for
        Hugging Face's `Trainer` does.

    Examples
    --------
    >>> tokens, logits = np.array([[3, 0, 2, -100]]), np.zeros((1, 4, 8))
    >>> causal = Perplexity(from_logits=True, ignore_label=-100, shift=True)
    >>> round(causal.update(tokens, logits).result(), 9), causal.count
    (8.0, 2)
    """

    _is_plain_ratio = False
    _range = (1.0, math.inf)

    shift: bool | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.shift is not None:
            self._set(shift=parameters.flag("shift", self.shift))
        if self.shift and self.class_axis is None:
            self._set(class_axis=-1)

    def _row_options(self) -> RowOptions:
        options = super()._row_options()
        return ShiftedTokens(**asdict(options)) if self.shift else options

    def _sums(self) -> Sequence[Sum]:
        return [self._sum_of(Surprise, SoftSurprise)]

    def _formula(self, *means: Fraction) -> Score:
        try:
            return math.exp(rounded(means[0]))
        except OverflowError:
            return math.inf
