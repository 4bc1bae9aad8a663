"""Users' labels as text that is safe to print."""


def printable(value: object) -> str:
    """Escape control characters, so that a label cannot move the cursor or break a table."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
