"""What the laws and references in the registry leave open about the regression metrics."""

import decimal
import math
from decimal import Decimal

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import streameval as se
from streameval.storage import container
from tests.support import assert_close, in_chunks, in_shards, require

POWERS = [-2, 1, 1.5, 2, 2.5]
LOSSES = [se.MAPE(), se.SMAPE(), se.MSLE(), *(se.TweedieDeviance(power=p) for p in POWERS)]


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_large_offsets_do_not_cancel():
    y = 1e9 + np.arange(4)
    assert se.PearsonCorrelation().update(y, y[[0, 2, 1, 3]] * 2).result() == 0.8
    assert se.ExplainedVariance().update(y, y + 1e12 + [0.5, -0.5, 0.5, -0.5]).result() == 0.8
    assert se.AdjustedR2(n_features=1).update(y, y + 0.5).result() == 0.7
    assert se.Mean().update([1e17, 3, -1e17]).result() == 1


@pytest.mark.parametrize("power", POWERS)
@pytest.mark.parametrize("excess", [1e-9, -1e-4, 0.02, 0.09, -0.11, 3])
def test_deviance_keeps_its_digits_when_the_prediction_is_close(power, excess):
    truth, prediction = 1e9 * (1 + excess), 1e9
    with decimal.localcontext(prec=80):
        y, p, k = Decimal(truth), Decimal(prediction), Decimal(power)
        if power in (1, 2):
            half = y * (y / p).ln() - y + p if power == 1 else (p / y).ln() + y / p - 1
        else:
            half = (
                y ** (2 - k) / (1 - k) / (2 - k)
                - y * p ** (1 - k) / (1 - k)
                + p ** (2 - k) / (2 - k)
            )
    result = se.TweedieDeviance(power=power).update(truth, prediction).result()
    assert result == pytest.approx(float(2 * half), rel=1e-12, abs=0)


def test_log_error_keeps_its_digits_when_the_prediction_is_close():
    assert se.RMSLE().update(1e15 - 1, 1e15).result() == pytest.approx(1e-15, rel=1e-12, abs=0)


def test_percentage_errors_at_zero_and_near_overflow():
    y, p = [0, 0, 2], [0, 1, 1]
    assert_close(se.MAPE().update(y, p).result(), metrics.mean_absolute_percentage_error(y, p))
    assert_close(se.SMAPE().update(y, p).result(), (0 + 2 + 2 / 3) / 3)
    assert_close(se.SMAPE().update([1.5e308, 1.5e308], [1e308, -1e308]).result(), (0.4 + 2) / 2)


def test_smape_is_rivers_as_a_fraction(random):
    theirs, (y, p) = require("river.metrics").SMAPE(), random.integers(-3, 4, (2, 100))
    for row in zip(y, p, strict=True):
        theirs.update(*row)
    assert_close(se.SMAPE().update(y, p).result(), theirs.get() / 100)


@pytest.mark.parametrize("metric", LOSSES, ids=repr)
def test_terms_have_the_same_bits_in_any_batch_and_layout(metric, random):
    y, p = random.lognormal(0, 0.3, (2, 300, 3))
    whole = metric.fresh().update(y, p)
    assert whole == in_chunks(metric, y, p, size=1) == in_shards(metric, y, p, shards=7)
    assert whole == metric.fresh().update(np.asfortranarray(y)[::-1], p[::-1])


@pytest.mark.parametrize(
    ("metric", "row", "message"),
    [
        (se.MSLE(), (-1.0, 1.0), "y_true is -1.0 at row 0: .* above -1"),
        (se.RMSLE(), (1.0, -2.0), "y_pred is -2.0"),
        (se.TweedieDeviance(power=1), (-1e-9, 1.0), "y_true .* at least 0"),
        (se.TweedieDeviance(power=2), (0.0, 1.0), "y_true .* above 0"),
        (se.TweedieDeviance(power=-1), (-1.0, 0.0), "y_pred .* above 0"),
        (se.TweedieDeviance(power=-50), (1e17, 1.0), "overflows"),
        (se.MaxError(), (1e308, -1e308), "overflows"),
    ],
)
@pytest.mark.parametrize("shape", [float, lambda value: np.array([value])])
def test_a_bad_row_raises_in_its_own_call(metric, row, message, shape):
    metric = metric.fresh().update(shape(1.0), shape(2.0)).update(shape(1.0), shape(2.0))
    with pytest.raises(se.InputError, match=message):
        metric.update(*map(shape, row))
    assert metric == metric.fresh().update([1, 1], [2, 2])


@pytest.mark.parametrize(
    "metric", [*LOSSES, se.TweedieDeviance(power=8), se.TweedieDeviance(power=-8)], ids=repr
)
def test_rows_that_may_wait_are_never_refused(metric):
    truths, predictions = (
        [v for v in (low, high, 0, 5e-324, 1e-18, 1) if low <= v <= high]
        for low, high in map(metric._layout.safe_range, ("y_true", "y_pred"))
    )
    y, p = np.meshgrid(truths, predictions)
    assert math.isfinite(metric.fresh().update(y.ravel(), p.ravel()).result())


@pytest.mark.parametrize(
    "build",
    [
        lambda: se.TweedieDeviance(power=0.5),
        lambda: se.PinballLoss(alpha=1.1),
        lambda: se.AdjustedR2(n_features=-1),
        lambda: se.ErrorQuantile(90),
        lambda: se.MedianAbsoluteError(max_bins=1),
    ],
)
def test_bad_parameters_are_refused(build):
    with pytest.raises(se.InputError):
        build()


def test_undefined_results_are_nan():
    assert math.isnan(se.PearsonCorrelation().update([0.1] * 3, [1, 2, 3]).result())
    assert math.isnan(se.AdjustedR2(n_features=2).update([1, 2, 3], [1, 2, 4]).result())
    for metric in (se.MaxError(), se.MedianAbsoluteError(), se.MAPE()):
        metric.update(1, 2, sample_weight=0)
        assert math.isnan(se.from_bytes(metric.to_bytes()).result())
    assert np.isnan(se.ErrorQuantile(0.5, multioutput=[1, 2]).bounds()).all()


def test_mean_reads_one_argument():
    with pytest.raises(se.InputError, match="nothing here reads y_pred"):
        se.Mean().update(0.5, 32)


def test_equal_terms_share_a_state():
    def states(*members):
        return len(se.Suite(members)._layout.specs)

    assert states(se.MSLE(), se.RMSLE()) == states(se.MSE(), se.TweedieDeviance()) == 3
    assert states(se.R2(), se.AdjustedR2(n_features=2), se.Mean()) == states(se.R2())
    assert states(se.MedianAbsoluteError(), se.ErrorQuantile(0.99)) == 2


def test_rolling_maximum_forgets(random):
    errors, rolling = random.normal(size=60), se.Rolling(se.MaxError(), 5)
    for row, error in enumerate(errors):
        assert rolling.update(error, 0).result() == abs(errors[max(0, row - 4) : row + 1]).max()


@pytest.mark.parametrize("q", [0, 0.001, 0.5, 0.77, 1])
@pytest.mark.parametrize("max_bins", [2, 50, None])
def test_quantile_bounds_hold_the_exact_value(q, max_bins, random):
    errors = random.standard_cauchy(1000) * (random.random(1000) < 0.9)
    zeros, weight = np.zeros(1000), random.random(1000)
    metric = se.ErrorQuantile(q, max_bins=max_bins)
    for found, exact in [
        (metric.fresh().update(errors, zeros), np.quantile(abs(errors), q)),
        (
            metric.fresh().update(errors, zeros, sample_weight=weight),
            np.quantile(abs(errors), q, weights=weight, method="inverted_cdf"),
        ),
    ]:
        low, high = found.bounds()
        assert low <= found.result() <= high
        if max_bins is None or q in (0, 1):
            assert low == high == exact
        else:
            assert low <= exact <= high


def test_quantiles_are_within_a_thousandth_beside_errors_just_below_one(random):
    errors = np.append(1 - 2 ** random.uniform(-53, -1, 10**5), 2 ** random.uniform(0, 120, 10**5))
    metric = se.ErrorQuantile(0.8).update(errors, np.zeros(len(errors)))
    low, high = metric.bounds()
    assert low <= np.quantile(errors, 0.8) <= high < low * 1.002


def test_equal_fractional_weights_give_the_plain_median():
    median = se.MedianAbsoluteError().update(np.arange(30), [0] * 30, sample_weight=[0.1] * 30)
    assert median.result() == 14.5


@pytest.mark.parametrize("weight", [1e14, 5e15, 1e17, 1e100])
def test_quantiles_of_more_rows_than_floats_can_count(weight):
    median = se.MedianAbsoluteError().update([1, 2], [0, 0], sample_weight=[weight] * 2)
    assert (median.result(), median.interval()) == (1.5, (1, 2))
    median.update(3, 0, sample_weight=weight)
    assert (median.result(), median.interval()) == (2, (2, 2))


def test_quantile_interval_is_the_distribution_free_one(random):
    errors = random.exponential(size=200)
    expected = stats.quantile_test(errors, p=0.8).confidence_interval(0.9)
    assert se.ErrorQuantile(0.8).update(errors, np.zeros(200)).interval(0.9) == tuple(expected)
    assert se.MedianAbsoluteError().update([1, 2], [0, 0]).interval() == (0, math.inf)


@pytest.mark.parametrize(
    ("metric", "change"),
    [
        (se.MaxError(), lambda state: state.update(values=np.array([np.inf]))),
        (se.MaxError(), lambda state: state.update(values=np.array([1.0, 1.0]))),
        (se.MedianAbsoluteError(), lambda state: state["columns"][0].update(low=np.array([1.0]))),
        (se.CalibrationError(), lambda state: state["values"].pop()),
        (se.CalibrationError(), lambda state: state["values"].reverse()),
    ],
)
def test_inconsistent_states_are_refused(metric, change):
    tree = container.decode(metric.fresh().update(1, 0.25).to_bytes())
    change(tree["states"][-1])
    with pytest.raises(se.FormatError):
        se.from_bytes(container.encode(tree))
