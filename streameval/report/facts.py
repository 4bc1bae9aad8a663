"""What was evaluated and how, and what the page has to leave out."""

import dataclasses
import datetime as dt
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

from streameval.compose.zones import local_time
from streameval.configuration import difference
from streameval.errors import NoInterval
from streameval.inputs.needs import Need
from streameval.metrics.classification.averaged import AveragedScore
from streameval.metrics.means import SumMetric, total_weight
from streameval.metrics.ranking.bounded import BoundedScore
from streameval.metrics.regression.sample import Sample
from streameval.metrics.with_interval import keeping_interval
from streameval.metrics.worst_rows import WorstRows
from streameval.report.contents import Contents
from streameval.report.known import Known
from streameval.report.naming import formula_of, spelled_out
from streameval.report.sections.base import amount, percent, some_of
from streameval.results.breakdown import listed
from streameval.results.reading import LEVEL, Reading
from streameval.results.text import counted, label_text, time_format

_HEADINGS = {
    "sources": "Data",
    "join": "Joined with",
    "on": "Joined on",
    "where": "Rows where",
    "y_true": "Truth",
    "y_pred": "Prediction",
    "y_score": "Score",
    "X": "Features",
    "sample_weight": "Weight",
    "unit": "Units",
    "group": "Groups",
    "time": "Time",
}
_AVERAGES = {
    "macro": "macro (every class counts alike)",
    "weighted": "weighted (a class counts by its rows)",
    "micro": "micro (all classes' counts are pooled)",
    "samples": "over the rows' own scores",
}
_SAID_ABOVE = {"average", "pos_label", "classes", "missing"}
_MAX_LISTED = 6


class Entry(NamedTuple):
    """A heading of a few words, and its text."""

    name: str
    text: str


def default_title(accumulator: Any) -> str | None:
    """Return the title that was saved with the rows, or one after their only file."""
    titles, sources = (accumulator._about.facts.get(name, ()) for name in ("title", "sources"))
    if len(titles) == 1:
        return str(titles[0])
    name = PurePath(sources[0]).name if len(sources) == 1 else ""
    return f"Evaluation of {name}" if name not in ("", "-") else None


def row_counts(contents: Contents) -> Iterator[str]:
    """Yield the rows taken and left out, and the groups."""
    splits = [split.breakdown for split in contents.splits]
    yield f"{counted(contents.accumulator.count, 'row')} taken"
    yield f"{contents.accumulator.skipped:,} left out"
    if expired := max((s.split.filled().expired for s in splits if s.is_timed), default=0):
        yield f"{expired:,} expired"
    if groups := max((len(s.slices) for s in splits if not s.is_timed), default=0):
        yield counted(groups, "group")


def facts(contents: Contents, known: Known) -> Iterator[Entry]:
    """Yield the files, the columns, the dates, and how the labels were read."""
    about, rows = contents.accumulator._about, contents.accumulator._rows_given()
    given = {name: texts for name, texts in about.facts.items() if name != "title"}
    for split in contents.splits:
        if split.key_name:
            given.setdefault("group", (split.key_name,))
    for name in [*filter(given.__contains__, _HEADINGS), *sorted(given.keys() - _HEADINGS.keys())]:
        texts = given[name]
        heading = _HEADINGS.get(name, label_text(name).capitalize())
        yield Entry(heading, some_of([label_text(text, 100) for text in texts], _MAX_LISTED))
    if "sample_weight" not in given and _is_weighted(known):
        yield Entry("Weight", "given for each row")
    if contents.duel:
        baseline, *others = map(label_text, contents.duel.metrics)
        yield Entry("Models", some_of([f"{baseline} (the baseline)", *others], _MAX_LISTED))
    if known.is_by_unit:
        yield Entry("Intervals", "by unit, allowing for rows that belong together")
    if 0 < about.rows < rows:
        yield Entry("Also", f"{counted(rows - about.rows, 'row')} from elsewhere")
    if dates := _dates(contents):
        yield Entry("Dates", dates)
    if known.sides:
        share = percent(known.sides[0], sum(known.sides))
        size = "of the weight" if _is_weighted(known) else f"of the rows ({amount(known.sides[0])})"
        yield Entry("Positive label", f"{label_text(known.positive)}, in {share} {size}")
    elif known.table:
        yield Entry("Classes", f"{len(known.table.labels):,}")
    if known.threshold is not None:
        yield Entry("Threshold", f"scores from {known.threshold!r} count as positive")
    if averages := _averages(known):
        yield Entry("Averaging", listed([_AVERAGES[average] for average in averages]))


def _dates(contents: Contents) -> str:
    timed = [split.breakdown for split in contents.splits if split.breakdown.is_timed]
    zone = timed[0].split.source.timezone if timed else dt.UTC
    about, remark = contents.accumulator._about, ""
    if about.time_range and about.rows == contents.accumulator._rows_given():
        ends = [local_time(zone, end).replace(second=0, microsecond=0) for end in about.time_range]
    elif timed and timed[0].slices:
        spans = [span for span, _ in timed[0].split.slices()]
        ends, remark = [spans[0][0], spans[-1][1]], ", the edges of the windows"
    else:
        return ""
    return " to ".join(end.strftime(time_format(ends)) for end in ends) + f" ({zone}){remark}"


def _averages(known: Known) -> list[str]:
    found = [metric.average for metric, _ in known.each(AveragedScore)]
    for metric, states in known.each(BoundedScore):
        found += [metric.average] * (len(states[metric._histogram].columns()) > 1)
    return [average for average in dict.fromkeys(found) if average in _AVERAGES]


def _is_weighted(known: Known) -> bool:
    totals = [float(total_weight(states)) for _, states in known.each(SumMetric)]
    totals += [known.table.total] if known.table else [sum(known.sides)] if known.sides else []
    totals += [known.contingency.weights.sum()] if known.contingency else []
    return known.is_fractional or any(total != known.rows for total in totals)


def omissions(contents: Contents, known: Known) -> Iterator[str]:
    """Say what weights have done, and why an interval or a plot is not there."""
    columns = contents.accumulator._about.facts.get("sample_weight", ())
    lacking = _without_interval(contents.described, known.is_fractional)
    if columns or _is_weighted(known):
        by = f" by {some_of(list(map(label_text, columns)))}" if columns else ""
        repeats = " A weight counts as that many rows." * known.counts_have_intervals
        yield (
            f"The rows are weighted{by}, in every metric. Counts of positives and of classes are "
            f"sums of weights, and counts of rows are not.{repeats}"
        )
    for reason, names in lacking.items():
        yield f"No interval for {some_of(names, _MAX_LISTED)}: {reason}."
    is_regression = Need.PREDICTED_VALUES in contents.accumulator._layout.needs
    if is_regression and not any(isinstance(formula_of(m), Sample) for m in contents.described):
        yield (
            "No plots of single rows: sums keep none. A Sample in the suite would, as does "
            "evaluate --task regression --html."
        )


def _without_interval(metrics: list[Reading], is_fractional: bool) -> dict[str, list[str]]:
    names = defaultdict(list)
    for metric in metrics:
        if metric.is_tabular or not metric.count or list(metric.values) != [None]:
            continue
        if metric.intervals() or not metric.number().is_defined or not _refuses(metric):
            continue
        if is_fractional:
            reason = (
                "an interval counts a weight as that many rows, and some are not whole "
                "numbers. ByUnit, or --unit with a row's id, gives one"
            )
        elif keeping_interval(metric.source) is not metric.source:
            reason = "the sums for one were not kept. WithInterval or --intervals keeps them"
        else:
            reason = "there is no formula for one. ByUnit, or --unit with a row's id, gives one"
        names[reason].append(metric.title())
    return names


def _refuses(metric: Reading) -> bool:
    try:
        metric.source._checked_interval(metric.states, LEVEL)
    except NoInterval:
        return True
    return False


def glossary(metrics: list[Reading]) -> Iterator[Entry]:
    """Yield what each metric means, with the settings that are not the usual ones."""
    for metric in metrics:
        formula = formula_of(metric)
        if not dataclasses.is_dataclass(formula) or isinstance(formula, Sample | WorstRows):
            continue
        settings = [
            f"{field.name.replace('_', ' ')} {label_text(getattr(formula, field.name), 60)}"
            for field in dataclasses.fields(formula)
            if difference(getattr(formula, field.name), field.default)
            and field.name not in _SAID_ABOVE
        ]
        yield Entry(spelled_out(metric), _described(metric, settings))


def _described(metric: Reading, settings: list[str]) -> str:
    formula = formula_of(metric)
    better = {True: "Higher is better", False: "Lower is better"}
    sentences = [
        "" if formula._title.lower() in spelled_out(metric).lower() else formula._title,
        formula._meaning,
        "" if metric.higher_is_better is None else better[metric.higher_is_better],
        f"With {listed(settings)}" if settings else "",
    ]
    return " ".join(f"{label_text(sentence, 400)}." for sentence in sentences if sentence)
