"""How often WithInterval covers the population's value, and how close the quantiles come."""

import argparse
import warnings

import numpy as np
from scipy.special import expit

import streameval as se
from benchmarks.harness import report

ROWS = 2_000
TARGET = (0.93, 0.97)


def classifier(prior, separation):
    """Calibrated probabilities, from normal scores whose means are `separation` apart."""

    def draw(random, n):
        truth = (random.random(n) < prior).astype(int)
        evidence = separation * random.normal(separation * (truth - 0.5))
        return truth, expit(np.log(prior / (1 - prior)) + evidence)

    return draw


def star_ratings(random, n):
    truth = random.choice([1, 2, 3, 4, 5], n, p=[0.05, 0.05, 0.1, 0.25, 0.55])
    return truth, np.clip(np.round(truth + random.normal(0, 0.8, n)), 1, 5)


def normal_errors(random, n):
    prediction = random.normal(100, 10, n)
    return prediction + random.normal(1, 5, n), prediction


def prices(random, n):
    prediction = random.lognormal(0, 0.7, n)
    return prediction * random.lognormal(0, 0.4, n), prediction


COMMON = [se.MAE(), se.RMSE(), se.R2(), se.ExplainedVariance(), se.PearsonCorrelation()]
BINARY = [*COMMON, se.LogLoss(), se.BrierScore()]
REGRESSION = [*COMMON, se.MAPE(), se.MeanError()]
SCENARIOS = {
    "balanced classes": (classifier(0.5, 1.5), BINARY),
    "5% positives": (classifier(0.05, 1.5), BINARY),
    "5% positives, well separated": (classifier(0.05, 4), BINARY),
    "star ratings": (star_ratings, REGRESSION),
    "normal errors": (normal_errors, REGRESSION),
    "lognormal prices": (prices, REGRESSION),
}


def coverage(draw, metrics, trials, seed=0):
    """Return, for each metric, the share of samples whose interval holds the value of them all.

    That pooled value is off the population's by 1 / sqrt(trials) of a standard error.
    """
    random = np.random.default_rng(seed)
    suite = se.Suite({type(metric).__name__: se.WithInterval(metric) for metric in metrics})
    pooled, intervals = suite.fresh(), {name: [] for name in suite}
    for _ in range(trials):
        pooled.merge(suite.reset().update(*draw(random, ROWS)))
        for name, found in intervals.items():
            found.append(suite[name].interval(0.95))
    return {
        name: np.mean([low <= value <= high for low, high in intervals[name]])
        for name, value in pooled.result().items()
    }


def quantile_errors(n=2_000_000):
    random = np.random.default_rng(0)
    for name, errors in {
        "normal": random.normal(0, 1, n),
        "uniform on (0.5, 1)": random.uniform(0.5, 1, n),
        "Cauchy": random.standard_cauchy(n),
        "spread over 30 powers of ten": 10 ** random.uniform(-15, 15, n),
    }.items():
        shares = [0.01, 0.1, 0.5, 0.9, 0.99, 0.999]
        suite = se.Suite({str(q): se.ErrorQuantile(q) for q in shares}).update(errors, np.zeros(n))
        exact = np.quantile(abs(errors), shares)
        for member, value in zip(suite, exact, strict=True):
            low, high = suite[member].bounds()
            assert low <= value <= high
        worst = abs(np.array(list(suite.result().values())) / exact - 1).max()
        report(f"ErrorQuantile, {name}: worst relative error", 100 * worst, "<=", 0.1, "%")


def main(trials=2_000):
    warnings.filterwarnings("ignore", ".* cannot be trusted")
    quantile_errors()
    for scenario, (draw, metrics) in SCENARIOS.items():
        found = coverage(draw, metrics, trials)
        detail = ", ".join(f"{name} {share:.1%}" for name, share in found.items())
        lowest, highest = 100 * min(found.values()), 100 * max(found.values())
        report(f"{scenario}: lowest coverage", lowest, ">=", 100 * TARGET[0], "%", detail)
        report(f"{scenario}: highest coverage", highest, "<=", 100 * TARGET[1], "%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2_000)
    main(parser.parse_args().trials)
