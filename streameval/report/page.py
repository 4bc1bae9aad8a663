"""What goes on the report's page, and in which order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from streameval.accumulator import Accumulator
from streameval.errors import InputError
from streameval.messages import keyword
from streameval.report import facts
from streameval.report.contents import Contents, Split
from streameval.report.duel import Column, Duel
from streameval.report.evidence import Evidence, by_suitability
from streameval.report.known import Known
from streameval.report.layout import laid_out
from streameval.report.plots.catalogue import distinct
from streameval.report.plots.curves import curve_kind
from streameval.report.plots.models import curve_pictures
from streameval.report.plots.style import Hints, Look
from streameval.report.sections import models
from streameval.report.sections.base import Finding, Section
from streameval.report.sections.classes import classes_section
from streameval.report.sections.clusters import clusters_section
from streameval.report.sections.headline import Headline
from streameval.report.sections.overall import details_section, plots_section
from streameval.report.sections.segments import segments_section
from streameval.report.sections.slices import sizes_table
from streameval.report.sections.thresholds import (
    calibration_section,
    current_marks,
    thresholds_section,
)
from streameval.report.sections.weak import lists_rows, weak_section, worst_rows_section
from streameval.report.sections.windows import change_findings, change_section, windows_section
from streameval.results.breakdown import Breakdown
from streameval.results.names import parse_name
from streameval.results.notes import gathered_notes
from streameval.results.reading import Reading
from streameval.results.segments import WeakSegments
from streameval.results.text import counted, label_text

MAX_MODELS_IN_DETAIL = 4


def render(
    accumulator: Accumulator[Any],
    title: str,
    rank_by: str | None,
    segments: WeakSegments | None,
    feature_names: Sequence[str],
) -> str:
    """Return the page of an accumulator that nobody else changes."""
    hints = Hints(feature_names=feature_names)
    with gathered_notes() as warnings:
        contents = Contents(accumulator)
        headline = Headline(contents.metrics, Known(contents.metrics))
        cards = headline.cards(accumulator.count)
        overall = _overall_sections(contents.metrics, headline.others, hints)
        overall += _model_sections(contents.duel, hints) if contents.duel else []
    with gathered_notes():  # the splits and the metrics have given their warnings already
        opening, by_slice = _split_sections(contents, rank_by)
        if contents.duel:
            first, last = _duel_sections(contents, contents.duel, rank_by)
            opening, by_slice = first + opening, last + by_slice
        where, known = [weak_section(segments), *by_slice], Known(contents.described)
        findings = [finding for section in opening for finding in section.findings]
        # A verdict on the models is the answer, and nothing may push it down.
        answers = len(opening[0].findings) if contents.duel else 0
        findings += [*headline.findings(), *(f for s in (*where, *overall) for f in s.findings)]
        findings[answers:] = sorted(findings[answers:], key=lambda each: not each.is_alarming)
        return laid_out(
            title=label_text(title),
            counts=list(facts.row_counts(contents)),
            facts=list(facts.facts(contents, known)),
            findings=findings,
            opening=opening,
            cards=cards,
            card_notes=list(headline.notes()),
            # What holds for all the rows need not be said of a group too.
            warnings=[note for note in warnings if note.partition(": ")[2] not in warnings],
            omissions=list(facts.omissions(contents, known)),
            sections=[*where, *overall] if contents.duel or segments else [*overall, *where],
            glossary=list(facts.glossary(contents.described)),
        )


def _overall_sections(
    metrics: list[Reading], several: list[Reading], hints: Hints, has_curves: bool = True
) -> list[Section]:
    """Return the sections on one model over all rows. `several` are its results in tables."""
    known = Known(metrics)
    drawn = [metric for metric in metrics if has_curves or not curve_kind(metric.source)]
    plots = plots_section(drawn, known, hints._replace(marks=current_marks(known)))
    return [
        plots + calibration_section(known),
        thresholds_section(known),
        classes_section(known),
        clusters_section(known),
        details_section([metric for metric in several if not lists_rows(metric)]),
        worst_rows_section(list(filter(lists_rows, several))),
    ]


def _model_sections(duel: Duel, hints: Hints) -> list[Section]:
    """Return the models' curves together, and then what each has of its own."""
    marks = [
        mark._replace(name="" if place else "Each model's predictions", colour=Look.at(place).color)
        for place, metrics in enumerate(duel.metrics.values())
        for mark in current_marks(Known(metrics.values()))
    ]
    sections = [Section("Curves", distinct(curve_pictures(duel, marks)))]
    for model, metrics in list(duel.metrics.items())[:MAX_MODELS_IN_DETAIL]:
        tabular = [metric for metric in metrics.values() if metric.is_tabular]
        sections += [
            replace(section, title=f"{section.title}: {label_text(model)}", findings=())
            for section in _overall_sections(list(metrics.values()), tabular, hints, False)
        ]
    if more := len(list(duel.metrics)[MAX_MODELS_IN_DETAIL:]):
        intro = f"Plots and tables of their own are left out for {counted(more, 'more model')}."
        sections.append(Section("Other models", intro=intro))
    return sections


def _duel_sections(
    contents: Contents, duel: Duel, rank_by: str | None
) -> tuple[list[Section], list[Section]]:
    """Return the comparison's sections for the top of the page, and those by group and window."""
    leads = {model: duel.columns(model) for model in duel.challengers}
    for columns in leads.values():
        name, part = _chosen(rank_by, columns) or (None, None)
        columns.sort(key=lambda column: (column[0] != name, column != (name, part)))
    key_name = next(filter(None, (split.key_name for split in contents.splits)), "")
    lists = [models.groups_section(duel, model, leads[model], key_name) for model in leads]
    lists += [models.windows_section(duel, model, leads[model]) for model in leads]
    over_time = models.time_section(duel, leads[duel.challengers[0]])
    falls = [
        Finding(f"For {label_text(model)}: {finding.text}", True)
        for model in duel.challengers[:MAX_MODELS_IN_DETAIL]
        for finding in _changes_of(model, leads[model], contents.splits)
        if finding.is_alarming
    ]
    return [models.differences_section(duel, leads), replace(over_time, findings=falls)], lists


def _changes_of(model: str, columns: list[Column], splits: list[Split]) -> Iterator[Finding]:
    """Judge one model over time, since beating the baseline says nothing of a fall in both."""
    for windows in (split.breakdown for split in splits if split.breakdown.is_timed):
        metrics = windows.overall.metrics
        paths = {m.own_name: path for path, m in metrics.items() if m.model == model}
        if own := [paths[name] for name, part in columns if name in paths and part is None]:
            yield from change_findings(Evidence(windows, own[0]), own[1:])


def _split_sections(contents: Contents, rank_by: str | None) -> tuple[list[Section], list[Section]]:
    """Return the sections on the change over time, and those that list groups and windows."""
    changes, lists = [], []
    splits = [split for split in contents.splits if not split.has_models]
    for split in sorted(splits, key=lambda split: split.breakdown.is_timed):
        if not split.breakdown.parts:
            heading = split.titled("Each window" if split.breakdown.is_timed else "Segments")
            lists.append(Section(heading, tables=[sizes_table(split.breakdown, split.key_name)]))
            continue
        lead, others = _ranking(split.breakdown, rank_by)
        if split.breakdown.is_timed:
            changes.append(change_section(split, lead, others))
            lists.append(windows_section(split, lead, others, [s.breakdown for s in splits]))
        else:
            lists.append(segments_section(split, lead, others))
    return changes, lists


def _ranking(breakdown: Breakdown, rank_by: str | None) -> tuple[Evidence, list[str]]:
    """Return the number that a split is ranked by, and its other metrics in order."""
    metrics = breakdown.overall.metrics
    names = by_suitability(breakdown.ranked, metrics)
    paths = {metrics[name].name: name for name in names}
    chosen = _chosen(rank_by, [(n, part) for n in paths for part in breakdown.parts[paths[n]]])
    name, part = (paths[chosen[0]], chosen[1]) if chosen else (names[0], None)
    return Evidence(breakdown, name, part), [other for other in names if other != name]


def _chosen(rank_by: str | None, numbers: list[Column]) -> Column | None:
    """Find the number that the user has named, if its metric is among these."""
    if not (rank_by and (found := parse_name(rank_by, {name for name, _ in numbers}))):
        return None
    name, text = found
    parts = {str(part): part for each, part in numbers if each == name and part is not None}
    if text is not None and text not in parts:
        problem = f" names no class or output of {name}, which has {list(parts)[:20]}"
        raise InputError(keyword("rank_by=", repr(rank_by)) + problem)
    return name, None if text is None else parts[text]
