"""`evaluate` on real Spark, with two local cores."""

import sys

import numpy as np
import pytest

import streameval as se
from tests.source_rows import (
    COLUMNS,
    LINE_COLUMNS,
    RANKING,
    SUITE,
    as_queries,
    differences,
    in_one_call,
    log,
    log_of_two_models,
    reference,
    search_log,
)
from tests.sources import test_segments as segments
from tests.support import ROOT, assert_close, require, require_program

sql = require("pyspark.sql")
require_program("java")

LOG = log()


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.sql.execution.arrow.maxRecordsPerBatch": "100",
        "spark.executorEnv.PYTHONPATH": str(ROOT),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with (
            sql.SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as spark
        ):
            yield spark


def test_empty_partitions_and_the_same_bits(spark, monkeypatch):
    frame = spark.createDataFrame(LOG).repartition(10, "label")
    collected, collect = [], type(frame).collect

    def watched(self):
        collected.extend(rows := collect(self))
        return rows

    monkeypatch.setattr(type(frame), "collect", watched)
    total = se.evaluate(frame, SUITE, **COLUMNS)
    assert total.to_bytes() == in_one_call(SUITE, LOG).to_bytes()
    assert_close(total.result(), reference(LOG))
    assert 1 <= len(collected) <= 8
    assert {tuple(row.asDict()) for row in collected} == {("state", "error")}


def test_groups_windows_and_awkward_names(spark):
    renamed = LOG.rename(columns={"country": "geo.`country`"})
    metric = se.Windowed(se.GroupBy(SUITE), "1d")
    named = COLUMNS | {"group": "geo.`country`", "time": "at"}
    total = se.evaluate(spark.createDataFrame(renamed), metric, **named)
    assert total == in_one_call(metric, renamed, **named)


def test_scores_in_a_vector_column(spark):
    vector = require("pyspark.ml.linalg").Vectors.dense
    y, p = [0, 1, 2, 1], np.random.default_rng(0).dirichlet([1, 1, 1], 4)
    frame = spark.createDataFrame(list(zip(y, map(vector, p), strict=True)), ["y", "p"])
    assert se.evaluate(frame, se.LogLoss(), y_true="y", y_score="p") == se.LogLoss().update(y, p)


def test_no_rows_and_bad_rows(spark):
    frame = spark.createDataFrame([(1.0, None)], "y double, p double")
    assert se.evaluate(frame.limit(0), se.MAE(), y_true="y", y_pred="p").count == 0
    with pytest.raises(se.InputError, match=r"^column 'p' is missing; ") as caught:
        se.evaluate(frame, se.MAE(), y_true="y", y_pred="p")
    assert caught.value.argument == "y_pred"


def test_the_shuffle_brings_each_querys_lines_together(spark):
    lines = search_log()
    frame = spark.createDataFrame(lines).repartition(3)
    total = se.evaluate(frame, RANKING, **LINE_COLUMNS | {"query": ["user", "at"]})
    assert total == RANKING.fresh().update(**as_queries(lines))


@pytest.mark.filterwarnings("ignore:.* cannot be trusted")
def test_differences_between_models_have_the_same_bits(spark):
    frame = log_of_two_models()
    assert differences(spark.createDataFrame(frame)) == differences(frame)


def test_weak_segments(spark):
    rows, keywords = segments.LOG[:3000], {"by": "country", **segments.VALUES}
    found = se.weak_segments(spark.createDataFrame(rows), se.MAE(), **keywords)
    assert len(found) == 1
    assert found == se.weak_segments(rows, se.MAE(), **keywords)
