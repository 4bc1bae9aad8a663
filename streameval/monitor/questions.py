"""Which window a reader means, and what may be shown of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from streameval.compose.windowed import Window
from streameval.errors import InputError, warn
from streameval.inputs import times
from streameval.inputs.groups import Key
from streameval.monitor.doubts import voice_doubts
from streameval.monitor.looks import Least
from streameval.monitor.store.view import MonitorStore, WindowRows


@dataclass(frozen=True)
class CoveredWindow(Window):
    """A window of a monitor. `coverage` is the share of its `predictions` that have labels.

    It has `settled` once none of them waits for a label.
    """

    predictions: int
    coverage: float
    settled: bool = field(default=True, compare=False, repr=False)


def last_pane(
    store: MonitorStore, at: Any, span: int | None, min_rows: int = 0, min_coverage: float = 0.0
) -> int:
    """Return the last pane of the window at a moment, or of the newest that has so much."""
    if at is None:
        last = store.current(min_rows, min_coverage, span)
    else:
        last = store.settings.grid.pane_at(times.as_moment("at", at))
    if (at is not None or span) and not store.is_whole(last, span):
        which = "that window" if at is None else f"the window at {at!r}"
        raise InputError(f"{which} reaches past the {store.settings.retain:,} panes kept")
    if not store.is_whole(last, span):
        warn("this window lacks rows, since it reaches back to panes that were let go")
    return last


class Question(NamedTuple):
    """A window, and the least that it or a group must have to be given a result."""

    store: MonitorStore
    last: int
    span: int | None = None
    min_rows: int = 0
    min_coverage: float = 0.0

    @staticmethod
    def of(store: MonitorStore, at: Any, window: Any, rows: Any, coverage: Any) -> "Question":
        """Read a user's arguments."""
        span = None if window is None else store.settings.span_of(window)
        least = Least.checked(rows, coverage)
        return Question(store, last_pane(store, at, span, *least), span, *least)

    def segments(self, by: Sequence[int] | None) -> dict[Key, WindowRows]:
        """Return the window's segments, with any warnings."""
        found = self.store.segments(self.last, self.span, by)
        voice_doubts(self.store, self.last, found, self.span)
        return found

    def result(self, rows: WindowRows) -> Any:
        """Return the result of a window or a segment."""
        is_enough = rows.has(self.min_rows, self.min_coverage)
        states = rows.states if is_enough else rows.states.layout.empty()
        return self.store.settings.reader.result(states, rows.lacking)

    def by_group(self, parts: dict[Key, WindowRows]) -> dict[Key, Any]:
        """Return what a `GroupBy` would."""
        return {key: self.result(rows) for key, rows in parts.items() if rows.count}

    def window(self, rows: WindowRows) -> CoveredWindow:
        """Return a window or a segment as users see it."""
        covered = rows.predicted, rows.coverage, rows.settled
        return CoveredWindow(rows.start, rows.end, rows.count, self.result(rows), *covered)
