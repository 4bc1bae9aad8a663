"""Pairing predictions with labels by id, in either order and exactly once."""

import functools
import json
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.errors import InputError
from streameval.inputs.column import Column
from streameval.inputs.form import Form, check_agreement, joined
from streameval.inputs.needs import Need
from streameval.inputs.negatives import is_note
from streameval.inputs.screening import missing_values
from streameval.inputs.titles import check_titles
from streameval.messages import keyword, remedy
from streameval.monitor.arguments import Columns, Ids, Predictions, read_column, read_labels
from streameval.monitor.join import waiting
from streameval.monitor.join.checks import (
    check_default,
    check_early_labels,
    check_half,
    check_labels,
    first_shape,
    with_predictions,
)
from streameval.monitor.join.mappings import at_fixed_width, without_one_hot
from streameval.monitor.join.waiting import Met
from streameval.monitor.log import logger
from streameval.monitor.store import panes, records
from streameval.monitor.store.names import EARLY_LABEL, FOR_GOOD
from streameval.monitor.store.seals import sealed_rows, unsealed_rows
from streameval.monitor.store.shape import Shape, check_rows, refused_rows
from streameval.monitor.store.tables import HIGHEST
from streameval.monitor.store.view import MonitorStore

_STRAYS = 100  # so many labels may have no prediction in any replay
_REPLAY = ", as in a replay" + remedy(
    "to load a history, log its predictions with " + keyword("backfill=", "True")
)
_OUTRUN = (
    "many of these labels found no prediction, and later predictions' times had "
    "already ended the wait of earlier ones" + _REPLAY
)
_CROWDED = (
    "with this backfill the store has more panes than it retains, so the oldest will go"
    + remedy("to keep them all, reconfigure it to retain more first")
)


class Joined(NamedTuple):
    """What a call's rows did beyond what the ledger counts."""

    matched: Floats | None  # the rows that they completed
    waiting: int
    warning: str | None = None  # to give once the rows are stored


def add_predictions(store: MonitorStore, predictions: Predictions, backfill: bool) -> Joined:
    """Join predictions. Those of a backfill do not move the clock."""
    settings, ledger, ids, earlier = store.settings, store.ledger, predictions.ids, store.shape
    _check_titles(store, predictions.columns)
    predictions.columns = at_fixed_width(settings, earlier, predictions.columns)
    shape = earlier or _first_shape(store, predictions.columns)
    shape = with_predictions(settings, shape, predictions.columns, predictions.key_form)
    moments = np.full(len(ids), store.now) if predictions.times is None else predictions.times
    skipped, lost_labels = ledger.skipped, ledger.expired_labels
    if not backfill:
        ledger.tick(store.now, settings.label_wait, moments)
    ended = waiting.expire(store, len(ids))
    ledger.outrun += ended * (ledger.skipped > skipped)
    lost_labels = (ledger.expired_labels - lost_labels) * (ledger.skipped > skipped)
    if shape is not earlier:
        check_default(settings, shape)
        store.put_shape(shape)
    if earlier is None:
        _adopt_early_labels(store, shape)
    halves = records.prediction_records(
        store.names, shape, predictions, settings.grid.panes(moments)
    )
    alone, paired, _ = waiting.take_in(store, "prediction", ids, halves, shape.widths[1])
    ledger.pending += len(alone)
    ledger.unmatched_labels -= len(paired.rows)
    is_all_alone = len(alone) == len(ids)
    panes.add_predictions(store, halves if is_all_alone else halves[np.r_[alone, paired.rows]])
    is_crowded = backfill and store.tables.panes(limit=1, skip=settings.retain)
    warning = _CROWDED if is_crowded else None
    if lost_labels > max(_STRAYS, len(ids) // 10):
        warning = f"the times of these rows ended the wait of {lost_labels:,} labels" + _REPLAY
    if not len(paired.rows):
        return Joined(None, len(alone), warning)
    rows = np.hstack([halves[paired.rows], paired.halves])
    rows = _score(store, ids, paired, rows, labels_waited=True)
    return Joined(rows, len(alone) + len(paired.rows) - len(rows), warning)


def _first_shape(store: MonitorStore, columns: Columns) -> Shape:
    settings = store.settings
    shape = first_shape(settings, columns)
    check_agreement(store.form, shape.form)
    shape = replace(shape, form=store.form | shape.form)
    if settings.default_label is None:
        return shape
    check_default(settings, shape)
    truth = read_labels(settings, settings.default_label, 1, True)
    return replace(shape, default=records.label_records(store.names, truth)[0].tolist())


def add_labels(store: MonitorStore, ids: Ids, truth: Column, replacing: bool) -> Joined:
    """Join labels, which may replace those that their ids have."""
    shape, ledger, size = store.shape, store.ledger, len(ids)
    _check_titles(store, {"y_true": truth})
    truth = without_one_hot(store.settings, shape, truth)
    if shape is None:
        check_early_labels(store.settings, truth)
        halves = _early_records(store, truth)
    else:
        check_labels(store.settings, shape, truth)
        halves = records.label_records(store.names, truth)
    waiting.expire(store, size)
    if replacing:
        ids, halves = _last_of_each(store, ids, halves)
    width = shape.widths[0] if shape else 1
    alone, paired, conflicting = waiting.take_in(store, "label", ids, halves, width)
    ledger.unmatched_labels += len(alone)
    ledger.pending -= len(paired.rows)
    too_late = min(ledger.outrun, len(alone)) if 10 * len(alone) > size else 0
    ledger.outrun = ledger.outrun - too_late if too_late or not len(paired.rows) else 0
    rows = None
    if len(paired.rows):
        rows = _score(store, ids, paired, np.hstack([paired.halves, halves[paired.rows]]))
    if replacing and len(conflicting.rows):
        _correct(store, ids, conflicting, halves[conflicting.rows])
    return Joined(rows, len(alone), _OUTRUN if too_late else None)


def _last_of_each(store: MonitorStore, ids: Ids, halves: Floats) -> tuple[Ids, Floats]:
    """Of a call's labels for one id, the last replaces the others."""
    last = {key: row for row, key in enumerate(ids)}
    if len(last) == len(ids):
        return ids, halves
    same = int(waiting.are_same("label", halves, halves[[last[key] for key in ids]]).sum())
    store.ledger.duplicates += same - len(last)
    store.ledger.corrected += len(ids) - same
    return list(last), halves[list(last.values())]  # type: ignore[return-value]


def _correct(store: MonitorStore, ids: Ids, old: Met, labels: Floats) -> None:
    store.ledger.conflicts -= len(labels)
    found, is_taken = store.tables.halves("prediction", old.positions), np.ones(len(labels), bool)
    if found and store.shape:
        matched = np.flatnonzero(np.isin(old.positions, list(found)))
        data = b"".join(found[position] for position in old.positions[matched].tolist())
        predictions = unsealed_rows(data, store.shape.widths[0])
        for row, error in _refused(store, np.hstack([predictions, labels[matched]])).items():
            _reject(store, ids[old.rows[matched[row]]], error)
            is_taken[matched[row]] = False
        rows = np.hstack([predictions, old.halves[matched]])
        panes.correct(store, rows[is_taken[matched]], labels[matched][is_taken[matched]])
    if is_taken.any():
        store.tables.set_halves(
            "label", old.positions[is_taken], None, sealed_rows(labels[is_taken])
        )
    store.ledger.corrected += int(is_taken.sum())


def _check_titles(store: MonitorStore, columns: Columns) -> None:
    """Truth and predictions never meet as frames, so the first names of classes are kept."""
    for name, column in columns.items():
        if column.titles and Need.TRUE_LABELS in store.settings.needs:
            if (first := store.tables.document("titles")) is None:
                store.tables.put_document("titles", list(column.titles))
            else:
                check_titles(name, column.titles, tuple(first))


def _refused(
    store: MonitorStore, rows: Floats, labels_waited: bool = False
) -> dict[int, InputError]:
    """Find the pairs that are refused, although their halves are fine alone. Note the others."""
    notes: list[Form] = []

    def check(some: Ints) -> None:
        assert store.shape
        columns = store.columns(rows[some])
        form = check_rows(store.settings, columns, store.form).form
        if labels_waited:  # fewer labels may have been known when they came
            check_labels(store.settings, store.shape, columns["y_true"])
        notes.append({key: note for key, note in form.items() if is_note(key)})

    refused = dict(refused_rows(np.arange(len(rows)), check))
    if any(notes):
        earlier = stored_notes(store)
        if (noted := functools.reduce(joined, notes, earlier)) is not earlier:
            store.tables.put_document("notes", noted)
    return refused


def _score(
    store: MonitorStore, ids: Ids, pairs: Met, rows: Floats, labels_waited: bool = False
) -> Floats:
    """Add pairs to their panes, and return those that were not refused."""
    # A file of labels may be sorted by label, which a change detector must not see.
    order = np.lexsort((pairs.positions, rows[:, records.PANE]))
    if refused := _refused(store, rows, labels_waited):
        for row, error in refused.items():
            _reject(store, ids[pairs.rows[row]], error)
            waiting.put_back(store, int(pairs.positions[row]), int(rows[row, records.PANE]))
        store.ledger.pending += len(refused)
        order = order[~np.isin(order, list(refused))]
    rows = rows[order]
    store.ledger.matched += len(rows)
    panes.add_matches(store, rows)
    return rows


def stored_notes(store: MonitorStore) -> Form:
    """Return what is kept of the matched labels for warnings alone."""
    return dict(store.tables.document("notes", {}))


def _reject(store: MonitorStore, key: str | int, error: InputError) -> None:
    store.ledger.rejected += 1
    logger.warning("dropped the label of id %r, which does not suit the model: %s", key, error)


def _early_records(store: MonitorStore, truth: Column) -> Floats:
    """Until the first prediction, records have no shape, so each label is the code of its JSON."""
    if truth.names is None:
        values = (truth.values.astype(np.float64) + 0.0).astype(object)
    else:
        values = np.array(truth.names, object)[truth.values]
    values[missing_values(truth)] = None
    texts = read_column("y_true", list(map(json.dumps, values.tolist())), len(truth), False)
    codes = store.names.codes(texts.names or (), FOR_GOOD, EARLY_LABEL)
    return np.array(codes, np.float64)[texts.values, None]


def _adopt_early_labels(store: MonitorStore, shape: Shape) -> None:
    tables = store.tables
    if early := tables.waiting("label", store.ledger.first_waiting, HIGHEST):
        places, ids, halves = zip(*early, strict=True)
        codes, kinds = np.unique(unsealed_rows(b"".join(halves), 1)[:, 0], return_inverse=True)
        texts = store.names.values(codes.astype(np.int64).tolist(), EARLY_LABEL)
        values = list(map(json.loads, texts.values()))
        adopted = np.empty((len(values), shape.widths[1]))

        def adopt(some: Ints) -> None:
            truth = read_column("y_true", [values[row] for row in some], len(some), False)
            check_half(store.settings, shape, {"y_true": truth})
            adopted[some] = records.label_records(store.names, truth)

        errors, positions = dict(refused_rows(np.arange(len(values)), adopt)), np.array(places)
        is_bad = np.isin(kinds, list(errors))
        for row in np.flatnonzero(is_bad).tolist():
            _reject(store, ids[row], errors[kinds[row]])
        store.ledger.unmatched_labels -= int(is_bad.sum())
        tables.delete_rows(positions[is_bad])
        if not is_bad.all():
            tables.set_halves(
                "label", positions[~is_bad], None, sealed_rows(adopted[kinds[~is_bad]])
            )
    tables.delete_names(EARLY_LABEL)
