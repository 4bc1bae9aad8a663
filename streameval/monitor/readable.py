"""The part of a monitor's public face that reads: results, segments, history and health."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from streameval.compose.windowed import Windowed
from streameval.errors import FormatError
from streameval.inputs import parameters
from streameval.monitor.doubts import voice_doubts
from streameval.monitor.questions import CoveredWindow, Question, last_pane
from streameval.monitor.store import audit, snapshots
from streameval.monitor.store.view import ALL_PANES, MonitorStore


class Readable(ABC):
    """A base of `Monitor`, which gives it the store."""

    @abstractmethod
    def _reading(self) -> AbstractContextManager[MonitorStore]: ...

    def result(
        self, at: Any = None, *, window: Any = None, min_rows: int = 0, min_coverage: float = 0.0
    ) -> Any:
        """Return the result of the window whose last pane holds `at`, or the newest with labels.

        `window` is any length of whole panes. A window or a group with fewer than `min_rows`
        labelled rows, or less than `min_coverage`, is passed over or else NaN.
        """
        with self._reading() as store:
            asked = Question.of(store, at, window, min_rows, min_coverage)
            if store.settings.is_grouped:
                return asked.by_group(asked.segments(None))
            voice_doubts(store, asked.last, span=asked.span)
            return asked.result(store.window(asked.last, asked.span))

    def coverage(self, at: Any = None, *, window: Any = None) -> float:
        """Return the share of that window's predictions that have labels."""
        with self._reading() as store:
            span = None if window is None else store.settings.span_of(window)
            return store.totals(last_pane(store, at, span), span).coverage

    def segments(
        self,
        at: Any = None,
        *,
        by: str | int | Sequence[str | int] | None = None,
        window: Any = None,
        min_rows: int = 0,
        min_coverage: float = 0.0,
    ) -> dict[Any, CoveredWindow]:
        """Return that window for each group, sorted. Rows with no group are under None.

        `by` names the columns of the key to group by, or gives their positions.
        """
        with self._reading() as store:
            asked = Question.of(store, at, window, min_rows, min_coverage)
            found = asked.segments(None if by is None else store.key_positions(by))
        return {key: asked.window(rows) for key, rows in found.items()}

    def history(self) -> list[CoveredWindow]:
        """List, oldest first, the windows that end with an occupied pane and have lost no row."""
        with self._reading() as store:
            asked = Question(store, store.current())
            voice_doubts(store, asked.last)
            if not store.settings.is_grouped:
                return [asked.window(rows) for _, rows in store.windows(*ALL_PANES)]
            windows = []
            for pane, parts in store.windows_by_group(*ALL_PANES):
                count, counts = sum(rows.count for rows in parts.values()), store.totals(pane)
                start, end = store.bounds(pane)
                covered = counts.predicted, counts.coverage, counts.settled
                windows.append(CoveredWindow(start, end, count, asked.by_group(parts), *covered))
            return windows

    def health(self) -> dict[str, int]:
        """Count the rows that wait now, and what has become of the others."""
        with self._reading() as store:
            return store.health()

    def check(self) -> list[str]:
        """Read all of the store, and describe any damage. A sound store gives an empty list."""
        try:
            with self._reading() as store:
                return audit.faults(store)
        except FormatError as error:
            return [str(error)]

    def snapshot(self, by_group: bool | None = None) -> Windowed[Any]:
        """Return the matched rows as a `Windowed` of the metric, or of a `GroupBy` of it.

        Unless `by_group` is given, it is a `Windowed` of what the monitor was given.
        """
        with self._reading() as store:
            by_group = store.settings.is_grouped if by_group is None else by_group
            return snapshots.snapshot(store, parameters.flag("by_group", by_group))
