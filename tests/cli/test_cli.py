"""The `streameval` command."""

import contextlib
import csv
import importlib.util
import inspect
import io
import json
import os
import re
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import streameval as se
from streameval.cli.metric_options import catalogue, parse_metric, parse_suite
from tests.source_rows import log
from tests.support import ROOT, assert_close, require

LOG = log().assign(y=lambda frame: (frame.label == "spam").astype(int))
SPAM = "--task classification --true label --pred pred --score p --pos-label spam"
ERRORS = "--metric mae --true y --pred p"


@pytest.fixture
def run(command):
    LOG.to_csv("log.csv", index=False)
    return command


def test_classification_by_group(run):
    tree = run(f"evaluate log.csv {SPAM} --by country --weight w --format json").json
    assert [group["group"] for group in tree["groups"]] == ["NA", "de", "fr"]
    for part, rows in [(tree, LOG), (tree["groups"][1], LOG[LOG.country == "de"])]:
        y, pred, weights = rows.y, rows.pred == "spam", {"sample_weight": rows.w}
        expected = {
            "accuracy": metrics.accuracy_score(y, pred, **weights),
            "precision": metrics.precision_score(y, pred, **weights),
            "recall": metrics.recall_score(y, pred, **weights),
            "f1": metrics.f1_score(y, pred, **weights),
            "mcc": metrics.matthews_corrcoef(y, pred, **weights),
            "rocauc": metrics.roc_auc_score(y, rows.p, **weights),
            "averageprecision": metrics.average_precision_score(y, rows.p, **weights),
        }
        assert part["count"] == len(rows)
        assert_close(part["metrics"], expected)


def test_the_columns_decide_the_tasks_metrics(run):
    scored = "evaluate log.csv --task classification --true y --score p --format json"
    assert list(run(scored).json["metrics"]) == ["rocauc", "averageprecision"]
    found = run(f"{scored} --threshold 0.7 --average micro").json["metrics"]
    assert_close(found["f1"], metrics.f1_score(LOG.y, LOG.p >= 0.7, average="micro"))
    found = run("evaluate log.csv --task regression --true y --pred p --format json").json
    assert_close(found["metrics"]["r2"], metrics.r2_score(LOG.y, LOG.p))
    clusters = "evaluate log.csv --task clustering --pred tier --features p,w --format json"
    silhouette = metrics.silhouette_score(LOG[["p", "w"]], LOG.tier)
    assert_close(run(clusters).json["metrics"]["silhouette"], silhouette, 1e-9)
    found = run(f"{clusters} --true label").json["metrics"]
    assert_close(found["adjustedrandindex"], metrics.adjusted_rand_score(LOG.label, LOG.tier))


def test_other_labels_than_0_and_1_get_macro_averages_and_say_so(run):
    done = run("evaluate log.csv --task classification --true tier --pred w --save s --format json")
    assert_close(done.json["metrics"]["f1"], metrics.f1_score(LOG.tier, LOG.w, average="macro"))
    assert "macro averages" in done.err
    assert se.load("s")["f1"].average == "macro"


def test_labels_that_differ_only_in_case_draw_a_warning(run):
    LOG.assign(pred=LOG.pred.str.title()).to_csv("log.csv")
    done = run("evaluate log.csv -m accuracy --true label --pred pred")
    assert "'Ham', 'ham' count as different labels" in done.err


def test_numbers_that_became_text_draw_a_warning(run, tmp_path):
    (tmp_path / "total.csv").write_text("y,p\n1,1\n0,1\nTotal,Total\n")
    line = "evaluate total.csv -m accuracy --true y --pred p"
    assert "such as '0' are text here, beside 'Total'" in run(line).err
    assert not run(f"{line} --text-labels").err
    pd.DataFrame({"y": ["1", "0"], "p": ["1", "1"]}).to_parquet("text.parquet")
    line = "evaluate text.parquet -m f1 --true y --pred p --pos-label 1"
    assert re.fullmatch(r".*\['0', '1'\].* pass --text-labels\n", run(line, 2).err)
    assert "0.6667" in run(f"{line} --text-labels").out


def test_predictions_that_a_threshold_replaces_draw_a_warning(run):
    assert "--pred is not read" in run(f"evaluate log.csv {SPAM} --threshold 0.5").err
    assert not run(f"evaluate log.csv {SPAM}").err


def test_version(run):
    assert run("--version").out == f"streameval {se.__version__}\n"


def test_every_window_is_kept(run):
    tree = run(f"evaluate log.csv {ERRORS} --time at --window 1s --by tier --format json").json
    assert len(tree["windows"]) == LOG["at"].nunique()
    assert tree["windows"][0]["start"] == LOG["at"].min().isoformat() + "+00:00"
    assert sum(group["count"] for w in tree["windows"] for group in w["groups"]) == len(LOG)
    assert_close(tree["metrics"]["mae"], metrics.mean_absolute_error(LOG.y, LOG.p))
    pd.DataFrame({"y": 0, "p": 1, "at": range(1500)}).to_csv("long.csv")
    table = run(f"evaluate long.csv {ERRORS} --time at --window 1s").out
    assert table.count("1970-01-01") == 1500


def test_save_merge_and_show(run):
    for day, rows in enumerate([LOG[:100], LOG[100:]]):
        rows.to_parquet(f"{day}.parquet")
        run(f"evaluate {day}.parquet {SPAM} --by country,tier --save {day}.state")
    run("merge 0.state 1.state --output week.state")
    for style in ("table", "json", "csv"):
        whole = run(f"evaluate log.csv {SPAM} --by country --by tier --format {style}")
        assert run(f"show week.state --format {style}").out == whole.out
    assert "given twice" in run("merge 0.state ./0.state --output x.state", 2).err
    run(f"evaluate log.csv {ERRORS} --save other.state")
    assert "other.state does not merge" in run("merge 0.state other.state -o x.state", 2).err
    assert not os.path.exists("x.state")  # noqa: PTH110


@pytest.mark.parametrize(
    ("metric", "arguments", "expected"),
    [
        (se.MAE(), {}, {"mae": 1.5}),
        (se.Rolling(se.MAE(), 1), {}, {"mae": 2}),
        (se.GroupBy(se.Rolling(se.MAE(), 1)), {"group": 1}, {}),
        (se.GroupBy(se.Windowed(se.MAE(), "1h")), {"group": [1, None], "time": 0}, {"mae": 1.5}),
        (se.Suite(a=se.MAE(), b=se.GroupBy(se.MAE())), {"group": [1, 2]}, {"a": 1.5}),
    ],
    ids=repr,
)
def test_show_takes_any_state(metric, arguments, expected, run):
    metric.fresh().update([1, 2], [0, 0], **arguments).save("s")
    assert expected.items() <= run("show s --format json").json["metrics"].items()
    assert re.search(r" (2|1\.5000)$", run("show s").out, re.MULTILINE)
    values = {row["value"] for row in csv.DictReader(io.StringIO(run("show s --format csv").out))}
    assert values >= {str(row["value"]) for row in se.load("s").to_rows()}


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize("name", catalogue())
def test_every_metric_prints_in_every_format(name, run):
    settings = {"adjustedr2": ":n_features=1", "fbeta": ":beta=2", "errorquantile": ":q=0.9"}
    option = name + settings.get(name, "")
    needs = {str(need) for need in parse_metric(option)._layout.needs}
    line = f"evaluate log.csv -m {option} --by tier --save s"
    line += " --true y" * any(need.startswith("true") for need in needs)
    line += " --pred y" * ("predicted_labels" in needs) + " --pred p" * (
        "predicted_values" in needs
    )
    line += " --pred p" * (name == "intervalcoverage")
    line += " --query tier" * ("candidates" in needs)
    line += " --id tier" * ("id" in needs)
    line += " --features p" * ("features" in needs)
    line += (" --score p" + ",p" * (name == "topkaccuracy")) * ("scores" in needs)
    is_numbers = name not in ("sample", "worstrows")  # rows, which CSV does not hold
    assert (name in run(line).out) == (name != "sample")
    assert run("show s --format json").json["metrics"][name] is not None
    assert (name in run("show s --format csv").out) == is_numbers


def test_the_listing_has_exactly_the_public_metrics(run):
    public = [getattr(se, name) for name in se.__all__]
    classes = [cls for cls in public if inspect.isclass(cls) and issubclass(cls, se.Metric)]
    classes.remove(se.WithInterval)
    listed = run("metrics --format json").json
    assert set(listed) == {cls.__name__.lower() for cls in classes if not inspect.isabstract(cls)}
    assert re.search(r"^mae +lower +Mean absolute error", run("metrics").out, re.MULTILINE)
    assert re.search(r"^average +binary", run("metrics F1").out, re.MULTILINE)


def test_help_names_every_command(run):
    assert {"evaluate", "merge", "show", "metrics", "monitor"} <= set(run("").out.split())


def test_metric_options():
    assert parse_metric("ROC_AUC:max_bins=none") == se.ROCAUC(max_bins=None)
    assert parse_metric("f1:labels=[a,b],average=macro") == se.F1(
        labels=["a", "b"], average="macro"
    )
    assert parse_metric("f1:pos_label=007") == se.F1(pos_label="007")
    assert parse_metric("f1:pos_label='1'") == se.F1(pos_label="1")
    assert parse_metric("f1:threshold=0.2", {"threshold": 0.5}) == se.F1(threshold=0.2)
    suite = parse_suite(["f1", "f1:average=macro", "best=mcc", "f1"])
    assert list(suite) == ["f1", "f1:average=macro", "best"]


def test_the_gate(run):
    f1 = metrics.f1_score(LOG.label, LOG.pred, pos_label="spam")
    run(f"evaluate log.csv {SPAM} --require 'f1>={f1 - 1e-9}' --require 'ROC_AUC<1' --save s")
    failed = run(f"show s --require 'f1 > {f1 + 1e-9}' --format json", 1)
    assert failed.err.startswith("streameval: not met: f1 > ")
    assert_close(failed.json["metrics"]["f1"], f1)
    by_class = "evaluate log.csv --true label --pred pred -m recall:average=none --require"
    run(f"{by_class} 'recall[spam]>0.5'")
    assert "undefined" in run(f"{by_class} 'recall[eggs]>=0'", 1).err
    assert "recall[ham]" in run(f"{by_class} 'recall>0.5'", 2).err


@pytest.mark.parametrize("condition", ["mae<1", "mae>=0"])
def test_no_rows_are_null_and_fail_the_gate(condition, run):
    LOG.assign(p=np.nan).to_csv("log.csv")
    done = run(f"evaluate log.csv {ERRORS} --skip-missing --require '{condition}' --format json", 1)
    assert done.json == {"count": 0, "skipped": len(LOG), "metrics": {"mae": None}}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate", "Missing argument"),
        ("frobnicate", "No such command"),
        (f"evaluate log.csv {ERRORS} --format xml", "'xml' is not one of"),
        ("evaluate log.csv --true y --pred p", "--task or --metric"),
        ("evaluate log.csv -m mae --true y", "need --pred to name"),
        ("evaluate log.csv -m rocauc --true y", "need --score to name"),
        ("evaluate log.csv -m mea", "did you mean .*mae"),
        ("evaluate log.csv -m f1:avg=macro", "no parameter 'avg'; it has .*average"),
        ("evaluate log.csv -m f1:macro", "name=value"),
        ("evaluate log.csv -m f1:average=mean", "f1:average=mean: "),
        (f"evaluate none.csv {ERRORS}", "none.csv: no such file"),
        (f"evaluate log.csv {ERRORS} --score p", "nothing here reads --score"),
        (f"evaluate log.csv {ERRORS} --threshold 0.5", "none of these metrics takes --threshold$"),
        (f"evaluate log.csv {ERRORS} --time at", "both --time and --window"),
        (f"evaluate log.csv {ERRORS} --time at --window soon", "'soon'"),
        (f"evaluate log.csv {ERRORS} --by 'time= x'", "no column 'time= x'.* --delimiter or"),
        (f"evaluate log.csv {ERRORS} --by p --max-groups 5", "groups"),
        (f"evaluate log.csv {ERRORS} --encoding klingon", "--encoding takes"),
        (f"evaluate log.csv {ERRORS} --require mae=1", "such as"),
        (f"evaluate log.csv {ERRORS} --require 'f1>1'", "the metrics are 'mae'"),
        (f"evaluate log.csv {ERRORS} --save none/s", "no folder"),
        (f"evaluate . {ERRORS} --save log.csv", "would destroy"),
        ("evaluate log.csv -m f1 --true tier --pred w", "the labels are 0, 1, 2, 3"),
        ("evaluate log.csv -m rocauc --true label --score p", "column 'label' .* --pos-label"),
        ("show log.csv", "log.csv: "),
        ("show none.state", "none.state: No such file"),
    ],
)
def test_bad_usage_is_one_line(line, message, run):
    done = run(line, 2)
    assert (done.out, done.err.count("\n")) == ("", 1)
    assert re.search(message, done.err)


def test_intervals_in_every_format_leave_the_saved_state_alone(run, tmp_path):
    line = f"evaluate log.csv {ERRORS} -m maxerror --by tier"
    run(f"{line} --save plain.state")
    done = run(f"{line} --intervals --save other.state --format json")
    assert (tmp_path / "other.state").read_bytes() == (tmp_path / "plain.state").read_bytes()
    grouped = se.GroupBy(se.WithInterval(se.MAE())).update(LOG.y, LOG.p, group=LOG.tier)
    low, high = grouped.total().interval()
    assert_close(done.json["intervals"]["mae"], [low, high])
    assert done.json["intervals"]["maxerror"] is None
    assert "no interval for maxerror" in done.err
    assert_close(
        done.json["groups"][0]["intervals"]["mae"], next(iter(grouped.interval().values()))
    )
    mae, largest, *_ = csv.DictReader(io.StringIO(run(f"{line} --intervals --format csv").out))
    assert_close([float(mae["low"]), float(mae["high"])], [low, high])
    assert (largest["low"], largest["high"]) == ("", "")
    table = run(f"{line} --intervals").out
    assert re.search(rf"^mae +\S+ +{low:#.4g} to {high:#.4g}$", table, re.MULTILINE)
    assert table.count(" to ") == 1 + len(grouped)
    assert "pass --save-intervals with --save" in run("show plain.state --intervals").err


def test_a_suite_in_rolling_keeps_its_name_and_a_gate_needs_none(run):
    se.Rolling(se.Suite(a=se.MAE()), 5).update(0, 2).save("s")
    done = run("show s --format json --require 'a==2' --require 'rolling/a==2'")
    assert done.json["metrics"] == {"rolling": {"a": 2}}


def test_the_table_hides_no_digit_that_matters(run):
    metrics = se.Suite(accuracy=se.Accuracy(threshold=0.5), best=se.BestThreshold())
    scores = [0.999961234, 0.999961233, 0.1]
    metrics.update([1, 0, 0], scores, sample_weight=[49_998, 1, 1]).save("s")
    table = run("show s").out
    assert re.search(r"^accuracy +0\.99998$", table, re.MULTILINE)
    assert re.search(r"^best\[threshold\] +0\.999961234$", table, re.MULTILINE)


def test_labels_stay_text(run):
    keys = ["=1+1", "@a", "-2+3", "\t=a", "a;=b", "[bold]a[/bold]", "\x1b[2J\n", "a\r=b"]
    pd.DataFrame({"y": 1, "p": 3, "g": keys}).to_parquet("g.parquet")
    table = run(f"evaluate g.parquet {ERRORS} --by g").out
    assert "[bold]a[/bold]" in table
    assert "\\x1b[2J\\n" in table
    text = run(f"evaluate g.parquet {ERRORS} -m meanerror --by g --format csv").out
    groups = {row["group"] for row in csv.DictReader(io.StringIO(text, newline=""))}
    assert groups == {"", *("'" + key for key in keys[:4]), *keys[4:]}
    assert '"a;=b"' in text


def test_html(run, tmp_path):
    require("matplotlib")
    run(f"evaluate log.csv {ERRORS} --save s --html a.html")
    run("show s --html b.html")
    se.write_report(se.load("s"), "expected.html")
    pages = {(tmp_path / f"{name}.html").read_text("utf-8") for name in ("a", "b", "expected")}
    assert len(pages) == 1


def in_a_process(*arguments, **options):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "TERM": "xterm"}
    return subprocess.run([sys.executable, *arguments], env=environment, timeout=90, **options)


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a terminal")
def test_standard_input_with_a_bar_on_the_terminal():
    screen, terminal = os.openpty()
    line = f"-m streameval evaluate - {ERRORS} --delimiter tab --format json".split()
    drawn = bytearray()

    def watch():  # a terminal that nobody reads fills up, and blocks the command
        with contextlib.suppress(OSError):
            while text := os.read(screen, 4096):
                drawn.extend(text)

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    done = in_a_process(*line, input=b"y\tp\n1\t4\n", stdout=subprocess.PIPE, stderr=terminal)
    os.close(terminal)
    watcher.join(10)
    os.close(screen)
    assert json.loads(done.stdout) == {"count": 1, "skipped": 0, "metrics": {"mae": 3.0}}
    assert b" rows" in drawn


def test_without_the_extra():
    code = "import sys; sys.modules['typer'] = None; from streameval.cli import main; exit(main())"
    done = in_a_process("-c", code, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "streameval[cli]" in done.stderr


def test_the_sample_is_what_its_script_makes(tmp_path):
    spec = importlib.util.spec_from_file_location("script", ROOT / "examples/make_sample.py")
    spec.loader.exec_module(script := importlib.util.module_from_spec(spec))
    script.main(tmp_path / "sample.csv")
    kept, made = map(pd.read_csv, [ROOT / "examples/breast_cancer.csv", tmp_path / "sample.csv"])
    pd.testing.assert_frame_equal(kept, made, atol=1e-3)


def test_labels_in_another_table_and_a_filter(run):
    LOG.drop(columns="y").rename_axis("id").to_parquet("scores.parquet", index=True)
    LOG.y[1:].rename_axis("id").to_csv("labels.csv")
    line = f"evaluate scores.parquet {ERRORS} --join labels.csv --on id --format json"
    done = run(f"""{line} --where "country <> 'NA' OR id = 0" --save s""")
    rows = LOG[1:][LOG.country[1:] != "NA"]
    assert_close(done.json["metrics"]["mae"], metrics.mean_absolute_error(rows.y, rows.p))
    assert f"left out 1 of {len(rows) + 1} rows in scores.parquet" in done.err
    assert "where: country <> 'NA'" in run("show s").err
    assert "would destroy" in run(f"{line} --save labels.csv", 2).err
    assert "--where fails" in run(f"{line} --where 'y >'", 2).err


@pytest.mark.parametrize(
    ("content", "flag"),
    [
        ("y,p,t\n3,1,1709254800000\n", "--time-unit 'ms'"),
        ("y,p,t\nfirst,3,1,1709254800\n", "--row-names"),
        ('y,p,t,g\n3,1,1709254800,"a \\"b\\""\n', "--escape '\\'"),
    ],
)
def test_the_flag_that_a_message_names_settles_it(content, flag, run, tmp_path):
    (tmp_path / "a.csv").write_text(content)
    line = f"evaluate a.csv {ERRORS} --time t --window 1h"
    assert run(line, 2).err.endswith(f" {flag}\n")
    assert re.search(r"2024-03-01 01:00:00 +1 +2\n", run(f"{line} {flag}").out)
