"""MkDocs hooks: the home page, the navigation, the examples and the API reference.

The pages under docs/ are plain Markdown whose links work in the repository. What the site
needs besides is derived here, so that no list has to be kept in step with another.
"""

import logging
import re
from pathlib import Path

import reference
from mkdocs.structure.files import File, InclusionLevel
from pygments.formatters import HtmlFormatter

import streameval

ROOT = Path(__file__).parents[2]
log = logging.getLogger("mkdocs.hooks")


def on_files(files, config):
    """Add the pages that are made from other files, and lay out the navigation."""

    def add(path, text, **options):
        files.append(File.generated(config, path, content=text, **options))
        return path

    readme = (ROOT / "README.md").read_text("utf-8")
    config.nav = [{"Home": add("index.md", readme.replace("](docs/", "]("))}, *_contents(readme)]

    listing = [
        {title: add(f"api/{'-'.join(re.findall('[a-z]+', title.lower()))}.md", text)}
        for title, text in reference.pages(lambda name: _parsed(name, config)).items()
    ]
    config.nav.insert(-1, {"API reference": listing})

    colours = HtmlFormatter().get_style_defs(".highlight")
    add("style.css", colours + Path(__file__).with_name("style.css").read_text("utf-8"))

    for script in sorted(ROOT.glob("examples/*.py")):
        text = f"# examples/{script.name}\n\n````python\n{script.read_text('utf-8')}````\n"
        add(f"examples/{script.stem}.md", text, inclusion=InclusionLevel.NOT_IN_NAV)


def on_page_markdown(markdown, **_):
    """Turn links that leave docs/ towards the site's copies."""
    markdown = re.sub(r"\]\(\.\./((?:\.\./)*examples/\w+)\.py\)", r"](\1.md)", markdown)
    return markdown.replace("../README.md", "index.md")


def on_post_build(config):
    """Fail the strict build if a public name has no entry, or a page loads from another host."""
    names = [f"streameval.{name}" for name in streameval.__all__]
    for module in reference.modules():
        names += [f"{module}.{name}" for name in _parsed(module, config).exports]
    site = Path(config.site_dir)
    entries = "".join(page.read_text("utf-8") for page in site.glob("api/*.html"))
    for name in names:
        if f'id="{name}"' not in entries:
            log.warning("%s is public, and is not in the API reference", name)
    for page in site.rglob("*.html"):
        loads = r'<(?:script|link|img|iframe)\b[^>]*\b(?:src|href)="((?:https?:)?//[^"]*)'
        for address in re.findall(loads, page.read_text("utf-8")):
            log.warning("%s loads %s", page.name, address)


def _contents(readme):
    """Return a section for each row of the README's table of pages."""
    table = readme.partition("\n## Documentation\n")[2]
    return [
        {topic: [{title.replace("`", ""): path} for title, path in links]}
        for topic, pages in re.findall(r"^\| (.+?) \|(.*)", table, re.MULTILINE)
        if (links := re.findall(r"\[(.+?)\]\(docs/(.+?)\)", pages))
    ]


def _parsed(name, config):
    handler = config.plugins["mkdocstrings"].get_handler("python")
    return handler.collect(name, handler.get_options({}))
