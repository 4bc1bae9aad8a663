"""The table of ids met within label_wait, a whole call's rows to a statement.

Python's sqlite3 costs several times more for each row than SQLite does. So ids and positions
go in as one JSON array, records as one blob, and what is found comes back as one row.
"""

import json
from typing import Literal, NamedTuple

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.monitor.arguments import Ids, now
from streameval.monitor.store.view import MonitorStore

Side = Literal["prediction", "label"]

_LOOK_UP = """
    SELECT group_concat(given.key), group_concat(position),
        group_concat(CASE WHEN touched < ?2 THEN 0 WHEN {own} IS NULL THEN 1 ELSE 2 END, ''),
        group_concat(CASE WHEN touched >= ?2 THEN hex(coalesce({own}, {other})) END, '')
    FROM json_each(?1) AS given CROSS JOIN joins ON joins.id = CAST(given.value AS TEXT)"""
_FORGOTTEN, _WAITING, _REPEATED = b"012"
_RECORD = "substr(:records, given.key * :size + 1, :size)"
_NONE: Ints = np.empty(0, np.int64)


class Arrivals(NamedTuple):
    """The rows of a call that are no repeats, and the waiting halves that some of them meet."""

    alone: Ints
    paired: Ints
    positions: Ints
    partners: Floats


def take_in(
    store: MonitorStore, side: Side, ids: Ids, halves: Floats, other_width: int
) -> Arrivals:
    """Store each half that is the first of its side for its id, and count the others."""
    ledger, size = store.ledger, len(ids)
    listed = json.dumps(ids, ensure_ascii=False)
    found = store.connection.execute(
        _LOOK_UP.format(own=side, other="label" if side == "prediction" else "prediction"),
        (listed, ledger.clock - store.settings.label_wait),
    ).fetchone()
    if found[0] is None and len(set(ids)) == size:
        arrivals = Arrivals(np.arange(size), _NONE, _NONE, halves[:0])
    else:
        arrivals = _sort_out(store, side, ids, halves, other_width, found)
    if len(alone := arrivals.alone):
        if len(alone) < size:
            listed = json.dumps([ids[row] for row in alone.tolist()], ensure_ascii=False)
        store.connection.execute(
            f"INSERT OR FAIL INTO joins (position, id, touched, {side}) "
            f"SELECT :first + given.key, given.value, :clock, {_RECORD} "
            "FROM json_each(:listed) AS given",
            {"first": ledger.next_position, **_bound(store, listed, halves[alone])},
        )
        ledger.next_position += len(alone)
    if len(arrivals.paired):
        store.connection.execute(
            f"UPDATE OR FAIL joins SET touched = :clock, {side} = {_RECORD} "
            "FROM json_each(:listed) AS given WHERE position = given.value",
            _bound(store, str(arrivals.positions.tolist()), halves[arrivals.paired]),
        )
    return arrivals


def _bound(store: MonitorStore, listed: str, halves: Floats) -> dict[str, object]:
    records, size = halves.astype("<f8", copy=False).tobytes(), 8 * halves.shape[1]
    return {"listed": listed, "records": records, "size": size, "clock": store.ledger.clock}


def _sort_out(
    store: MonitorStore,
    side: Side,
    ids: Ids,
    halves: Floats,
    other_width: int,
    found: tuple[str | None, ...],
) -> Arrivals:
    size, width = halves.shape
    rows, positions = (np.fromstring(text or "", np.int64, sep=",") for text in found[:2])
    states = np.frombuffer((found[2] or "").encode(), np.uint8)
    if (is_forgotten := states == _FORGOTTEN).any():
        store.connection.execute(
            "DELETE FROM joins WHERE position IN (SELECT value FROM json_each(?))",
            (str(positions[is_forgotten].tolist()),),
        )
        rows, positions, states = (each[~is_forgotten] for each in (rows, positions, states))
    values = np.frombuffer(bytes.fromhex(found[3] or ""), "<f8")
    is_waiting = states == _WAITING
    is_partner = is_waiting.repeat(np.where(is_waiting, other_width, width))
    partners = values[is_partner].reshape(-1, other_width)

    is_new, standing = np.ones(size, bool), halves
    if len(set(ids)) < size:
        first: dict[object, int] = {}
        firsts = np.array([first.setdefault(key, row) for row, key in enumerate(ids)])
        is_new, standing = firsts == np.arange(size), halves[firsts]
    if not is_waiting.all():
        standing = standing.copy()
        standing[rows[~is_waiting]] = values[~is_partner].reshape(-1, width)
        is_new[rows[~is_waiting]] = False
    if not is_new.all():
        # A prediction's pane is no part of its value: a retry may be stamped later.
        compared = slice(side == "prediction", None)
        before, again = (each[~is_new, compared] for each in (standing, halves))
        same = int(((before == again) | (np.isnan(before) & np.isnan(again))).all(axis=1).sum())
        store.ledger.duplicates += same
        store.ledger.conflicts += len(again) - same

    rows, positions = rows[is_waiting], positions[is_waiting]
    meets = is_new[rows]
    is_new[rows] = False
    return Arrivals(np.flatnonzero(is_new), rows[meets], positions[meets], partners[meets])


def put_back(store: MonitorStore, position: int) -> None:
    """Drop a pair's label. The prediction waits anew, at the end of the queue."""
    store.connection.execute(
        "UPDATE joins SET label = NULL, position = ? WHERE position = ?",
        (store.ledger.next_position, position),
    )
    store.ledger.next_position += 1


def expire(store: MonitorStore, size: int, moments: Ints | None = None) -> None:
    """Move the clock, and delete forgotten rows faster than a call of this size adds rows."""
    connection, ledger, wait = store.connection, store.ledger, store.settings.label_wait
    ledger.tick(now(), moments)
    # The count often moves on although nothing has expired, which leaves readers little to pass.
    is_routine = size == 1 and ledger.next_position % 1024
    if is_routine and ledger.clock - wait <= ledger.oldest:
        return
    ledger.count_expired(connection, wait)
    # A matched row is remembered from its second half on, and holds back those behind it.
    kept = connection.execute(
        "SELECT position, touched FROM joins WHERE touched >= ? "
        "OR position >= (SELECT min(position) FROM joins) + ? ORDER BY position LIMIT 1",
        (ledger.clock - wait, 2 * size + 64),
    ).fetchone()
    stop, touched = kept or (ledger.next_position, ledger.clock)
    connection.execute("DELETE FROM joins WHERE position < ?", (stop,))
    waiting = connection.execute(
        "SELECT touched FROM joins WHERE position >= ? ORDER BY position LIMIT 1",
        (ledger.first_waiting,),
    ).fetchone()
    ledger.oldest = min(touched, waiting[0] if waiting else ledger.clock)
