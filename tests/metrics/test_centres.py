"""Inertia and the Davies-Bouldin index."""

import math

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.cluster import KMeans

import streameval as se


def blobs(n, seed=0, clusters=5):
    random = np.random.default_rng(seed)
    labels = random.integers(0, clusters, n)
    return random.normal(0, 3, (clusters, 4))[labels] + random.normal(size=(n, 4)), labels


def test_inertia_is_that_of_k_means():
    X, _ = blobs(500)
    fitted = KMeans(4, n_init=1, tol=0, random_state=0).fit(X)
    assert se.Inertia().score(X, fitted.labels_) == pytest.approx(fitted.inertia_, rel=1e-12)
    assert se.Inertia().score([[1], [3]], [0, 0]) == 2


def test_davies_bouldin_is_exact_while_the_rows_fit():
    X, labels = blobs(900, clusters=30)
    centres = np.array([X[labels == c].mean(axis=0) for c in range(30)])
    radii = np.array([cdist(X[labels == c], centres[[c]]).mean() for c in range(30)])
    overlaps = (radii + radii[:, None]) / (cdist(centres, centres) + np.diag([np.inf] * 30))
    found = se.DaviesBouldin().update(X, labels)
    assert found.result() == pytest.approx(overlaps.max(axis=1).mean(), rel=1e-13)
    assert found.interval() == (found.result(),) * 2


@pytest.mark.parametrize(("shift", "scale"), [(2.0**40, 1), (0, 2.0**600), (0, 2.0**-600)])
def test_neither_place_nor_size_costs_digits(shift, scale):
    X, labels = blobs(300)
    X = (X * 256).round() / 256
    near, far = (se.DaviesBouldin().score(each, labels) for each in (X, X * scale + shift))
    assert far == pytest.approx(near, rel=1e-13)
    assert se.Inertia().score(X + shift, labels) == se.Inertia().score(X, labels)


def test_the_estimates_interval_holds_the_exact_index():
    misses, errors, widths = 0, [], []
    for seed in range(40):
        X, labels = blobs(2000, seed)
        exact = metrics.davies_bouldin_score(X, labels)
        found = se.DaviesBouldin(max_samples=250).update(X, labels)
        low, high = found.interval()
        misses += not low <= exact <= high
        errors.append(found.result() / exact - 1)
        widths.append((high - low) / exact)
    assert misses <= 5
    assert np.mean(widths) < 6 * np.std(errors) < 0.2


def test_what_is_undefined_or_left_out_is_said():
    assert math.isnan(se.DaviesBouldin().score([[0], [1]], [0, 0]))
    assert math.isnan(se.DaviesBouldin().score([[0], [1]], [0, 1]))
    with pytest.warns(se.MetricWarning, match="the same centre"):
        assert se.DaviesBouldin().score([[-1], [1], [-2], [2]], [0, 0, 1, 1]) == 0
    with pytest.warns(se.MetricWarning, match="max_samples=8 is too few rows for over 8"):
        assert math.isnan(se.DaviesBouldin(max_samples=8).score(*blobs(200, clusters=20)))


@pytest.mark.parametrize("metric", [se.Inertia(), se.DaviesBouldin(), se.Silhouette()])
def test_only_units_give_a_difference_its_interval(metric):
    X, labels = blobs(400)
    both = {"old": np.where(np.arange(400) % 8, labels, 0), "new": labels}
    refused = pytest.raises(se.InputError, match="ByUnit inside the Compare")
    marked = pytest.warns(se.MetricWarning, match="these rows alone")
    with refused if isinstance(metric, se.Inertia) else marked:
        se.Compare(metric, models=both).update(X=X, y_pred=both).difference("new")
    paired = se.Compare(se.ByUnit(metric), models=both)
    found = paired.update(X=X, y_pred=both, unit=np.arange(400)).difference("new")
    assert found.value == metric.score(X, both["new"]) - metric.score(X, both["old"])
    assert found.low < found.value < found.high
    assert found.p_value < 0.05
