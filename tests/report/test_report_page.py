"""The shareable page: what it says, and how Chromium shows it."""

import re
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pytest
from sklearn import metrics

import streameval as se
from tests.browser import DESKTOP, PHONE, chromium
from tests.report.pages import cards, picture_texts, written
from tests.results.test_tables import Parsed
from tests.support import ROOT, in_chunks, in_shards

SCRIPT = "<script>alert(1)</script>"
HOSTILE = [SCRIPT, '"><img src=x onerror=alert(2)>', "{{ 7*7 }}", "$a_$", "W" * 300, "a\0\ud800"]


def scored(rows, groups):
    random = np.random.default_rng(0)
    truth, group = random.integers(0, 2, rows), random.integers(0, groups, rows)
    return truth, 1 / (1 + np.exp(-random.normal((truth - 0.5) * (1 + group / groups)))), group


@pytest.fixture(scope="module")
def browser():
    with chromium() as page:
        yield page


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_chromium_shows_users_text_as_text_and_fetches_nothing(browser, width, tmp_path):
    labels = np.array(HOSTILE, object)[np.random.default_rng(0).integers(0, 6, (3, 600))]
    members = {
        SCRIPT: se.Accuracy(),
        "W" * 300: se.F1(average="macro"),
        "matrix": se.ConfusionMatrix(),
        "report": se.ClassificationReport(),
        "by": se.GroupBy(se.Accuracy()),
        "hourly": se.Windowed(se.Accuracy(), "1h"),
    }
    suite = se.Suite(members).update(*labels[:2], group=labels[2], time=np.arange(600) * 60)
    written(suite, tmp_path, title=f"</title>{SCRIPT}")
    url = (tmp_path / "report.html").as_uri()
    page = browser.open(url, width)
    assert (page.requests, page.errors, page.dialogs) == ([url], [], [])
    assert page.evaluate("[document.title, document.scripts.length]") == [f"</title>{SCRIPT}", 0]
    assert page.texts("dt")[0] == SCRIPT
    assert set(HOSTILE[:4]) < set(page.texts("tbody th"))
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
    assert not page.overflows()


def test_a_thousand_groups_fit_in_two_megabytes_worst_first(browser, tmp_path):
    truth, scores, group = scored(100_000, 1000)
    suite = se.Suite(auc=se.ROCAUC(), f1=se.F1(threshold=0.5), cm=se.ConfusionMatrix(threshold=0.5))
    html = written(se.GroupBy(suite).update(truth, scores, group=group), tmp_path)
    assert len(html.encode()) < 2_000_000
    rows = Parsed(html).tables[-1][1:]
    areas = [float(row[2].partition("|")[0]) for row in rows]
    assert len(rows) == 1000
    assert max(areas[:100]) < min(areas[-100:])
    worst = group == int(rows[0][0])
    assert areas[0] == pytest.approx(metrics.roc_auc_score(truth[worst], scores[worst]), abs=1e-4)
    assert int(rows[0][1]) == worst.sum()
    page = browser.open((tmp_path / "report.html").as_uri(), PHONE)
    assert page.texts(".card .value")[1] == f"{metrics.f1_score(truth, scores >= 0.5):.4f}"
    assert not page.overflows()


def test_the_largest_error_is_the_worst_and_the_undefined_come_last(tmp_path):
    errors = se.GroupBy(se.MAE()).update(
        [0] * 4, [1, 9, 5, 2], group=list("abcd"), sample_weight=[1, 1, 1, 0]
    )
    rows = Parsed(written(errors, tmp_path)).tables[0][1:]
    assert [(row[0], row[2]) for row in rows] == [
        ("b", "9.000"),
        ("c", "5.000"),
        ("a", "1.000"),
        ("d", "undefined"),
    ]


def test_rows_taken_left_out_and_expired_are_counted(tmp_path):
    hourly = se.Windowed(se.MAE(missing="skip"), "1h", retain=2)
    hourly.update([9, 1, 5, None], [0, 0, 0, 0], time=[0, 3600, 7200, 7200])
    parsed = Parsed(written(hourly, tmp_path))
    assert "2 rows taken · 1 left out · 1 expired" in parsed.text
    assert re.search(r"MAE\s+3.000", parsed.text)
    assert [row[2] for row in parsed.tables[0][1:]] == ["5.000", "1.000"]


def test_wide_bounds_are_shown_and_explained(tmp_path):
    truth, scores, _ = scored(2000, 1)
    text = Parsed(written(se.ROCAUC(max_bins=8).update(truth, scores), tmp_path)).text
    low, high = map(float, re.search(r"Bounds: (\S+) to (\S+)", text).groups())
    assert low < metrics.roc_auc_score(truth, scores) < high
    assert "ROCAUC is only known to within" in text


def test_the_page_is_the_same_however_the_rows_came(tmp_path):
    truth, scores, group = scored(200, 3)
    template = se.GroupBy(se.ROCAUC())
    chunked = in_chunks(template, truth, scores, group=group)
    loaded = se.from_bytes(in_shards(template, truth, scores, group=group).to_bytes())
    assert written(chunked, tmp_path) == written(loaded, tmp_path)


@pytest.mark.parametrize(
    ("nest", "headline"),
    [
        (se.GroupBy(se.Rolling(se.MAE(), 1)), "5.000"),
        (se.Rolling(se.GroupBy(se.MAE()), 3), "4.000"),
        (se.GroupBy(se.Windowed(se.MAE(), "1h")), "3.250"),
        (se.Windowed(se.GroupBy(se.Suite([se.MAE()])), "2h", "1h"), "3.250"),
        (se.Suite(all=se.MAE(), by=se.GroupBy(se.MAE())), "3.250"),
    ],
    ids=repr,
)
def test_nested_wrappers_have_one_headline_over_the_rows_they_hold(nest, headline, tmp_path):
    assert "0 rows taken" in written(nest, tmp_path)
    time = {"time": [0, 0, 3600, 3600]} if "Windowed" in repr(nest) else {}
    html = written(nest.fresh().update([1, 2, 3, 7], [0] * 4, group=list("abab"), **time), tmp_path)
    assert re.findall(r'class="value">(.*?)<', html) == [headline]
    assert "Segments" in html


def test_labels_in_pictures_stay_text(tmp_path):
    labels = [SCRIPT, "$a_$"]
    (texts,) = picture_texts(written(se.ConfusionMatrix().update(labels, labels), tmp_path))
    assert [texts.count(label) for label in labels] == [2, 2]


def test_bad_arguments_are_named(tmp_path):
    with pytest.raises(se.InputError, match="the accumulator itself"):
        se.write_report(se.MAE().result(), tmp_path / "report.html")
    with pytest.raises(FileNotFoundError, match="nowhere"):
        se.write_report(se.MAE(), tmp_path / "nowhere" / "report.html")
    assert not list(tmp_path.iterdir())


def test_a_missing_package_names_the_extra():
    program = """if True:
        import sys, pytest
        import streameval as se
        assert not {"matplotlib", "jinja2"} & sys.modules.keys()
        sys.modules.update(matplotlib=None, jinja2=None)
        pytest.raises(ModuleNotFoundError, se.plot, se.ROCAUC()).match(r"streameval.plot")
        pytest.raises(ModuleNotFoundError, se.write_report, se.MAE(), "-").match(r"streameval.plot")
    """
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)


def test_a_metric_that_refuses_its_rows_leaves_the_rest_of_the_page(tmp_path):
    suite = se.Suite(f1=se.F1(), matrix=se.ConfusionMatrix(labels=["a"]), accuracy=se.Accuracy())
    nest = se.Windowed(se.GroupBy(suite), "1h").update([0, 1, 2], [0, 1, 2], group="a", time=0)
    html = written(nest, tmp_path)
    assert re.findall(r'class="value">(.*?)<', html) == ["undefined", "1.000"]
    assert html.count("needs at most two labels") == html.count("labels= has strings") == 1


def test_headlines_have_their_intervals_under_the_metrics_own_name(tmp_path):
    mae = se.WithInterval(se.MAE()).update(np.arange(1000) % 5, np.zeros(1000))
    low, high = mae.interval()
    text = " ".join(Parsed(written(mae, tmp_path)).text.split())
    assert f" MAE 2.000 95% interval: {low:.3f} to {high:.3f}" in text


def test_notes_tell_the_groups_from_the_headline(tmp_path):
    def notes(accumulator):
        return re.findall(r"<li>(.*?)[,;]", written(accumulator, tmp_path))

    precision = se.GroupBy(se.Precision()).update([1, 1], [1, 0], group=["a", "b"])
    assert notes(precision) == ["In at least one group: Precision is undefined"]

    truth, scores, group = scored(6000, 30)
    areas = se.GroupBy(se.ROCAUC(max_bins=8)).update(truth, scores, group=group)
    with pytest.warns(se.MetricWarning) as caught:
        areas.total().result()
    found = notes(areas)
    assert str(caught[0].message).partition(",")[0] in found
    assert len(found) <= 2


def test_windows_of_equally_many_rows_each_have_a_headline_that_names_its_metric(tmp_path):
    suite = se.Suite(last=se.Rolling(se.MAE(), 2), each=se.GroupBy(se.Rolling(se.MAE(), 1)))
    html = written(suite.update([9, 1, 1], [0, 0, 0], group=list("abb")), tmp_path)
    values = {name: card[""] for name, card in cards(html).items()}
    assert values == {"last": "1.000", "each/Mean absolute error": "5.000"}


def test_threads_write_the_same_page_and_leave_the_process_settings_alone(tmp_path):
    area = se.ROCAUC().update(*scored(100, 1)[:2])
    expected, paths = written(area, tmp_path), [tmp_path / f"{n}.html" for n in range(8)]
    filters = list(warnings.filters)
    with matplotlib.rc_context({"font.size": 7}), ThreadPoolExecutor(4) as pool:
        list(pool.map(se.write_report, [area] * len(paths), paths))
        assert (matplotlib.rcParams["font.size"], warnings.filters) == (7, filters)
    assert {path.read_text("utf-8") for path in paths} == {expected}
