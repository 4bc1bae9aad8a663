"""Evaluate linear regressions chunk by chunk, and plot a sample of their rows.

    python examples/regression.py [FOLDER]

The diabetes data ships with scikit-learn, and is from Efron, Hastie, Johnstone and
Tibshirani, "Least Angle Regression" (2004).
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.datasets import load_diabetes, make_regression
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split
from sklearn.utils import gen_batches

import streameval as se

# WithInterval adds a confidence interval. Sample keeps at most 500 rows to plot, however many come.
METRICS = se.Suite(
    mae=se.WithInterval(se.MAE()),
    mse=se.MSE(),
    rmse=se.RMSE(),
    r2=se.WithInterval(se.R2()),
    rows=se.Sample(500),
)


def predictions(X, y):
    """Fit a model, and yield its test rows in chunks, as a log would hold them."""
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=42)
    model = LinearRegression().fit(X_train, y_train)
    for chunk in gen_batches(len(y_test), 16):
        yield X_test[chunk], y_test[chunk], model.predict(X_test[chunk])


def show(title, suite):
    print(f"{title}, {suite.count} test rows")
    for name in ("mae", "mse", "rmse", "r2"):
        print(f"  {name.upper():4} {suite[name].result():9.4f}")
    low, high = suite["mae"].interval(0.95)
    print(f"  95% interval of the MAE: {low:.2f} to {high:.2f}\n")


def generated(folder):
    suite = METRICS.fresh()
    data = make_regression(n_samples=200, n_features=1, noise=15, random_state=42)
    for X, truth, predicted in predictions(*data):
        suite.update(truth, predicted, X=X)
    show("A generated line", suite)
    se.plot(suite).savefig(folder / "regression_generated.png")


def diabetes(folder):
    data = load_diabetes(scaled=False)
    age, bmi = data.feature_names.index("age"), data.feature_names.index("bmi")
    by_age = se.GroupBy(METRICS)
    for X, truth, predicted in predictions(data.data, data.target):
        band = np.array(["under 40", "40 to 59", "60 and over"])[np.digitize(X[:, age], [40, 60])]
        by_age.update(truth, predicted, X=X, group=band)
    everyone = by_age.total()
    show("Diabetes progression", everyone)

    ax = se.plot(everyone["rows"], feature=bmi)
    ax.set(title="Diabetes progression", xlabel="Body mass index", ylabel="Progression")
    ax.figure.savefig(folder / "regression_diabetes.png")
    se.write_report(by_age, folder / "regression_diabetes.html", title="Diabetes, by age")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default=Path("plots"))
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    generated(folder)
    diabetes(folder)
    print(f"The plots and the report are in {folder}")
