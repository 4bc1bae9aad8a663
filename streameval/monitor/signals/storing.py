"""The reference in the store."""

import functools

from streameval.monitor.signals.reference import Reference
from streameval.monitor.store.seals import decoding
from streameval.monitor.store.view import MonitorStore

_SERIES = "reference"
_decoded = functools.lru_cache(4)(Reference.from_bytes)


def stored_reference(store: MonitorStore) -> Reference | None:
    """Return the reference, if one has been set."""
    for *_, data in store.tables.pieces(_SERIES):
        with decoding(_SERIES):
            return _decoded(bytes(data))
    return None


def put_reference(store: MonitorStore, reference: Reference) -> None:
    """Replace the reference."""
    store.tables.put_piece(_SERIES, 0, 0, reference.to_bytes())
