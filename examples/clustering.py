"""Pick the number of clusters by silhouette, then compare the clusters with the truth.

    python examples/clustering.py [FOLDER]

The breast cancer data ships with scikit-learn, and is the Wisconsin diagnostic set of
Wolberg, Street and Mangasarian (1995).
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from sklearn.cluster import KMeans
from sklearn.datasets import load_breast_cancer, make_blobs
from sklearn.preprocessing import scale
from sklearn.utils import gen_batches

import streameval as se


def pick_k(X, picture):
    """Score a clustering for each k, plot them, and return the best one's labels."""
    labels = {k: KMeans(k, random_state=42, n_init=10).fit_predict(X) for k in range(2, 7)}
    by_k = se.GroupBy(se.Silhouette())
    for k in labels:
        for chunk in gen_batches(len(X), 100):
            by_k.update(X[chunk], labels[k][chunk], group=k)
    scores = by_k.result()
    best = max(scores, key=scores.get)
    for k, score in scores.items():
        print(f"  k = {k}: silhouette {score:.4f}" + (" <- best" if k == best else ""))

    figure, axes = pyplot.subplots(1, 3, figsize=(14, 4.2), layout="constrained")
    se.plot(by_k, axes[0])
    se.plot(by_k[best], axes[1], kind="silhouette")
    se.plot(by_k[best], axes[2], kind="clusters")
    figure.savefig(picture)
    return labels[best]


def compare(truth, clusters):
    """A cluster's number means nothing, so ARI ignores it. Chance scores near 0."""
    k = clusters.max() + 1
    candidates = {
        "the clusters": clusters,
        "the same, relabelled": (clusters + 1) % k,
        "random clusters": np.random.default_rng(42).integers(0, k, len(clusters)),
    }
    for name, labels in candidates.items():
        ari = se.AdjustedRandIndex()
        for chunk in gen_batches(len(truth), 100):
            ari.update(truth[chunk], labels[chunk])
        print(f"  ARI of {name}: {ari.result():.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default=Path("plots"))
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)

    print("Four generated blobs")
    X, truth = make_blobs(n_samples=500, centers=4, cluster_std=0.6, random_state=42)
    compare(truth, pick_k(X, folder / "clustering_generated.png"))

    print("\nBreast cancer, clustered without the diagnoses")
    data = load_breast_cancer()
    clusters = pick_k(scale(data.data), folder / "clustering_breast_cancer.png")
    compare(data.target_names[data.target], clusters)
    print(f"\nThe plots are in {folder}")
