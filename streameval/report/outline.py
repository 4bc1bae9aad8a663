"""Any nest of suites and wrappers, taken apart into metrics and ways to split their rows."""

import datetime as dt
from collections.abc import Iterator
from typing import Any

from streameval.accumulator import Accumulator
from streameval.compose.group_by import GroupBy
from streameval.compose.rolling import Rolling
from streameval.compose.suite import Suite
from streameval.compose.windowed import Windowed
from streameval.functions import merge
from streameval.states.bundle import Bundle

Named = dict[str, Accumulator[Any]]
Split = GroupBy[Any] | Windowed[Any]


def members(accumulator: Accumulator[Any], name: str = "") -> Named:
    """Open suites and `Rolling`. What is left is metrics and splits, named as in `to_rows`."""
    if isinstance(accumulator, Rolling):
        return members(accumulator.snapshot(), name)
    if not isinstance(accumulator, Suite):
        return {name: accumulator}
    found: Named = {}
    for own_name in accumulator:
        found |= members(accumulator[own_name], path_of(name, own_name))
    return found


def path_of(outer: str, inner: str) -> str:
    """Name a member of a member. Either name may be empty."""
    return f"{outer}/{inner}" if outer and inner else outer or inner


def pooled(split: Split, name: str = "") -> Named:
    """Return the members of what a split wraps, over all its groups or all its panes."""
    if isinstance(split, Windowed):

        def all_panes(states: Bundle) -> Accumulator[Any]:
            panes = states[split._spec]
            return _as_inner(
                split, panes.window(min(panes.bundles, default=0), max(panes.bundles, default=0))
            )

        return members(split._read(all_panes), name)
    if not split._layout.is_ordered:
        return members(split.total(), name)
    # Rolling cannot merge, but the metrics inside it can.
    groups = [metrics_of(group, name) for group in (split.metric, *(split[key] for key in split))]
    return {path: merge(group[path] for group in groups) for path in groups[0]}


def metrics_of(accumulator: Accumulator[Any], name: str = "") -> Named:
    """Return every metric inside, over all the rows that it holds."""
    found: Named = {}
    for path, member in members(accumulator, name).items():
        if not isinstance(member, GroupBy | Windowed):
            found[path] = member
            continue
        for inner_path, inner in pooled(member, path).items():
            found |= metrics_of(inner, inner_path)
    return found


def slices(split: Split) -> Iterator[tuple[Any, Any]]:
    """Yield the groups by key, or the windows by their start, one at a time."""
    if isinstance(split, GroupBy):
        yield from ((key, split[key]) for key in split)
        return
    with split._store.lock:
        for start, total in split._read(split._windows):
            yield start, _as_inner(split, total)


def slice_at(split: Split, key: Any) -> Accumulator[Any]:
    """Return one of `slices` again."""
    found: Accumulator[Any] = (
        split[key]
        if isinstance(split, GroupBy)
        else split.snapshot(key + split.window - dt.timedelta(microseconds=1))
    )
    return found


def _as_inner(windowed: Windowed[Any], states: Bundle) -> Accumulator[Any]:
    inner: Accumulator[Any] = windowed._inner
    return windowed._detach(inner, states.select(inner._layout))
