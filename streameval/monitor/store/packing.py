"""States by group as a pane holds them: in columns.

A window of 12 panes and 100 groups has 1,200 of each state. Making an object for each, as
`load` does, costs many times more than reading their bytes.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from streameval.arrays import Array, Floats, Ints
from streameval.inputs.form import Form
from streameval.kernels.histogram import HIGH, LOW, PLAIN_WIDTH, WEIGHTED_WIDTH
from streameval.kernels.score_keys import MAX_LEVEL
from streameval.monitor.kept.losses import LossPoints, checked_piece
from streameval.monitor.layouts import Layouts
from streameval.states.bundle import Bundle
from streameval.states.histogram import Bins, Histogram
from streameval.states.racks.base import Rack
from streameval.states.tally import ROWS
from streameval.storage import fields
from streameval.storage.fields import Tree

Panes: TypeAlias = Sequence[tuple[Ints, Tree]]  # each one's slots in the total, and its rack
_UNWANTED = -1  # the slot of a group that is passed over


def pack(states: Bundle, layouts: Layouts) -> Tree:
    """Return what to store of states by group."""
    shelf = states[layouts.groups].shelf
    racks = [_codec(rack)[0](rack) for rack in shelf.racks]
    codes = np.array(list(shelf.slots), np.int64)
    return {"rows": states[ROWS].dump(), "codes": codes, "racks": racks}


def unpack(
    trees: Iterable[Tree], layouts: Layouts, form: Form, only: Collection[int] | None = None
) -> Bundle:
    """Return new states with the rows of several panes, packed or in the form of `dump`.

    Groups whose codes are not among `only` may be left out, but their rows are still counted.
    """
    total = layouts.by_group.empty()
    shelf, packed = total[layouts.groups].shelf, []
    for tree in trees:
        if "racks" not in tree:
            total.merge(layouts.by_group.load(tree, form))
            continue
        total[ROWS].merge(ROWS.load(fields.field(tree, "rows", dict), form))
        if len(codes := fields.integers(tree, "codes")):
            racks = fields.field(tree, "racks", list)
            fields.require(len(racks) == len(shelf.racks), "these are another metric's states")
            wanted = np.full(len(codes), True) if only is None else np.isin(codes, list(only))
            if wanted.any():
                slots = np.full(len(codes), _UNWANTED)
                slots[wanted] = shelf.enrol(codes[wanted].tolist())
                packed.append((slots, racks))
    for place, rack in enumerate(shelf.racks if packed else ()):
        _codec(rack)[1](rack, [(slots, racks[place]) for slots, racks in packed], form)
    return total


def _codec(rack: Rack[Any]) -> tuple[Callable[..., Tree], Callable[..., None]]:
    if isinstance(empty := rack.spec.empty(), Histogram):
        return _pack_histograms, _unpack_histograms
    if isinstance(empty, LossPoints):
        return _pack_losses, _unpack_losses
    return type(rack).pack, _unpack_rack


def _unpack_rack(rack: Rack[Any], panes: Panes, form: Form) -> None:
    for slots, tree in panes:
        part = type(rack)(rack.spec)
        part.unpack(tree, form, len(slots))
        wanted = np.flatnonzero(slots != _UNWANTED)
        rack.merge(part, wanted, slots[wanted])


def _pack_losses(rack: Rack[LossPoints]) -> Tree:
    """All groups' points end to end, with (slot, rows, points) for each run of them."""
    dumps = {slot: state.dump() for slot, state in rack.objects.items()}
    runs = [(slot, each["count"], len(each["keys"])) for slot, each in dumps.items()]
    trees = [LossPoints().dump(), *dumps.values()]
    points = {name: np.concatenate([each[name] for each in trees]) for name in ("keys", "shares")}
    return {"runs": np.array(runs, np.int64).ravel(), **points}


def _unpack_losses(rack: Rack[LossPoints], panes: Panes, _: Form) -> None:
    pieces, counts = dict[int, list[tuple[Ints, Floats]]](), Counter[int]()
    for slots, tree in panes:
        (keys, shares), targets, stop = checked_piece(tree), slots.tolist(), 0
        for slot, count, size in fields.integers(tree, "runs").reshape(-1, 3).tolist():
            own = slice(stop, stop := stop + size)
            pieces.setdefault(targets[slot], []).append((keys[own], shares[own]))
            counts[targets[slot]] += count
    pieces.pop(_UNWANTED, None)
    rack.put(list(pieces), [LossPoints.of(own, counts[slot]) for slot, own in pieces.items()])


def _pack_histograms(rack: Rack[Histogram]) -> Tree:
    """All groups' bins end to end, with (slot, column, level, bins) for each run of them."""
    runs = [
        (slot, column, bins)
        for slot, state in rack.objects.items()
        for column, bins in enumerate(state.columns())
    ]
    index = np.array([(*run[:2], run[2].level, len(run[2].table)) for run in runs], np.int64)
    width = max((bins.table.shape[1] for *_, bins in runs), default=PLAIN_WIDTH)
    table, start = np.zeros((sum(len(bins.table) for *_, bins in runs), width)), 0
    for *_, bins in runs:
        table[start : (start := start + len(bins.table)), : bins.table.shape[1]] = bins.table
    columns: list[Any] = list(table.T)
    if (table[:, HIGH] == table[:, LOW]).all():
        columns[HIGH] = None
    return {"runs": index.ravel(), "table": columns}


def _unpack_histograms(rack: Rack[Histogram], panes: Panes, _: Form) -> None:
    # By slot and column, the level and the range of each run, among all panes' bins end to end.
    found: dict[int, dict[int, list[tuple[int, int, int]]]] = {}
    tables, stop = [], 0
    for slots, tree in panes:
        runs, targets = fields.integers(tree, "runs").reshape(-1, 4), slots.tolist()
        fields.require((runs >= 0).all() and (runs[:, 2] <= MAX_LEVEL).all(), "a run is malformed")
        tables.append(_columns(tree, int(runs[:, 3].sum())))
        for slot in targets:
            found.setdefault(slot, {})
        for slot, column, level, size in runs.tolist():
            found[targets[slot]].setdefault(column, []).append((level, stop, stop := stop + size))
    lows = np.concatenate([table[LOW] for table in tables], dtype=np.float64)
    fields.require(not np.isnan(lows).any(), "a score is NaN")
    are_points = all(table[HIGH] is table[LOW] for table in tables)
    columns = [
        lows
        if place == LOW or (place == HIGH and are_points)
        else np.concatenate([t[place] if place < len(t) else np.zeros(len(t[0])) for t in tables])
        for place in range(max(map(len, tables)))
    ]

    def whole(runs: list[tuple[int, int, int]]) -> Bins:
        places = np.concatenate([np.arange(start, stop) for _, start, stop in runs])
        places = places.take(lows.take(places).argsort())
        table = np.empty((len(places), len(columns)))
        for place, column in enumerate(columns):
            table[:, place] = column.take(places)
        return Bins(table, max(level for level, *_ in runs))

    found.pop(_UNWANTED, None)
    empty = rack.spec.empty()
    states = [empty.with_bins(list(map(whole, own.values()))) for own in found.values()]
    rack.put(list(found), states)


def _columns(tree: Tree, size: int) -> list[Array]:
    table = fields.field(tree, "table", list)
    table = [table[LOW] if column is None else column for column in table]
    is_whole = len(table) in (PLAIN_WIDTH, WEIGHTED_WIDTH) and {*map(np.shape, table)} == {(size,)}
    fields.require(is_whole, "the histograms are malformed")
    return table
