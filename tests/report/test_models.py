"""A comparison, on the page and in plots, and intervals by unit."""

import numpy as np
import pytest
from matplotlib import pyplot
from sklearn import metrics

import streameval as se
from streameval.results.text import interval_text, number_text
from tests.pictures import headless, legend, series, ticks  # noqa: F401
from tests.report.pages import (  # noqa: F401
    captions,
    cards,
    findings,
    sigmoid,
    table,
    undrawn,
    words,
    written,
)
from tests.support import assert_close

pytestmark = [
    pytest.mark.usefixtures("undrawn"),
    pytest.mark.filterwarnings("ignore:.* cannot be trusted"),
]
MODELS = ["old", "new"]
RANDOM = np.random.default_rng(0)
TRUTH, SHARED = RANDOM.integers(0, 2, 6000), RANDOM.normal(size=6000)
REGION = RANDOM.choice(["north", "south", "west"], 6000)
SCORES = {
    "old": sigmoid((TRUTH - 0.5) * 1.2 + SHARED),
    "new": sigmoid((TRUTH - 0.5) * np.where(REGION == "west", 0.8, 1.7) + SHARED),
}
SUITE = se.Suite([se.Accuracy(threshold=0.5), se.F1(threshold=0.5), se.ROCAUC()])


def filled(accumulator, **more):
    return accumulator.fresh().update(TRUTH, y_score=SCORES, **more)


def gain(rows, score=lambda truth, scores: metrics.f1_score(truth, scores >= 0.5)):
    return score(TRUTH[rows], SCORES["new"][rows]) - score(TRUTH[rows], SCORES["old"][rows])


@pytest.mark.parametrize(
    "nest",
    [
        se.GroupBy(se.Compare(SUITE, MODELS), names="region"),
        se.Compare(se.GroupBy(SUITE, names="region"), MODELS),
    ],
    ids=["groups outside", "groups inside"],
)
def test_the_page_gives_the_verdict_overall_and_by_segment(nest, tmp_path):
    page = written(filled(nest, group=REGION), tmp_path)
    area = filled(se.Compare(se.ROCAUC(), MODELS)).difference("new")
    row = {row[""]: row for row in table(page, "metric")}["ROC-AUC"]
    expected = f"+{number_text(gain(..., metrics.roc_auc_score))}"
    assert row["difference"] == f"{expected}|{interval_text(area.low, area.high)}|better"
    assert row["old"].startswith(number_text(metrics.roc_auc_score(TRUTH, SCORES["old"])))
    assert findings(page)[0].startswith(f"new is better than old by F1: +{number_text(gain(...))}")
    assert findings(page)[1].startswith("new is worse in 1 of 3 groups by F1: west, at -")
    value, _, verdict = (west := table(page, "region")[0])["Δ F1"].split("|")
    assert (west[""], value, verdict) == ("west", number_text(gain(REGION == "west")), "worse")
    assert west["positives"] == f"{TRUTH[REGION == 'west'].sum():,}"
    assert {"Differences", "Difference in F1 by group", "ROC curve"} < set(captions(page))
    assert "Thresholds: new" in page
    ranked = written(filled(nest, group=REGION), tmp_path, rank_by="accuracy")
    assert list(table(ranked, "region")[0])[2] == "Δ Accuracy"


@pytest.mark.parametrize(
    "nest",
    [se.Windowed(se.Compare(SUITE, MODELS), "1d"), se.Compare(se.Windowed(SUITE, "1d"), MODELS)],
    ids=["windows outside", "windows inside"],
)
def test_a_better_model_that_has_fallen_is_said_to_have(nest, tmp_path):
    page = written(filled(nest, time=(REGION == "west") * 86400), tmp_path)
    assert findings(page)[0].startswith("new is better than old")
    assert findings(page)[1].startswith("For new: F1 fell from")
    assert {"F1 over time", "Difference in F1 over time"} < set(captions(page))


def test_equal_models_cannot_be_told_apart_in_any_of_many_groups(tmp_path):
    guesses = {
        name: TRUTH ^ (np.random.default_rng(n).random(6000) < 0.3) for n, name in enumerate(MODELS)
    }
    nest = se.GroupBy(se.Compare(se.Accuracy(), MODELS))
    page = written(nest.update(TRUTH, guesses, group=np.arange(6000) % 60), tmp_path)
    assert findings(page)[0].startswith("These rows cannot tell new from old by Accuracy")
    assert findings(page)[1].endswith(
        "better in 0 of 60 groups by Accuracy, and clearly worse in none."
    )


def test_a_lower_loss_is_better_and_a_missing_interval_is_explained(tmp_path):
    guesses = {"old": SHARED, "new": SHARED / 2, "bad": SHARED * 2}
    duel = se.Compare(se.Suite([se.MAE(), se.MaxError()]), list(guesses))
    page = written(duel.update(SHARED * 0, guesses), tmp_path)
    assert [finding.partition(":")[0] for finding in findings(page)] == [
        "new is better than old by MAE",
        "bad is worse than old by MAE",
    ]
    assert "No interval for a difference" in page


def test_plot_draws_the_difference_and_the_curves_together():
    duel = filled(se.Compare(se.ROCAUC(), MODELS))
    differences, curves = se.plot(duel).axes
    found = duel.difference("new")
    assert_close(series(differences)[0].get_xdata()[0], gain(..., metrics.roc_auc_score))
    assert_close(differences.collections[0].get_segments()[0][:, 0], np.array(found[1:3]))
    assert [text.get_text() for text in differences.texts] == ["better"]
    assert legend(curves)[1:] == [
        f"{name} (AUC {metrics.roc_auc_score(TRUTH, SCORES[name]):.4f})" for name in MODELS
    ]
    _, ax = pyplot.subplots()
    assert se.plot(duel, ax, kind="roc") is ax


def test_plot_draws_the_difference_by_group_and_the_models_over_time():
    by_region = filled(se.GroupBy(se.Compare(SUITE, MODELS)), group=REGION)
    ax = se.plot(by_region, member="f1", kind="segments")
    assert ticks(ax.yaxis)[0] == "west"
    assert [text.get_text() for text in ax.texts] == ["worse", "better", "better"]
    assert ticks(se.plot(by_region, member="f1", kind="differences").yaxis) == ["F1"]
    day = np.arange(6000) % 3
    daily = filled(se.Windowed(se.Compare(se.F1(threshold=0.5), MODELS), "1d"), time=day * 86400)
    together, difference = se.plot(daily, kind="time").axes
    assert legend(together) == MODELS
    assert_close(series(difference)[0].get_ydata(), [gain(day == n) for n in range(3)])


@pytest.mark.parametrize("wrap", [lambda m: m, se.GroupBy, lambda m: se.Windowed(m, "1d")])
def test_an_empty_comparison_has_a_page(wrap, tmp_path):
    assert "0 rows taken" in written(wrap(se.Compare(SUITE, MODELS)), tmp_path)


def test_by_unit_is_shown_as_its_metric_with_its_own_interval(tmp_path):
    area = se.ByUnit(se.ROCAUC()).update(TRUTH, SCORES["old"], unit=np.arange(6000) // 20)
    page = written(area, tmp_path)
    assert cards(page)["ROC-AUC"]["95% interval"] == interval_text(*area.interval())
    assert "Intervals: by unit" in words(page)
    assert legend(se.plot(area)) == legend(se.plot(area.snapshot()))
