"""What goes on the report's page."""

import base64
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import jinja2

from streameval.accumulator import Accumulator
from streameval.compose.group_by import GroupBy
from streameval.compose.windowed import Windowed
from streameval.metrics.base import Metric
from streameval.report.breakdown import Breakdown
from streameval.report.markup import Table
from streameval.report.outline import Named, Split, members, path_of
from streameval.report.plots.catalogue import distinct, pictures_of, split_pictures
from streameval.report.plots.curves import curve_kind
from streameval.report.plots.figures import as_svg
from streameval.report.plots.segments import MAX_SEGMENTS
from streameval.report.plots.style import Picture
from streameval.report.readings import (
    bounds_of,
    direction,
    gathered_notes,
    intervals_of,
    refusal_as_warning,
    title_of,
    values_of,
)
from streameval.report.tables import cut_note, numbers_table, result_tables, slices_table
from streameval.report.text import bounds_text, counted, interval_text, label_text, number_text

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
    metrics: Named = {}
    splits: list[tuple[str, Breakdown]] = []
    with gathered_notes() as notes:
        _take_apart(members(accumulator), metrics, splits)
        cards, by_part = _headlines(metrics, accumulator.count)
        tables = [numbers_table(by_part, MAX_TABLE_ROWS), *result_tables(metrics, MAX_TABLE_ROWS)]
        sections = [
            Section("Plots", _images(distinct(_pictures(metrics))), []),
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
        facts=list(_facts(accumulator, [breakdown.split for _, breakdown in splits])),
        cards=cards,
        # What holds for all the rows need not be said of a group too.
        notes=[note for note in notes if note.partition(": ")[2] not in notes],
        sections=[section for section in sections if section.images or section.tables],
        configuration=label_text(accumulator._signature(), 4000),
    )


def _take_apart(named: Named, metrics: Named, splits: list[tuple[str, Breakdown]]) -> None:
    """Collect the splits at any depth, and the metrics over all their rows."""
    metrics |= {n: m for n, m in named.items() if not isinstance(m, GroupBy | Windowed)}
    for name, member in named.items():
        if isinstance(member, GroupBy | Windowed):
            splits.append((name, breakdown := Breakdown(member)))
            # A suite often has a metric both on its own and within a split.
            there = set(map(_as_shown, metrics.values()))
            whole = breakdown.pooled if breakdown.sweep is None else _best_k(breakdown)
            # The split's name, such as by_country, does not say what a lone metric measures.
            inner = {
                path_of(name, path or title_of("", part) * isinstance(part, Metric)): part
                for path, part in whole.items()
            }
            fresh = {n: m for n, m in inner.items() if _as_shown(m) not in there}
            _take_apart(fresh, metrics, splits)


def _as_shown(metric: Accumulator[Any]) -> tuple[Any, ...]:
    """Tell metrics apart by their numbers too, as two windows may hold equally many rows."""
    return metric._signature(), metric.count, *map(number_text, values_of(metric).values())


def _best_k(sweep: Breakdown) -> Named:
    """Return the metrics of the best clustering, since all of them together mean nothing."""
    best = sweep.best(sweep.sweep or "")
    return {
        f"{title_of(name, metric)} at k = {best.key}": sweep.metric(best.key, name)
        for name, metric in sweep.metrics.items()
        if best
    }


def _facts(accumulator: Accumulator[Any], splits: list[Split]) -> Iterator[str]:
    yield f"{counted(accumulator.count, 'row')} taken"
    yield f"{accumulator.skipped:,} left out"
    if expired := max((s.expired for s in splits if isinstance(s, Windowed)), default=0):
        yield f"{expired:,} expired"
    if groups := max((len(s) for s in splits if isinstance(s, GroupBy)), default=0):
        yield counted(groups, "group")


def _headlines(metrics: Named, all_rows: int) -> tuple[list[Card], Named]:
    """Return a card for each single number, and the metrics that have several."""
    cards, by_part = [], {}
    for name, metric in metrics.items():
        if curve_kind(metric) and direction(metric) is None:
            continue  # its number is in its legend
        values = values_of(metric)
        if list(values) != [None]:
            by_part[name] = metric
            continue
        details = []
        if interval := intervals_of(metric).get(None):
            details.append(("95% interval:", interval_text(*interval)))
        if bounds := bounds_of(metric).get(None):
            details.append(("Bounds:", bounds_text(*bounds)))
        if metric.count != all_rows:
            details.append(("On", counted(metric.count, "row")))
        cards.append(Card(title_of(name, metric), number_text(values[None]), details))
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
        order = f"{which} first by {title_of(lead, metric)}"
    note = cut_note(which, MAX_TABLE_ROWS, total, f"{noun}s")
    table = slices_table(breakdown, rows[:MAX_TABLE_ROWS], "", note, MAX_SEGMENTS)
    intro = f"{counted(total, noun)}, {order}."
    if any(cell.detail for _, cells in table.rows for cell in cells):
        where = f" in the first {MAX_SEGMENTS} rows" * (total > MAX_SEGMENTS)
        intro += f" The small print{where} is the 95% interval."
    return Section(f"{title}: {label_text(name)}" if name else title, images, [table], intro)


def _pictures(metrics: Named) -> Iterator[Picture]:
    for name, metric in metrics.items():
        with refusal_as_warning(metric):
            yield from pictures_of({name: metric})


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
