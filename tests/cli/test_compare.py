"""`streameval compare`, and `--unit`."""

import csv
import io
import math
import re
import runpy
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import stats
from sklearn import metrics

import streameval as se
from tests.support import ROOT, assert_close


def make_log(size=1200):
    rng = np.random.default_rng(0)
    y, shared = rng.integers(2, size=size), rng.normal(size=size)
    log = pd.DataFrame({"y": y, "country": rng.choice(["de", "fr", "it"], size)})
    for column, signal in {"a": 1.0, "b": 1.6, "c": 0.4}.items():
        logit = signal * (y - 0.5) + shared + 0.3 * rng.normal(size=size)
        log[column] = (1 / (1 + np.exp(-logit))).round(4)
        log[f"{column}_label"] = (logit > 0).astype(int)
    return log.assign(user=log.index // 6, at=log.index * 100)


LOG = make_log()
DUEL = "compare log.csv --true y --score old=a --score new=b"
TRIO = f"{DUEL} --score bad=c"


@pytest.fixture
def run(command):
    LOG.to_csv("log.csv", index=False)
    return command


def table(text):
    return [re.split(r" {2,}", line) for line in text.splitlines()]


def test_values_differences_and_verdicts_overall_and_by_segment(run):
    tree = run(f"{TRIO} -m rocauc -m brierscore --by country --format json").json
    assert tree["models"] == ["old", "new", "bad"]
    for part, rows in [(tree, LOG), (tree["groups"][1], LOG[LOG.country == "fr"])]:
        for model, column, verdict in [("new", "b", "better"), ("bad", "c", "worse")]:
            old, new = (metrics.roc_auc_score(rows.y, rows[name]) for name in ("a", column))
            assert_close([part["metrics"][m]["rocauc"] for m in ("old", model)], [old, new])
            found = part["differences"][model]
            assert_close(found["rocauc"]["value"], new - old, 1e-9)
            assert [each["verdict"] for each in found.values()] == [verdict] * 2
            paired = stats.ttest_rel((rows[column] - rows.y) ** 2, (rows.a - rows.y) ** 2)
            ends = [found["brierscore"][end] for end in ("low", "high")]
            assert ends == pytest.approx(list(paired.confidence_interval()), rel=0.02)


def test_the_table_and_the_csv_say_what_the_json_does(run):
    line = f"{DUEL} -m rocauc --by country --time at --window 1d"
    tree = run(f"{line} --format json").json
    parts = [tree, *tree["groups"], *(p for w in tree["windows"] for p in (w, *w["groups"]))]
    expected = [part["differences"]["new"]["rocauc"] for part in parts]
    rows = list(csv.DictReader(io.StringIO(run(f"{line} --format csv").out)))
    assert [(row["model"], row["metric"]) for row in rows[:2]] == [
        ("old", "rocauc"),
        ("new", "rocauc"),
    ]
    assert {row["verdict"] + row["difference"] for row in rows[::2]} == {""}
    lines = [cells for cells in table(run(line).out) if "rocauc" in cells]
    for found, row, cells in zip(expected, rows[1::2], lines, strict=True):
        numbers = [found[key] for key in ("value", "low", "high", "p_value")]
        keys = ("difference", "difference_low", "difference_high", "p_value")
        assert [float(row[key]) for key in keys] == numbers
        printed = [cells[-3], *cells[-2].rstrip("*").split(" to ")]
        assert list(map(float, printed)) == pytest.approx(numbers[:3], abs=1e-4)
        assert row["verdict"] == cells[-1] == found["verdict"]


def test_segments_of_equal_models_get_no_verdict_by_luck(run):
    rng = np.random.default_rng(2)
    noise = {"y": 0, "a": rng.random(20_000), "b": rng.random(20_000), "g": np.arange(20_000) % 100}
    log = pd.DataFrame(noise)
    log.loc[log.g == 7, "b"] += 0.3
    log.to_csv("log.csv", index=False)
    line = "compare log.csv -m mae --true y --pred a --pred b --by g"
    found = [g["differences"]["b"]["mae"] for g in run(f"{line} --format json").json["groups"]]
    assert sum(each["p_value"] < 0.05 for each in found) > 2
    told = {g: each["verdict"] for g, each in enumerate(found) if each["verdict"] != "cannot tell"}
    assert told == {7: "worse"}
    assert "corrected for their number (100)" in run(line).out


def test_a_task_with_predictions_and_scores(run):
    line = f"{DUEL} --task classification --pred old=a_label --pred new=b_label"
    found = run(f"{line} --format json --html page.html").json
    assert_close(found["metrics"]["new"]["f1"], metrics.f1_score(LOG.y, LOG.b_label))
    assert list(found["differences"]["new"]) == list(found["metrics"]["old"])
    assert len(found["metrics"]["old"]) == 7
    page = Path("page.html").read_text("utf-8")
    assert f"{found['metrics']['new']['f1']:.4f}" in page
    assert "better" in page


@pytest.mark.parametrize(
    "more", ["-m mae --pred a --pred b", "-m mrr --query user --score a --score b"]
)
def test_windows_are_saved_with_their_times(more, run):
    LOG.assign(at=LOG.user * 600).to_csv("log.csv", index=False)
    done = run(f"compare log.csv --true y {more} --time at --window 1d --save s")
    shown = run("show s")
    assert shown.out == done.out
    assert "times: 1970-01-01T00:00:00+00:00 to 1970-01-02T09:10:00+00:00" in shown.err


def test_a_score_a_class_and_other_labels(run):
    tea = LOG.y.map({0: "tea", 1: "coffee"})
    LOG.assign(y=tea, na=1 - LOG.a, nb=1 - LOG.b).to_csv("log.csv", index=False)
    line = "compare log.csv --true y --score old=na,a --score new=nb,b --classes tea,coffee"
    found = run(f"{line} --task classification --format json").json["metrics"]["new"]
    assert_close(found["f1"], metrics.f1_score(LOG.y, LOG.b > 0.5, average="macro"))
    line += " -m recall:average=none --require"
    run(f"{line} 'recall[tea].low>0'")
    assert "among 'recall[coffee]', 'recall[tea]'" in run(f"{line} 'recall>0'", 2).err


def test_a_row_that_one_model_lacks_is_left_out_for_all(run):
    LOG.assign(b=LOG.b.mask(LOG.index < 100)).to_csv("log.csv", index=False)
    assert "column 'b'" in run(f"{DUEL} -m rocauc", 2).err
    tree = run(f"{DUEL} -m rocauc --skip-missing --format json").json
    assert (tree["count"], tree["skipped"]) == (1100, 100)
    assert_close(tree["metrics"]["old"]["rocauc"], metrics.roc_auc_score(LOG.y[100:], LOG.a[100:]))


def test_a_condition_is_about_every_challengers_difference_unless_it_names_one(run):
    line = f"{TRIO} -m rocauc -m brierscore"
    [failure] = run(f"{line} --require 'rocauc.low>0'", 1).err.splitlines()
    assert re.search(r"not met: rocauc.low>0 \(bad/rocauc.low is -0\.\d+\)$", failure)
    run(f"{line} --require 'new/rocauc.low>0' --require 'new/brierscore.high<0'")
    failed = run(f"{line} --require 'new/rocauc>0.5'", 1)
    assert "(the difference in new/rocauc is 0." in failed.err
    failed = run(f"{line} --by country --require-each 'rocauc>0'", 1)
    assert sorted(re.findall(r"not met in (\w+).* (\w+)/rocauc", failed.err)) == [
        (country, "bad") for country in ("de", "fr", "it")
    ]


def test_equal_models_and_undefined_differences(run):
    same = "compare log.csv -m rocauc --true y --score old=a --score new=a"
    found = run(f"{same} --require 'rocauc==0' --format json").json["differences"]["new"]["rocauc"]
    assert (found["value"], found["p_value"], found["verdict"]) == (0, 1, "cannot tell")
    run(f"{same} --require 'rocauc.low>0'", 1)
    LOG.assign(never=0).to_csv("log.csv", index=False)
    line = "compare log.csv -m precision --true y --pred old=never --pred new=b_label"
    failed = run(f"{line} --require 'precision>0'", 1)
    assert "the difference in new/precision is undefined" in failed.err
    assert "cannot tell" in failed.out


def test_the_change_of_a_difference_since_an_earlier_comparison(run):
    run("compare log.csv -m rocauc --true y --score old=a --score new=c --save last")
    gain = metrics.roc_auc_score(LOG.y, LOG.b) - metrics.roc_auc_score(LOG.y, LOG.c)
    line = f"{DUEL} -m rocauc --baseline last --require 'rocauc.change>"
    assert_close(
        run(f"{line}0' --format json").json["baseline"]["new/rocauc"]["change"], gain, 1e-9
    )
    failed = run(f"{line}0.9'", 1)
    assert "the difference in new/rocauc went from -0." in failed.err
    assert table(failed.out)[-1][-1] == f"{gain:+.4f}"
    run("compare log.csv -m rocauc --true y --score older=a --score new=c --save last")
    assert "the first model is 'older' in one and 'old'" in run(f"{line}0'", 2).err


@pytest.mark.parametrize("more", ["", "--unit user"])
def test_saved_shards_merge_and_show_as_the_whole_does(more, run):
    line = f"{TRIO} -m rocauc -m logloss --by country,a_label {more}"
    for name, rows in {"first": LOG[:500], "second": LOG[500:]}.items():
        rows.to_csv(f"{name}.csv", index=False)
        run(f"{line.replace('log.csv', f'{name}.csv')} --save {name}")
    run("merge second first -o both")
    assert run("show both --format json").json == run(f"{line} --format json").json
    shown = run("show both --by country --require 'new/logloss.high<0'")
    assert shown.out == run(line.replace(",a_label", "")).out
    assert "--score old=a and new=b and bad=c" in shown.err
    run("show both --require 'logloss.high<0'", 1)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda metric: se.Compare(se.GroupBy(metric), ["old", "new"]),
        lambda metric: se.GroupBy(se.Compare(metric, ["old", "new"])),
        lambda metric: se.Compare(se.Suite(mae=se.GroupBy(metric)), ["old", "new"]),
    ],
)
def test_show_takes_any_nesting_from_python(wrap, run):
    wrap(se.MAE()).update(LOG.y, {"old": LOG.a, "new": LOG.b}, group=LOG.country).save("s")
    expected = run("compare log.csv -m mae --true y --pred old=a --pred new=b --by country").out
    assert run("show s --require-each 'mae.high<0' --require 'new/mae<0'").out == expected
    assert run("show s --format json --intervals").out.count('"better"') >= 4


def test_show_takes_a_rolling_comparison_and_keeps_its_names_as_text(run):
    guesses = {"=old\x1b": LOG.a, "new": LOG.b}
    duel = se.Compare(se.Suite(mae=se.MAE()), list(guesses))
    se.Rolling(duel, 500).update(LOG.y, guesses).save("s")
    found = run("show s --require 'new/mae.high<0' --format json").json["differences"]["new"]
    gain = (LOG.b - LOG.y).abs() - (LOG.a - LOG.y).abs()
    assert_close(found["mae"]["value"], gain[-500:].mean(), 1e-9)
    assert "\x1b" not in run("show s").out
    assert ",'=old" in run("show s --format csv").out


def test_units_give_the_interval_and_leave_the_values(run):
    # Ten copies of a row know no more than the row does.
    pd.concat([LOG.assign(id=LOG.index)] * 10).to_csv("copies.csv", index=False)

    def read(line):
        tree = run(f"{line} -m mae --true y --format json").json
        if "differences" not in tree:
            return tree["metrics"]["mae"], np.ptp(tree["intervals"]["mae"])
        found = tree["differences"]["b"]["mae"]
        return found["value"], found["high"] - found["low"]

    for name, columns in [("evaluate", "--pred a --intervals"), ("compare", "--pred a --pred b")]:
        value, width = read(f"{name} log.csv {columns}")
        assert read(f"{name} copies.csv {columns}")[1] == pytest.approx(width / math.sqrt(10), 0.02)
        by_unit = read(f"{name} copies.csv {columns.removesuffix(' --intervals')} --unit id")
        assert by_unit == (pytest.approx(value), pytest.approx(width, 0.25))


def test_units_serve_a_task_its_page_and_a_baseline_without_them(run):
    line = "evaluate log.csv --task regression --true y --pred a"
    run(f"{line} --save last")
    gates = "--require 'mae.high<0.5' --baseline last --require 'mae.change==0'"
    done = run(f"{line} --unit user --by country --html page.html --save s {gates}")
    assert "--unit user" in run("show s --require 'mae.high<0.5'").err
    assert run("show s --intervals --baseline last").out == done.out


def test_a_difference_without_an_interval_points_to_units(run):
    line = "compare log.csv -m f1 --true y --pred a_label --pred b_label --weight a"
    done = run(f"{line} --require 'f1.low>0'", 1)
    assert "cannot tell" in done.out
    assert ["--unit" in text and "ByUnit" not in text for text in done.err.splitlines()] == [
        True
    ] * 2
    assert "better" in run(f"{line} --unit at --require 'f1.low>0'").out


def test_too_few_units_are_marked_and_give_no_verdict_or_pass(run):
    line = f"{DUEL} -m rocauc --unit country"
    failed = run(f"{line} --require 'rocauc.low>-1'", 1)
    assert re.search(r"\* +cannot tell\n\n\* Cannot be trusted: .*units", failed.out)
    assert "cannot be trusted" in failed.err
    assert "units" in run(f"{line} --format json").json["differences"]["new"]["rocauc"]["doubt"]


@pytest.mark.parametrize("columns", ["--pred a_label --pred b_label", "--score a --score b"])
def test_evaluate_points_two_models_to_compare(columns, run):
    done = run(f"evaluate log.csv -m accuracy --true y {columns}")
    assert re.search(r"read as one model's.*use streameval compare;", done.err)


def test_a_regression_refuses_two_models_and_points_to_compare(run):
    done = run("evaluate log.csv -m mae --true y --pred a --pred b", 2)
    assert done.err.endswith("has 2; to compare models, use streameval compare\n")


def test_the_example_makes_the_manuals_log_and_sees_past_overlapping_intervals(run, capsys):
    runpy.run_path(ROOT / "examples/compare_models.py")["main"](Path("made"))
    own, paired = np.split(
        np.array(re.findall(r"\((\S+) to (\S+)\)", capsys.readouterr().out), float), [2]
    )
    assert own[1, 0] < own[0, 1]
    assert np.sign(paired).tolist() == [[1, 1], [1, 1], [-1, -1]]
    kept, made = map(pd.read_csv, [ROOT / "examples/two_models.csv", "made/two_models.csv"])
    pd.testing.assert_frame_equal(kept, made, atol=1e-3)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "two models or more"),
        ("--score a,b", "two models or more"),
        ("--score a --score a", "the model 'a' twice"),
        ("--score old= --score new=b", "takes a model and its column"),
        ("--score old=a --score new=z", "no column 'z'"),
        ("--score old=a --score new=b --pred a_label", "name the same models"),
        ("--score a --score b --unit nobody", "no column 'nobody'"),
        ("--score a --score b --require 'a/rocauc>0'", "'b/rocauc'; a condition is about"),
    ],
)
def test_bad_usage_is_one_line(flags, message, run):
    done = run(f"compare log.csv -m rocauc --true y {flags}", 2)
    assert (done.out, done.err.count("\n")) == ("", 1)
    assert message in done.err


def test_a_segment_of_one_row_gets_no_verdict(run):
    LOG.assign(g=LOG.index == 0, p=LOG.y.mask(LOG.index == 0, 1 - LOG.y)).to_csv("one.csv")
    tree = run("compare one.csv -m accuracy --true y --pred p --pred y --by g --format json").json
    found = tree["groups"][1]["differences"]["y"]["accuracy"]
    assert [found[key] for key in ("value", "low", "high", "verdict")] == [1, -1, 1, "cannot tell"]


def test_a_unit_may_take_several_columns_or_hold_uuids(run):
    ids = [uuid.uuid5(uuid.NAMESPACE_OID, str(user)) for user in LOG.user]
    log = LOG.assign(shop=LOG.user // 10, till=LOG.user % 10, text=list(map(str, ids)))
    typed = pa.ExtensionArray.from_storage(
        pa.uuid(), pa.array([i.bytes for i in ids], pa.binary(16))
    )
    pq.write_table(pa.Table.from_pandas(log).append_column("id", typed), "log.parquet")
    line = "compare log.parquet -m mae --true y --pred a --pred b"
    both = run(f"{line} --unit shop,till").out
    assert both == run(f"{line} --unit shop --unit till").out != run(f"{line} --unit till").out
    assert run(f"{line} --unit id").out == run(f"{line} --unit text").out


def test_a_missing_interval_or_baseline_is_explained_once(run):
    assert "fewer than 20 units" in run(f"{DUEL} -m rocauc --unit country --by country").out
    said = run(f"{DUEL} -m rocauc -m logloss --weight a --save old.state").err
    assert said.count("no verdict") == 1
    assert "no verdict on rocauc, logloss" in said
    said = run("evaluate log.csv -m rocauc --true y --score a --baseline old.state").err
    assert "no baseline for rocauc" in said


def test_a_saved_comparison_can_keep_its_models_intervals(run):
    printed = run(f"{DUEL} -m logloss --intervals --save s --save-intervals").out
    assert run("show s --intervals").out == printed
