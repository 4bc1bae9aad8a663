"""ROC-AUC and average precision with 90% of the scores in a thin band, read once and refined.

python -m benchmarks.refine
"""

import warnings

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

import streameval as se
from benchmarks.harness import report

ROWS = 1_000_000


class Log:
    def __init__(self, width, positives):
        random = np.random.default_rng(0)
        self.y = random.random(ROWS) < positives
        band = 0.3 + width * np.tanh(random.normal(1.5 * self.y) / 2)
        self.s = np.where(random.random(ROWS) < 0.9, band, random.random(ROWS))
        self.readings = 0

    def __iter__(self):
        self.readings += 1
        yield {"y": self.y, "s": self.s}


def main():
    warnings.simplefilter("ignore", se.MetricWarning)
    for width, positives in [(1e-5, 0.5), (1e-5, 0.001), (1e-12, 0.5), (1e-12, 0.001)]:
        for metric, score in [
            (se.ROCAUC(), roc_auc_score),
            (se.AveragePrecision(), average_precision_score),
        ]:
            log = Log(width, positives)
            found = se.evaluate(log, metric, y_true="y", y_score="s", refine=True)
            exact, (low, high) = score(log.y, log.s), found.bounds()
            errors = [abs(value - exact) for value in (metric.score(log.y, log.s), found.result())]
            work = f"{type(metric).__name__} refined, band {width:g}, {positives:.1%} positive"
            detail = f"{log.readings} readings; error from {errors[0]:.2g} to {errors[1]:.2g}"
            report(f"{work}: bounds apart", high - low, "<=", 1e-3, "", detail)


if __name__ == "__main__":
    main()
