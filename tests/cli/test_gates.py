"""Release gates: in each group, on the ends of intervals, and on the change since a baseline."""

import csv
import io
import re

import pandas as pd
import pytest

import streameval as se

LINE = "evaluate log.csv -m accuracy -m recall --true y --pred p"


def rows(region, size, wrong, day=0):
    """Half the rows are positive, and the first `wrong` are predicted wrongly."""
    y = [row % 2 for row in range(size)]
    p = [1 - truth if row < wrong else truth for row, truth in enumerate(y)]
    return pd.DataFrame({"y": y, "p": p, "region": region, "shop": y, "at": day * 86_400})


def write(*parts, name="log.csv"):
    pd.concat(parts).to_csv(name, index=False)


def lines(done):
    return [line.removeprefix("streameval: ") for line in done.err.splitlines()]


@pytest.fixture
def run(command):
    write(rows("north", 400, 40), rows("south", 100, 40, day=1), rows("isle", 4, 2, day=1))
    return command


def test_each_names_the_groups_that_fail_worst_first_and_those_too_small(run):
    line = f"{LINE} --by region --require-each 'accuracy>=0.8' --save s"
    isle = "not met in isle: accuracy>=0.8 (accuracy is 0.5; 4 rows)"
    south = "not met in south: accuracy>=0.8 (accuracy is 0.6; 100 rows)"
    assert lines(run(line, 1)) == [isle, south]
    small = "warning: too small to judge, with under 100 rows: isle (4)"
    assert lines(run(f"{line} --min-rows 100", 1)) == [small, south]
    assert "isle (4); south (100)" in run(f"{line} --min-rows 101").err
    assert "nothing has the rows" in run(f"{line} --min-rows 401", 1).err
    assert lines(run("show s --require-each 'accuracy>=0.8'", 1))[:2] == [isle, south]


def test_each_covers_windows_and_the_groups_in_them(run):
    line = f"{LINE} --time at --window 1d --require-each 'accuracy>=0.8' --min-rows 5"
    assert [text.partition(":")[0] for text in lines(run(f"{line} --by region", 1))[1:]] == [
        "not met in the window from 1970-01-02",
        "not met in south",
        "not met in south, the window from 1970-01-02",
    ]


def test_a_flood_of_failures_is_counted(run):
    write(*(rows(region, 2, 2) for region in range(130)))
    found = lines(run(f"{LINE} --by region --require-each 'accuracy>0'", 1))
    assert (len(found), found[-1]) == (101, "not met in 30 more: accuracy>0")


def test_a_gate_that_passes_overall_warns_of_the_groups_that_fail_it(run):
    # Each region ranks its rows wrongly, while the regions together rank well.
    log = {"y": [1] + [0] * 9 + [1] * 9 + [0], "s": range(20), "region": ["a"] * 10 + ["b"] * 10}
    write(pd.DataFrame(log))
    line = "evaluate log.csv -m rocauc --true y --score s --by region --require"
    [warning] = lines(run(f"{line} 'rocauc>=0.72'"))
    assert re.search(r"fails it in 2 of 2 groups \(a; b\); --require-each ", warning)
    assert not run(f"{line} 'rocauc>=0'").err
    run(f"{line}-each 'rocauc>=0.72'", 1)


@pytest.mark.filterwarnings("ignore")
def test_a_stand_in_for_an_undefined_number_never_passes_silently(run):
    write(rows("north", 10, 0), rows("south", 1, 0))
    failed = run(f"{LINE} --by region --require-each 'recall>=0' --save s", 1)
    assert "not met in south: recall>=0 (recall is undefined; 1 row)" in failed.err
    write(rows("south", 1, 0))
    assert "holds only because recall is undefined" in run(f"{LINE} --require 'recall>=0'").err
    run(f"{LINE} --require 'recall.high>=0'", 1)
    run(f"{LINE} --baseline s --require 'recall.change>=-1'", 1)


@pytest.mark.parametrize(
    ("name", "metric"), [("accuracy", se.Accuracy()), ("mae", se.WithInterval(se.MAE()))]
)
def test_the_ends_are_those_of_the_interval(name, metric, run):
    log = pd.read_csv("log.csv")
    low, high = metric.fresh().update(log.y, log.p).interval()
    line = f"evaluate log.csv -m {name} --true y --pred p"
    ends = f"--require '{name}.low=={low!r}' --require '{name}.high=={high!r}'"
    assert run(f"{line} {ends} --save s --save-intervals").out == run(line).out
    run(f"show s {ends}")
    assert f"({name}.low is {low!r})" in run(f"{line} --require '{name}.low>{low!r}'", 1).err


def test_a_missing_interval_fails_with_the_reason(run):
    line = "evaluate log.csv -m mae -m maxerror --true y --pred p"
    assert "MaxError has no interval" in run(f"{line} --require 'maxerror.high<9' --save s", 1).err
    assert "--save-intervals" in run("show s --require 'mae.high<9'", 1).err
    write(rows("north", 400, 40).assign(w=0.5))
    assert "fractional" in run(f"{LINE} --weight w --require 'accuracy.low>0'", 1).err


def test_an_untrusted_interval_is_marked_everywhere_and_meets_no_condition(run, monkeypatch):
    def doubts(metric, states):
        size = metric._count(states)
        return {None: f"only {size} rows"} if size <= 100 else {}

    monkeypatch.setattr(se.Accuracy, "_interval_doubts", doubts)
    line = "evaluate log.csv -m accuracy --true y --pred p --by region --intervals"
    table = run(line).out
    assert re.findall(r"^(\w+) .*\*\)$", table, re.MULTILINE) == ["isle", "south"]
    assert table.endswith(
        ")\n\n* Cannot be trusted: only 4 rows.\n* Cannot be trusted: only 100 rows.\n"
    )
    tree = run(f"{line} --format json").json
    assert [part["doubts"] for part in (tree, *tree["groups"])] == [
        {},
        {"accuracy": "only 4 rows"},
        {},
        {"accuracy": "only 100 rows"},
    ]
    printed = csv.DictReader(io.StringIO(run(f"{line} --format csv").out))
    assert [row["doubt"] for row in printed] == ["", "only 4 rows", "", "only 100 rows"]
    failed = run(f"{line} --require-each 'accuracy.low>=0' --min-rows 5", 1)
    assert "accuracy cannot be trusted: only 100 rows" in failed.err
    run(f"{line} --require-each 'accuracy>=0' --require 'accuracy.low>=0'")


def test_the_change_since_a_baseline(run):
    write(rows("north", 100, 20))
    run(f"{LINE} --save last")
    write(rows("north", 100, 21))
    line = f"{LINE} --baseline last"
    table = run(f"{line} --require 'accuracy.change>=-0.01' --save now").out  # 0.79 - 0.8 < -0.01
    assert re.search(r"^accuracy +0.7900 +0.8000 +-0.0100$", table, re.MULTILINE)
    failed = run("show now --baseline last --require 'accuracy.change>-0.01' --format json", 1)
    assert "accuracy went from 0.8 to 0.79" in failed.err
    assert failed.json["baseline"]["accuracy"] == {"value": 0.8, "change": -0.01}
    assert ",,accuracy,0.79,100,0.8,-0.01\n" in run(f"{line} --format csv").out


def test_each_group_is_held_to_its_own_past(run):
    run(f"{LINE} --by shop,region --save last")
    write(rows("north", 400, 80), rows("south", 100, 30), rows("isle", 50, 0), rows("new", 50, 0))
    line = f"{LINE} --by region --baseline last --require-each 'accuracy.change>=-0.05'"
    north = "not met in north: accuracy.change>=-0.05 (accuracy went from 0.9 to 0.8; 400 rows)"
    new = "not met in new: accuracy.change>=-0.05 (the baseline lacks this group; 50 rows)"
    assert lines(run(line, 1)) == [north, new]
    small, failure = lines(run(f"{line} --min-rows 10", 1))
    assert small.endswith("isle (4 in the baseline); new (0 in the baseline)")
    assert failure == north


def test_a_members_name_may_look_like_an_ending(run):
    se.Suite({"a": se.MAE(), "a.low": se.MSE()}).update([0, 0], [3, 3]).save("s")
    run("show s --require 'a.low==9'")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--require-each 'recall>0'", "--require-each judges groups and windows.* --by"),
        ("--by region --require-each recall", "--require-each takes a condition"),
        ("--require 'recall>0' --min-rows 5", "--min-rows is for --require-each"),
        ("--require 'recall.lo>0'", "may end in .low"),
        ("--require 'recall.change>0'", "pass --baseline"),
        ("--baseline none --require 'recall.change>0'", "none: No such file"),
        ("--baseline log.csv", "log.csv: "),
        ("--baseline last --require 'recall.change.low>0'", "a change has no interval"),
        ("--baseline last --require 'accuracy.change>0'", "the baseline has no 'accuracy'"),
        ("--baseline last --require 'recall.change>0'", "average is 'macro' in one and 'binary'"),
        ("--baseline last --by region --require-each 'recall.change>0'", "baseline has none"),
        ("--baseline shops --by region --require-each 'recall.change>0'", "has other groups"),
        ("--baseline last --save last", "would destroy"),
        ("--save-intervals", "needs --save"),
    ],
)
def test_bad_usage_is_one_line(flags, message, run):
    se.Suite(recall=se.Recall(average="macro")).update([0, 1], [0, 1]).save("last")
    se.GroupBy(se.Recall(), names="shop").update(1, 1, group=1).save("shops")
    done = run(f"{LINE} {flags}", 2)
    assert (done.out, done.err.count("\n")) == ("", 1)
    assert re.search(message, done.err)
