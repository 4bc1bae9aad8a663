"""What `update` means by its arguments, and what it refuses."""

import math

import numpy as np
import pytest

import streameval as se
from streameval.inputs.arguments import CHUNK_ROWS

BOTH = se.Suite([se.F1(), se.ROCAUC()])


@pytest.mark.parametrize(
    ("metric", "arguments", "keywords", "cause"),
    [
        (se.MAE(), ([1, 2, 3], [1, 2]), {}, r"shape \(3,\) and y_pred has \(2,\)"),
        (se.MAE(), ([1, 2], 1), {}, "shape"),
        (se.MAE(), (1, [1, 2]), {}, "shape"),
        (se.MAE(), ([[1, 2]], [1]), {}, "2 column.* and y_pred has 1"),
        (se.MAE(), ([1, 2],), {}, "y_pred is required"),
        (se.MAE(), ([1, None], [1, 2]), {}, "y_true is missing at row 1"),
        (se.MAE(), ([1, 2], [1, math.inf]), {}, "y_pred is inf at row 1"),
        (se.MAE(), ([[1, 2]], [[1, -math.inf]]), {}, "y_pred is -inf at row 0"),
        (se.MAE(), (["1.5"], [1]), {}, "expected numbers, not strings"),
        (se.MAE(), ([1j], [1]), {}, "complex"),
        (se.MAE(), ([[1, 2], [3]], [1, 2]), {}, "different lengths"),
        (se.MAE(), (iter([1]), [1]), {}, "y_true is a list_iterator; pass a list"),
        (se.MAE(), ([1, 2], {1, 2}), {}, "y_pred is a set; pass a list"),
        (se.MAE(), ([10**400], [1]), {}, "too large"),
        (
            se.MAE(),
            ([1, 2], [1, 2]),
            {"sample_weight": [1, -1]},
            "row 1: weights cannot be negative",
        ),
        (se.MAE(), ([1], [1]), {"sample_weight": [math.inf]}, "finite"),
        (se.MAE(), ([1], [1]), {"sample_weight": [1e200]}, "limit"),
        (se.MAE(), ([1, 2], [1, 2]), {"sample_weight": 2}, "shape"),
        (se.MAE(), (1, 1), {"group": "a"}, "nothing here reads group="),
        (se.MAE(), (1, 1), {"time": 0}, "nothing here reads time="),
        (se.MAE(), (1, 1), {"X": [[1]]}, "nothing here reads X="),
        (se.GroupBy(se.MAE()), ([1], [1]), {}, "group= is required"),
        (se.Windowed(se.MAE(missing="skip"), "1h"), (1, 1), {}, "time= is required"),
        (se.F1(), (1,), {"labels": 1}, "no argument labels="),
        (se.GroupBy(se.Silhouette(ignore_label=-1)), ([1], [0]), {"group": 1}, "filter the rows"),
        (se.MAE(), (1, 1), {"weights": 1}, "no argument weights="),
        (se.F1(), ([1], [1]), {"y_score": [0.9]}, "nothing here reads y_score"),
        (se.F1(), ([1],), {"y_score": [0.9]}, "threshold="),
        (se.F1(), ([1, 0], [1, 0.3]), {}, "0.3 at row 1.*threshold="),
        (se.F1(), ([1, "a"], [1, 1]), {}, "mixes numbers and strings"),
        (se.F1(), ([1j], [1j]), {}, "expected numbers or strings"),
        (se.F1(), ([2.0**60], [1]), {}, "rounded"),
        (se.F1(missing="skip"), ([2.0**60, None], [1, 1]), {}, "rounded"),
        (se.F1(), ([2**63], [1]), {}, "64 signed bits"),
        (se.F1(), ([0], [[0.2, math.inf]]), {}, "finite"),
        (se.F1(classes=["a", "b"]), (["a"], [[1, 2, 3]]), {}, "3 column.*names 2"),
        (se.F1(classes=["a", "b"]), ("a", {"c": 1.0}), {}, "score for 'c'"),
        (se.F1(ignore_label="pad"), ([1], [1]), {}, "ignore_label='pad' cannot occur"),
        (se.ROCAUC(pos_label="1"), ([1], [0.5]), {}, "pos_label='1' cannot occur"),
        (se.ROCAUC(), ([1], [-math.inf]), {}, "finite"),
        (se.RandIndex(), ([1], [1]), {"sample_weight": [0.5]}, "integer weights"),
        (BOTH, ([0, 1], [0, 1]), {}, "both labels and scores"),
        (BOTH, ([0, 1],), {"y_score": [0.1, 0.9]}, "both labels and scores"),
    ],
)
def test_bad_input_names_its_cause(metric, arguments, keywords, cause):
    with pytest.raises(se.InputError, match=cause):
        metric.update(*arguments, **keywords)
    assert metric == metric.fresh()


@pytest.mark.parametrize(
    ("metric", "first", "second", "cause"),
    [
        (se.Accuracy(), (1, 1), ("a", "a"), "labels are numbers in some rows and strings"),
        (se.RandIndex(), ("a", 1), ("a", "b"), "cluster labels"),
        (se.MAE(), (1.0, 1.0), ([[1, 2]], [[1, 2]]), "outputs is 1 in some rows and 2"),
        (se.Accuracy(), ([0], [[1, 0]]), ([0], [[1, 0, 0]]), "score columns"),
        (se.ROCAUC(), (0, 0.5), ([0], [[1, 0, 0]]), "score columns"),
    ],
)
def test_the_first_rows_settle_the_form(metric, first, second, cause):
    metric = metric.fresh().update(*first).update(*first)
    with pytest.raises(se.InputError, match=cause):
        metric.update(*second)
    with pytest.raises(se.MergeError, match=cause):
        metric.merge(metric.fresh().update(*second))
    assert metric.count == 2
    metric.reset().update(*second)
    with pytest.raises(se.InputError):
        metric.update(*first)


@pytest.mark.parametrize("shape", [float, np.float32, np.array, lambda value: np.array([value])])
@pytest.mark.parametrize(
    "bad", [(2, 0.5, 1), (1, math.nan, 1), (1, math.inf, 1), (1, 0.5, -1), (0.5, 0.5, 1)]
)
def test_the_short_paths_refuse_in_the_same_call(shape, bad):
    def update(truth, score, weight):
        area.update(shape(truth), shape(score), sample_weight=shape(weight))

    area = se.ROCAUC()
    for _ in range(3):
        update(0, 0.25, 1)
        update(1, 0.75, 1)
    with pytest.raises(se.InputError):
        update(*bad)
    assert (area.count, area.result()) == (6, 1.0)


def test_a_bad_row_late_in_a_large_batch_changes_nothing():
    values = np.zeros(3 * CHUNK_ROWS)
    suite = se.Suite([se.MAE(), se.Accuracy()]).update(1, 1)
    before = suite.copy()
    with pytest.raises(se.InputError, match=f"row {len(values) - 1}:"):
        suite.update(values, np.append(values[1:], 0.5))
    assert suite == before


def test_rows_keep_their_numbers_after_others_are_left_out():
    with pytest.raises(se.InputError, match="row 2:"):
        se.F1(missing="skip").update([None, 1, 1], [1, 1, 0.5])


def test_left_out_rows_are_counted():
    accuracy = se.Accuracy(missing="skip", ignore_label=-100)
    accuracy.update([1, None, -100, 0, 1], [1, 1, 0.5, math.nan, 0]).update(None, 1).update(1, None)
    assert (accuracy.result(), accuracy.count, accuracy.skipped) == (0.5, 2, 5)
    assert se.ROCAUC(ignore_label="?", pos_label="y").update(["?"], [math.nan]).skipped == 1


@pytest.mark.parametrize("absent", [None, math.nan, [math.nan], np.array([math.nan])])
def test_a_missing_truth_alone_has_no_kind(absent):
    accuracy = se.Accuracy(missing="skip", ignore_label="?").update(absent, "a")
    assert accuracy.update("a", "a") == accuracy.fresh().update([math.nan, "a"], ["a", "a"])


def test_equal_numbers_are_one_label():
    matrix = se.ConfusionMatrix().update([True, 1.0, 1, -0.0], [1, True, 1.0, False]).result()
    assert [type(label) for label in matrix.labels] == [int, int]
    assert matrix.counts.tolist() == [[1, 0], [0, 3]]


def test_labels_at_the_ends_of_int64_stay_apart():
    labels = [-(2**63), 2**63 - 2, 2**63 - 1]
    assert se.Recall(average=None).update(labels, labels).result() == dict.fromkeys(labels, 1.0)
    for absent in (None, math.nan):
        assert se.Accuracy(missing="skip").update([labels[1], absent], [labels[2], 1]).result() == 0


def test_argmax_takes_the_first_of_ties_and_allows_minus_infinity():
    assert se.Accuracy().update([0, 1], [[0.5, 0.5], [-math.inf, 0.0]]).result() == 1.0


def test_a_row_may_map_labels_to_scores():
    assert se.Accuracy().update("cat", {"dog": 0.3, "cat": 0.7}).result() == 1.0
    area = se.ROCAUC().update(False, {}).update(True, {False: 0.4, True: 0.6})
    assert area.result() == 1.0


def test_per_class_scores_serve_labels_and_scores_alike():
    suite = se.Suite([se.Accuracy(), se.ROCAUC()])
    by_position = suite.fresh().update([0, 1, 2], np.eye(3))
    assert by_position == suite.update([0, 1, 2], y_score=np.eye(3))
    assert suite.result() == {"accuracy": 1.0, "rocauc": 1.0}


def test_a_threshold_is_reached_at_equality():
    matrix = se.ConfusionMatrix(threshold=0.5, pos_label="y").update(
        ["y", "n", "m"], [0.5, 0.4, 0.6]
    )
    assert matrix.result().counts.tolist() == [[1, 1], [0, 1]]


def test_weights_and_groups_repeat_over_flattened_elements():
    truth, predicted = np.random.default_rng(0).integers(0, 3, (2, 4, 5, 6))
    weight, group = np.arange(4), np.array(list("abab"))
    flat = se.GroupBy(se.Accuracy()).update(
        truth.ravel(), predicted.ravel(), sample_weight=weight.repeat(30), group=group.repeat(30)
    )
    scores = np.eye(3)[predicted].transpose(0, 3, 1, 2)
    for options, output in [({"flatten": True}, predicted), ({"class_axis": 1}, scores)]:
        grouped = se.GroupBy(se.Accuracy(**options)).update(
            truth, output, sample_weight=weight, group=group
        )
        assert (grouped.result(), grouped.count) == (flat.result(), 120)


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        (se.F1, {"average": "mean"}),
        (se.F1, {"labels": [1, "a"]}),
        (se.F1, {"labels": [1, 1.0]}),
        (se.F1, {"zero_division": 2}),
        (se.F1, {"threshold": math.nan}),
        (se.F1, {"missing": "drop"}),
        (se.F1, {"class_axis": 0}),
        (se.MAE, {"multioutput": "variance_weighted"}),
        (se.MAE, {"multioutput": [0, 0]}),
        (se.ROCAUC, {"max_bins": 1}),
        (se.ROCAUC, {"thresholds": []}),
        (se.ConfusionMatrix, {"normalize": True}),
    ],
)
def test_a_bad_parameter_is_named(metric, options):
    with pytest.raises(se.InputError, match=next(iter(options))):
        metric(**options)


def test_the_short_path_refuses_a_duration():
    with pytest.raises(se.InputError, match="timedelta64"):
        se.MAE().update(1, 1).update(np.timedelta64(5, "ns"), 1)


def test_wrappers_take_cluster_labels_by_name():
    grouped = se.GroupBy(se.CalinskiHarabasz()).update(
        X=[0, 2, 10, 12], labels=list("aabb"), group=2
    )
    assert grouped.result() == {2: 50}


@pytest.mark.parametrize(
    "metric", [se.MSE(), se.R2(), se.PearsonCorrelation(), se.MaxError(), se.Accuracy()], ids=repr
)
@pytest.mark.parametrize("argument", ["y_true", "y_pred", "sample_weight"])
@pytest.mark.parametrize(("bad", "cause"), [(math.nan, "missing"), (-math.inf, "-inf")])
def test_a_large_batch_hides_no_nan_or_infinity(metric, argument, bad, cause):
    columns = {name: np.ones(CHUNK_ROWS + 9) for name in ("y_true", "y_pred", "sample_weight")}
    columns["sample_weight"][-2] = 0
    columns[argument][-2] = bad
    with pytest.raises(se.InputError, match=f"{argument} is {cause} at row {CHUNK_ROWS + 7}"):
        metric.update(**columns)
    assert metric == metric.fresh()


def test_small_batches_admit_new_labels_only_where_any_will_do():
    known, new = np.array([0, 1]), np.array([-(2**63), 7])
    accuracy, area = se.Accuracy().update(known, known), se.ROCAUC().update(known, known)
    assert accuracy.update(new, new) == se.Accuracy().update([0, 1, *new], [0, 1, *new])
    for metric, truth in [(area, new), (accuracy, known / 2), (accuracy, new.astype(np.uint64))]:
        with pytest.raises(se.InputError):
            metric.update(truth, known)
