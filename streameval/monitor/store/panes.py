"""Adding rows to the store's panes of event time.

Matched rows are appended to their pane as loose records, which is cheap however many groups
there are. They are folded into the pane's states once they are many, or once the pane is too
old to wait for labels. The metrics give one answer however rows are split, so readers simply add
the loose records to the states.
"""

import sqlite3
from collections.abc import Sequence
from typing import Any

import numpy as np

from streameval.arrays import Floats
from streameval.errors import InputError
from streameval.inputs.groups import factorize
from streameval.monitor.store import records
from streameval.monitor.store.view import MonitorStore
from streameval.storage import container

MAX_GROUPS = 10_000  # in one pane, so a flood of keys is forgotten with its pane
MAX_LOOSE_BYTES = 2**21
_FORMAT = 1  # panes hold bare statistics, which every release that opens the store can read


def add_predictions(store: MonitorStore, rows: Floats) -> None:
    """Count new predictions in their panes, and let the oldest panes go."""
    if store.ledger.horizon is not None:
        rows = rows[rows[:, records.PANE] > store.ledger.horizon]
    if not len(rows):
        return
    connection, cells = store.connection, _cells(rows)
    totals = _totals(cells)
    if _count(connection, "segments", "pane, code", cells):
        _check_groups(store, list(totals))
    if new_panes := _count(connection, "panes", "pane", list(totals.items())):
        _evict(store)
        _fold_oldest(store, limit=2 * new_panes)


def _count(connection: sqlite3.Connection, table: str, key: str, cells: Sequence[Any]) -> int:
    """Add to the predictions of cells, which are (key..., count). Return how many are new."""
    marks = [f"?{number}" for number in range(1, len(cells[0]) + 1)]
    missed = (
        len(cells)
        - connection.executemany(
            f"UPDATE {table} SET predicted = predicted + {marks[-1]} "
            f"WHERE ({key}) = ({', '.join(marks[:-1])})",
            cells,
        ).rowcount
    )
    if missed:
        connection.executemany(
            f"INSERT OR IGNORE INTO {table} ({key}, predicted) VALUES ({', '.join(marks)})", cells
        )
    return missed


def _check_groups(store: MonitorStore, panes: Sequence[int]) -> None:
    limit = min(MAX_GROUPS, getattr(store.settings.given, "max_groups", MAX_GROUPS))
    for pane in panes:
        query = store.connection.execute("SELECT count(*) FROM segments WHERE pane = ?", (pane,))
        if (groups := query.fetchone()[0]) > limit:
            raise InputError(
                f"that would make {groups:,} groups in one pane, and the limit is "
                f"{limit:,}; group by something coarser"
            )


def add_matches(store: MonitorStore, rows: Floats) -> None:
    """Add matched rows to the panes of their predictions."""
    connection, ledger = store.connection, store.ledger
    panes = rows[:, records.PANE]
    order = np.argsort(panes, kind="stable")
    if ledger.horizon is not None:
        order = order[panes[order] > ledger.horizon]
        ledger.evicted += len(panes) - len(order)
    if not len(order):
        return
    panes, rows = panes[order], rows[order]
    cells, start = _cells(rows), 0
    connection.executemany(
        "UPDATE segments SET matched = matched + ?3 WHERE pane = ?1 AND code = ?2", cells
    )
    has_first_label = False
    for pane, count in _totals(cells).items():
        has_first_label = has_first_label or not store.counts(pane, pane)[pane][1]
        piece, start = rows[start : start + count].astype("<f8").tobytes(), start + count
        connection.execute("INSERT INTO loose VALUES (?, ?)", (pane, piece))
        connection.execute(
            "UPDATE panes SET matched = matched + ?, loose = loose + ? WHERE pane = ?",
            (count, len(piece), pane),
        )
    if has_first_label:
        _evict(store)
    crowded = connection.execute(
        "SELECT pane FROM panes WHERE pane BETWEEN ? AND ? AND loose > ?",
        (int(panes[0]), int(panes[-1]), MAX_LOOSE_BYTES),
    )
    for (pane,) in crowded.fetchall():
        _fold(store, pane)


def _cells(rows: Floats) -> list[tuple[int, int, int]]:
    """Return (pane, group code, rows) for each pair that occurs, in order."""
    if len(rows) == 1:
        return [(int(rows[0, records.PANE]), int(rows[0, records.GROUP]), 1)]
    pane_places, pane_choices = factorize(rows[:, records.PANE].astype(np.int64))
    group_places, codes = factorize(rows[:, records.GROUP].astype(np.int64))
    pairs, counts = np.unique(pane_places * len(codes) + group_places, return_counts=True)
    columns = pane_choices[pairs // len(codes)], codes[pairs % len(codes)], counts
    return list(zip(*(column.tolist() for column in columns), strict=True))


def _totals(cells: Sequence[tuple[int, int, int]]) -> dict[int, int]:
    totals: dict[int, int] = {}
    for pane, _, count in cells:
        totals[pane] = totals.get(pane, 0) + count
    return totals


def _fold(store: MonitorStore, pane: int) -> None:
    folded = [
        (pane, by_group, container.encode(store.states(pane, pane, by_group).dump(), _FORMAT))
        for by_group in {False, store.has_groups}
    ]
    store.connection.executemany("REPLACE INTO states VALUES (?, ?, ?)", folded)
    store.connection.execute("DELETE FROM loose WHERE pane = ?", (pane,))
    store.connection.execute("UPDATE panes SET loose = 0 WHERE pane = ?", (pane,))


def _fold_oldest(store: MonitorStore, limit: int) -> None:
    """Fold panes that expect no more labels, a few at a time so that no call stalls."""
    settings = store.settings
    recent = settings.label_wait // settings.every + settings.span
    old = store.connection.execute(
        "SELECT pane FROM panes WHERE loose AND pane < (SELECT max(pane) FROM panes) - ? "
        "ORDER BY pane LIMIT ?",
        (recent, limit),
    )
    for (pane,) in old.fetchall():
        _fold(store, pane)


def _evict(store: MonitorStore) -> None:
    """Keep the labelled panes that `Windowed` would, and room for those that await labels."""
    connection, ledger, settings = store.connection, store.ledger, store.settings
    newest_lost = connection.execute(
        "SELECT max(pane) FROM ("
        "SELECT * FROM (SELECT pane FROM panes WHERE matched ORDER BY pane DESC LIMIT 1 OFFSET ?) "
        "UNION ALL SELECT * FROM (SELECT pane FROM panes ORDER BY pane DESC LIMIT 1 OFFSET ?))",
        (settings.retain, settings.retain + settings.label_wait // settings.every + 2),
    ).fetchone()
    if newest_lost[0] is not None:
        ledger.horizon = newest_lost[0]
        lost = connection.execute("SELECT sum(matched) FROM panes WHERE pane <= ?", newest_lost)
        ledger.evicted += lost.fetchone()[0]
        for table in ("panes", "segments", "loose", "states", "names"):
            connection.execute(f"DELETE FROM {table} WHERE pane <= ?", newest_lost)
