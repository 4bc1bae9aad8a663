"""Intervals that cannot be trusted say so, with the reason, and sound ones stay quiet."""

import math
import warnings

import numpy as np
import pytest
from scipy import stats

import streameval as se
from benchmarks import trust as grid
from benchmarks.coverage_sums import classifier, normal_errors
from tests.support import in_shards


class MeanRecall(se.ConfusionMetric):
    def formula(self, table):
        return (table.tp / np.maximum(table.tp + table.fn, 1e-9)).mean()


def drawn(draw, rows):
    return draw(np.random.default_rng(0), rows)


def as_scores(truth, predicted):
    return truth, np.eye(5)[predicted]


def doubts(accumulator):
    return [row["doubt"] for row in accumulator.to_rows(0.95)]


NORMAL, HEAVY = drawn(normal_errors, 2000), drawn(grid.lognormal(1.2, 0.9), 2000)
FORECASTS, NO_POSITIVE = drawn(classifier(0.3, 1.5), 2000), ([0] * 500, [0.002] * 500)
EVEN, LONG_TAIL = drawn(grid.classes(5, 0), 2000), drawn(grid.classes(1000, 1), 2000)
TAGS, RARE_TAGS = drawn(grid.tags(6, 0.4, 0.1), 6000), drawn(grid.tags(50, 0.3, 0.002), 5000)
ONE_WRONG = [0, 1] * 5, [0, 1] * 4 + [0, 0]
RANKS = np.arange(1000.0)

CASES = [
    *((metric, HEAVY, "extreme rows", NORMAL) for metric in grid.ERRORS[1:]),
    *((metric, drawn(normal_errors, 10), "fewer than 30 rows", NORMAL) for metric in grid.ERRORS),
    *((metric, (RANKS, RANKS), "no variation", NORMAL) for metric in grid.ERRORS),
    *((metric, NO_POSITIVE, "one confident mistake", FORECASTS) for metric in grid.LOSSES),
    *((metric, LONG_TAIL, "too many classes", EVEN) for metric in grid.AVERAGES[:4]),
    (MeanRecall(), LONG_TAIL, "too many classes", EVEN),
    (se.GeometricMean(), ([0, 1, 2] * 40, [0] * 117 + [0, 1, 2]), "too many classes", EVEN),
    (se.BalancedAccuracy(), ([0] * 500, [0] * 490 + [1] * 10), "too many classes", EVEN),
    (grid.TAGS[0], RARE_TAGS, "too many classes", TAGS),
    (se.Accuracy(), ONE_WRONG, "fewer than 30 rows", EVEN),
    (se.HammingLoss(), ONE_WRONG, "fewer than 30 rows", EVEN),
    (se.Recall(average="micro"), ONE_WRONG, "fewer than 30 rows", EVEN),
    (se.TopKAccuracy(1), as_scores(*ONE_WRONG), "fewer than 30 rows", as_scores(*EVEN)),
    (se.ROCAUC(), (RANKS % 400 == 399, RANKS), "positives or the negatives", FORECASTS),
    (se.AveragePrecision(), (RANKS % 50 == 0, RANKS), "rank high", FORECASTS),
    *((metric, ([0, 1] * 99 + [0], [0, 1] * 99 + [1]), "misplaced", EVEN) for metric in grid.PAIRS),
    (se.Silhouette(max_samples=20), (RANKS[:, None], RANKS // 250), "max_samples", None),
]


@pytest.mark.parametrize(("metric", "hard", "reason", "easy"), CASES, ids=lambda v: str(v)[:24])
def test_the_reason_is_warned_of_and_marked_however_the_rows_came(metric, hard, reason, easy):
    filled = metric.fresh().update(*hard)
    with pytest.warns(se.MetricWarning, match=f"cannot be trusted: .*{reason}") as caught:
        filled.interval()
    [warning] = caught
    assert warning.filename == __file__
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* is undefined")
        [doubt] = doubts(filled)
        assert str(warning.message).endswith(doubt)
        assert doubts(in_shards(metric, *map(np.asarray, hard))) == [doubt]
        assert doubts(se.from_bytes(filled.to_bytes())) == [doubt]
    assert doubts(metric.fresh()) == [""]
    if easy:
        sound = metric.fresh().update(*easy)
        assert (np.isfinite(sound.interval()).all(), doubts(sound)) == (True, [""])


def test_scores_that_pool_the_rows_are_sound_with_a_long_tail():
    pooled = [se.Accuracy(), se.MCC(), se.CohenKappa(), se.F1(average="micro")]
    suite = se.Suite([*pooled, se.Recall(average="weighted", zero_division=0)])
    assert doubts(suite.update(*LONG_TAIL)) == [""] * 5


def test_only_the_doubtful_parts_are_marked():
    outputs = map(np.column_stack, zip(NORMAL, HEAVY, strict=True))
    errors = se.WithInterval(se.RMSE(multioutput="raw_values")).update(*outputs)
    recalls = se.Recall(average=None).update([0] * 99 + [1] * 3, [0] * 100 + [1] * 2)
    truth = np.column_stack([RANKS % 2, RANKS == 700])
    areas = se.ROCAUC(average=None, multilabel=True).update(truth, np.column_stack([RANKS] * 2))
    for metric in (errors, recalls, areas):
        assert list(map(bool, doubts(metric))) == [False, True]
        with pytest.warns(se.MetricWarning, match="an interval of .* says which"):
            metric.interval()


def test_many_groups_share_one_warning_and_one_footnote():
    group = np.minimum(np.arange(2000) // 10, 50)
    grouped = se.GroupBy(se.WithInterval(se.MAE())).update(*NORMAL, group=group)
    with pytest.warns(se.MetricWarning, match="the interval of MAE") as caught:
        grouped.interval()
    assert len(caught) == 1
    assert list(map(bool, doubts(grouped))) == [True] * 50 + [False]
    suite = se.Suite(grid.ERRORS[1:3])
    marked, sound = (suite.fresh().update(*rows)._repr_html_() for rows in (HEAVY, NORMAL))
    assert (marked.count("*<"), marked.count("* Cannot be trusted: a few extreme")) == (2, 1)
    assert "*<" not in sound
    assert "trusted" not in sound


def test_an_undefined_interval_and_a_plain_result_say_nothing():
    assert math.isnan(se.ROCAUC().update([0, 0], [0.1, 0.2]).interval()[0])
    heavy = se.WithInterval(se.RMSE()).update(*HEAVY)
    assert heavy.result() == heavy.to_rows()[0]["value"]
    assert "doubt" not in heavy.to_rows()[0]


def test_a_weight_counts_as_so_many_rows():
    few = se.WithInterval(se.MAE()).update([0, 1, 2], [0, 0, 0])
    many = few.fresh().update([0, 1, 2], [0, 0, 0], sample_weight=[50, 50, 50])
    assert (bool(doubts(few)[0]), doubts(many)) == (True, [""])


@pytest.mark.filterwarnings("ignore:.* cannot be trusted")
def test_a_forecast_that_met_no_positive_allows_for_some():
    entropy = stats.bernoulli.entropy(0.002)
    for metric, truth in zip(grid.LOSSES, (entropy, 0.002 * 0.998), strict=True):
        low, high = metric.fresh().update(*NO_POSITIVE).interval()
        assert low < truth < high < 4 * truth


@pytest.mark.parametrize("rows", [5, 15, 29, 30, 100, 2000])
def test_a_proportion_seldom_misses_in_silence_at_any_rate(rows):
    """Exactly, over every count of mistakes that such rates can give."""
    wrong = np.arange(min(rows, 30) + 1)
    filled = (se.Accuracy().update([0, 0], [0, 1], sample_weight=[rows - k, k]) for k in wrong)
    records = [metric.to_rows(0.95)[0] for metric in filled]
    for rate in np.geomspace(0.05, min(rows / 2, 10), 200) / rows:
        silent = [not (r["doubt"] or r["low"] <= 1 - rate <= r["high"]) for r in records]
        assert stats.binom.pmf(wrong[silent], rows, rate).sum() <= 0.08


@pytest.mark.parametrize(
    ("draw", "metrics", "rows", "most_missed"),
    [
        (grid.lognormal(1.2, 0.9), grid.ERRORS[1:3], 2000, 12),
        (classifier(0.002, 1.5), grid.LOSSES, 500, 5),
        (grid.classes(60, 1, 0.9, 0.4), grid.AVERAGES[:1], 120, 5),
    ],
    ids=["lognormal", "rare positives", "long tail"],
)
def test_hard_cases_are_covered_better_and_seldom_miss_in_silence(draw, metrics, rows, most_missed):
    for shares in grid.measure(draw, metrics, rows, 200).values():
        assert shares.missed <= most_missed
        assert shares.silently_missed <= grid.MOST_SILENT_MISSES


def test_easy_cases_are_seldom_marked():
    for shares in grid.measure(normal_errors, grid.ERRORS[:3], 200, 200).values():
        assert shares.marked <= grid.MOST_MARKED
