"""Predictions whose wait has ended, and the default label that they take."""

from collections.abc import Iterator

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.monitor.settings import Settings
from streameval.monitor.store import records
from streameval.monitor.store.names import Names
from streameval.monitor.store.seals import unsealed_rows
from streameval.monitor.store.shape import Shape, check_rows, refused_rows
from streameval.monitor.store.tables import Tables

_VALUES_AT_ONCE = 2**18


def waiting(tables: Tables, shape: Shape, positions: range) -> Iterator[tuple[Ints, Floats]]:
    """Yield the positions and the records of the predictions that are alone in a range."""
    step = _VALUES_AT_ONCE // shape.widths[0] + 1
    for first in positions[::step]:
        if found := tables.waiting("prediction", first, min(first + step, positions.stop) - 1):
            places, _, halves = zip(*found, strict=True)
            yield np.array(places), unsealed_rows(b"".join(halves), shape.widths[0])


def labelled(settings: Settings, names: Names, shape: Shape, predictions: Floats) -> Floats:
    """Return predictions beside the default label, but for any that the metrics refuse so."""
    rows = np.hstack([predictions, np.tile(shape.default, (len(predictions), 1))])

    def check(some: Ints) -> None:
        check_rows(settings, records.as_columns(names, shape, rows[some]), shape.form)

    return np.delete(rows, [row for row, _ in refused_rows(np.arange(len(rows)), check)], axis=0)
