"""Truth and scores in the shapes that break fixed bins."""

import numpy as np


def _margins(random, n):
    truth = random.integers(0, 2, n)
    return truth, random.normal(size=n) + 1.2 * truth - 0.6


def _shaped(transform):
    def draw(random, n):
        truth, margin = _margins(random, n)
        return truth, transform(margin)

    return draw


def sigmoid(margin):
    return 1 / (1 + np.exp(-margin))


DISTRIBUTIONS = {
    "balanced": _shaped(sigmoid),
    "all below 0.01": _shaped(lambda margin: 0.01 * sigmoid(margin)),
    "saturated near 1": _shaped(lambda margin: sigmoid(3 * margin + 20)),
    "saturated at both ends": _shaped(lambda margin: sigmoid(20 * margin)),
    "raw logits": _shaped(lambda margin: 4 * margin),
    "a band of 1e-4": _shaped(lambda margin: 0.5 + 1e-4 * sigmoid(margin)),
    "amounts up to 1e6": _shaped(lambda margin: 1e6 * sigmoid(2 * margin - 4)),
    "30% exact zeros": _shaped(lambda margin: np.where(margin < -0.61, 0.0, sigmoid(margin))),
}
