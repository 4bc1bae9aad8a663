"""Metrics' docstrings: the name and meaning that they give, and the text that they inherit.

A class describes the parameters that it declares, and what it returns if its bases do not.
Under `python -OO` there are no docstrings, and nothing here needs one.
"""

import dataclasses
import inspect
import re

from streameval.configuration import is_ours

_BETWEEN_WORDS = re.compile(r"_+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z][a-z])")
_HEADING = re.compile(r"\n\n(\w+)\n-+\n")
_ENTRY = re.compile(r"^(\w+) : .*(?:\n .*)*", re.MULTILINE)

# Each built-in class's sections as written, before it inherited any.
_WRITTEN: dict[type, dict[str, str]] = {}


def headline(cls: type) -> tuple[str, str]:
    """Return a metric's name for people, and a sentence on its meaning with no full stop.

    A built-in docstring opens with "Name: meaning." Any other metric is named after its class,
    and means what its docstring says first.
    """
    paragraph = inspect.cleandoc(cls.__doc__ or "").partition("\n\n")[0]
    sentence = re.split(r"\. (?=[A-Z])", " ".join(paragraph.split()))[0].removesuffix(".")
    title, colon, meaning = sentence.partition(": ")
    if colon and is_ours(cls):
        return title, _capitalized(meaning)
    words = _BETWEEN_WORDS.split(cls.__name__.strip("_"))
    return _capitalized(" ".join(w.lower() if w[1:].islower() else w for w in words)), sentence


def complete(cls: type) -> None:
    """Give a built-in metric's docstring all its parameters, its own first, and its result."""
    if not (is_ours(cls) and cls.__doc__):
        return
    opening, *parts = _HEADING.split(inspect.cleandoc(cls.__doc__))
    own = _WRITTEN[cls] = dict(zip(parts[::2], parts[1::2], strict=True))
    lineage = [_WRITTEN[base] for base in cls.__mro__ if base in _WRITTEN]
    fields = {field.name: field for field in dataclasses.fields(cls) if field.init}
    described = [
        _with_default(entry[0], field.default)
        for sections in lineage
        for entry in _ENTRY.finditer(sections.get("Parameters", ""))
        if (field := fields.pop(entry[1], None))
    ]
    inherited = {
        "Parameters": "\n".join(described),
        "Returns": next((sections["Returns"] for sections in lineage if "Returns" in sections), ""),
    }
    rest = {heading: text for heading, text in own.items() if heading not in inherited}
    cls.__doc__ = opening + "".join(
        f"\n\n{heading}\n{'-' * len(heading)}\n{text}"
        for heading, text in (inherited | rest).items()
        if text
    )


def _with_default(entry: str, default: object) -> str:
    """Add the default to an entry's first line, where "optional" already stands for None."""
    if default is None or default is dataclasses.MISSING:
        return entry
    shown = f'"{default}"' if isinstance(default, str) else default
    return entry.replace("\n", f", default={shown}\n", 1)


def _capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]
