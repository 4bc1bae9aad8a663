"""Reading all of a store, to find damage before anything needs the damaged part."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

from streameval.errors import FormatError
from streameval.monitor.store.seals import damage, unsealed, unsealed_rows
from streameval.monitor.store.tables import HIGHEST, Pane
from streameval.monitor.store.view import MonitorStore

_ROWS_AT_ONCE = 10_000
_MOST_FAULTS = 100


def faults(store: MonitorStore) -> list[str]:
    """Describe the first few things that are wrong."""
    found = [" ".join(fault.split()) for fault in store.tables.faults()]
    if not found:
        found = list(itertools.islice(_own_faults(store), _MOST_FAULTS))
    return list(dict.fromkeys(found))


def _own_faults(store: MonitorStore) -> Iterator[str]:
    for check in (_check_seals, _check_joins):
        yield from _failure("", partial(check, store))
    panes: list[Pane] = []
    yield from _failure("", lambda: panes.extend(store.panes()))
    for pane in panes:
        start = store.settings.grid.span(pane.number, pane.number)[0]
        yield from _failure(f", in the pane from {start}", partial(_check_pane, store, pane))
    yield from _failure("", partial(_check_totals, store))


def _failure(place: str, check: Callable[[], object]) -> Iterator[str]:
    try:
        check()
    except FormatError as error:
        yield f"{error}{place}"


def _check_seals(store: MonitorStore) -> None:
    export = store.tables.export
    for name, body in export("documents"):
        unsealed(f"document {name!r}", str(name), body)
    for name, code, pane, body in export("names"):
        unsealed("names", f"{code} {pane} {name}", body)
    for pane, marks, body in export("panes"):
        unsealed("panes", f"{pane} {marks}", body)
    for series, major, minor, body in export("pieces"):
        unsealed(repr(series), f"{series} {major} {minor}", body)


def _check_joins(store: MonitorStore) -> None:
    ledger, rows = store.ledger, iter(store.tables.export("joins"))
    while some := list(itertools.islice(rows, _ROWS_AT_ONCE)):
        if not all(
            type(touched) is type(position) is int
            and touched <= ledger.clock
            and position < ledger.next_position
            for position, _, touched, *_ in some
        ):
            raise damage("waiting rows", "one is from the future")
        halves = [half for row in some for half in row[3:] if half is not None]
        if not all(type(half) is bytes for half in halves):
            raise damage("waiting rows")
        for size, alike in itertools.groupby(sorted(halves, key=len), len):
            unsealed_rows(b"".join(alike), size // 8 - 1)
    counted = store.tables.count_waiting(ledger.first_waiting, HIGHEST)
    if counted != (ledger.pending, ledger.unmatched_labels):
        raise damage("waiting rows", "their number is not the one recorded")


def _check_pane(store: MonitorStore, pane: Pane) -> None:
    for by_group in (False, True):
        store.held([pane], by_group)
    store.segments(pane.number, 1)
    store.predictions_by_group(pane.number, pane.number)
    list(store.matched_records(pane, 0))


def _check_totals(store: MonitorStore) -> None:
    ledger = store.ledger
    held = sum(pane.matched for pane in store.tables.panes())
    if held + ledger.evicted != ledger.matched + ledger.defaulted:
        raise damage("panes", "their rows are not as many as were matched")
