"""A metric over windows of event time."""

import datetime as dt
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, overload

from streameval.accumulator import A, T
from streameval.compose.panes import ByPane
from streameval.compose.wrapper import Wrapper, Wraps, refuse_window, template_of
from streameval.errors import InputError
from streameval.inputs import parameters, times
from streameval.messages import keyword, remedy
from streameval.results.reading import Span
from streameval.states.bundle import Bundle, Layout
from streameval.states.tally import ROWS

MAX_PANES_A_WINDOW = 1_000_000


@dataclass(frozen=True)
class Window:
    """One window of `Windowed.history()`: the rows from `start` up to, but not at, `end`."""

    start: dt.datetime
    end: dt.datetime
    count: int
    result: Any


class Windowed(Wrapper[A, Any]):
    """A metric over tumbling or sliding windows of `time=`. Rows may come in any order.

    Time is cut into panes of length `every`, aligned to the epoch, and a window is the
    merge of its panes. Shards merge pane by pane.

    Parameters
    ----------
    metric : Accumulator
        Any metric, suite or `GroupBy`, with no window inside. Only its configuration is taken.
    window : str or timedelta
        The length of a window, such as "5m", "1h" or "7d".
    every : str or timedelta, optional
        How far the window slides; it must divide `window`. Without it, windows tumble.
    retain : int or None
        How many of the newest occupied panes to keep, raised to what a window needs.
        None keeps all.

    Examples
    --------
    >>> hourly = Windowed(MAE(), "1h").update([1, 5], [0, 0], time=[10, 3700])
    >>> hourly.result(), [window.result for window in hourly.history()]
    (5.0, [1.0, 5.0])
    """

    _division = "windows"

    def __init__(
        self,
        metric: A,
        window: str | dt.timedelta,
        every: str | dt.timedelta | None = None,
        retain: int | None = 1000,
    ) -> None:
        self._inner = template_of(metric, "Windowed")
        refuse_window(self._inner, "Windowed")
        length = times.as_duration("window", window)
        pane = length if every is None else times.as_duration("every", every)
        self._span, remainder = divmod(length, pane)
        if remainder:
            whole = keyword("window=", repr(window))
            raise InputError(keyword("every=", repr(every)) + " must divide " + whole)
        if self._span > MAX_PANES_A_WINDOW:
            advice = remedy("use a longer " + keyword("every="))
            raise InputError(f"a window is limited to {MAX_PANES_A_WINDOW:,} panes" + advice)
        if retain is not None:
            retain = max(parameters.integer("retain", retain, 1), self._span)
        self._spec = ByPane(Layout.of([ROWS, *self._inner._layout.specs]), pane, retain)
        self._declare([self._spec], self._inner._options)

    @property
    def window(self) -> dt.timedelta:
        """The length of a window."""
        return self.every * self._span

    @property
    def every(self) -> dt.timedelta:
        """The length of a pane."""
        return dt.timedelta(microseconds=self._spec.length)

    @property
    def retain(self) -> int | None:
        """The most panes that are kept."""
        return self._spec.retain

    @property
    def expired(self) -> int:
        """The number of rows that were evicted or came too late. `count` has the others."""
        return self._read(lambda states: states[self._spec].expired)

    @overload
    def result(self: Wraps[T], at: Any = None) -> T: ...
    @overload
    def result(self, at: Any = None) -> Any: ...
    def result(self, at: Any = None) -> Any:
        """Return the result of the window whose last pane holds `at`, or of the newest.

        Raises
        ------
        InputError
            If some of that window's rows may have expired.
        """
        return self._read(lambda states: self._inner._compute(self._window_at(states, at)))

    def snapshot(self, at: Any = None) -> A:
        """Return the wrapped accumulator, filled with the rows of the window of `result(at)`."""
        layout = self._inner._layout
        return self._read(lambda states: self._filled(self._window_at(states, at).select(layout)))

    def history(self) -> list[Window]:
        """List, oldest first, the windows that end with an occupied pane and have lost no row."""
        return self._read(
            lambda states: [
                Window(*span, total[ROWS].count, self._inner._compute(total))
                for span, total in self._slices(states)
            ]
        )

    def _slices(self, states: Bundle) -> Iterator[tuple[Span, Bundle]]:
        for last, total in states[self._spec].windows(self._span):
            start = times.as_datetime((last - self._span + 1) * self._spec.length)
            yield (start, start + self.window), total

    def _window_at(self, states: Bundle, at: Any) -> Bundle:
        panes = states[self._spec]
        last = (
            max(panes.bundles, default=0)
            if at is None
            else times.as_moment("at", at) // self._spec.length
        )
        first = last - self._span + 1
        if not panes.is_whole(first):
            raise InputError(
                f"the window at {at!r} reaches past the {self.retain:,} panes kept; raise retain="
            )
        return panes.window(first, last)

    def _gather(self, states: Bundle, read: Callable[[Any, Bundle], Any]) -> Any:
        return self._inner._gather(self._window_at(states, None), read)

    def _count(self, states: Bundle) -> int:
        return sum(bundle[ROWS].count for bundle in states[self._spec].bundles.values())

    def _pieces(self, states: Bundle) -> list[Bundle]:
        return [bundle for _, bundle in sorted(states[self._spec].bundles.items())]

    def _config(self) -> dict[str, Any]:
        pane = self._spec.length
        return {
            "metric": self._inner,
            "window": times.duration_text(pane * self._span),
            "every": times.duration_text(pane),
            "retain": self.retain,
        }
