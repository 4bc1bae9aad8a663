"""Ten million rows in one call, checks included, beside the peers and the cost of reading."""

import time
from functools import partial

import numba
import numpy as np
import polars as pl
import pyarrow as pa
import rapidstats.metrics
import torch
import torchmetrics
from sklearn import metrics

import streameval as se
from benchmarks.harness import faster, race, report, within
from benchmarks.scores import DISTRIBUTIONS

ROWS = 10_000_000
random = np.random.default_rng(0)


@numba.njit
def read_only(a, b, c=None):
    mixed = 0
    for i in range(a.size):
        mixed ^= a[i] ^ b[i] ^ (0 if c is None else c[i])
    return mixed


def floor(*columns):
    """One compiled pass that only reads the columns."""
    words = [column.view(f"i{column.itemsize}") for column in columns]
    return lambda: read_only(*words)


def floor_of_text(*arrays):
    """The same for Arrow arrays of equal size: a pass for each kind of buffer."""
    passes = [
        floor(*(np.frombuffer(buffer, np.int64, buffer.size // 8) for buffer in buffers))
        for buffers in zip(*(array.buffers()[1:] for array in arrays), strict=True)
    ]
    return lambda: [read() for read in passes]


def ours(metric, *columns, **named):
    return lambda: metric.fresh().update(*columns, **named).result()


def agree(got, expected, tolerance=1e-12):
    got = list(got.values()) if isinstance(got, dict) else got
    np.testing.assert_allclose(np.asarray(got), expected, rtol=tolerance)


def once(run):
    """For peers that take seconds: one timed call, and its answer."""
    start = time.perf_counter()
    answer = run()
    return time.perf_counter() - start, answer


def weighted(work, metric, *columns):
    weight = random.random(ROWS)
    heavy, plain, reading = race(
        ours(metric, *columns, sample_weight=weight),
        ours(metric, *columns),
        floor(*columns, weight),
    )
    within(f"{work}, weighted", heavy, "unweighted", plain, 2, reading)


def regression():
    y = random.normal(size=ROWS)
    p = y + random.normal(size=ROWS)
    suite = se.Suite([se.MAE(), se.MSE(), se.RMSE(), se.R2()])
    frame, error = pl.DataFrame({"y": y, "p": p}), pl.col("y") - pl.col("p")

    def with_polars():
        mse = (error**2).mean()
        r2 = 1 - mse / pl.col("y").var(ddof=0)
        return (
            frame.lazy()
            .select(mae=error.abs().mean(), mse=mse, rmse=mse.sqrt(), r2=r2)
            .collect()
            .row(0)
        )

    def with_scikit_learn():
        mse = metrics.mean_squared_error(y, p)
        return metrics.mean_absolute_error(y, p), mse, mse**0.5, metrics.r2_score(y, p)

    agree(ours(suite, y, p)(), with_scikit_learn())
    agree(ours(suite, y, p)(), with_polars(), 1e-9)
    mse, reading, four, polars, scikit = race(
        ours(se.MSE(), y, p), floor(y, p), ours(suite, y, p), with_polars, with_scikit_learn
    )
    within("MSE", mse, "the floor", reading, 2)
    faster("MAE, MSE, RMSE, R²", four, "scikit-learn", scikit, 4, reading)
    faster("MAE, MSE, RMSE, R²", four, "Polars", polars, 1.5, reading)
    mse, polars = race(ours(se.MSE(), y, p), frame.lazy().select((error**2).mean()).collect)
    faster("MSE", mse, "Polars", polars, None)
    agree(ours(se.Mean(), p)(), p.mean(), 1e-9)
    mean, numpy = race(ours(se.Mean(), p), p.mean)
    faster("Mean of one column", mean, "NumPy", numpy, None)
    weighted("MSE", se.MSE(), y, p)
    weighted("MAE, MSE, RMSE, R²", suite, y, p)


def classification():
    y = random.integers(0, 10, ROWS)
    p = np.where(random.random(ROWS) < 0.8, y, random.integers(0, 10, ROWS))
    matrix = ours(se.ConfusionMatrix(), y, p)

    def with_torchmetrics():
        peer = torchmetrics.classification.MulticlassConfusionMatrix(10, validate_args=False)
        peer.update(torch.from_numpy(p), torch.from_numpy(y))
        return peer.compute()

    scikit, counts = once(lambda: metrics.confusion_matrix(y, p))
    agree(matrix(), counts)
    agree(matrix(), with_torchmetrics())
    table, reading, bincount, peer = race(
        matrix, floor(y, p), lambda: np.bincount(y * 10 + p), with_torchmetrics
    )
    within("Confusion matrix", table, "the floor", reading, 2)
    faster("Confusion matrix", table, "np.bincount", bincount, 2)
    faster("Confusion matrix", table, "scikit-learn", scikit, 40)
    faster("Confusion matrix", table, "torchmetrics", peer, 5)
    weighted("Confusion matrix", se.ConfusionMatrix(), y, p)

    names = np.array([f"class {number}" for number in range(10)])
    text = names[y], names[p]
    scikit, counts = once(lambda: metrics.confusion_matrix(*text))
    arrow = [pa.array(names).take(codes) for codes in (y, p)]
    polars = [pl.Series(column) for column in arrow]
    views = [column.to_arrow(compat_level=pl.CompatLevel.newest()) for column in polars]
    for library, columns, memory in [("Arrow", arrow, arrow), ("Polars", polars, views)]:
        strings = ours(se.ConfusionMatrix(), *columns)
        agree(strings(), counts)
        taken, least = race(strings, floor_of_text(*memory))
        faster(f"Confusion matrix, {library} strings", taken, "scikit-learn", scikit, 50, least)
    # Past twelve bytes, Polars keeps a string apart from its view.
    long = ours(se.ConfusionMatrix(), *(column + " of the ten" for column in polars))
    agree(long(), counts)
    within("Confusion matrix, Polars strings of 18 bytes", *race(long), "those of 7", taken, None)

    averaged = {
        f"{m.__name__} {a}": m(average=a)
        for m in (se.Precision, se.Recall, se.F1)
        for a in ("micro", "macro", "weighted")
    }
    twelve = se.Suite(averaged, accuracy=se.Accuracy(), mcc=se.MCC(), matrix=se.ConfusionMatrix())
    many, one = race(ours(twelve, y, p), ours(se.F1(average="macro"), y, p))
    within("Twelve classification metrics", many, "one", one, 1.1, reading)

    scikit, expected = once(lambda: metrics.adjusted_rand_score(y, p))
    agree(ours(se.AdjustedRandIndex(), y, p)(), expected)
    faster("ARI", *race(ours(se.AdjustedRandIndex(), y, p)), "scikit-learn", scikit, 100, reading)


def ranking():
    y, s = DISTRIBUTIONS["balanced"](random, ROWS)
    order = np.argsort(s)
    scikit, expected = once(lambda: metrics.roc_auc_score(y, s))
    agree(ours(se.ROCAUC(), y, s)(), expected, 1e-6)
    variants = {
        "ROC-AUC": (y, s),
        "ROC-AUC, float32": (y, s.astype(np.float32)),
        "ROC-AUC, saturated": DISTRIBUTIONS["saturated at both ends"](random, ROWS),
        "ROC-AUC, sorted": (y[order], s[order]),
    }
    times = race(*(ours(se.ROCAUC(), *columns) for columns in variants.values()))
    faster("ROC-AUC", times[0], "scikit-learn", scikit, 60)
    for work, columns in variants.items():
        area, exact = ours(se.ROCAUC(), *columns), partial(rapidstats.metrics.roc_auc, *columns)
        agree(area(), exact(), 1e-6)
        taken, peer, reading = race(area, exact, floor(*columns))
        faster(work, taken, "rapidstats", peer, 20, reading)
    unbinned = ours(se.ROCAUC(max_bins=None), y, s)
    agree(unbinned(), expected)
    taken, peer = race(unbinned, partial(rapidstats.metrics.roc_auc, y, s))
    faster("ROC-AUC, exact", taken, "scikit-learn", scikit, None)
    faster("ROC-AUC, exact", taken, "rapidstats", peer, None)
    within("ROC-AUC, slowest of those", max(times), "the plain one", times[0], 2)
    weighted("ROC-AUC", se.ROCAUC(), y, s)

    errors, widths = [], []
    for draw in DISTRIBUTIONS.values():
        y, s = draw(random, ROWS)
        area, exact = se.ROCAUC().update(y, s), rapidstats.metrics.roc_auc(y, s)
        low, high = area.bounds()
        assert low <= exact <= high
        errors.append(abs(area.result() - exact))
        widths.append(high - low)
    for what, values, target in [("error", errors, 1e-6), ("width of the bounds", widths, 5e-4)]:
        worst = list(DISTRIBUTIONS)[np.argmax(values)]
        report(
            f"ROC-AUC, eight kinds of scores: largest {what}", max(values), "<=", target, "", worst
        )


def main():
    torch.set_num_threads(1)
    regression()
    classification()
    ranking()


if __name__ == "__main__":
    main()
