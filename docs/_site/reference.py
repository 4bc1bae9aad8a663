"""The pages of the API reference, made from the public names so that none can be left out."""

import inspect
from pathlib import Path

import streameval

PACKAGE = Path(streameval.__file__).parent

# A name goes on the page of the first folder that holds its source.
TOPICS = {
    "metrics/regression": "Regression metrics",
    "metrics/classification": "Classification metrics",
    "metrics/ranking": "Ranking metrics",
    "metrics/probability": "Probability metrics",
    "metrics/retrieval": "Retrieval metrics",
    "metrics/clustering": "Clustering metrics",
    "metrics": "Other metrics and base classes",
    "compose": "Suites and wrappers",
    "sources": "Evaluating logs",
    "report": "Plots and reports",
    "monitor": "The monitor",
    "": "Accumulators, results and errors",
}
PREFACE = (
    "Every metric, suite and wrapper also has the methods of "
    "[`Accumulator`][streameval.Accumulator]. "
    "In the examples, `se` is streameval, whose names are imported too, and `np` is NumPy."
)


def modules():
    """Return the public modules besides the package. They are read, and never imported."""
    adapters = sorted(PACKAGE.glob("integrations/[!_]*.py"))
    return [*(f"streameval.integrations.{path.stem}" for path in adapters), "streameval.testing"]


def pages(find):
    """Return {title: Markdown}. `find` gives the parsed source of a dotted name."""
    entries = {title: [] for title in TOPICS.values()}
    for name in sorted(streameval.__all__, key=str.lower):
        source = find(f"streameval.{name}").filepath.relative_to(PACKAGE).as_posix()
        title = next(title for folder, title in TOPICS.items() if source.startswith(folder))
        options = f"inherited_members: true, members: {_members(name)}"
        entries[title].append(f"::: streameval.{name}\n    options: {{{options}}}")
    entries["Integrations and testing"] = [
        f"::: {module}\n    options: {{show_root_full_path: true}}" for module in modules()
    ]
    order = dict.fromkeys([TOPICS[""], *entries])
    return {title: "\n\n".join([f"# {title}", PREFACE, *entries[title]]) for title in order}


def _members(name):
    """List a class's public members, less those that `Accumulator` describes for all."""
    cls = getattr(streameval, name)
    if not inspect.isclass(cls):
        return []
    shared = () if cls is streameval.Accumulator else streameval.Accumulator.__mro__
    is_accumulator = issubclass(cls, streameval.Accumulator)
    return sorted(
        {
            member
            for base in cls.__mro__
            if base.__module__.startswith("streameval") and base not in shared
            for member, value in vars(base).items()
            if not member.startswith("_")
            and (inspect.isroutine(value) or isinstance(value, property) or not is_accumulator)
        }
    )
