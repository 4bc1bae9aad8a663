"""Users' labels as text that is safe to print."""

import unicodedata

_JOINERS = "\u200c\u200d"  # part of Persian and Indic spelling, and of emoji


def _is_harmless(char: str) -> bool:
    return char.isprintable() or char in _JOINERS or unicodedata.category(char) == "Zs"


def printable(value: object) -> str:
    """Escape control characters, so that a label cannot move the cursor or break a table."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(char if _is_harmless(char) else repr(char)[1:-1] for char in text)
