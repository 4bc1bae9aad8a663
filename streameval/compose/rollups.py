"""`GroupBy.rollup` for groups that lie inside windows and suites."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from streameval.accumulator import Accumulator
from streameval.compose import key_names
from streameval.compose.group_by import ByGroup, GroupBy
from streameval.compose.panes import ByPane
from streameval.errors import InputError
from streameval.feeding.contents import Contents
from streameval.inputs.needs import Need
from streameval.states.bundle import Bundle


def rolled_up(accumulator: Accumulator[Any], columns: Sequence[str | int]) -> Accumulator[Any]:
    """Return what the same rows give when every group's key is only these of its columns."""
    if Need.GROUP not in accumulator._layout.needs:
        raise InputError("there are no groups to roll up")
    contents, names = accumulator._snapshot(), accumulator._key_columns()
    width = len(names) if names else key_names.width_of(contents.form)
    positions = key_names.positions_of(columns, names, width)
    coarse = _renamed(accumulator, names and [names[position] for position in positions])
    states = coarse._layout.empty()
    _merge_picked(states, contents.states, itemgetter(*positions))
    form = key_names.narrowed(contents.form, positions)
    rolled: Accumulator[Any] = coarse._holding(Contents(states, form, contents.skipped))
    return rolled


def _renamed(value: Any, names: Sequence[str] | None) -> Any:
    if isinstance(value, dict):
        return {name: _renamed(item, names) for name, item in value.items()}
    if not isinstance(value, Accumulator) or Need.GROUP not in value._layout.needs:
        return value
    own = {"names": names} if isinstance(value, GroupBy) else {}
    return value._from_config(_renamed(value._config(), names) | own)


def _merge_picked(target: Bundle, source: Bundle, pick: Any) -> None:
    for spec in target.layout.specs:
        state, fine = target[spec], source[spec]
        if Need.GROUP not in spec.needs:
            state.merge(fine)
        elif spec.is_ordered:
            raise InputError("groups that hold Rolling, or lie in one, cannot be rolled up")
        elif isinstance(spec, ByPane):
            state.expired, state.horizon = fine.expired, fine.horizon
            for pane, bundle in fine.bundles.items():
                _merge_picked(state._bundle(pane), bundle, pick)
        elif isinstance(spec, ByGroup) and Need.GROUP not in spec.inner.needs:
            state.merge_as(fine, lambda key: pick(key) if isinstance(key, tuple) else key)
        else:
            raise InputError("a GroupBy that holds another cannot be rolled up")
