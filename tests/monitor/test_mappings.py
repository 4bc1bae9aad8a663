"""Rows of {label: score} give in a monitor what they give without one, or are refused."""

import itertools
import math
import sqlite3
from contextlib import closing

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


def test_numbers_and_mappings_mix_where_they_mean_the_same(tmp_path):
    rows = [(1, 0.75), (0, {0: 0.7, 1: 0.3}), (1, {1: 0.6, 0: 0.4}), (0, 0.65)]
    assert_close(*both_ways(tmp_path / "a.db", se.Suite([se.LogLoss(), se.ROCAUC()]), rows)[:2])
    assert_close(*both_ways(tmp_path / "b.db", se.ROCAUC(), [(0, {}), *rows])[:2])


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
    with closing(sqlite3.connect(path)) as connection:
        ((stored,),) = connection.execute("SELECT losses FROM losses")
    assert_close(np.frombuffer(stored)[1::2].tolist(), expected)
