"""Where an accumulator finds its rows: in a store of its own, or as a part of another's."""

from collections.abc import Callable, Iterable
from typing import Any, Self, TypeVar

from streameval.errors import StreamEvalError, warn
from streameval.feeding.contents import Contents
from streameval.feeding.device.dynamo import untraced
from streameval.feeding.store import Store
from streameval.inputs.form import Form, part_of
from streameval.inputs.needs import RowOptions
from streameval.states.base import Spec
from streameval.states.bundle import Bundle, Layout
from streameval.storage.about import NOTHING, About

H = TypeVar("H", bound="Holder")
T = TypeVar("T")

_SHUT = Store(Layout(()), RowOptions())


def _same_states(states: Bundle) -> Bundle:
    return states


@untraced
class Holder:
    """A configuration that is attached to a store."""

    _layout: Layout
    _options: RowOptions
    _store: Store
    _inlet: Store  # its own store, or for a read-only part, one that takes no call
    # A read-only part of another accumulator shares its store, and finds its states there.
    _locate: Callable[[Bundle], Bundle] | None
    _has_all_rows = True  # of the store, as opposed to those of one group
    _trusted_form: Form | None = None  # forms are replaced, never changed

    def _declare(self, specs: Iterable[Spec[Any]], options: RowOptions) -> None:
        """Finish construction. Metrics are frozen, hence the way attributes are set."""
        object.__setattr__(self, "_layout", Layout.of(specs))
        object.__setattr__(self, "_options", options)
        self._attach(Store(self._layout, options))

    def _attach(self, store: Store, locate: Callable[[Bundle], Bundle] | None = None) -> None:
        object.__setattr__(self, "_store", store)
        object.__setattr__(self, "_locate", locate)
        object.__setattr__(self, "_inlet", _SHUT if locate else store)

    def _with(self, store: Store, locate: Callable[[Bundle], Bundle] | None = None) -> Self:
        twin = object.__new__(type(self))
        for name, value in vars(self).items():
            object.__setattr__(twin, name, value)
        twin._attach(store, locate)
        return twin

    def _for_checkpoint(self) -> Self:
        """Return these rows for saving, which a bad update with CUDA tensors must not prevent."""
        return self._with(self._store.for_checkpoint(), self._locate)

    def _holding(self, contents: Contents) -> Self:
        """Return one of this configuration that owns these contents."""
        contents.form = part_of(contents.form, self._layout.needs)
        return self._with(Store(self._layout, self._options, contents))

    def _showing(self, states: Bundle) -> Self:
        """Return one of this configuration that reads these states, and must not change."""
        return self._holding(Contents(states.select(self._layout)))

    def _view(
        self, part: H, step: Callable[[Bundle], Bundle] | None = None, has_all_rows: bool = False
    ) -> H:
        """Return `part` as a live, read-only view of these states, or of those `step` finds."""
        outer = self._locate or _same_states
        view = part._with(self._store, (lambda states: step(outer(states))) if step else outer)
        has_all_rows = (has_all_rows or not step) and (self._has_all_rows or not self._locate)
        object.__setattr__(view, "_has_all_rows", has_all_rows)
        return view

    @property
    def _about(self) -> About:
        """What saved files said of the rows. It is not true of a part of them."""
        return NOTHING if self._locate else self._store.about

    def _described(self, about: About) -> Self:
        self._own_store().about = about
        return self

    def _skipped(self) -> int:
        """Rows are left out before they have a group, so a single group counts none."""
        return self._store.contents().skipped if self._has_all_rows or not self._locate else 0

    def _own_store(self) -> Store:
        if self._locate:
            raise StreamEvalError(
                "this is a read-only part of a suite or wrapper; change the whole, or use copy()"
            )
        return self._store

    def _read(self, reader: Callable[[Bundle], T]) -> T:
        """Call `reader` on this accumulator's up-to-date states, under the lock."""
        with self._store.lock:
            states = self._store.contents().states
            return reader(self._locate(states) if self._locate else states)

    def _detach(self, part: H, states: Bundle) -> H:
        """Return `part` as the owner of states taken from this accumulator. Hold the lock."""
        return part._holding(Contents(states, self._store.contents().form, self._skipped()))

    def _snapshot(self) -> Contents:
        with self._store.lock:
            form = part_of(self._store.contents().form, self._layout.needs)
            return Contents(self._read(self._layout.copy), form, self._skipped())

    def _doubts(self, form: Form, pieces: Callable[[], Iterable[Bundle]]) -> Iterable[str | None]:
        """Yield warnings about all the rows, and None if more rows of this form may bring one."""
        return ()

    def _voice_doubts(self) -> bool:
        """Warn, once however many groups there are. Tell whether there is no doubt to watch."""
        with self._store.lock:
            form = self._store.contents().form
            if form is self._trusted_form:
                return True
            doubts = dict.fromkeys(self._doubts(form, lambda: self._read(lambda states: [states])))
            if not doubts:
                object.__setattr__(self, "_trusted_form", form)
        for doubt in filter(None, doubts):
            warn(doubt)
        return not doubts
