"""A store's panes as an ordinary accumulator."""

from typing import Any

from streameval.compose.group_by import GroupBy
from streameval.compose.windowed import Windowed
from streameval.feeding.contents import Contents
from streameval.monitor.store import records
from streameval.monitor.store.view import ALL_PANES, MonitorStore
from streameval.states.bundle import Bundle
from streameval.states.tally import ROWS


def snapshot(store: MonitorStore, by_group: bool) -> Windowed[Any]:
    """Return what a `Windowed` would hold that had been given the matched rows."""
    settings, ledger = store.settings, store.ledger
    grouped = settings.given if settings.is_grouped else GroupBy(settings.metric)
    windowed = settings.windowed(grouped if by_group else settings.metric)
    states = windowed._layout.empty()
    panes, skipped = states[windowed._spec], 0
    for pane, (_, matched) in store.counts(*ALL_PANES).items():
        bundle = store.states(pane, pane, by_group)
        skipped += matched - bundle[ROWS].count
        if bundle[ROWS].count:
            panes.bundles[pane] = (
                _by_key(store, bundle, windowed) if by_group else bundle.select(panes.layout)
            )
    if ledger.evicted and len(panes.bundles) == settings.retain:
        panes.horizon, panes.expired = ledger.horizon, ledger.evicted
    form = {"group_width": "a single key", **store.form} if panes.bundles else {}
    return windowed._holding(Contents(states, form, skipped))


def _by_key(store: MonitorStore, coded: Bundle, windowed: Windowed[Any]) -> Bundle:
    bundle, spec = windowed._spec.inner.empty(), windowed._inner._spec
    groups = dict[Any, Bundle](coded[store.settings.by_code._spec].in_order())
    keys = records.group_keys(store.connection, groups, store.form)
    bundle[ROWS].merge(coded[ROWS])
    bundle[spec].shelf.put(
        [keys[code] for code in groups], [states.select(spec.inner) for states in groups.values()]
    )
    return bundle
