"""A result after every single row, without a flush for each.

A flush costs a hundred times as much as taking a row. A metric that is the mean of a simple
term avoids it by adding the waiting rows to its last exact sums, in Python integers.
"""

from abc import abstractmethod
from fractions import Fraction
from typing import Any

from streameval.metrics.base import Metric
from streameval.states.bundle import Bundle

_SCALE = 2.0**140  # makes an integer of any term from 2**-88 up
_MAX_BEHIND = 128  # values; past this the kernels are quicker


class RunningMean(Metric[Any]):
    """A metric that, in its plain configuration, is the weighted mean of `_row_term`."""

    @abstractmethod
    def _row_term(self, y_true: Any, y_pred: Any) -> float:
        """Return exactly the term that the state would take for this row."""

    @abstractmethod
    def _total_and_weight(self, states: Bundle) -> tuple[Fraction, Fraction] | None:
        """Return the exact sums whose rounded ratio is the result, or None if it is not that."""

    def result(self) -> Any:
        """Return the result for the rows so far. It changes nothing."""
        store, waiting = self._store, self._lane.waiting
        store.lock.acquire()  # `with` would add a fifth to this call
        try:
            if store.running and self._locate is None:
                total, weight, seen = store.running
                end = len(waiting)
                while seen < end <= seen + _MAX_BEHIND:
                    term = self._row_term(waiting[seen], waiting[seen + 1]) * _SCALE
                    if not term.is_integer():
                        break
                    total, weight, seen = total + int(term), weight + 1, seen + 2
                if seen == end:
                    store.running = total, weight, seen
                    return total / weight / _SCALE  # one rounding: the scale is a power of two
            if self._locate is None and self.ignore_label is None and store.lanes.has_pairs_only():
                self._start_running()
            return super().result()
        finally:
            store.lock.release()

    def _start_running(self) -> None:
        if sums := self._read(self._total_and_weight):
            total, weight = sums[0] * int(_SCALE), sums[1]
            if total.denominator == weight.denominator == 1 and total < weight * int(_SCALE) ** 2:
                self._store.running = int(total), int(weight), 0
