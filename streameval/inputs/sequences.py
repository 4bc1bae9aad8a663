"""Rows that are lists of any length: of tokens to flatten, or of the tags that a row has."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streameval.errors import InputError, refusal
from streameval.inputs.column import Column, Label
from streameval.inputs.containers import Source, open_source, read_whole
from streameval.inputs.labels import Labels
from streameval.inputs.lists import Lists, first_present, lists_of, python_rows
from streameval.inputs.needs import argument_of
from streameval.inputs.scores import ScoreMeaning
from streameval.messages import at_row, keyword, remedy, subject


def open_flattened(name: str, value: Any, truth: Lists) -> Source:
    """Open an argument with a row for each item of the truth's lists."""
    if lists := truth if name == "y_true" else lists_of(value):
        _check_length(name, len(lists.lengths), truth)
        if lists.null.any():
            where = at_row(lists.null.argmax())
            raise refusal(name, "has no list" + where + remedy("leave such rows out first"))
        if (differs := lists.lengths != truth.lengths).any():
            row = int(differs.argmax())
            other = " and " + subject(name) + f" has {lists.lengths[row]}"
            raise refusal("y_true", f"has {truth.lengths[row]} value(s)" + at_row(row) + other)
        return open_source(name, lists.items)
    source = open_source(name, value)
    if not argument_of(name).is_per_example:
        raise refusal(name, "must have a list for each of those in " + subject("y_true"))
    if not source.shape:
        return source
    _check_length(name, source.shape[0], truth)
    owners = truth.owners()

    def read(start: int, stop: int) -> Column:
        rows = owners[start:stop]
        return source.read(int(rows[0]), int(rows[-1]) + 1)[rows - rows[0]]

    return Source((len(owners), *source.shape[1:]), read)


def _check_length(name: str, length: int, truth: Lists) -> None:
    if length != len(truth.lengths):
        other = subject(name) + f" has {length:,}"
        raise refusal("y_true", f"has {len(truth.lengths):,} rows and " + other)


def open_with_tags(name: str, value: Any, meanings: Sequence[ScoreMeaning]) -> Source:
    """Open an argument of multilabel metrics, with lists of tag names as indicators."""
    named = {meaning.classes for meaning in meanings if meaning.multilabel and meaning.classes}
    classes = named.pop() if len(named) == 1 else None
    tags = _open_tags(name, value, classes) if name in ("y_true", "y_pred") else None
    return tags or open_source(name, value)


def _open_tags(name: str, value: Any, classes: Sequence[Label] | None) -> Source | None:
    rows = python_rows(value)
    first = None if rows is None else first_present(rows)
    if type(first) is list and first and isinstance(first[0], int | float):
        return None  # spares indicators a second conversion
    if not (lists := lists_of(value)):
        return None
    tags = read_whole(name, lists.items)
    if not len(lists.lengths) or (
        len(tags) and tags.names is None and not isinstance(first, set | frozenset)
    ):
        return None
    if classes is None:
        advice = remedy("list every tag in " + keyword("classes=") + ", the same for all metrics")
        raise refusal(name, "holds lists of tags" + advice)
    if tags.values.ndim > 1 or (len(tags) and tags.values.dtype.kind not in "iu"):
        raise InputError("the tags in " + keyword(name) + " must be strings or integers")
    columns = Labels(tags.values.astype(np.int64), tags.names).positions_in(classes)
    owners, null = lists.owners(), lists.null.copy()
    if tags.absent is not None:
        null[owners[tags.absent]], columns[tags.absent] = True, 0
    if (unknown := columns < 0).any():
        place = int(unknown.argmax())
        problem = f"has the tag {tags.item(place)!r}" + at_row(owners[place])
        raise refusal(name, problem + ", which is not in " + keyword("classes="))

    def read(start: int, stop: int) -> Column:
        low, high = owners.searchsorted([start, stop])
        marks = np.zeros((stop - start, len(classes)), bool)
        marks[owners[low:high] - start, columns[low:high]] = True
        absent = np.broadcast_to(null[start:stop, None], marks.shape)
        return Column(marks, absent=absent if null[start:stop].any() else None)

    return Source((len(null), len(classes)), read)
