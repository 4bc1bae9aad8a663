"""Rows as stored: float64 records of one width, in which text goes by a code.

A prediction is (pane, group, weight, y_pred..., y_score...), a label is (y_true...), and a matched
row is the two end to end.
"""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from streameval.arrays import Array, Floats, Ints
from streameval.compose.group_by import dump_key, load_key
from streameval.inputs.column import Column, Label
from streameval.inputs.form import Form
from streameval.inputs.groups import Key, Keys, factorize
from streameval.monitor.arguments import Columns, Predictions
from streameval.monitor.store.database import decoding
from streameval.monitor.store.shape import Shape

PANE, GROUP, WEIGHT = range(3)
NO_GROUP = 0
_FOR_GOOD = 2**62  # the last pane of a label's name
_OMITTED = np.inf  # a label that a {label: score} row leaves out; no score may be infinite


def _codes(connection: sqlite3.Connection, values: Sequence[Any], pane: int) -> list[int]:
    """Return the code of each JSON value, and keep it for as long as that pane."""
    names = json.dumps([json.dumps(value) for value in values])
    query = (
        "SELECT value, code, pane FROM json_each(?) LEFT JOIN names ON name = value ORDER BY key"
    )
    found = connection.execute(query, (names,)).fetchall()
    if stale := [(name, pane) for name, code, last in found if code is None or last < pane]:
        connection.executemany(
            "INSERT INTO names (name, pane) VALUES (?, ?) "
            "ON CONFLICT (name) DO UPDATE SET pane = excluded.pane",
            stale,
        )
        found = connection.execute(query, (names,)).fetchall()
    return [code for _, code, _ in found]


def values_of(connection: sqlite3.Connection, codes: Iterable[int]) -> dict[int, Any]:
    """Return the JSON value of each code."""
    found = connection.execute(
        "SELECT code, name FROM names WHERE code IN (SELECT value FROM json_each(?))",
        (json.dumps(list(codes)),),
    )
    return {code: json.loads(name) for code, name in found}


def _coded(connection: sqlite3.Connection, keys: Keys, pane: int) -> Ints:
    used = np.bincount(keys.codes).nonzero()[0].tolist()
    named = [place for place in used if not _is_no_group(keys.choices[place])]
    codes = np.zeros(len(keys.choices), np.int64)
    codes[named] = _codes(connection, [dump_key(keys.choices[place]) for place in named], pane)
    return codes[keys.codes]


def _is_no_group(key: Key) -> bool:
    return key is None or (isinstance(key, tuple) and set(key) == {None})


def group_keys(connection: sqlite3.Connection, codes: Iterable[int], form: Form) -> dict[int, Key]:
    """Return the group that each code stands for."""
    width = form.get("group_width")
    keys = {code: load_key(saved, form) for code, saved in values_of(connection, codes).items()}
    return keys | {NO_GROUP: (None,) * width if isinstance(width, int) else None}


def _numbers(connection: sqlite3.Connection, column: Column) -> Array:
    values = column.values
    if column.names is not None:
        values = _coded(connection, Keys(values, column.names), _FOR_GOOD)
    return values if column.absent is None else np.where(column.absent, np.nan, values)


def prediction_records(
    connection: sqlite3.Connection, shape: Shape, predictions: Predictions
) -> Floats:
    """Return a record for each prediction."""
    columns, groups, panes = predictions.columns, predictions.groups, predictions.panes
    table = np.empty((len(panes), shape.widths[0]))
    table[:, PANE] = panes
    table[:, GROUP] = NO_GROUP if groups is None else _coded(connection, groups, int(panes.max()))
    weights = columns.get("sample_weight")
    table[:, WEIGHT] = 1 if weights is None else _numbers(connection, weights)
    for name, place in shape.places.items():
        if name != "y_true":
            values, places = _numbers(connection, columns[name]), columns[name].places
            table[:, place] = values if places is None else np.where(places < 0, _OMITTED, values)
    return table


def label_records(connection: sqlite3.Connection, truth: Column) -> Floats:
    """Return a record for each label."""
    return _numbers(connection, truth).reshape(len(truth), -1).astype(np.float64)


def from_bytes(pieces: Iterable[bytes], shape: Shape) -> Floats:
    """Return the matched rows in these pieces."""
    with decoding("rows"):
        return np.frombuffer(b"".join(pieces), "<f8").reshape(-1, sum(shape.widths))


def as_columns(connection: sqlite3.Connection, shape: Shape, records: Floats) -> Columns:
    """Return matched rows as the arguments that they were."""
    columns = {}
    if (records[:, WEIGHT] != 1).any():
        columns["sample_weight"] = Column(records[:, WEIGHT])
    for name, place in shape.places.items():
        values, like = records[:, place].copy(), shape.columns[name]
        columns[name] = (
            _keyed(values, like.keys) if like.names is None else _text(connection, values)
        )
    return columns


def _keyed(values: Floats, keys: tuple[Label, ...] | None) -> Column:
    if keys is None or not (omitted := values == _OMITTED).any():
        return Column(values, keys=keys)
    places = np.where(omitted, -1, np.arange(len(keys)))
    return Column(np.where(omitted, 0.0, values), keys=keys, places=places)


def _text(connection: sqlite3.Connection, values: Floats) -> Column:
    absent = np.isnan(values)
    places, codes = factorize(np.where(absent, 0, values).astype(np.int64))
    is_used = np.bincount(places) > 0
    used = codes[is_used].tolist()
    names = values_of(connection, used)
    return Column(
        (np.cumsum(is_used) - 1)[places],
        [names.get(code, "") for code in used],
        absent if absent.any() else None,
    )
