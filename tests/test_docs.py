"""The examples in the docstrings, the manual and the README run and print what they show."""

import doctest
import re
import shlex
import shutil
import sys
import types

import numpy as np
import pytest

import streameval as se
import streameval.testing
from streameval.cli import main
from tests.support import ROOT, require

FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PUBLIC = {name: getattr(module, name) for module in (se, se.testing) for name in module.__all__}
STEP = re.compile(r"^<!-- (\w+): (.*?) -->|^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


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


def run_commands(session, capsys):
    """Run a shell session of our commands. Standard error is shown after standard output."""
    session = session.replace("\\\n", "")
    shown = re.findall(r"^\$ streameval (.*?)( 2?> /dev/null)?\n((?:(?!\$ ).*\n)*)", session, re.M)
    assert len(shown) == len(re.findall(r"^\$ ", session, re.M))
    for line, dropped, printed in shown:
        capsys.readouterr()
        status = main(shlex.split(line))
        out, err = capsys.readouterr()
        assert {"": out + err, " >": err, " 2": out}[dropped[:2]] == printed
        assert status == ("not met" in printed)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search("```(py|console)", page.read_text("utf-8"))],
    ids=name_of,
)
def test_page(page, tmp_path, monkeypatch, capsys):
    """Blocks run in order, in one folder and one namespace.

    <!-- requires: a b --> names the optional packages of the blocks below it, and
    <!-- file: name --> saves the next block under that name.
    """
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    # A real module, so that classes defined on a page can be pickled.
    monkeypatch.setitem(sys.modules, "example", types.ModuleType("example"))
    namespace, file = vars(sys.modules["example"]), None
    for note, words, language, block in STEP.findall(page.read_text("utf-8")):
        if note == "requires":
            for module in words.split():
                require(module)
        elif note == "file":
            file = tmp_path / words
        elif file:
            file.write_text(block, "utf-8")
            file = None
        elif language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        elif language == "pycon":
            run(block, page.name, namespace)
        elif language == "console":
            run_commands(block, capsys)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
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


def test_every_page_is_in_the_navigation():
    """The site takes its navigation from the README's table of pages."""
    table = PAGES[0].read_text("utf-8").partition("\n## Documentation\n")[2]
    rows = "".join(re.findall(r"^\|.*", table, re.MULTILINE))
    assert sorted(re.findall(r"\]\((docs/.+?)\)", rows)) == sorted(map(name_of, PAGES[1:]))
