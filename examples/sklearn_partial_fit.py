"""Test on each chunk and then train on it, with scikit-learn's partial_fit."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import SGDClassifier
from sklearn.utils import gen_batches, shuffle

import streameval as se


def main():
    images, digits = shuffle(*load_digits(return_X_y=True), random_state=0)
    model = SGDClassifier(random_state=0)
    scores = se.Suite(overall=se.Accuracy(), recent=se.Rolling(se.Accuracy(), size=300))
    for step, chunk in enumerate(gen_batches(len(digits), 100)):
        if step:
            scores.update(digits[chunk], model.predict(images[chunk]))
        model.partial_fit(images[chunk], digits[chunk], classes=np.arange(10))
    result = scores.result()
    print(f"accuracy {result['overall']:.3f} on {scores.count:,} rows")
    print(f"accuracy {result['recent']:.3f} on the last 300")


if __name__ == "__main__":
    main()
