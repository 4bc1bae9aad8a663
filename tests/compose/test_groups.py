import datetime as dt
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import streameval as se
from streameval.inputs.arguments import GROUPED_CHUNK_ROWS

ERRORS = [0, 0, 0], [1, 2, 4]
COLUMNS = {"country": ["de", "de", None], "mobile": [True, False, True]}


def test_one_key_serves_a_whole_batch():
    grouped = se.GroupBy(se.MAE()).update([0, 0], [1, 3], group="de").update(0, 5, group=None)
    assert grouped.result() == {"de": 2, None: 5}


@pytest.mark.parametrize(
    "frame",
    [
        dict,
        pd.DataFrame,
        pl.DataFrame,
        pa.table,
        lambda c: list(zip(*c.values(), strict=True)),
        lambda c: tuple(zip(*c.values(), strict=True)),
        lambda c: pd.MultiIndex.from_frame(pd.DataFrame(c)),
    ],
)
def test_several_columns_give_tuple_keys(frame):
    grouped = (
        se.GroupBy(se.MAE()).update(*ERRORS, group=frame(COLUMNS)).update(0, 3, group=("de", 1))
    )
    assert list(grouped.result().items()) == [(("de", 0), 2), (("de", 1), 2), ((None, 1), 4)]
    assert se.from_bytes(grouped.to_bytes())["de", True].count == 2


def test_keys_keep_one_form():
    grouped = se.GroupBy(se.MAE()).update(*ERRORS, group=COLUMNS)
    for keys, cause in [
        (dict(reversed(COLUMNS.items())), "group"),
        (["a", "b", "c"], "number of group columns"),
        ({"country": [1, 2, 3], "mobile": 1}, "strings in some rows and numbers"),
    ]:
        with pytest.raises(se.InputError, match=cause):
            grouped.update(*ERRORS, group=keys)
    assert grouped.count == 3


@pytest.mark.parametrize(
    "key",
    [0.5, 2**62, dt.date(2020, 1, 2), dt.datetime(2020, 1, 2, 3), np.datetime64("2020-01-02")],
)
def test_keys_of_each_kind_are_found_after_loading(key):
    for metric in (se.GroupBy(se.MAE()), se.Rolling(se.GroupBy(se.MAE()), 5)):
        loaded = se.from_bytes(metric.update(*ERRORS, group=[key, None, key]).to_bytes())
        grouped = loaded if isinstance(loaded, se.GroupBy) else loaded.snapshot()
        assert (grouped[key].result(), len(grouped)) == (2.5, 2)


def test_a_group_is_a_live_read_only_accumulator():
    grouped = se.GroupBy(se.Suite([se.MAE()])).update(*ERRORS, group=["a", "b", "a"])
    part = grouped["a"]["mae"]
    grouped.update(0, 1, group="a")
    assert part == se.MAE().update([0, 0, 0], [1, 4, 1])
    with pytest.raises(se.StreamEvalError, match="read-only"):
        part.update(0, 1)
    with pytest.raises(KeyError):
        grouped["c"]
    assert list(grouped) == ["a", "b"]


def test_the_total_is_the_ungrouped_metric():
    metric, rows = se.F1(missing="skip"), ([1, 0, None, 1], [1, 1, 0, 0])
    assert se.GroupBy(metric).update(*rows, group=[1, 2, 2, None]).total() == metric.update(*rows)


@pytest.mark.parametrize("size", [4, GROUPED_CHUNK_ROWS + 1])
def test_too_many_groups_change_nothing(size):
    suite = se.Suite(all=se.MAE(), by=se.GroupBy(se.MAE(), max_groups=3)).update(
        *ERRORS, group=[0, 1, 2]
    )
    before, zeros = suite.copy(), np.zeros(size)
    with pytest.raises(se.InputError, match="max_groups is 3"):
        suite.update(zeros, zeros, group=np.append(zeros[1:], 9))
    with pytest.raises(se.MergeError, match="max_groups is 3"):
        suite.merge(suite.fresh().update(0, 0, group=9))
    assert suite == before


def test_the_limit_holds_inside_a_window():
    with pytest.raises(se.InputError, match="max_groups"):
        se.Windowed(se.GroupBy(se.MAE(), max_groups=2), "1h").update(
            *ERRORS, group=[1, 2, 3], time=0
        )


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_data_frames_take_the_records(frame):
    suite = se.Suite(
        all=se.Recall(average=None),
        by=se.GroupBy(se.Accuracy()),
        hourly=se.Windowed(se.Accuracy(), "1h"),
    )
    labels = np.arange(300)
    records = suite.update(
        labels, labels, group={"a": labels, "b": "x"}, time=labels * 20
    ).to_rows()
    table = frame(records)
    assert list(table.columns) == ["group", "window", "metric", "value", "count"]
    assert len(table) == 602
    start = dt.datetime(1970, 1, 1, 1, tzinfo=dt.UTC)
    for group, window, metric, count in [
        (None, None, "all[7]", 300),
        ("7, x", None, "by", 1),
        (None, start, "hourly", 120),
    ]:
        assert {
            "group": group,
            "window": window,
            "metric": metric,
            "value": 1.0,
            "count": count,
        } in records


@pytest.mark.parametrize("wrap", [lambda metric: metric, lambda metric: se.Windowed(metric, "1h")])
def test_a_flood_of_keys_is_refused_before_it_has_states(wrap):
    metric, keys = wrap(se.GroupBy(se.MAE(), max_groups=10)), np.arange(50_000)
    time = {"time": 0} if isinstance(metric, se.Windowed) else {}
    metric.update(keys[:10], keys[:10], group=keys[:10], **time)
    tracemalloc.start()
    try:
        with pytest.raises(se.InputError, match="50,000 groups"):
            metric.update(keys, keys, group=keys, **time)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 300 * len(keys)
    assert metric.count == 10


def test_rolling_bounds_its_groups_by_its_size_alone():
    recent = se.Rolling(se.GroupBy(se.MAE(), max_groups=2), 3).update(*ERRORS, group=[1, 2, 3])
    assert se.from_bytes(recent.to_bytes()).update(0, 8, group=4).result() == {2: 2, 3: 4, 4: 8}


@pytest.mark.parametrize(
    "keys", [[2**60 + 1, 2**60 + 2, np.nan], [2**63 + 1, 2**63 + 2, 1], [2**63 + 1, 2**63, None]]
)
def test_large_keys_stay_apart(keys):
    whole, by_row = se.GroupBy(se.MAE()).update(*ERRORS, group=keys), se.GroupBy(se.MAE())
    for truth, predicted, key in zip(*ERRORS, keys, strict=True):
        by_row.update(truth, predicted, group=key)
    assert (whole[keys[0]].result(), whole[keys[1]].result()) == (1, 2)
    assert by_row == se.from_bytes(whole.to_bytes())


@pytest.mark.parametrize(
    "keys", [[1, 2**64 + 1, 2**64 + 2], pd.Series([None, 2**60 + 1, 2**60 + 2]), [1, np.inf, 1]]
)
def test_keys_that_may_have_been_rounded_are_refused(keys):
    with pytest.raises(se.InputError, match=r"at row 1.*rounded"):
        se.GroupBy(se.MAE()).update(*ERRORS, group=keys)


def test_rolling_refuses_keys_that_it_could_not_save():
    with pytest.raises(se.InputError, match="row 2: Rolling keeps keys in 64 signed bits"):
        se.Rolling(se.GroupBy(se.MAE()), 5).update(*ERRORS, group=np.array([1, 2, 2**63], "u8"))


def test_masked_days_and_months_are_dates():
    months = np.array(["2020-01", "2020-01", "2020-02"], "M8[M]")
    grouped = se.GroupBy(se.MAE()).update(*ERRORS, group=months)
    grouped.update(*ERRORS, group=np.ma.array(months, mask=[1, 1, 0]))
    assert list(grouped) == [dt.date(2020, 1, 1), dt.date(2020, 2, 1), None]
    assert grouped[months[2]].count == 2


@pytest.mark.parametrize("inner", [se.MSE(), se.ROCAUC()], ids=repr)
def test_a_large_grouped_batch_hides_no_nan(inner):
    ones = np.ones(GROUPED_CHUNK_ROWS + 1)
    suite = se.Suite(all=se.MSE(), by=se.GroupBy(inner))
    with pytest.raises(se.InputError, match="y_pred is missing at row 0"):
        suite.update(ones, np.append(np.nan, ones[1:]), group=np.arange(len(ones)) % 2)
    assert suite.count == 0


@pytest.mark.parametrize(
    ("keys", "shown"),
    [
        (["medium", "MEDIUM", None], "'MEDIUM' and 'medium'"),
        (["caf\u00e9", "cafe\u0301", "tea"], r"u0301.*xe9"),
        ([(1, "de"), (2, "DE "), (3, "fr")], "'de' and 'DE '"),
    ],
)
def test_keys_that_are_near_twins_stay_apart_with_a_warning(keys, shown):
    grouped = se.GroupBy(se.MAE()).update(*ERRORS, group=keys)
    for read in (grouped.result, grouped.to_rows):
        with pytest.warns(se.MetricWarning, match=shown + ".* different groups"):
            assert len(read()) == 3


def test_near_twins_are_found_across_windows():
    hourly = se.Windowed(se.GroupBy(se.MAE()), "1h")
    hourly.update(*ERRORS, group=["de", "DE", "fr"], time=[0, 4000, 4000])
    with pytest.warns(se.MetricWarning, match="different groups"):
        hourly.to_rows()
