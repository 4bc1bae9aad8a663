"""Pairing predictions with labels by id, in either order and exactly once."""

import functools
import json

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.errors import InputError
from streameval.inputs.column import Column
from streameval.inputs.form import Form, joined
from streameval.inputs.needs import Need
from streameval.inputs.negatives import is_note
from streameval.inputs.screening import missing_values
from streameval.inputs.titles import check_titles
from streameval.monitor.arguments import Columns, Ids, Predictions, read_column
from streameval.monitor.join import waiting
from streameval.monitor.join.checks import (
    check_early_labels,
    check_half,
    check_rows,
    first_shape,
    refused_rows,
    with_predictions,
)
from streameval.monitor.join.mappings import at_fixed_width, without_one_hot
from streameval.monitor.log import logger
from streameval.monitor.store import panes, records
from streameval.monitor.store.database import decoding, get_document, put_document
from streameval.monitor.store.shape import Shape
from streameval.monitor.store.view import MonitorStore


def add_predictions(store: MonitorStore, predictions: Predictions) -> Floats | None:
    """Join predictions, and return the rows that they complete."""
    settings, ids, earlier = store.settings, predictions.ids, store.shape
    _check_titles(store, predictions.columns)
    predictions.columns = at_fixed_width(settings, earlier, predictions.columns)
    shape = earlier or first_shape(settings, predictions.columns)
    shape = store.shape = with_predictions(
        settings, shape, predictions.columns, predictions.group_form
    )
    waiting.expire(store, len(ids), predictions.times)
    if shape is not earlier:
        put_document(store.connection, "shape", shape.dump())
    if earlier is None:
        _adopt_early_labels(store, shape)
    halves = records.prediction_records(store.connection, shape, predictions)
    new = waiting.take_in(store, "prediction", ids, halves, shape.widths[1])
    store.ledger.pending += len(new.alone)
    store.ledger.unmatched_labels -= len(new.paired)
    is_all_alone = len(new.alone) == len(ids)
    panes.add_predictions(store, halves if is_all_alone else halves[np.r_[new.alone, new.paired]])
    if not len(new.paired):
        return None
    rows = np.hstack([halves[new.paired], new.partners])
    return _score(store, shape, ids, new, rows, labels_waited=True)


def add_labels(store: MonitorStore, ids: Ids, truth: Column) -> Floats | None:
    """Join labels, and return the rows that they complete."""
    shape = store.shape
    _check_titles(store, {"y_true": truth})
    truth = without_one_hot(store.settings, shape, truth)
    if shape is None:
        check_early_labels(store.settings, truth)
        truth = _as_text(truth)
    else:
        check_half(store.settings, shape, {"y_true": truth})
    waiting.expire(store, len(ids))
    halves = records.label_records(store.connection, truth)
    new = waiting.take_in(store, "label", ids, halves, shape.widths[0] if shape else 1)
    store.ledger.unmatched_labels += len(new.alone)
    store.ledger.pending -= len(new.paired)
    if shape is None or not len(new.paired):
        return None
    return _score(store, shape, ids, new, np.hstack([new.partners, halves[new.paired]]))


def _check_titles(store: MonitorStore, columns: Columns) -> None:
    """Truth and predictions never meet as frames, so the first names of classes are kept."""
    for name, column in columns.items():
        if column.titles and Need.TRUE_LABELS in store.settings.needs:
            if (kept := get_document(store.connection, "titles")) is None:
                put_document(store.connection, "titles", json.dumps(list(column.titles)))
                continue
            with decoding("names of the columns"):
                first = tuple(json.loads(kept))
            check_titles(name, column.titles, first)


def _score(
    store: MonitorStore,
    shape: Shape,
    ids: Ids,
    new: waiting.Arrivals,
    rows: Floats,
    labels_waited: bool = False,
) -> Floats:
    """Add pairs to their panes. Halves that are fine alone can still be refused together."""
    notes: list[Form] = []

    def check(some: Ints) -> None:
        columns = records.as_columns(store.connection, shape, rows[some])
        form = check_rows(store.settings, columns, shape.form).form
        if labels_waited:  # fewer labels may have been known when they came
            check_half(store.settings, shape, {"y_true": columns["y_true"]})
        notes.append({key: note for key, note in form.items() if is_note(key)})

    # A file of labels may be sorted by label, which a change detector must not see.
    order = np.lexsort((new.positions, rows[:, records.PANE]))
    if refused := dict(refused_rows(np.arange(len(rows)), check)):
        for row, error in refused.items():
            _reject(store, ids[new.paired[row]], error)
            waiting.put_back(store, int(new.positions[row]))
        store.ledger.pending += len(refused)
        order = order[~np.isin(order, list(refused))]
    if any(notes):
        earlier = stored_notes(store)
        if (noted := functools.reduce(joined, notes, earlier)) is not earlier:
            put_document(store.connection, "notes", json.dumps(noted))
    rows = rows[order]
    store.ledger.matched += len(rows)
    panes.add_matches(store, rows)
    return rows


def stored_notes(store: MonitorStore) -> Form:
    """Return what is kept of the matched labels for warnings alone."""
    with decoding("notes"):
        return dict(json.loads(get_document(store.connection, "notes") or "{}"))


def _reject(store: MonitorStore, key: str | int, error: InputError) -> None:
    store.ledger.rejected += 1
    logger.warning("dropped the label of id %r, which does not suit the model: %s", key, error)


def _as_text(truth: Column) -> Column:
    """Until the first prediction, records have no shape, so each label is kept as its JSON."""
    if truth.names is None:
        values = (truth.values.astype(np.float64) + 0.0).astype(object)
    else:
        values = np.array(truth.names, object)[truth.values]
    values[missing_values(truth)] = None
    return read_column("y_true", list(map(json.dumps, values.tolist())), len(truth), False)


def _adopt_early_labels(store: MonitorStore, shape: Shape) -> None:
    connection = store.connection
    early = connection.execute(
        "SELECT id, label FROM joins WHERE position >= ?", (store.ledger.first_waiting,)
    ).fetchall()
    distinct = list({label for _, label in early})
    codes = np.frombuffer(b"".join(distinct), "<f8").astype(np.int64).tolist()
    texts = records.values_of(connection, codes)
    values = [json.loads(texts[code]) for code in codes]
    connection.execute("DELETE FROM names")
    halves: dict[bytes, bytes] = {}

    def adopt(some: Ints) -> None:
        truth = read_column("y_true", [values[row] for row in some], len(some), False)
        check_half(store.settings, shape, {"y_true": truth})
        encoded = records.label_records(connection, truth).astype("<f8")
        halves.update(
            {distinct[row]: half.tobytes() for row, half in zip(some, encoded, strict=True)}
        )

    refused = refused_rows(np.arange(len(distinct)), adopt) if early else ()
    errors = {distinct[row]: error for row, error in refused}
    for key, label in early:
        if label in errors:
            _reject(store, key, errors[label])
            store.ledger.unmatched_labels -= 1
            connection.execute("DELETE FROM joins WHERE id = ?", (key,))
        else:
            connection.execute("UPDATE joins SET label = ? WHERE id = ?", (halves[label], key))
