"""Reading back what a plot holds."""

import io
import itertools
from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib import pyplot


@pytest.fixture(autouse=True)
def headless(monkeypatch):
    """Draw without a window, fail on `show`, and close the figures afterwards."""
    matplotlib.use("agg")
    monkeypatch.setattr(pyplot, "show", lambda: pytest.fail("show() was called"))
    yield
    pyplot.close("all")


def series(ax):
    """Return the lines of data, without guides such as the diagonal."""
    return [line for line in ax.lines if line.get_gid()]


def legend(ax):
    return [text.get_text().strip() for text in ax.get_legend().get_texts()]


def ticks(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


def rendered_texts(figure):
    """Return the texts as they are drawn. Mathtext would come apart into single glyphs."""
    image = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(image, format="svg")
    texts = ElementTree.fromstring(image.getvalue()).iterfind(".//{*}text")
    return [(text.text or "").strip() for text in texts]


def ticks_overlap(ax):
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.get_xticklabels()]
    return any(left.x1 > right.x0 for left, right in itertools.pairwise(boxes))


def drawn(picture):
    """Return the axes with one of the page's pictures on them."""
    ax = pyplot.figure(figsize=picture.size).add_subplot()
    picture.draw(ax)
    return ax
