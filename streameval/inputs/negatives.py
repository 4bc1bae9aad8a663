"""Which labels counted as negative beside binary scores: kept in the form, for warnings alone.

A note holds the lowest and the highest, so it is small and the same however the rows are split.
Once a `pos_label` has come, its note is empty for good.
"""

import functools
import json
from collections.abc import Iterable, Mapping

from streameval.errors import InputError
from streameval.inputs.column import Label

ASPECT = "negatives"
CAME = "[]"


@functools.lru_cache(maxsize=256)
def key_of(pos_label: Label | None) -> str:
    """Name the note of a positive label."""
    return f"{ASPECT}:{json.dumps(pos_label)}"


def is_note(key: str) -> bool:
    """Tell whether a key of the form is a note, on which rows need not agree."""
    return key.startswith(ASPECT)


@functools.lru_cache(maxsize=256)
def note_of(*labels: Label) -> str:
    """Return the note for negative labels of one kind."""
    return json.dumps(sorted({min(labels), max(labels)}))


@functools.lru_cache(maxsize=256)
def labels_of(note: int | str) -> tuple[Label, ...]:
    """Return the labels of a note, which may come from a damaged file."""
    try:
        labels = json.loads(str(note))
    except (ValueError, RecursionError):
        labels = None
    if type(labels) is not list or set(map(type, labels)) not in (set(), {int}, {str}):
        raise InputError("the note of the negative labels is malformed")
    return tuple(labels)


def joined_note(old: int | str, new: int | str) -> str:
    """Return the note for the rows of both."""
    if CAME in (old, new):
        return CAME
    return note_of(*labels_of(old), *labels_of(new))


def loaded_notes(form: Mapping[str, int | str], named: Iterable[Label | None]) -> dict[str, str]:
    """Check saved notes. Rows that were saved without one may have held the positive label."""
    kind = str if form.get("labels") == "strings" else int
    notes = {key: str(note) for key, note in form.items() if is_note(key)}
    if any(type(label) is not kind for note in notes.values() for label in labels_of(note)):
        raise InputError("the negative labels are of the wrong kind")
    unknown = [key_of(label) for label in named if label is not None and "labels" in form]
    return dict.fromkeys(unknown, CAME) | notes
