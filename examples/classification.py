"""Evaluate classifiers chunk by chunk: three uneven classes, then two models side by side.

    python examples/classification.py [FOLDER]

The breast cancer data ships with scikit-learn, and is the Wisconsin diagnostic set of
Wolberg, Street and Mangasarian (1995).
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import gen_batches

import streameval as se


def predictions(model, X, y):
    """Fit a model, and yield its test rows in chunks, as a log would hold them."""
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=42)
    model.fit(X_train, y_train)
    for chunk in gen_batches(len(y_test), 50):
        rows = X_test[chunk]
        yield rows, y_test[chunk], model.predict(rows), model.predict_proba(rows)


def generated(folder):
    data = make_classification(
        n_samples=1000, n_classes=3, n_informative=3, weights=[0.1, 0.3, 0.6], random_state=42
    )
    suite = se.Suite(
        report=se.ClassificationReport(),
        matrix=se.ConfusionMatrix(normalize="true"),
        auc=se.ROCAUC(),
        average_precision=se.AveragePrecision(),
    )
    for _, truth, labels, scores in predictions(RandomForestClassifier(random_state=42), *data):
        suite.update(truth, labels, y_score=scores)
    print("Three generated classes", suite["report"].result(), sep="\n")
    print(f"Macro ROC-AUC {suite['auc'].result():.4f}\n")
    se.plot(suite).savefig(folder / "classification_generated.png")


def by_radius(model):
    """Evaluate a model on the tumours, apart for each band of their mean radius."""
    data = load_breast_cancer()
    malignant = {"pos_label": "malignant"}
    suite = se.Suite(
        accuracy=se.Accuracy(),
        f1=se.F1(**malignant, zero_division=np.nan),
        auc=se.ROCAUC(**malignant),
        matrix=se.ConfusionMatrix(),
        calibration=se.CalibrationCurve(**malignant),
    )
    grouped = se.GroupBy(suite)
    bands = np.array(["under 12", "12 to 14", "14 to 16", "16 and over"])
    diagnosis = data.target_names[data.target]
    for X, truth, labels, scores in predictions(model, data.data, diagnosis):
        band = bands[np.digitize(X[:, 0], [12, 14, 16])]
        grouped.update(truth, labels, y_score=scores[:, 1], group=band)
    return grouped


def breast_cancer(folder):
    models = {
        "forest": by_radius(RandomForestClassifier(random_state=42)),
        "stump": by_radius(DecisionTreeClassifier(max_depth=1, random_state=42)),
    }
    figure, (left, middle, right) = pyplot.subplots(1, 3, figsize=(12, 3.8), layout="constrained")
    print("Breast cancer")
    for name, grouped in models.items():
        total = grouped.total()
        for metric in ("accuracy", "f1", "auc"):
            value, (low, high) = total[metric].result(), total[metric].interval(0.95)
            print(f"  {name:6} {metric:8} {value:.4f}  (95% interval {low:.3f} to {high:.3f})")
        se.plot(total["auc"], middle, label=name)
    se.plot(models["forest"].total()["matrix"], left)
    se.plot(models["forest"], right, member="accuracy")
    left.set_title("The forest's confusion matrix")
    middle.set_title("Two models' ROC curves")
    right.set_title("The forest, by tumour radius")
    figure.get_layout_engine().set(wspace=0.06, h_pad=0.1, w_pad=0.1)
    figure.savefig(folder / "classification_breast_cancer.png")
    report = folder / "classification_breast_cancer.html"
    se.write_report(models["forest"], report, title="Breast cancer, by tumour radius")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default=Path("plots"))
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    generated(folder)
    breast_cancer(folder)
    print(f"\nThe plots and the report are in {folder}")
