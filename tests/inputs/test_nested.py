"""Predictions in the nested containers that models and files give."""

import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

import streameval as se
from tests.support import require

SCORES = [[0.8, 0.2], [0.4, 0.6]]
RECORDS = [{"0": 0.8, "1": 0.2}, {"1": 0.6, "0": 0.4}]
DENSE = [{"type": 1, "size": None, "indices": None, "values": row} for row in SCORES]
MIXED = [DENSE[0], {"type": 0, "size": 2, "indices": [1, 0], "values": [0.6, 0.4]}]
CONTAINERS = {
    "tensor": lambda pa: pa.FixedShapeTensorArray.from_numpy_ndarray(np.array(SCORES)),
    "list_view": lambda pa: pa.array(SCORES, pa.list_view(pa.float64())),
    "large_list_view": lambda pa: pa.array(SCORES, pa.large_list_view(pa.float64())),
    "dense_vectors": lambda pa: pa.array(DENSE),
    "sparse_vectors": lambda pa: pa.array(MIXED),
    "struct": lambda pa: pa.array(RECORDS),
    "map": lambda pa: pa.array(RECORDS, pa.map_(pa.string(), pa.float64())),
}


@pytest.mark.parametrize("kind", CONTAINERS)
def test_arrow_scores(kind):
    pa = require("pyarrow")
    array = CONTAINERS[kind](pa)
    expected = pytest.approx(metrics.log_loss([0, 1], SCORES))
    sliced = pa.concat_arrays([array, array]).slice(1, 2)
    assert se.LogLoss().update([0, 1], array).result() == expected
    assert se.LogLoss().update([1, 0], sliced).result() == expected
    assert (
        se.LogLoss().update([0, 1], pa.chunked_array([array[:1], array[1:]])).result() == expected
    )


@pytest.mark.parametrize("rows", [RECORDS, DENSE, MIXED])
@pytest.mark.parametrize("library", [None, "pandas", "polars"])
def test_records(rows, library):
    truth, rows = [0, 1, 1], [*rows, None]
    loss = se.LogLoss(missing="skip").update(
        truth, require(library).Series(rows) if library else rows
    )
    assert (loss.result(), loss.skipped) == (pytest.approx(metrics.log_loss([0, 1], SCORES)), 1)


@pytest.mark.filterwarnings("ignore::streameval.MetricWarning")
@given(
    st.lists(
        st.tuples(
            st.sampled_from("abc"),
            st.dictionaries(st.sampled_from("abc"), st.sampled_from([0.0, 0.25, 0.5]), min_size=1),
        ),
        min_size=1,
        max_size=6,
    )
)
def test_a_list_of_mappings_is_its_rows_one_by_one(rows):
    suite = se.Suite(
        accuracy=se.Accuracy(),
        loss=se.LogLoss(),
        logits=se.LogLoss(from_logits=True),
        brier=se.BrierScore(),
        calibration=se.CalibrationError(),
        auc=se.ROCAUC(pos_label="a", from_logits=True),
        top=se.TopKAccuracy(k=2, classes=list("abc")),
    )
    for template in (suite, se.Rolling(suite, 4)):
        one_by_one = template.fresh()
        for truth, scores in rows:
            one_by_one.update(truth, scores)
        assert template.fresh().update(*map(list, zip(*rows, strict=True))) == one_by_one


def test_a_batch_may_hold_nothing_but_empty_mappings():
    assert se.LogLoss().update(["a", "b"], [{}, {}]) == se.LogLoss().update("a", {}).update("b", {})


def test_records_that_are_not_scores_are_refused():
    with pytest.raises(se.InputError, match="mixes numbers and strings"):
        se.LogLoss().update(["a"], [{"label": "a", "score": 0.9}])


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array, sparse.lil_matrix])
def test_sparse_indicators(form):
    truth, predicted = np.array([[1, 0, 1], [0, 1, 0]]), np.array([[1, 0, 0], [0, 1, 1]])
    f1 = se.F1(average="micro", multilabel=True)
    assert f1.fresh().update(form(truth), form(predicted)).result() == 2 / 3
    with pytest.raises(se.InputError, match="is 2 at row 0"):
        f1.update(form(2 * truth), predicted)


def test_a_sparse_matrix_is_never_dense_as_a_whole():
    matrix = sparse.eye(20_000, 10_000, format="csr")
    f1 = se.F1(average="micro", multilabel=True).update(matrix[:1], matrix[:1])
    tracemalloc.start()
    f1.update(matrix, matrix)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert f1.result() == 1
    assert peak < math.prod(matrix.shape) / 4


def lists_in(library, rows):
    if library == "pyarrow":
        return require(library).chunked_array(
            [rows[:1], rows[1:]], require(library).array(rows).type
        )
    return require(library).Series(rows) if library else rows


LIBRARIES = pytest.mark.parametrize("library", [None, "pandas", "polars", "pyarrow"])


@LIBRARIES
def test_lists_of_unequal_length_flatten(library):
    truth, predicted = [["O", "B"], [], ["O"]], [["O", "O"], [], ["O"]]
    lists = lists_in(library, truth), lists_in(library, predicted)
    assert se.Accuracy(flatten=True).update(*lists).result() == 2 / 3
    grouped = se.GroupBy(se.Accuracy(flatten=True))
    grouped.update(*lists, group=["x", "y", "z"], sample_weight=[[3, 1], [], [1]])
    assert grouped.result() == {"x": 0.75, "z": 1.0}
    with pytest.raises(se.InputError, match="pass flatten=True"):
        se.Accuracy().update(*lists)


def test_a_map_that_pandas_holds_as_pairs():
    require("pandas")
    pairs = CONTAINERS["map"](require("pyarrow")).to_pandas()
    assert se.LogLoss().update([0, 1], pairs) == se.LogLoss().update([0, 1], RECORDS)


@pytest.mark.parametrize("kind", ["months", "intervals"])
def test_ranges_in_arrow_are_the_same_groups(kind):
    pd, pa = require("pandas"), require("pyarrow")
    keys = pd.Series(RANGES["cut"](pd).array.astype("interval"))
    keys = RANGES[kind](pd) if kind in RANGES else keys
    found, expected = (
        se.GroupBy(se.Mean()).update(range(5), group=given) for given in (pa.array(keys), keys)
    )
    assert found.result() == expected.result()


@LIBRARIES
def test_a_null_among_lists_is_one_missing_row(library):
    truth, predicted = [[0, 1], None, [0], [1, 1]], [[0, 0], [1, 1, 1], [0], None]
    grouped = se.GroupBy(se.Accuracy(flatten=True, missing="skip"))
    grouped.update(lists_in(library, truth), lists_in(library, predicted), group=list("abcd"))
    assert (grouped.result(), grouped.skipped) == ({"a": 0.5, "c": 1.0}, 2)
    loss = se.LogLoss(class_axis=-1, missing="skip")
    loss.update([[0], None, [1, 0]], [SCORES[:1], None, SCORES[::-1]])
    assert loss.result() == pytest.approx(metrics.log_loss([0, 1, 0], [*SCORES, SCORES[0]]))


def test_lists_that_do_not_pair_up_are_refused():
    with pytest.raises(se.InputError, match=r"has 2 value\(s\) at row 0 and y_pred has 1"):
        se.Accuracy(flatten=True).update([[0, 1], [0]], [[0], [1, 0]])
    with pytest.raises(se.InputError, match="y_true has no list at row 1"):
        se.Accuracy(flatten=True).update([[0, 1], None, [0]], [[0, 1], None, [0]])


@pytest.mark.parametrize("axis", [-1, 2])
def test_sequences_may_have_scores_for_each_token(axis):
    scores = [np.array(SCORES), np.array(SCORES[:1])]
    loss = se.LogLoss(class_axis=axis, ignore_label=-100).update([[0, 1], [-100]], scores)
    assert loss.result() == pytest.approx(metrics.log_loss([0, 1], SCORES))


@LIBRARIES
@pytest.mark.parametrize(
    ("truth", "predicted"),
    [([["b", "a"], [], ["c"]], [["a"], ["c"], ["c", "a"]]), ([["a"], ["b"]], [[], []])],
)
def test_tags_are_their_indicators(library, truth, predicted):
    classes = ["c", "a", "b"]
    f1 = se.F1(average=None, multilabel=True, classes=classes)
    binarize = MultiLabelBinarizer(classes=classes).fit_transform
    found = f1.fresh().update(lists_in(library, truth), lists_in(library, predicted))
    assert found == f1.update(binarize(truth), binarize(predicted))


def test_tags_need_their_classes():
    assert se.HammingLoss(multilabel=True, classes=[5, 7]).update([{5}], [{5, 7}]).result() == 0.5
    with pytest.raises(se.InputError, match="lists of tags; list every tag in classes="):
        se.HammingLoss(multilabel=True).update([["a"]], [["a", "b"]])
    with pytest.raises(se.InputError, match="integer tags as sets"):
        se.HammingLoss(multilabel=True, classes=[5, 7]).update([[5], [5, 7]], [[5], [7]])
    with pytest.raises(se.InputError, match="tag 'z' at row 1"):
        se.HammingLoss(multilabel=True, classes=["a", "b"]).update([["a"], ["z"]], [[], []])


RANGES = {
    "cut": lambda pd: pd.Series(pd.cut([150, 5, 20, 5, -1], [0, 9, 100, 1000])),
    "open_ended": lambda pd: pd.cut(
        [150, 5, 20, 5, np.nan], [-np.inf, 9.5, 100, np.inf], right=False
    ),
    "times": lambda pd: pd.cut(pd.Series(pd.to_datetime([150, 5, 90, 5, None], unit="D")), 3),
    "months": lambda pd: pd.Series(
        pd.PeriodIndex(["2025-1", "2024-2", "2024-10", "2024-2", None], freq="M")
    ),
    "weeks": lambda pd: list(pd.to_datetime([150, 5, 90, 5, None], unit="D").to_period("W")),
}


@pytest.mark.parametrize("kind", RANGES)
def test_ranges_are_groups_in_their_own_order(kind):
    keys, errors = RANGES[kind](require("pandas")), np.array([3, 1, 2, 1, 4])
    template = se.GroupBy(se.MAE())
    whole = template.fresh().update(errors, 0 * errors, group=keys)
    assert list(whole.result().items()) == [(keys[1], 1), (keys[2], 2), (keys[0], 3), (None, 4)]
    shards = [
        template.fresh().update(errors[part], 0 * errors[part], group=keys[part]).to_bytes()
        for part in (slice(2), slice(2, None))
    ]
    merged = sum(map(se.from_bytes, shards))
    assert (merged.to_bytes(), merged.result()) == (whole.to_bytes(), whole.result())
    recent = se.Rolling(template, 9).update(errors, 0 * errors, group=keys)
    assert se.from_bytes(recent.to_bytes()).result() == whole.result()
    assert len(whole.to_flat_dict()) >= 4
    with pytest.raises(se.InputError, match="labels are integers"):
        se.Accuracy().update(keys[:2], keys[:2])
