import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

import streameval as se
from benchmarks import silhouette as data_sets
from tests.support import assert_close, in_chunks, in_shards

DISTANCES = ["euclidean", "manhattan", "cosine", "sqeuclidean"]
ON_FEATURES = pytest.mark.parametrize("metric", [se.Silhouette(), se.CalinskiHarabasz()], ids=repr)


def blobs(n, seed=0):
    return data_sets.five_blobs(np.random.default_rng(seed), n)


@pytest.mark.parametrize(
    ("k", "expected"), [(2, 0.6187), (3, 0.8021), (4, 0.8757), (5, 0.7372), (6, 0.5908)]
)
def test_choosing_k_on_four_blobs(k, expected):
    X, _ = make_blobs(n_samples=500, centers=4, cluster_std=0.6, random_state=42)
    labels = KMeans(k, random_state=42, n_init=10).fit_predict(X)
    result = in_chunks(se.Silhouette(), X, labels, size=64).result()
    assert round(result, 4) == expected
    assert_close(result, metrics.silhouette_score(X, labels))


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize(("n", "features"), [(5, 1), (129, 5), (1501, 9)])
def test_every_coefficient_with_copies_zeros_and_lone_rows(distance, n, features):
    random = np.random.default_rng(n)
    X, labels = random.integers(-3, 4, (n, features)), np.arange(n) % 3
    X[n // 2 :: 7], X[1], labels[-1] = 0, X[0], 9
    expected = metrics.silhouette_samples(X, labels, metric=distance)
    assert_close(se.silhouette_samples(X, labels, metric=distance), expected)
    assert_close(se.Silhouette(distance).update(X, labels).result(), expected.mean())


def test_rows_that_are_all_alike_score_zero():
    assert se.Silhouette().update(np.ones((6, 2)), [0, 0, 0, 1, 1, 1]).result() == 0
    assert se.CalinskiHarabasz().update(np.ones((6, 2)), [0, 0, 0, 1, 1, 1]).result() == 1


@ON_FEATURES
def test_scale_and_offset_lose_no_digits(metric):
    X, labels = blobs(200)
    X = (X * 64).round()
    expected = metric.fresh().update(X, labels).result()
    for moved in (X + 1e12, X * 2.0**600, X * 2.0**-600):
        assert metric.fresh().update(moved, labels).result() == expected


def test_weights_repeat_rows():
    X, labels = blobs(60)
    weight = np.random.default_rng(0).integers(0, 4, 60)
    copies = X.repeat(weight, axis=0)
    expected = metrics.silhouette_score(
        cdist(copies, copies), labels.repeat(weight), metric="precomputed"
    )
    assert_close(se.Silhouette().update(X, labels, sample_weight=weight).result(), expected)


@ON_FEATURES
@pytest.mark.parametrize("labels", [[4, 4, 4], [1, 2, 3]])
def test_one_cluster_or_one_for_each_row_is_undefined(metric, labels):
    assert math.isnan(metric.fresh().update([0, 1, 5], labels).result())
    assert np.isnan(se.silhouette_samples([0, 1, 5], labels)).all()


def test_samples_are_sorted_for_a_plot_and_belong_to_their_rows():
    X, codes = blobs(300)
    labels = np.array(list("edcba"))[codes]
    metric = se.Silhouette().update(X, labels)
    expected = metrics.silhouette_samples(X, labels)
    order = np.lexsort([-expected, labels])
    samples = metric.samples()
    assert_close(samples.coefficients, expected[order])
    assert samples.labels.tolist() == labels[order].tolist()
    assert (samples.features == X[order]).all()
    assert (samples.weights == 1).all()
    assert metric.interval() == (metric.result(), metric.result())
    for array in (samples.coefficients, samples.features, samples.weights):
        array[:] = 0
    assert_close(metric.samples().coefficients, expected[order])


def test_nothing_to_score():
    assert [len(column) for column in se.Silhouette().samples()] == [0] * 4
    assert np.isnan(se.Silhouette().interval()).all()
    assert se.silhouette_samples(np.empty((0, 2)), []).shape == (0,)


def test_a_rare_cluster_is_kept_whole_and_weighs_what_it_should():
    X, labels = data_sets.one_rare_cluster(np.random.default_rng(0), 20_000)
    metric = se.Silhouette(max_samples=1000).update(X, labels)
    samples = metric.samples()
    assert len(samples.labels) == 1000
    assert (samples.labels == 3).sum() == (labels == 3).sum()
    assert_close(np.bincount(samples.labels, samples.weights), np.bincount(labels))
    assert_close(np.average(samples.coefficients, weights=samples.weights), metric.result())


@pytest.mark.parametrize("data", data_sets.DATA)
def test_the_estimate_has_the_same_bits_in_any_split(data):
    X, labels = data(np.random.default_rng(0), 6000)
    metric = se.Silhouette(max_samples=600)
    whole = metric.fresh().update(X, labels)
    for other in in_chunks(metric, X[::-1], labels[::-1], size=211), in_shards(metric, X, labels):
        assert other.to_bytes() == whole.to_bytes()
        assert (other.result(), other.interval()) == (whole.result(), whole.interval())


@pytest.mark.parametrize(
    "data", [data_sets.five_blobs, data_sets.one_row_is_half, data_sets.random_labels]
)
def test_the_interval_covers_and_is_not_needlessly_wide(data):
    covered, errors, widths = 0, [], []
    for seed in range(60):
        X, labels = data(np.random.default_rng(seed), 1500)
        metric = se.Silhouette(max_samples=300).update(X, labels)
        exact, (low, high) = se.silhouette_samples(X, labels).mean(), metric.interval()
        covered += low <= exact <= high
        errors.append(metric.result() - exact)
        widths.append(high - low)
    assert covered >= 54
    assert np.mean(widths) < 6 * math.sqrt(np.mean(np.square(errors)))


def test_much_repeated_rows_are_found_whether_or_not_they_were_sampled():
    X, labels = blobs(30_000)
    weight = np.ones(30_000, int)
    weight[:20] = 2000
    metric = se.Silhouette(max_samples=2000).update(X, labels, sample_weight=weight)
    samples = metric.samples()
    found = dict(zip(map(tuple, samples.features), samples.weights, strict=True))
    np.testing.assert_allclose([found[tuple(row)] for row in X[:20]], 2000, rtol=0.01)
    copies = X.repeat(weight, axis=0), labels.repeat(weight)
    assert metric.fresh().update(*copies).result() == metric.result()


def test_a_few_rows_repeated_many_times_stay_exact():
    X, labels = blobs(40)
    chosen = np.random.default_rng(0).integers(0, 40, 2000)
    expected = metrics.silhouette_score(X[chosen], labels[chosen], metric="manhattan")
    metric = se.Silhouette("manhattan", max_samples=40).update(X[chosen], labels[chosen])
    assert_close(metric.interval(), (expected, expected))


@pytest.mark.parametrize(
    ("clusters", "named"), [(90, "90 clusters"), (20_000, "over 100 clusters")]
)
def test_too_many_clusters_cost_no_memory_and_say_so(clusters, named):
    X, _ = blobs(40_000)
    labels = np.char.add("cluster ", (np.arange(40_000) % clusters).astype(str))
    metric = in_chunks(se.Silhouette(max_samples=100), X, labels, size=5000)
    assert len(metric.to_bytes()) < 20_000
    with pytest.warns(se.MetricWarning, match=f"max_samples=100 is too few rows for {named}"):
        assert math.isnan(metric.result())


def test_no_matrix_of_all_distances_is_made():
    X, labels = blobs(6000)
    se.silhouette_samples(X[:20], labels[:20])
    tracemalloc.start()
    se.silhouette_samples(X, labels)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 6000**2 * 8 / 20


def test_calinski_harabasz_with_more_sums_than_one_call_takes():
    random = np.random.default_rng(0)
    X, labels = random.normal(size=(2000, 40)), random.integers(0, 500, 2000)
    result = in_shards(se.CalinskiHarabasz(), X, labels).result()
    assert_close(result, metrics.calinski_harabasz_score(X, labels))


@ON_FEATURES
def test_ways_to_pass_the_rows(metric):
    X, labels = blobs(50)
    expected = metric.fresh().update(X, labels).result()
    by_row = metric.fresh()
    for row, label in zip(X.tolist(), labels.tolist(), strict=True):
        by_row.update([row], label)
    suite = se.Suite(own=metric, ari=se.AdjustedRandIndex())
    results = [
        by_row.result(),
        metric.fresh().update(X=X, labels=labels).result(),
        metric.fresh().update(pd.DataFrame(X), labels=pd.Series(labels)).result(),
        suite.update(labels % 2, labels, X=X).result()["own"],
        se.Suite(own=metric).update(X, labels).result()["own"],
        se.GroupBy(metric).update(X, labels, group=5).result()[5],
        se.Windowed(metric, "1h").update(X, labels, time=0).result(),
        se.Rolling(metric, 50).update(X + 9, labels + 1).update(X, labels).result(),
    ]
    assert results == [expected] * len(results)


@ON_FEATURES
@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"X": [[1, 2, 3]], "labels": [0]}, "number of features is 2 in some rows and 3"),
        ({"X": [[1, math.nan]], "labels": [0]}, "X is missing at row 0"),
        ({"X": [[1, math.inf]], "labels": [0]}, "must be finite"),
        ({"X": [["a", "b"]], "labels": [0]}, "expected numbers"),
        ({"X": [[1, 2]], "labels": ["a"]}, "cluster labels are numbers in some rows"),
        ({"X": [[1, 2]]}, "y_pred is required"),
        ({"X": [0], "labels": [[1, 2]]}, r"the order is \(X, labels\)"),
        ({"X": [[1, 2]], "labels": [0], "y_pred": [0]}, "given twice"),
        ({"X": [[1, 2]], "labels": [0], "sample_weight": [0.5]}, "integer weights"),
        ({"X": [[1, 2]], "labels": [0], "sample_weight": [1e19]}, "at most 1,000,000,000 times"),
    ],
)
def test_bad_rows_are_refused_and_change_nothing(metric, arguments, problem):
    metric = metric.fresh().update([[0, 0], [0, 1], [5, 5]], [0, 0, 1])
    before = metric.to_bytes()
    with pytest.raises(se.InputError, match=problem):
        metric.update(**arguments)
    assert metric.to_bytes() == before


def test_other_mistakes_are_named():
    with pytest.raises(se.InputError, match="metric must be one of"):
        se.Silhouette("chebyshev")
    with pytest.raises(se.InputError, match="filter the rows first"):
        se.Silhouette(ignore_label=-1).update([1, 2], [0, -1])
    with pytest.raises(se.InputError, match=r"^labels is missing at row 1$"):
        se.silhouette_samples([1, 2], [0, None])
    with pytest.raises(se.InputError, match="X is required"):
        se.Suite([se.Silhouette(), se.Sample()]).update([1, 2], [1, 2])
