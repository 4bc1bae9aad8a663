"""Is the new model better? The differences over all rows, in each group and in each window."""

import math
from collections.abc import Iterator, Sequence

from streameval.report.duel import Column, Duel, Place, difference_of, worst_first
from streameval.report.known import Known
from streameval.report.naming import told_apart
from streameval.report.plots.models import difference_pictures, groups_picture, time_pictures
from streameval.report.plots.segments import MAX_SEGMENTS
from streameval.report.plots.style import interval_of
from streameval.report.sections.base import (
    MAX_TABLE_ROWS,
    Finding,
    Section,
    amount,
    marked,
    some_of,
)
from streameval.report.trivial import trivial_score
from streameval.results.changes import Change
from streameval.results.markup import Cell, Table
from streameval.results.reading import Number
from streameval.results.tables import MAX_COLUMNS
from streameval.results.text import (
    UNDEFINED,
    counted,
    cut_note,
    doubt_notes,
    label_text,
    number_text,
    time_format,
)
from streameval.results.verdicts import Verdict

_LEADING = 2  # numbers that get plots by group and over time
_MAX_LISTED = 8
_SMALLEST_P = 1e-4
_UNDECIDED = "cannot tell"


class _Cells:
    """Writes the cells of one table, and gathers the reasons behind their marks."""

    def __init__(self) -> None:
        self._doubts: list[str | None] = []

    def _interval(self, ends: tuple[float, float] | None, doubt: str | None) -> str:
        self._doubts.append(doubt if ends else None)
        return marked(ends, doubt)

    def own(self, number: Number, has_interval: bool = True) -> Cell:
        if not number.is_defined:
            return Cell(UNDEFINED)
        ends = interval_of(number) if has_interval else None
        return Cell(number.text(), self._interval(ends, ends and number.doubt))

    def difference(self, verdict: Verdict, has_interval: bool = True) -> Cell:
        change = verdict.change
        detail = self._interval(change.interval(), change.doubt) if has_interval else ""
        return Cell(_signed(change), detail, verdict=verdict.word * (verdict.word != _UNDECIDED))

    @property
    def note(self) -> str:
        return " ".join(doubt_notes(self._doubts))


def _signed(change: Change) -> str:
    value = difference_of(change)
    return "+" * (value > 0) + number_text(value)


def _in_words(change: Change) -> str:
    interval = marked(change.interval(), change.doubt)
    return _signed(change) + f" (95% interval {interval})" * bool(interval)


def _p_text(chance: float) -> str:
    if math.isnan(chance):
        return ""
    return f"<{_SMALLEST_P}" if chance < _SMALLEST_P else f"{chance:.2g}"


def differences_section(duel: Duel, leads: dict[str, list[Column]]) -> Section:
    """Give each challenger a table beside the baseline, and a sentence."""
    intro = (
        f"Each difference is a model's number less that of {label_text(duel.baseline)}, on the "
        "same rows. Its interval is paired, so it can be clear where the models' own overlap. The "
        "small print is the 95% interval."
    )
    tables = [_overall_table(duel, model) for model in duel.challengers if duel.overall[model]]
    findings = [_overall_finding(duel, model, leads[model]) for model in leads if leads[model]]
    return Section("Differences", list(difference_pictures(duel)), tables, intro, findings)


def _overall_table(duel: Duel, model: str) -> Table:
    cells, metrics = _Cells(), duel.metrics[duel.baseline]
    known, found = Known(metrics.values()), list(duel.overall[model].items())
    rows = []
    for (name, part), verdict in found[:MAX_TABLE_ROWS]:
        change = verdict.change
        trivial = trivial_score(metrics[name], known) if part is None else None
        row = [cells.difference(verdict)._replace(verdict=verdict.word), cells.own(change.old)]
        row += [cells.own(change.new), Cell(_p_text(change.p_value))]
        rows.append((duel.title((name, part)), [*row, Cell(trivial.text() if trivial else "")]))
    baseline, challenger = told_apart([duel.baseline, model])
    refusals = dict.fromkeys(each.change.refusal for _, each in found if each.change.refusal)
    notes = [cut_note("first", len(rows), len(found), "numbers"), cells.note]
    notes += [f"No interval for a difference: {label_text(why, 400)}." for why in refusals]
    head = ["metric", "difference", baseline, challenger, "p-value", "trivial model"]
    return Table(head, rows, f"{challenger} against {baseline}", " ".join(notes).strip())


def _overall_finding(duel: Duel, model: str, columns: list[Column]) -> Finding:
    found, lead = duel.overall[model], columns[0]
    names = label_text(model), label_text(duel.baseline)
    word, title = found[lead].word, duel.title(lead)
    claim = f"{names[0]} is {word} than {names[1]} by {title}"
    if word == _UNDECIDED:
        claim = f"These rows cannot tell {names[0]} from {names[1]} by {title}"
    sentences = [f"{claim}: {_in_words(found[lead].change)}."]
    for word, opening in (("worse", "Worse by"), ("better", "Better by"), (_UNDECIDED, "Unclear:")):
        if titles := [duel.title(column) for column in columns[1:] if found[column].word == word]:
            sentences.append(f"{opening} {some_of(titles, _MAX_LISTED)}.")
    return Finding(" ".join(sentences), any(each.word == "worse" for each in found.values()))


def groups_section(duel: Duel, model: str, columns: list[Column], key_name: str) -> Section:
    """List a challenger's groups, first those where it is worse."""
    columns = _among(columns, groups := duel.groups(model))
    title = _titled(f"Segments by {key_name}" if key_name else "Segments", duel, model)
    if not columns:
        return Section(title)
    groups = worst_first(groups, columns[0])
    keys = told_apart(group.key for group in groups)
    table = _places_table(duel, model, groups, keys, columns, key_name or "group", "worst")
    pictures = [groups_picture(duel, model, column) for column in columns[:_LEADING]]
    intro = _intro(duel, groups, columns[0], "group", "worst")
    findings = _place_findings(duel, model, dict(zip(keys, groups, strict=True)), columns, "group")
    return Section(title, pictures, [table], intro, list(findings))


def windows_section(duel: Duel, model: str, columns: list[Column]) -> Section:
    """List a challenger's windows, from the newest."""
    columns = _among(columns, windows := duel.windows(model)[::-1])
    title = _titled("Each window", duel, model)
    if not columns or duel.windowed is None:
        return Section(title)
    layout = time_format([window.key for window in windows])
    keys = [window.key.strftime(layout) for window in windows]
    corner = f"window from ({duel.windowed.timezone})"
    table = _places_table(duel, model, windows, keys, columns, corner, "newest")
    intro = _intro(duel, windows, columns[0], "window", "newest")
    named = dict(zip(keys, windows, strict=True))
    return Section(
        title, (), [table], intro, list(_place_findings(duel, model, named, columns, "window"))
    )


def time_section(duel: Duel, columns: list[Column]) -> Section:
    """Draw the models and their differences over time."""
    columns = _among(columns, duel.windows(duel.challengers[0]))[:_LEADING]
    return Section("Over time", [p for column in columns for p in time_pictures(duel, column)])


def _among(columns: list[Column], places: list[Place]) -> list[Column]:
    return [column for column in columns if any(column in place.verdicts for place in places)]


def _titled(heading: str, duel: Duel, model: str) -> str:
    return f"{heading}: {label_text(model)}" if len(duel.challengers) > 1 else heading


def _intro(duel: Duel, places: list[Place], lead: Column, noun: str, which: str) -> str:
    by = f" by {duel.title(lead)}" * (noun == "group")
    return (
        f"{counted(len(places), noun)}, {which} first{by}. Δ is the difference, and its small "
        f"print the 95% interval. Verdicts allow for the number of {noun}s, so they ask for more "
        "than that interval does. Where none stands, the rows cannot tell."
    )


def _places_table(
    duel: Duel,
    model: str,
    places: Sequence[Place],
    keys: Sequence[str],
    columns: list[Column],
    corner: str,
    which: str,
) -> Table:
    cells, (lead, *others) = _Cells(), columns[:MAX_COLUMNS]
    whole = Known(duel.metrics[model].values())

    def row(number: int, place: Place) -> list[Cell]:
        found, first = place.verdicts, [Cell("")] * 3
        if verdict := found.get(lead):
            has_interval = number < MAX_SEGMENTS or verdict.word != _UNDECIDED
            both = (cells.own(side, False) for side in (verdict.change.old, verdict.change.new))
            first = [cells.difference(verdict, has_interval), *both]
        rest = (cells.difference(found[c], False) if c in found else Cell("") for c in others)
        sides = Known((each.change.new.metric for each in found.values()), whole).sides
        positives = [Cell(amount(sides[0]) if sides else "")] * bool(whole.sides)
        return [Cell(f"{place.rows:,}"), *first, *positives, *rest]

    rows = [(keys[n], row(n, place)) for n, place in enumerate(places[:MAX_TABLE_ROWS])]
    head = [corner, "rows", f"Δ {duel.title(lead)}", *told_apart([duel.baseline, model])]
    head += ["positives"] * bool(whole.sides)
    note = cut_note(which, len(rows), len(places), "rows of the table")
    note += cut_note("first", MAX_COLUMNS, len(columns), "numbers") + cells.note
    return Table([*head, *(f"Δ {duel.title(column)}" for column in others)], rows, note=note)


def _place_findings(
    duel: Duel, model: str, places: dict[str, Place], columns: list[Column], noun: str
) -> Iterator[Finding]:
    name, lead = label_text(model), columns[0]
    found = {key: place.verdicts[lead] for key, place in places.items() if lead in place.verdicts}
    among = f"of {counted(len(places), noun)} by {duel.title(lead)}"
    if worse := [key for key, verdict in found.items() if verdict.word == "worse"]:
        texts = [f"{worse[0]}, at {_in_words(found[worse[0]].change)}", *worse[1:]]
        yield Finding(f"{name} is worse in {len(worse):,} {among}: {some_of(texts)}.", True)
    elif any(verdict.change.interval() for verdict in found.values()):
        better = sum(verdict.word == "better" for verdict in found.values())
        yield Finding(f"{name} is better in {better:,} {among}, and clearly worse in none.")
