"""The groups, by how clearly each is worse than the others."""

import math
from collections.abc import Iterator

from streameval.report.contents import Split
from streameval.report.evidence import Evidence
from streameval.report.known import Known
from streameval.report.plots.catalogue import distinct, split_picture
from streameval.report.plots.clusters import sweep_of
from streameval.report.sections.base import Finding, Section, amount, some_of
from streameval.report.sections.slices import key_texts, slices_table
from streameval.results.breakdown import Slice
from streameval.results.text import counted, number_text

MAX_PICTURES = 4
UNJUDGED = "There is no sound interval to tell if that is chance"


def segments_section(split: Split, lead: Evidence, others: list[str]) -> Section:
    """Rank the groups by the leading metric, and draw it and the next few."""
    groups = split.breakdown
    pictures = [split_picture(groups, lead.name, part=lead.part)]
    pictures += [split_picture(groups, name) for name in others[: MAX_PICTURES - 1]]
    table = slices_table(lead, lead.worst_first, split.key_name, lead.low_end)
    intro = f"{counted(len(groups.slices), 'group')}, {lead.low_end} first by {lead.title}."
    if lead.direction is not None:
        intro += (
            " Those that chance does not explain lead. Among the others, a shortfall counts for "
            "more the more rows it rests on."
        )
    heading = f"Segments by {split.key_name}" if split.key_name else "Segments"
    findings = [] if sweep_of(groups) else list(_findings(split, lead))
    return Section(split.titled(heading), distinct(pictures), [table], intro, findings)


def _findings(split: Split, lead: Evidence) -> Iterator[Finding]:
    defined = [group for group in lead.worst_first if not math.isnan(lead.value(group))]
    if lead.direction is None or len(defined) < 2 or not lead.lags[lead.order[0]] > 0:
        return
    worse, by = lead.clearly_worse, f" by {split.key_name}" if split.key_name else ""
    others = [group for group in worse or () if group is not defined[0]]
    name, *names = key_texts(split.breakdown, [group.key for group in (defined[0], *others)])
    worst = f"{name}, with {shortfall(lead, defined[0])}"
    if worse is not None and not lead.has_suspect:
        yield Finding(f"No segment{by} is clearly worse than the rest. The weakest is {worst}.")
        return
    verdict = f"{UNJUDGED}." if worse is None else "Its own interval is too unsure to confirm that."
    if worse and worse[0] is defined[0]:
        verdict = "Chance does not explain it."
    also = f" Clearly worse too: {some_of(names)}." if names else ""
    yield Finding(f"The weakest segment{by} is {worst}. {verdict}{also}", bool(worse))


def shortfall(lead: Evidence, piece: Slice) -> str:
    """Put a slice's number beside that of all rows, with the rows that it rests on."""
    whole = lead.breakdown.overall
    counts = Known(piece.metrics.values(), Known(whole.metrics.values())).decisions
    size = counted(piece.rows, "row")
    if counts and counts.positives:
        missed, positives = amount(counts.positives - counts.found), amount(counts.positives)
        size += f"; it misses {missed} of its {positives} positives"
    own, overall = number_text(lead.value(piece)), number_text(lead.value(whole))
    return f"{lead.title} {own} against {overall} overall ({size})"
