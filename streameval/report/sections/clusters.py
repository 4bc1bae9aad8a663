"""The clusters: their sizes, how well each is set apart, and what they hold of the truth."""

from typing import Any

import numpy as np

from streameval.metrics.clustering.calinski_harabasz import CalinskiHarabasz, Inertia
from streameval.metrics.clustering.davies_bouldin import DaviesBouldin
from streameval.metrics.clustering.silhouette import Silhouette
from streameval.report.known import Known
from streameval.report.naming import told_apart
from streameval.report.sections.base import MAX_TABLE_ROWS, Finding, Section, amount, percent
from streameval.results.markup import Cell, Table
from streameval.results.tables import MAX_COLUMNS
from streameval.results.text import counted, cut_note, number_text
from streameval.states.cluster_sums import ClusterMoments
from streameval.states.pairs import Cells

_MAX_CROSSED = 100


def _sizes(known: Known) -> dict[Any, float]:
    if cells := known.contingency:
        sizes = np.bincount(cells.predicted, cells.weights).tolist()
        return dict(zip(cells.predicted_labels, sizes, strict=True))
    for _, states in known.each(CalinskiHarabasz | DaviesBouldin | Inertia):
        return dict(sorted(states[ClusterMoments()].sizes.items()))
    for metric, states in known.each(Silhouette):
        if (kept := metric._estimate(states)[0]) is not None:
            return dict(zip(kept.labels, kept.sizes.tolist(), strict=True))
    return {}


def _silhouettes(known: Known) -> dict[Any, float]:
    for metric, states in known.each(Silhouette):
        rows = metric._showing(states).samples()
        labels, places = np.unique(rows.labels, return_inverse=True)
        sums = np.bincount(places, rows.coefficients * rows.weights)
        means = sums / np.bincount(places, rows.weights)
        return dict(zip(labels.tolist(), means.tolist(), strict=True))
    return {}


def _commonest_classes(cells: Cells) -> dict[Any, tuple[str, float]]:
    names = told_apart(cells.true_labels)
    return {
        cells.predicted_labels[cells.predicted[n]]: (names[cells.true[n]], cells.weights[n])
        for n in np.argsort(cells.weights, kind="stable").tolist()
    }


def clusters_section(known: Known) -> Section:
    """List the clusters from the largest down, and cross them with the true classes."""
    if not (total := sum((sizes := _sizes(known)).values())):
        return Section("Clusters")
    largest = sorted(sizes, key=lambda cluster: -sizes[cluster])
    names = dict(zip(largest, told_apart(largest), strict=True))
    cells, silhouettes = known.contingency, _silhouettes(known)
    commonest = _commonest_classes(cells) if cells else {}

    def row(cluster: Any) -> list[Cell]:
        found = [Cell(amount(sizes[cluster])), Cell(percent(sizes[cluster], total))]
        if silhouettes:
            found.append(Cell(number_text(silhouettes.get(cluster, np.nan))))
        if commonest:
            name, count = commonest[cluster]
            found += [Cell(name, is_name=True), Cell(percent(count, sizes[cluster]))]
        return found

    head = ["cluster", "size", "share", *["mean silhouette"] * bool(silhouettes)]
    head += ["commonest true class", "its share of the cluster"] * bool(commonest)
    rows = [(names[cluster], row(cluster)) for cluster in largest[:MAX_TABLE_ROWS]]
    tables = [Table(head, rows, "Sizes", cut_note("largest", len(rows), len(sizes), "clusters"))]
    sentence = (
        f"{counted(len(sizes), 'cluster')}, from {amount(sizes[largest[-1]])} to "
        f"{amount(sizes[largest[0]])} rows in size."
    )
    if cells:
        crossed = {cluster: names[cluster] for cluster in sorted(largest[:_MAX_CROSSED])}
        tables.append(_against_truth(cells, crossed, sizes))
        pure = percent(sum(count for _, count in commonest.values()), total)
        sentence += f" {pure} of the rows are of their cluster's commonest true class."
    return Section("Clusters", (), tables, findings=[Finding(sentence)])


def _against_truth(cells: Cells, names: dict[Any, str], sizes: dict[Any, float]) -> Table:
    class_sizes = np.bincount(cells.true, cells.weights)
    classes = np.sort(np.argsort(-class_sizes, kind="stable")[:MAX_COLUMNS]).tolist()
    clusters = (cells.predicted_labels[place] for place in cells.predicted.tolist())
    pairs = zip(clusters, cells.true.tolist(), strict=True)
    counts = dict(zip(pairs, cells.weights.tolist(), strict=True))

    def cell(cluster: Any, true: int) -> Cell:
        count = counts.get((cluster, true), 0)
        return Cell(amount(count), shade=count and count / sizes[cluster])

    head = ["cluster \\ truth", *told_apart(cells.true_labels[place] for place in classes)]
    rows = [(name, [cell(cluster, true) for true in classes]) for cluster, name in names.items()]
    note = cut_note("largest", len(rows), len(sizes), "clusters")
    note += cut_note("largest", len(classes), len(class_sizes), "classes")
    return Table(head, rows, "Against the truth, shaded by the share of each cluster", note)
