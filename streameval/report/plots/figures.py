"""Pictures put on axes, on a figure of panels, or into an image for the page."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from streameval.accumulator import Accumulator
from streameval.errors import InputError
from streameval.report.duel import Duel
from streameval.report.plots.catalogue import PICTURED, distinct, pictures_of
from streameval.report.plots.curves import curve_kind
from streameval.report.plots.models import duel_pictures
from streameval.report.plots.style import PLAIN, Hints, Picture, names_of
from streameval.results.reading import Reading

MAX_PANELS = 48
# Text stays text, in the reader's fonts, and equal pictures give equal bytes.
_FOR_THE_PAGE = {"svg.fonttype": "none", "svg.hashsalt": "streameval", "font.size": 11}


def draw(
    accumulator: Accumulator[Any],
    ax: Axes | None,
    *,
    member: str | None,
    kind: str | None,
    hints: Hints,
) -> Axes | Figure:
    """Do the work of `plot`."""
    if ax is not None and not isinstance(ax, Axes):
        raise InputError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}")
    reading = Reading.of(accumulator, is_forgiving=True)
    is_duel = bool(accumulator._layout.models)
    pictures = list(
        _duel_pictures(reading, hints, member) if is_duel else pictures_of(reading.members(), hints)
    )
    if not pictures:
        raise InputError(
            f"{accumulator._signature()} has no picture. These have one: {PICTURED}. "
            "For one group or window, plot grouped[key] or windowed.snapshot()"
        )
    is_whole_suite = member is None and reading.core.division == "members"
    pictures = _having(pictures, "member", member)
    if kind is None and not is_whole_suite and not (is_duel and ax is None):
        kind = pictures[0].kind
    pictures = distinct(_having(pictures, "kind", kind))
    if ax is None and (is_whole_suite or len(pictures) > 1):
        return _panels(pictures)
    if len(pictures) > 1:
        raise InputError(
            f"this has {len(pictures)} pictures and ax= takes one; "
            "choose with member= or kind=, or leave ax= out"
        )
    return _put(pictures[0], ax or _new_figure(pictures[0].size).add_subplot())


def _duel_pictures(reading: Reading, hints: Hints, member: str | None) -> Iterator[Picture]:
    """Yield the models together, and then what each has a picture of its own for."""
    yield from duel_pictures(duel := Duel(reading), member)
    for model, metrics in zip(names_of(duel.metrics), duel.metrics.values(), strict=True):
        for name, metric in metrics.items():
            for picture in [] if curve_kind(metric.source) else pictures_of([metric], hints):
                yield replace(picture, title=f"{model}: {picture.title}", member=name)


def _having(pictures: list[Picture], field: str, wanted: str | None) -> list[Picture]:
    choices = list(dict.fromkeys(getattr(picture, field) for picture in pictures))
    if wanted is not None and wanted not in choices:
        found = f"choose from {choices}" if any(choices) else "this is no suite"
        raise InputError(f"{field}={wanted!r} has no picture here; {found}")
    return [picture for picture in pictures if wanted in (None, getattr(picture, field))]


def _new_figure(size: tuple[float, float]) -> Figure:
    from matplotlib import pyplot  # only here: the page must not start a window system

    return pyplot.figure(figsize=size, layout="constrained")


def _put(picture: Picture, ax: Axes) -> Axes:
    picture.draw(ax)
    title = f"{picture.title}\n({picture.note})" if picture.note else picture.title
    ax.set_title(title, size="medium", **PLAIN)
    return ax


def _panels(pictures: Sequence[Picture]) -> Figure:
    if len(pictures) > MAX_PANELS:
        raise InputError(
            f"a figure is limited to {MAX_PANELS} panels and this needs {len(pictures)}; "
            "choose with member= or kind="
        )
    small = [picture for picture in pictures if not picture.is_wide]
    columns = 2 if len(small) == 4 else min(3, max(len(small), 1))
    rows = [small[n * columns : (n + 1) * columns] for n in range(math.ceil(len(small) / columns))]
    rows += [[picture] for picture in pictures if picture.is_wide]
    heights = [max(picture.size[1] for picture in row) for row in rows]
    width = max(len(row) * picture.size[0] for row in rows for picture in row)
    figure = _new_figure((width, sum(heights)))
    grid = figure.add_gridspec(len(rows), columns, height_ratios=heights)
    # All axes come first, because a heat map fits its text to its share of the figure.
    axes = [
        (picture, figure.add_subplot(grid[row, slice(None) if picture.is_wide else column]))
        for row, in_row in enumerate(rows)
        for column, picture in enumerate(in_row)
    ]
    for picture, ax in axes:
        _put(picture, ax)
    return figure


def as_svg(picture: Picture) -> bytes:
    """Return a picture without its title, the same whatever style the caller has set."""
    image = io.BytesIO()
    with matplotlib.style.context(["default", _FOR_THE_PAGE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure = Figure(picture.size, layout="constrained")
        picture.draw(figure.add_subplot())
        figure.savefig(image, format="svg", dpi=130, metadata={"Date": None, "Creator": None})
    return image.getvalue()
