"""Giving a {label: score} row the fixed width that a stored record has.

The specs decide: a row is stored only in a form that each of them reads as it would the mapping.
"""

import contextlib
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from streameval.errors import InputError, MetricWarning, refusal
from streameval.inputs.batch import Batch, width_of
from streameval.inputs.column import Column, Label
from streameval.inputs.labels import Labels
from streameval.inputs.needs import Need
from streameval.messages import keyword, remedy
from streameval.monitor.arguments import Columns, read_column, repeated
from streameval.monitor.settings import Settings
from streameval.monitor.store.shape import Shape, screened

_TOLERANCE = 1e-6  # a stored p stands for {0: 1 - p, 1: p}, which a model may have rounded


class _Slots(NamedTuple):
    """The labels whose scores a record holds, and whether the specs need to be told them."""

    labels: Sequence[Label]
    is_keyed: bool = False

    def filled(self, scores: Column, omitted: float) -> Column:
        given = dict(zip(scores.keys or (), scores.values[0].tolist(), strict=True))
        values = np.array([[given.get(label, omitted) for label in self.labels]], np.float64)
        if self.is_keyed:
            return Column(values, keys=tuple(self.labels))
        return Column(values if len(self.labels) > 1 else values[0])


def named_labels(settings: Settings) -> list[Label]:
    """List the positive labels and the classes that any spec names."""
    meanings = settings.meanings(Need.TRUE_LABELS)
    named = [m.pos_label for m in meanings] + [label for m in meanings for label in m.classes or ()]
    return [label for label in dict.fromkeys(named) if label is not None]


def at_fixed_width(settings: Settings, shape: Shape | None, columns: Columns) -> Columns:
    """Return predictions with any mapping in the form of the store's records, or raise."""
    for name, scores in columns.items():
        if scores.keys is not None and (shape is None or name in shape.columns):
            like = shape.columns[name] if shape else None
            if like is None or like.keys != scores.keys:
                columns = columns | {name: _fitted(settings, columns, name, like)}
    return columns


def _fitted(settings: Settings, columns: Columns, name: str, like: Column | None) -> Column:
    scores, own = columns[name], columns[name].keys or ()
    if not screened(settings, columns, {}).size:  # it is to be skipped, in any form
        return (
            scores if like is None else Column(np.full(like.values.shape, np.nan), keys=like.keys)
        )
    named = list(dict.fromkeys([*own, *named_labels(settings), *((like and like.keys) or ())]))
    known = list(dict.fromkeys([*named, 0, 1])) if {*named} <= {0, 1} else named
    known = [label for label in known if type(label) is type(known[0])]
    # A few truths stand for all that the row leaves out, and for all of a row that has every class.
    is_whole = all({*own} == {*(m.classes or ())} for m in settings.meanings(Need.TRUE_LABELS))
    truths = list(dict.fromkeys(known[: 8 + (0 if is_whole else len(own))] + known[-1:]))
    expected = _read(settings, columns, truths)
    choices = list(_plain_slots(settings, width_of(like.values) if like else None))
    if like is None:
        # A first row may suit a form by chance, so it is chosen on scores that sum to no 1.
        probe = Column(np.linspace(0.1, 0.3, len(known))[None] / len(known), keys=tuple(known))
        with warnings.catch_warnings(action="ignore", category=MetricWarning):
            rows = columns | {name: probe}
            wanted = _read(settings, rows, truths)
            choices = [
                slots
                for slots in choices
                if _reads_as(wanted, settings, rows | {name: slots.filled(probe, 0.0)}, truths)
            ]
        choices.append(_Slots(known, is_keyed=True))
    elif like.keys is not None:
        choices = [_Slots(like.keys, is_keyed=True)]
    for slots in choices:
        for omitted in (0.0, -np.inf):
            stored = slots.filled(scores, omitted)
            is_finite = stored.values.ndim > 1 or omitted == 0
            if is_finite and _reads_as(expected, settings, columns | {name: stored}, truths):
                return stored
    kept = " or ".join(str(list(slots.labels)) for slots in choices) or "no label"
    problem = f"has scores for {list(own)}, which these metrics read otherwise than those kept here"
    advice = "give each row a score for every class, and list them in " + keyword("classes=")
    raise refusal(name, f"{problem}, for {kept}" + remedy(advice))


def _plain_slots(settings: Settings, width: int | None) -> Iterator[_Slots]:
    """Yield what one number a row, or a list of them, could stand for."""
    meanings = settings.meanings(Need.TRUE_LABELS)
    lists = dict.fromkeys(meaning.classes for meaning in meanings if meaning.classes)
    singles = dict.fromkeys((1 if m.pos_label is None else m.pos_label,) for m in meanings)
    if width is None:  # a new store takes a plain form only if no spec names another
        for labels in lists:
            if all(labels == (m.classes or tuple(range(len(labels)))) for m in meanings):
                yield _Slots(labels)
        if len(singles) == 1:
            yield from map(_Slots, singles)
    else:
        choices = singles if width == 1 else lists or [range(width)]
        yield from (_Slots(labels) for labels in choices if len(labels) == width)


def _read(settings: Settings, row: Columns, truths: list[Label]) -> list[Any]:
    """Return what the specs take from a prediction, beside each truth in turn."""
    columns = {name: repeated(column, len(truths)) for name, column in row.items()}
    columns["y_true"] = read_column("y_true", truths, len(truths), False)
    return list(_leaves(settings.metric._layout.read(Batch(columns, {}))))


def _leaves(part: Any) -> Iterator[Any]:
    if type(part) is tuple:
        for each in part:
            yield from _leaves(each)
    elif isinstance(part, Labels):
        yield part.codes.tolist() if part.names is None else [part.names[c] for c in part.codes]
    elif part is not None:
        yield np.asarray(part, np.float64)


def _reads_as(expected: list[Any], settings: Settings, row: Columns, truths: list[Label]) -> bool:
    with contextlib.suppress(InputError):
        return all(
            a == b
            if isinstance(a, list)
            else a.shape == b.shape and np.allclose(a, b, 0, _TOLERANCE)
            for a, b in zip(expected, _read(settings, row, truths), strict=True)
        )
    return False
