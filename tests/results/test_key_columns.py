"""`to_rows(key_columns=True)`."""

import pandas as pd

import streameval as se
from tests.source_rows import log

LOG = log()


def test_a_key_becomes_its_columns():
    keys = ["country", "tier"]
    grouped = se.GroupBy(se.MAE()).update(LOG.p, LOG.w, group=LOG[keys])
    found = pd.DataFrame(grouped.to_rows(key_columns=True))
    expected = (LOG.p - LOG.w).abs().groupby([LOG.country, LOG.tier]).mean()
    assert list(found) == [*keys, "window", "metric", "value", "count"]
    pd.testing.assert_series_equal(found.set_index(keys).value, expected, check_names=False)


def test_columns_without_names_go_by_position():
    suite = se.Suite(all=se.MAE(), each=se.Windowed(se.GroupBy(se.MAE()), "1h"))
    rows = suite.update(0, 1, group=("de", 2), time=0).to_rows(key_columns=True)
    assert [(row["group_0"], row["group_1"]) for row in rows] == [(None, None), ("de", 2)]


def test_a_column_never_replaces_a_field():
    grouped = se.GroupBy(se.MAE(), names=["value", "b"]).update(0, 1, group=("high", 2))
    [row] = grouped.to_rows(key_columns=True)
    assert (row["group_value"], row["b"], row["value"]) == ("high", 2, 1)
