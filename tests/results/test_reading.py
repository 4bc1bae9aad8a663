"""Intervals, records and flat names of suites and wrappers."""

import math
import posixpath
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streameval as se
from streameval.results.reading import Reading

RANDOM = np.random.default_rng(0)
Y, P, GROUPS = RANDOM.integers(0, 2, (3, 300))


def test_intervals_are_shaped_like_the_result():
    suite = se.Suite(f1=se.F1(average=None), mae=se.MAE(), inner=se.Suite([se.Accuracy()]))

    def expected(rows):
        f1, accuracy = (m.update(Y[rows], P[rows]) for m in (se.F1(average=None), se.Accuracy()))
        return {"f1": f1.interval(0.9), "mae": None, "inner": {"accuracy": accuracy.interval(0.9)}}

    assert suite.fresh().update(Y, P).interval(0.9) == expected(slice(None))
    by_group = se.GroupBy(suite).update(Y, P, group=GROUPS).interval(0.9)
    assert by_group == {key: expected(key == GROUPS) for key in (0, 1)}
    assert se.Rolling(suite, 50).update(Y, P).interval(0.9) == expected(slice(-50, None))
    assert se.Windowed(suite, "1s").update(Y, P, time=GROUPS).interval(0.9) == by_group[1]


def test_fractional_weights_give_no_interval_but_a_refusal_still_raises():
    assert se.Suite(a=se.Accuracy()).update(Y, P, sample_weight=Y / 3).interval() == {"a": None}
    with pytest.raises(se.InputError, match="at most two labels"):
        se.Suite(f1=se.F1()).update([0, 1, 2], [0, 1, 2]).interval()


@pytest.mark.parametrize("call", ["interval", "to_rows"])
def test_a_bad_level_is_refused_even_with_no_interval_to_compute(call):
    with pytest.raises(se.InputError, match="level"):
        getattr(se.GroupBy(se.MAE()), call)(95)


def test_records_gain_the_ends_of_their_intervals():
    suite = se.Suite(mae=se.GroupBy(se.MAE()), f1=se.F1(average=None))
    suite.update(Y, P, group=np.arange(300))
    rows = suite.to_rows(level=0.9)
    assert [{k: row[k] for k in list(row)[:-3]} for row in rows] == suite.to_rows()
    assert {1: (rows[-1]["low"], rows[-1]["high"])}.items() <= suite["f1"].interval(0.9).items()
    assert math.isnan(rows[0]["low"])
    assert pl.DataFrame(rows).schema["low"] == pl.Float64
    assert pd.DataFrame(rows).dtypes["high"] == np.float64


def test_flat_names():
    suite = se.Suite(f1=se.F1(), recall=se.GroupBy(se.Recall(average=None, zero_division=0)))
    suite.update([0, 1], [0, 1], group={"city": ["New York", None], "tier": [1, 2]})
    assert suite.to_flat_dict(prefix="val/") == {
        "val/f1": 1.0,
        "val/recall/0/New_York/1": 1.0,
        "val/recall/1/None/2": 1.0,
    }
    hourly = se.Windowed(se.MAE(), "1h").update(0, 2, time=3600)
    assert hourly.to_flat_dict("train_") == {"train_mae/1970-01-01T010000Z": 2.0}


@pytest.mark.filterwarnings("ignore:.*different groups")
@given(st.sets(st.text("aé_ ./:[\n", max_size=3) | st.just("é" * 200), min_size=1), st.text("a/. "))
def test_flat_names_are_distinct_and_safe(keys, prefix):
    grouped = se.GroupBy(se.Mean()).update(range(len(keys)), group=list(keys))
    flat = grouped.to_flat_dict(prefix)
    assert sorted(flat.values()) == list(range(len(keys)))
    for name in flat:  # MLflow's rules, which are stricter than TensorBoard's
        assert re.fullmatch(r"[\w./-]{1,250}", name)
        assert posixpath.normpath(name) == name
        assert not name.startswith(("/", ".."))


def test_a_stand_in_is_not_defined():
    suite = se.Suite(precision=se.Precision(), ap=se.AveragePrecision(), accuracy=se.Accuracy())
    reading = Reading.of(suite.update([0, 0], [0, 0], y_score=[0.1, 0.2]))
    with pytest.warns(se.MetricWarning):
        found = [(n.value, n.is_defined) for metric in reading.metrics() for n in metric.numbers()]
    assert found == [(0, False), (0, False), (1, True)]


def test_members_with_one_path_keep_both_numbers():
    suite = se.Suite({"a/b": se.MSE(), "a": se.Suite(b=se.MAE())}).update(3.0, 1.0)
    assert list(suite.to_flat_dict().values()) == [4, 2]


def test_groups_of_last_rows_are_pooled():
    metric = se.GroupBy(se.Rolling(se.MAE(), 1)).update([9, 1, 3], [0, 0, 0], group=[0, 0, 1])
    assert [whole.values for whole in Reading.of(metric).metrics()] == [{None: 2}]


@pytest.mark.filterwarnings("ignore:.* cannot be trusted")
def test_the_interval_of_an_earlier_window():
    metric = se.Windowed(se.Accuracy(), "1m").update([1, 1, 1], [1, 0, 1], time=[10, 20, 70])
    assert metric.interval(0.9, at=10) == metric.snapshot(at=10).interval(0.9)
    assert metric.interval(0.9) == metric.snapshot().interval(0.9) != metric.interval(0.9, at=10)
