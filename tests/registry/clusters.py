from functools import partial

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


CASES = [
    *(
        Case(
            se.Silhouette(metric),
            data,
            repeated(partial(metrics.silhouette_score, metric=metric)),
            WHOLE,
            # scikit-learn puts equal rows up to 1e-8 apart.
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
