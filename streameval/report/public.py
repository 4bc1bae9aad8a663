"""`plot` and `write_report`. Matplotlib and Jinja2 load when one of them is called."""

import os
from typing import TYPE_CHECKING, Any

from streameval.accumulator import Accumulator
from streameval.errors import InputError
from streameval.extras import needs_extra
from streameval.inputs import parameters
from streameval.results.text import label_text
from streameval.storage.files import replace_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot(
    accumulator: Accumulator[Any],
    ax: "Axes | None" = None,
    *,
    member: str | None = None,
    kind: str | None = None,
    label: str | None = None,
    feature: int | None = None,
) -> Any:
    """Draw an accumulator's picture from its state, and return the axes. Needs the extra `plot`.

    A suite, alone or within wrappers, gives a figure of panels instead. Nothing is shown
    or saved, and the accumulator stays as it is.

    Parameters
    ----------
    accumulator : Accumulator
        A confusion matrix, a curve or its area, a sample, a silhouette, groups or windows.
    ax : matplotlib.axes.Axes, optional
        Where to draw; a new figure unless given. Several models can share one.
    member : str, optional
        Draw one member of a suite, also of one within groups or windows, and return its axes.
    kind : str, optional
        Which picture, where there are several: "predicted", "residuals" or "feature" for a
        `Sample`, and "silhouette" or "clusters" for a `Silhouette`. The first unless given.
    label : str, optional
        This model's name in the legend.
    feature : int, optional
        For a `Sample`, draw truth and prediction against this column of `X=`.

    Raises
    ------
    InputError
        If the accumulator has no picture. The message lists those that have one.

    Examples
    --------
    >>> ax = plot(ROCAUC().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]), label="forest")
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['Chance', 'forest (AUC 0.7500)']
    """
    with needs_extra("plot"):
        from streameval.report.plots.figures import draw
    name = "" if label is None else label_text(label, 60)
    if feature is not None:
        feature, kind = parameters.integer("feature", feature, 0), kind or "feature"
    return draw(
        _frozen(accumulator, "plot"), ax, member=member, kind=kind, feature=feature, label=name
    )


def write_report(
    accumulator: Accumulator[Any],
    path: str | os.PathLike[str],
    *,
    title: str = "Evaluation report",
) -> None:
    """Write one HTML page that needs no network and runs no script. Needs the extra `plot`.

    It has the headline numbers with their intervals and bounds, the rows taken and left
    out, the plots, the segments worst first, and the windows. The file is replaced atomically.

    Examples
    --------
    >>> errors = GroupBy(MAE()).update([1, 2, 3], [1, 3, 6], group=["fr", "de", "de"])
    >>> write_report(errors, "report.html", title="Prices, by country")
    """
    with needs_extra("plot"):
        from streameval.report.page import render
    replace_file(path, render(_frozen(accumulator, "write_report"), title).encode())


def _frozen(accumulator: Accumulator[Any], caller: str) -> Accumulator[Any]:
    """Copy, so that every part shows the same rows while other threads add more."""
    if not isinstance(accumulator, Accumulator):
        raise InputError(
            f"{caller} takes the accumulator itself, not its result or any other "
            f"{type(accumulator).__name__}"
        )
    return accumulator.copy()
