"""Sending values to the first rank of a group, when any rank may fail to turn up.

A collective would wait for that rank, or be mistaken for the collective that it is in. The
key-value store at which the processes met has neither fault.
"""

import contextlib
import pickle
import time
from typing import Any

from torch import distributed

from streameval.integrations.torch import _place

_PART_BYTES = 2**22  # a TCPStore takes at most 8 MiB at a time


def collect(
    value: Any, moment: str, group: "distributed.ProcessGroup | None", seconds: float
) -> list[Any]:
    """Return each rank's value of this moment, or None for one that has not come.

    Only the first rank waits, and for at most `seconds`. The others get their own value alone.
    """
    rank, size = _place(group)
    values = [value if place == rank else None for place in range(size)]
    if size == 1:
        return values
    members = distributed.get_process_group_ranks(group or distributed.group.WORLD)
    keys = [f"streameval/{moment}/{member}" for member in members]
    with contextlib.suppress(RuntimeError):  # the store may have gone with its host
        store = distributed.distributed_c10d._get_default_store()
        if rank:
            _post(store, keys[rank], pickle.dumps(value))
            return values
        deadline = time.monotonic() + seconds
        for place in range(1, size):
            while not (has_come := store.check([keys[place]])) and time.monotonic() < deadline:
                time.sleep(0.005)
            if has_come:
                values[place] = pickle.loads(_take(store, keys[place]))
    return values


def _post(store: Any, key: str, data: bytes) -> None:
    starts = range(0, len(data), _PART_BYTES)
    for part, start in enumerate(starts):
        store.set(f"{key}/{part}", data[start : start + _PART_BYTES])
    store.set(key, str(len(starts)))


def _take(store: Any, key: str) -> bytes:
    parts = [f"{key}/{part}" for part in range(int(store.get(key)))]
    data = b"".join(map(store.get, parts))
    for name in (key, *parts):
        store.delete_key(name)
    return data
