"""Inputs that metric libraries commonly get wrong."""

import math

import numpy as np
import pytest

import streameval as se

FAR = 1e9 + np.arange(4)


def test_scores_are_never_rescaled_by_a_guess_from_the_batch():
    assert se.ROCAUC().update(0, 0.95).update(1, 2.0).result() == 1.0
    assert se.ROCAUC().update([0, 0, 1, 1], [20, 21, 30, 31]).result() == 1.0


def test_small_scores_are_told_apart():
    assert se.ROCAUC().update([0, 0, 1, 1], [0.001, 0.002, 0.003, 0.004]).result() == 1.0


def test_the_positive_label_is_named_not_guessed():
    assert se.ROCAUC(pos_label="spam").update(["ham", "spam"], [0.1, 0.9]).result() == 1.0
    for truth in ([1, 2], ["ham", "spam"]):
        with pytest.raises(se.InputError, match="pos_label="):
            se.ROCAUC().update(truth, [0.1, 0.9])


@pytest.mark.parametrize("weight", [None, [0.1] * 4])
@pytest.mark.parametrize("truth", [FAR, np.arange(7000, 7004, dtype=np.float32), np.arange(1, 5)])
def test_r2_does_not_cancel(truth, weight):
    assert se.R2().update(truth, truth + 0.5, sample_weight=weight).result() == 0.8


def test_narrow_types_are_widened():
    assert se.MSE().update(np.uint8([0]), np.uint8([20])).result() == 400
    assert se.MSE().update(np.float16([300]), np.float16([0])).result() == 90000
    assert se.MSE().update(1, 1).reset().update(np.uint8(0), np.uint8(20)).result() == 400


def test_single_rows_still_count_after_many():
    right = np.ones(2**24, np.int8)
    accuracy = se.Accuracy().update(right, right)
    for _ in range(1000):
        accuracy.update(1, 0)
    assert accuracy.result() == 2**24 / (2**24 + 1000)


def test_products_of_counts_do_not_overflow():
    counts = [45000, 5000, 5000, 45000]
    rows = np.repeat([0, 0, 1, 1], counts), np.repeat([0, 1, 0, 1], counts)
    assert se.AdjustedRandIndex().update(*rows).result() == pytest.approx(0.6399964, abs=1e-7)
    assert se.MCC().update(*rows).result() == 0.8
    huge = np.array(counts) * 10**10
    assert se.MCC().update([0, 0, 1, 1], [0, 1, 0, 1], sample_weight=huge).result() == 0.8


def test_absent_classes():
    assert se.F1(average="macro").update([0, 2, 1], [0, 0, 1]).result() == pytest.approx(5 / 9)
    assert math.isnan(se.ROCAUC().update([1, 1], [0.2, 0.3]).result())


@pytest.mark.parametrize("metric", [se.MAE, se.Accuracy, se.ROCAUC, se.RandIndex])
def test_empty_input_leaves_the_result(metric):
    filled = metric(ignore_label=-100).update([0, 1, 1], [0, 1, 0])
    before = filled.result()
    filled.update([], []).update([-100, -100], [1, 0]).merge(filled.fresh())
    assert (filled.result(), filled.count, filled.skipped) == (before, 3, 2)


def test_shards_are_pooled_not_averaged():
    shards = [se.ROCAUC().update([0, 1], scores) for scores in ([0.1, 0.2], [0.8, 0.9])]
    assert se.merge(shards).result() == 0.75


def test_a_result_is_not_stale_after_a_merge():
    error = se.MAE().update(0, 1)
    assert error.result() == 1
    assert error.merge(se.MAE().update(0, 3)).result() == 2


def test_other_thresholds_do_not_merge():
    with pytest.raises(se.MergeError, match=r"threshold is 0\.3 in one and 0\.7"):
        se.Accuracy(threshold=0.3).merge(se.Accuracy(threshold=0.7))


def test_states_that_only_look_alike_are_not_shared():
    suite = se.Suite(low=se.Accuracy(threshold=0.3), high=se.Accuracy(threshold=0.7))
    suite.update([0, 1], [0.1, 0.9]).update([1, 1], [0.5, 0.5])
    assert suite.result() == {"low": 1.0, "high": 0.5}


def test_a_refilled_array_does_not_change_earlier_rows():
    area, scores = se.ROCAUC(), np.empty(2)
    for values in [[0.1, 0.9], [0.6, 0.4]] * 2:
        scores[:] = values
        area.update(np.array([0, 1]), scores)
    assert area.result() == 0.75


def test_a_column_does_not_broadcast():
    assert se.MSE().update([1, 2, 3], [[1], [2], [3]]).result() == 0


def test_a_class_axis_is_never_guessed():
    truth = np.array([[0, 1, 2], [2, 2, 0]])
    scores = np.eye(3)[truth]
    for metric in (se.Accuracy(), se.Accuracy(flatten=True)):
        with pytest.raises(se.InputError, match="class_axis="):
            metric.update(truth, scores)
    assert se.Accuracy(class_axis=-1).update(truth, scores).result() == 1.0
    assert se.Accuracy(class_axis=1).update(truth, scores.transpose(0, 2, 1)).result() == 1.0


def test_indicators_need_multilabel():
    with pytest.raises(se.InputError, match="multilabel=True"):
        se.Accuracy().update(np.eye(3), np.eye(3))


def test_truth_outside_the_columns_needs_classes():
    with pytest.raises(se.InputError, match="classes="):
        se.Accuracy().update([1, 2, 3], np.eye(3))
    assert se.Accuracy(classes=[1, 2, 3]).update([1, 2, 3], np.eye(3)).result() == 1.0


def test_strings_never_equal_numbers():
    with pytest.raises(se.InputError, match="y_true holds strings and y_pred holds numbers"):
        se.Accuracy().update(["1", "0"], [1, 0])


@pytest.mark.parametrize("metric", [se.Accuracy(), se.ROCAUC()], ids=repr)
@pytest.mark.parametrize("row", [(math.nan, 1), (1, math.nan), ([1, math.nan], [1, 0])])
def test_nan_is_refused_and_changes_nothing(metric, row):
    metric = metric.fresh().update(0, 0).update(1, 1).update(1.0, 1.0)
    before = metric.copy()
    with pytest.raises(se.InputError, match="missing at row"):
        metric.update(*row)
    assert metric == before


def test_a_rolling_window_keeps_no_residue():
    squared, root = se.Rolling(se.MSE(), 3), se.Rolling(se.RMSE(), 3)
    for error in [1e9] + [1.0] * 9:
        squared.update(0.0, error).result()
    for error in [0.1, 0.2, 0.3, 0.0, 0.0, 0.0]:
        root.update(0.0, error).result()
    assert (squared.result(), root.result()) == (1.0, 0.0)


def test_a_class_that_left_the_window_never_came():
    recent = se.Rolling(se.F1(average="macro"), 2)
    for row in [("c", "a"), ("a", "a"), ("b", "b")]:
        recent.update(*row).result()
    assert recent.result() == 1.0


def test_a_late_row_stays_out_of_the_current_window():
    hourly = se.Windowed(se.MAE(), "1h").update(0, 1, time=1_700_000_000)
    assert hourly.update(0, 100, time=1_700_000_000 - 86_400).result() == 1


def test_a_stray_timestamp_costs_one_pane():
    hourly = se.Windowed(se.MAE(), "1h", retain=3).update([0, 0], [1, 2], time=[0, 3600])
    hourly.update(0, 9, time=10 * 365 * 86_400).update(0, 4, time=3601)
    assert [window.result for window in hourly.history()] == [1, 3, 9]
    assert hourly.expired == 0


def test_rows_with_no_group_are_kept():
    grouped = se.GroupBy(se.MAE()).update([0, 0, 0], [1, 2, 4], group=["a", None, math.nan])
    assert grouped.result() == {"a": 1, None: 3}
