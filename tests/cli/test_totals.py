"""Running totals: keys, what a state is about, roll-ups and calendar windows on the command."""

import csv
import io
import pickle
from pathlib import Path

import pandas as pd
import pytest

import streameval as se
from streameval.storage import about
from tests.cli.test_cli import ERRORS, LOG, run  # noqa: F401
from tests.support import assert_close, require

# ruff: noqa: F811


@pytest.fixture
def days(run):
    """Save the states a, b and c, of 10, 20 and 30 rows, each under its name as the key."""
    for key, rows in {"a": LOG[:10], "b": LOG[10:30], "c": LOG[30:60]}.items():
        rows.to_csv(f"{key}.csv", index=False)
        run(f"evaluate {key}.csv {ERRORS} --key {key} --save {key}")


def holds_first(name, count):
    return se.load(name) == se.Suite(mae=se.MAE()).update(LOG.y[:count], LOG.p[:count])


@pytest.mark.parametrize("again", ["ab b", "b ab", "a b ab", "ab a b", "ab ba"])
def test_rows_that_a_total_holds_are_passed_over(again, run, days):
    run("merge a b -o ab")
    run("merge b a -o ba")
    assert "passed over the key" in run(f"merge {again} c -o total").err
    assert holds_first("total", 60)
    assert run("show total --about --format json").json["keys"] == {"a": 10, "b": 20, "c": 30}


def test_a_partial_overlap_is_refused(run, days):
    run("merge a b -o ab")
    run("merge b c -o bc")
    assert "both hold the key 'b'" in run("merge ab bc -o ab", 2).err
    assert holds_first("ab", 30)


def test_rows_without_a_key_are_never_passed_over(run, days):
    run("merge a b -o ab")
    se.load("a").update(0, 1).save("more")
    assert "1 row from elsewhere" in run("show more").err
    assert "count twice" in run("merge ab more -o x", 2).err
    run("merge a more -o x")
    assert se.load("x").count == 11


def test_a_retry_with_other_rows_says_so(run, days):
    run(f"evaluate b.csv {ERRORS} --key a --save again")
    assert "10 rows then, and has 20 now" in run("merge a again -o a").err
    assert holds_first("a", 10)


def test_keys_pass_through_python(run, days):
    total = pickle.loads(pickle.dumps(se.merge(map(se.load, "ab")).copy()))
    total.save("total")
    with pytest.warns(se.MetricWarning, match="passed over the key 'b'"):
        assert se.load("total").merge(se.load("b"), se.load("c")).count == 60
    for emptied in (total.fresh(), total.copy().reset()):
        assert emptied.merge(se.load("a")).count == 10
    assert total.to_bytes() == total.fresh().update(LOG.y[:30], LOG.p[:30]).to_bytes()


def test_a_group_does_not_claim_the_key_of_the_whole(run):
    run(f"evaluate log.csv {ERRORS} --by country --key k --save s")
    grouped = se.load("s")
    assert se.merge(grouped[key].copy() for key in grouped).count == len(LOG)


def test_keys_have_limits(run, days, monkeypatch):
    assert "--key must have" in run(f"evaluate a.csv {ERRORS} --key '' --save s", 2).err
    assert "needs --save" in run(f"evaluate a.csv {ERRORS} --key k", 2).err
    monkeypatch.setattr(about, "MAX_KEYS", 2)
    assert "at most 2 keys" in run("merge a b c -o total", 2).err


def test_titles(run):
    require("matplotlib")
    run(f"evaluate log.csv {ERRORS} --title 'One <b>\x1b[2J' --save one")
    run(f"evaluate log.csv {ERRORS} --title Two --save two")
    assert run("show one --html page.html").out.startswith("One <b>\\x1b[2J\n")
    assert "One &lt;b&gt;" in Path("page.html").read_text("utf-8")
    run("merge one two -o both")
    assert "[2J, Two" in run("show both").err
    run("merge one two -o both --title Both")
    assert run("show both --format json").json["title"] == "Both"


def test_states_grouped_by_other_columns_merge_with_a_warning(run):
    LOG.assign(version=LOG.country).to_csv("log.csv", index=False)
    for column in ("country", "version"):
        run(f"evaluate log.csv {ERRORS} --by {column} --save {column}")
    assert se.load("country").to_bytes() == se.load("version").to_bytes()
    assert run("merge country version -o both").err.count("grouped by ['version']") == 1
    assert "--by country or version" in run("show both").err


@pytest.mark.parametrize("by", ["tier", "tier,country"])
@pytest.mark.parametrize("windows", ["", "--time t --window 2h --every 1h"])
def test_a_roll_up_is_what_evaluate_gives(by, windows, run):
    LOG.assign(t=LOG.index * 60).to_csv("log.csv", index=False)
    run(f"evaluate log.csv {ERRORS} {windows} --by country,label,tier --save s")
    expected = run(f"evaluate log.csv {ERRORS} {windows} --by {by} --format json").json
    assert run(f"show s --by {by} --format json").json == expected


def test_a_roll_up_by_position_inside_a_suite(run):
    suite = se.Suite(all=se.MAE(), each=se.GroupBy(se.Windowed(se.MAE(), "1h")))
    for row in LOG[:20].itertuples():
        suite.update(row.y, row.p, group=(row.country, row.tier), time=0)
    suite.save("s")
    groups = run("show s --by 0 --format json").json["metrics"]["each"]["groups"]
    expected = (LOG.y - LOG.p).abs()[:20].groupby(LOG.country).mean().to_dict()
    assert_close({group["group"]: group["metrics"]["mae"] for group in groups}, expected)
    assert "give a position" in run("show s --by country", 2).err


@pytest.mark.parametrize(
    ("metric", "keys", "message"),
    [(se.MAE(), {}, "no groups"), (se.GroupBy(se.Rolling(se.MAE(), 2)), {"group": 1}, "Rolling")],
)
def test_what_cannot_be_rolled_up(metric, keys, message, run):
    metric.fresh().update(0, 1, **keys).save("s")
    assert message in run("show s --by 0", 2).err


@pytest.mark.parametrize(
    "metric",
    [
        se.Suite(a=se.GroupBy(se.MAE()), b=se.MSE()),
        se.Suite(a=se.GroupBy(se.Rolling(se.MAE(), 5)), b=se.MSE()),
        se.Suite(a=se.Rolling(se.GroupBy(se.MAE()), 5), b=se.MSE()),
        se.GroupBy(se.Rolling(se.Suite(a=se.MAE()), 5)),
        se.Rolling(se.GroupBy(se.Suite(a=se.MAE())), 5),
    ],
    ids=repr,
)
def test_a_gate_reads_a_metric_inside_wrappers(metric, run):
    metric.fresh().update([1, 3], [0, 0], group=["x", "y"]).save("s")
    run("show s --require 'a<=5' --require 'a==2'")
    assert "is 2.0" in run("show s --require 'a<2'", 1).err


@pytest.mark.parametrize("twins", [("medium", "MEDIUM"), ("\xe9", "e\u0301")])
def test_near_twins_among_groups_are_pointed_out_once(twins, run):
    LOG[:4].assign(size=twins * 2, t=[0, 0, 9000, 9000]).to_csv("log.csv", index=False)
    line = f"evaluate log.csv {ERRORS} --by size,tier --time t --window 1h --intervals --save s"
    assert run(line).err.count("different groups") == 1
    assert run("show s").err.count("different groups") == 1
    assert "different groups" not in run("show s --by tier").err


def test_calendar_windows_in_every_format(run):
    times = pd.date_range("2024-10-27", periods=5, freq="h", tz="Europe/Berlin")
    LOG[:5].assign(t=times).to_parquet("log.parquet")
    line = f"evaluate log.parquet {ERRORS} --time t --timezone Europe/Berlin"
    starts = [time.isoformat() for time in times]
    windows = run(f"{line} --window 1h --format json --save s").json["windows"]
    assert [window["start"] for window in windows] == starts
    _, *rows = csv.DictReader(io.StringIO(run("show s --format csv").out))
    assert [row["window"] for row in rows] == starts
    table = run("show s").out
    assert all(text in table for text in ["window (Europe/Berlin)", *map(str, times)])
    assert run("show s --about --format json").json["time_range"] == [starts[0], starts[-1]]
    [week] = run(f"{line} --window 1w --origin 2026-01-05 --format json").json["windows"]
    assert (week["start"], week["end"]) == (
        "2024-10-21T00:00:00+02:00",
        "2024-10-28T00:00:00+01:00",
    )
    assert "--origin must be" in run(f"{line} --window 1w --origin Monday", 2).err
    assert "windows need" in run(f"evaluate log.csv {ERRORS} --timezone Asia/Tokyo", 2).err
