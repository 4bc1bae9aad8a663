"""The rows on which a model did worst, to look at."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Literal

from streameval.errors import InputError
from streameval.inputs import parameters
from streameval.inputs.scores import ScoreMeaning
from streameval.messages import keyword
from streameval.metrics.probability.scores import ProbabilityMetric
from streameval.results.segments import RankedRows, WorstForecast, WorstRow
from streameval.states.base import Spec
from streameval.states.bundle import Bundle
from streameval.states.sums.forecasts import Surprise
from streameval.states.sums.terms import ABSOLUTE_ERROR, SQUARED_ERROR
from streameval.states.worst_rows import LargestLosses

MAX_ROWS = 100_000


class WorstRows(ProbabilityMetric[RankedRows], kind="streameval.WorstRows"):
    """Worst rows: the rows with the largest loss, and their ids.

    `id=` names each row, as `group=` does a group. Equal losses go by the lowest id, so the rows
    are the same in any order or split. A row that comes again, id and all, is listed once. A
    weight does not scale the loss, but a row of weight 0 is left out. Memory is `k` rows.

    Parameters
    ----------
    k : int
        How many rows to keep.
    loss : {"absolute", "squared", "log"}
        A regression's error, averaged over any outputs, or the log loss of probabilities.

    Returns
    -------
    RankedRows
        `result()` is a sequence of `(id, loss, y_true, y_pred)`, with the largest loss first. Under
        the log loss the last is `p_true`, the probability that was given to the truth.

    Examples
    --------
    >>> WorstRows(1).update([3, 5, 2], [2.5, 9, 2], id=["a", "b", "c"]).result()
    [WorstRow(id='b', loss=4.0, y_true=5.0, y_pred=9.0)]
    """

    higher_is_better: ClassVar[bool | None] = None
    _is_tabular: ClassVar[bool] = True

    k: int = dataclasses.field(default=10, kw_only=False)
    loss: Literal["absolute", "squared", "log"] = "absolute"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(
            k=parameters.integer("k", self.k, 1, MAX_ROWS),
            loss=parameters.choice("loss", self.loss, "absolute", "squared", "log"),
        )
        if self.loss != "log" and self._reading() != ScoreMeaning():
            scores = keyword("pos_label=") + ", " + keyword("classes=") + " and from_logits="
            raise InputError(scores + ' describe scores, so they need loss="log"')

    def _specs(self) -> Iterable[Spec[Any]]:
        errors = {"absolute": ABSOLUTE_ERROR, "squared": SQUARED_ERROR}
        return [LargestLosses(self.k, errors.get(self.loss) or Surprise(self._reading()))]

    def _compute(self, states: Bundle) -> RankedRows:
        [spec] = self._specs()
        row = WorstForecast if self.loss == "log" else WorstRow
        return RankedRows(row(name, loss, *shown) for loss, name, *shown in states[spec].rows)

    def _numbers(self, states: Bundle) -> Mapping[Any, float]:
        return {}
