"""What all pictures share: colours, text that stays text, and legends."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from streameval.report.known import Decisions
from streameval.report.naming import told_apart, width_of
from streameval.results.reading import Number

# Okabe and Ito's palette for colour-blind readers, without the yellow that is faint on white.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#333333")
LINES = ("-", "--", "-.", ":")
MARKERS = "osD^vP"
GUIDE = "#777777"
FAINT = "#BBBBBB"

# Users' text is neither mathtext nor LaTeX.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
LABEL_LENGTH = 32
SIZE = (5.2, 4.2)
_SERIES = "series"
_DOUBTED = "interval cannot be trusted"


@dataclass(frozen=True)
class Picture:
    """Something to draw on one axes, and the inches that it would like."""

    kind: str
    title: str
    draw: Callable[[Axes], None]
    size: tuple[float, float] = SIZE
    note: str = ""  # what it leaves out
    member: str = ""  # the name in a suite of the metric that it shows
    source: Any = None  # pictures with one title and one source are the same

    @property
    def is_wide(self) -> bool:
        """Whether it needs a row to itself."""
        return self.size[0] > 1.3 * SIZE[0]


class Mark(NamedTuple):
    """Where on its curves a two-class model works."""

    name: str
    decisions: Decisions
    colour: str = COLOURS[3]


class Hints(NamedTuple):
    """What the caller adds to the pictures of a state."""

    label: str = ""  # the model's name in the legend
    feature: int | None = None
    feature_names: Sequence[str] = ()
    marks: Sequence[Mark] = ()

    def feature_name(self, column: int, width: int) -> str:
        """Name one of so many features."""
        is_named = len(self.feature_names) == width
        return names_of(self.feature_names)[column] if is_named else f"Feature {column}"


class Look(NamedTuple):
    """How one series is told from the others, in colour and also without."""

    color: str
    linestyle: str
    marker: str

    @staticmethod
    def at(place: int) -> "Look":
        """Return the look of the first, second or any later series."""
        turn, colour = divmod(place, len(COLOURS))
        return Look(COLOURS[colour], LINES[turn % len(LINES)], MARKERS[place % len(MARKERS)])


def series_on(ax: Axes) -> int:
    """Count the series drawn so far, by this call and by earlier ones."""
    return sum((line.get_gid() or "").startswith(_SERIES) for line in ax.lines)


def add_series(ax: Axes, x: Any, y: Any, label: str, **overrides: Any) -> Look:
    """Draw a line or dots in the next look, and return that."""
    place = series_on(ax)
    look = Look.at(place)
    settings = {**look._asdict(), "linewidth": 1.7, "markersize": 4.5, **overrides}
    ax.plot(x, y, label=legend_label(label), gid=f"{_SERIES}{place}", **settings)
    return look


def names_of(labels: Iterable[Any]) -> list[str]:
    """Write labels short enough for a picture, and no two alike."""
    return told_apart(labels, LABEL_LENGTH)


def interval_of(number: Number) -> tuple[float, float] | None:
    """Return the interval to draw. An undefined number has none."""
    return number.interval() if number.value == number.value else None


def add_ranges(ax: Axes, ranges: Iterable[tuple[float, Any, Any]], colour: str) -> bool:
    """Draw a bar for each (height, ends, doubt), dotted if in doubt. Tell whether there is any."""
    drawn = [(height, *ends, bool(doubt)) for height, ends, doubt in ranges if ends]
    if drawn:
        heights, lows, highs, doubts = zip(*drawn, strict=True)
        styles = bar_styles(ax, doubts)
        ax.hlines(heights, lows, highs, colors=colour, alpha=0.6, linewidth=1.7, **styles)
    return bool(drawn)


def bar_styles(ax: Axes, doubts: Sequence[bool]) -> dict[str, Any]:
    """Return the settings that dot the bars in doubt, and explain those in the legend."""
    if any(doubts) and _DOUBTED not in ax.get_legend_handles_labels()[1]:
        ax.plot([], [], ":", color=GUIDE, linewidth=1.7, label=_DOUBTED)
    return {"linestyles": [":" if doubt else "-" for doubt in doubts] or "-"}


def dots(count: int) -> dict[str, Any]:
    """Return the settings of a scatter: the more dots, the smaller and fainter."""
    size, alpha = (5, 0.75) if count <= 300 else (3.5, 0.5) if count <= 3000 else (2.5, 0.3)
    # A picture of vectors would grow with the dots.
    return {
        "linestyle": "",
        "markersize": size,
        "alpha": alpha,
        "mew": 0,
        "rasterized": count > 300,
    }


def cut(which: str, shown: int, total: int, noun: str) -> str:
    """Return the note of a picture that shows only some of its things, if it does."""
    return f"the {which} {shown:,} of {total:,} {noun}" if shown < total else ""


def legend_label(text: str) -> str:
    """Keep a label in the legend: Matplotlib hides those that start with an underscore."""
    return f" {text}" if text.startswith("_") else text


def joined(*texts: str) -> str:
    """Join the parts of a legend entry that are there."""
    return ", ".join(filter(None, texts))


def frame(ax: Axes, x: str, y: str, grid: Any = "both") -> None:
    """Name the axes, and quieten the rest."""
    ax.set_xlabel(x, **PLAIN)
    ax.set_ylabel(y, **PLAIN)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(True, axis=grid, color=FAINT, alpha=0.35, linewidth=0.6)
    ax.set_axisbelow(True)


def _margin(ax: Axes) -> int:
    """Return the characters to the left of the axes, which make them narrower."""
    return max((width_of(text.get_text()) for text in ax.get_yticklabels()), default=0)


def fewer_ticks(ax: Axes) -> None:
    """Leave room under the axes for long numbers: Matplotlib allows for three characters."""
    if ax.get_xscale() == "linear":
        ax.locator_params(axis="x", nbins=5 if _margin(ax) < LABEL_LENGTH / 2 else 3)


def add_legend(ax: Axes, place: Any = "best", **settings: Any) -> None:
    """List what has a label, if anything has."""
    if ax.get_legend_handles_labels()[0]:
        legend = ax.legend(loc=place, fontsize="small", edgecolor="#DDDDDD", **settings)
        for text in legend.get_texts():
            text.update(PLAIN)
        for line in legend.get_lines():
            line.set_alpha(1)


def add_legend_below(ax: Axes) -> None:
    """Put the legend under the axes, for pictures that have no corner that is always free."""
    longest = max(map(width_of, ax.get_legend_handles_labels()[1]), default=1)
    columns = _legend_columns(longest, _margin(ax))
    add_legend(ax, "upper center", bbox_to_anchor=(0.5, 0), borderaxespad=4.2, ncols=columns)


def room_for_legend(size: tuple[float, float], labels: Sequence[str]) -> tuple[float, float]:
    """Return a picture's size with a legend of these labels under it."""
    columns = _legend_columns(max(map(width_of, labels), default=1), 0)
    return size[0], size[1] + 0.2 + 0.21 * math.ceil(len(labels) / columns)


def _legend_columns(longest: int, margin: int) -> int:
    return max(1, min(7, (60 - margin) // (longest + 7)))


def say(ax: Axes, message: str) -> None:
    """Explain an empty picture."""
    ax.text(0.5, 0.6, message, ha="center", color=GUIDE, transform=ax.transAxes, **PLAIN)
