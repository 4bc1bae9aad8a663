"""A comparison: the differences with their intervals and verdicts, and the models together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from streameval.report.duel import Column, Duel, Place, difference_of, worst_first
from streameval.report.plots.curves import curve_kind, curve_picture
from streameval.report.plots.segments import MAX_SEGMENTS, label_rows
from streameval.report.plots.style import (
    COLOURS,
    GUIDE,
    SIZE,
    Mark,
    Picture,
    add_legend_below,
    add_ranges,
    add_series,
    cut,
    fewer_ticks,
    frame,
    names_of,
)
from streameval.report.plots.timeline import Point, points_picture
from streameval.results.verdicts import Verdict

_COLOURS = {"better": COLOURS[0], "worse": COLOURS[3], "cannot tell": GUIDE}


def _against(duel: Duel, models: Sequence[str]) -> str:
    names = names_of([duel.baseline, *models])
    return f"{names[1] if len(models) == 1 else 'model'} − {names[0]}"


def difference_pictures(duel: Duel, member: str | None = None) -> Iterator[Picture]:
    """Draw the scores' differences together, and each number with a unit of its own apart."""
    scales: dict[str | None, list[tuple[Any, Verdict]]] = {}
    for model, found in duel.overall.items():
        for column, verdict in found.items():
            old, new = verdict.change.old, verdict.change.new
            is_score = new.metric.higher_is_better and not max(abs(old.value), abs(new.value)) > 1
            label = (duel.title(column), *[model] * (len(duel.challengers) > 1))
            if member in (None, column[0]):
                scales.setdefault(None if is_score else column[0], []).append((label, verdict))
    for name, lines in scales.items():
        title = "Differences" if name is None else f"Difference in {duel.title((name, None))}"
        picture = _lines_picture(title, lines, _against(duel, duel.challengers), "first", "numbers")
        yield replace(picture, member=name or member or "")


def groups_picture(duel: Duel, model: str, column: Column) -> Picture:
    """Draw one difference in each of the groups where the challenger does worst."""
    groups = worst_first([g for g in duel.groups(model) if column in g.verdicts], column)
    lines = [(group.key, group.verdicts[column]) for group in groups]
    title = f"Difference in {duel.title(column)} by group"
    picture = _lines_picture(title, lines, _against(duel, [model]), "worst", "groups")
    return replace(picture, kind="segments", member=column[0])


def _lines_picture(
    title: str, lines: list[tuple[Any, Verdict]], axis: str, which: str, noun: str
) -> Picture:
    shown = lines[:MAX_SEGMENTS]
    size = (SIZE[0], 1.5 + 0.24 * max(len(shown), 2))
    note = cut(which, len(shown), len(lines), noun)
    return Picture("differences", title, partial(_draw, lines=shown, axis=axis), size, note)


def _draw(ax: Axes, lines: list[tuple[Any, Verdict]], axis: str) -> None:
    label_rows(ax, [(label, each.word, difference_of(each.change)) for label, each in lines])
    has_intervals = False
    for word in dict.fromkeys(verdict.word for _, verdict in lines):
        rows = {row: each.change for row, (_, each) in enumerate(lines) if each.word == word}
        colour, values = _COLOURS.get(word, COLOURS[-1]), list(map(difference_of, rows.values()))
        add_series(ax, values, list(rows), "", linestyle="", marker="o", color=colour)
        ranges = [(row, change.interval(), change.doubt) for row, change in rows.items()]
        has_intervals |= add_ranges(ax, ranges, colour)
    ax.axvline(0, color="black", linewidth=0.8)
    frame(ax, axis + ", with 95% intervals" * has_intervals, "")
    fewer_ticks(ax)
    add_legend_below(ax)


def time_pictures(duel: Duel, column: Column) -> Iterator[Picture]:
    """Draw the models' lines together, and then their differences."""
    found = {m: [w for w in duel.windows(m) if column in w.verdicts] for m in duel.challengers}
    found = dict(list(found.items())[: len(COLOURS) - 1])
    if not (first := found[duel.challengers[0]]):
        return

    def own(windows: list[Place], side: str) -> list[Point]:
        return [Point.of(w.key, getattr(w.verdicts[column].change, side)) for w in windows]

    def difference(window: Place) -> Point:
        change = window.verdicts[column].change
        return Point(window.key, difference_of(change), lambda: (change.interval(), change.doubt))

    names, title = names_of([duel.baseline, *found]), duel.title(column)
    together = [own(first, "old"), *(own(windows, "new") for windows in found.values())]
    gaps = {_against(duel, [m]): list(map(difference, windows)) for m, windows in found.items()}
    note = cut("first", len(names), len(duel.metrics), "models")
    for picture in (
        points_picture(title, duel.windowed, dict(zip(names, together, strict=True))),
        points_picture(f"Difference in {title}", duel.windowed, gaps, has_zero=True),
    ):
        yield replace(picture, member=column[0], note=note)


def curve_pictures(duel: Duel, marks: Sequence[Mark] = ()) -> Iterator[Picture]:
    """Draw each kind of curve with all the models on it."""
    for name, metric in duel.metrics[duel.baseline].items():
        if kind := curve_kind(metric.source):
            sides = [metrics[name].filled() for metrics in duel.metrics.values() if name in metrics]
            picture = curve_picture(kind, zip(names_of(duel.metrics), sides, strict=False), marks)
            yield replace(picture, member=name, source=(metric.source._layout, metric.count))


def duel_pictures(duel: Duel, member: str | None) -> Iterator[Picture]:
    """Yield the differences over all rows, by group and over time, and the curves."""
    yield from difference_pictures(duel, member if member in duel.metrics[duel.baseline] else None)
    for model in duel.challengers:
        for column in duel.overall[model]:
            if any(column in group.verdicts for group in duel.groups(model)):
                yield groups_picture(duel, model, column)
    for column in duel.overall[duel.challengers[0]]:
        yield from time_pictures(duel, column)
    yield from curve_pictures(duel)
