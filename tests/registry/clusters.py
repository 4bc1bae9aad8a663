from functools import partial

import numpy as np
from sklearn import metrics

import streameval as se
from tests.registry import Case, rows
from tests.registry.core import repeated

WHOLE = (None, "integer")


def points(random, n):
    labels = rows.integer_labels(random, n)["y_true"]
    return {"X": random.normal(labels[:, None], 1, (n, 3)), "y_pred": labels}


def repeated_points(random, n):
    return {
        "X": random.integers(-1, 2, (n, 2)),
        "y_pred": rows.string_labels(random, n)["y_true"],
    }


def points_in_many_clusters(random, n):
    return {"X": random.normal(size=(n, 2)), "y_pred": random.geometric(0.2, n)}


def points_with_everything(random, n):
    return {
        **points(random, n),
        "y_true": random.integers(0, 3, n),
        "group": random.integers(0, 2, n),
        "time": random.uniform(0, 7200, n),
    }


def regression_with_features(random, n):
    return {**rows.three_outputs(random, n), "X": random.normal(size=(n, 2))}


def star_ratings(random, n):
    return {"y_true": random.integers(1, 6, n), "y_pred": random.integers(1, 6, n)}


def inertia(X, labels):
    return sum(X[labels == c].var(axis=0).sum() * np.sum(labels == c) for c in np.unique(labels))


def against_truth():
    for metric, score in [
        (se.MutualInfo(), metrics.mutual_info_score),
        (se.Homogeneity(), metrics.homogeneity_score),
        (se.Completeness(), metrics.completeness_score),
        (se.VMeasure(), metrics.v_measure_score),
        (se.VMeasure(beta=0.3), partial(metrics.v_measure_score, beta=0.3)),
        (se.FowlkesMallows(), metrics.fowlkes_mallows_score),
    ]:
        yield Case(metric, rows.classes_and_clusters, repeated(score), WHOLE)
    for how in ["arithmetic", "geometric", "min", "max"]:
        for metric, score in [
            (se.NormalizedMutualInfo, metrics.normalized_mutual_info_score),
            (se.AdjustedMutualInfo, metrics.adjusted_mutual_info_score),
        ]:
            reference = repeated(partial(score, average_method=how))
            yield Case(metric(average_method=how), rows.integer_labels, reference, WHOLE)
    entropies = [se.MutualInfo(), se.NormalizedMutualInfo(), se.VMeasure()]
    yield Case(se.Suite(entropies), rows.classes_and_clusters, weights=("fractional",))


CASES = [
    *against_truth(),
    *(
        Case(se.CalinskiHarabasz(), data, repeated(metrics.calinski_harabasz_score), WHOLE)
        for data in [points, repeated_points]
    ),
    *(Case(se.Inertia(), data, repeated(inertia), WHOLE) for data in [points, repeated_points]),
    # scikit-learn puts a lone row up to 1e-7 from its own centre.
    Case(se.DaviesBouldin(), points, repeated(metrics.davies_bouldin_score), WHOLE, 1e-6),
    Case(se.DaviesBouldin(max_samples=16), repeated_points, weights=WHOLE),
    Case(se.DaviesBouldin(max_samples=12), points_in_many_clusters, weights=WHOLE),
    Case(se.Rolling(se.DaviesBouldin(max_samples=16), 20), points, weights=WHOLE),
    Case(se.Rolling(se.CalinskiHarabasz(), 9), repeated_points, weights=WHOLE),
    *(
        Case(
            se.Silhouette(metric),
            data,
            repeated(partial(metrics.silhouette_score, metric=metric)),
            WHOLE,
            # scikit-learn puts the copies that stand for a weight up to 1e-8 apart.
            tolerance=1e-7 if (metric, data) == ("euclidean", points) else 1e-12,
        )
        for metric in ["euclidean", "manhattan", "cosine", "sqeuclidean"]
        for data in [points, repeated_points]
    ),
    Case(se.Silhouette(max_samples=17), points, weights=WHOLE),
    Case(se.Silhouette(max_samples=16), repeated_points, weights=WHOLE),
    Case(se.Silhouette(max_samples=12), points_in_many_clusters, weights=WHOLE),
    Case(se.Rolling(se.Silhouette(max_samples=16), 20), repeated_points, weights=WHOLE),
    Case(
        se.GroupBy(
            se.Windowed(
                se.Suite([se.Silhouette(max_samples=16), se.RandIndex()]), "1h", every="20m"
            )
        ),
        points_with_everything,
        weights=WHOLE,
    ),
    Case(se.Sample(1), rows.regression),
    Case(se.Sample(10), star_ratings),
    Case(se.Sample(10), regression_with_features),
    Case(se.Rolling(se.Sample(5), 9), rows.regression),
    Case(se.Rolling(se.Suite([se.Sample(5), se.MAE()]), 9), regression_with_features),
]
