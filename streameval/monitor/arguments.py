"""The arguments of a `log_*` call, as ids and columns of one length."""

import math
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from streameval.arrays import Ints
from streameval.errors import InputError, refusal
from streameval.inputs import parameters, times
from streameval.inputs.arguments import select_arguments
from streameval.inputs.batch import Batch
from streameval.inputs.column import MAX_EXACT_FLOAT, Column
from streameval.inputs.containers import library_of, open_source
from streameval.inputs.form import Form
from streameval.inputs.groups import SINGLE_KEY, Keys, group_keys, split_keys
from streameval.inputs.models import spread
from streameval.inputs.needs import argument_of
from streameval.inputs.scores import ScoreMeaning
from streameval.inputs.screening import missing_values
from streameval.inputs.sequences import open_with_tags
from streameval.inputs.units import unit_hashes
from streameval.messages import at_row, keyword, remedy, subject
from streameval.monitor.settings import Settings

MAX_ROWS = 1_000_000  # a call holds the write lock from its first row to its last
MAX_ID_LENGTH = 512
MAX_WIDTH = 4096
_THE_ID = subject("ids", "the id")

Ids: TypeAlias = list[str] | list[int]
Columns: TypeAlias = dict[str, Column]


@dataclass
class Predictions:
    """The rows of one call of `log_predictions`, not yet checked against the metric."""

    ids: Ids
    columns: Columns
    times: Ints | None  # None for now, by the store's clock
    groups: Keys | None
    key_form: Form  # of the groups and the units


def now() -> int:
    """Return the wall clock in microseconds."""
    return int(time.time() * times.SECOND)


def read_ids(ids: Any) -> tuple[Ids, bool]:
    """Return ids of one type, and whether this is a single row. The store makes them all text."""
    library = library_of(type(ids))  # type: ignore[arg-type]
    if library == "pyarrow":
        ids = ids.to_pylist() if hasattr(ids, "to_pylist") else ids.as_py()
    elif library == "polars" or hasattr(ids, "tolist"):
        ids = ids.tolist() if hasattr(ids, "tolist") else np.asarray(ids).tolist()
    is_single = not isinstance(ids, list | tuple | range)
    given = [ids] if is_single else ids
    if len(given) > MAX_ROWS:
        problem = subject("ids", "one call") + f" takes at most {MAX_ROWS:,} rows"
        raise InputError(problem + remedy("log them in batches"))
    kinds = set(map(type, given))
    if kinds == {int} and min(given) > -(2**63) and max(given) < 2**63:
        return list(given), is_single
    if kinds <= {str, int}:
        texts = list(map(str, given)) if int in kinds else list(given)
    else:
        texts = [_id_text(value, row) for row, value in enumerate(given)]
    if texts and not (all(texts) and max(map(len, texts)) <= MAX_ID_LENGTH):
        row = next(row for row, text in enumerate(texts) if not 0 < len(text) <= MAX_ID_LENGTH)
        raise InputError(_THE_ID + at_row(row) + f" must have 1 to {MAX_ID_LENGTH} characters")
    try:
        if b"\0" in "".join(texts).encode():
            raise InputError(subject("ids", "an id") + " holds a NUL character")
    except UnicodeEncodeError:
        raise InputError(subject("ids", "an id") + " is not valid Unicode") from None
    return texts, is_single


def _id_text(value: Any, row: int) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < MAX_EXACT_FLOAT:
        return str(int(value))
    if isinstance(value, str | int | np.integer | uuid.UUID) and not isinstance(value, bool):
        return str(value)
    raise InputError(_THE_ID + at_row(row) + f" is {value!r}; ids are strings, integers or UUIDs")


def read_column(
    name: str, value: Any, size: int, is_single: bool, meanings: Sequence[ScoreMeaning] = ()
) -> Column:
    """Read one value or one vector for each id."""
    if is_single and type(value) is str:
        return Column(np.zeros(1, np.int64), [value])
    if is_single and isinstance(value, float | int) and abs(value) < MAX_EXACT_FLOAT:
        return Column(np.array([value]))
    if not any(meaning.multilabel for meaning in meanings):
        source = open_source(name, value)
    else:
        is_bare = isinstance(value, list | tuple | set) and all(type(tag) is str for tag in value)
        source = open_with_tags(name, [value] if is_single and is_bare else value, meanings)
    if source.is_mapping and not argument_of(name).has_classes:
        raise refusal(name, "cannot be a mapping")
    shape = source.shape
    if is_single and len(shape) < 2:
        shape = (1, *shape)
    is_shared = not shape and argument_of(name).places_rows
    if not is_shared and (shape or (1,))[0] != size:
        problem = subject(name) + f" has the shape {source.shape}"
        raise InputError(f"there are {size:,} ids, and " + problem)
    if source.is_mapping and shape[1] <= MAX_WIDTH:
        return source.read(0, size)
    width = math.prod(shape[1:])
    limit = 1 if argument_of(name).is_per_example else MAX_WIDTH
    if len(shape) > 2 or not 1 <= width <= limit:
        raise refusal(name, f"has the shape {source.shape}; a row may have {limit:,} value(s)")
    column = source.read(0, source.shape[0] if source.shape else 1)
    if not size:
        return column
    if is_shared:
        return repeated(column, size)
    return column.rearranged(lambda values: values.reshape((size, width) if width > 1 else size))


def read_labels(settings: Settings, y_true: Any, size: int, is_single: bool) -> Column:
    """Read the truth of each id."""
    return read_column("y_true", y_true, size, is_single, settings.metric._layout.meanings)


def check_replacing(settings: Settings, replace: Any) -> None:
    """Refuse corrections unless the store keeps what they need."""
    if parameters.flag("replace", replace) and not settings.corrections:
        raise InputError(
            keyword("replace=") + " needs a store made with " + keyword("corrections=", "True")
        )


def repeated(column: Column, size: int) -> Column:
    """Return a column of one row, `size` times over."""
    return column if size == 1 else column.rearranged(lambda values: values.repeat(size, axis=0))


def read_predictions(
    settings: Settings, ids: Any, given: dict[str, Any], moment: Any, group: Any
) -> Predictions | None:
    """Read the arguments of `log_predictions`, or return None if there are no rows."""
    texts, is_single = read_ids(ids)
    if models := settings.metric._layout.models:
        given = spread(given, models)
    selected = select_arguments({"y_true": 0, **given}, settings.taken_needs)
    del selected["y_true"]
    unit = selected.pop("unit", None)
    columns = {}
    for name, value in selected.items():
        if value is None and not (is_single and settings.metric._options.missing == "skip"):
            raise refusal(name, "is required")
        columns[name] = read_column(
            name, value, len(texts), is_single, settings.metric._layout.meanings
        )
    if not texts:
        return None
    if settings.is_grouped and group is None:
        raise InputError(keyword("group=") + " is required, for GroupBy")
    form: Form = {}
    groups = None
    if type(group) is str:
        groups = Keys(np.zeros(len(texts), np.int64), [group])
        form |= {"group": "strings", "group_width": SINGLE_KEY}
    elif group is not None:
        groups = group_keys(_keys("group", group, len(texts), is_single, form))
    if unit is not None:  # nothing reads a unit but for its hash, which a float holds
        columns["unit"] = Column(unit_hashes(_keys("unit", unit, len(texts), is_single, form)))
    moments = None if moment is None else _read_times(moment, len(texts), is_single, settings)
    return Predictions(texts, columns, moments, groups, form)


def _keys(argument: str, value: Any, size: int, is_single: bool, form: Form) -> Batch:
    parts = split_keys(argument, value, is_single, form).items()
    return Batch({name: read_column(name, part, size, is_single) for name, part in parts}, form)


def _read_times(moment: Any, size: int, is_single: bool, settings: Settings) -> Ints:
    column = read_column("time", moment, size, is_single)
    if (missing := missing_values(column)).any():
        raise refusal("time", "is missing" + at_row(missing.argmax()))
    moments = times.event_times(Batch({"time": column}, {}))
    settings.grid.point_out_dates(column, moments)
    return moments
