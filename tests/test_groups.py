import datetime as dt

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
    [dict, pd.DataFrame, pl.DataFrame, pa.table, lambda c: list(zip(*c.values(), strict=True))],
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
