"""WithInterval against NumPy's own delta method, and its coverage."""

import math

import numpy as np
import pytest
from scipy import optimize, stats

import streameval as se
from benchmarks import coverage_sums
from tests.support import assert_close, in_shards

# The rows are skewed on purpose. tests/metrics/test_trust.py is about the warnings.
pytestmark = pytest.mark.filterwarnings("ignore:.* cannot be trusted")

N = 200
T = stats.t.ppf(0.975, N - 1)
METRICS = [se.MAE(), se.RMSE(), se.R2(), se.ExplainedVariance(), se.PearsonCorrelation()]
every_metric = pytest.mark.parametrize("metric", METRICS, ids=repr)


@pytest.fixture
def rows():
    """Multiples of 1/64, to which an offset adds without rounding."""
    y, p = coverage_sums.prices(np.random.default_rng(0), N)
    return np.ceil(64 * y) / 64, np.ceil(64 * p) / 64


def interval(metric, *columns, **weight):
    return se.WithInterval(metric).update(*columns, **weight).interval()


def hall(terms):
    """Solve Hall's transformation numerically."""
    a = stats.skew(terms) / math.sqrt(N)

    def excess(t, quantile):
        return t + a * t**2 / 3 + a**2 * t**3 / 27 + a / 6 - quantile

    roots = [optimize.brentq(excess, -50, 50, (quantile,), 1e-14) for quantile in (T, -T)]
    if abs(a) > 0.18:  # the side of the tail takes at least so many margins
        side = int(a > 0)
        roots[side] = max(roots[side], (T, -T)[side] * (1 + 13 * (abs(a) - 0.18)), key=abs)
    return terms.mean() - np.array(roots) * stats.sem(terms)


def stretch(*squares):
    bend = 2 * max(map(stats.variation, squares)) / math.sqrt(N)
    return 1 + 3 * np.clip(bend - 0.42, 0, 0.58)


def test_means_and_their_roots(rows):
    y, p = rows
    assert_close(interval(se.MAE(), y, p), hall(abs(y - p)))
    assert_close(interval(se.MeanError(), y, p), hall(p - y))
    assert_close(interval(se.RMSE(), y, p), np.sqrt(hall((y - p) ** 2)))
    truth, score = y > p, p / (1 + p)
    assert_close(interval(se.BrierScore(), truth, score), hall((truth - score) ** 2))
    assert_close(interval(se.LogLoss(), truth, score), hall(-np.log(abs(score - ~truth))))


def test_shares_of_variance(rows):
    y, p = rows
    total, error = (y - y.mean()) ** 2, y - p
    for metric, left, penalty in [
        (se.R2(), error**2, 1),
        (se.AdjustedR2(n_features=9), error**2, (N - 1) / (N - 10)),
        (se.ExplainedVariance(), (error - error.mean()) ** 2, 1),
    ]:
        margin = T * stats.sem(left / left.mean() - total / total.mean()) * stretch(left, total)
        expected = 1 - penalty * left.mean() / total.mean() * np.exp([margin, -margin])
        assert_close(interval(metric, y, p), expected)


def test_correlation(rows):
    a, b = map(stats.zscore, rows)
    r = np.mean(a * b)
    margin = T * stats.sem(a * b - r * (a**2 + b**2) / 2) / (1 - r**2)
    margin *= stretch(a**2, (a - r * b) ** 2)
    expected = np.tanh(np.arctanh(r) + np.array([-margin, margin]))
    assert_close(interval(se.PearsonCorrelation(), *rows), expected)


@every_metric
def test_offsets_shards_and_repeats_change_no_bit(metric, rows):
    y, p = rows
    expected = interval(metric, y, p)
    assert interval(metric, y + 1e12, p + 1e12) == expected
    assert in_shards(se.WithInterval(metric), y, p).interval() == expected
    weight = np.arange(N) % 4
    assert interval(metric, y, p, sample_weight=weight) == interval(
        metric, y.repeat(weight), p.repeat(weight)
    )


@every_metric
@pytest.mark.parametrize("scale", [1e-200, 1e-100, 1e100])
def test_extreme_scales_give_limits_around_the_result(metric, scale, rows):
    wrapped = se.WithInterval(metric).update(*(scale * column for column in rows))
    low, high = wrapped.interval()
    assert -math.inf < low <= wrapped.result() <= high < math.inf


@every_metric
def test_too_few_rows_give_nan(metric):
    assert np.isnan(se.WithInterval(metric).interval()).all()
    assert np.isnan(interval(metric, 1, 2)).all()
    assert np.isnan(interval(metric, [1, 2], [2, 4], sample_weight=[0, 0])).all()


def test_degenerate_rows():
    assert interval(se.MAE(), [1, 2, 3], [2, 3, 4]) == (1, 1)
    assert interval(se.R2(), [1, 2, 3], [1, 2, 3]) == (1, 1)
    assert interval(se.PearsonCorrelation(), [1, 2, 3], [3, 2, 1]) == (-1, -1)
    assert interval(se.RMSE(), [0, 0], [0, 9])[0] == 0
    for metric in (se.R2(), se.PearsonCorrelation()):
        assert np.isnan(interval(metric, [1, 1, 1], [1, 2, 3])).all()


def test_limits_stay_within_what_the_metric_can_be():
    assert interval(se.BrierScore(), [0, 1, 1], [0.1, 0.9, 0.01]) == (0, 1)
    assert interval(se.SMAPE(), [0, 1, 1], [0.1, 0, 0.9])[1] == 2


def test_several_outputs(rows):
    y, p = np.column_stack([rows[0], 3 * rows[1]]), np.column_stack([rows[1], rows[0]])
    assert_close(interval(se.MAE(), y, p), hall(abs(y - p).mean(1)))
    assert interval(se.R2(multioutput="raw_values"), y, p) == {
        output: interval(se.R2(), y[:, output], p[:, output]) for output in (0, 1)
    }
    with pytest.raises(se.InputError, match="raw_values"):
        interval(se.R2(), y, p)


def test_a_users_metric(rows):
    class NegativeRoot(se.MeanMetric):
        def term(self, y_true, y_pred):
            return (y_true - y_pred) ** 2

        def finish(self, mean):
            return -math.sqrt(mean)

    assert_close(interval(NegativeRoot(), *rows), -np.array(interval(se.RMSE(), *rows))[::-1])
    assert np.isnan(interval(NegativeRoot(), [0, 0], [0, 9])).all()


def test_it_stands_in_for_the_metric(rows):
    plain = se.MAE(missing="skip").update(9, 0)
    wrapped = se.WithInterval(plain).update([1, np.nan], [2, 2])
    assert (wrapped.result(), wrapped.skipped, wrapped.higher_is_better) == (1, 1, False)
    assert wrapped.to_rows()[0]["metric"] == "mae"
    assert repr(wrapped) == "<WithInterval(MAE(missing='skip')): 1 row, 1 skipped>"
    grouped = se.GroupBy(se.WithInterval(se.MAE())).update(*rows, group=np.arange(N) % 2)
    assert grouped[1].interval() == interval(se.MAE(), rows[0][1::2], rows[1][1::2])


def test_refusals_say_what_to_do():
    with pytest.raises(se.InputError, match=r"use WithInterval\(MAE\(\)\)"):
        se.MAE().interval()
    with pytest.raises(se.InputError, match="fractional"):
        interval(se.MAE(), [1, 2], [0, 0], sample_weight=[1, 0.5])
    for wrong, advice in [
        (se.MAE, r"write MAE\(\)"),
        (se.F1(), "need no wrapper"),
        (se.Suite([se.MAE()]), "wrap each metric"),
    ]:
        with pytest.raises(se.InputError, match=advice):
            se.WithInterval(wrong)


def test_coverage_of_a_skewed_loss():
    """Symmetric limits cover this log loss in 91% of samples."""
    draw, _ = coverage_sums.SCENARIOS["5% positives, well separated"]
    assert 0.93 <= coverage_sums.coverage(draw, [se.LogLoss()], 1500)["LogLoss"] <= 0.97


def test_a_list_names_it_after_its_metric():
    assert list(se.Suite([se.WithInterval(se.MAE()), se.WithInterval(se.R2())])) == ["mae", "r2"]
