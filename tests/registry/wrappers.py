import numpy as np
from sklearn import metrics

import streameval as se
from tests.registry import Case, rows

MAE = metrics.mean_absolute_error


def with_groups(random, n):
    return {**rows.regression(random, n), "group": random.choice(["de", "fr", "uk"], n)}


def with_times(random, n):
    return {**rows.regression(random, n), "time": random.uniform(0, 7200, n)}


def over_a_year(random, n):
    return {**rows.regression(random, n), "time": random.uniform(1.67e9, 1.7e9, n)}


def with_everything(random, n):
    scored = rows.binary_scores(random, n)
    return {
        "y_true": scored["y_true"],
        "y_pred": random.integers(0, 2, n),
        "y_score": scored["y_pred"],
        "group": random.integers(0, 3, n),
        "time": random.uniform(0, 7200, n),
    }


def mae_of(chosen, y_true, y_pred, sample_weight):
    weight = np.ones(len(y_true))[chosen] if sample_weight is None else sample_weight[chosen]
    return MAE(y_true[chosen], y_pred[chosen], sample_weight=weight) if weight.any() else np.nan


def by_group(y_true, y_pred, group, sample_weight):
    return {key: mae_of(group == key, y_true, y_pred, sample_weight) for key in sorted(set(group))}


def last_hour(y_true, y_pred, time, sample_weight):
    return mae_of(time // 600 > time.max() // 600 - 6, y_true, y_pred, sample_weight)


def both_errors(*columns, **weight):
    return {"mae": MAE(*columns, **weight), "r2": metrics.r2_score(*columns, **weight)}


BINARY = se.Suite([se.F1(), se.ROCAUC(max_bins=8), se.ConfusionMatrix()])

CASES = [
    Case(se.Suite([se.MAE(), se.R2()]), rows.regression, both_errors),
    Case(se.GroupBy(se.MAE()), with_groups, by_group),
    Case(
        se.Rolling(se.MAE(), 9), rows.regression, lambda *c, **w: mae_of(slice(-9, None), *c, **w)
    ),
    Case(se.Rolling(se.Accuracy(), 9), rows.string_labels),
    Case(se.Rolling(se.ROCAUC(), 9), rows.class_probabilities),
    Case(se.Windowed(se.MAE(), "1h", every="10m"), with_times, last_hour),
    Case(se.Windowed(se.MAE(), "1mo", timezone="America/Havana", origin="2020-01-15"), over_a_year),
    Case(se.GroupBy(se.Windowed(BINARY, "20m", every="10m", retain=3)), with_everything),
    Case(se.Windowed(se.GroupBy(BINARY), "10m", retain=2), with_everything),
    Case(
        se.Suite(
            outer=se.GroupBy(se.Rolling(se.F1(), 5)),
            inner=se.Rolling(se.GroupBy(se.ROCAUC()), 12),
            timed=se.Windowed(se.MCC(), "1h"),
        ),
        with_everything,
    ),
]
