"""Rows that are lists of any length: of tokens to flatten, or of the tags that a row has."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streameval.arrays import Ints
from streameval.errors import InputError, refusal
from streameval.inputs.column import Column, Label
from streameval.inputs.containers import Source, open_source, read_whole
from streameval.inputs.labels import Labels
from streameval.inputs.lists import Lists, first_present, lists_of, python_rows
from streameval.inputs.needs import argument_of, is_key
from streameval.inputs.scores import ScoreMeaning
from streameval.messages import at_row, keyword, remedy, subject


def flattening(truth: Lists, given: Mapping[str, Any], skips: bool) -> Callable[[str, Any], Source]:
    """Return what opens each argument with a row for each item of the truth's lists.

    Where missing values are skipped, a row that lacks one of its lists is one missing item.
    """
    listed, gaps = {"y_true": truth}, np.zeros_like(truth.null)
    for name, value in given.items():
        if name not in listed and not is_key(name) and (lists := lists_of(value)):
            listed[name] = lists
    for name, lists in listed.items():
        _check_length(name, len(lists.lengths), truth)
        if lists.null.any() and not skips:
            advice = remedy("pass " + keyword("missing=", '"skip"') + " to leave such rows out")
            raise refusal(name, "has no list" + at_row(lists.null.argmax()) + advice)
        gaps |= lists.null
    rows = Lists(np.where(gaps, 1, truth.lengths), gaps, None)

    def opened(name: str, value: Any) -> Source:
        lists = listed.get(name) or lists_of(value)
        return _open_items(name, lists, rows) if lists else _open_repeated(name, value, rows)

    return opened


def _open_items(name: str, lists: Lists, rows: Lists) -> Source:
    _check_length(name, len(lists.lengths), rows)
    if (differs := (lists.lengths != rows.lengths) & ~rows.null).any():
        row = int(differs.argmax())
        other = " and " + subject(name) + f" has {lists.lengths[row]}"
        raise refusal("y_true", f"has {rows.lengths[row]} value(s)" + at_row(row) + other)
    source = open_source(
        name, lists.items if lists.lengths.any() or not rows.null.any() else [None]
    )
    if not rows.null.any():
        return source
    owners = rows.owners()
    shifts = (lists.lengths.cumsum() - lists.lengths) - (rows.lengths.cumsum() - rows.lengths)
    places = np.minimum(np.arange(len(owners)) + shifts[owners], source.shape[0] - 1)

    def read(start: int, stop: int) -> Column:
        column = _picked(source, places[start:stop])
        absent = np.zeros(column.values.shape, bool) if column.absent is None else column.absent
        absent[rows.null[owners[start:stop]]] = True
        return replace(column, absent=absent)

    return Source((len(owners), *source.shape[1:]), read, source.is_mapping)


def _picked(source: Source, rows: Ints) -> Column:
    """Read rows whose positions never fall."""
    return source.read(int(rows[0]), int(rows[-1]) + 1)[rows - rows[0]]


def _open_repeated(name: str, value: Any, truth: Lists) -> Source:
    source = open_source(name, value)
    if not argument_of(name).is_per_example:
        raise refusal(name, "must have a list for each of those in " + subject("y_true"))
    if not source.shape:
        return source
    _check_length(name, source.shape[0], truth)
    owners = truth.owners()
    shape = (len(owners), *source.shape[1:])
    return Source(shape, lambda start, stop: _picked(source, owners[start:stop]))


def _check_length(name: str, length: int, truth: Lists) -> None:
    if length != len(truth.lengths):
        other = subject(name) + f" has {length:,}"
        raise refusal("y_true", f"has {len(truth.lengths):,} rows and " + other)


def open_with_tags(name: str, value: Any, meanings: Sequence[ScoreMeaning]) -> Source:
    """Open an argument of multilabel metrics, with lists of tag names as indicators."""
    named = {meaning.classes for meaning in meanings if meaning.multilabel and meaning.classes}
    classes = named.pop() if len(named) == 1 else None
    tags = _open_tags(name, value, classes) if name.startswith(("y_true", "y_pred")) else None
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
