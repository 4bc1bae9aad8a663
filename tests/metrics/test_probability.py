"""What the laws and references in the registry leave open about the probability metrics."""

import math

import numpy as np
import pytest
from scipy import special
from sklearn import metrics
from sklearn.calibration import calibration_curve

import streameval as se
from tests.support import assert_close, in_chunks, in_shards, require

METRICS = [se.LogLoss, se.BrierScore, se.CalibrationError]
CLIPPED = -math.log(2**-52)
every_metric = pytest.mark.parametrize("metric", METRICS)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_log_loss_of_one_class():
    assert se.LogLoss().update([1, 1], [0.5, 0.5]).result() == math.log(2)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.uint8, bool])
def test_clipping_is_at_float64_epsilon_whatever_the_type(dtype):
    assert_close(se.LogLoss().update([1, 0], np.array([0, 1], dtype)).result(), CLIPPED)
    assert_close(se.LogLoss().update([1, 0], np.eye(2, dtype=dtype)).result(), CLIPPED)


def test_extreme_logits_keep_their_digits():
    def loss(*row, **options):
        return se.LogLoss(from_logits=True, **options).update(*row).result()

    assert loss(0, 5000.0) == loss([0], [[0, 5000]]) == loss([1], [[5000, 0]], pos_label=0) == 5000
    for tiny in (loss(1, 100.0), loss([1], [[900, 1000]]), loss([1], [[0, 100]], pos_label=0)):
        assert tiny == pytest.approx(math.exp(-100), rel=1e-12, abs=0)
    assert loss([0], [[0, -np.inf, 0]]) == math.log(2)
    assert loss([1], [[0, -np.inf, 0]]) == loss([1], [[0, -np.inf]], pos_label=0) == CLIPPED


@every_metric
@pytest.mark.parametrize(
    ("options", "row", "message"),
    [
        ({}, ([0, 1], [0.5, 1.5]), "y_pred is 1.5 at row 1: .*from_logits=True"),
        ({}, ([0], [[-0.1, 1.1]]), "y_pred is -0.1 at row 0"),
        ({"pos_label": 1}, (0, {0: -3.0, 1: 0.5}), "from_logits=True"),
        ({}, ([1, 2], [0.1, 0.9]), "pos_label="),
        ({}, ([1, 2], np.eye(2)), "classes="),
        ({"classes": ["a", "b", "c"]}, (["a"], [[0.5, 0.5]]), "classes= names 3"),
        ({"from_logits": True}, ([0, 0], [[0, 1], [-np.inf] * 2]), "row 1: .*finite logit"),
        ({}, ("a", {0: 0.5, 1: 0.5}), "labels are"),
    ],
)
def test_bad_rows_are_refused(metric, options, row, message):
    accumulator = metric(**options)
    with pytest.raises(se.InputError, match=message):
        accumulator.update(*row)
    assert accumulator.count == 0


@every_metric
def test_a_bad_single_row_raises_in_its_own_call(metric):
    accumulator = metric().update(1, 0.5).update(1, 0.5)
    with pytest.raises(se.InputError):
        accumulator.update(1, 1.01)
    with pytest.raises(se.InputError, match="score columns"):
        accumulator.update([1], [[0.2, 0.3, 0.5]])
    assert accumulator.count == 2


def test_rows_that_do_not_sum_to_one_warn():
    with pytest.warns(se.MetricWarning, match="do not sum to 1"):
        assert se.LogLoss().update([0], [[0.5, 0.9]]).result() == math.log(2)
    assert se.LogLoss().update([0], [[0.33, 0.33, 0.33]]).count == 1


@every_metric
@pytest.mark.parametrize("from_logits", [False, True])
@pytest.mark.parametrize("pos_label", [None, 1])
@pytest.mark.parametrize("width", [2, 3, 200])
def test_same_bits_in_any_batch_and_layout(metric, from_logits, pos_label, width, random):
    accumulator = metric(from_logits=from_logits, pos_label=pos_label)
    y, s = random.integers(0, width, 60), random.dirichlet(np.ones(width), 60).astype(np.float32)
    whole = accumulator.fresh().update(y, s)
    assert whole == in_chunks(accumulator, y, s, size=1) == in_shards(accumulator, y, s)
    assert whole == accumulator.fresh().update(y[::-1], np.asfortranarray(s, np.float64)[::-1])


@every_metric
@pytest.mark.parametrize("from_logits", [False, True])
@pytest.mark.parametrize("pos_label", [None, "b"])
@pytest.mark.parametrize("classes", [None, list("abcd")])
def test_mappings_equal_arrays(metric, from_logits, pos_label, classes, random):
    """Each mapping leaves out the classes of probability 0, in no fixed order."""
    y, table = random.choice(list("abcd"), 40), np.zeros((40, 4))
    table[:] = -np.inf if from_logits else 0
    options = {"from_logits": from_logits, "pos_label": pos_label}
    by_row = metric(classes=classes, **options)
    rolling = se.Rolling(by_row, 30)
    for row, label in enumerate(y):
        kept = random.permutation(4)[: 1 + row // 12]
        table[row, kept] = random.dirichlet(np.ones(len(kept)))
        for accumulator in (by_row, rolling):
            accumulator.update(label, {"abcd"[column]: table[row, column] for column in kept})
    arrays = metric(classes=list("abcd"), **options)
    assert_close(by_row.result(), arrays.fresh().update(y, table).result())
    for window in (rolling, se.from_bytes(rolling.to_bytes())):
        assert_close(window.result(), arrays.fresh().update(y[10:], table[10:]).result())


@pytest.mark.parametrize("from_logits", [False, True])
def test_an_empty_mapping_gives_every_class_the_probability_zero(from_logits):
    suite = se.Suite([metric(from_logits=from_logits) for metric in METRICS]).update("a", {})
    assert_close(suite.result(), {"logloss": CLIPPED, "brierscore": 0.5, "calibrationerror": 0})


def test_boolean_mappings_equal_one_score_a_row(random):
    y, p = random.random(30) < 0.5, random.random(30)
    suite = se.Suite([se.LogLoss(), se.BrierScore(), se.ROCAUC()])
    for label, score in zip(y, p, strict=True):
        suite.update(label, {False: 1 - score, True: score})
    assert_close(suite.result(), suite.fresh().update(y, p).result())


def test_tokens_with_padding(random):
    y, logits = random.integers(0, 5, (4, 6)), random.normal(size=(4, 5, 6))
    y[:, 4:] = -100
    loss = se.LogLoss(from_logits=True, class_axis=1, ignore_label=-100).update(y, logits)
    table = special.softmax(logits, 1).transpose(0, 2, 1)[y >= 0]
    assert_close(loss.result(), metrics.log_loss(y[y >= 0], table, labels=range(5)))


@pytest.mark.parametrize("scale_by_half", ["auto", True, False])
def test_brier_scaling_with_two_columns(scale_by_half, random):
    y, p = np.arange(20) % 2, random.dirichlet([1, 1], 20)
    assert_close(
        se.BrierScore(scale_by_half=scale_by_half).update(y, p).result(),
        metrics.brier_score_loss(y, p, scale_by_half=scale_by_half),
    )


@pytest.mark.parametrize("n_bins", [1, 10, 10_000])
def test_scores_on_the_edges_fall_as_in_scikit_learn(n_bins, random):
    y, p = random.integers(0, 2, 300), random.integers(0, 11, 300) / 10
    curve = se.CalibrationCurve(n_bins=n_bins).update(y, p)
    assert_close(curve.result(), calibration_curve(y, p, n_bins=n_bins))
    assert_close(curve.support() @ curve.result().prob_true, y.sum())


@pytest.mark.parametrize("norm", ["l1", "l2", "max"])
def test_calibration_error_agrees_with_torchmetrics(norm, random):
    torch, theirs = require("torch"), require("torchmetrics.functional")
    y, p = random.integers(0, 3, 500), random.dirichlet(np.ones(3), 500)
    expected = theirs.calibration_error(
        torch.tensor(p), torch.tensor(y), "multiclass", norm=norm, num_classes=3
    )
    assert_close(se.CalibrationError(norm=norm).update(y, p).result(), float(expected), 1e-6)


@pytest.mark.parametrize(
    "build",
    [
        lambda: se.LogLoss(pos_label="c", classes=["a", "b"]),
        lambda: se.BrierScore(scale_by_half="yes"),
        lambda: se.CalibrationError(norm="l3"),
        lambda: se.CalibrationCurve(n_bins=10_001),
    ],
)
def test_bad_parameters_are_refused(build):
    with pytest.raises(se.InputError):
        build()
