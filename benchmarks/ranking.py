"""The error of average precision, the memory of 1,000 classes, and the speed of top-k."""

import time
import tracemalloc

import numpy as np
from scipy.special import expit, softmax
from sklearn.metrics import average_precision_score, top_k_accuracy_score

import streameval as se
from benchmarks.harness import faster, race, report

ROWS = 1_000_000
CLASSES = 1_000


def score_shapes(random, truth):
    logits = random.normal(2.0 * truth - 1)
    yield "probabilities", expit(logits)
    yield "overconfident float32", expit(8 * logits).astype(np.float32)
    yield "logits", logits
    yield "heavy tails", logits + random.standard_cauchy(ROWS) / 10
    yield "uninformative", random.random(ROWS)


def average_precision_error(random):
    for positive_share in (0.5, 0.05, 0.001):
        truth = random.random(ROWS) < positive_share
        for shape, scores in score_shapes(random, truth):
            metric = se.AveragePrecision().update(truth, scores)
            exact, (low, high) = average_precision_score(truth, scores), metric.bounds()
            assert low - 1e-12 <= exact <= high + 1e-12
            work = f"average precision, {positive_share:.1%} positive, {shape}: error"
            detail = f"bounds {high - low:.1e} apart"
            report(work, abs(metric.result() - exact), "<=", 1e-4, "", detail)


def memory_of_many_classes(random):
    for weight in (None, np.full(500, 0.5)):
        suite = se.Suite(auc=se.ROCAUC(), ap=se.AveragePrecision())
        suite.fresh().update([0, 1, 2], np.eye(3)).result()  # compiling is not the state's memory
        tracemalloc.start()
        for _ in range(40):
            truth = random.integers(0, CLASSES, 500)
            logits = random.standard_normal((500, CLASSES), np.float32)
            logits[np.arange(500), truth] += 3
            suite.update(truth, softmax(logits, axis=1), sample_weight=weight)
        assert 0.9 < suite["auc"].result() < 1
        held, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        work = f"ROCAUC and AveragePrecision of {CLASSES:,} classes"
        work += ": peak memory" if weight is None else ", weighted: peak memory"
        report(work, peak / 1e6, "<=", 200, " MB", f"with the batches; {held / 1e6:.0f} MB held")


def top_k_speed(random):
    truth = random.integers(0, CLASSES, 256)
    logits = random.standard_normal((256, CLASSES), np.float32)
    logits[np.arange(256), truth] += 3
    metric = se.TopKAccuracy(k=5)

    def theirs():
        return top_k_accuracy_score(truth, logits, k=5, labels=np.arange(CLASSES))

    ours, peer = race(lambda: metric.update(truth, logits), theirs, clock=time.process_time)
    assert abs(metric.result() - theirs()) < 1e-12
    faster("top-5 accuracy of 256 × 1,000 logits", ours, "scikit-learn", peer, 10)


def main():
    random = np.random.default_rng(0)
    top_k_speed(random)
    average_precision_error(random)
    memory_of_many_classes(random)


if __name__ == "__main__":
    main()
