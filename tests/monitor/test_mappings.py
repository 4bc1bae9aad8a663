"""Rows of {label: score} give in a monitor what they give without one, or are refused."""

import itertools
import math

import numpy as np
import pytest

import streameval as se
from tests.support import assert_close, require

pytestmark = pytest.mark.filterwarnings("ignore::streameval.MetricWarning")


def both_ways(path, metric, rows, *, may_refuse=False):
    """Return the results with and without a monitor, and how many rows it took."""
    plain, taken = metric.fresh(), {}
    with se.Monitor(path, metric) as monitor:
        for key, (truth, scores) in enumerate(rows):
            try:
                monitor.log_predictions(key, y_score=scores, time=0)
            except se.InputError as error:
                if not (may_refuse and "list them in classes=" in error.remedy):
                    raise
            else:
                plain.update(truth, y_score=scores)
                taken[key] = truth
    with se.Monitor(path) as monitor:
        monitor.log_labels(list(taken), list(taken.values()))
        return monitor.result(), plain.result(), len(taken)


PETS = [("cat", {"cat": 0.9, "dog": 0.1}), ("dog", {"cat": 0.2, "dog": 0.8})]
EACH_PET = se.Suite(cat=se.ROCAUC(pos_label="cat"), dog=se.ROCAUC(pos_label="dog"))


def test_each_member_has_its_own_positive_label(path):
    assert both_ways(path, EACH_PET, PETS)[0] == {"cat": 1.0, "dog": 1.0}


def test_logits_count_against_each_other(path):
    rows = [(0, {0: 5, 1: 2}), (1, {0: 1, 1: 3})]
    expected = (math.log1p(math.exp(-3)) + math.log1p(math.exp(-2))) / 2
    assert_close(both_ways(path, se.LogLoss(from_logits=True), rows)[0], expected)


def members(labels):
    first, last, backwards = labels[0], labels[-1], labels[::-1]
    return [
        se.Accuracy(),
        se.ROCAUC(pos_label=first),
        se.ROCAUC(classes=backwards),
        se.F1(threshold=0.4, pos_label=last),
        se.LogLoss(),
        se.LogLoss(from_logits=True, pos_label=last),
        se.BrierScore(classes=labels),
        se.TopKAccuracy(1, classes=backwards),
    ]


@pytest.mark.parametrize("labels", [[0, 1], ["a", "b", "c"]])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_any_pair_of_metrics(tmp_path, labels, is_sparse):
    random, rows = np.random.default_rng(0), []
    for row in range(6):
        scores = list(zip(labels, random.dirichlet([1] * len(labels)).tolist(), strict=True))
        scores = [scores[place] for place in random.permutation(len(labels))]
        rows.append((labels[row % len(labels)], dict(scores[is_sparse and row in (0, 4) :])))
    pairs = itertools.combinations(members(labels), 2)
    for number, (a, b) in enumerate(pairs):
        path, suite = tmp_path / f"{number}.db", se.Suite(a=a, b=b)
        found, expected, taken = both_ways(path, suite, rows, may_refuse=is_sparse)
        assert_close(found, expected)
        assert taken


def test_numbers_and_mappings_mix_where_they_mean_the_same(paths):
    rows = [(1, 0.75), (0, {0: 0.7, 1: 0.3}), (1, {1: 0.6, 0: 0.4}), (0, 0.65)]
    assert_close(*both_ways(paths(), se.Suite([se.LogLoss(), se.ROCAUC()]), rows)[:2])
    assert_close(*both_ways(paths(), se.ROCAUC(), [(0, {}), *rows])[:2])


def test_a_store_of_plain_numbers_refuses_a_mapping_that_needs_more(path):
    with se.Monitor(path, EACH_PET) as monitor:
        monitor.log_predictions("a", y_score=0.9, time=0)
        with pytest.raises(se.InputError, match=r"y_score has scores for \['cat', 'dog'\]"):
            monitor.log_predictions("b", y_score=PETS[1][1], time=0)
        monitor.log_labels("a", "cat")
        assert monitor.health()["matched"] == 1


def test_a_missing_score_skips_its_row(path):
    rows = [*PETS, ("dog", {"dog": math.nan, "cat": 1.0})]
    assert both_ways(path, se.ROCAUC(pos_label="cat", missing="skip"), rows)[:2] == (1.0, 1.0)


@pytest.mark.parametrize(
    ("metric", "rows", "expected"),
    [
        (
            se.Suite([se.ROCAUC(pos_label="cat"), se.F1(threshold=0.85, pos_label="dog")]),
            PETS,
            [0, 1],
        ),
        (
            se.LogLoss(from_logits=True),
            [(0, {0: 5, 1: 5}), (1, {0: 0, 1: math.log(3)})],
            [1 / 4, 1 / 16],
        ),
    ],
)
def test_drift_losses_follow_one_spec(path, metric, rows, expected):
    require("river")
    with se.Monitor(path, metric) as monitor:
        monitor.add_drift_alert()
    both_ways(path, metric, rows)
    with se.Monitor(path)._reading() as store:
        [(*_, stored)] = store.tables.pieces("losses")
    assert_close(np.frombuffer(stored)[1::2].tolist(), expected)


@pytest.mark.parametrize("first", [{0: 0.25, 1: 0.75}, {1: 1.0}, {}, 0.75])
@pytest.mark.parametrize("metric", [se.LogLoss(), se.BrierScore(), se.LogLoss(pos_label=1)])
def test_plain_numbers_and_mappings_follow_any_first_row(path, metric, first):
    rows = [(1, first), (0, 0.3), (1, {1: 0.6, 0: 0.4}), (1, 0.65)]
    found = both_ways(path, metric, rows[:1])[0]
    with se.Monitor(path) as monitor:
        for key, (truth, scores) in enumerate(rows[1:], 1):
            monitor.log_predictions(key, y_score=scores, time=0)
            monitor.log_labels(key, truth)
        rest = metric.fresh().update([0, 1, 1], [0.3, 0.6, 0.65]).result()
        assert_close(monitor.result(), (found + 3 * rest) / 4)


@pytest.mark.parametrize("step", [1, -1])
def test_a_plain_logit_is_the_difference_of_two(path, step):
    with se.Monitor(path, se.LogLoss(from_logits=True)) as monitor:
        for truth, scores in [(0, {0: 5, 1: 2}), (1, 2.0)][::step]:
            monitor.log_predictions(truth, y_score=scores, time=0)
        monitor.log_labels([0, 1], [0, 1])
        expected = se.LogLoss(from_logits=True).update([0, 1], [-3.0, 2.0]).result()
        assert_close(monitor.result(), expected)


@pytest.mark.parametrize("step", [1, -1])
def test_lists_and_mappings_mix(path, step):
    rows = [("b", {"c": 0.3, "b": 0.7}), ("a", [[0.5, 0.25, 0.25]])][::step]
    assert_close(*both_ways(path, se.LogLoss(classes=list("abc")), rows)[:2])


@pytest.mark.parametrize(
    ("metric", "truth", "predicted"),
    [
        (se.LogLoss(), ["a", "b"], [{"a": 1.0}, {"b": 0.4, "c": 0.6}]),
        (se.LogLoss(), [0, 1], [{"0": 0.8, "1": 0.2}, {"0": 0.4, "1": 0.6}]),
        (se.LogLoss(classes=["a", "b"]), [[1, 0], [0, 1]], [[0.8, 0.2], [0.4, 0.6]]),
        (se.LogLoss(soft_labels=True), [0.9, 0.2], [0.8, 0.4]),
        (se.BrierScore(soft_labels=True), [[0.9, 0.1], [0.2, 0.8]], [[0.8, 0.2], [0.4, 0.6]]),
        (se.HammingLoss(multilabel=True, classes=list("abc")), [["a"], []], [["a", "b"], ["c"]]),
        (se.Accuracy(), [b"a", b"b"], [b"a", b"a"]),
    ],
)
def test_a_monitor_takes_the_batches_that_update_does(path, metric, truth, predicted):
    with se.Monitor(path, metric) as monitor:
        monitor.log_predictions([0, 1], predicted, time="2025-01-31 09:30:00 UTC")
        monitor.log_labels([0, 1], truth)
        assert_close(monitor.result(), metric.fresh().update(truth, predicted).result())


@pytest.mark.parametrize(
    ("metric", "truth", "words"),
    [
        (se.ROCAUC(), [1, 0, -1], "ignore_label=-1"),
        (se.BrierScore(pos_label="Spam"), ["spam", "ham", "ham"], "never came"),
    ],
)
def test_a_monitor_voices_the_same_doubts(path, metric, truth, words):
    with se.Monitor(path, metric) as monitor:
        for key, label in enumerate(truth):
            monitor.log_predictions(key, 0.5, time=0)
            monitor.log_labels(key, label)
    with se.Monitor(path) as monitor, pytest.warns(se.MetricWarning, match=words):
        monitor.result()


@pytest.mark.parametrize("score", [1.5, -0.1, math.nan, math.inf])
def test_a_bad_score_in_a_usual_mapping_is_refused(path, score):
    with se.Monitor(path, se.LogLoss()) as monitor:
        monitor.log_predictions("a", {0: 0.5, 1: 0.5})
        with pytest.raises(se.InputError, match="y_pred is"):
            monitor.log_predictions("b", {0: 0.5, 1: score})
