"""A metric over windows of event time."""

import datetime as dt
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, overload

from streameval.accumulator import A, T
from streameval.compose.grid import Grid, Length
from streameval.compose.panes import ByPane
from streameval.compose.wrapper import Wrapper, Wraps, refuse_window, template_of
from streameval.errors import InputError
from streameval.inputs import parameters, times
from streameval.messages import keyword, remedy
from streameval.results.reading import Reading, Span
from streameval.states.bundle import Bundle, Layout
from streameval.states.tally import ROWS

MAX_PANES_A_WINDOW = 1_000_000


@dataclass(frozen=True)
class Window:
    """One window of `Windowed.history()`: the rows from `start` up to, but not at, `end`.

    Both are on the clock of the windows' zone, each with the offset from UTC that it had then.
    """

    start: dt.datetime
    end: dt.datetime
    count: int
    result: Any


class Windowed(Wrapper[A, Any]):
    """A metric over tumbling or sliding windows of `time=`. Rows may come in any order.

    Time is cut into panes of length `every`, and a window is the merge of its panes.
    Shards merge pane by pane.

    Parameters
    ----------
    metric : Accumulator
        Any metric, suite or `GroupBy`, with no window inside. Only its configuration is taken.
    window : str or timedelta
        The length of a window, such as "5m", "1h", "7d", or "1mo" for a calendar month.
    every : str or timedelta, optional
        How far the window slides; it must divide `window`. Without it, windows tumble.
    retain : int or None
        How many of the newest occupied panes to keep, raised to what a window needs.
        None keeps all.
    timezone : str or tzinfo, optional
        Whose clock cuts the panes, such as "Asia/Tokyo"; UTC unless given. A day then runs from
        midnight to midnight, however long that is. Times that have no zone are still UTC.
    origin : datetime, date or str, optional
        The start of any one pane, such as a Monday for weeks; 1970-01-01, a Thursday, unless
        given. Without a zone of its own, it is read on the clock of `timezone`.

    Examples
    --------
    >>> hourly = Windowed(MAE(), "1h").update([1, 5], [0, 0], time=[10, 3700])
    >>> hourly.result(), [window.result for window in hourly.history()]
    (5.0, [1.0, 5.0])
    >>> monthly = Windowed(MAE(), "1mo", timezone="Asia/Tokyo").update(1, 0, time=1_740_760_000)
    >>> print(monthly.history()[0].start)
    2025-03-01 00:00:00+09:00
    """

    _division = "windows"

    def __init__(
        self,
        metric: A,
        window: str | dt.timedelta,
        every: str | dt.timedelta | None = None,
        retain: int | None = 1000,
        *,
        timezone: str | dt.tzinfo | None = None,
        origin: str | dt.date | None = None,
    ) -> None:
        self._inner = template_of(metric, "Windowed")
        refuse_window(self._inner, "Windowed")
        length = Length.of("window", window)
        pane = length if every is None else Length.of("every", every)
        self._span, remainder = divmod(length.size, pane.size)
        is_mixed = length.in_months != pane.in_months
        if remainder or is_mixed:
            advice = remedy("months differ in length, so give both in months or neither")
            whole = keyword("window=", repr(window))
            problem = keyword("every=", repr(every)) + " must divide " + whole
            raise InputError(problem + advice if is_mixed else problem)
        if self._span > MAX_PANES_A_WINDOW:
            advice = remedy("use a longer " + keyword("every="))
            raise InputError(f"a window is limited to {MAX_PANES_A_WINDOW:,} panes" + advice)
        if retain is not None:
            retain = max(parameters.integer("retain", retain, 1), self._span)
        self._grid = Grid.of(pane, timezone, origin)
        self._spec = ByPane(Layout.of([ROWS, *self._inner._layout.specs]), self._grid, retain)
        self._declare([self._spec], self._inner._options)

    @property
    def window(self) -> dt.timedelta | Any:
        """The length of a window: a timedelta, or for months their text, such as "3mo"."""
        return self._grid.pane.repeated(self._span).value

    @property
    def every(self) -> dt.timedelta | Any:
        """The length of a pane, likewise."""
        return self._grid.pane.value

    @property
    def timezone(self) -> dt.tzinfo:
        """The zone whose clock cuts the panes."""
        return self._grid.zone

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
        found = self._read(lambda states: self._inner._compute(self._window_at(states, at)))
        self._voice_doubts()
        return found

    def interval(self, level: float = 0.95, at: Any = None) -> Any:
        """Return each metric's confidence interval in the window of `result(at)`, or None."""
        level, inner = parameters.level(level), self._inner
        return self._read(lambda s: Reading(inner, [self._window_at(s, at)]).interval(level))

    def snapshot(self, at: Any = None) -> A:
        """Return the wrapped accumulator, filled with the rows of the window of `result(at)`."""
        layout = self._inner._layout
        return self._read(lambda states: self._filled(self._window_at(states, at).select(layout)))

    def history(self) -> list[Window]:
        """List, oldest first, the windows that end with an occupied pane and have lost no row."""
        self._voice_doubts()
        return self._read(
            lambda states: [
                Window(*span, total[ROWS].count, self._inner._compute(total))
                for span, total in self._slices(states)
            ]
        )

    def _slices(self, states: Bundle) -> Iterator[tuple[Span, Bundle]]:
        for last, total in states[self._spec].windows(self._span):
            yield self._grid.span(last - self._span + 1, last), total

    def _window_at(self, states: Bundle, at: Any) -> Bundle:
        panes = states[self._spec]
        last = (
            max(panes.bundles, default=0)
            if at is None
            else self._grid.pane_at(times.as_moment("at", at))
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
        pane = self._grid.pane
        return {
            "metric": self._inner,
            "window": pane.repeated(self._span).text,
            "every": pane.text,
            "retain": self.retain,
            **self._grid.arguments(),
        }
