"""`evaluate` on a real cluster of two worker processes."""

import os
import signal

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
from tests.support import assert_close, require

dd = require("dask.dataframe")
distributed = require("distributed")

LOG = log()


@pytest.fixture(scope="module", autouse=True)
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            protocol="tcp",
            processes=True,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_a_tree_of_partitions_gives_the_same_bits():
    total = se.evaluate(dd.from_pandas(LOG, npartitions=20), SUITE, **COLUMNS)
    assert total.to_bytes() == in_one_call(SUITE, LOG).to_bytes()
    assert_close(total.result(), reference(LOG))


def test_persisted_shards_fold_twice_and_may_be_empty():
    frame = dd.from_pandas(LOG.sort_values("p", ignore_index=True), npartitions=5)
    frame = frame[frame.p > 0.5].persist()
    metric = se.GroupBy(SUITE)
    expected = in_one_call(metric, LOG[LOG.p > 0.5], **COLUMNS, group="country")
    for _ in range(2):
        assert se.evaluate(frame, metric, **COLUMNS, group="country") == expected


def test_a_metric_that_the_workers_cannot_import():
    class ErrorRate(se.ConfusionMetric):
        def formula(self, table):
            return table.fn.sum() / table.total

    total = se.evaluate(dd.from_pandas(LOG, 3), ErrorRate(), y_true="label", y_pred="pred")
    assert_close(total.result(), (LOG.label != LOG.pred).mean())


def test_refusals_reach_the_caller_as_they_are():
    frame = dd.from_pandas(LOG.assign(p=LOG.p.where(LOG.index != 400)), npartitions=10)
    with pytest.raises(se.InputError, match=r"^column 'p' is missing; ") as caught:
        se.evaluate(frame, SUITE, **COLUMNS)
    error = caught.value
    assert (error.argument, error.row, error.cause) == ("y_score", None, "column 'p' is missing")
    with pytest.raises(se.InputError, match="Rolling needs rows in order"):
        se.evaluate(frame, se.Rolling(SUITE, 5), **COLUMNS)
    with pytest.raises(se.InputError, match="there is no column 'score'"):
        se.evaluate(frame, SUITE, **COLUMNS | {"y_score": "score"})
    with pytest.raises(se.InputError, match="evaluate a DataFrame"):
        se.evaluate(frame.p, SUITE, **COLUMNS)


def test_a_worker_killed_in_the_middle_loses_and_repeats_nothing(tmp_path):
    victim = tmp_path / "victim"

    def die_once(partition):
        if 300 in partition.index and not victim.exists():
            victim.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return partition

    frame = dd.from_pandas(LOG, npartitions=12)
    total = se.evaluate(frame.map_partitions(die_once, meta=frame), SUITE, **COLUMNS)
    assert int(victim.read_text()) != os.getpid()
    assert total == in_one_call(SUITE, LOG)


@pytest.mark.parametrize("query", ["text", ["user", "at"]], ids=str)
def test_the_shuffle_brings_each_querys_lines_together(query):
    lines = search_log()
    frame = dd.from_pandas(lines, npartitions=5)
    total = se.evaluate(frame, RANKING, **LINE_COLUMNS | {"query": query})
    assert total == RANKING.fresh().update(**as_queries(lines))


@pytest.mark.filterwarnings("ignore:.* cannot be trusted")
def test_differences_between_models_have_the_same_bits():
    frame = log_of_two_models()
    assert differences(dd.from_pandas(frame, npartitions=7)) == differences(frame)


def test_weak_segments():
    keywords = {"by": segments.BY, **segments.SCORES}
    found = se.weak_segments(dd.from_pandas(segments.LOG, npartitions=10), se.ROCAUC(), **keywords)
    assert len(found) == 1
    assert found == se.weak_segments(segments.LOG, se.ROCAUC(), **keywords)
