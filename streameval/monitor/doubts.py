"""The warnings about the rows as a whole, which an accumulator's `result()` would give."""

from collections.abc import Iterable

from streameval.errors import warn
from streameval.inputs.groups import Key
from streameval.inputs.twins import doubt_of_groups, near_twins
from streameval.monitor.join.pairing import stored_notes
from streameval.monitor.store.view import MonitorStore


def voice_doubts(
    store: MonitorStore, last: int, groups: Iterable[Key] = (), span: int | None = None
) -> None:
    """Warn of the window that ends with this pane, and of the groups that are shown."""
    form = store.form | stored_notes(store)
    doubts = store.settings.metric._doubts(form, lambda: [store.window(last, span).states])
    for doubt in filter(None, dict.fromkeys([*doubts, doubt_of_groups(near_twins(groups))])):
        warn(doubt)
