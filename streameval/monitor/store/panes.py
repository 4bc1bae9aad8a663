"""Adding rows to the store's panes of event time.

Rows are appended to their pane as loose records, which is cheap however many groups there are.
They are folded into the pane's states once they are many, or once the pane is too old to wait
for labels. The metrics give one answer however rows are split, so readers simply add the loose
records to the states. Records that may still be corrected stay, and are folded into a draft.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from streameval.arrays import Floats
from streameval.errors import InputError
from streameval.monitor.store import folds, records
from streameval.monitor.store.folds import DRAFT, FINAL
from streameval.monitor.store.records import MATCHED, PREDICTED
from streameval.monitor.store.seals import damage
from streameval.monitor.store.tables import Cell, Mark, Pane
from streameval.monitor.store.view import MonitorStore
from streameval.states.bundle import Bundle
from streameval.states.tally import ROWS

MAX_GROUPS = 10_000  # in one pane, so a flood of keys is forgotten with its pane
MAX_LOOSE_BYTES = 2**21
_TAIL_BYTES = 600
_TIDY = -1  # the piece that holds an old pane's predictions, if they are smaller than states


def add_predictions(store: MonitorStore, rows: Floats) -> None:
    """Count new predictions in their panes, and let the oldest panes go."""
    rows = _unexpired(store, rows)
    if not len(rows):
        return
    add_cells(store, [(*cell, 0, 0) for cell in records.cells(rows)])
    new_panes = 0
    for pane, own in _by_pane(store, rows):
        new_panes += not pane.predicted
        pane.predicted, pane.predicted_at = pane.predicted + len(own), store.ledger.clock
        _append_predictions(store, pane, own)
    if new_panes:
        evict(store)
        _fold_oldest(store, limit=2 * new_panes)
        _fold_largest(store, limit=new_panes)


def keep_predictions(store: MonitorStore, rows: Floats) -> None:
    """Add predictions that are counted already to their panes' distributions."""
    for pane, own in _by_pane(store, _unexpired(store, rows)):
        _append_predictions(store, pane, own)


def _append_predictions(store: MonitorStore, pane: Pane, rows: Floats) -> None:
    piece = records.as_bytes(rows)
    pane.tail, pane.loose_predictions = pane.tail + piece, pane.loose_predictions + len(piece)
    if len(pane.tail) > _TAIL_BYTES:
        store.tables.put_piece(PREDICTED, pane.number, pane.loose_predictions, pane.tail)
        pane.tail = b""
    if pane.loose_predictions > MAX_LOOSE_BYTES:
        _fold_predictions(store, pane)


def add_cells(store: MonitorStore, cells: Sequence[Cell]) -> None:
    """Add to the counts of groups, which may be new."""
    if not store.tables.add_to_segments(cells):
        return
    limit = min(MAX_GROUPS, getattr(store.settings.given, "max_groups", MAX_GROUPS))
    for pane in {cell[0] for cell in cells}:
        if (groups := store.tables.count_segments(pane)) > limit:
            raise InputError(
                f"that would make {groups:,} groups in one pane, and the limit is "
                f"{limit:,}; group by something coarser"
            )


def add_matches(store: MonitorStore, rows: Floats, are_defaults: bool = False) -> None:
    """Add matched rows to the panes of their predictions."""
    given, rows = len(rows), _unexpired(store, rows)
    store.ledger.evicted += given - len(rows)
    if not len(rows):
        return
    cells = records.cells(rows)
    store.tables.add_to_segments([(p, code, 0, n, n * are_defaults) for p, code, n in cells])
    has_first_label = False
    for pane, own in _by_pane(store, rows):
        has_first_label |= not pane.matched
        pane.matched += len(own)
        if are_defaults:
            pane.defaulted += len(own)
        else:
            pane.matched_at = store.ledger.clock
        _append_matches(store, pane, own)
    if has_first_label:
        evict(store)


def _append_matches(store: MonitorStore, pane: Pane, rows: Floats) -> None:
    piece = records.as_bytes(rows)
    store.tables.put_piece(MATCHED, pane.number, pane.loose, piece)
    pane.loose += len(piece)
    if pane.loose - pane.drafted > MAX_LOOSE_BYTES:
        _fold(store, pane)


def correct(store: MonitorStore, rows: Floats, labels: Floats) -> None:
    """Give matched rows other labels. Equal records stand for each other."""
    width = rows.shape[1]
    for pane, own in _by_pane(store, _unexpired(store, np.hstack([rows, labels]))):
        kept = np.vstack([own[:0, :width], *store.matched_records(pane, 0)])
        wanted = Counter(row.tobytes() for row in own[:, :width])
        stays = np.ones(len(kept), bool)
        for row in records.suspects(kept, own[:, :width]).tolist():
            if wanted[key := kept[row].tobytes()]:
                wanted[key], stays[row] = wanted[key] - 1, False
        if wanted.total():
            raise damage("rows", "one that is to be corrected is missing")
        mended = np.hstack([own[:, : width - labels.shape[1]], own[:, width:]])
        pane.corrected += len(own)
        _drop_records(store, pane)
        for run in records.runs_of(np.vstack([kept[stays], mended])):
            _append_matches(store, pane, run)


def redraft(store: MonitorStore, pane: Pane) -> None:
    """Make a pane's draft anew, for other metrics."""
    if pane.drafted:
        store.folds.delete(DRAFT, pane.number, pane.number)
        pane.drafted = pane.drafted_rows = 0
        _fold(store, pane)
        store.tables.put_panes([pane])


def _unexpired(store: MonitorStore, rows: Floats) -> Floats:
    horizon = store.ledger.horizon
    return rows if horizon is None else rows[rows[:, records.PANE] > horizon]


def _by_pane(store: MonitorStore, rows: Floats) -> Iterator[tuple[Pane, Floats]]:
    """Yield the rows of each pane in order, and at the end store the panes as they then are."""
    parts = records.by_pane(rows)
    panes = panes_numbered(store, parts)
    yield from zip(panes, parts.values(), strict=True)
    store.tables.put_panes(panes)


def panes_numbered(store: MonitorStore, numbers: Iterable[int]) -> list[Pane]:
    """Return panes as they are stored, or else new ones."""
    wanted = list(numbers)
    found = store.tables.panes(min(wanted), max(wanted)) if wanted else []
    known = {pane.number: pane for pane in found}
    return [known.get(number) or Pane(number) for number in wanted]


def _may_change(store: MonitorStore, pane: Pane) -> bool:
    return store.settings.corrections and pane.matched_at >= store.ledger.since


def _fold(store: MonitorStore, pane: Pane) -> None:
    is_draft, layouts = _may_change(store, pane), store.settings.layouts

    def states(by_group: bool) -> Bundle:
        total = layouts.of(by_group).empty()
        if pane.drafted and not is_draft:
            total = store.folds.read(DRAFT, layouts, pane.number, pane.number, by_group).states
        store.add_records(total, store.matched_records(pane, pane.drafted), by_group)
        counts.append(total[ROWS].count)
        return total

    counts: list[int] = []
    store.folds.add(DRAFT if is_draft else FINAL, pane.number, layouts, states, store.has_groups)
    if is_draft:
        pane.drafted, pane.drafted_rows = pane.loose, pane.drafted_rows + counts[0]
    else:
        pane.folded += counts[0]
        _drop_records(store, pane)


def _drop_records(store: MonitorStore, pane: Pane) -> None:
    store.tables.delete_pieces(MATCHED, pane.number, pane.number)
    if pane.drafted:
        store.folds.delete(DRAFT, pane.number, pane.number)
    pane.loose = pane.drafted = pane.drafted_rows = 0


def _fold_predictions(store: MonitorStore, pane: Pane) -> None:
    number, layouts = pane.number, store.settings.prediction_layouts
    runs = list(store.predicted_records([pane]))
    store.tables.delete_pieces(PREDICTED, number, number)
    pane.loose_predictions, pane.tail = 0, b""
    if sum(run.nbytes for run in runs) <= MAX_LOOSE_BYTES // 8:
        store.tables.put_piece(PREDICTED, number, _TIDY, b"".join(map(records.as_bytes, runs)))
        return

    def states(model: str | None, by_group: bool) -> Bundle:
        total = layouts.of(by_group).empty()
        store.add_predicted({model: total}, runs, by_group)
        return total

    for place, model in enumerate(store.settings.models):
        track = folds.predicted(place)
        store.folds.add(track, number, layouts, partial(states, model), store.has_groups)


def _fold_oldest(store: MonitorStore, limit: int) -> None:
    """Fold panes that expect no more labels, a few at a time so that no call stalls."""
    settings = store.settings
    last = store.newest() - settings.label_wait // settings.every - settings.span - 1
    old = store.tables.panes(last=last, mark=Mark.UNFOLDED)
    due = [pane for pane in old if pane.loose_predictions or not _may_change(store, pane)][:limit]
    for pane in due:
        if pane.loose and not _may_change(store, pane):
            _fold(store, pane)
        if pane.loose_predictions:
            _fold_predictions(store, pane)
    store.tables.put_panes(due)


def _fold_largest(store: MonitorStore, limit: int) -> None:
    """Every read of a window adds up its loose rows, so a past pane keeps fewer than the newest."""
    past = store.tables.panes(last=store.newest() - 1, mark=Mark.UNFOLDED)
    due = [pane for pane in past if pane.loose - pane.drafted > MAX_LOOSE_BYTES // 8]
    due = sorted(due, key=lambda pane: pane.drafted - pane.loose)[:limit]
    for pane in due:
        _fold(store, pane)
    store.tables.put_panes(due)


def evict(store: MonitorStore) -> None:
    """Keep the labelled panes that `Windowed` would, and room for those that await labels."""
    tables, ledger, settings = store.tables, store.ledger, store.settings
    room = settings.retain + settings.label_wait // settings.every + 2
    # Where labels have a default, a pane awaits them until it has settled, whatever it holds.
    labelled = settings.retain if settings.default_label is None else room
    lost = [
        pane.number
        for mark, kept in ((Mark.LABELLED, labelled), (Mark.ANY, room))
        for pane in tables.panes(mark=mark, backwards=True, limit=1, skip=kept)
    ]
    if not lost:
        return
    last = ledger.horizon = max(lost)
    ledger.evicted += sum(pane.matched for pane in tables.panes(last=last))
    tables.forget_panes(last)
    for series in (MATCHED, PREDICTED):
        tables.delete_pieces(series, last=last)
    for track in (FINAL, DRAFT, *map(folds.predicted, range(len(settings.models)))):
        store.folds.delete(track, last)
