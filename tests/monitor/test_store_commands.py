import json

import numpy as np
import pandas as pd

import streameval as se
from streameval.cli import main
from tests.monitor import writer
from tests.monitor.rows import HOUR, START, suite
from tests.monitor.test_commands import INIT, run  # noqa: F401
from tests.monitor.test_store import sql

# ruff: noqa: F811


def days(run, path, *flags):
    for day in range(14):
        lines = [
            {"id": 10 * day + n, "y_pred": 1, "at": START + day * 24 * HOUR} for n in range(10)
        ]
        output = run("ingest", path, "predictions", "--time", "at", *flags, lines=lines)
    reported = [{"id": key, "y_true": 1} for key in range(140) if key % 10 < 6]
    return output, run("ingest", path, "labels", lines=reported)


def test_a_history_is_warned_of(run, path):
    run("init", path, "-m", "precision", "--window", "1d", "--label-wait", "60h")
    predictions, labels = days(run, path)
    assert labels.out == "logged 84 labels\nwaiting 66, matched 18\n"
    assert "--backfill" in predictions.err
    assert "--backfill" in labels.err


def test_a_backfill_with_defaults(run, path):
    run("init", path, "-m", "precision", "--window", "1d", "--default-label", "0")
    predictions, labels = days(run, path, "--backfill")
    assert (labels.out, predictions.err + labels.err) == ("logged 84 labels\nmatched 84\n", "")
    assert "not settled" in run("result", path).out
    assert run("settle", path).out == "ended the wait of 56 predictions\n"
    found = json.loads(run("result", path, "--window", "7d", "--format", "json").out)
    assert (found["metrics"], found["count"], found["settled"]) == ({"precision": 0.6}, 70, True)


def test_shadow_models_units_and_corrections(run, path):
    run("init", path, "-m", "accuracy", "--models", "old,new", "--by-unit", "--corrections")
    lines = [
        {"id": n, "a": n % 2, "b": 1, "user": f"u{n // 2}", "c": "fr", "d": n % 2} for n in range(4)
    ]
    columns = ["--pred", "new=b", "--pred", "old=a", "--unit", "user", "--by", "c,d"]
    assert "each of the models" in run("ingest", path, "predictions", *columns[2:], status=2).err
    run("ingest", path, "predictions", *columns, lines=lines)
    run("ingest", path, "labels", lines=[{"id": n, "y_true": 0} for n in range(4)])
    output = run("ingest", path, "labels", "--replace", lines=[{"id": 1, "y_true": 1}])
    assert output.out == "logged 1 label\ncorrected 1\n"
    run("reconfigure", path, "--add", "recall")
    found = json.loads(run("result", path, "--by", "d", "--format", "json").out)
    assert found["metrics"] == {
        "old/accuracy": 0.75,
        "old/recall": 1,
        "new/accuracy": 0.25,
        "new/recall": 1,
    }
    assert [(each["group"], each["count"]) for each in found["segments"]] == [(0, 2), (1, 2)]
    assert "0.75" not in run("result", path, "--min-rows", "5").out
    assert "new/accuracy" in run("status", path).out


def test_reconfigure(run, path):
    run("init", path, *INIT)
    for arguments, message in [
        ([], "give --add"),
        (["--drop", "mae"], "no metric 'mae'"),
        (["--add", "f1=recall"], "another metric is called 'f1'"),
        (["--window", "45m"], "--window '45m' must be"),
    ]:
        assert message in run("reconfigure", path, *arguments, status=2).err
    output = run("reconfigure", path, "--add", "recall", "--drop", "f1", "--label-wait", "7d")
    assert "label_wait: " in output.out
    se.Monitor(path, se.Suite(auc=se.ROCAUC(), recall=se.Recall()), "1h", label_wait="7d")


def test_a_state_saved_by_evaluate_merges(run, path, tmp_path):
    rows = {"y": [0, 1, 1], "p": [0.0, 2.0, 4.0], "t": START + np.arange(3), "g": list("aab")}
    file, state = tmp_path / "rows.csv", tmp_path / "a.state"
    pd.DataFrame(rows).to_csv(file)
    flags = [
        "-m",
        "mae",
        "--true",
        "y",
        "--pred",
        "p",
        "--time",
        "t",
        "--window",
        "1h",
        "--by",
        "g",
    ]
    assert main(["evaluate", str(file), *flags, "--save", str(state)]) == 0
    run("init", path, "-m", "mae")
    outputs = [run("merge", path, state, "--key", "k").out for _ in range(2)]
    assert outputs == ["merged 3 rows\n", "merged 0 rows\n"]
    assert {key: w.result["mae"] for key, w in se.Monitor(path).segments().items()} == {
        "a": 0.5,
        "b": 3,
    }


def test_check(run, tmp_path):
    path = tmp_path / "store.db"
    with se.Monitor(path, suite(), "1h", "30m") as monitor:
        writer.call(monitor, 0)
    assert run("check", path).out == "no damage found\n"
    sql(path, "UPDATE segments SET predicted = predicted + 1")
    assert "counts by group" in run("check", path, status=1).out
    sql(path, "UPDATE documents SET body = x'00'")
    assert "damaged" in run("check", path, status=1).out


def test_a_refused_command_adds_no_rule_and_says_so_once(run, path):
    run("init", path, "-m", "accuracy", "--by-unit")
    run("init", path, "--alert", "accuracy<0.9", "--alert", "recall<0.9", status=2)
    assert se.Monitor(path).rules() == {}
    lines = [{"id": n, "y_pred": 1} for n in range(5)]
    assert run("ingest", path, "predictions", lines=lines, status=2).err.count("--unit") == 1


def test_a_window_says_why_it_has_no_metrics(run, path):
    run("init", path, "-m", "precision", "--default-label", "0")
    run("ingest", path, "predictions", lines=[{"id": 1, "y_pred": 1}])
    assert "UTC, not settled" in run("status", path).out
    assert run("result", path, "--at", "2020-01-01").out.split()[-3:] == ["(all)", "0", "0"]
