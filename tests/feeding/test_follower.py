"""A result after every row has the bits of a result from the states."""

import pickle
import warnings
import zlib

import numpy as np
import pytest

import streameval as se
from streameval.feeding.follower import lost
from tests.registry import all_cases, rows
from tests.registry.styles import calls


def seen(metric):
    """Return a result to the last bit, with its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            found = metric.result()
        except se.StreamEvalError as error:
            found = str(error)
    with np.printoptions(floatmode="unique", threshold=10**6):
        return repr(found), [str(warning.message) for warning in caught]


def assert_follows(template, sequence):
    """Return how many results a follower gave."""
    metric, followed = template.fresh(), 0
    plain = template.fresh()
    for call in sequence:
        with warnings.catch_warnings(action="ignore"):
            metric.update(**call)
            plain.update(**call)
        follower = metric._store.follow
        assert seen(metric) == seen(plain._holding(plain._snapshot())), call
        followed += follower is not lost and follower is metric._store.follow
    assert metric == plain
    return followed


@pytest.mark.parametrize("case", all_cases(), ids=str)
def test_a_result_after_every_row(case):
    random = np.random.default_rng(zlib.crc32(str(case).encode()))
    templates = [case.accumulator]
    if not any(window in str(case) for window in ("Rolling", "Windowed")):
        templates.append(se.Rolling(case.accumulator, 12))
    for template in templates:
        kind = random.choice(np.array(case.weights, object))
        columns = case.rows(random, 40) | {"sample_weight": kind and rows.weights(random, 40, kind)}
        assert_follows(template, calls(columns, "Python scalars"))


def many_labels(random, n):
    return {"y_true": random.permutation(np.arange(n) % 10), "y_pred": random.integers(0, 11, n)}


EVERYDAY = [
    *((metric, rows.regression) for metric in (se.MAE(), se.RMSE(), se.R2(), se.SMAPE())),
    *((metric, rows.binary_labels) for metric in (se.F1(), se.MCC(), se.CohenKappa())),
    *((metric, rows.binary_scores) for metric in (se.LogLoss(), se.ROCAUC(), se.F1(threshold=0.4))),
    *((metric, rows.class_probabilities) for metric in (se.LogLoss(), se.Accuracy())),
    *((se.FBeta(0.3, average=how), many_labels) for how in ("macro", "micro", "weighted")),
    *((metric, many_labels) for metric in (se.BalancedAccuracy(), se.CohenKappa(), se.MCC())),
    (se.Specificity(average="macro"), rows.string_labels),
    *(
        (se.Precision(average=how, zero_division=fill), rows.string_labels)
        for how in ("macro", "weighted")
        for fill in ("warn", 1, np.nan)
    ),
    (se.Suite([se.MAE(), se.R2()]), rows.regression),
]


@pytest.mark.parametrize(("metric", "make"), EVERYDAY, ids=lambda m: getattr(m, "__name__", str(m)))
@pytest.mark.parametrize("size", [None, 120])
def test_everyday_metrics_are_followed(metric, make, size):
    sequence = calls(make(np.random.default_rng(1), 300), "mappings")
    assert assert_follows(se.Rolling(metric, size) if size else metric, sequence) > 150


@pytest.mark.parametrize("kind", [se.ROCAUC, se.AveragePrecision])
@pytest.mark.parametrize("options", [{"from_logits": True}, {"average": "micro"}], ids=str)
def test_a_ranking_of_logits_or_of_pooled_scores_is_right_after_every_row(kind, options):
    sequence = calls(rows.binary_scores(np.random.default_rng(2), 130), "Python scalars")
    assert_follows(kind(**options), sequence)
    assert_follows(se.Rolling(kind(**options), 50), sequence)


def test_values_of_any_size_are_followed_or_left_to_the_states():
    values = [1.0] * 9 + [1e-300, 2.0, 1e150, 3.0, 5e-324, -0.0, 2.0**52] + [0.1] * 80
    for metric in (se.MAE(), se.R2(), se.Rolling(se.MSE(), 3)):
        assert_follows(metric, [{"y_true": value, "y_pred": 0.0} for value in values])


def test_whatever_changes_or_reads_the_states_meets_every_row():
    metric = se.MAE()
    for step in range(1, 61):
        assert metric.update(1.0, 0.0).result() == 1
        if step % 10 == 0:
            assert pickle.loads(pickle.dumps(metric)).count == step
    assert metric.merge(se.MAE().update([3.0] * 60, [0.0] * 60)).result() == 2
    for _ in range(9):
        metric.update(2.0, 0.0).result()
    assert metric.reset().update(5.0, 0.0).result() == 5


class RescaledMCC(se.MCC):
    def formula(self, table):
        return (super().formula(table) + 1) / 2


def test_a_subclass_is_followed_by_its_own_formula():
    sequence = calls(rows.binary_labels(np.random.default_rng(0), 40), "Python scalars")
    assert assert_follows(RescaledMCC(), sequence) > 10
