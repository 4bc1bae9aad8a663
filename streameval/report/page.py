"""What goes on the report's page."""

import base64
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import jinja2

from streameval.accumulator import Accumulator
from streameval.report.plots.catalogue import distinct, pictures_of, split_pictures
from streameval.report.plots.clusters import sweep_of
from streameval.report.plots.curves import curve_kind
from streameval.report.plots.figures import as_svg
from streameval.report.plots.segments import MAX_SEGMENTS
from streameval.report.plots.style import Picture
from streameval.results.breakdown import Breakdown
from streameval.results.markup import Table
from streameval.results.names import path_of
from streameval.results.notes import gathered_notes, refusal_as_warning
from streameval.results.reading import Reading
from streameval.results.tables import numbers_table, result_tables, slices_table
from streameval.results.text import (
    bounds_text,
    counted,
    cut_note,
    interval_text,
    label_text,
)

MAX_TABLE_ROWS = 2_000
MAX_SPLIT_PICTURES = 4
_PIXELS_AN_INCH = 96


class Card(NamedTuple):
    """A headline number, and its lines of small print."""

    name: str
    value: str
    details: list[tuple[str, str]]


class Image(NamedTuple):
    """A picture, ready to embed."""

    title: str
    note: str
    source: str
    width: int
    height: int
    is_wide: bool


class Section(NamedTuple):
    """A heading, and what stands under it."""

    title: str
    images: list[Image]
    tables: list[Table]
    intro: str = ""


def render(accumulator: Accumulator[Any], title: str) -> str:
    """Return the page of an accumulator that nobody else changes."""
    metrics: dict[str, Reading] = {}
    splits: list[tuple[str, Breakdown]] = []
    with gathered_notes() as notes:
        _take_apart(list(Reading.of(accumulator, is_forgiving=True).members()), metrics, splits)
        shown = list(metrics.values())
        cards, by_part = _headlines(shown, accumulator.count)
        tables = [numbers_table(by_part, MAX_TABLE_ROWS), *result_tables(shown, MAX_TABLE_ROWS)]
        sections = [
            Section("Plots", _images(distinct(_pictures(shown))), []),
            Section("Details", [], [table for table in tables if table.rows]),
        ]
    with gathered_notes():  # each breakdown has given its warnings already
        sections += [_split_section(name, breakdown) for name, breakdown in splits]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("streameval.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("report.html").render(
        title=label_text(title),
        facts=list(_facts(accumulator, [breakdown for _, breakdown in splits])),
        cards=cards,
        # What holds for all the rows need not be said of a group too.
        notes=[note for note in notes if note.partition(": ")[2] not in notes],
        sections=[section for section in sections if section.images or section.tables],
        configuration=label_text(accumulator._signature(), 4000),
    )


def _take_apart(
    members: list[Reading], metrics: dict[str, Reading], splits: list[tuple[str, Breakdown]]
) -> None:
    """Collect the splits at any depth, and the metrics over all their rows."""
    metrics |= {member.path: member for member in members if not member.is_split}
    for member in filter(lambda member: member.is_split, members):
        splits.append((member.path, breakdown := Breakdown(member)))
        # A suite often has a metric both on its own and within a split.
        there = set(map(_as_shown, metrics.values()))
        inner = [
            # The split's name, such as by_country, does not say what a lone metric measures.
            part.named(
                path_of(member.path, part.path if part.is_split else part.path or part.title())
            )
            for part in _best_k(breakdown) or breakdown.split.children[""].members()
            if part.is_split or _as_shown(part) not in there
        ]
        _take_apart(inner, metrics, splits)


def _as_shown(metric: Reading) -> tuple[Any, ...]:
    """Tell metrics apart by their numbers too, as two windows may hold equally many rows."""
    numbers = [] if metric.is_tabular else metric.numbers()
    return metric.source._signature(), metric.count, *(number.text() for number in numbers)


def _best_k(groups: Breakdown) -> list[Reading]:
    """Return the metrics of the best of several clusterings, which together mean nothing."""
    name = sweep_of(groups)
    best = None if name is None else groups.best(name)
    return (
        [m.named(f"{m.title()} at k = {best.key}") for m in best.metrics.values()] if best else []
    )


def _facts(accumulator: Accumulator[Any], splits: list[Breakdown]) -> Iterator[str]:
    yield f"{counted(accumulator.count, 'row')} taken"
    yield f"{accumulator.skipped:,} left out"
    if expired := max((s.split.filled().expired for s in splits if s.is_timed), default=0):
        yield f"{expired:,} expired"
    if groups := max((len(s.slices) for s in splits if not s.is_timed), default=0):
        yield counted(groups, "group")


def _headlines(metrics: list[Reading], all_rows: int) -> tuple[list[Card], list[Reading]]:
    """Return a card for each single number, and the metrics that have several."""
    cards, by_part = [], []
    for metric in metrics:
        if curve_kind(metric.source) and metric.higher_is_better is None:
            continue  # its number is in its legend
        if metric.is_tabular or list(metric.values) != [None]:
            by_part.append(metric)
            continue
        number, details = metric.number(), []
        if interval := number.interval():
            details.append(("95% interval:", interval_text(*interval)))
        if number.bounds:
            details.append(("Bounds:", bounds_text(*number.bounds)))
        if metric.count != all_rows:
            details.append(("On", counted(metric.count, "row")))
        cards.append(Card(metric.title(), number.text(), details))
    return cards, by_part


def _split_section(name: str, breakdown: Breakdown) -> Section:
    total = len(breakdown.slices)
    images = _images(distinct(itertools.islice(split_pictures(breakdown), MAX_SPLIT_PICTURES)))
    lead = next(iter(breakdown.ranked), None)
    if breakdown.is_timed:
        title, which, noun, rows = "Over time", "newest", "window", breakdown.slices[::-1]
        order = "newest first. The numbers at the top of the page cover all the rows kept"
    elif lead is None:
        title, which, noun, rows = "Segments", "first", "group", breakdown.slices
        order = "in the order of their keys"
    else:
        metric, which = breakdown.metrics[lead], breakdown.low_end(lead)
        title, noun, rows = "Segments", "group", breakdown.worst_first(lead)
        order = f"{which} first by {metric.title()}"
    note = cut_note(which, MAX_TABLE_ROWS, total, f"{noun}s")
    table = slices_table(breakdown, rows[:MAX_TABLE_ROWS], "", note, MAX_SEGMENTS)
    intro = f"{counted(total, noun)}, {order}."
    if any(cell.detail for _, cells in table.rows for cell in cells):
        where = f" in the first {MAX_SEGMENTS} rows" * (total > MAX_SEGMENTS)
        intro += f" The small print{where} is the 95% interval."
    return Section(f"{title}: {label_text(name)}" if name else title, images, [table], intro)


def _pictures(metrics: list[Reading]) -> Iterator[Picture]:
    for metric in metrics:
        with refusal_as_warning(metric.source):
            yield from pictures_of([metric])


def _images(pictures: Iterable[Picture]) -> list[Image]:
    return [
        Image(
            picture.title,
            picture.note,
            "data:image/svg+xml;base64," + base64.b64encode(as_svg(picture)).decode(),
            round(picture.size[0] * _PIXELS_AN_INCH),
            round(picture.size[1] * _PIXELS_AN_INCH),
            picture.is_wide,
        )
        for picture in pictures
    ]
