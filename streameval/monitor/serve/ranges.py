"""The stretch of time that the page draws, and the links that move it."""

from collections.abc import Sequence

from streameval.compose.zones import local_time
from streameval.inputs import times
from streameval.monitor.serve.views import EVERYTHING, Scope, time_word
from streameval.monitor.store.tables import HIGHEST, LOWEST

USUAL_WINDOWS = 288
MAX_WINDOWS = 2000
_PRESETS = ("1h", "6h", "24h", "7d", "30d", "365d")


class Range:
    """The panes from `first` to `last`, in which the windows `panes` end. `cut` did not fit."""

    def __init__(self, scope: Scope, windows: Sequence[int]) -> None:
        self._scope, self._store, view = scope, scope.whole, scope.view
        self._grid = scope.whole.settings.grid
        self.is_usual = not (view.start or view.last)
        inside = scope.within(windows)
        self.panes = inside[-(USUAL_WINDOWS if self.is_usual else MAX_WINDOWS) :]
        self.cut = 0 if self.is_usual else len(inside) - len(self.panes)
        now = self._grid.pane_at(self._store.now)
        self._oldest, self._newest = (windows[0], windows[-1]) if windows else (now, now)
        # Silence up to the present is drawn too, unless it would crowd out the rows.
        if self.panes and now - self._newest <= self._newest - self.panes[0]:
            self._newest = max(self._newest, now)
        ends = [*self.panes[:1], *self.panes[-1:]] + [scope.at] * (scope.at is not None)
        ends += [end for end in (scope.first, scope.last) if LOWEST < end < HIGHEST]
        ends += [self._newest] * (scope.last == HIGHEST)
        known = [end for end in ends if end is not None]
        self.first = self.panes[0] if self.cut else min(known)
        self.last = max(known)

    def _link(self, first: int, last: int) -> str:
        """A range that reaches the newest window goes on following it."""
        size = last - first
        first = max(self._oldest, min(first, self._newest - size))
        last = min(self._newest, first + size)
        start, end = (time_word(self._store, self._grid.start(p)) for p in (first, last + 1))
        at = self._scope.view.at if first <= (self._scope.at or 0) <= last else ""
        return self._scope.view.link(start=start, end=end * (last < self._newest), last="", at=at)

    @property
    def moves(self) -> list[tuple[str, str, str]]:
        """The id, the words and the link of each move. One that leads nowhere has no link."""
        first, last, size = self.first, self.last, self.last - self.first + 1
        half, middle = max(1, size // 2), last if self._scope.at is None else self._scope.at
        inner = max(first, min(middle - half // 2, last - half + 1))
        has_earlier, has_later = first > self._oldest, last < self._newest
        moves = [
            ("earlier", "Earlier", has_earlier, first - half, last - half),
            ("zoom-in", "Zoom in", size > 1, inner, inner + half - 1),
            ("zoom-out", "Zoom out", has_earlier or has_later, first - half, last + half),
            ("later", "Later", has_later, first + half, last + half),
        ]
        return [(name, words, self._link(*ends) * leads) for name, words, leads, *ends in moves]

    @property
    def presets(self) -> list[tuple[str, str, bool]]:
        """The words and the link of each usual range, and whether it is this one."""
        view, every = self._scope.view, self._store.settings.every
        kept = (self._newest - self._oldest + 1) * every
        lengths = [p for p in _PRESETS if 2 * every < times.as_duration("last", p) < kept]
        return [
            (
                {"": "Recent", EVERYTHING: "All"}.get(last, last),
                view.link(start="", end="", at="", last=last),
                (view.start, view.end, view.last) == ("", "", last),
            )
            for last in ["", *lengths, EVERYTHING]
        ]

    @property
    def fields(self) -> list[str]:
        """The two ends as a form's fields hold them."""
        ends = (self._grid.start(pane) for pane in (self.first, self.last + 1))
        clocks = (local_time(self._grid.zone, end).replace(tzinfo=None) for end in ends)
        return [clock.isoformat(timespec="seconds") for clock in clocks]
