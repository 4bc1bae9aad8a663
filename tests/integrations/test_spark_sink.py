"""`monitor_sink` on real Structured Streaming."""

import numpy as np
import pandas as pd
import pytest

import streameval as se
from streameval.integrations.spark import monitor_sink
from tests.monitor.rows import batch, counts, offline, suite
from tests.sources import test_spark

spark, sql = test_spark.spark, test_spark.sql
COLUMNS = {name: name for name in ("y_true", "y_pred", "y_score", "group", "time")}
PREDICTIONS = "id string, y_pred boolean, y_score double, time double, group string"


def drop_files(folder, number):
    """Write a batch's two halves, the labels backwards and a minute after their predictions."""
    ids, truth, predictions = batch(number)
    labels = {"label_id": ids, "y_true": truth, "label_time": predictions["time"] + 60}
    for half, columns in (("predictions", {"id": ids, **predictions}), ("labels", labels)):
        (folder / half).mkdir(parents=True, exist_ok=True)
        frame = pd.DataFrame(columns)[:: -1 if half == "labels" else 1]
        frame.to_parquet(folder / half / f"{number}.parquet", index=False)


def joined(spark, folder):
    def stream(half, schema, time, name):
        rows = spark.readStream.schema(schema).parquet(str(folder / half))
        return rows.withColumn(name, sql.functions.timestamp_seconds(time)).withWatermark(
            name, "1 day"
        )

    spark.conf.set("spark.sql.shuffle.partitions", "2")
    spark.conf.set("spark.sql.streaming.noDataMicroBatches.enabled", "false")
    predictions = stream("predictions", PREDICTIONS, "time", "made")
    labels = stream(
        "labels", "label_id string, y_true long, label_time double", "label_time", "came"
    )
    condition = "id = label_id AND came BETWEEN made AND made + INTERVAL 72 HOURS"
    return predictions.join(labels, sql.functions.expr(condition))


def run(rows, sink, checkpoint):
    """Run a query over the files that are there, and return the ids of its batches."""
    seen = []
    writer = rows.writeStream.foreachBatch(lambda frame, n: (seen.append(n), sink(frame, n)))
    writer = writer.option("checkpointLocation", str(checkpoint)).trigger(availableNow=True)
    query = writer.start()
    if not query.awaitTermination(600):
        pytest.fail(f"the query is stuck in batches {seen}: {query.status}")
    return seen


def test_a_join_a_failure_a_restart_and_a_second_query(spark, tmp_path):
    monitor = se.Monitor(tmp_path / "store.db", suite(), "1h", "30m")
    monitor.add_alert("f1", below=0.99, min_rows=30, margin=0)
    sink, first, second = monitor_sink(monitor, **COLUMNS), tmp_path / "a", tmp_path / "b"

    def fail_before_the_commit(frame, number):
        sink(frame, number)
        raise RuntimeError("the driver died")

    drop_files(first, 0), drop_files(first, 1)
    (first / "labels" / "1.parquet").rename(late := tmp_path / "1.parquet")
    with pytest.raises(Exception, match="the driver died"):
        run(joined(spark, first), fail_before_the_commit, first / "checkpoint")
    assert counts(monitor) == {"matched": 50}

    late.rename(first / "labels" / "1.parquet")  # their predictions wait in Spark's state
    restarted = monitor_sink(se.Monitor(tmp_path / "store.db"), **COLUMNS)
    assert run(joined(spark, first), restarted, first / "checkpoint") == [0, 1]
    assert monitor.snapshot(by_group=True) == offline([0, 1])

    drop_files(second, 2)
    assert run(joined(spark, second), sink, second / "checkpoint") == [0]
    assert monitor.snapshot(by_group=True) == offline([0, 1, 2])
    assert monitor.alerts(firing=True)


def test_intervals_models_and_units_are_as_if_logged(spark, tmp_path):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.random((200, 3)), columns=["y", "old", "new"])
    rows = rows.assign(user=random.integers(0, 80, 200), at=1e9)
    metric = se.Compare(se.ByUnit(se.MAE()), ["old", "new"])
    merged, logged = (se.Monitor(tmp_path / name, metric) for name in "ab")
    logged.log_predictions(rows.index, rows[["old", "new"]], unit=rows.user, time=rows["at"])
    logged.log_labels(rows.index, rows.y)
    columns = {"y_true": "y", "y_pred": {"old": "old", "new": "new"}, "unit": "user", "time": "at"}
    frame = spark.createDataFrame(rows)
    with pytest.raises(se.InputError, match="which query"):
        monitor_sink(merged, **columns)(frame, 0)
    for name, part in (("low", "user < 40"), ("high", "user >= 40")):
        monitor_sink(merged, **columns, name=name)(frame.where(part), 0)
    assert merged.snapshot() == logged.snapshot()
    intervals = []
    for monitor in (merged, logged):
        with monitor._reading() as store:
            window = store.window(store.current())
            assert not window.lacking
            intervals.append([each.intervals(0.95) for each in store.metrics(window).values()])
    assert intervals[0] == intervals[1]


def test_mistakes_are_refused_before_a_query_starts(spark, tmp_path):
    drop_files(tmp_path, 0)
    with pytest.raises(se.InputError, match=r"streaming DataFrame.*monitor_sink"):
        se.evaluate(joined(spark, tmp_path), se.F1(), y_true="y_true", y_pred="y_pred")
    grouped = se.Monitor(tmp_path / "store.db", se.GroupBy(suite()))
    with pytest.raises(se.InputError, match="group= is required"):
        monitor_sink(grouped, y_true="y", y_score="s", time="t")
    with pytest.raises(se.InputError, match="takes a Monitor"):
        monitor_sink(tmp_path / "store.db", **COLUMNS)
