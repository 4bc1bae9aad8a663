"""The names of a group key's columns."""

import contextlib
from ast import literal_eval
from collections.abc import Callable, Sequence
from numbers import Integral
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

from streameval.errors import InputError, refusal
from streameval.inputs import parameters
from streameval.inputs.form import Form
from streameval.inputs.groups import SINGLE_KEY, Key
from streameval.messages import keyword, remedy

Names: TypeAlias = tuple[str, ...]


class Found(tuple[str, ...]):
    """Names that nobody declared, but `evaluate` filled in. They bind no later use."""

    __slots__ = ()


def as_names(given: Any) -> Names | None:
    """Accept a name, distinct names, or None."""
    if given is None or isinstance(given, Found):
        return given or None
    names = (given,) if isinstance(given, str) else parameters.sequence("names", given)
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise InputError(f"names must be distinct strings, not {given!r}")
    return tuple(map(str, names))


def width_of(form: Form) -> int | None:
    """Return how many columns the keys have, once there are rows."""
    width = form.get("group_width")
    return width if isinstance(width, int) else 1 if width else None


def titles_in(form: Form) -> Names | None:
    """Return the titles of the dict or frame that held the keys."""
    if "group_names" in form:
        with contextlib.suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return as_names(literal_eval(str(form["group_names"])))
    return None


def check_names(names: Names, form: Form) -> None:
    """Refuse keys that the names would misdescribe."""
    if (width := width_of(form)) != len(names):
        problem = f"has {width} column{'s' * (width != 1)}, and "
        raise refusal("group", problem + keyword("names=") + f" has {len(names)}")
    titles = titles_in(form) or names
    if any(title != name and title in names for title, name in zip(titles, names, strict=False)):
        problem = f"has the columns {list(titles)}, and " + keyword("names=", repr(list(names)))
        raise refusal("group", problem + remedy("put them in the same order"))


class Narrowing(NamedTuple):
    """What becomes of the names, the input's form and each key, once only some columns are kept."""

    names: list[str] | None
    form: Form
    new_key: Callable[[Key], Key]

    @staticmethod
    def of(columns: Sequence[Any], names: Names | None, form: Form) -> "Narrowing":
        """Keep these columns, given by name or position."""
        positions = positions_of(columns, names, len(names) if names else width_of(form))
        pick = itemgetter(*positions)
        return Narrowing(
            [names[position] for position in positions] if names else None,
            narrowed(form, positions),
            lambda key: pick(key) if isinstance(key, tuple) else key,
        )


def positions_of(columns: Sequence[Any], names: Names | None, width: int | None) -> list[int]:
    """Return where columns are in a key, given their names or positions."""
    positions = []
    for column in columns:
        if isinstance(column, str):
            if column not in (names or ()):
                known = f"its columns are {list(names)}" if names else "give a position, from 0"
                raise InputError(f"the key has no column named {column!r}; {known}")
            positions.append((names or ()).index(column))
        elif isinstance(column, Integral):
            last = 2**16 if width is None else width - 1
            positions.append(parameters.integer("a column's position", column, 0, last))
        else:
            raise InputError(f"give each column by itself, as a name or a position, not {column!r}")
    if not positions:
        raise InputError("name at least one column of the key; total() joins all groups")
    if len(set(positions)) < len(positions):
        raise InputError(f"a column is given twice in {list(columns)}")
    return positions


def narrowed(form: Form, positions: Sequence[int]) -> Form:
    """Return the form that rows would have had with only these columns as their keys."""
    kept = {name: value for name, value in form.items() if not name.startswith("group")}
    if "group_width" in form:
        is_single = len(positions) == 1
        kept["group_width"] = SINGLE_KEY if is_single else len(positions)
        for place, position in enumerate(positions):
            if kind := form.get(f"group:{position}", form.get("group")):
                kept["group" if is_single else f"group:{place}"] = kind
    return kept
