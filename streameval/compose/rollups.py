"""`GroupBy.rollup` for groups that lie inside windows and suites."""

from collections.abc import Callable, Sequence
from typing import Any

from streameval.accumulator import Accumulator
from streameval.compose.group_by import ByGroup, GroupBy
from streameval.compose.key_names import Narrowing
from streameval.compose.panes import ByPane
from streameval.configuration import with_each_inner
from streameval.errors import InputError
from streameval.feeding.contents import Contents
from streameval.inputs.groups import Key
from streameval.inputs.needs import Need
from streameval.states.bundle import Bundle


def rolled_up(accumulator: Accumulator[Any], columns: Sequence[str | int]) -> Accumulator[Any]:
    """Return what the same rows give when every group's key is only these of its columns."""
    if Need.GROUP not in accumulator._layout.needs:
        raise InputError("there are no groups to roll up")
    contents, names = accumulator._snapshot(), accumulator._key_columns()
    narrowing = Narrowing.of(columns, names, contents.form)
    coarse = _renamed(accumulator, narrowing.names)
    states = coarse._layout.empty()
    _merge_picked(states, contents.states, narrowing.new_key)
    return coarse._holding(Contents(states, narrowing.form, contents.skipped))


def _renamed(accumulator: Accumulator[Any], names: Sequence[str] | None) -> Accumulator[Any]:
    if Need.GROUP not in accumulator._layout.needs:
        return accumulator
    config = with_each_inner(accumulator._config(), lambda inner: _renamed(inner, names))
    own = {"names": names} if isinstance(accumulator, GroupBy) else {}
    return accumulator._from_config(config | own)


def _merge_picked(target: Bundle, source: Bundle, new_key: Callable[[Key], Key]) -> None:
    for spec in target.layout.specs:
        state, fine = target[spec], source[spec]
        if Need.GROUP not in spec.needs:
            state.merge(fine)
        elif spec.is_ordered:
            raise InputError("groups that hold Rolling, or lie in one, cannot be rolled up")
        elif isinstance(spec, ByPane):
            state.expired, state.horizon = fine.expired, fine.horizon
            for pane, bundle in fine.bundles.items():
                _merge_picked(state._bundle(pane), bundle, new_key)
        elif isinstance(spec, ByGroup) and Need.GROUP not in spec.inner.needs:
            state.merge_as(fine, new_key)
        else:
            raise InputError("a GroupBy that holds another cannot be rolled up")
