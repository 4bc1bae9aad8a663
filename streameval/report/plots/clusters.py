"""Silhouettes: each row's, the rows themselves, and the mean against the number of clusters."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from streameval.arrays import Floats
from streameval.metrics.clustering.silhouette import Silhouette
from streameval.report.plots.style import (
    COLOURS,
    PLAIN,
    SIZE,
    Hints,
    Picture,
    add_legend,
    add_series,
    cut,
    dots,
    fewer_ticks,
    frame,
    joined,
    names_of,
    say,
)
from streameval.results.breakdown import Breakdown
from streameval.results.text import number_text

MAX_CLUSTERS = 40
_MAX_BARS = 300  # in a cluster; more would be thinner than a pixel
_ROWS_FOR_COMPONENTS = 1_000


class _Cluster(NamedTuple):
    name: str
    coefficients: Floats
    weights: Floats
    features: Floats


def silhouette_pictures(metric: Silhouette, hints: Hints) -> Iterator[Picture]:
    """Yield the silhouette plot and the scatter of the rows, in the same colours."""
    rows = metric.samples()
    labels, starts = np.unique(rows.labels, return_index=True)
    parts = (np.split(a, starts[1:]) for a in (rows.coefficients, rows.weights, rows.features))
    clusters = list(map(_Cluster, names_of(labels.tolist()), *parts))
    largest = np.argsort([-cluster.weights.sum() for cluster in clusters], kind="stable")
    shown = [clusters[place] for place in sorted(largest[:MAX_CLUSTERS])]
    kept = metric._read(metric._estimate)[0]
    drawn, total = (0, 0) if kept is None else (kept.counts.sum(), kept.sizes.sum())
    which = "sampled row" if drawn < total else "row"
    note = joined(
        f"a sample of {drawn:,} of {total:,} rows" if drawn < total else "",
        cut("largest", len(shown), len(clusters), "clusters"),
    )
    size = (SIZE[0], max(SIZE[1], 1 + 0.2 * len(shown)))
    bars = partial(_bars, clusters=shown, mean=metric.result())
    yield Picture("silhouette", f"Silhouette of each {which}", bars, size, note)
    scatter = partial(_rows, clusters=shown, hints=hints)
    yield Picture("clusters", f"{which.capitalize()}s by cluster", scatter, note=note)


def _colours(count: int) -> Sequence[Any]:
    """Give each cluster a colour of its own, the dark ones first."""
    if count <= len(COLOURS):
        return COLOURS
    paired, shaded = (list(map(colormaps[name], range(20))) for name in ("tab20", "tab20b"))
    return [*paired[::2], *shaded[::2], *paired[1::2], *shaded[1::2]]


def _bars(ax: Axes, clusters: list[_Cluster], mean: float) -> None:
    frame(ax, "Silhouette coefficient", "Cluster", grid="x")
    if math.isnan(mean):
        ax.set_yticks([])
        say(ax, "The silhouette is undefined")
        return
    sizes = np.array([cluster.weights.sum() for cluster in clusters])
    # A small cluster keeps enough height to be seen and named.
    heights = np.maximum(sizes / sizes.sum(), 0.04)
    tops = np.cumsum(heights + 0.015) - heights
    for place, cluster in enumerate(clusters):
        edges = np.append(0, np.cumsum(cluster.weights)) / sizes[place]
        count = len(cluster.coefficients)
        bars = np.unique(np.linspace(0, count - 1, min(count, _MAX_BARS)).round().astype(int))
        ax.fill_betweenx(
            tops[place] + heights[place] * edges[np.append(bars, count)],
            cluster.coefficients[np.append(bars, count - 1)],
            step="post",
            color=_colours(len(clusters))[place],
            linewidth=0,
        )
    ax.set_yticks(tops + heights / 2, [cluster.name for cluster in clusters], **PLAIN)
    ax.tick_params(axis="y", length=0)
    ax.axvline(mean, color="black", linestyle="--", linewidth=1, label=f"Mean {number_text(mean)}")
    lowest = min(cluster.coefficients[-1] for cluster in clusters)
    ax.set(xlim=(min(lowest, 0) - 0.03, 1), ylim=(tops[-1] + heights[-1] + 0.015, -0.09))
    add_legend(ax, "upper left", borderaxespad=0.1)


def _rows(ax: Axes, clusters: list[_Cluster], hints: Hints) -> None:
    if not clusters:
        say(ax, "No rows")
        return
    features = np.concatenate([cluster.features for cluster in clusters])
    width = features.shape[1]
    centre, directions = np.zeros(width), np.eye(width, 2)
    second = hints.feature_name(1, width) if width > 1 else "Silhouette coefficient"
    axes = (hints.feature_name(0, width), second)
    if width > 2 and len(features) > 1:
        centre, axes = (
            features.mean(axis=0),
            ("First principal component", "Second principal component"),
        )
        some = features[:: math.ceil(len(features) / _ROWS_FOR_COMPONENTS)] - centre
        directions = np.linalg.svd(some, full_matrices=False).Vh[:2].T
    box = {"boxstyle": "round,pad=0.25", "facecolor": "white", "alpha": 0.85}
    for cluster, colour in zip(clusters, _colours(len(clusters)), strict=False):
        x, y = ((cluster.features - centre) @ directions).T
        y = y if width > 1 else np.nan_to_num(cluster.coefficients)
        add_series(ax, x, y, "", color=colour, **dots(len(features)))
        # A name on each cluster is easier to read than a legend of colours.
        ax.text(
            float(np.median(x)),
            float(np.median(y)),
            cluster.name,
            ha="center",
            va="center",
            size="small",
            bbox={**box, "edgecolor": colour},
            **PLAIN,
        )
    frame(ax, *axes)
    fewer_ticks(ax)


def sweep_of(groups: Breakdown) -> str | None:
    """Name the silhouette, if the groups are clusterings keyed by their k."""
    name = next((n for n, m in groups.metrics.items() if isinstance(m.source, Silhouette)), None)
    if name is None or any(type(group.key) is not int for group in groups.slices):
        return None
    found = [set(group.metrics[name].filled().samples().labels.tolist()) for group in groups.slices]
    # Most will do, because a clustering may leave a cluster empty.
    matches = sum(
        group.key == len(labels) for group, labels in zip(groups.slices, found, strict=True)
    )
    return name if 2 * matches > len(found) else None


def sweep_picture(groups: Breakdown, name: str, label: str) -> Picture:
    """Draw a metric against the number of clusters, and mark the best."""
    title = f"{groups.metrics[name].title()} against k"
    return Picture("k", title, partial(_sweep, groups=groups, name=name, label=label))


def _sweep(ax: Axes, groups: Breakdown, name: str, label: str) -> None:
    ks, values = [group.key for group in groups.slices], [g.level(name) for g in groups.slices]
    look = add_series(ax, ks, values, label)
    for group in groups.slices:
        if interval := group.metrics[name].number().interval():
            ax.vlines(group.key, *interval, color=look.color, alpha=0.55)
    if (best := groups.best(name)) and groups.metrics[name].higher_is_better is not None:
        point = best.key, best.level(name)
        ax.plot(*point, "o", markersize=12, fillstyle="none", color=look.color)
        side = "left" if best.key == ks[0] else "right" if best.key == ks[-1] else "center"
        text = f"best: k = {best.key} ({number_text(point[1])})"
        ax.annotate(text, point, (0, 10), textcoords="offset points", ha=side, size="small")
    frame(ax, "Number of clusters, k", groups.metrics[name].title())
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.margins(y=0.12)
    add_legend(ax)
