"""Many {label: score} rows as one column, which reads as each row would alone."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from streameval.arrays import Ints, Mask
from streameval.errors import InputError, refusal
from streameval.inputs.column import Column, Label, as_label
from streameval.messages import keyword

_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")


def coded_keys(name: str, keys: Column) -> tuple[Ints, list[Label]]:
    """Return a column of labels as positions among the distinct ones."""
    if keys.values.ndim > 1 or (keys.absent is not None and keys.absent.any()):
        raise InputError("a label in " + keyword(name) + " is missing, or is itself a list")
    used, codes = np.unique(keys.values, return_inverse=True)
    found = used.tolist() if keys.names is None else [keys.names[code] for code in used.tolist()]
    return codes, [as_label("a key of " + keyword(name), key) for key in found]


def mapping_reader(
    name: str, lengths: Ints, null: Mask, keys: Column, scores: Column
) -> tuple[int, Callable[[int, int], Column]]:
    """Return the number of labels, and a reader of rows that have these numbers of entries."""
    if scores.kind != "numbers" or scores.values.ndim > 1:
        raise refusal(name, "has a mapping that is not {label: score}")
    codes, labels = coded_keys(name, keys)
    bounds = np.append(0, lengths.cumsum())

    def read(start: int, stop: int) -> Column:
        entries = np.arange(bounds[start], bounds[stop])
        rows = np.repeat(np.arange(stop - start), lengths[start:stop])
        used, columns = np.unique(codes[entries], return_inverse=True)
        own = tuple(labels[code] for code in used.tolist()) or tuple(labels[:1])
        own = own or ((1,) if null.any() else ())  # a null needs a column to be marked in
        values = np.zeros((stop - start, len(own)))
        places, absent = np.full(values.shape, -1, np.int32), np.zeros(values.shape, bool)
        values[rows, columns] = scores.values[entries]
        places[rows, columns] = entries - bounds[start:stop][rows]
        absent[null[start:stop]] = True
        if scores.absent is not None:
            absent[rows, columns] = scores.absent[entries]
        return Column(values, None, absent if absent.any() else None, own, (), places)

    return len(labels), read


def with_integer_keys(scores: Column) -> Column:
    """Read the keys "0" and "1" as integers, since JSON and structs can only have text."""
    keys = scores.keys or ()
    if scores.places is not None and all(
        isinstance(key, str) and _INTEGER.fullmatch(key) for key in keys
    ):
        return replace(scores, keys=tuple(map(int, keys)))
    return scores


def with_own_keys(columns: dict[str, Column]) -> Iterator[dict[str, Column]]:
    """Cut rows into runs in which every mapping has the same keys, in the order given."""
    places = [column.places for column in columns.values() if column.places is not None]
    if not places:
        yield columns
        return
    changes = np.flatnonzero(np.diff(np.hstack(places), axis=0).any(axis=1)) + 1
    for start, stop in pairwise([0, *changes.tolist(), len(places[0])]):
        yield {name: _as_given(column[start:stop]) for name, column in columns.items()}


def _as_given(run: Column) -> Column:
    if run.places is None:
        return run
    keys: Sequence[Label] = run.keys or ()
    order = np.argsort(run.places[0])[np.count_nonzero(run.places[0] < 0) :]
    return Column(run.values[:, order], keys=tuple(keys[place] for place in order.tolist()))
