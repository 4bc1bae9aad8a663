"""Rows as stored: float64 records of one width, in which text goes by a code.

A prediction is (pane, group, weight, y_pred..., y_score...), a label is (y_true...), and a matched
row is the two end to end.
"""

from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import TypeVar

import numpy as np

from streameval.arrays import Array, Floats, Ints
from streameval.compose.group_by import dump_key, load_key
from streameval.inputs.column import Column, Label
from streameval.inputs.form import Form
from streameval.inputs.groups import Key, Keys, factorize
from streameval.monitor.arguments import Columns, Predictions
from streameval.monitor.layouts import NO_GROUP
from streameval.monitor.store.names import FOR_GOOD, Names
from streameval.monitor.store.seals import decoding, row_sums
from streameval.monitor.store.shape import Shape

Part = TypeVar("Part", bytes, Floats)

PANE, GROUP, WEIGHT = range(3)
MATCHED, PREDICTED = "matched", "predicted"  # the series of loose records, by pane and offset
_OMITTED = np.inf  # a label that a {label: score} row leaves out; no score may be infinite
_BYTES_AT_ONCE = 2**23


def key_codes(names: Names, keys: Sequence[Key], pane: int) -> list[int]:
    """Return the code of each key, and keep it for as long as that pane."""
    codes = iter(names.codes([dump_key(key) for key in keys if not _is_no_group(key)], pane))
    return [NO_GROUP if _is_no_group(key) else next(codes) for key in keys]


def _coded(names: Names, keys: Keys, pane: int) -> Ints:
    if len(keys.choices) == 1:
        return np.array(key_codes(names, keys.choices, pane))[keys.codes]
    used = np.bincount(keys.codes).nonzero()[0].tolist()
    codes = np.zeros(len(keys.choices), np.int64)
    codes[used] = key_codes(names, [keys.choices[place] for place in used], pane)
    return codes[keys.codes]


def _is_no_group(key: Key) -> bool:
    return key is None or (isinstance(key, tuple) and set(key) == {None})


def group_keys(
    names: Names, codes: Iterable[int], form: Form, by: Sequence[int] | None = None
) -> dict[int, Key]:
    """Return the group that each code stands for, or these of its columns."""
    width, wanted = form.get("group_width"), list(codes)
    keys = {code: load_key(saved, form) for code, saved in names.values(wanted).items()}
    if NO_GROUP in wanted:
        keys[NO_GROUP] = (None,) * width if isinstance(width, int) else None
    if by is None or not isinstance(width, int):
        return keys
    pick = itemgetter(*by)
    return {code: pick(key) for code, key in keys.items() if isinstance(key, tuple)}


def _numbers(names: Names, column: Column) -> Array:
    values = column.values
    if column.names is not None:
        values = _coded(names, Keys(values, column.names), FOR_GOOD)
    return values if column.absent is None else np.where(column.absent, np.nan, values)


def prediction_records(names: Names, shape: Shape, predictions: Predictions, panes: Ints) -> Floats:
    """Return a record for each prediction."""
    columns, groups = predictions.columns, predictions.groups
    table = np.empty((len(panes), shape.widths[0]))
    table[:, PANE] = panes
    table[:, GROUP] = NO_GROUP if groups is None else _coded(names, groups, int(panes.max()))
    weights = columns.get("sample_weight")
    table[:, WEIGHT] = 1 if weights is None else _numbers(names, weights)
    for name, place in shape.places.items():
        if name != "y_true":
            values, places = _numbers(names, columns[name]), columns[name].places
            table[:, place] = values if places is None else np.where(places < 0, _OMITTED, values)
    return table


def label_records(names: Names, truth: Column) -> Floats:
    """Return a record for each label."""
    return _numbers(names, truth).reshape(len(truth), -1).astype(np.float64)


def as_bytes(records: Floats) -> bytes:
    """Return records end to end."""
    return records.astype("<f8", copy=False).tobytes()


def in_runs(pieces: Iterable[bytes], width: int) -> Iterator[Floats]:
    """Yield the records in these pieces, a few megabytes at a time."""
    for run in _gathered(pieces):
        with decoding("rows"):
            records = np.frombuffer(b"".join(run), "<f8").reshape(-1, width)
        yield records


def joined(runs: Iterable[Floats]) -> Iterator[Floats]:
    """Join small runs of records, since reading one costs as much as a thousand rows."""
    return (some[0] if len(some) == 1 else np.vstack(some) for some in _gathered(runs))


def _gathered(parts: Iterable[Part]) -> Iterator[list[Part]]:
    run, size = [], 0
    for part in parts:
        run.append(part)
        size += len(part) if isinstance(part, bytes) else part.nbytes
        if size > _BYTES_AT_ONCE:
            yield run
            run, size = [], 0
    if size:
        yield run


def runs_of(records: Floats) -> list[Floats]:
    """Cut records into runs of a few megabytes."""
    return np.array_split(records, min(len(records), records.nbytes // _BYTES_AT_ONCE + 1))


def by_pane(records: Floats) -> dict[int, Floats]:
    """Sort records into their panes, and keep their order within each."""
    panes = records[:, PANE]
    if len(panes) < 2 or panes.min() == panes.max():
        return {int(pane): records for pane in panes[:1].tolist()}
    records = records[np.argsort(panes, kind="stable")]
    starts = np.flatnonzero(np.diff(records[:, PANE])) + 1
    return {int(part[0, PANE]): part for part in np.split(records, starts)}


def cells(records: Floats) -> list[tuple[int, int, int]]:
    """Return (pane, group code, rows) for each pair that occurs, in order."""
    if len(records) == 1 or (records[:, :WEIGHT] == records[0, :WEIGHT]).all():
        return [(int(records[0, PANE]), int(records[0, GROUP]), len(records))]
    pane_places, pane_choices = factorize(records[:, PANE].astype(np.int64))
    group_places, codes = factorize(records[:, GROUP].astype(np.int64))
    pairs, counts = np.unique(pane_places * len(codes) + group_places, return_counts=True)
    columns = pane_choices[pairs // len(codes)], codes[pairs % len(codes)], counts
    return list(zip(*(column.tolist() for column in columns), strict=True))


def suspects(records: Floats, wanted: Floats) -> Ints:
    """Return the places of all records that equal a wanted one, and seldom of another."""
    return np.flatnonzero(np.isin(row_sums(records), row_sums(wanted)))


def as_columns(names: Names, shape: Shape, records: Floats) -> Columns:
    """Return predictions or matched rows as the arguments that they were."""
    columns = {}
    if (records[:, WEIGHT] != 1).any():
        columns["sample_weight"] = Column(records[:, WEIGHT])
    for name, place in shape.places.items():
        if name != "y_true" or records.shape[1] > shape.widths[0]:
            values, like = records[:, place].copy(), shape.columns[name]
            columns[name] = (
                _keyed(values, like.keys) if like.names is None else _text(names, values)
            )
    return columns


def _keyed(values: Floats, keys: tuple[Label, ...] | None) -> Column:
    if keys is None or not (omitted := values == _OMITTED).any():
        return Column(values, keys=keys)
    places = np.where(omitted, -1, np.arange(len(keys)))
    return Column(np.where(omitted, 0.0, values), keys=keys, places=places)


def _text(names: Names, values: Floats) -> Column:
    absent = np.isnan(values)
    places, codes = factorize(np.where(absent, 0, values).astype(np.int64))
    is_used = np.bincount(places) > 0
    used = codes[is_used].tolist()
    texts = names.values(used)
    return Column(
        (np.cumsum(is_used) - 1)[places],
        [texts.get(code, "") for code in used],
        absent if absent.any() else None,
    )
