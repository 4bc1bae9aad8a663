from functools import partial

import numpy as np
from scipy import special
from sklearn import metrics
from sklearn.calibration import calibration_curve

import streameval as se
from tests.registry import Case, rows
from tests.registry.core import repeated

WHOLE = (None, "integer")
CLASSES = ["dog", "ant", "cat", "bee"]


def positive_values(random, n):
    truth = random.lognormal(1, 1, n)
    return {"y_true": truth, "y_pred": truth * random.lognormal(0, 0.3, n)}


def positive_outputs(random, n):
    return {name: v.reshape(n, 3) for name, v in positive_values(random, 3 * n).items()}


def counts(random, n):
    rate = random.lognormal(0, 1, n)
    return {"y_true": random.poisson(rate), "y_pred": rate}


def losses(random, n):
    return {"y_true": random.exponential(1, n)}


def binary_logits(random, n):
    return {**rows.binary_labels(random, n), "y_pred": random.normal(0, 2, n)}


def class_logits(random, n):
    return {**rows.integer_labels(random, n), "y_pred": random.normal(0, 2, (n, 4))}


def named_probabilities(random, n):
    found = rows.class_probabilities(random, n)
    return {**found, "y_true": np.array(CLASSES)[found["y_true"]]}


def mean_of(term):
    return lambda *columns, sample_weight: np.average(term(*columns), 0, sample_weight).mean()


def pearson(y, p, sample_weight):
    covariance = np.cov(y, p, aweights=sample_weight)
    return covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])


def adjusted_r2(y, p, **options):
    return 1 - (1 - metrics.r2_score(y, p, **options)) * (len(y) - 1) / (len(y) - 4)


def max_error(y, p, sample_weight):
    kept = slice(None) if sample_weight is None else sample_weight > 0
    return metrics.max_error(y[kept], p[kept])


def calibration_error(y, p, sample_weight, n_bins=15, order=1):
    if p.ndim == 2:
        y, p = p.argmax(1) == y, p.max(1)
    weight = np.ones(len(y)) if sample_weight is None else sample_weight
    bins = np.digitize(p, np.linspace(0, 1, n_bins + 1)[1:-1], right=True)
    chosen = [bins == b for b in np.unique(bins[weight > 0])]
    gaps = np.array([abs(np.average(y[c] - p[c], weights=weight[c])) for c in chosen])
    if order == "max":
        return gaps.max()
    return np.average(gaps**order, weights=[weight[c].sum() for c in chosen]) ** (1 / order)


def regression_cases():
    for metric, score in [
        (se.ExplainedVariance, metrics.explained_variance_score),
        (se.MAPE, metrics.mean_absolute_percentage_error),
        (se.MSLE, metrics.mean_squared_log_error),
        (se.RMSLE, metrics.root_mean_squared_log_error),
        (se.MedianAbsoluteError, metrics.median_absolute_error),
        (partial(se.PinballLoss, alpha=0.9), partial(metrics.mean_pinball_loss, alpha=0.9)),
        (partial(se.AdjustedR2, n_features=3), adjusted_r2),
    ]:
        yield Case(metric(), positive_values, score)
        how = {"multioutput": "raw_values" if metric is not se.MAPE else [1, 0, 2.5]}
        yield Case(metric(**how), positive_outputs, partial(score, **how))
    for power in (-1, 0, 1, 1.5, 2, 3):
        reference = partial(metrics.mean_tweedie_deviance, power=power)
        yield Case(
            se.TweedieDeviance(power=power), counts if power < 2 else positive_values, reference
        )


def probability_cases():
    for metric, score in [
        (se.LogLoss, metrics.log_loss),
        (se.BrierScore, metrics.brier_score_loss),
        (se.CalibrationError, calibration_error),
    ]:
        yield from readings(metric, score)


def readings(metric, score):
    yield Case(metric(), rows.binary_scores, score)
    yield Case(metric(), rows.class_probabilities, score)
    yield Case(
        metric(from_logits=True), binary_logits, lambda y, z, **w: score(y, special.expit(z), **w)
    )
    yield Case(
        metric(from_logits=True),
        class_logits,
        lambda y, z, **w: score(y, special.softmax(z, 1), **w),
    )
    yield Case(
        metric(from_logits=True, pos_label=2),
        class_logits,
        lambda y, z, **w: score(y == 2, special.softmax(z, 1)[:, 2], **w),
        tolerance=1e-10,  # the reference loses digits in 1 - p
    )
    yield Case(
        metric(classes=CLASSES),
        named_probabilities,
        lambda y, p, **w: score(np.array([CLASSES.index(label) for label in y]), p, **w),
    )


CASES = [
    *regression_cases(),
    *probability_cases(),
    Case(se.Mean(), losses, mean_of(lambda y: y)),
    Case(se.MeanError(), rows.regression, mean_of(lambda y, p: p - y)),
    Case(se.SMAPE(), rows.three_outputs, mean_of(lambda y, p: 2 * abs(y - p) / (abs(y) + abs(p)))),
    Case(se.PearsonCorrelation(), rows.regression, pearson),
    Case(
        se.ExplainedVariance(multioutput="variance_weighted"),
        rows.three_outputs,
        partial(metrics.explained_variance_score, multioutput="variance_weighted"),
    ),
    Case(se.MaxError(), rows.regression, max_error),
    Case(se.MaxError(multioutput="raw_values"), rows.three_outputs),
    Case(se.Rolling(se.Suite([se.MaxError(), se.MedianAbsoluteError()]), 9), rows.regression),
    Case(
        se.ErrorQuantile(0.9),
        rows.regression,
        repeated(lambda y, p: np.quantile(abs(y - p), 0.9)),
        weights=WHOLE,
    ),
    Case(se.ErrorQuantile(0.3, max_bins=6), rows.regression),
    Case(
        se.LogLoss(normalize=False), rows.binary_scores, partial(metrics.log_loss, normalize=False)
    ),
    Case(
        se.BrierScore(scale_by_half=True),
        rows.class_probabilities,
        partial(metrics.brier_score_loss, scale_by_half=True),
    ),
    Case(se.CalibrationError(norm="l2"), rows.binary_scores, partial(calibration_error, order=2)),
    Case(
        se.CalibrationError(norm="max", n_bins=10),
        rows.binary_scores,
        partial(calibration_error, order="max", n_bins=10),
    ),
    Case(se.CalibrationCurve(), rows.binary_scores, repeated(calibration_curve), weights=WHOLE),
    Case(se.Rolling(se.CalibrationCurve(), 9), rows.class_probabilities),
    Case(se.WithInterval(se.MAE()), rows.three_outputs, metrics.mean_absolute_error),
    Case(se.WithInterval(se.R2()), rows.regression, metrics.r2_score),
    Case(se.WithInterval(se.PearsonCorrelation(multioutput="raw_values")), rows.three_outputs),
    Case(se.WithInterval(se.LogLoss()), rows.class_probabilities, metrics.log_loss),
]
