"""The examples in the docstrings, the manual and the README run and print what they show."""

import doctest
import re
import sys
import types

import numpy as np
import pytest

import streameval as se
import streameval.testing
from tests.support import ROOT, require

FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC = {name: getattr(module, name) for module in (se, se.testing) for name in module.__all__}


def run(text, name, namespace):
    test = doctest.DocTestParser().get_doctest(text, {}, name, name, 0)
    test.globs = namespace
    runner = doctest.DocTestRunner(optionflags=FLAGS)
    runner.run(test, out=sys.stdout.write, clear_globs=False)
    assert runner.failures == 0


@pytest.mark.parametrize("name", [name for name in PUBLIC if ">>>" in (PUBLIC[name].__doc__ or "")])
def test_docstring(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(PUBLIC[name].__doc__, name, {**PUBLIC, "np": np, "se": se, "__name__": "example"})


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```py" in p.read_text("utf-8")], ids=lambda p: p.name
)
def test_page(page, tmp_path, monkeypatch):
    """Blocks share one namespace. A page lists its optional packages as <!-- requires: a b -->."""
    text = page.read_text("utf-8")
    for modules in re.findall(r"<!-- requires: (.*?) -->", text):
        for module in modules.split():
            require(module)
    monkeypatch.chdir(tmp_path)
    # A real module, so that classes defined on a page can be pickled.
    monkeypatch.setitem(sys.modules, "example", types.ModuleType("example"))
    namespace = vars(sys.modules["example"])
    for kind, block in re.findall(r"^```(python|pycon)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if kind == "pycon":
            run(block, page.name, namespace)
        else:
            exec(compile(block, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_table_of_metrics_is_complete():
    listed = re.findall(
        r"^\| `(\w+)`", (ROOT / "docs" / "metrics.md").read_text("utf-8"), re.MULTILINE
    )
    metrics = {
        name
        for name, cls in PUBLIC.items()
        if isinstance(cls, type) and issubclass(cls, se.Metric) and not cls.__abstractmethods__
    }
    assert sorted(listed) == sorted(metrics - {"WithInterval"})


def test_the_readme_links_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
