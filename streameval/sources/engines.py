"""Dask and Spark: each partition is folded where it lies, and only states travel.

A refused row travels as a value too. Raised on a worker, it would be retried, and
would reach the caller wrapped in the engine's own exception.
"""

import functools
import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, Generic

from streameval import functions
from streameval.accumulator import A
from streameval.errors import InputError, StreamEvalError
from streameval.extras import needs_extra
from streameval.feeding.contents import Contents
from streameval.messages import Message, message_of, remedy
from streameval.sources import frames
from streameval.sources.columns import ColumnChoice, positions
from streameval.sources.line_columns import LineChoice
from streameval.sources.queries import fold_log
from streameval.storage.container import decode

FAN_IN = 8
_SPARK_OUTCOME = "state binary, error string"

Outcome = bytes | str  # a state, or the parts of a refusal as JSON


class _Job(Generic[A]):
    """What a worker needs. The metric is pickled with its classes, so a user's own metric works."""

    def __init__(self, metric: A, selection: ColumnChoice) -> None:
        if metric._layout.is_ordered:
            raise InputError("Rolling needs rows in order, and partitions have none; use Windowed")
        self._template = metric.fresh()
        self._selection = selection
        self._empty: bytes = metric.fresh().to_bytes()

    def fold(self, batches: Iterable[Any]) -> Outcome:
        parts = (frames.table_chunks(batch, self._selection, first_row=None) for batch in batches)
        try:
            metric = self.finish(self._empty)
            return fold_log(parts, metric, self._selection, is_sorted=True).to_bytes()
        except StreamEvalError as error:
            return json.dumps(message_of(error).parts)

    def fold_one(self, frame: Any) -> Outcome:
        return self.fold([frame])

    def merge(self, outcomes: Iterable[Outcome]) -> Outcome:
        try:
            return functions.merge(map(self.finish, chain([self._empty], outcomes))).to_bytes()
        except StreamEvalError as error:
            return json.dumps(message_of(error).parts)

    def finish(self, outcome: Outcome) -> A:
        if isinstance(outcome, str):
            raise InputError(Message(json.loads(outcome)))
        return self._template._holding(Contents.load(decode(outcome), self._template._layout))


def _query_places(selection: ColumnChoice, columns: Iterable[Any]) -> list[int]:
    """Find the columns by which the engine must bring each query's lines together."""
    query = selection.query if isinstance(selection, LineChoice) else []
    return list(dict.fromkeys(positions([field.name for field in query], columns).values()))


def _sorted(frame: Any, ids: list[Any]) -> Any:
    return frame.sort_values(ids)


def evaluate_dask(frame: Any, metric: A, selection: ColumnChoice) -> A:
    """Fold a Dask DataFrame on its scheduler. No task changes its input, so any may run twice."""
    with needs_extra("dask"):
        import dask

    job = _Job(metric, selection)
    ids = [frame.columns[place] for place in _query_places(selection, frame.columns)]
    frame = frame[frames.needed(selection, frame.columns)]
    # Delayed partitions need no meta, so nothing runs on made-up rows.
    partitions = (frame.shuffle(ids, ignore_index=True) if ids else frame).to_delayed()
    if ids:
        partitions = [dask.delayed(_sorted)(partition, ids) for partition in partitions]
    level = [dask.delayed(job.fold_one)(partition) for partition in partitions]
    while len(level) > 1:
        level = [
            dask.delayed(job.merge)(level[start : start + FAN_IN])
            for start in range(0, len(level), FAN_IN)
        ]
    return job.finish(level[0].compute())


def _as_batch(outcome: Outcome) -> Any:
    import pyarrow as pa

    state, error = (None, outcome) if isinstance(outcome, str) else (outcome, None)
    return pa.record_batch(
        {"state": pa.array([state], pa.binary()), "error": pa.array([error], pa.string())}
    )


def _outcomes(rows: Iterable[Any]) -> Iterator[Outcome]:
    return (bytes(row["state"]) if row["error"] is None else row["error"] for row in rows)


def _fold_partition(job: _Job[Any], names: list[str], batches: Iterator[Any]) -> Iterator[Any]:
    yield _as_batch(job.fold(batch.rename_columns(names) for batch in batches))


def _merge_partition(job: _Job[Any], batches: Iterator[Any]) -> Iterator[Any]:
    yield _as_batch(job.merge(_outcomes(row for batch in batches for row in batch.to_pylist())))


def evaluate_spark(frame: Any, metric: A, selection: ColumnChoice) -> A:
    """Fold a Spark DataFrame on its executors. The driver sees a few states, and never a row."""
    with needs_extra("spark"):
        import pyarrow  # noqa: F401

    if frame.isStreaming:
        advice = "give foreachBatch a function from streameval.integrations.spark.monitor_sink"
        raise InputError("a streaming DataFrame has no end to evaluate up to" + remedy(advice))
    job = _Job(metric, selection)
    names = frames.needed(selection, frame.columns)
    # Renamed by position, since Spark reads dots and backticks in a name as syntax.
    numbered = frame.toDF(*(f"c{place}" for place in range(len(frame.columns))))
    if ids := [f"c{place}" for place in _query_places(selection, frame.columns)]:
        numbered = numbered.repartition(*ids).sortWithinPartitions(*ids)
    wanted = [_spark_column(numbered, frame.columns.index(name)) for name in names]
    states = (
        numbered.select(wanted)
        .mapInArrow(functools.partial(_fold_partition, job, names), _SPARK_OUTCOME)
        .repartition(FAN_IN)
        .mapInArrow(functools.partial(_merge_partition, job), _SPARK_OUTCOME)
    )
    return job.finish(job.merge(_outcomes(states.collect())))


def _spark_column(frame: Any, place: int) -> Any:
    if type(frame.schema[place].dataType).__name__ != "VectorUDT":
        return frame[place]
    from pyspark.ml.functions import vector_to_array  # MLlib's probabilities and features

    return vector_to_array(frame[place])
