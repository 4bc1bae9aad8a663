"""The parts of the contract that the laws do not reach."""

import copy
import dataclasses
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest

import streameval as se
from streameval.testing import check_accumulator
from tests.support import ROOT


def test_merging_is_pure_outside_the_receiver():
    shards = [se.MAE().update(0, error) for error in (1, 3)]
    assert se.merge(iter(shards)) == shards[0] + shards[1] == sum(shards)
    assert [shard.count for shard in shards] == [1, 1]
    assert se.merge(shards[:1]) is not shards[0]
    assert shards[0].merge(shards[0]).count == 2
    with pytest.raises(se.MergeError, match="at least one"):
        se.merge([])


@pytest.mark.parametrize(
    ("a", "b", "cause"),
    [
        (se.MAE(), se.MSE(), "MAE in one and MSE"),
        (se.Suite(f1=se.F1()), se.Suite(f1=se.F1(average="macro")), "f1.average is 'binary'"),
        (se.Suite(a=se.F1()), se.Suite(b=se.F1()), r"\['a'\] in one and \['b'\]"),
        (se.Windowed(se.MAE(), "1h"), se.Windowed(se.MAE(), "2h"), "window is '1h'"),
        (se.Suite([se.Rolling(se.MAE(), 3)]), se.Suite([se.Rolling(se.MAE(), 3)]), "no order"),
        (se.MAE(), [se.MAE()], r"merge\(\*shards\)"),
    ],
)
def test_a_refused_merge_names_the_difference(a, b, cause):
    with pytest.raises(se.MergeError, match=cause):
        a.merge(b)


def test_one_bad_shard_stops_the_whole_merge():
    total = se.Accuracy()
    with pytest.raises(se.MergeError):
        total.merge(se.Accuracy().update(1, 1), se.Accuracy().update("a", "a"))
    assert total.count == 0


def test_equivalent_parameters_merge():
    a = se.F1(labels=np.array([1.0, 0.0]), zero_division=np.nan, threshold=np.float32(1))
    b = se.F1(labels=[True, 0], zero_division=float("nan"), threshold=1)
    assert (a + b).to_bytes() == b.to_bytes()
    forward, backward = se.Suite([se.MAE(), se.R2()]), se.Suite([se.R2(), se.MAE()])
    assert (
        forward.update([1, 2], [1, 3]).merge(backward.update([0, 4], [0, 1])).result()["mae"] == 1
    )


def test_parameters_are_read_only():
    with pytest.raises(dataclasses.FrozenInstanceError):
        se.F1().threshold = 0.5


def test_repr_shows_the_configuration_and_the_rows():
    suite = se.Suite(f1=se.F1(average="macro", missing="skip")).update([1, None], [1, 1])
    assert repr(suite) == "<Suite(f1=F1(missing='skip', average='macro')): 1 row, 1 skipped>"


def test_copies_are_independent():
    original = se.MAE().update(0, 1)
    for duplicate in (original.copy(), copy.copy(original), copy.deepcopy(original)):
        assert duplicate.update(0, 3) != original
    assert original.result() == 1


def test_an_error_about_the_label_set_leaves_the_state_usable():
    suite = se.Suite([se.F1(), se.Accuracy()]).update([0, 1, 2], [0, 1, 1])
    with pytest.raises(se.InputError, match="at most two labels"):
        suite.result()
    assert suite.update(2, 2)["accuracy"].result() == 0.75


def test_a_suite_takes_configuration_and_not_rows():
    member = se.MAE().update(0, 100)
    assert se.Suite([member]).update(0, 1).result() == {"mae": 1}
    assert member.count == 1


def test_members_are_live_and_read_only():
    suite = se.Suite([se.MAE(), se.MSE()])
    member = suite["mae"]
    suite.update(0.0, 1.0).update(0.0, 3.0)
    assert member == se.MAE().update([0, 0], [1, 3])
    assert member.to_bytes() == se.MAE().merge(member).to_bytes()
    for change in (lambda: member.update(0.0, 1.0), member.reset, lambda: member.merge(se.MAE())):
        with pytest.raises(se.StreamEvalError, match="read-only"):
            change()
    assert (member.copy().update(0, 5).count, suite.count) == (3, 2)


def test_equal_declarations_share_a_state():
    one = se.Suite([se.F1()])
    many = se.Suite([se.F1(), se.MCC(), se.Recall(average="macro"), se.ConfusionMatrix()])
    assert many._layout == one._layout


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ([], "at least one"),
        ([se.F1(), se.F1()], "two members are named 'f1'"),
        ([se.F1], r"write F1\(\)"),
        ([se.F1(), se.MCC(missing="skip")], "missing= must agree"),
        ([se.F1(), se.MCC(ignore_label=0)], "ignore_label= must agree"),
    ],
)
def test_a_bad_suite(members, cause):
    with pytest.raises(se.InputError, match=cause):
        se.Suite(members)


def test_threads_lose_no_row():
    suite, other = (
        se.Suite([se.MAE(), se.Accuracy()]),
        se.Suite([se.MAE(), se.Accuracy()]).update(0, 1),
    )

    def work(_):
        for step in range(6000):
            suite.update(0, 1)
            if step % 100 == 0:
                suite.update(np.zeros(9, int), np.ones(9, int)).merge(other).result()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert (suite.count, suite.result()) == (4 * 6600, {"mae": 1.0, "accuracy": 0.0})


def test_many_labels_take_memory_for_their_cells_only():
    labels = np.arange(100_000) * 7919
    suite = se.Suite([se.F1(average="macro"), se.ConfusionMatrix(), se.AdjustedRandIndex()])
    suite.fresh().update(labels[:9], labels[:9])
    tracemalloc.start()
    result = suite.update(labels, labels).result()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert result["f1"] == result["adjustedrandindex"] == 1.0
    assert len(result["confusionmatrix"].to_dict()) == 100_000
    with pytest.raises(se.StreamEvalError, match="to_dict"):
        np.asarray(result["confusionmatrix"])


def test_a_matrix_prints_its_labels_as_text():
    matrix = se.ConfusionMatrix().update(["a", "\x1b[2J"], ["a", "a"]).result()
    assert str(matrix).splitlines() == [
        r"true \ predicted  \x1b[2J  a",
        r"         \x1b[2J        0  1",
        r"               a        0  1",
    ]


def test_an_undefined_score_warns_unless_told_what_to_give():
    with pytest.warns(se.MetricWarning, match="zero_division="):
        assert se.Precision().update([1, 0], [0, 0]).result() == 0
    assert se.Precision(zero_division=1).update([1, 0], [0, 0]).result() == 1


def test_the_checker_catches_a_broken_law():
    class Drifting(se.ConfusionMetric):
        def formula(self, table):
            calls.append(None)
            return len(calls)

    calls = []
    with pytest.raises(AssertionError, match="any split equals the whole"):
        check_accumulator(Drifting(), [0, 1, 1], [0, 1, 0])


def test_importing_loads_no_optional_package():
    optional = (
        "pandas polars pyarrow torch river sklearn matplotlib jinja2 duckdb dask pyspark "
        "typer rich starlette prometheus_client scipy.special scipy.stats"
    )
    code = f"import sys, streameval; print(*set({optional.split()}) & set(sys.modules))"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, cwd=ROOT
    )
    assert loaded.stdout.split() == []


@pytest.mark.parametrize(
    "metric", [se.MAE(), se.MSE(), se.MAE(ignore_label=3), se.Accuracy()], ids=repr
)
def test_a_result_after_every_row_has_the_bits_of_a_batch(metric):
    random = np.random.default_rng(0)
    values = [0, 1, 3, True] + [0.1, 2.5, 1e-40, 1e-200, 2**60 + 1] * (
        type(metric) is not se.Accuracy
    )
    running, kept = metric.fresh(), []
    for step in range(400):
        row = [values[place] for place in random.integers(0, min(len(values), 2 + step // 50), 2)]
        if step % 97 == 96:
            running.merge(metric.fresh().update(*row))
        elif step == 300:
            running.update(*row, sample_weight=1)
        else:
            running.update(*row)
        kept.append(row)
        assert running.result() == metric.fresh().update(*np.array(kept, float).T).result()
    assert np.isnan(running.reset().result())


@pytest.mark.parametrize("weight", [0, 0.3, 2.0**70])
def test_a_result_after_every_row_that_follows_weighted_ones(weight):
    size = 5000  # too many to wait in a lane
    running = se.MAE().update(np.ones(size), np.zeros(size), sample_weight=np.full(size, weight))
    total = count = size * Fraction(weight)
    for error in [0.1, 7.0, 1e30, 1e300, 0.0, 2.5] * 2:
        total, count = total + Fraction(error), count + 1
        assert running.update(error, 0.0).result() == float(total / count)


def test_notebooks_find_a_table():
    suite = se.Suite([se.ConfusionMatrix(), se.ClassificationReport()]).update("<b>", "<b>")
    for shown in (suite, *suite.result().values()):
        assert "<table" in shown._repr_html_()
        assert "&lt;b&gt;" in shown._repr_html_()


def test_spaces_and_joiners_in_labels_are_not_escaped():
    label = "New\u00a0York \u0645\u06cc\u200c\u0631\u0648\u0645"
    assert label in str(se.ConfusionMatrix().update(label, label).result())
