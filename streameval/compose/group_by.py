"""One accumulator for each group of rows."""

import datetime as dt
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from streameval.accumulator import A, T
from streameval.compose.keyed import KeyedBundles
from streameval.compose.wrapper import Wrapper, WrapperSpec, Wraps, template_of
from streameval.errors import FormatError, InputError, MergeError, StreamEvalError
from streameval.inputs import parameters
from streameval.inputs.batch import Batch
from streameval.inputs.column import from_array
from streameval.inputs.form import Form
from streameval.inputs.groups import (
    Key,
    KeyPart,
    as_key_dates,
    canonical_part,
    group_keys,
    sort_key,
)
from streameval.inputs.needs import Need
from streameval.messages import remedy, subject
from streameval.states.base import Rows
from streameval.states.bundle import Bundle, Layout
from streameval.storage import fields
from streameval.storage.fields import Tree


class Groups(KeyedBundles):
    """A bundle for each group, up to a limit."""

    __slots__ = ("max_groups",)

    def __init__(self, layout: Layout, max_groups: int) -> None:
        super().__init__(layout)
        self.max_groups = max_groups

    def in_order(self) -> list[tuple[Key, Bundle]]:
        """Return the groups sorted by key, with None last."""
        return sorted(self.bundles.items(), key=lambda group: sort_key(group[0]))

    def add(self, rows: Rows) -> None:
        """Refuse a flood of keys before each has states. Limited rows only ever go to a draft."""
        codes, choices = rows[0].codes, rows[0].choices
        if min(len(codes), len(choices)) > self.max_groups:
            used = np.flatnonzero(np.bincount(codes)).tolist()
            self._check_room(len({choices[code] for code in used}), InputError)
        super().add(rows)

    def check_merge(self, other: Self, error: type[StreamEvalError]) -> None:
        new = sum(key not in self.bundles for key in other.bundles)
        self._check_room(len(self.bundles) + new, error)
        super().check_merge(other, error)

    def _check_room(self, groups: int, error: type[StreamEvalError]) -> None:
        if groups > self.max_groups:
            problem = (
                f" would make {groups:,} groups or more, and max_groups is {self.max_groups:,}"
            )
            advice = remedy("raise it, or group by something coarser")
            raise error(subject("group", "") + "that" + problem + advice)

    def dump(self) -> Tree:
        return {
            "groups": [{"key": dump_key(key), **bundle.dump()} for key, bundle in self.in_order()]
        }


def dump_key(key: Key) -> Any:
    """Return a group key as a JSON value."""
    if isinstance(key, tuple):
        return [dump_key(part) for part in key]
    return key.isoformat() if isinstance(key, dt.date) else key


def load_key(saved: Any, form: Form) -> Key:
    """Invert `dump_key`, for input of this form."""
    if type(saved) is not list:
        fields.require(
            form.get("group_width") == "a single key", "a group key has the wrong length"
        )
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
    raise FormatError("the state is inconsistent: a group key is of the wrong kind")


@dataclass(frozen=True)
class ByGroup(WrapperSpec[Groups]):
    """The inner layout, for each value of `group=`."""

    kind = "groups"
    max_groups: int
    is_enforced: bool = field(default=True, compare=False)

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
        return group_keys(batch), self.inner.read(batch)

    def empty(self) -> Groups:
        return Groups(self.inner, self.max_groups if self.is_enforced else fields.MAX_COUNT)

    def load(self, tree: Tree, form: Form) -> Groups:
        state = self.empty()
        for group in fields.field(tree, "groups", list):
            bundle = self.inner.load(group, form)
            key = load_key(group.get("key"), form)
            fields.require(key not in state.bundles, "a group is repeated")
            state.bundles[key] = bundle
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

    Examples
    --------
    >>> errors = GroupBy(MAE()).update([1, 2, 3], [1, 3, 6], group=["fr", "de", "de"])
    >>> errors.result(), errors["de"].count
    ({'de': 2.0, 'fr': 0.0}, 2)
    """

    _division = "groups"

    def __init__(self, metric: A, max_groups: int = 100_000) -> None:
        self._inner = template_of(metric, "GroupBy")
        self._spec = ByGroup(self._inner._layout, parameters.integer("max_groups", max_groups, 1))
        self._declare([self._spec], self._inner._options)

    @property
    def max_groups(self) -> int:
        """The most groups that there may be."""
        return self._spec.max_groups

    if TYPE_CHECKING:

        def result(self: Wraps[T]) -> dict[Any, T]: ...

    def total(self) -> A:
        """Return a new accumulator with the rows of all groups."""
        if self._inner._layout.is_ordered:
            raise MergeError("the groups hold Rolling, which cannot merge")
        layout = self._inner._layout
        return self._read(
            lambda states: self._detach(self._inner, layout.merged(self._pieces(states)))
        )

    def __getitem__(self, key: Any) -> A:
        """Return a group as a live, read-only accumulator. `copy()` detaches it."""
        if key not in self:
            raise KeyError(key)
        key = _canonical(key)
        layout = self._inner._layout
        return self._view(
            self._inner, lambda states: states[self._spec].bundles.get(key) or layout.empty()
        )

    def __contains__(self, key: Any) -> bool:
        return self._read(lambda states: _canonical(key) in states[self._spec].bundles)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._read(lambda states: [key for key, _ in states[self._spec].in_order()]))

    def __len__(self) -> int:
        return self._read(lambda states: len(states[self._spec].bundles))

    def __bool__(self) -> bool:
        return True

    def _gather(self, states: Bundle, read: Callable[[Any, Bundle], Any]) -> Any:
        return {key: self._inner._gather(bundle, read) for key, bundle in self._slices(states)}

    def _count(self, states: Bundle) -> int:
        return sum(map(self._inner._count, states[self._spec].bundles.values()))

    def _pieces(self, states: Bundle) -> list[Bundle]:
        return [bundle for _, bundle in self._slices(states)]

    def _slices(self, states: Bundle) -> list[tuple[Key, Bundle]]:
        return states[self._spec].in_order()

    def _config(self) -> dict[str, Any]:
        return {"metric": self._inner, "max_groups": self.max_groups}


def _canonical(key: Any) -> Any:
    """Find a date under the key that `group=` gave it."""
    if isinstance(key, tuple):
        return tuple(map(_canonical, key))
    if isinstance(key, dt.datetime | np.datetime64):
        moment = from_array("key", np.array([key], object)).values
        return as_key_dates(moment).item() if moment.dtype.kind == "M" else None
    return key
