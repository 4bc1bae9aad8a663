"""Published figures for real models, and river's answers, fed in chunks and as shards."""

import numpy as np
import pytest
import river.metrics
from sklearn import datasets, metrics
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split

import streameval as se
from tests.registry import rows
from tests.support import in_chunks, in_shards

either_way = pytest.mark.parametrize("feed", [in_chunks, in_shards])


def held_out(model, features, truth):
    train, test, train_truth, test_truth = train_test_split(
        features, truth, test_size=0.3, random_state=42
    )
    return test_truth, model.fit(train, train_truth).predict(test)


@pytest.fixture(scope="module")
def forest():
    data = datasets.make_classification(
        n_samples=1000, n_classes=3, n_informative=3, weights=[0.1, 0.3, 0.6], random_state=42
    )
    return held_out(RandomForestClassifier(random_state=42), *data)


@either_way
def test_linear_regression(feed):
    data = datasets.make_regression(n_samples=200, n_features=1, noise=15, random_state=42)
    result = feed(
        se.Suite([se.MAE(), se.MSE(), se.RMSE()]), *held_out(LinearRegression(), *data)
    ).result()
    assert result == pytest.approx({"mae": 12.6289, "mse": 261.5702, "rmse": 16.1731}, abs=5e-5)


@either_way
def test_random_forest(feed, forest):
    def score(metric):
        return feed(metric, *forest).result()

    assert score(se.F1(average=None)) == pytest.approx({0: 0.67, 1: 0.82, 2: 0.90}, abs=0.005)
    assert score(se.Accuracy()) == pytest.approx(0.86, abs=0.005)
    for average, expected in [("macro", [0.84, 0.77, 0.80]), ("weighted", [0.85, 0.86, 0.85])]:
        found = [score(metric(average=average)) for metric in (se.Precision, se.Recall, se.F1)]
        assert found == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(
    "options",
    [{}, {"digits": 4}, {"labels": [2, 0]}, {"target_names": ["a", "a rather long name", "c"]}],
)
def test_the_report_prints_as_scikit_learns(forest, options):
    report = in_chunks(se.ClassificationReport(**options), *forest).result()
    assert str(report) == metrics.classification_report(*forest, **options)


@either_way
def test_a_binary_confusion_matrix(feed):
    counts = [71, 1, 5, 37]
    suite = se.Suite([se.Precision(), se.Recall(), se.F1(), se.MCC(), se.ConfusionMatrix()])
    result = feed(suite, np.repeat([0, 0, 1, 1], counts), np.repeat([0, 1, 0, 1], counts)).result()
    assert np.asarray(result.pop("confusionmatrix")).tolist() == [[71, 1], [5, 37]]
    expected = [0.9736842105263158, 0.8809523809523809, 0.925, 0.8872442622820285]
    assert list(result.values()) == pytest.approx(expected, rel=1e-15)


@either_way
def test_k_means(feed):
    features, truth = datasets.make_blobs(
        n_samples=500, centers=4, cluster_std=0.6, random_state=42
    )
    clusters = KMeans(4, random_state=42, n_init=10).fit_predict(features)
    guesses = np.random.default_rng(0).integers(0, 4, 500)
    assert feed(se.AdjustedRandIndex(), truth, clusters).result() == 1.0
    assert feed(se.AdjustedRandIndex(), truth, np.array([2, 0, 3, 1])[clusters]).result() == 1.0
    assert abs(feed(se.AdjustedRandIndex(), truth, guesses).result()) < 0.02


@pytest.mark.parametrize(
    ("ours", "theirs", "make_rows"),
    [
        (se.MAE(), "MAE", rows.regression),
        (se.MSE(), "MSE", rows.regression),
        (se.RMSE(), "RMSE", rows.regression),
        (se.R2(), "R2", rows.regression),
        (se.Accuracy(), "Accuracy", rows.string_labels),
        (se.Precision(), "Precision", rows.binary_labels),
        (se.Recall(), "Recall", rows.binary_labels),
        (se.F1(), "F1", rows.binary_labels),
        (se.F1(average="macro"), "MacroF1", rows.integer_labels),
        (se.F1(average="micro"), "MicroF1", rows.integer_labels),
        (se.F1(average="weighted"), "WeightedF1", rows.integer_labels),
        (se.MCC(), "MCC", rows.binary_labels),
        (se.RandIndex(), "Rand", rows.integer_labels),
        (se.AdjustedRandIndex(), "AdjustedRand", rows.integer_labels),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_agreement_with_river(ours, theirs, make_rows):
    ours, theirs = ours.fresh(), getattr(river.metrics, theirs)()
    columns = make_rows(np.random.default_rng(1), 300).values()
    for row in zip(*(column.tolist() for column in columns), strict=True):
        ours.update(*row)
        theirs.update(*row)
    assert ours.result() == pytest.approx(theirs.get(), rel=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_long_unbalanced_confusion_matrix_with_late_labels(weighted):
    random = np.random.default_rng(0)
    truth, predicted = random.choice([0, 1, 15], (2, 40_001), p=[0.95, 0.04, 0.01])
    truth[20_000::977], predicted[30_000::501] = 16, -3
    weight = random.random(len(truth)) if weighted else None
    np.testing.assert_allclose(
        se.ConfusionMatrix().update(truth, predicted, sample_weight=weight).result().counts,
        metrics.confusion_matrix(truth, predicted, sample_weight=weight),
        rtol=1e-12,
    )
