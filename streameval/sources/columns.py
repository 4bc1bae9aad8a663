"""Which columns feed which arguments of `update`, and errors in the words of those columns."""

import unicodedata
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from streameval.accumulator import Accumulator
from streameval.errors import InputError
from streameval.inputs.arguments import CHUNK_ROWS, GROUPED_CHUNK_ROWS, select_arguments
from streameval.inputs.containers import library_of
from streameval.inputs.needs import ARGUMENTS, PREDICTION, Need, Role, is_key
from streameval.messages import Message, Part, at_row, keyword, message_of

_MAX_LISTED = 40


class Field(NamedTuple):
    """A column, under the name that the user gave, in one role."""

    name: Hashable
    role: Role


class ColumnChoice:
    """The columns that an accumulator reads, by argument."""

    def __init__(self, metric: Accumulator[Any], named: Mapping[str, Any]) -> None:
        needs = metric._layout.needs
        given = {argument: _names(argument, value) for argument, value in named.items()}
        self._fields: dict[str, list[Field]] = {}
        for argument, names in select_arguments(given, needs).items():
            if names is None:
                wanted = "y_score" if argument == "y_pred" and not needs & PREDICTION else argument
                raise InputError(
                    "these metrics need " + keyword(f"{wanted}=") + " to name a column"
                )
            role = ARGUMENTS[argument].role_for(needs, len(names))
            self._fields[argument] = [Field(name, role) for name in names]
        self._tuple_keys = {a for a in named if is_key(a) and isinstance(named[a], list | tuple)}
        self.fields = {f: argument for argument, fields in self._fields.items() for f in fields}
        self.names = list(dict.fromkeys(field.name for field in self.fields))
        self.batch_rows = GROUPED_CHUNK_ROWS if Need.GROUP in needs else CHUNK_ROWS

    def arguments(self, column: Callable[[Field], Any]) -> dict[str, Any]:
        """Return the keywords for `update`."""
        found = {}
        for argument, fields in self._fields.items():
            if argument in self._tuple_keys:
                found[argument] = {field.name: column(field) for field in fields}
            else:
                found[argument] = side_by_side([column(field) for field in fields])
        return found

    def in_columns(self, error: InputError, start: int | None, base: int) -> Message:
        """Restate the refusal of rows from `start` on, with columns, and rows shown from `base`."""

        def word(part: Part) -> Part:
            if part.kind == "row":
                return Part("") if start is None else source_row(start + part.refers_to, base)
            argument, _, place = str(part.refers_to).partition(":")
            if part.kind != "subject" or not part.text or argument not in self._fields:
                return part
            names = [field.name for field in self._fields[argument]]
            is_one = place or len(names) == 1
            text = f"column {names[int(place or 0)]!r}" if is_one else f"one of {listing(names)}"
            return part._replace(text=text)

        return message_of(error).reworded(word)


def source_row(row: int, base: int) -> Part:
    """Refer to a row of a source. People count those of a file from 1."""
    return at_row(row).parts[0]._replace(text=f" at row {row + base:,}")


def _names(argument: str, value: Any) -> list[Hashable] | None:
    if value is None:
        return None
    names = list(value) if isinstance(value, list | tuple) else [value]
    if not names or not all(isinstance(name, str | int) for name in names):
        problem = " takes a column's name or a list of names, not the values"
        raise InputError(keyword(f"{argument}=") + problem)
    return names


def side_by_side(columns: list[Any]) -> Any:
    """Join columns in their own library's table, which keeps their nulls."""
    if len(columns) == 1:
        return columns[0]
    library = library_of(type(columns[0]))  # type: ignore[arg-type]
    if library not in ("pandas", "polars", "pyarrow"):
        return np.ma.column_stack(columns)
    module = __import__(library)
    table = module.table if library == "pyarrow" else module.DataFrame
    return table({str(place): column for place, column in enumerate(columns)})


def plain_name(name: Hashable) -> str:
    """Return a column's name without the differences that people do not mean."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def positions(names: Iterable[Hashable], available: Iterable[Hashable]) -> dict[Hashable, int]:
    """Find each column by its exact name, or else regardless of case and spacing."""
    available = list(available)
    exact: dict[Hashable, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for place, other in enumerate(available):
        exact.setdefault(other, []).append(place)
        loose.setdefault(plain_name(other), []).append(place)
    found = {}
    for name in names:
        places = exact.get(name) or loose.get(plain_name(name))
        if not places:
            problem = message_of(f"there is no column {name!r}")
            raise NoSuchColumn(problem + f"; the columns are {listing(available)}")
        if len(places) > 1:
            twins = listing([available[place] for place in places])
            raise InputError(message_of(f"more than one column could be {name!r}: {twins}"))
        found[name] = places[0]
    return found


class NoSuchColumn(InputError):
    """A named column is absent."""


def listing(names: list[Any]) -> str:
    """List names for a message of one line."""
    more = f" and {len(names) - _MAX_LISTED:,} more" * (len(names) > _MAX_LISTED)
    return (", ".join(map(quoted, names[:_MAX_LISTED])) or "none") + more


def quoted(value: Any) -> str:
    """Show a value from the data in a message of one line."""
    return repr(value[:80] + "..." if isinstance(value, str) and len(value) > 80 else value)
