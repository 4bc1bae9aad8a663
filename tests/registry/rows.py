"""Random rows of each kind of problem. The first rows hold every class."""

import numpy as np

ANIMALS = np.array(["ant", "bee", "cat", "dog"])


def _truth(random, n, classes):
    return np.concatenate([np.arange(classes), random.integers(0, classes, n - classes)])


def regression(random, n):
    truth = random.normal(3, 10, n)
    return {"y_true": truth, "y_pred": truth + random.normal(0, 4, n)}


def three_outputs(random, n):
    truth = random.normal(0, [1, 10, 100], (n, 3))
    return {"y_true": truth, "y_pred": truth + random.normal(0, 2, (n, 3))}


def binary_labels(random, n):
    return {"y_true": _truth(random, n, 2), "y_pred": random.integers(0, 2, n)}


def integer_labels(random, n):
    return {"y_true": _truth(random, n, 4), "y_pred": random.integers(0, 5, n)}


def string_labels(random, n):
    return {"y_true": ANIMALS[_truth(random, n, 4)], "y_pred": random.choice(ANIMALS[1:], n)}


def classes_and_clusters(random, n):
    return {"y_true": ANIMALS[_truth(random, n, 4)], "y_pred": random.integers(-1, 3, n) * 10**9}


def binary_scores(random, n):
    truth = _truth(random, n, 2)
    scores = 1 / (1 + np.exp(-random.normal(truth - 0.5, 1.5)))
    return {"y_true": truth, "y_pred": scores.round(random.choice([1, 2, 17]))}


def class_probabilities(random, n):
    return {"y_true": _truth(random, n, 4), "y_pred": random.dirichlet(np.ones(4), n)}


def multilabel_scores(random, n):
    truth = np.column_stack([_truth(random, n, 2) for _ in range(3)])
    return {"y_true": truth, "y_pred": random.random((n, 3)).round(2)}


def weights(random, n, kind):
    """Some are zero, but never those of the first rows."""
    values = random.integers(1, 5, n) if kind == "integer" else random.uniform(0.01, 3, n)
    return values * ((np.arange(n) < 4) | (random.random(n) < 0.9))
