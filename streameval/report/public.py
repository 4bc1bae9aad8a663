"""`plot` and `write_report`. Matplotlib and Jinja2 load when one of them is called."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from streameval.accumulator import Accumulator
from streameval.errors import InputError
from streameval.extras import needs_extra
from streameval.inputs import parameters
from streameval.messages import keyword
from streameval.results.names import parse_name
from streameval.results.reading import Reading
from streameval.results.segments import WeakSegments
from streameval.results.text import counted, label_text
from streameval.storage.files import replace_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLAIN_TITLE = "Evaluation report"


def plot(
    accumulator: Accumulator[Any],
    ax: "Axes | None" = None,
    *,
    member: str | None = None,
    kind: str | None = None,
    label: str | None = None,
    feature: int | None = None,
    feature_names: Sequence[str] | None = None,
) -> Any:
    """Draw an accumulator's picture from its state, and return the axes. Needs the extra `plot`.

    A suite, alone or within wrappers, gives a figure of panels instead, and so does a `Compare`
    with several pictures. Nothing is shown or saved, and the accumulator stays as it is.

    Parameters
    ----------
    accumulator : Accumulator
        A confusion matrix, a curve or its area, a sample, a silhouette, groups, windows or
        a comparison.
    ax : matplotlib.axes.Axes, optional
        Where to draw; a new figure unless given. Several models can share one.
    member : str, optional
        Draw one member of a suite, also of one within groups or windows, and return its axes.
    kind : str, optional
        Which picture, where there are several: "predicted", "residuals" or "feature" for a
        `Sample`, and "silhouette" or "clusters" for a `Silhouette`. The first unless given.
        A `Compare` has "differences", "segments", "time" and its curves' kinds, such as "roc".
    label : str, optional
        This model's name in the legend.
    feature : int, optional
        For a `Sample`, draw truth and prediction against this column of `X=`.
    feature_names : sequence of str, optional
        The names of the columns of `X=`, for the axes.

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
        from streameval.report.plots.style import Hints
    name = "" if label is None else label_text(label, 60)
    if feature is not None:
        feature, kind = parameters.integer("feature", feature, 0), kind or "feature"
    frozen = _frozen(accumulator, "plot")
    hints = Hints(name, feature, _feature_names(frozen, feature_names))
    return draw(frozen, ax, member=member, kind=kind, hints=hints)


def write_report(
    accumulator: Accumulator[Any],
    path: str | os.PathLike[str],
    *,
    title: str = _PLAIN_TITLE,
    rank_by: str | None = None,
    segments: WeakSegments | None = None,
    feature_names: Sequence[str] | None = None,
) -> None:
    """Write one HTML page that needs no network and runs no script. Needs the extra `plot`.

    It opens with what was evaluated and a few sentences of findings. Then come the numbers with
    their intervals, the plots, and whatever else the states tell: thresholds, classes, clusters,
    segments and windows. The file is replaced atomically.

    Parameters
    ----------
    accumulator : Accumulator
    path : str or path
    title : str
        The heading. A state that the command saved brings its own title, or its file's name.
    rank_by : str, optional
        The number by which groups are ranked and windows judged, such as "recall" or
        "recall[cat]". Unless given, the first metric that suits the task.
    segments : WeakSegments, optional
        What `weak_segments` found in the same rows, for a section of its own.
    feature_names : sequence of str, optional
        The names of the columns of `X=`, for the plots' axes.

    Examples
    --------
    >>> errors = GroupBy(MAE()).update([1, 2, 3], [1, 3, 6], group=["fr", "de", "de"])
    >>> write_report(errors, "report.html", title="Prices, by country")
    """
    with needs_extra("plot"):
        from streameval.report.facts import default_title
        from streameval.report.page import render
    frozen = _frozen(accumulator, "write_report")
    check_rank_by(frozen, rank_by)
    if not isinstance(segments, WeakSegments | None):
        problem = f" takes what weak_segments returns, not a {type(segments).__name__}"
        raise InputError(keyword("segments=") + problem)
    title = (title == _PLAIN_TITLE and default_title(frozen)) or title
    names = _feature_names(frozen, feature_names)
    replace_file(path, render(frozen, title, rank_by, segments, names).encode())


def _feature_names(accumulator: Accumulator[Any], given: Sequence[str] | None) -> Sequence[str]:
    """Return the names given, or else those that the command saved."""
    if given is None:
        saved = accumulator._about.facts.get("X", ())
        return saved[0].split(", ") if len(saved) == 1 else ()
    names = list(map(str, parameters.sequence("feature_names", given)))
    if (width := accumulator._store.contents().form.get("features", len(names))) != len(names):
        problem = f" has {counted(len(names), 'name')}, and X= had {width} columns"
        raise InputError(keyword("feature_names=") + problem)
    return names


def check_rank_by(accumulator: Accumulator[Any], rank_by: str | None) -> None:
    """Refuse a name by which nothing can be ranked. The accumulator may still be empty."""
    if rank_by is None:
        return
    reading = Reading(accumulator, [])
    wholes = [reading] if accumulator._layout.models else [s.named("") for s in reading.splits()]
    inside = (metric for whole in wholes for metric in whole.metrics() if not metric.is_tabular)
    names = list(dict.fromkeys(metric.own_name for metric in inside))
    if not names:
        raise InputError(keyword("rank_by=") + " orders groups and windows, and there are none")
    if not isinstance(rank_by, str) or parse_name(rank_by, names) is None:
        given = keyword("rank_by=", repr(rank_by))
        raise InputError(given + f" is not among the metrics {names}")


def _frozen(accumulator: Accumulator[Any], caller: str) -> Accumulator[Any]:
    """Copy, so that every part shows the same rows while other threads add more."""
    if not isinstance(accumulator, Accumulator):
        raise InputError(
            f"{caller} takes the accumulator itself, not its result or any other "
            f"{type(accumulator).__name__}"
        )
    return accumulator.copy()
