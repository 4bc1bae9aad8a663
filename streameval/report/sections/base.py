"""What a section is, and the words that all of them use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from streameval.report.plots.style import Picture
from streameval.results.breakdown import listed
from streameval.results.markup import Table
from streameval.results.text import MARK, UNDEFINED, count_text, interval_text

MAX_TABLE_ROWS = 2_000
MAX_MENTIONED = 3  # names in a sentence


class Finding(NamedTuple):
    """A sentence for the top of the page. Alarming ones are stressed."""

    text: str
    is_alarming: bool = False


@dataclass(frozen=True)
class Section:
    """A heading, what stands under it, and what it adds to the findings."""

    title: str
    pictures: Sequence[Picture] = ()
    tables: Sequence[Table] = ()
    intro: str = ""
    findings: Sequence[Finding] = ()

    def __add__(self, other: "Section") -> "Section":
        """Put both under this one's heading."""
        return Section(
            self.title,
            [*self.pictures, *other.pictures],
            [*self.tables, *other.tables],
            f"{self.intro} {other.intro}".strip(),
            [*self.findings, *other.findings],
        )


def amount(rows: float) -> str:
    """Write a count of rows, which may be a sum of weights."""
    return count_text(int(rows) if float(rows).is_integer() else float(rows))


def percent(part: float, whole: float = 1) -> str:
    """Write a share, which is never rounded to none or to all."""
    if not whole or part != part:
        return UNDEFINED
    share = 100 * part / whole
    digits = next((n for n in range(1, 9) if 0 < round(share, n) < 100), 0)
    return f"{share:.{digits}f}%"


def marked(ends: tuple[float, float] | None, doubt: str | None) -> str:
    """Write an interval, with a mark if it cannot be trusted."""
    return interval_text(*ends) + MARK * bool(doubt) if ends else ""


def some_of(names: Sequence[str], limit: int = MAX_MENTIONED) -> str:
    """Name the first few, and count the rest."""
    return listed([*names[:limit], *[f"{len(names) - limit:,} more"] * (len(names) > limit)])
