"""Messages that remember what their words refer to, so that each front end can use its own.

A message is a string in Python's words, put together with `+`. Plain strings, and so users' data,
are never reworded. An f-string keeps a message's words and forgets its references.
"""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, Self


class Part(NamedTuple):
    """Some words, what they refer to, and the section of the message that they belong to."""

    text: str
    kind: Literal["text", "subject", "keyword", "row", "fact"] = "text"
    refers_to: Any = None
    section: Literal["cause", "remedy", "lead", "aside"] = "cause"


class Message(str):
    """A string that keeps its parts."""

    parts: tuple[Part, ...]

    def __new__(cls, parts: Iterable[Iterable[Any]]) -> Self:
        own = tuple(Part(*part) for part in parts)
        message = super().__new__(cls, "".join(part.text for part in own))
        message.parts = own
        return message

    def __add__(self, other: str) -> "Message":
        return Message(self.parts + message_of(other).parts)

    def __radd__(self, other: str) -> "Message":
        return message_of(other) + self

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)

    def reworded(self, word: Callable[[Part], Part]) -> "Message":
        """Put each part in other words."""
        return Message(map(word, self.parts))

    def section(self, name: str) -> "Message":
        """Return the cause or the remedy alone."""
        return Message(part for part in self.parts if part.section == name)

    def without_remedy(self) -> "Message":
        """Leave out advice that the caller could not follow."""
        return Message(part for part in self.parts if part.section not in ("lead", "remedy"))

    def references(self, *kinds: str) -> list[Any]:
        """List what the parts of these kinds refer to."""
        return [part.refers_to for part in self.parts if part.kind in kinds]


def message_of(source: object) -> Message:
    """Return the message of an exception, a warning or a string."""
    if parts := getattr(source, "_message_parts", None):
        return Message(parts)
    first = source.args[0] if isinstance(source, Exception) and source.args else source
    return first if isinstance(first, Message) else Message([Part(str(source))])


def subject(name: str, text: str | None = None) -> Message:
    """Refer to the values of an argument, which `evaluate` calls by their column."""
    argument, _, model = name.partition(":")
    words = f"{argument}[{model}]" if model.startswith(("'", '"')) else name
    return Message([Part(words if text is None else text, "subject", name)])


def keyword(name: str, value: object = "") -> Message:
    """Refer to what a caller writes, such as "pos_label=", which the command calls by its flag."""
    return Message([Part(f"{name}{value}", "keyword", name)])


def at_row(row: Any) -> Message:
    """Refer to a row of the call, counted from 0."""
    return Message([Part(f" at row {row}", "row", int(row), "aside")])


def fact(name: object, text: object = None) -> Message:
    """Mark something that a front end may ask whether the message tells."""
    return Message([Part(str(name if text is None else text), "fact", name)])


def aside(text: str) -> Message:
    """Mark words that are neither cause nor remedy, such as a file's name."""
    return Message([Part(text, section="aside")])


def remedy(advice: str, lead: str = "; ") -> Message:
    """Mark what to do about it."""
    parts = (part._replace(section="remedy") for part in message_of(advice).parts)
    return Message([Part(lead, section="lead"), *parts])
