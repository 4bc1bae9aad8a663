"""`scorer` in scikit-learn's own model selection, beside its own scorers."""

import pickle

import numpy as np
import pytest
import sklearn
from sklearn import datasets, metrics
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier, SGDClassifier
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import streameval as se
from streameval.integrations.sklearn import scorer
from tests.support import assert_close

X, THREE = datasets.make_classification(
    150, 6, n_informative=3, n_classes=3, flip_y=0.2, random_state=0
)
TWO = (THREE == 1).astype(int)
WORDS = np.array(["pear", "apple", "fig"])
TAGS = np.column_stack([THREE == 0, THREE != 1, X[:, 0] > 0]).astype(int)
LOGISTIC, MARGINS = LogisticRegression(), RidgeClassifier()
CLIPPED = SGDClassifier(loss="modified_huber", random_state=0)  # most probabilities are 0 or 1


def at_threshold(model, X, y):
    return metrics.f1_score(y, model.predict_proba(X)[:, 1] >= 0.3)


def silhouette(model, X, y=None):
    return metrics.silhouette_score(X, model.predict(X))


class Shortfall(se.MeanMetric):
    higher_is_better = False
    reads_scores = True

    def term(self, y_true, y_pred):
        return (y_true - y_pred) ** 2


precision_of_pears = metrics.make_scorer(
    metrics.average_precision_score, response_method="predict_proba", pos_label="pear"
)
CASES = [
    (se.Accuracy(), "accuracy", LOGISTIC, WORDS[THREE]),
    (se.F1(average="macro"), "f1_macro", MARGINS, THREE),
    (se.F1(threshold=0.3), at_threshold, LOGISTIC, TWO),
    (se.ROCAUC(), "roc_auc", LOGISTIC, TWO),
    (se.ROCAUC(), "roc_auc", LOGISTIC, WORDS[TWO]),
    (se.ROCAUC(), "roc_auc", MARGINS, TWO + 1),
    (se.ROCAUC(), "roc_auc", CLIPPED, TWO),
    (se.AveragePrecision(), "average_precision", CLIPPED, TWO),
    (se.ROCAUC(multilabel=True), "roc_auc", OneVsRestClassifier(CLIPPED), TAGS),
    (se.ROCAUC(), "roc_auc", IsolationForest(n_estimators=3, random_state=0), 1 - 2 * TWO),
    (se.ROCAUC(), "roc_auc_ovr", make_pipeline(StandardScaler(), LOGISTIC), WORDS[THREE]),
    (se.AveragePrecision(), "average_precision", LOGISTIC, TWO + 1),
    (se.AveragePrecision(), "average_precision", MARGINS, TWO),
    (se.AveragePrecision(pos_label="pear"), precision_of_pears, LOGISTIC, WORDS[TWO]),
    (se.LogLoss(), "neg_log_loss", LOGISTIC, THREE * 10 + 5),
    (se.LogLoss(from_logits=True), "neg_log_loss", LOGISTIC, WORDS[TWO]),
    (se.WithInterval(se.BrierScore()), "neg_brier_score", LOGISTIC, TWO),
    (Shortfall(), "neg_brier_score", LOGISTIC, TWO),
    (se.TopKAccuracy(), "top_k_accuracy", MARGINS, WORDS[THREE]),
    (se.F1(average="micro", multilabel=True), "f1_micro", KNeighborsClassifier(), TAGS),
    (se.ROCAUC(multilabel=True), "roc_auc", KNeighborsClassifier(), TAGS),
    (se.RMSE(), "neg_root_mean_squared_error", Ridge(), X[:, 0] ** 2),
    (se.R2(), "r2", Ridge(), X[:, :2] ** 2),
    (se.NDCG(2), metrics.make_scorer(metrics.ndcg_score, k=2), Ridge(), TAGS),
    (se.AdjustedRandIndex(), "adjusted_rand_score", KMeans(3, random_state=0), THREE),
    (se.Silhouette(), silhouette, KMeans(3, random_state=0), None),
]


@pytest.mark.parametrize(("metric", "theirs", "model", "y"), CASES, ids=[repr(c[0]) for c in CASES])
def test_each_fold_equals_scikit_learns_scorer(metric, theirs, model, y):
    scoring = {"ours": scorer(metric), "theirs": theirs}
    found = cross_validate(model, X, y, cv=3, scoring=scoring, error_score="raise")
    assert_close(found["test_ours"], found["test_theirs"], 1e-9)


def test_a_suite_chooses_the_same_model_and_the_search_pickles():
    suite = se.Suite(f1=se.F1(average="macro"), loss=se.LogLoss()).update([0], [[0.5, 0.5]])
    ours, theirs = (
        GridSearchCV(LOGISTIC, {"C": [1e-3, 0.1, 1e3]}, scoring=scoring, refit="loss", cv=3)
        for scoring in (scorer(suite), {"f1": "f1_macro", "loss": "neg_log_loss"})
    )
    ours = pickle.loads(pickle.dumps(ours.fit(X, WORDS[THREE])))
    assert ours.best_params_ == theirs.fit(X, WORDS[THREE]).best_params_ == {"C": 0.1}
    for name in ("mean_test_f1", "mean_test_loss"):
        assert_close(ours.cv_results_[name], theirs.cv_results_[name])
    assert_close(ours.score(X, WORDS[THREE]), theirs.score(X, WORDS[THREE]))
    assert suite.count == 1


def test_a_suite_asks_the_model_once_for_each_method():
    asked = []

    class Watched(LogisticRegression):
        def predict_proba(self, X):
            asked.append(len(X))
            return super().predict_proba(X)

    scores = scorer(se.Suite([se.ROCAUC(), se.LogLoss(), se.F1()]))(Watched().fit(X, TWO), X, TWO)
    assert (list(scores), asked) == (["rocauc", "logloss", "f1"], [150])


def test_weights_reach_the_metric():
    weight = np.arange(150.0)
    plain = [
        GridSearchCV(LOGISTIC, {"C": [1]}, scoring=scoring, cv=3).fit(X, TWO, sample_weight=weight)
        for scoring in (scorer(se.Accuracy()), "accuracy")
    ]
    assert_close(plain[0].best_score_, plain[1].best_score_)
    with sklearn.config_context(enable_metadata_routing=True):
        model = LogisticRegression().set_fit_request(sample_weight=True)
        routed = cross_val_score(
            model, X, TWO, cv=3, scoring=scorer(se.Accuracy()), params={"sample_weight": weight}
        )
    assert_close(routed.mean(), plain[1].best_score_)


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (se.MAE, r"write MAE\(\)"),
        (se.MeanError(), "no better direction"),
        (se.ConfusionMatrix(), "one number"),
        (se.F1(average=None), "one number"),
        (se.ROCAUC(average=None), "one number"),
        (se.Suite(a=se.GroupBy(se.MAE())), "a metric or a suite"),
    ],
)
def test_what_cannot_choose_a_model_is_refused_before_any_fit(metric, message):
    with pytest.raises(se.InputError, match=message):
        scorer(metric)


def test_what_the_model_cannot_give():
    with pytest.raises(se.InputError, match="RidgeClassifier has no predict_proba"):
        scorer(se.LogLoss())(RidgeClassifier().fit(X, TWO), X, TWO)
    with pytest.raises(se.InputError, match="pos_label="):
        scorer(se.AveragePrecision())(LogisticRegression().fit(X, WORDS[TWO]), X, WORDS[TWO])
    with pytest.raises(se.InputError, match="pos_label="):  # scikit-learn would take 2, and not 1
        scorer(se.ROCAUC(max_fpr=0.2))(LogisticRegression().fit(X, TWO + 1), X, TWO + 1)
    with pytest.raises(se.InputError, match="multilabel=True"):
        scorer(se.ROCAUC())(KNeighborsClassifier().fit(X, TAGS), X, TAGS)
    with pytest.raises(se.InputError, match="GaussianMixture has no classes_"):
        scorer(se.ROCAUC())(GaussianMixture(2, random_state=0).fit(X), X, TWO)
