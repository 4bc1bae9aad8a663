import io
import json
import subprocess
import sys

import pandas as pd
import pytest

import streameval as se
from streameval.cli import main
from tests.monitor.rows import HOUR, START, batch, counts, is_absent, offline, suite
from tests.monitor.serving import eventually, started

INIT = ["-m", "f1", "-m", "auc=rocauc", "--window", "1h", "--every", "30m"]


@pytest.fixture
def run(capsys, monkeypatch):
    def run(*arguments, status=0, lines=()):
        data = b"\n".join(x if isinstance(x, bytes) else json.dumps(x).encode() for x in lines)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))
        found = main(["monitor", *map(str, arguments)])
        output = capsys.readouterr()
        assert found == status, output.err
        return output

    return run


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_files_give_the_offline_result_however_often_they_are_ingested(run, path, tmp_path, suffix):
    ids, truth, predictions = batch(0)
    frame = pd.DataFrame({"key": ids, "label": truth, **predictions})
    file = tmp_path / f"rows.{suffix}"
    if suffix == "jsonl":
        file.write_text("\n".join(map(json.dumps, frame.to_dict("records"))))
    else:
        getattr(frame, f"to_{suffix}")(file, index=False)
    run("init", path, *INIT)
    for _ in range(2):
        run("ingest", path, "labels", file, "--id", "key", "--true", "label")
        columns = ["--id", "key", "--time", "time", "--by", "group"]
        assert run("ingest", path, "predictions", file, *columns).out.startswith(
            "logged 50 predictions\n"
        )
    monitor = se.Monitor(path, suite())
    assert counts(monitor) == {"matched": 50, "duplicates": 100}
    assert monitor.snapshot(by_group=True) == offline([0])
    status = json.loads(run("status", path, "--format", "json").out)
    assert status["window"]["metrics"] == monitor.result()
    assert [segment["group"] for segment in status["segments"]] == ["de", "fr", "it"]


def test_a_file_with_bad_rows_and_keys_that_look_like_numbers(run, path, tmp_path):
    run("init", path, "-m", "accuracy")
    se.Monitor(path).log_predictions("first", "a", group="north")
    file = tmp_path / "rows.csv"
    file.write_text("id,y_pred,shop\n007,1,12\n7,,12\n8,2,13\n")
    output = run("ingest", path, "predictions", file, "--by", "shop", status=2)
    assert output.out.startswith("logged 2 predictions, refused 1\n")
    assert "rows.csv, row 2: --pred is missing" in output.err
    se.Monitor(path).log_labels(["007", 8], ["1", "a"])
    assert {key: w.count for key, w in se.Monitor(path).segments().items()} == {
        "12": 1,
        "13": 1,
        "north": 0,
    }


def test_bad_lines_are_reported_and_the_rest_go_on(run, path):
    run("init", path, "-m", "logloss")
    good = {"id": 1, "y_score": [0.5, 0.25, 0.25], "at": "2023-11-14T23:30:00+01:00"}
    lines = [
        good | {"id": 2, "y_score": None},
        b"\xef\xbb\xbf" + json.dumps(good).encode() + b"\r",
        b"",
        b"{broken",
        b"\xff\xfe\xfd",
        [1, 2],
        {"id": 3},
        good | {"id": 4, "at": "noon"},
        good | {"id": {"a": 1}},
        good | {"id": 5, "y_score": [0.5, 0.5]},
        b'{"id": "' + b"x" * 2**21 + b'"}',
        good | {"id": 6, "at": START + 60},
    ]
    output = run("ingest", path, "predictions", "--time", "at", lines=lines, status=2)
    assert output.out.startswith("logged 2 predictions, refused 9\n")
    reported = sorted(int(line.split()[4].rstrip(":")) for line in output.err.splitlines())
    assert reported == [1, 4, 5, 6, 7, 8, 9, 10, 11]
    (window,) = se.Monitor(path).history()
    assert (window.predictions, window.end.timestamp()) == (2, START + HOUR)


def test_rows_on_an_open_pipe_are_stored_as_they_come(path):
    monitor = se.Monitor(path, se.MAE())
    with started("ingest", path, "labels", stdin=subprocess.PIPE) as process:
        for count in (1, 2):
            print(json.dumps({"id": count, "y_true": 1.5}), file=process.stdin, flush=True)
            assert eventually(lambda count=count: counts(monitor) == {"unmatched_labels": count})
        assert process.communicate()[0].startswith("logged 2 labels\n")
        assert process.returncode == 0


def test_an_alert_from_init_to_status_with_a_name_that_stays_text(run, path):
    run("init", path, "-m", "mae", "--alert", "mae > 0.5", "--min-rows", 3, "--per-group")
    assert "0 alerts firing" in run("status", path).out
    rows = [{"id": n, "y_pred": 1, "y_true": 3, "shop": "\x1b[2J[bold]"} for n in range(4)]
    run("ingest", path, "predictions", "--by", "shop", lines=rows)
    assert "firing: mae for" in run("ingest", path, "labels", lines=rows[:3]).err
    status = run("status", path).out
    assert "\x1b" not in status
    assert all(text in status for text in ("1 alert firing", "[bold]", "75.0%", "is 2.000"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["init"], "choose the metrics"),
        (["init", "-m", "f1", "--alert", "f1=3"], "--alert takes a rule"),
        (["init", "-m", "f1", "--alert", "auc<0.5"], "the metrics are ['f1']"),
        (["init", "-m", "f1", "--window", "soon"], "window must be"),
        (["status"], "there is no store"),
        (["serve"], "there is no store"),
        (["ingest", "labels"], "there is no store"),
    ],
)
def test_mistakes_give_one_line_and_no_file(run, path, arguments, message):
    (line,) = run(arguments[0], path, *arguments[1:], status=2).err.splitlines()
    assert message in line
    assert is_absent(path)


def test_two_models_and_doubtful_rows_are_pointed_out_as_by_evaluate(path, tmp_path, capsys):
    log = tmp_path / "log.csv"
    log.write_text("id,y,a,b,size\n1,0,0,0,medium\n2,1,1,1,MEDIUM\n")
    ingest = ["monitor", "ingest", str(path)]
    main(["monitor", "init", str(path), "-m", "accuracy", "--window", "1200mo"])
    assert main([*ingest, "predictions", str(log), "--pred=a", "--pred=b", "--by=size"]) == 0
    assert "were read as one model's scores" in capsys.readouterr().err
    main([*ingest, "labels", str(log), "--true=y"])
    main(["monitor", "status", str(path)])
    assert "'MEDIUM' and 'medium' count as different groups" in capsys.readouterr().err


@pytest.mark.parametrize("read", ["segments", "history"])
def test_every_reading_warns_of_a_positive_label_that_never_came(read, path):
    monitor = se.Monitor(path, se.BrierScore(pos_label="Spam"))
    monitor.log_predictions([1, 2], y_score=[0.9, 0.1])
    monitor.log_labels([1, 2], ["spam", "ham"])
    with pytest.warns(se.MetricWarning, match="never came"):
        getattr(monitor, read)()
