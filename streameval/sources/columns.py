"""Which columns feed which arguments of `update`, and errors in the words of those columns."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streameval.accumulator import Accumulator
from streameval.errors import InputError, warn
from streameval.inputs.arguments import CHUNK_ROWS, GROUPED_CHUNK_ROWS, select_arguments
from streameval.inputs.containers import Named, open_source
from streameval.inputs.models import PREDICTIONS, gathered, is_of_a_model, spread
from streameval.inputs.needs import ARGUMENTS, PREDICTION, Need, Role, argument_of, is_key
from streameval.inputs.twins import plain_name as plain_name
from streameval.messages import Message, Part, at_row, keyword, message_of, remedy, subject
from streameval.sources.epochs import check_unit, in_seconds, with_unit_advice

_MAX_LISTED = 40
_SAMPLE_ROWS = 1000

# A column, and the keys that lead from it to a value nested in it.
KeyPath: TypeAlias = tuple[Any, ...]


class Field(NamedTuple):
    """A column, under the name that the user gave, in one role."""

    name: Hashable
    role: Role


class ColumnChoice:
    """The columns that an accumulator reads, by argument."""

    def __init__(
        self, metric: Accumulator[Any], named: Mapping[str, Any], time_unit: str = "s"
    ) -> None:
        needs, self._models = metric._layout.needs, metric._layout.models
        named = _of_models(named, self._models)
        self._time_unit = check_unit(time_unit, named.get("time") is not None)
        given = {argument: names_in(argument, value) for argument, value in named.items()}
        self._fields: dict[str, list[Field]] = {}
        for argument, names in select_arguments(given, needs).items():
            if names is None and is_of_a_model(argument):
                raise InputError(subject(argument) + " names no column")
            if names is None:
                wanted = "y_score" if argument == "y_pred" and not needs & PREDICTION else argument
                raise InputError(
                    "these metrics need " + keyword(f"{wanted}=") + " to name a column"
                )
            role = argument_of(argument).role_for(needs, len(names))
            self._fields[argument] = [Field(name, role) for name in names]
        self._tuple_keys = {a for a in named if is_key(a) and isinstance(named[a], list | tuple)}
        self.fields = {
            field: argument.partition(":")[0]
            for argument, fields in self._fields.items()
            for field in fields
        }
        self.names = list(dict.fromkeys(field.name for field in self.fields))
        self.batch_rows = GROUPED_CHUNK_ROWS if Need.GROUP in needs else CHUNK_ROWS
        self.takes_lists = takes_lists(metric)
        self.point_out_models = SeveralModels(metric, self._fields).point_out

    def arguments(self, column: Callable[[Field], Any]) -> dict[str, Any]:
        """Return the keywords for `update`."""
        found = {}
        for argument, fields in self._fields.items():
            if argument in self._tuple_keys:
                found[argument] = {field.name: column(field) for field in fields}
            elif fields[0].role is Role.TIME:
                found[argument] = in_seconds(column(fields[0]), self._time_unit)
            else:
                found[argument] = side_by_side([(field.name, column(field)) for field in fields])
        return gathered(found, self._models)

    def name_of(self, argument: str | None) -> Hashable:
        """Return an argument's first column, or any column for none."""
        own = (field.name for field, its in self.fields.items() if its == argument)
        return next(own, self.names[0])

    def in_columns(self, error: InputError, start: int | None, base: int) -> Message:
        """Restate the refusal of rows from `start` on, with columns, and rows shown from `base`."""

        def word(part: Part) -> Part:
            if part.kind == "row":
                return Part("") if start is None else source_row(start + part.refers_to, base)
            argument, _, place = str(part.refers_to).partition(":")
            if part.refers_to in self._fields:
                argument, place = part.refers_to, ""
            if part.kind != "subject" or not part.text or argument not in self._fields:
                return part
            names = [field.name for field in self._fields[argument]]
            is_one = place or len(names) == 1
            text = f"column {names[int(place or 0)]!r}" if is_one else f"one of {listing(names)}"
            return part._replace(text=text)

        return with_unit_advice(message_of(error).reworded(word))


def _of_models(named: Mapping[str, Any], models: Sequence[str]) -> Mapping[str, Any]:
    """Give each model's columns an argument. A list will do if they bear the models' names."""
    if not models:
        return named
    listed = {
        argument: dict(zip(models, models, strict=True))
        for argument in PREDICTIONS
        if isinstance(value := named.get(argument), list | tuple) and list(value) == list(models)
    }
    return spread({**named, **listed}, models)


class SeveralModels:
    """The arguments with several columns that nothing says are classes."""

    def __init__(self, metric: Accumulator[Any], fields: Mapping[str, list[Field]]) -> None:
        needs, meanings = metric._layout.needs, metric._layout.meanings
        is_explained = any(meaning.classes or meaning.from_logits for meaning in meanings)
        may_be_models = Need.TRUE_LABELS in needs and not is_explained and not takes_lists(metric)
        self._fields = fields
        self._doubtful = [
            name
            for name, argument in ARGUMENTS.items()
            if may_be_models and argument.has_classes and len(fields.get(name, ())) > 1
        ]

    def point_out(self, arguments: Mapping[str, Any]) -> None:
        """Warn, on the first rows taken, if columns read as classes look like several models."""
        doubtful, self._doubtful = self._doubtful, []
        for argument in doubtful:
            source = open_source(argument, arguments[argument])
            if _look_like_models(source.read(0, min(source.shape[0], _SAMPLE_ROWS)).values):
                names = [field.name for field in self._fields[argument]]
                advice = "to compare models, use " + keyword("Compare") + "; if these are classes, "
                warn(
                    f"the columns {listing(names)} of "
                    + keyword(f"{argument}=")
                    + f" were read as one model's scores for the classes 0 to {len(names) - 1}, "
                    "though they do not add up to 1"
                    + remedy(advice + "name them in " + keyword("classes="))
                )


def takes_lists(metric: Accumulator[Any]) -> bool:
    """Tell whether a row may hold several labels."""
    return metric._options.flatten or Need.INDICATORS in metric._layout.needs


def _look_like_models(scores: Any) -> bool:
    """Probabilities of classes add up to 1. Their logits leave [0, 1], and pull apart."""
    scores = np.asarray(scores, np.float64)
    scores = scores[np.isfinite(scores).all(axis=1)]
    if np.allclose(scores.sum(axis=1), 1, atol=0.01 * scores.shape[1]):
        return False
    centred = scores - scores.mean(axis=0)
    move_together = scores.shape[1] == 2 and centred[:, 0] @ centred[:, 1] > 0
    return bool(move_together or ((scores >= 0) & ((scores <= 1) | (scores % 1 == 0))).all())


def source_row(row: int, base: int) -> Part:
    """Refer to a row of a source. People count those of a file from 1."""
    return at_row(row).parts[0]._replace(text=f" at row {row + base:,}")


def names_in(argument: str, value: Any) -> list[Hashable] | None:
    """Read an argument that names one column or several."""
    if value is None:
        return None
    names = list(value) if isinstance(value, list | tuple) else [value]
    if not names or not all(isinstance(name, str | int) for name in names):
        problem = " takes a column's name or a list of names, not the values"
        if isinstance(value, Mapping) and argument in PREDICTIONS:
            problem += remedy("only a Compare takes {model: column}")
        raise InputError(keyword(argument.partition(":")[0] + "=") + problem)
    return names


def side_by_side(named: list[tuple[Hashable, Any]]) -> Any:
    """Return one column as it is, and several under their names, which `update` checks."""
    titles, columns = [str(name) for name, _ in named], [column for _, column in named]
    return columns[0] if len(columns) == 1 else Named(titles, columns)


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


def leads_to(column: Hashable, name: Hashable) -> bool:
    """Tell whether a name such as "output.score" could lie inside a column."""
    return plain_name(name).startswith(plain_name(column) + ".")


def key_paths(
    names: Iterable[Hashable], keys_in: Callable[[KeyPath], Iterable[Any]]
) -> list[KeyPath]:
    """List the columns, and those keys nested in them that the names may mean."""
    paths: list[KeyPath] = [(key,) for key in keys_in(())]
    dotted = [name for name in names if "." in str(name)]
    taken = {plain_name(key) for (key,) in paths} if dotted else set()
    if dotted := [name for name in dotted if plain_name(name) not in taken]:
        for path in paths:  # which grows
            if any(leads_to(path_name(path), name) for name in dotted):
                paths += [(*path, key) for key in keys_in(path)]
    return paths


def path_name(path: KeyPath) -> Any:
    """Write a path as users do."""
    return path[0] if len(path) == 1 else ".".join(map(str, path))


class NoSuchColumn(InputError):
    """A named column is absent."""


def listing(names: list[Any]) -> str:
    """List names for a message of one line."""
    more = f" and {len(names) - _MAX_LISTED:,} more" * (len(names) > _MAX_LISTED)
    return (", ".join(map(quoted, names[:_MAX_LISTED])) or "none") + more


def quoted(value: Any) -> str:
    """Show a value from the data in a message of one line."""
    return repr(value[:80] + "..." if isinstance(value, str) and len(value) > 80 else value)
