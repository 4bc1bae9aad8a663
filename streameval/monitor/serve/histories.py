"""What has been worked out of each window, kept for as long as its counts stay the same."""

import math
import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from streameval.monitor.serve.views import Scope
from streameval.monitor.store.windows import Counts

T = TypeVar("T")

_PLACES = 16  # the groups whose histories are kept
_OUTLINE = 32  # steps across a range, a power of two
_A_RUN = 12  # windows between two looks at the clock, unless they share more panes than that


class Found(NamedTuple, Generic[T]):
    """Windows by their last panes. For lack of time, some are `missing` or `outdated`."""

    values: dict[int, T]
    missing: set[int]
    outdated: int


class Histories(Generic[T]):
    """`compute` yields a value for each window in a range of panes. One thread at a time."""

    def __init__(self, compute: Callable[[Scope, int, int], Iterable[tuple[int, T]]]) -> None:
        self._compute = compute
        self._places: dict[Hashable, dict[int, tuple[Counts, T]]] = {}

    def read(
        self,
        scope: Scope,
        wanted: Mapping[int, Counts],
        deadline: float = math.inf,
        basis: Hashable = None,
    ) -> Found[T]:
        """Work out these windows, at least a few, until the monotonic clock reads `deadline`.

        With a deadline, an outline of the whole range goes first. Then come the new windows,
        from the newest back, and last those that have waited longest since they changed.
        `basis` is whatever else the values depend on.
        """
        place = scope.whole.ledger.edition, scope.place, basis
        kept = self._places.pop(place, {})
        known = self._places[place] = {p: v for p, v in kept.items() if scope.whole.is_whole(p)}
        if len(self._places) > _PLACES:
            del self._places[next(iter(self._places))]
        panes, run = sorted(wanted), max(_A_RUN, scope.whole.settings.span)
        places = {pane: index for index, pane in enumerate(panes)}
        changed = [p for p, (counts, _) in known.items() if wanted.get(p, counts) != counts]
        new = [pane for pane in reversed(panes) if pane not in known]
        due, outline = {*new, *changed}, _outline(panes) if deadline < math.inf else []
        queue = [*((pane, 1) for pane in outline), *((pane, run) for pane in (*new, *changed))]
        for pane, size in (each for each in queue if each[0] in due):
            low = high = places[pane]
            while high - low + 1 < size and low and panes[low - 1] in due:
                low -= 1
            while high - low + 1 < size and high + 1 < len(panes) and panes[high + 1] in due:
                high += 1
            for last, value in self._compute(scope, panes[low], panes[high]):
                if last in due:
                    due.remove(last)
                    known.pop(last, None)
                    known[last] = wanted[last], value
            if time.monotonic() > deadline:
                break
        values = {pane: known[pane][1] for pane in panes if pane in known}
        return Found(values, due - values.keys(), len(due & values.keys()))


def _outline(panes: Sequence[int]) -> list[int]:
    """Pick the ends, the middle, the quarters and so on."""
    steps = sorted(range(_OUTLINE + 1), key=lambda step: -(step & -step or _OUTLINE))
    return [panes[(len(panes) - 1) * step // _OUTLINE] for step in steps if len(panes) > _OUTLINE]


class Latest(Generic[T]):
    """A few values by what they follow from, so that open tabs share the work."""

    def __init__(self, size: int = 1) -> None:
        self._size = size
        self._values: dict[Hashable, T] = {}

    def get(self, basis: Hashable, compute: Callable[[], T]) -> T:
        """Return the value, which is computed unless it is known."""
        value = self._values.pop(basis) if basis in self._values else compute()
        self._values[basis] = value
        if len(self._values) > self._size:
            del self._values[next(iter(self._values))]
        return value
