"""What the page says of groups and of windows."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import streameval as se
from streameval.report.evidence import Evidence
from streameval.report.trend import trend_of
from streameval.results.breakdown import Breakdown
from streameval.results.reading import Reading
from streameval.results.text import number_text
from tests.pictures import headless, series  # noqa: F401
from tests.report.pages import captions, findings, sigmoid, table, undrawn, words, written  # noqa: F401
from tests.support import ROOT

pytestmark = pytest.mark.usefixtures("undrawn")
DAY = 86_400


def cancers():
    rows = pd.read_csv(ROOT / "examples" / "breast_cancer.csv")
    suite = se.Suite([se.Accuracy(), se.F1(), se.Recall(average=None)])
    return se.GroupBy(suite).update(rows.malignant, rows.predicted, group=rows[["radius"]])


def evidence(split):
    return Evidence(Breakdown(Reading.of(split)), "")


def test_the_segment_that_misses_most_of_its_positives_comes_first(tmp_path):
    page = written(cancers(), tmp_path)
    rows = table(page, "radius")
    assert [row[""] for row in rows] == ["small", "medium", "large"]
    assert (rows[0]["positives"], rows[0]["missed"]) == ("12", "8")
    assert any("misses 8 of its 12 positives" in finding for finding in findings(page))
    assert "worst first by F1" in page


@pytest.mark.parametrize(("name", "first"), [("accuracy", "medium"), ("recall[1]", "small")])
def test_rank_by(tmp_path, name, first):
    assert table(written(cancers(), tmp_path, rank_by=name), "radius")[0][""] == first


@pytest.mark.parametrize(
    ("name", "message"), [("auc", "not among the metrics"), ("recall[7]", "no class or output")]
)
def test_rank_by_refuses_what_is_not_there(tmp_path, name, message):
    with pytest.raises(se.InputError, match=message):
        written(cancers(), tmp_path, rank_by=name)
    with pytest.raises(se.InputError, match="there are none"):
        written(se.MAE(), tmp_path, rank_by="mae")


def sizes(random):
    return np.repeat(np.arange(106), [126, *[500] * 5, *random.integers(2, 9, 100)])


def accuracies(random, group, is_bad):
    is_right = random.random(len(group)) > np.where(is_bad, 0.35, 0.1)
    return se.GroupBy(se.Accuracy()).update(is_right * 0 + 1, is_right * 1, group=group)


def errors(random, group, is_bad):
    error = random.exponential(np.where(is_bad, 1.8, 1))
    return se.GroupBy(se.WithInterval(se.MAE())).update(error, error * 0, group=group)


def explained(random, group, is_bad):
    truth = random.normal(size=len(group))
    predicted = truth + random.normal(0, np.where(is_bad, 0.8, 0.4))
    return se.GroupBy(se.WithInterval(se.R2())).update(truth, predicted, group=group)


@pytest.mark.parametrize("grouped", [accuracies, errors, explained])
def test_one_bad_segment_outranks_a_hundred_tiny_ones_and_chance_is_seldom_blamed(grouped):
    random, firsts, alarms = np.random.default_rng(0), 0, 0
    for _ in range(20):
        group = sizes(random)
        firsts += evidence(grouped(random, group, group == 0)).worst_first[0].key == 0
        alarms += bool(evidence(grouped(random, group, group < 0)).clearly_worse)
    assert firsts >= 19
    assert alarms <= 2


@pytest.mark.parametrize("by", ["group", "time"])
def test_a_perfect_model_has_gaps_where_no_row_is_positive(tmp_path, by):
    truth, place = np.arange(400) % 200 == 0, np.arange(400) // 100 * DAY
    suite = se.Suite([se.F1(), se.Precision(), se.Recall(), se.MCC()])
    split = se.GroupBy(suite) if by == "group" else se.Windowed(suite, "1d")
    split.update(truth * 1, truth * 1, **{by: place})
    page = written(split, tmp_path)
    rows = table(page, "group" if by == "group" else "window")
    for name in ("F1", "Precision", "Recall", "MCC"):
        assert sorted(row[name].split("|")[0] for row in rows) == ["1.000"] * 2 + ["undefined"] * 2
    assert "counts as 0" not in page
    with pytest.warns(se.MetricWarning, match="undefined"):
        [line] = series(se.plot(split, member="f1"))
    np.testing.assert_equal(
        sorted(np.nan_to_num(line.get_data()[by == "time"], nan=9)), [1, 1, 9, 9]
    )


def decaying(turn, days=20, rows=8000, seed=0):
    random = np.random.default_rng(seed)
    truth, day = random.integers(0, 2, rows), np.arange(rows) * days // rows
    return truth, sigmoid(random.normal((truth - 0.5) * np.where(day < turn, 1.8, 0.7))), day


@pytest.mark.parametrize("window", [("1d",), ("2d", "1d")])
def test_a_fall_is_the_first_finding_and_the_first_plot(tmp_path, window):
    truth, scores, day = decaying(turn=12)
    suite = se.Suite([se.Accuracy(threshold=0.5), se.F1(threshold=0.5), se.ROCAUC()])
    nest = se.Windowed(se.GroupBy(suite), *window)
    page = written(nest.update(truth, scores, time=day * DAY, group=truth[::-1]), tmp_path)
    first = findings(page)[0]
    areas = {number_text(metrics.roc_auc_score(truth[day < n], scores[day < n])) for n in (2, 3, 4)}
    assert any(f"ROC-AUC fell from {area} in the first" in first for area in areas)
    assert "clearest from 1970-01-13" in first
    assert captions(page)[:2] == ["F1 over time", "ROC-AUC over time"]
    assert "ROC-AUC over time, by group" in captions(page)
    assert page.index("<img") < page.index('class="card"')
    assert " to 1970-01-21 (UTC)" in words(page)


def test_a_steady_model_is_seldom_said_to_have_changed():
    def is_clear(seed):
        truth, scores, day = decaying(turn=99, rows=2000, seed=seed)
        daily = se.Windowed(se.ROCAUC(), "1d").update(truth, scores, time=day * DAY)
        return trend_of(evidence(daily), 1).is_clear

    assert sum(map(is_clear, range(40))) <= 3


@pytest.mark.parametrize("errors", [3, 10])
def test_one_bad_day_is_named_and_is_no_lasting_change(tmp_path, errors):
    day = np.arange(6000) // 200
    is_right = np.arange(6000) % 10 >= np.where(day == 14, errors, 1)
    daily = se.Windowed(se.Accuracy(), "1d").update(day * 0 + 1, is_right * 1, time=day * DAY)
    assert any("window from 1970-01-15 is clearly" in f for f in findings(written(daily, tmp_path)))


@pytest.mark.parametrize(
    "nest",
    [se.Windowed(se.GroupBy(se.MAE()), "1h"), se.GroupBy(se.Windowed(se.MAE(), "1h"))],
    ids=repr,
)
def test_groups_over_time_have_a_line_for_all_rows(nest):
    filled = nest.fresh().update([1, 2, 3, 6], [0] * 4, group=list("abab"), time=[0, 0, 3600, 3600])
    ax = se.plot(filled)
    assert list(ax.lines[-1].get_ydata()) == [1.5, 4.5]
    assert [text.get_text().split() for text in ax.texts] == [["all", "groups"]]
