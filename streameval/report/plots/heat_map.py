"""The confusion matrix as a heat map."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from streameval.arrays import Array
from streameval.metrics.classification.confusion import ConfusionTable
from streameval.metrics.classification.matrix import ConfusionMatrix
from streameval.report.naming import width_of
from streameval.report.plots.style import PLAIN, SIZE, Picture, cut, joined, names_of, say

MAX_LABELS = 120
_SMALLEST_TEXT = 5.5  # points
_CHARACTER_WIDTH = 0.66  # of the font's size
_SHARES = {"true": "each true label", "pred": "each predicted label", "all": "all rows"}


def matrix_picture(metric: ConfusionMatrix) -> Picture:
    """Colour the cells by the metric's own values."""
    matrix, title = metric.result(), "Confusion matrix"
    if metric.normalize:
        title += f", as shares of {_SHARES[metric.normalize]}"
    kept, cells = _busiest(matrix._table, matrix._values)
    names = [matrix.labels[place] for place in kept]
    return _picture(title, names, len(matrix.labels), cells, cells, bool(metric.normalize))


def row_shares_picture(table: ConfusionTable, names: Sequence[Any]) -> Picture:
    """Colour the counts by their share of the true class, so that a rare class shows too."""
    is_whole = not (table.weights % 1).any() and table.total < 2**62
    kept, cells = _busiest(table, table.weights.astype(int) if is_whole else table.weights)
    support = (table.tp + table.fn)[kept, None]
    shares = np.divide(cells, support, out=np.zeros(cells.shape), where=support > 0)
    picture = _picture("Confusion matrix", [names[p] for p in kept], len(names), cells, shares)
    return replace(picture, note=joined("coloured by the share of each true class", picture.note))


def _picture(
    title: str, labels: list[Any], total: int, cells: Array, shades: Array, is_share: bool = False
) -> Picture:
    """Make room for the cells' numbers up to some 25 labels, and for every label after that."""
    names = names_of(labels)
    side = min(1.4 + 0.4 * len(names), max(9.0, 1.6 + 0.1 * len(names)))
    side += 0.06 * max(map(width_of, names), default=0)
    size = (max(SIZE[0], side + 0.8), max(SIZE[1], side))
    draw = partial(_draw, names=names, cells=cells, shades=shades, is_share=is_share)
    return Picture("matrix", title, draw, size, cut("most confused", len(names), total, "labels"))


def _busiest(table: ConfusionTable, values: Array) -> tuple[list[int], Array]:
    kept = np.sort(np.lexsort((-table.tp, -(table.fp + table.fn)))[:MAX_LABELS])
    places = np.full(len(table.labels), -1)
    places[kept] = np.arange(len(kept))
    true, predicted = places[table.true], places[table.predicted]
    inside = (true >= 0) & (predicted >= 0)
    cells = np.zeros((len(kept), len(kept)), values.dtype)
    cells[true[inside], predicted[inside]] = values[inside]
    return kept.tolist(), cells


def _draw(ax: Axes, names: list[str], cells: Array, shades: Array, is_share: bool) -> None:
    ax.set(xlabel="Predicted", ylabel="True", xticks=[], yticks=[])
    if not names:
        say(ax, "No rows")
        return
    # Points a cell, before the layout is known; the labels take up some of the axes.
    room = min(ax.bbox.size) * 72 / ax.figure.dpi
    pitch = max(room - 3 * max(map(width_of, names)), room / 2) / len(names)
    texts = [[_cell_text(value, is_share) for value in row] for row in cells.tolist()]
    longest = max(len(text) for row in texts for text in row)
    font = min(11, pitch * 0.6, pitch * 0.9 / (longest * _CHARACTER_WIDTH))
    is_annotated = font >= _SMALLEST_TEXT
    # Without numbers, a root scale keeps rare confusions visible beside the diagonal.
    norm = PowerNorm(1 if is_annotated else 0.4, 0, shades.max() or 1)
    image = ax.imshow(
        np.ma.masked_equal(shades, 0), "Blues", norm, aspect="auto", interpolation="none"
    )
    ax.grid(False)
    if is_annotated:
        for (row, column), value in np.ndenumerate(cells):
            if value or len(names) <= 10:
                colour = "white" if norm(shades[row, column]) > 0.6 else "#222222"
                text = texts[row][column]
                ax.text(column, row, text, ha="center", va="center", size=font, color=colour)
    else:
        ax.figure.colorbar(image, ax=ax, shrink=0.5, aspect=30, pad=0.02).outline.set_visible(False)
    _label(ax, names, pitch)


def _cell_text(value: float, is_share: bool) -> str:
    if is_share:
        return "0" if not value else "<.01" if value < 0.005 else f"{value:.2f}"
    for unit, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M")):
        if value >= unit:
            return f"{value / unit:.1f}{suffix}"
    return f"{value:,.0f}" if isinstance(value, int) or value >= 100 else f"{value:.3g}"


def _label(ax: Axes, names: list[str], pitch: float) -> None:
    step = math.ceil(_SMALLEST_TEXT / (pitch * 1.1))
    font = min(10, pitch * step * 1.1)
    places, shown = range(0, len(names), step), names[::step]
    is_crowded = max(map(width_of, shown)) * _CHARACTER_WIDTH * font > pitch * step * 0.95
    turn: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    if pitch * step < 1.6 * font:
        turn = {"rotation": 90}
    ax.set_xticks(places, shown, size=font, **(turn if is_crowded else {}), **PLAIN)
    ax.set_yticks(places, shown, size=font, **PLAIN)
    ax.tick_params(length=0)
    ax.spines[:].set_color("#CCCCCC")
