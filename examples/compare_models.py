"""Is a logistic regression better than naive Bayes? Ask on the same rows, and get a clear answer.

    python examples/compare_models.py [FOLDER]

It also writes the predictions as two_models.csv, for `streameval compare`.

The data is Breast Cancer Wisconsin (Diagnostic), by W. H. Wolberg, O. L. Mangasarian and
W. N. Street, from the UCI Machine Learning Repository (CC BY 4.0), as scikit-learn ships it.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import streameval as se

# The first is the baseline.
MODELS = {"bayes": GaussianNB(), "logistic": make_pipeline(StandardScaler(), LogisticRegression())}
METRICS = se.Suite(auc=se.ROCAUC(), recall=se.Recall(threshold=0.5), brier=se.BrierScore())


def predictions():
    """Return the log's columns. Each score comes from a fit that did not see its row."""
    data = load_breast_cancer()
    malignant = (data.target_names[data.target] == "malignant").astype(int)
    log = {"malignant": malignant}
    for name, model in MODELS.items():
        scores = cross_val_predict(model, data.data, malignant, cv=5, method="predict_proba")
        log[name] = scores[:, 1].round(6)
    radius = data.data[:, list(data.feature_names).index("mean radius")]
    return log | {"radius": np.array(["small", "medium", "large"])[np.digitize(radius, [13, 16])]}


def main(folder):
    log = predictions()
    duel = se.Compare(METRICS, models=list(MODELS))
    duel.update(log["malignant"], y_score={name: log[name] for name in MODELS})

    print("Each model alone. The intervals overlap, which looks like a tie:")
    for name in MODELS:
        auc = duel[name]["auc"]
        low, high = auc.interval()
        print(f"  {name:8}  AUC {auc.result():.3f} ({low:.3f} to {high:.3f})")

    print("Logistic minus Bayes. Both find the same rows hard, and pairing cancels that:")
    for name in METRICS:
        change = duel.difference("logistic", name)
        ends = f"{change.low:+.3f} to {change.high:+.3f}"
        print(f"  {name:8}  {change.value:+.3f} ({ends}), p = {change.p_value:.2g}")

    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "two_models.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([log, *zip(*log.values(), strict=True)])
    se.write_report(duel, folder / "two_models.html", title="Naive Bayes or logistic regression?")
    print(f"The predictions and the report are in {folder}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default=Path("plots"))
    main(parser.parse_args().folder)
