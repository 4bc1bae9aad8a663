"""What a reader is given of a window."""

import datetime as dt
from typing import NamedTuple

from streameval.monitor.layouts import Specs
from streameval.states.bundle import Bundle
from streameval.states.tally import ROWS


class Counts(NamedTuple):
    """What is known of a window without its states. If these stay the same, so do its rows.

    A window has `settled` once none of its predictions waits for a label.
    """

    predicted: int = 0
    matched: int = 0  # with the defaulted
    defaulted: int = 0
    corrected: int = 0
    settled: bool = True

    @property
    def coverage(self) -> float:
        """The share of the predictions that have labels."""
        return self.matched / self.predicted if self.predicted else float("nan")


class WindowRows(NamedTuple):
    """The rows of one window: all of them, or one group's.

    Where labels have a default, `states` are empty until the window has settled.
    The specs in `lacking` miss some of the rows, and must not be read.
    """

    start: dt.datetime
    end: dt.datetime
    predicted: int
    matched: int
    states: Bundle
    defaulted: int = 0
    settled: bool = True
    lacking: Specs = frozenset()

    @property
    def count(self) -> int:  # type: ignore[override]
        """The rows that count in the states."""
        return self.states[ROWS].count

    @property
    def coverage(self) -> float:
        """The share of the predictions that have labels."""
        return self.matched / self.predicted if self.predicted else float("nan")

    def has(self, min_rows: int, min_coverage: float) -> bool:
        """Tell whether it has so many rows and so much coverage."""
        return self.count >= min_rows and (not min_coverage or self.coverage >= min_coverage)
