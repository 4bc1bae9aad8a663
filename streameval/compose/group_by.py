"""One accumulator for each group of rows."""

import datetime as dt
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from streameval.accumulator import A, T
from streameval.compose import key_names
from streameval.compose.group_means import mean_result
from streameval.compose.group_results import results_of
from streameval.compose.groups import Groups
from streameval.compose.key_names import Names
from streameval.compose.wrapper import Wrapper, WrapperSpec, Wraps, result_of, template_of
from streameval.errors import InputError, MergeError
from streameval.feeding.contents import Contents
from streameval.inputs import parameters
from streameval.inputs.batch import Batch
from streameval.inputs.column import from_array
from streameval.inputs.form import Form
from streameval.inputs.groups import (
    SINGLE_KEY,
    Key,
    KeyPart,
    as_key_dates,
    canonical_part,
    group_keys,
)
from streameval.inputs.needs import Need
from streameval.inputs.ranges import load_range, range_kind
from streameval.inputs.twins import doubt_of_groups, near_twins
from streameval.states.base import Rows
from streameval.states.bundle import Bundle, Layout
from streameval.states.tally import ROWS
from streameval.storage import fields
from streameval.storage.fields import Tree


def dump_key(key: Key) -> Any:
    """Return a group key as a JSON value."""
    if isinstance(key, tuple):
        return [dump_key(part) for part in key]
    if range_kind(key):
        return str(key)
    return key.isoformat() if isinstance(key, dt.date) else key


def load_key(saved: Any, form: Form) -> Key:
    """Invert `dump_key`, for input of this form."""
    if type(saved) is not list:
        fields.require(form.get("group_width") == SINGLE_KEY, "a group key has the wrong length")
        return _load_part(saved, form.get("group"))
    fields.require(form.get("group_width") == len(saved), "a group key has the wrong length")
    return tuple(_load_part(part, form.get(f"group:{place}")) for place, part in enumerate(saved))


def _load_part(saved: Any, kind: int | str | None) -> KeyPart:
    if saved is None or (kind == "strings" and type(saved) is str):
        return saved
    if kind == "numbers" and (
        type(saved) is int or (type(saved) is float and math.isfinite(saved))
    ):
        return canonical_part(saved)
    try:
        if kind == "dates":
            return dt.date.fromisoformat(saved)
        if kind == "datetimes":
            return dt.datetime.fromisoformat(saved).replace(tzinfo=None)
    except (TypeError, ValueError):
        pass
    key: KeyPart = load_range(saved, kind)
    return key


@dataclass(frozen=True)
class ByGroup(WrapperSpec[Groups]):
    """The inner layout, for each value of `group=`."""

    kind = "groups"
    max_groups: int
    is_enforced: bool = field(default=True, compare=False)
    names: Names | None = field(default=None, compare=False)

    @property
    def needs(self) -> frozenset[Need]:
        return self.inner.needs | {Need.GROUP}

    @property
    def is_limited(self) -> bool:
        return True

    @property
    def vetted_arguments(self) -> frozenset[str] | None:
        return self.inner.vetted_arguments

    def read(self, batch: Batch) -> Rows:
        keys = group_keys(batch)
        if self.names and not isinstance(self.names, key_names.Found):
            key_names.check_names(self.names, batch.form)
        return keys, self.inner.read(batch)

    def empty(self) -> Groups:
        limit = self.max_groups if self.is_enforced else fields.MAX_COUNT
        return Groups(self.inner, limit, dump_key)

    def load(self, tree: Tree, form: Form) -> Groups:
        state, bundles = self.empty(), dict[Key, Bundle]()
        for group in fields.field(tree, "groups", list):
            bundle = self.inner.load(group, form)
            key = load_key(group.get("key"), form)
            fields.require(key not in bundles, "a group is repeated")
            has_rows = ROWS not in self.inner.positions or bundle[ROWS].count
            fields.require(has_rows, "a group has no rows")
            bundles[key] = bundle
        state.shelf.put(list(bundles), list(bundles.values()))
        return state


def without_group_limits(layout: Layout) -> Layout:
    """Return an equal layout whose states take any number of groups."""
    return Layout.of(
        replace(spec, is_enforced=False) if isinstance(spec, ByGroup) else spec
        for spec in layout.specs
    )


class GroupBy(Wrapper[A, dict[Any, Any]]):
    """A metric for each value of `group=`. The result is {group: result}, sorted.

    `group=` is one key for all rows, a column of keys, or a dict or frame of columns,
    which gives tuple keys. Rows whose key is missing are kept under None.

    Parameters
    ----------
    metric : Accumulator
        Any metric, suite or wrapper. Only its configuration is taken.
    max_groups : int
        A call that would make more groups is refused.
    names : str or sequence of str, optional
        The names of the key's columns, for `rollup`. They are saved, and `==` ignores them.

    Examples
    --------
    >>> errors = GroupBy(MAE()).update([1, 2, 3], [1, 3, 6], group=["fr", "de", "de"])
    >>> errors.result(), errors["de"].count
    ({'de': 2.0, 'fr': 0.0}, 2)
    """

    _division = "groups"
    _descriptive = frozenset({"names"})

    def __init__(
        self, metric: A, max_groups: int = 100_000, *, names: str | Sequence[str] | None = None
    ) -> None:
        self._inner = template_of(metric, "GroupBy")
        limit = parameters.integer("max_groups", max_groups, 1)
        self._spec = ByGroup(self._inner._layout, limit, names=key_names.as_names(names))
        self._declare([self._spec], self._inner._options)

    @property
    def max_groups(self) -> int:
        """The most groups that there may be."""
        return self._spec.max_groups

    @property
    def names(self) -> Names | None:
        """The names of the key's columns: `names=`, or else those of a dict or frame of keys."""
        form = self._store.contents().form
        names = self._spec.names or key_names.titles_in(form)
        return names if names and key_names.width_of(form) in (None, len(names)) else None

    if TYPE_CHECKING:

        def result(self: Wraps[T]) -> dict[Any, T]: ...

    def total(self) -> A:
        """Return a new accumulator with the rows of all groups."""
        layout = self._mergeable_layout()
        return self._read(
            lambda states: self._detach(self._inner, layout.merged(self._pieces(states)))
        )

    def rollup(self, *columns: str | int) -> Self:
        """Return a new `GroupBy` whose keys are only these columns, by name or position.

        It is what grouping the same rows by those columns gives. One column gives plain keys.

        Examples
        --------
        >>> keys = {"country": ["de", "de", "fr"], "device": ["phone", "pc", "pc"]}
        >>> GroupBy(MAE()).update([0, 0, 0], [1, 3, 5], group=keys).rollup("country").result()
        {'de': 2.0, 'fr': 5.0}
        """
        layout = self._mergeable_layout()
        if Need.GROUP in layout.needs:
            raise InputError("a GroupBy that holds another cannot be rolled up")

        def rolled(states: Bundle) -> Any:
            narrowing = key_names.Narrowing.of(columns, self.names, self._store.contents().form)
            coarse = type(self)(self._inner, self.max_groups, names=narrowing.names)
            coarse_states = coarse._layout.empty()
            coarse_states[coarse._spec].merge_as(states[self._spec], narrowing.new_key)
            return coarse._holding(Contents(coarse_states, narrowing.form, self.skipped))

        result: Self = self._read(rolled)
        return result

    def mean(self) -> Any:
        """Return the mean of the groups' results, in which each group counts once.

        It is shaped like the metric's result. Each number leaves out the groups in which it is
        undefined. A curve gives the means of its numbers in `to_rows`, and a table gives None.

        Examples
        --------
        >>> GroupBy(MAE()).update([0, 0, 0], [1, 3, 5], group=["de", "de", "fr"]).mean()
        3.5
        """
        return self._read(lambda states: mean_result(self._inner, self._bundles(states)))

    def _mergeable_layout(self) -> Layout:
        if self._inner._layout.is_ordered:
            raise MergeError("the groups hold Rolling, which cannot merge")
        return self._inner._layout

    def __getitem__(self, key: Any) -> A:
        """Return a group as a live, read-only accumulator. `copy()` detaches it."""
        if key not in self:
            raise KeyError(key)
        key = _canonical(key)
        return self._view(self._inner, lambda states: states[self._spec].get(key))

    def __contains__(self, key: Any) -> bool:
        return self._read(lambda states: _canonical(key) in states[self._spec].shelf.slots)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._read(lambda states: states[self._spec].keys()))

    def __len__(self) -> int:
        return self._read(lambda states: len(states[self._spec].shelf.slots))

    def __bool__(self) -> bool:
        return True

    def _gather(self, states: Bundle, read: Callable[[Any, Bundle], Any]) -> Any:
        if read is result_of:
            return results_of(self._inner, states[self._spec].shelf)
        return {key: self._inner._gather(bundle, read) for key, bundle in self._slices(states)}

    def _doubts(self, form: Form, pieces: Callable[[], Iterable[Bundle]]) -> Iterable[str | None]:
        yield from super()._doubts(form, pieces)
        if any(name.startswith("group") and kind == "strings" for name, kind in form.items()):
            shelves = [states[self._spec].shelf for states in pieces()]
            if len(shelves) == 1:
                twins = shelves[0].near_twins()
            else:
                twins = near_twins(dict.fromkeys(key for shelf in shelves for key in shelf.slots))
            yield doubt_of_groups(twins)

    def _count(self, states: Bundle) -> int:
        shelf = states[self._spec].shelf
        if ROWS not in shelf.layout.positions:
            return sum(map(self._inner._count, self._bundles(states)))
        return sum(shelf.rack(ROWS).grid[:, :1].ravel().tolist())

    def _pieces(self, states: Bundle) -> list[Bundle]:
        is_ordered = self._inner._layout.is_ordered
        return list(self._bundles(states)) if is_ordered else [states[self._spec].shelf.total()]

    def _bundles(self, states: Bundle) -> Iterator[Bundle]:
        return (bundle for _, bundle in self._slices(states))

    def _slices(self, states: Bundle) -> Iterator[tuple[Key, Bundle]]:
        return states[self._spec].in_order()

    def _config(self) -> dict[str, Any]:
        names = {"names": self._spec.names} if self._spec.names else {}
        return {"metric": self._inner, "max_groups": self.max_groups, **names}

    def _key_names(self) -> Names | None:
        return self._spec.names

    def _named(self, names: Names) -> Self:
        own = self._spec.names
        is_declared = own and not isinstance(own, key_names.Found)
        return self._from_config(self._config() | {"names": own if is_declared else names})


def _canonical(key: Any) -> Any:
    """Find a date under the key that `group=` gave it."""
    if isinstance(key, tuple):
        return tuple(map(_canonical, key))
    if isinstance(key, dt.datetime | np.datetime64):
        moment = from_array("key", np.array([key], object)).values
        return as_key_dates(moment).item() if moment.dtype.kind == "M" else None
    return key
