"""Several models' predictions for the same rows, as columns named like "y_score:'old'"."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from streameval.errors import refusal
from streameval.inputs.batch import Batch
from streameval.inputs.frames import columns_of
from streameval.inputs.needs import argument_of
from streameval.messages import remedy

T = TypeVar("T")

PREDICTIONS = ("y_pred", "y_score")


@functools.lru_cache(1024)
def column_of(argument: str, model: str) -> str:
    """Name a model's column of an argument. All models share those that are no prediction."""
    return f"{argument}:{model!r}" if argument in PREDICTIONS else argument


def is_of_a_model(column: str) -> bool:
    """Tell whether a column is one model's."""
    return ":" in column and argument_of(column).has_classes


def _columns(table: Any) -> Iterable[tuple[Any, Any]]:
    """Return the columns of a frame or of a structured array, and none of anything else."""
    if isinstance(table, np.ndarray | np.void):
        return [(name, table[name]) for name in table.dtype.names or ()]
    return columns_of(table) or ()


def spread(given: Mapping[str, Any], models: Sequence[str]) -> dict[str, Any]:
    """Give each model's predictions an argument of their own. Those that it lacks are None."""
    found = {name: value for name, value in given.items() if name not in PREDICTIONS}
    for argument in PREDICTIONS:
        if (value := given.get(argument)) is None:
            continue
        named = value if isinstance(value, Mapping) else dict(_columns(value))
        strangers = [name for name in named if name not in models]
        if strangers or not (named or isinstance(value, Mapping)):
            problem = f"has the key {strangers[0]!r}" if strangers else "is no mapping"
            advice = f"give each model's predictions under its name, one of {list(models)}"
            raise refusal(argument, problem + remedy(advice))
        for model in models:
            found[column_of(argument, model)] = named.get(model)
    return found


def gathered(columns: Mapping[str, Any], models: Sequence[str]) -> dict[str, Any]:
    """Invert `spread`."""
    found = {name: value for name, value in columns.items() if not is_of_a_model(name)}
    for argument in PREDICTIONS:
        if models and column_of(argument, models[0]) in columns:
            found[argument] = {model: columns[column_of(argument, model)] for model in models}
    return found


def _as_one_sees(columns: Mapping[str, T], own: Mapping[str, str]) -> dict[str, T]:
    """Keep one model's columns, under the names of their arguments, and those that all share."""
    return {
        own.get(name, name): column
        for name, column in columns.items()
        if name in own or not argument_of(name).has_classes
    }


def by_model(columns: dict[str, T]) -> list[dict[str, T]]:
    """Return the columns as each model sees them. Without models, they are as they are."""
    own: dict[str, dict[str, str]] = {}
    for name in filter(is_of_a_model, columns):
        argument, _, model = name.partition(":")
        own.setdefault(model, {})[name] = argument
    return [_as_one_sees(columns, names) for names in own.values()] or [columns]


def batch_of(batch: Batch, model: str) -> Batch:
    """Return the rows as if there were no other model."""
    columns = _as_one_sees(batch.columns, {column_of(name, model): name for name in PREDICTIONS})
    if columns.keys().isdisjoint(PREDICTIONS):
        raise refusal(column_of("y_pred", model), "is required")
    own = Batch(columns, batch.form, batch.origin)
    # The memo holds no batch, or the two would keep each other's arrays alive.
    own.memo, own.common = batch.memo.setdefault((batch_of, model), {}), batch.common
    return own
