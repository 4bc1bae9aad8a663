"""What a metric's docstring says. Under `python -OO` there is none, and all of this still works."""

import inspect
import re

from streameval.configuration import is_ours

_BETWEEN_WORDS = re.compile(r"_+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z][a-z])")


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
    words = (word.lower() if word[1:].islower() else word for word in _words(cls.__name__))
    return _capitalized(" ".join(words)), sentence


def _words(name: str) -> list[str]:
    return _BETWEEN_WORDS.split(name.strip("_"))


def _capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]
