"""A buffer for the small calls of one signature, behind a gate that knows what may pass."""

from collections.abc import Callable, Hashable
from typing import Any, TypeAlias

import numpy as np

from streameval.arrays import Array
from streameval.errors import InputError
from streameval.feeding.signature import Field, Signature
from streameval.inputs.batch import Batch
from streameval.inputs.column import Column, as_label, from_codes
from streameval.inputs.form import Form
from streameval.inputs.groups import factorize, group_keys
from streameval.inputs.models import spread
from streameval.inputs.needs import Role, RowOptions, argument_of
from streameval.kernels import gate
from streameval.states.bundle import Layout
from streameval.states.journal import remember_items
from streameval.states.sums.custom import CustomTerm

Offer: TypeAlias = Callable[[Any, Any, Any], bool]

_FIRST_VALUES = 2**10  # a buffer grows with use, since a program may hold thousands of accumulators
_MAX_VALUES = 2**17  # they stay in the processor's cache
_MAX_KNOWN = 2**17
_FEW = 2**13
_SLACK = 0.01  # within the totals that a metric on probabilities takes without a warning


class _Slot:
    """The buffer of one argument, and the values that may enter it."""

    def __init__(self, field: Field, record: Any, layout: Layout, takes_any_label: bool) -> None:
        self.field, self._record, self._layout = field, record, layout
        self.values: Array = np.empty(0)
        self.known: dict[Any, int] = {}
        self.coded: list[Any] = []
        argument = argument_of(field.column)
        self.is_key = argument.role is Role.KEY
        self._is_label = self.is_key or (field.holds != gate.NUMBERS and bool(argument.as_labels))
        self._takes_any = takes_any_label and self._is_label and not self.is_key
        settings = {"axes": field.axes, "width": field.width, "is_shared": argument.places_rows}
        settings |= {"types": id(field.types), "known": id(self.known), "coded": id(self.coded)}
        settings |= {"keys": id(field.keys) if field.keys else 0}
        for name, value in settings.items():
            record[name] = value
        self.set_range()

    def set_range(self) -> None:
        """Let numbers pass that the specs always accept, or else the longest run of known ones."""
        low, high = -gate.LARGEST, gate.LARGEST
        if not self._is_label:
            safe = self._layout.safe_range(self.field.column)
            low, high = max(low, safe[0]), min(high, safe[1])
            self._record["slack"] = _SLACK * (safe == (0, 1) and self.field.width > 1)
        elif self.field.holds == gate.INTEGERS and not self._takes_any:
            known = np.sort(np.array(self.coded or [np.nan], float))
            run = max(np.split(known, np.flatnonzero(np.diff(known) != 1) + 1), key=len)
            low, high = run[0], run[-1]
        self._record["low"], self._record["high"] = low, high

    def allocate(self, rows: int) -> None:
        """Make room for so many rows, none of which waits."""
        shape = (rows, self.field.width) if self.field.width > 1 or self.field.keys else rows
        values = np.zeros(shape, np.float64 if self.field.holds == gate.NUMBERS else np.int64)
        self.values, self._record["buffer"] = values, values.ctypes.data

    def learn(self, batch: Batch, options: RowOptions) -> None:
        """Know the labels or keys of rows that the full path has accepted."""
        if not self._is_label:
            return
        name = self.field.column
        if self.is_key:
            keys = group_keys(batch, name)
            met = [keys.choices[code] for code in np.unique(keys.codes).tolist()]
        else:
            column = batch.columns[name]
            met = np.unique(column.values).tolist()
            met = met if column.names is None else [column.names[code] for code in met]
            met += [options.ignore_label] * (name == "y_true" and options.ignore_label is not None)
        if self.field.holds == gate.INTEGERS:
            met = [int(value) for value in met if value is not None and value == int(value)]
        if len(self.known) >= _MAX_KNOWN:
            self.forget()
        for value in met:
            if value not in self.known:
                self.coded.append(value)
                self.known[value] = len(self.coded) - 1
        self.set_range()

    def forget(self) -> None:
        """Know no label or key. No row may be waiting."""
        self.known.clear()
        self.coded.clear()
        self.set_range()

    def allow(self, new_keys: int) -> None:
        """Let so many values that are not known pass."""
        self._record["spare"] = min(new_keys, _MAX_KNOWN - len(self.known))

    def allow_a_few(self) -> None:
        """The same where any value will do, so that knowing them all would only take memory."""
        if self.is_key or self._takes_any:
            if len(self.known) > _FEW:
                self.forget()
            self.allow(_FEW)

    def columns(self, rows: slice) -> dict[str, Column]:
        """Return some rows as the full path would have read them."""
        name, values = self.field.column, self.values[rows]
        if self.field.holds != gate.CODES:
            keys = tuple(as_label(name, key) for key in self.field.keys) or None
            return {name: Column(values, keys=keys)}
        codes, used = factorize(values)
        chosen = [self.coded[code] for code in used.tolist()]
        if type(self.field.types) is not tuple:
            return {name: from_codes(name, codes, chosen)}
        parts = enumerate(zip(*chosen, strict=True))
        return {f"{name}:{place}": from_codes(name, codes, part) for place, part in parts}


def _nothing() -> None:
    pass


class Lane:
    """Rows that wait. Its gate needs no lock; all else needs the store's, and the lane shut.

    Attributes
    ----------
    offer : callable
        Takes `y_true, y_pred, keywords`, and tells whether the rows now wait here.
    head : memoryview
        Its first item is the number of rows that wait.
    when_shut : callable
        Stops whatever follows these rows.
    """

    def __init__(self, signature: Signature, form: Form, layout: Layout) -> None:
        self._form = form
        self.when_shut: Callable[[], None] = _nothing
        self._words = np.zeros(1, gate.HEAD).view(np.int64)
        self.head = self._words.data
        records, scratch = np.zeros(len(signature), gate.FIELD), np.zeros(gate.SCRATCH_WORDS)
        # Per-class scores settle which labels there are.
        takes_any = layout.takes_any_label and all(f.width == 1 and not f.keys for f in signature)
        self.slots = []
        for field, record in zip(signature, records, strict=True):
            record["name"], record["holds"] = id(field.name), field.holds
            if field.column:
                self.slots.append(_Slot(field, record, layout, takes_any))
        head = self._words.view(gate.HEAD)
        head["fields"], head["size"] = records.ctypes.data, len(records)
        head["scratch"] = scratch.ctypes.data
        for name, value in gate.OBJECTS.items():
            head[name] = id(value)
        self._capacity = 0
        width = sum(slot.field.width for slot in self.slots)
        self._most_rows = max(2, _MAX_VALUES // width)
        self.offer = _converting(
            signature, gate.open_gate(head, (signature, records, scratch, self.slots))
        )
        if layout.models:
            self.offer = _spreading(layout.models, self.offer)
        self._resize(max(2, _FIRST_VALUES // width))

    def _resize(self, rows: int) -> None:
        rows = min(rows, self._most_rows)
        for slot in self.slots:
            slot.allocate(rows)
        self._capacity = rows
        self._terms: dict[Hashable, Array] = {}

    def open(self) -> None:
        """Let the gate take rows."""
        self.head[gate.LIMIT], self.head[gate.WANTED] = self._capacity, 0

    def shut(self) -> None:
        """Have the gate decline every call, so that the buffers hold still."""
        self.head[gate.LIMIT] = 0
        self.when_shut()
        self.when_shut = _nothing

    @property
    def wanted(self) -> int:
        """The rows of the last call, if it lacked room and is small enough to wait."""
        rows = self.head[gate.WANTED]
        return rows if 2 * rows <= self._most_rows else 0

    def grow(self, rows: int) -> None:
        """Make more room in a lane that was too full for so many rows, and is now empty."""
        if self._capacity < self._most_rows:
            self._resize(8 * max(rows, self._capacity))
        for slot in self.slots:
            slot.set_range()

    def rows_from(self, start: int) -> Batch:
        """Return the later of the rows that wait, as views of the buffers."""
        rows = slice(start, self.head[gate.COUNT])
        columns = {name: part for slot in self.slots for name, part in slot.columns(rows).items()}
        return Batch(columns, dict(self._form))

    def batch(self) -> Batch:
        """Return all the rows that wait."""
        batch = self.rows_from(0)
        batch.memo = {key: terms[: batch.size] for key, terms in self._terms.items()}
        return batch

    def keep_users_terms(self, start: int, read: Batch) -> None:
        """Keep what they gave for the newest rows, since they might give something else later."""
        for key, values in read.memo.items():
            if isinstance(key, tuple) and isinstance(key[-1], CustomTerm):
                if key not in self._terms:
                    self._terms[key] = np.empty(self._capacity)
                self._terms[key][start : start + read.size] = values

    def live_columns(self) -> dict[str, Column]:
        """Return the whole buffers, in which later rows will appear too."""
        return {
            slot.field.column: Column(slot.values, slot.coded)
            if slot.field.holds == gate.CODES
            else slot.columns(slice(None))[slot.field.column]
            for slot in self.slots
        }

    def remembered_count(self) -> int:
        """Return how many rows wait, which a change that fails will restore."""
        remember_items(self._words, gate.COUNT)
        return self.head[gate.COUNT]


def _spreading(models: tuple[str, ...], offer: Offer) -> Offer:
    """Give each model's predictions to the gate as a keyword of their own."""

    def spread_and_offer(y_true: Any, y_pred: Any, keywords: Any) -> bool:
        try:
            keywords = spread({"y_pred": y_pred, **keywords}, models)
        except InputError:
            return False
        return offer(y_true, None, keywords)

    return spread_and_offer


def _converting(signature: Signature, offer: Offer) -> Offer:
    """Put the conversions that a signature needs before its gate."""
    if not any(field.conversion for field in signature):
        return offer
    # No value has the type None, so such a conversion never applies.
    (first, of_first), (second, of_second) = (f.conversion or (None, id) for f in signature[:2])
    named = [(field.name, *field.conversion) for field in signature[2:] if field.conversion]

    def convert_and_offer(y_true: Any, y_pred: Any, keywords: Any) -> bool:
        try:
            for name, cls, convert in named:
                if type(keywords[name]) is cls:
                    keywords = {**keywords, name: convert(keywords[name])}
            y_true = of_first(y_true) if type(y_true) is first else y_true
            y_pred = of_second(y_pred) if type(y_pred) is second else y_pred
        except (LookupError, RuntimeError, TypeError, ValueError):
            return False  # the full path will say what is wrong, if anything is
        return offer(y_true, y_pred, keywords)

    return convert_and_offer
