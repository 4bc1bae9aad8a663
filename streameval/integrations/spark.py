"""A monitor as the sink of a Spark Structured Streaming query."""

from collections.abc import Callable
from typing import Any

from streameval.compose.group_by import GroupBy
from streameval.compose.windowed import Windowed
from streameval.errors import InputError
from streameval.messages import keyword, remedy
from streameval.monitor.log import logger
from streameval.monitor.monitor import Monitor
from streameval.monitor.settings import Settings
from streameval.monitor.store.panes import MAX_GROUPS
from streameval.sources.evaluate import Names, evaluate

__all__ = ["monitor_sink"]

_QUERY_ID = "sql.streaming.queryId"  # kept in the checkpoint, unlike the id of a run
_MAX_NAME = 100
_LEFT_OUT = (
    "batch %d: %d row(s) are too old or were stored before, as after a restart; "
    "if this query has two sinks for one monitor, give each a name="
)


def monitor_sink(
    monitor: Monitor,
    *,
    y_true: Names,
    time: str | int,
    y_pred: Any = None,
    y_score: Any = None,
    sample_weight: str | int | None = None,
    group: Names = None,
    unit: Names = None,
    time_unit: str = "s",
    name: str | None = None,
) -> Callable[[Any, int], None]:
    """Return a function for `foreachBatch` that adds each batch's rows to a monitor once.

    The executors fold the rows, and only states reach the driver and the store. A batch is
    known by its query's id and its own, so one that Spark replays adds nothing, and a query
    with a new checkpoint starts afresh.

    Parameters
    ----------
    monitor : Monitor
    y_true, y_pred, y_score, sample_weight, group, unit, time_unit
        The columns, as for `evaluate`. A row has both its prediction and its label.
    time : name
        When the prediction was made.
    name : str, optional
        Tells apart two sinks that one query has for one monitor. Under Spark Connect, which
        hides the query's id, it is required, and a query with a new checkpoint needs a new one.
    """
    if not isinstance(monitor, Monitor):
        raise InputError(f"monitor_sink takes a Monitor, not a {type(monitor).__name__}")
    monitor._access.backend.check_writable()
    if name is not None and not (isinstance(name, str) and 0 < len(name) <= _MAX_NAME):
        raise InputError(keyword("name=") + f" is text of 1 to {_MAX_NAME} characters")
    if monitor._settings.is_grouped and group is None:
        raise InputError(keyword("group=") + " is required, for GroupBy")
    columns: dict[str, Any] = {"y_true": y_true, "y_pred": y_pred, "y_score": y_score}
    columns |= {"sample_weight": sample_weight, "group": group, "unit": unit}

    def sink(batch: Any, batch_id: int) -> None:
        key = f"spark {_query_id(batch, name)} {batch_id} {name or ''}"
        with monitor._reading() as store:  # it may have been reconfigured since the last batch
            empty = _accumulator(store.settings, group is not None)
        # A replayed batch is folded too: Spark commits a join's state only if it is read whole.
        folded = evaluate(batch, empty, time=time, time_unit=time_unit, **columns)
        if (taken := monitor.merge(folded, key=key)) < folded.count:
            logger.warning(_LEFT_OUT, batch_id, folded.count - taken)

    return sink


def _accumulator(settings: Settings, by_group: bool) -> Windowed[Any]:
    """Fold all that a pane keeps, so that intervals and rules work as on logged rows."""
    inner, grid = settings.layouts.accumulator, settings.grid
    if by_group:
        inner = GroupBy(inner, max_groups=getattr(settings.given, "max_groups", MAX_GROUPS))
    return Windowed(inner, grid.pane.text, retain=None, **grid.arguments())


def _query_id(batch: Any, name: str | None) -> str:
    context = getattr(batch.sparkSession, "sparkContext", None)
    found = context.getLocalProperty(_QUERY_ID) if context else None
    if not (found or name):
        advice = "pass " + keyword("name=") + ", and change it whenever the checkpoint is new"
        raise InputError("Spark does not say which query this batch is from" + remedy(advice))
    return found or ""
