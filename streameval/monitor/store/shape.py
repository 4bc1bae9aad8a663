"""The example row that the first predictions leave, which fixes the shape of all records."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from streameval.arrays import Ints
from streameval.errors import InputError
from streameval.inputs.batch import Batch, width_of
from streameval.inputs.column import Label
from streameval.inputs.form import Form
from streameval.inputs.screening import screen
from streameval.inputs.units import unit_hashes
from streameval.monitor.arguments import Columns, read_column
from streameval.monitor.settings import Settings
from streameval.monitor.store.seals import decoding
from streameval.monitor.store.tables import Tables

LEADING_VALUES = 3  # of a record: the pane, the group and the weight


@dataclass(frozen=True)
class Shape:
    """What the first predictions settled: an example row, the form, and the first few labels."""

    example: dict[str, Any]
    form: Form
    labels: list[Label]
    default: list[float] = field(default_factory=list)  # the record of the default label

    @cached_property
    def columns(self) -> Columns:
        """The example as columns of one row, in the order in which records hold them."""
        return {
            name: read_column(name, value, 1, False)
            for name, value in as_call(self.example).items()
        }

    @cached_property
    def places(self) -> dict[str, int | slice]:
        """Where each argument is in a matched record."""
        places: dict[str, int | slice] = {}
        start = LEADING_VALUES
        for name, column in self.columns.items():
            width = width_of(column.values)
            places[name], start = (
                (start if column.values.ndim == 1 else slice(start, start + width)),
                start + width,
            )
        return places

    @cached_property
    def widths(self) -> tuple[int, int]:
        """How many values a prediction's record has, and how many a label's."""
        *predicted, true = (width_of(column.values) for column in self.columns.values())
        return LEADING_VALUES + sum(predicted), true

    def dump(self) -> list[Any]:
        """Return the JSON value to store."""
        example = {  # JSON would turn a mapping's labels into strings
            name: {"items": list(value.items())} if isinstance(value, dict) else value
            for name, value in self.example.items()
        }
        return [example, self.form, self.labels, self.default]

    @staticmethod
    def read(tables: Tables) -> "Shape | None":
        """Return a store's shape, if it has one yet."""
        if (saved := tables.document("shape")) is None:
            return None
        with decoding("example row"):
            example, *rest = saved
            mappings = {
                n: dict(row["items"]) for n, row in example.items() if isinstance(row, dict)
            }
            return Shape(example | mappings, *rest)


def as_call(row: dict[str, Any]) -> dict[str, Any]:
    """Return one row as the arguments of `update`."""
    return {name: value if isinstance(value, dict) else [value] for name, value in row.items()}


def screened(settings: Settings, columns: Columns, form: Form) -> Batch:
    """Return the rows that count, leaving the columns as they are. Units are hashed already."""
    own = {name: each[:] for name, each in columns.items()}
    batch = screen(Batch(own, dict(form)), settings.metric._options, settings.needs)
    if "unit" in own:
        batch.common[unit_hashes.__wrapped__,] = batch.columns["unit"].values.astype(np.int64)  # type: ignore[attr-defined]
    return batch


def check_rows(settings: Settings, columns: Columns, form: Form) -> Batch:
    """Raise unless the metric takes these whole rows."""
    batch = screened(settings, columns, form)
    if batch.size:
        settings.kept._layout.read(batch)
    return batch


def refused_rows(rows: Ints, check: Callable[[Ints], object]) -> Iterator[tuple[int, InputError]]:
    """Find the rows that `check` raises for, by halving."""
    try:
        check(rows)
    except InputError as error:
        if len(rows) == 1:
            yield int(rows[0]), error
        else:
            for half in np.array_split(rows, 2):
                yield from refused_rows(half, check)
