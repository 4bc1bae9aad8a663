"""A table of text, and its HTML. It needs no template engine, so a notebook needs no extra."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

# These classes keep a notebook from typesetting what lies between two dollar signs.
WRAPPER = '<div class="streameval tex2jax_ignore mathjax_ignore" style="overflow-x:auto">'


class Cell(NamedTuple):
    """A number, with a line of small print, a shade from 0 to 1, or a verdict to stress."""

    text: str
    detail: str = ""
    shade: float = 0.0
    verdict: str = ""
    is_name: bool = False  # whether it is users' text, which may need several lines

    def html(self) -> str:
        """Return the `td` element."""
        style = f' style="background:rgba(0,114,178,{self.shade / 2:.2f})"' if self.shade else ""
        detail = f"<br><small>{escape(self.detail)}</small>" if self.detail else ""
        verdict = f"<br><strong>{escape(self.verdict)}</strong>" if self.verdict else ""
        kind = ' class="name"' if self.is_name else ""
        return f"<td{kind}{style}>{escape(self.text)}{detail}{verdict}</td>"


@dataclass(frozen=True)
class Table:
    """Column headings, then rows that each have a heading and cells."""

    head: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Cell]]]
    title: str = ""
    note: str = ""

    def __html__(self) -> str:
        """Return escaped markup. Jinja2 takes an object with this method as it is."""
        head = "".join(f'<th scope="col">{escape(text)}</th>' for text in self.head)
        body = "\n".join(
            f'<tr><th scope="row">{escape(name)}</th>{"".join(map(Cell.html, cells))}</tr>'
            for name, cells in self.rows
        )
        title = f"<caption>{escape(self.title)}</caption>" if self.title else ""
        return (
            f"{WRAPPER}<table>{title}<thead><tr>{head}</tr></thead>\n<tbody>\n{body}\n</tbody>"
            f"</table></div>{small_print(self.note)}"
        )


def small_print(text: str) -> str:
    """Return a paragraph of escaped small print, or nothing."""
    return f'<p class="note"><small>{escape(text)}</small></p>' if text else ""


def in_notebook(*tables: Table, notes: Sequence[str] = ()) -> str:
    """Return tables and their notes, as a notebook shows them."""
    parts = [*(table.__html__() for table in tables), *map(small_print, notes)]
    return "\n".join([WRAPPER, *parts, "</div>"])
