"""Writing a page, and reading back what it says."""

import base64
import html
import re
from xml.etree import ElementTree

import numpy as np
import pytest

import streameval as se
from tests.results.test_tables import Parsed


@pytest.fixture
def undrawn(monkeypatch):
    """Leave the images empty, since drawing takes most of a page's time."""
    monkeypatch.setattr("streameval.report.layout.as_svg", lambda picture: b"")


def written(accumulator, folder, **options):
    se.write_report(accumulator, folder / "report.html", **options)
    return (folder / "report.html").read_text("utf-8")


def picture_texts(page):
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', page)
    trees = [ElementTree.fromstring(base64.b64decode(image)) for image in images]
    return [[text.text for text in tree.iterfind(".//{*}text")] for tree in trees]


def words(page):
    return " ".join(Parsed(page.partition("<body>")[2] or page).text.split())


def findings(page):
    block = re.search(r'<div class="findings">(.*?)</div>', page, re.DOTALL)
    return [html.unescape(text) for text in re.findall(r">(.+)</p>", block[1])] if block else []


def cards(page):
    """Return {name: {"": value, heading: small print}}."""
    found = {}
    for name, value, rest in re.findall(
        r'<dt>(.*?)(?: <abbr.*?)?</dt>\s*<dd class="value">(.*?)<(.*?)</div>', page, re.DOTALL
    ):
        found[html.unescape(name)] = {"": value} | dict(
            re.findall(r"<dd>(.*?):? <span>(.*?)<", rest)
        )
    return found


def captions(page):
    return [html.unescape(text) for text in re.findall(r'<img alt="(.*?)"', page)]


def table(page, corner):
    """Return the rows of the table with this first heading, as {heading: text}."""
    [(head, *rows)] = [rows for rows in Parsed(page).tables if rows[0][0].startswith(corner)]
    return [dict(zip(["", *head[1:]], row, strict=True)) for row in rows]


def number(text):
    return float(text.partition("|")[0].replace(",", ""))


def sigmoid(values):
    return 1 / (1 + np.exp(-values))
