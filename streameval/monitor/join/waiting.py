"""The ids met within label_wait: taking a call's halves in, and ending waits."""

from typing import NamedTuple

import numpy as np

from streameval.arrays import Floats, Ints, Mask
from streameval.monitor.arguments import Ids
from streameval.monitor.store import defaults, panes, records
from streameval.monitor.store.joins import FORGOTTEN, WAITING, Found, Side
from streameval.monitor.store.seals import decoding, sealed_rows, unsealed_rows
from streameval.monitor.store.view import MonitorStore

_NONE: Ints = np.empty(0, np.int64)


class Met(NamedTuple):
    """Some rows of a call, and the positions and the halves that the store has for their ids."""

    rows: Ints
    positions: Ints
    halves: Floats


class Arrivals(NamedTuple):
    """The rows of a call whose ids are new, that meet their other half, or that contradict."""

    alone: Ints
    paired: Met
    conflicting: Met


def take_in(
    store: MonitorStore, side: Side, ids: Ids, halves: Floats, other_width: int
) -> Arrivals:
    """Store each half that is the first of its side for its id, and count the others."""
    tables, ledger, size = store.tables, store.ledger, len(ids)
    found = tables.look_up(side, ids, ledger.since)
    if not found.states and len(set(ids)) == size:
        nothing = Met(_NONE, _NONE, halves[:0])
        arrivals = Arrivals(np.arange(size), nothing, nothing)
    else:
        arrivals = _sort_out(store, side, ids, halves, other_width, found)
    if len(alone := arrivals.alone):
        is_all = len(alone) == size
        new: Ids = ids if is_all else [ids[row] for row in alone.tolist()]
        sealed = sealed_rows(halves if is_all else halves[alone])
        tables.add_halves(side, new, ledger.next_position, ledger.clock, sealed)
        ledger.next_position += len(alone)
    if len((paired := arrivals.paired).rows):
        tables.set_halves(side, paired.positions, ledger.clock, sealed_rows(halves[paired.rows]))
    return arrivals


def _sort_out(
    store: MonitorStore, side: Side, ids: Ids, halves: Floats, other_width: int, found: Found
) -> Arrivals:
    size, width = halves.shape
    if found.states == bytes([WAITING]) * size and len(set(ids)) == size:
        paired = Met(found.rows, found.positions, unsealed_rows(found.halves, other_width))
        return Arrivals(_NONE, paired, Met(_NONE, _NONE, halves[:0]))
    rows, positions, states = found.rows, found.positions, np.frombuffer(found.states, np.uint8)
    if (is_forgotten := states == FORGOTTEN).any():
        store.tables.delete_rows(positions[is_forgotten])
        rows, positions, states = (each[~is_forgotten] for each in (rows, positions, states))
    is_waiting = states == WAITING
    is_partner = is_waiting.repeat(np.where(is_waiting, other_width, width) + 1)
    with decoding("waiting rows"):
        values = np.frombuffer(found.halves, "<f8")
        partners = unsealed_rows(values[is_partner], other_width)

    is_new, standing = np.ones(size, bool), halves
    if len(set(ids)) < size:
        first: dict[object, int] = {}
        firsts = np.array([first.setdefault(key, row) for row, key in enumerate(ids)])
        is_new, standing = firsts == np.arange(size), halves[firsts]
    conflicting = Met(_NONE, _NONE, halves[:0])
    if not is_waiting.all():
        repeats, stored = rows[~is_waiting], unsealed_rows(values[~is_partner], width)
        standing = standing.copy()
        standing[repeats], is_new[repeats] = stored, False
        differs = ~are_same(side, stored, halves[repeats])
        conflicting = Met(repeats[differs], positions[~is_waiting][differs], stored[differs])
    if not is_new.all():
        same = are_same(side, standing[~is_new], halves[~is_new])
        store.ledger.duplicates += int(same.sum())
        store.ledger.conflicts += int((~same).sum())

    rows, positions = rows[is_waiting], positions[is_waiting]
    meets = is_new[rows]
    is_new[rows] = False
    paired = Met(rows[meets], positions[meets], partners[meets])
    return Arrivals(np.flatnonzero(is_new), paired, conflicting)


def are_same(side: Side, before: Floats, again: Floats) -> Mask:
    """Mark equal halves. A prediction's pane is no part of it: a retry may be stamped later."""
    before, again = (each[:, side == "prediction" :] for each in (before, again))
    return np.asarray(((before == again) | (np.isnan(before) & np.isnan(again))).all(axis=1))


def put_back(store: MonitorStore, position: int, pane: int) -> None:
    """Drop a pair's label. The prediction waits anew, at the end of the queue."""
    store.tables.put_back(position, store.ledger.next_position)
    store.ledger.next_position += 1
    for own in store.tables.panes(pane, pane):
        own.predicted_at = store.ledger.clock
        store.tables.put_panes([own])


def expire(store: MonitorStore, size: int) -> int:
    """End the waits that are over, and return how many were predictions'.

    Forgotten rows are deleted faster than a call of this size adds rows.
    """
    tables, ledger = store.tables, store.ledger
    # The count often moves on although nothing has expired, which leaves readers little to pass.
    if size == 1 and ledger.next_position % 1024 and ledger.since <= ledger.oldest:
        return 0
    overdue, defaulted = ledger.overdue(tables), 0
    if store.settings.default_label is not None and store.shape:
        for _, predictions in defaults.waiting(tables, store.shape, overdue):
            defaulted += _give_default(store, predictions)
    ended = ledger.count_ended(tables, overdue, defaulted)
    # A matched row is remembered from its second half on, and holds back those behind it.
    times = tables.delete_forgotten(ledger.since, 2 * size + 64), tables.touched_at(overdue.stop)
    ledger.oldest = min(ledger.clock if time is None else time for time in times)
    return ended


def _give_default(store: MonitorStore, predictions: Floats) -> int:
    assert store.shape
    rows = defaults.labelled(store.settings, store.names, store.shape, predictions)
    panes.add_matches(store, rows, are_defaults=True)
    return len(rows)


def settle(store: MonitorStore) -> int:
    """End the waits in the panes that ended over label_wait ago, and return how many there were."""
    expire(store, 0)
    tables, ledger, settings, count = store.tables, store.ledger, store.settings, 0
    last = settings.grid.pane_at(store.now - settings.label_wait) - 1
    waiting = range(ledger.first_waiting, ledger.next_position)
    for positions, predictions in (
        defaults.waiting(tables, store.shape, waiting) if store.shape else ()
    ):
        if (is_old := predictions[:, records.PANE] <= last).any():
            has_default = settings.default_label is not None
            defaulted = _give_default(store, predictions[is_old]) if has_default else 0
            tables.delete_rows(positions[is_old])
            ledger.end_waits(int(is_old.sum()), defaulted)
            count += int(is_old.sum())
    old = tables.panes(last=last)
    for pane in old:
        pane.predicted_at = min(pane.predicted_at, ledger.since - 1)
    tables.put_panes(old)
    return count
