"""What goes on the report's page, and in which order."""

from collections.abc import Iterator, Sequence
from typing import Any

from streameval.accumulator import Accumulator
from streameval.errors import InputError
from streameval.messages import keyword
from streameval.report import facts
from streameval.report.contents import Contents, Split
from streameval.report.evidence import Evidence, by_suitability
from streameval.report.known import Known
from streameval.report.layout import laid_out
from streameval.report.plots.style import Hints
from streameval.report.sections.base import Section
from streameval.report.sections.classes import classes_section
from streameval.report.sections.clusters import clusters_section
from streameval.report.sections.headline import Headline
from streameval.report.sections.overall import details_section, plots_section
from streameval.report.sections.segments import segments_section
from streameval.report.sections.slices import sizes_table
from streameval.report.sections.thresholds import (
    calibration_section,
    current_mark,
    thresholds_section,
)
from streameval.report.sections.weak import lists_rows, weak_section, worst_rows_section
from streameval.report.sections.windows import change_section, windows_section
from streameval.results.names import parse_name
from streameval.results.notes import gathered_notes
from streameval.results.segments import WeakSegments
from streameval.results.text import doubt_notes, label_text


def render(
    accumulator: Accumulator[Any],
    title: str,
    rank_by: str | None,
    segments: WeakSegments | None,
    feature_names: Sequence[str],
) -> str:
    """Return the page of an accumulator that nobody else changes."""
    with gathered_notes() as warnings:
        contents = Contents(accumulator)
        known = Known(metric for metric in contents.metrics if metric.model is None)
        headline = Headline(contents.metrics, known)
        hints = Hints(feature_names=feature_names, mark=current_mark(known))
        overall = [
            plots_section(contents.metrics, known, hints) + calibration_section(known),
            thresholds_section(known),
            classes_section(known),
            clusters_section(known),
            details_section([metric for metric in headline.others if not lists_rows(metric)]),
        ]
        worst_rows = worst_rows_section(list(filter(lists_rows, headline.others)))
        cards = headline.cards(accumulator.count)
    with gathered_notes():  # the splits and the metrics have given their warnings already
        changes, by_slice = _split_sections(contents, rank_by)
        where = [weak_section(segments), *by_slice, worst_rows]
        findings = [*headline.findings(), *(f for s in (*where, *overall) for f in s.findings)]
        findings[:0] = [finding for section in changes for finding in section.findings]
        return laid_out(
            title=label_text(title),
            counts=list(facts.row_counts(contents)),
            facts=list(facts.facts(contents, known)),
            findings=sorted(findings, key=lambda finding: not finding.is_alarming),
            opening=changes,
            cards=cards,
            card_notes=list(_card_notes(headline)),
            # What holds for all the rows need not be said of a group too.
            warnings=[note for note in warnings if note.partition(": ")[2] not in warnings],
            omissions=list(facts.omissions(contents, known)),
            sections=[*overall, *where],
            glossary=list(facts.glossary(contents.metrics)),
        )


def _card_notes(headline: Headline) -> Iterator[str]:
    if models := headline.trivial_models:
        yield f"A trivial model ignores its input, by {' or by '.join(models)}."
    yield from doubt_notes(headline.doubts)


def _split_sections(contents: Contents, rank_by: str | None) -> tuple[list[Section], list[Section]]:
    """Return the sections on the change over time, and those that list groups and windows."""
    changes, lists = [], []
    breakdowns = [split.breakdown for split in contents.splits]
    for split in sorted(contents.splits, key=lambda split: split.breakdown.is_timed):
        if not split.breakdown.parts:
            heading = split.titled("Each window" if split.breakdown.is_timed else "Segments")
            lists.append(Section(heading, tables=[sizes_table(split.breakdown, split.key_name)]))
            continue
        lead, others = _ranking(split, rank_by)
        if split.breakdown.is_timed:
            changes.append(change_section(split, lead, others))
            lists.append(windows_section(split, lead, others, breakdowns))
        else:
            lists.append(segments_section(split, lead, others))
    return changes, lists


def _ranking(split: Split, rank_by: str | None) -> tuple[Evidence, list[str]]:
    """Return the number that a split is ranked by, and its other metrics in order."""
    breakdown, names = split.breakdown, by_suitability(split.breakdown)
    known_as = {breakdown.overall.metrics[name].name: name for name in names}
    name, part = names[0], None
    if rank_by and (chosen := parse_name(rank_by, known_as)):
        name = known_as[chosen[0]]
        parts = {str(part): part for part in breakdown.parts[name] if part is not None}
        if chosen[1] is not None and chosen[1] not in parts:
            problem = f" names no class or output of {chosen[0]}, which has {list(parts)[:20]}"
            raise InputError(keyword("rank_by=", repr(rank_by)) + problem)
        part = parts.get(chosen[1] or "")
    return Evidence(breakdown, name, part), [other for other in names if other != name]
