"""From sections to HTML: pictures become images, and tables learn how much room they need."""

import base64
import re
from typing import Any, NamedTuple

import jinja2

from streameval.report.naming import width_of
from streameval.report.plots.figures import as_svg
from streameval.report.plots.style import Picture
from streameval.report.sections.base import Section
from streameval.results.markup import Table

_PIXELS_AN_INCH = 96
_ON_PAPER = 125  # characters of small type across an A4 or a Letter page
_WRAPPED_NAME = 18  # characters, which the narrowest column of names holds in two lines


class Image(NamedTuple):
    """A picture, ready to embed."""

    source: str
    width: int
    height: int


def _image(picture: Picture) -> Image:
    source = "data:image/svg+xml;base64," + base64.b64encode(as_svg(picture)).decode()
    return Image(source, *(round(inches * _PIXELS_AN_INCH) for inches in picture.size))


def _fitting(table: Table) -> str:
    """Return the classes that give long names room, and fold rows that paper would cut off."""
    names = max((width_of(name) for name, _ in table.rows), default=0)
    width = min(names, _WRAPPED_NAME)
    for place, heading in enumerate(table.head[1:]):
        cells = [row[place] for _, row in table.rows]
        texts = [*heading.split(), *(cell.text for cell in cells if not cell.is_name)]
        texts += [text for cell in cells for text in (cell.detail, cell.verdict)]
        longest = max(map(width_of, texts), default=0)
        width += 2 + max(longest, _WRAPPED_NAME * any(cell.is_name for cell in cells))
    return " ".join(
        ["table", *["long"] * (names > _WRAPPED_NAME), *["folded"] * (width > _ON_PAPER)]
    )


def _anchor(section: Section) -> str:
    return re.sub(r"\W+", "-", section.title.lower())


def laid_out(*, opening: list[Section], sections: list[Section], **parts: Any) -> str:
    """Fill the template, without the sections that have nothing to show."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("streameval.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"image": _image, "fitting": _fitting, "anchor": _anchor}
    opening, sections = (
        [section for section in some if section.pictures or section.tables or section.intro]
        for some in (opening, sections)
    )
    return templates.get_template("report.html").render(opening=opening, sections=sections, **parts)
