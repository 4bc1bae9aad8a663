"""One row a call, beside river: every metric that it has, by every way of passing a row.

Each contestant starts empty and ends with a result, so learning a lane and emptying it both count.
"""

import math
import warnings
from functools import partial

import numpy as np
import river.metrics
import river.utils
from river import datasets, evaluate, linear_model, preprocessing

import streameval as se
from benchmarks.everyday import OPTIONS, columns_of, loop, ratio, timed, updating
from benchmarks.harness import race, spread, within
from benchmarks.peers import WITH_RIVER
from streameval.integrations.river import as_river
from tests.registry import rows
from tests.registry.styles import calls

ROWS, READ_ROWS, WINDOW = 30_000, 10_000, 1000
CASES = [case for case in WITH_RIVER if OPTIONS.k in case[0]]


def styled(columns, peer):
    """Yield the calls in each style that river takes."""
    has_classes = any(column.ndim == 2 for column in columns.values())
    for style in ["mappings"] if has_classes else ["Python scalars", "NumPy scalars"]:
        yield style, calls(columns, style)
    if not has_classes and any(column.dtype.kind == "f" for column in columns.values()):
        yield "float32 scalars", calls(columns, "float32 scalars")
    if not getattr(peer, "requires_labels", True) and not has_classes:
        plain = calls(columns, "Python scalars")
        yield (
            "mappings",
            [c | {"y_pred": {False: 1 - c["y_pred"], True: c["y_pred"]}} for c in plain],
        )
    if getattr(peer, "works_with_weights", False):
        weights = rows.weights(np.random.default_rng(0), len(columns["y_true"]), "integer") + 1.0
        style = "mappings" if has_classes else "Python scalars"
        yield "weights", calls(columns | {"sample_weight": weights}, style)


def beside_river(name, metric, make_peer, sequence, reading):
    statement = f"metric.update({', '.join(sequence[0])})"
    ours, theirs = timed(
        loop(
            metric.fresh, sequence, updating(sequence[0]) + ".result()" * reading, "metric.result()"
        ),
        loop(make_peer, sequence, statement + "; metric.get()" * reading, "metric.get()"),
    )
    return ratio(name, ours, theirs, len(sequence))


def rolling(make_peer):
    if make_peer is river.metrics.ROCAUC:
        return river.metrics.RollingROCAUC(WINDOW)
    return river.utils.Rolling(make_peer(), WINDOW)


def updates():
    found = {}
    for name, case, [make_peer] in CASES:
        for style, sequence in styled(columns_of(case.rows, ROWS), make_peer()):
            found |= beside_river(f"{name}, {style}", case.accumulator, make_peer, sequence, False)
    spread("One row: time over river", found, 1, 2)


def results():
    found = {}
    for name, case, [make_peer] in CASES:
        # river takes from ten microseconds to milliseconds for these.
        is_slow = case.rows is rows.classes_and_clusters or "Mutual" in name or "Geometric" in name
        size = 300 if "AdjustedMutual" in name else 1500 if is_slow else READ_ROWS
        styles = dict(styled(columns_of(case.rows, size), make_peer()))
        for style in styles.keys() - {"NumPy scalars"}:
            found |= beside_river(
                f"{name}, {style}", case.accumulator, make_peer, styles[style], True
            )
        last, peer = se.Rolling(case.accumulator, WINDOW), partial(rolling, make_peer)
        found |= beside_river(f"Rolling {name}", last, peer, next(iter(styles.values())), True)
    spread("One row and a result: time over river", found, 4, 10)


def progressive_validation():
    def scoring(make):
        def run():
            model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
            return evaluate.progressive_val_score(phishing, model, make()).get()

        return run

    phishing, found = list(datasets.Phishing()), {}
    for name in ("Accuracy", "F1", "MCC", "CohenKappa", "ROCAUC", "LogLoss"):
        ours = scoring(lambda name=name: as_river(getattr(se, name)()))
        theirs = scoring(getattr(river.metrics, name))
        assert math.isclose(ours(), theirs(), abs_tol=0.01)  # river keeps ten thresholds
        found |= ratio(name, *race(ours, theirs, seconds=0.7), len(phishing))
    spread("progressive_val_score on Phishing: time over river's own metric", found, None, 1.25)


def groups_and_times():
    random, found = np.random.default_rng(0), {}
    seconds = 1.7e9 + np.sort(random.uniform(0, 7200, ROWS))
    keys = {"50 names": random.integers(0, 50, ROWS).astype(str)}
    keys["1,000 numbers"] = random.integers(0, 1000, ROWS)
    times = {"seconds": seconds, "datetimes": (seconds * 1e6).astype("M8[us]")}
    hourly = partial(se.Windowed, window="1h", every="10m")
    for metric, make in [
        (se.MAE(), rows.regression),
        (se.F1(), rows.binary_labels),
        (se.ROCAUC(), rows.binary_scores),
    ]:
        wrapped = {"plain": (metric, {})}
        wrapped |= {name: (se.GroupBy(metric), {"group": key}) for name, key in keys.items()}
        wrapped |= {name: (hourly(metric), {"time": time}) for name, time in times.items()}
        wrapped["both"] = hourly(se.GroupBy(metric)), {"group": keys["50 names"], "time": seconds}
        runs = []
        for wrapper, extra in wrapped.values():
            sequence = calls(columns_of(make, ROWS) | extra, "Python scalars")
            runs.append(loop(wrapper.fresh, sequence, updating(sequence[0]), "metric.count"))
        plain, *others = timed(*runs)
        for name, taken in zip(list(wrapped)[1:], others, strict=True):
            found |= ratio(f"{metric._signature()} with {name}", taken, plain, ROWS)
    spread("One row with a group, a time or both: time over a plain row", found, None, 10)


class Huber(se.MeanMetric):
    def term(self, y_true, y_pred):
        error = abs(y_true - y_pred)
        return np.where(error < 1, error**2 / 2, error - 0.5)


def own_metric():
    sequence = calls(columns_of(rows.regression, READ_ROWS), "Python scalars")
    ours, term = timed(
        loop(Huber, sequence, updating(sequence[0]), "metric.result()"),
        loop(Huber, sequence, "metric.term(np.array([y_true]), np.array([y_pred]))"),
    )
    work = "One row into a user's MeanMetric"
    within(work, ours / READ_ROWS, "its term alone", term / READ_ROWS, None)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the first rows leave most results undefined
    for part in (updates, results, progressive_validation, groups_and_times, own_metric):
        if part.__name__ in OPTIONS.parts or not OPTIONS.parts:
            part()
