"""Changes to states that happen whole or not at all, wherever an exception strikes.

Ctrl-C and `MemoryError` can come between any two lines. So before a state changes anything, it
calls `remember` or `remember_items`. Inside `atomically` that notes the old value, and elsewhere,
as for a draft that nobody else sees, it does nothing.
"""

import functools
import os
from collections.abc import Callable
from threading import get_ident
from typing import Any, NamedTuple, TypeVar

import numpy as np

T = TypeVar("T")

_ABSENT = object()


class _Journal(NamedTuple):
    notes: list[list[Any]]  # each is a function that swaps, and its arguments: the old value last
    chores: list[Callable[[], object]]
    token: object


_open: dict[int, _Journal] = {}  # by thread


@functools.cache
def _slots_of(cls: type) -> tuple[str, ...]:
    return tuple(name for base in cls.__mro__ for name in vars(base).get("__slots__", ()))


def _swap_attributes(holder: object, names: tuple[str, ...], values: list[Any]) -> list[Any]:
    current = [getattr(holder, name) for name in names]
    for name, value in zip(names, values, strict=True):
        setattr(holder, name, value)
    return current


def _items(container: Any, index: Any) -> Any:
    if isinstance(container, dict):
        return container.get(index, _ABSENT)
    return np.array(container[index]) if isinstance(container, np.ndarray) else container[index]


def _swap_items(container: Any, index: Any, items: Any) -> Any:
    current = _items(container, index)
    if items is _ABSENT:
        container.pop(index, None)
    else:
        container[index] = items
    return current


def remember(holder: object) -> None:
    """Note what an object's slots refer to. Whatever is changed in place needs its own note."""
    if journal := _open.get(get_ident()):
        names = _slots_of(type(holder))  # type: ignore[arg-type]
        journal.notes.append([_swap_attributes, holder, names, [getattr(holder, n) for n in names]])


def remember_items(container: Any, index: Any) -> None:
    """Note a dict's item or its absence, a list's item, or any selection of an array."""
    if journal := _open.get(get_ident()):
        journal.notes.append([_swap_items, container, index, _items(container, index)])


def afterwards(chore: Callable[[], object]) -> None:
    """Do work that changes no result once the change is whole, so that it needs no undoing."""
    if journal := _open.get(get_ident()):
        journal.chores.append(chore)
    else:
        chore()


def _swap(notes: list[list[Any]]) -> None:
    """Undo the changes, and leave notes that redo them."""
    notes.reverse()
    for note in notes:
        note[-1] = note[0](*note[1:])


def atomically(change: Callable[[], object]) -> None:
    """Make a change, or undo all of it. Within another, it is part of that one."""
    thread, journal = get_ident(), _Journal([], [], object())
    if thread in _open:
        change()
        return
    try:
        _open[thread] = journal
        change()
        del _open[thread]
    except BaseException:
        _open.pop(thread, None)
        _swap(journal.notes)
        raise
    for chore in journal.chores:
        chore()


def open_change() -> object | None:
    """Return a token for the change that this thread is in the middle of, if any."""
    journal = _open.get(get_ident())
    return journal and journal.token


def as_before(look: Callable[[], T]) -> T:
    """Look at the states as they were before the change that this thread is in the middle of.

    A look may tidy them, so it is undone too. It must return nothing that it has changed.
    """
    thread, own = get_ident(), _Journal([], [], object())
    outer, _open[thread] = _open[thread], own
    _swap(outer.notes)
    try:
        return look()
    finally:
        _swap(own.notes)
        _swap(outer.notes)
        _open[thread] = outer


def _undo_other_threads() -> None:
    """A forked child has only one thread, so the others will never finish their changes."""
    for thread in _open.keys() - {get_ident()}:
        _swap(_open.pop(thread).notes)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_undo_other_threads)
