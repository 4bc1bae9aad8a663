"""For every metric and nesting, each outlet shows what `result()` gives."""

import csv
import io
import json
import math
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from prometheus_client import CollectorRegistry

import streameval as se
from streameval.cli import main
from streameval.integrations.river import as_river
from streameval.monitor.serve.cards import MAX_CHARTS
from streameval.monitor.serve.dashboard import Dashboard
from streameval.monitor.serve.overview import Overview
from streameval.results.text import number_text
from tests.registry import all_cases
from tests.results.test_tables import Parsed
from tests.support import require

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROWS = 24
# Each takes the metric, and gives the nest, the path to the metric's result, and its name.
NESTINGS = {
    "alone": lambda m: (m, (), None),
    "suites": lambda m: (se.Suite(a=se.Suite(b=m)), ("a", "b"), "a/b"),
    "groups": lambda m: (se.GroupBy(m), ("g",), None),
    "groups in a suite": lambda m: (se.Suite(a=se.GroupBy(m), b=m), ("a", "g"), "a"),
    "windows of groups": lambda m: (se.Windowed(se.GroupBy(se.Suite(a=m)), "1h"), ("g", "a"), "a"),
    "rolling groups": lambda m: (se.Rolling(se.GroupBy(m), ROWS), ("g",), None),
    "groups of rolling": lambda m: (se.GroupBy(se.Suite(a=se.Rolling(m, ROWS))), ("g", "a"), "a"),
}
METRICS = [case for case in all_cases() if isinstance(case.accumulator, se.Metric)]


def numbers_in(result):
    """Return {part: number} from a result alone. A curve or a sample holds no such numbers."""
    if isinstance(result, float):
        return {None: result}
    if isinstance(result, np.ndarray):
        return dict(enumerate(result.tolist()))
    if isinstance(result, se.Matrix):
        return {f"{a}, {b}": count for (a, b), count in result.to_dict().items()}
    if isinstance(result, se.OperatingPoint):
        return result._asdict()
    if isinstance(result, se.Report):
        lines = result.to_dict()
        return {f"{n}, recall": line["recall"] for n, line in lines.items() if type(line) is dict}
    is_by_label = isinstance(result, dict) and all(type(v) is float for v in result.values())
    return result if is_by_label else {}


def filled(case, nesting):
    nest, path, name = NESTINGS[nesting](case.accumulator)
    columns = case.rows(np.random.default_rng(1), ROWS)
    extra = {"group": "g"} if "g" in path else {}
    result = (
        (nest := nest.fresh())
        .update(**columns, **extra, **({"time": 0} if "windows" in nesting else {}))
        .result()
    )
    for step in path:
        result = result[step]
    plain = getattr(case.accumulator, "metric", None)
    name = (
        name or type(plain if isinstance(plain, se.Metric) else case.accumulator).__name__.lower()
    )
    expected = {
        name if part is None else f"{name}[{part}]": float(value)
        for part, value in numbers_in(result).items()
    }
    return SimpleNamespace(nest=nest, columns=columns, result=result, expected=expected)


def assert_holds(shown, expected):
    np.testing.assert_equal({name: shown.get(name) for name in expected}, expected)


def nested_cases():
    """Every metric stands alone and in one nesting, and every nesting meets every result type."""
    others, seen = list(NESTINGS)[1:], set()
    for place, case in enumerate(METRICS):
        kind = type(filled(case, "alone").result)
        for nesting in ["alone", *([others[place % len(others)]] if kind in seen else others)]:
            yield pytest.param(case, nesting, id=f"{case}, {nesting}")
        seen.add(kind)


with warnings.catch_warnings(action="ignore"):
    NESTED = list(nested_cases())


def texts_of(expected, aligned):
    return [
        repr(value)
        if "threshold]" in name and math.isfinite(value)
        else number_text(value, aligned=aligned)
        for name, value in expected.items()
    ]


@pytest.mark.parametrize(("case", "nesting"), NESTED)
def test_records_tables_and_the_command(case, nesting, tmp_path, capsys):
    found = filled(case, nesting)
    nest, expected = found.nest, found.expected
    rows = nest.to_rows()
    assert_holds({row["metric"]: row["value"] for row in rows}, expected)
    np.testing.assert_equal(list(nest.to_flat_dict().values()), [row["value"] for row in rows])
    nest.save(path := tmp_path / "state")

    def show(*flags, status=0):
        assert main(["show", str(path), *flags]) == status
        return capsys.readouterr().out

    printed = csv.DictReader(io.StringIO(show("--format", "csv")))
    totals = {r["metric"]: float(r["value"] or "nan") for r in printed if not r["group"]}
    assert_holds(totals, expected)
    name, value = next(((n, v) for n, v in expected.items() if math.isfinite(v)), (None, None))
    if name is None:
        return
    table = show("--require", f"{name}=={value!r}")
    if isinstance(found.result, se.Matrix | se.Report):
        assert str(found.result) in table
        return
    assert {*texts_of(expected, aligned=True)} <= {*table.split()}
    assert repr(value) in show("--format", "json", "--require", f"{name}<{value!r}", status=1)
    cells = {cell for table in Parsed(nest._repr_html_()).tables for row in table for cell in row}
    assert {*texts_of(expected, aligned=False)} <= cells


@pytest.mark.parametrize(("case", "nesting"), NESTED)
def test_the_report(case, nesting, tmp_path, monkeypatch):
    require("matplotlib")
    monkeypatch.setattr("streameval.report.layout.as_svg", lambda picture: b"")  # drawing is slow
    found = filled(case, nesting)
    se.write_report(found.nest, tmp_path / "page.html")
    if isinstance(found.result, se.Matrix | se.Report):
        shown = Parsed(found.result._repr_html_()).tables[0]
        assert shown in Parsed((tmp_path / "page.html").read_text("utf-8")).tables
    else:
        page = (tmp_path / "page.html").read_text("utf-8")
        assert [text for text in texts_of(found.expected, False) if f">{text}<" not in page] == []


@pytest.mark.parametrize(("case", "nesting"), [p for p in NESTED if "rolling" not in p.values[1]])
def test_lightning(case, nesting):
    require("lightning")
    from streameval.integrations.lightning import EpochMetrics

    found, logged = filled(case, nesting), {}
    module = SimpleNamespace(log=lambda name, value, **_: logged.update({name: value}))
    EpochMetrics(test=found.nest).on_test_epoch_end(None, module)
    shown = {name.removeprefix("test_").partition("/g")[0]: v for name, v in logged.items()}
    assert_holds(shown, found.expected)


def takes_two_columns(case):
    columns = case.rows(np.random.default_rng(1), ROWS)
    is_plain = not (case.accumulator.flatten or case.accumulator.class_axis)
    return (
        is_plain
        and columns.keys() == {"y_true", "y_pred"}
        and type(case.accumulator) is not se.Sample
    )


@pytest.mark.parametrize("case", [*filter(takes_two_columns, METRICS)], ids=str)
def test_river_prometheus_and_the_dashboard(case, tmp_path):
    found = filled(case, "suites")
    if "queries" not in case.rows.__name__:  # which river never passes
        shown = repr(as_river(found.nest))
        assert all(f"{name}: {value:,.6g}" in shown for name, value in found.expected.items())
    if isinstance(found.result, se.Matrix | se.Report) or "clusters" in case.rows.__name__:
        return  # a table is no series, and a monitor's two sides are of one kind
    with se.Monitor(tmp_path / "store.db", found.nest) as monitor:
        monitor.log_predictions(range(ROWS), found.columns["y_pred"], time=0)
        monitor.log_labels(range(ROWS), found.columns["y_true"])
        (registry := CollectorRegistry()).register(monitor.collector())
        series = {
            name: registry.get_sample_value("streameval_metric_value", {"metric": name})
            for name in found.expected
        }
        with monitor._reading() as store:
            overview = Overview.of(store)
            page, _ = Dashboard("store").page(store)
    # Where a result has the stand-in 0 for an undefined number, a monitor shows none.
    defined = {n: v for n, v in found.expected.items() if series[n] is not None or v * v > 0}
    assert_holds(series, defined)
    assert_holds(json.loads(json.dumps(overview.as_tree()["window"]["metrics"])), defined)
    first = list(defined.values())[: MAX_CHARTS // 2]
    assert all(f'"value">{number_text(value)}<' in page for value in first)
