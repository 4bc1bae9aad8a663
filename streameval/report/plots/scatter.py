"""A regression's sampled rows: against the truth, as residuals, and along a feature."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from streameval.arrays import Floats
from streameval.errors import InputError
from streameval.metrics.regression.sample import Sample
from streameval.report.plots.style import (
    COLOURS,
    GUIDE,
    Hints,
    Picture,
    add_legend,
    add_series,
    cut,
    dots,
    fewer_ticks,
    frame,
    joined,
    say,
    series_on,
)

MAX_DOTS = 20_000


def sample_pictures(sample: Sample, hints: Hints) -> Iterator[Picture]:
    """Yield the pictures of the rows, with a series for each output."""
    rows, label, feature = sample.result(), hints.label, hints.feature
    shown = np.flatnonzero(rows.sample_weight)[:MAX_DOTS]  # their order is already random
    truth, predicted = (np.atleast_2d(side[shown].T) for side in (rows.y_true, rows.y_pred))
    names = [joined(label, f"output {n}" * (len(truth) > 1)) for n in range(len(truth))]
    names = names[: len(COLOURS)]
    drawn = int(rows.counts[shown].sum())
    note = joined(
        f"a sample of {drawn:,} of {sample.count:,} rows" * (drawn < sample.count),
        "dots do not show weights" * (len(np.unique(rows.sample_weight[shown])) > 1),
        cut("first", len(names), len(truth), "outputs"),
    )
    sides: dict[str, Any] = {"names": names, "truth": truth, "predicted": predicted}
    yield Picture("predicted", "Predicted against actual", partial(_predicted, **sides), note=note)
    yield Picture("residuals", "Residuals", partial(_residuals, **sides), note=note)
    width = 0 if rows.X is None else rows.X.shape[1]
    if feature is not None and feature >= width:
        raise InputError(
            f"feature={feature} is not among the sample's {width} feature(s), which come "
            "from update(..., X=) and are numbered from 0"
        )
    if rows.X is not None:
        column = feature or 0
        name = hints.feature_name(column, width)
        draw = partial(_along, x=rows.X[shown, column], feature=name, **sides)
        title = f"Actual and predicted against {name if hints.feature_names else name.lower()}"
        yield Picture("feature", title, draw, note=note)


def _predicted(ax: Axes, names: list[str], truth: Floats, predicted: Floats) -> None:
    is_first = not series_on(ax)
    for name, x, y in zip(names, truth, predicted, strict=False):
        add_series(ax, x, y, name, **dots(len(x)))
    if truth.size and is_first:
        # The anchor counts as data, so it must lie among the rows.
        anchor = (float(truth[0, 0]),) * 2
        ax.axline(anchor, slope=1, color=GUIDE, linestyle="--", linewidth=1, label="Perfect")
    if truth.size:
        ax.update_datalim([(end, end) for end in (*ax.dataLim.intervalx, *ax.dataLim.intervaly)])
        ax.autoscale_view()
    _finish(ax, "Actual", "Predicted", truth)


def _residuals(ax: Axes, names: list[str], truth: Floats, predicted: Floats) -> None:
    is_first = not series_on(ax)
    for name, actual, x in zip(names, truth, predicted, strict=False):
        add_series(ax, x, actual - x, name, **dots(len(x)))
    ax.axhline(0, color=GUIDE, linestyle="--", linewidth=1)
    if truth.size and is_first:
        ax.margins(y=0.12)
        words: dict[str, Any] = {"size": "small", "color": GUIDE, "transform": ax.transAxes}
        ax.text(0.02, 0.99, "↑ predicted too low", va="top", **words)
        ax.text(0.02, 0.01, "↓ predicted too high", va="bottom", **words)
    _finish(ax, "Predicted", "Actual − predicted", truth)


def _along(
    ax: Axes, x: Floats, feature: str, names: list[str], truth: Floats, predicted: Floats
) -> None:
    for name, *sides in zip(names, truth, predicted, strict=False):
        for side, y in zip(("actual", "predicted"), sides, strict=True):
            add_series(ax, x, y, joined(name, side) if name else side.title(), **dots(len(x)))
    _finish(ax, feature, "Target", truth)


def _finish(ax: Axes, x: str, y: str, truth: Floats) -> None:
    frame(ax, x, y)
    fewer_ticks(ax)
    add_legend(ax)
    if not truth.size:
        say(ax, "No rows")
