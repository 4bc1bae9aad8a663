"""WAPE, and predictions with more columns than the truth."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import streameval as se
from streameval.testing import check_accumulator
from tests.registry.forecasts import ALPHAS, three_quantiles, two_limits


class Width(se.MeanMetric):
    def term(self, y_true, y_pred):
        return y_pred[:, 1] - y_pred[:, 0] + 0 * y_true


class Elementwise(se.MeanMetric):
    def term(self, y_true, y_pred):
        return abs(y_true - y_pred)


def demand(n, seed=0):
    random = np.random.default_rng(seed)
    rate = random.lognormal(0, 0.7, n)
    return random.poisson(rate), rate


def test_wape_is_exact_and_takes_zeros_and_signs():
    y, p = [0, 0.1, -0.7, 3e9], [0.25, 0.125, -0.5, 3e9]
    wanted = sum(Fraction(abs(a - b)) for a, b in zip(y, p, strict=True))
    assert se.WAPE().score(y, p) == float(wanted / sum(Fraction(abs(a)) for a in y))
    nothing = se.WithInterval(se.WAPE()).update([0, 0, 0], [1, 2, 3])
    assert all(map(math.isnan, [nothing.result(), *nothing.interval()]))
    by_shop = se.GroupBy(se.WAPE()).update([0, 4], [1, 3], group=["a", "b"]).result()
    np.testing.assert_equal(by_shop, {"a": math.nan, "b": 0.25})


def test_wapes_interval_is_a_bootstraps():
    y, p = demand(1500)
    found = se.WithInterval(se.WAPE()).update(y, p).interval()
    at = np.random.default_rng(0).integers(0, len(y), (2000, len(y)))
    wanted = np.quantile(abs(y - p)[at].sum(1) / y[at].sum(1), [0.025, 0.975])
    assert found == pytest.approx(wanted, abs=0.05 * np.ptp(wanted))


def test_wape_of_a_few_large_rows_is_doubted():
    y, p = demand(500)
    y[0], p[0] = 1e4, 4e3
    with pytest.warns(se.MetricWarning, match="a few extreme rows"):
        se.WithInterval(se.WAPE()).update(y, p).interval()


def test_each_quantile_has_the_interval_that_it_has_alone():
    y, quantiles = three_quantiles(np.random.default_rng(0), 2000).values()
    each = se.WithInterval(se.PinballLoss(alpha=ALPHAS, multioutput="raw_values"))
    alone = [
        se.WithInterval(se.PinballLoss(alpha=alpha)).update(y, column).interval()
        for alpha, column in zip(ALPHAS, quantiles.T, strict=True)
    ]
    assert each.update(y, quantiles).interval() == dict(enumerate(alone))
    assert se.PinballLoss(alpha=[0.9]).score(y, y - 1) == se.PinballLoss(alpha=0.9).score(y, y - 1)


def test_the_steps_of_a_horizon_are_rows():
    y, quantiles = three_quantiles(np.random.default_rng(0), 12).values()
    metric = se.PinballLoss(alpha=ALPHAS, class_axis=-1)
    wanted = se.PinballLoss(alpha=ALPHAS).score(y, quantiles)
    assert metric.score(y.reshape(3, 4), quantiles.reshape(3, 4, 3)) == wanted


def test_coverage_has_wilsons_interval_with_or_without_the_wrapper():
    y, limits = two_limits(np.random.default_rng(0), 400).values()
    covered = int(np.sum((limits[:, 0] <= y) & (y <= limits[:, 1])))
    wanted = stats.binomtest(covered, 400).proportion_ci(method="wilson")
    for metric in (se.IntervalCoverage(), se.WithInterval(se.IntervalCoverage())):
        assert metric.update(y, limits).interval() == pytest.approx(wanted)


@pytest.mark.parametrize("wrap", [lambda m: m, se.WithInterval, lambda m: se.Suite(a=m)])
def test_crossed_limits_cover_nothing_and_warn(wrap):
    metric = wrap(se.IntervalCoverage())
    for _ in range(40):  # by now the rows wait in a lane
        metric.update([1.0], [[0.0, 2.0]]).result()
    with pytest.warns(se.MetricWarning, match="the lower limit comes first"):
        assert metric.update([1.0], [[2.0, 0.0]]).result() in (40 / 41, {"a": 40 / 41})


@pytest.mark.parametrize("n", [1, 2, 3, 50])
def test_a_users_term_may_take_a_wider_prediction(n):
    y, limits = (each[:n] for each in two_limits(np.random.default_rng(0), 50).values())
    assert Width().score(y, limits) == pytest.approx(np.ptp(limits, axis=1).mean())
    suite = se.Suite([Width(), se.IntervalCoverage()])
    check_accumulator(suite, y, limits)
    # Two rows of two columns would broadcast, and give a number that means nothing.
    with pytest.raises(se.InputError, match=r"y_true has 1 column\(s\) and y_pred has 2"):
        Elementwise().update(y, limits)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: se.IntervalCoverage().update([1, 2, 3], [1, 2, 3]), "needs 2: the lower and"),
        (lambda: se.IntervalCoverage().update([[1, 2]], [[1, 2]]), "one value a row"),
        (lambda: se.IntervalCoverage().update([1], [[0, math.nan]]), "y_pred"),
        (lambda: se.IntervalCoverage().update([1], [{0: 1, 1: 2}]), "y_pred"),
        (lambda: se.PinballLoss(alpha=ALPHAS).update([1], [[1, 2]]), "needs 3: one for each"),
        (lambda: se.PinballLoss(alpha=[0.5, 2]), "each of alpha"),
        (lambda: se.PinballLoss(alpha=[]), "cannot be empty"),
        (lambda: se.PinballLoss().update([1], [[1, 2]]), "y_pred has 2"),
        (lambda: Width().update([1], [[1, 2]]).update([1], [[1, 2, 3]]), "predicted columns"),
        (lambda: Width().update([[1, 2, 3]], [[1, 2]]), "y_true has 3"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises(se.InputError, match=words):
        call()


def test_a_log_has_a_column_for_each_quantile():
    y, quantiles = three_quantiles(np.random.default_rng(0), 50).values()
    log = {"y": y, "low": quantiles[:, 0], "high": quantiles[:, 2]}
    metric = se.PinballLoss(alpha=[0.1, 0.9], multioutput=[0, 1])
    found = se.evaluate(log, metric, y_true="y", y_pred=["low", "high"]).result()
    assert found == pytest.approx(metrics.mean_pinball_loss(y, log["high"], alpha=0.9))
