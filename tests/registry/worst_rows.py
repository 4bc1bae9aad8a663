"""`WorstRows`, on rows with many ties and repeats."""

import numpy as np

import streameval as se
from tests.registry import Case


def errors_with_ids(random, n):
    values = random.integers(0, 4, (2, n)).astype(float)
    return {"y_true": values[0], "y_pred": values[1], "id": random.integers(0, 20, n)}


def forecasts_with_ids(random, n):
    names = np.array(["a", "b", "c"])[random.integers(0, 3, n)]
    return {"y_true": random.integers(0, 2, n), "y_score": random.random(n), "id": names}


CASES = [
    Case(se.WorstRows(5), errors_with_ids),
    Case(se.WorstRows(3, loss="log"), forecasts_with_ids),
    Case(se.Rolling(se.WorstRows(2, loss="squared"), 9), errors_with_ids),
]
