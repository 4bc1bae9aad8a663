"""What people who come from scikit-learn and torchmetrics type first."""

import inspect
import pickle

import numpy as np
import pytest
from sklearn import metrics

import streameval as se
from streameval.metrics import foreign_parameters

Y, P = [0, 1, 1, 2, 2, 2], [0, 1, 2, 2, 2, 0]


def test_score_is_of_its_rows_alone():
    metric = se.Accuracy().update([1], [0])
    before = metric.to_bytes()
    weight = [1, 2, 3, 4, 5, 6]
    assert metric.score(Y, P, sample_weight=weight) == pytest.approx(
        metrics.accuracy_score(Y, P, sample_weight=weight)
    )
    assert metric.to_bytes() == before


def test_suites_wrappers_and_views_score():
    suite = se.Suite(mae=se.MAE(), mse=se.MSE()).update([0], [9])
    assert suite.score([1, 2], [1, 4]) == {"mae": 1.0, "mse": 2.0}
    assert suite["mae"].score([1], [4]) == 3.0
    assert se.GroupBy(se.MAE()).score([1, 2], [1, 4], group=["a", "b"]) == {"a": 0.0, "b": 2.0}


class Above(se.MeanMetric):
    score: float

    def term(self, y_true, y_pred):
        return y_pred > self.score


class AboveHalf(Above):
    score: float = 0.5


def test_a_users_parameter_may_be_called_score():
    metric = Above(score=1.0).update([0, 0], [0.75, 2])
    assert (metric.score, metric.result()) == (1.0, 0.5)
    assert pickle.loads(pickle.dumps(metric)) == metric
    assert AboveHalf().update([0, 0], [0.75, 2]).result() == 1.0
    with pytest.raises(TypeError, match="score"):
        Above()


def test_a_suite_sets_row_options_at_any_depth():
    def members(**options):
        return {
            "accuracy": se.Accuracy(**options),
            "loss": se.WithInterval(se.LogLoss(from_logits=True, **options)),
            "inner": se.Suite(recent=se.Rolling(se.Accuracy(**options), 2)),
        }

    options = {"ignore_label": -100, "class_axis": -1, "missing": "skip"}
    once, each = se.Suite(members(), **options), se.Suite(members(**options))
    tokens, logits = [[0, 1, -100]], [[[2.0, 0.0], [1.0, 0.0], [0.0, 0.0]]]
    assert once.update(tokens, logits).to_bytes() == each.update(tokens, logits).to_bytes()
    assert (once.result()["accuracy"], once.skipped) == (0.5, 1)
    assert se.Suite([se.MAE()], flatten=True).score([[1, 2]], [[1, 4]]) == {"mae": 1.0}


def test_a_member_may_bear_the_name_of_an_option():
    suite = se.Suite(missing=se.MAE(), flatten=se.MSE(), ignore_label=-1)
    assert suite.update([1, -1], [3, 0]).result() == {"missing": 2.0, "flatten": 4.0}
    assert se.from_bytes(suite.to_bytes()) == suite
    both = se.Suite({"missing": se.MAE()}, missing="skip")
    assert both.score([1, None], [3, 0]) == {"missing": 2.0}


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: se.Suite(a=se.MAE(ignore_label=0), ignore_label=1), "has 1 and 'a' has 0"),
        (lambda: se.Suite(a=se.MAE(flatten=True), b=se.MSE()), r"Suite\(..., flatten=\)"),
        (lambda: se.Suite(a=se.MAE(), missing="drop"), "missing"),
        (lambda: se.Suite(missing=se.MAE), r"write MAE\(\)"),
    ],
)
def test_row_options_that_cannot_be(build, message):
    with pytest.raises(se.InputError, match=message):
        build()


@pytest.mark.parametrize(
    "use",
    [
        lambda m: m[2, 0],
        lambda m: m[1][2],
        lambda m: m[:, 1:],
        lambda m: m.ravel(),
        lambda m: m.T.tolist(),
        lambda m: m.diagonal() / m.sum(axis=1),
        lambda m: m / m.sum(axis=1, keepdims=True),
        lambda m: [row.tolist() for row in m],
        lambda m: (len(m), *m.shape, np.trace(m), np.sum(m), np.max(m)),
    ],
)
def test_a_matrix_is_used_like_scikit_learns(use):
    np.testing.assert_array_equal(
        use(se.ConfusionMatrix().score(Y, P)), use(metrics.confusion_matrix(Y, P)), strict=True
    )


def test_a_matrix_unpacks_and_pickles():
    matrix = se.ConfusionMatrix().score([0, 0, 0, 1, 1, 1, 1], [0, 0, 1, 0, 1, 1, 1])
    tn, fp, fn, tp = matrix.ravel()
    assert (tn, fp, fn, tp) == (2, 1, 1, 3)
    assert pickle.loads(pickle.dumps(matrix)) == matrix


@pytest.mark.parametrize(
    ("metric", "parameter", "advice"),
    [
        (se.ROCAUC, "multi_class", "one against the rest"),
        (se.ClassificationReport, "output_dict", r"to_dict\(\)"),
        (se.LogLoss, "labels", "classes="),
        (se.Accuracy, "ignore_index", "ignore_label="),
        (se.F1, "sample_weight", r"update\(\)"),
    ],
)
def test_a_parameter_of_another_library_gets_our_way(metric, parameter, advice):
    with pytest.raises(se.InputError, match=f"no parameter {parameter}=.*{advice}") as caught:
        metric(**{parameter: 1})
    assert isinstance(caught.value, TypeError)


def test_each_advice_fits_some_metric_and_other_names_stay_type_errors():
    classes = [each for each in vars(se).values() if inspect.isclass(each)]
    taken = [inspect.signature(cls).parameters for cls in classes if issubclass(cls, se.Metric)]
    for name, fitting, _ in foreign_parameters._ADVICE:
        assert any(fitting in own and name not in own for own in taken), name
    with pytest.raises(TypeError, match="unexpected keyword"):
        se.MAE(colour="red")
