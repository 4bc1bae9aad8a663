"""Which group each row of a batch goes to."""

from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from streameval.arrays import Ints
from streameval.inputs.groups import Keys
from streameval.inputs.labels import Labels
from streameval.kernels.grouping import deal_marks, deal_words, run_bounds
from streameval.states.base import Rows, transform


class Deal:
    """The keys that a batch uses, and their rows.

    Attributes
    ----------
    keys : list
        The keys that have rows.
    bounds : ndarray
        Where the rows of each of those start once they are sorted, and the end.
    """

    def __init__(self, keys: Keys, sizes: Ints | None = None) -> None:
        """`sizes` are the rows of each choice, if they are known."""
        codes, choices = keys.codes, keys.choices
        if sizes is None and len(choices) > len(codes):
            used, codes = np.unique(codes, return_inverse=True)
            choices = [choices[code] for code in used.tolist()]
        self._codes = codes
        if sizes is None and len(choices) > 1:
            self._starts = run_bounds(codes, len(choices))
        else:
            self._starts = np.append(0, len(codes) if sizes is None else sizes.cumsum())
        self._used = np.flatnonzero(self._starts[1:] != self._starts[:-1])
        self.bounds = np.append(self._starts[self._used], len(codes))
        is_full = len(self._used) == len(choices)
        self.keys = list(choices if is_full else compress(choices, np.diff(self._starts).tolist()))
        self._dealt: dict[int, Any] = {}

    def sizes(self) -> Ints:
        """Return the number of rows of each key."""
        return np.diff(self.bounds)

    def of_each_row(self, numbers: Ints) -> Ints:
        """Return each row's number, given that of each key."""
        if np.array_equal(numbers, self._used):
            return self._codes
        by_code = np.zeros(len(self._starts) - 1, np.int64)
        by_code[self._used] = numbers
        return by_code.take(self._codes, mode="clip")  # the mode that checks least

    def sorted(self, rows: Rows) -> Rows:
        """Return parts of this batch in the order of their keys."""
        return rows if len(self.keys) == 1 else transform(rows, self._deal, self._dealt)

    @cached_property
    def _order(self) -> Ints:
        return deal_words(np.arange(len(self._codes)), self._codes, self._starts)

    def _deal(self, part: Any) -> Any:
        """Dealing a column out is twice as fast as gathering it."""
        if type(part) is int:
            return part
        if type(part) is Labels:
            return Labels(self._deal(part.codes), part.names)
        if type(part) is np.ndarray and part.ndim == 1 and part.flags.c_contiguous:
            if part.dtype == bool:
                return deal_marks(part, self._codes, self._starts)
            if part.dtype.char in "dlq" and part.itemsize == 8:
                return deal_words(part.view(np.int64), self._codes, self._starts).view(part.dtype)
        return part[self._order]
