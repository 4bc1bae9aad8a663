"""The results of all groups."""

from itertools import chain
from typing import Any

from streameval.accumulator import Accumulator
from streameval.states.racks.shelf import Many, Shelf, results_at_once


def results_of(inner: Accumulator[Any], shelf: Shelf) -> dict[Any, Any]:
    """Return {key: result}, sorted."""
    results = chain.from_iterable(_results(inner, run) for run in shelf.runs())
    return dict(zip(shelf.in_order()[0], results, strict=True))


def _results(inner: Accumulator[Any], groups: Many) -> list[Any]:
    if inner._division == "members":
        members = inner._children()
        columns = [_results(member, groups) for member in members.values()]
        return [dict(zip(members, row, strict=False)) for row in zip(*columns, strict=True)]
    results = results_at_once(inner, groups)
    if left := [place for place, result in enumerate(results) if result is None]:
        bundles = Many(groups.shelf, groups.slots[left]).bundles(inner._layout)
        for place, states in zip(left, bundles, strict=True):
            results[place] = inner._compute(states)
    return results
