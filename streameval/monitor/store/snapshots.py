"""A store's panes as an ordinary accumulator, and such an accumulator's panes into the store."""

from dataclasses import replace
from typing import Any

from streameval.compose.group_by import GroupBy
from streameval.compose.windowed import Windowed
from streameval.errors import MergeError, warn
from streameval.feeding.contents import Contents
from streameval.inputs.form import check_agreement, part_of, without_notes
from streameval.inputs.groups import SINGLE_KEY
from streameval.inputs.needs import Need
from streameval.monitor.layouts import NO_GROUP, Layouts
from streameval.monitor.settings import Settings
from streameval.monitor.store import panes, records
from streameval.monitor.store.folds import FINAL, Folds
from streameval.monitor.store.names import MERGE_KEY
from streameval.monitor.store.tables import Cell, Pane
from streameval.monitor.store.view import MonitorStore
from streameval.states.bundle import Bundle
from streameval.states.tally import ROWS


def snapshot(store: MonitorStore, by_group: bool) -> Windowed[Any]:
    """Return what a `Windowed` would hold that had been given the matched rows."""
    settings, ledger, stored = store.settings, store.ledger, store.panes()
    grouped = settings.given if settings.is_grouped else GroupBy(settings.metric)
    windowed = settings.windowed(grouped if by_group else settings.metric)
    states = windowed._layout.empty()
    kept, skipped = states[windowed._spec], 0
    for pane, settled in zip(stored[::-1], store.settled(stored)[::-1], strict=True):
        if not store.is_shown(settled):
            continue
        bundle, lacking = store.held([pane], by_group)
        if not lacking.isdisjoint(settings.metric._layout.specs):
            start = settings.grid.span(pane.number, pane.number)[1]
            warn(f"the snapshot starts at {start}, since a metric was added after earlier rows")
            break
        skipped += pane.matched - bundle[ROWS].count
        if bundle[ROWS].count:
            kept.bundles[pane.number] = (
                _by_key(store, bundle, windowed) if by_group else bundle.select(kept.layout)
            )
    if ledger.evicted and len(kept.bundles) >= settings.retain:
        kept.horizon, kept.expired = ledger.horizon, ledger.evicted
    kept._evict()  # a store with a default label keeps a few more
    form = {"group_width": SINGLE_KEY, **store.form} if kept.bundles else {}
    return windowed._holding(Contents(states, form, skipped))


def _by_key(store: MonitorStore, coded: Bundle, windowed: Windowed[Any]) -> Bundle:
    bundle, spec = windowed._spec.inner.empty(), windowed._inner._spec
    groups = dict[Any, Bundle](coded[store.settings.layouts.groups].in_order())
    keys = records.group_keys(store.names, groups, store.form)
    bundle[ROWS].merge(coded[ROWS])
    bundle[spec].shelf.put(
        [keys[code] for code in groups], [states.select(spec.inner) for states in groups.values()]
    )
    return bundle


def merge(store: MonitorStore, windowed: Any, key: str | None) -> int:
    """Add the panes of a `Windowed` unless its key is known, and return how many rows that is."""
    layouts = _layouts_of(store.settings, windowed)
    contents, ledger = windowed._snapshot(), store.ledger
    given = contents.states[windowed._spec]
    if given.expired:
        raise MergeError(f"{given.expired:,} of its rows have expired; give it retain=None")
    if not given.bundles or (key is not None and store.names.has(key, MERGE_KEY)):
        return 0
    is_grouped = isinstance(windowed._inner, GroupBy)
    form = without_notes(contents.form)
    _adopt_form(store, form if is_grouped else part_of(form, set(Need) - {Need.GROUP}))
    horizon = ledger.horizon
    kept = sorted(number for number in given.bundles if horizon is None or number > horizon)
    if key is not None and kept:
        store.names.codes([key], kept[-1], MERGE_KEY)
    changed, count = panes.panes_numbered(store, kept), 0
    for pane in changed:
        states = given.bundles[pane.number]
        count += states[ROWS].count
        _add_pane(store, pane, layouts, states, windowed._inner._spec if is_grouped else None)
    store.tables.put_panes(changed)
    ledger.matched += count
    panes.evict(store)
    return count


def _layouts_of(settings: Settings, windowed: Any) -> Layouts:
    if not isinstance(windowed, Windowed):
        raise MergeError(f"a monitor merges a Windowed, not a {type(windowed).__name__}")
    if windowed._grid != settings.grid:
        mine, theirs = (
            {"every": g.pane.text, **g.arguments()} for g in (settings.grid, windowed._grid)
        )
        raise MergeError(f"the monitor's panes have {mine}, and these have {theirs}")
    inner = windowed._inner
    if settings.is_grouped and not isinstance(inner, GroupBy):
        raise MergeError("this monitor has a GroupBy, so it merges a Windowed of one")
    inner = inner._inner if isinstance(inner, GroupBy) else inner
    has_all = {*settings.metric._layout.specs} <= {*inner._layout.specs}
    if (
        not has_all
        or inner._options != settings.metric._options
        or Need.GROUP in inner._layout.needs
    ):
        raise MergeError(
            f"the monitor has {settings.metric._signature()}, which the states of "
            f"{inner._signature()} do not give"
        )
    return Layouts(inner)


def _adopt_form(store: MonitorStore, form: dict[str, int | str]) -> None:
    check_agreement(store.form, form, MergeError)
    if (whole := store.form | form) == store.form:
        return
    if store.shape:
        store.put_shape(replace(store.shape, form=whole))
    else:
        store.tables.put_document("merged form", whole)
        store.folds = Folds(store.tables, store.settings, whole)


def _add_pane(store: MonitorStore, pane: Pane, layouts: Layouts, states: Bundle, spec: Any) -> None:
    count, number, coded = states[ROWS].count, pane.number, layouts.by_group.empty()
    sizes = {NO_GROUP: count}
    if spec:
        keys = states[spec].keys()
        codes = dict(zip(keys, records.key_codes(store.names, keys, number), strict=True))
        coded[ROWS].merge(states[ROWS])
        coded[layouts.groups].merge_as(states[spec], codes.__getitem__)
        parts = dict[Any, Bundle](coded[layouts.groups].in_order())
        sizes = {code: part[ROWS].count for code, part in parts.items()}
        states = layouts.total.merged(parts.values())
    cells: list[Cell] = [(number, code, size, size, 0) for code, size in sizes.items()]
    panes.add_cells(store, cells)
    total = states.select(layouts.total)
    store.folds.add(
        FINAL, number, layouts, lambda by_group: coded if by_group else total, bool(spec)
    )
    pane.predicted, pane.matched = pane.predicted + count, pane.matched + count
    pane.folded += count
    pane.predicted_at = pane.matched_at = store.ledger.clock
