"""Make breast_cancer.csv: a logistic regression's out-of-fold predictions on real data.

The data is Breast Cancer Wisconsin (Diagnostic), by W. H. Wolberg, O. L. Mangasarian and
W. N. Street, from the UCI Machine Learning Repository (CC BY 4.0), as scikit-learn ships it.
"""

import csv
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

# Three features of the thirty, so that the model has faults worth finding.
FEATURES = ["mean radius", "mean texture", "mean smoothness"]


def main(path):
    data = load_breast_cancer()
    X = data.data[:, [list(data.feature_names).index(name) for name in FEATURES]]
    malignant = (data.target_names[data.target] == "malignant").astype(int)
    model = make_pipeline(StandardScaler(), LogisticRegression())
    p = cross_val_predict(model, X, malignant, cv=5, method="predict_proba")[:, 1].round(4)
    radius = np.array(["small", "medium", "large"])[np.digitize(X[:, 0], [13, 16])]
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["malignant", "predicted", "probability", "radius"])
        writer.writerows(zip(malignant, (p >= 0.5).astype(int), p, radius, strict=True))


if __name__ == "__main__":
    main(Path(__file__).with_name("breast_cancer.csv"))
