import numpy as np
from sklearn import metrics

import streameval as se
from tests.registry import Case, rows
from tests.registry.sums import counts, mean_of

ALPHAS = [0.1, 0.5, 0.95]


def three_quantiles(random, n):
    found = rows.regression(random, n)
    return {**found, "y_pred": found["y_pred"][:, None] + [-5, 0, 7]}


def two_limits(random, n):
    found = three_quantiles(random, n)
    return {"y_true": found["y_true"].round(), "y_pred": found["y_pred"][:, ::2].round()}


def wape(y, p, sample_weight, multioutput="uniform_average"):
    error, size = (
        metrics.mean_absolute_error(y, each, sample_weight=sample_weight, multioutput="raw_values")
        for each in (p, 0 * p)
    )
    return error / size if multioutput == "raw_values" else np.mean(error / size)


def pinballs(y, quantiles, sample_weight):
    return np.array(
        [
            metrics.mean_pinball_loss(y, column, alpha=alpha, sample_weight=sample_weight)
            for alpha, column in zip(ALPHAS, quantiles.T, strict=True)
        ]
    )


coverage = mean_of(lambda y, limits: np.clip(y, *limits.T) == y)

CASES = [
    Case(se.WAPE(), rows.regression, wape),
    Case(se.WAPE(), rows.three_outputs, wape),
    Case(
        se.WithInterval(se.WAPE(multioutput="raw_values")),
        rows.three_outputs,
        lambda y, p, **w: wape(y, p, **w, multioutput="raw_values"),
    ),
    Case(se.Rolling(se.WAPE(), 3), counts),
    Case(se.PinballLoss(alpha=ALPHAS, multioutput="raw_values"), three_quantiles, pinballs),
    Case(
        se.WithInterval(se.PinballLoss(alpha=ALPHAS)),
        three_quantiles,
        lambda *columns, **w: pinballs(*columns, **w).mean(),
    ),
    Case(se.IntervalCoverage(), two_limits, coverage),
    Case(
        se.Rolling(se.Suite([se.IntervalCoverage(), se.PinballLoss(alpha=[0, 1])]), 9), two_limits
    ),
]
