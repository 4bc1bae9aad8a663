import numpy as np
from sklearn import metrics

import streameval as se
from tests.registry import Case, rows

MODELS = ["old", "new"]


def of_two_models(draw, random, n):
    first, second = draw(random, n), draw(random, n)
    return first | {"y_pred": np.rec.fromarrays([first["y_pred"], second["y_pred"]], names=MODELS)}


def two_regressions(random, n):
    return of_two_models(rows.regression, random, n)


def two_labellings(random, n):
    return of_two_models(rows.string_labels, random, n)


def two_scorings(random, n):
    return of_two_models(rows.binary_scores, random, n)


def with_units(random, n):
    return {**rows.binary_scores(random, n), "unit": random.integers(0, 9, n)}


def two_with_units(random, n):
    return {**two_regressions(random, n), "unit": random.choice(["ann", "bo", "cy"], n)}


def for_each(score):
    return lambda y, p, *_, **weight: {model: score(y, p[model], **weight) for model in MODELS}


CASES = [
    Case(se.Compare(se.R2(), MODELS), two_regressions, for_each(metrics.r2_score)),
    Case(se.Compare(se.MCC(), MODELS), two_labellings, for_each(metrics.matthews_corrcoef)),
    Case(se.Compare(se.ROCAUC(), MODELS), two_scorings, for_each(metrics.roc_auc_score)),
    Case(
        se.Compare(se.ByUnit(se.MAE()), MODELS),
        two_with_units,
        for_each(metrics.mean_absolute_error),
    ),
    Case(se.ByUnit(se.Suite([se.ROCAUC(), se.LogLoss(), se.F1(threshold=0.5)])), with_units),
]
