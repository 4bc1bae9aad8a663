"""The windows of time: the change for the top of the page, and the table for further down."""

from collections.abc import Iterator

from streameval.report.contents import Split
from streameval.report.evidence import Evidence
from streameval.report.naming import spelled_out
from streameval.report.plots.catalogue import distinct, is_by_group_and_time
from streameval.report.plots.timeline import group_timeline_pictures, timeline_picture
from streameval.report.sections.base import Finding, Section
from streameval.report.sections.segments import UNJUDGED, shortfall
from streameval.report.sections.slices import key_texts, slices_table
from streameval.report.trend import End, Trend, apart, trend_of
from streameval.results.breakdown import Breakdown
from streameval.results.text import counted, number_text

LEADING = 2  # metrics at the top of the page
MAX_PICTURES = 8


def change_section(split: Split, lead: Evidence, others: list[str]) -> Section:
    """Say whether the model has changed, and draw the leading metrics over all rows."""
    windows = split.breakdown
    pictures = [timeline_picture(windows, lead.name, "", lead.part)]
    pictures += [timeline_picture(windows, name, "") for name in others[: LEADING - 1]]
    findings = list(change_findings(lead, others))
    return Section(split.titled("Over time"), distinct(pictures), findings=findings)


def change_findings(lead: Evidence, others: list[str]) -> Iterator[Finding]:
    """Say what has risen or fallen, or else which window stands out."""
    windows, separate = lead.breakdown, apart(lead.breakdown)
    judged = [(lead.name, lead.part), *((name, None) for name in others[: MAX_PICTURES - 1])]
    judged = [each for each in judged if windows.metrics[each[0]].higher_is_better is not None]
    found = (trend_of(Evidence(windows, *each, separate), len(judged)) for each in judged)
    trends = [trend for trend in found if trend]
    clear = [trend for trend in trends if trend.is_clear][:LEADING]
    if clear:
        [turn] = key_texts(windows, [clear[0].turn])
        yield Finding(
            " ".join(f"{_moved(trend)}." for trend in clear)
            + f" The change is clearest from {turn}. Numbers over all rows blend before and after.",
            any((t.late.value < t.early.value) == t.evidence.direction for t in clear),
        )
    elif lead.clearly_worse:
        [start] = key_texts(windows, [(worst := lead.clearly_worse[0]).key])
        also = f", as are {more:,} more" if (more := len(lead.clearly_worse) - 1) else ""
        text = f"The window from {start} is clearly worse than the rest{also}"
        yield Finding(f"{text}: {shortfall(lead, worst)}.", True)
    elif trends and trends[0].is_clear is None:
        yield Finding(f"{_moved(trends[0])}. {UNJUDGED}.")
    elif trends:
        yield Finding(
            f"No clear change from the first of {len(windows.slices):,} windows to the last."
        )


def _moved(trend: Trend) -> str:
    def text(end: End, which: str) -> str:
        where = f"{which} {end.windows:,} windows" if end.windows > 1 else f"{which} window"
        return f"{number_text(end.value)} in the {where}"

    evidence, early, late = trend.evidence, trend.early, trend.late
    name = spelled_out(evidence.breakdown.metrics[evidence.name])
    verb = "went" if late.value == early.value else "fell" if late.value < early.value else "rose"
    return (
        f"{name if evidence.part is None else evidence.title} {verb} from {text(early, 'first')} "
        f"to {text(late, 'last')}"
    )


def windows_section(
    split: Split, lead: Evidence, others: list[str], splits: list[Breakdown]
) -> Section:
    """Draw the other metrics and each group's line, and list the windows."""
    windows, names = split.breakdown, [lead.name, *others]
    pictures = [timeline_picture(windows, name, "") for name in names[LEADING:MAX_PICTURES]]
    for nest in filter(is_by_group_and_time, splits):
        if windows is nest or windows.split.source is nest.split.children[""].source:
            by_group = [p for p in group_timeline_pictures(nest, "") if p.member in names[:LEADING]]
            by_group.sort(key=lambda picture: names.index(picture.member))
            pictures = [*by_group[:LEADING], *pictures]
    table = slices_table(lead, windows.slices[::-1], "", "newest")
    intro = (
        f"{counted(len(windows.slices), 'window')}, newest first. The numbers at the top of the "
        "page cover all the rows kept."
    )
    return Section(split.titled("Each window"), distinct(pictures), [table], intro)
