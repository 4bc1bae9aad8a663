"""Checking the arguments of a small call and copying them to buffers, in one compiled step.

The gate reads Python's objects as they are, and declines whatever it was not told to expect. It
holds the GIL and runs no Python code, so no thread or signal finds a call half taken.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numba import carray, types

from streameval.kernels import python_api as api
from streameval.kernels.compiler import ZERO, compiled_once
from streameval.kernels.python_api import builtins_of, pointer

# What a field holds: None, anything at all, floats, integers, or objects as codes.
NOTHING, UNREAD, NUMBERS, INTEGERS, CODES = range(5)
LARGEST = 2.0**53 - 1  # every number passes through a float, which holds integers up to here

OBJECTS = {
    "floats": float,
    "ints": int,
    "lists": list,
    "tuples": tuple,
    "dicts": dict,
    "arrays": np.ndarray,
    "none": None,
}

# One gate. `limit` is the rows that may wait, and `wanted` tells of a call that did not fit.
HEAD = np.dtype(
    [
        *((name, np.int64) for name in ("count", "limit", "wanted", "fields", "size", "scratch")),
        *((name, np.int64) for name in OBJECTS),
    ]
)
COUNT, LIMIT, WANTED = range(3)
# One argument. The first two are y_true and y_pred, and the rest come by `name`.
FIELD = np.dtype(
    [
        *((name, np.int64) for name in ("name", "holds", "axes", "width", "buffer")),
        ("is_shared", np.int64),  # a lone value serves every row
        ("keys", np.int64),  # a tuple, if a row is a dict
        ("types", np.int64),  # the set that a value's type is in, or for a tuple, one for each part
        ("known", np.int64),  # a dict: integers outside low to high that pass, or the codes
        ("coded", np.int64),  # the list of what the codes stand for
        ("spare", np.int64),  # how many more may become known
        ("low", np.float64),
        ("high", np.float64),
        ("slack", np.float64),  # if not 0, how far from 1 a row's total may be
    ]
)
SCRATCH_WORDS = 10  # a Py_buffer

_DECLINED = -1
_WITH_STRIDES_AND_FORMAT = 0x1C  # PyBUF_RECORDS_RO
# The words of a Py_buffer.
_DATA, _ITEM_SIZE, _FLAG_AND_AXES, _FORMAT, _SHAPE, _STRIDES = 0, 3, 4, 5, 6, 7
_EQUAL = 2  # Py_EQ
_DOUBLE, _SINGLE, _BOOLEAN, _BYTE, _INT, _LONG, _LONG_LONG = b"df?Bilq"
ARRAY_TYPES = frozenset(map(np.dtype, "df?Bilq"))

F = TypeVar("F")
# Not a `subroutine`, in which Numba cannot make an array of an address.
_step: Callable[[F], F] = numba.njit(
    forceinline=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
)


@_step
def _type_of(value: int) -> Any:
    return carray(pointer(value), 2, np.int64)[1]


@_step
def _is_plain(head: Any, field: Any, value: int) -> bool:
    """Tell whether a value has one of the field's types, whose methods run no Python code."""
    if _type_of(field.types) != head.tuples:
        return bool(api.PySet_Contains(field.types, _type_of(value)) == 1)
    if _type_of(value) != head.tuples or api.PyTuple_Size(value) != api.PyTuple_Size(field.types):
        return False
    for place in range(api.PyTuple_Size(value)):
        part = api.PyTuple_GetItem(value, place)
        if api.PySet_Contains(api.PyTuple_GetItem(field.types, place), _type_of(part)) != 1:
            return False
        if _type_of(part) == head.ints and api.PyLong_AsLongLong(part) and api.PyErr_Occurred():
            return False
    return True


@_step
def _code_of(field: Any, value: int) -> Any:
    """Return the position of a known value. A new one gets the next, while any is to spare."""
    found = api.PyDict_GetItem(field.known, value)
    if found:
        return api.PyLong_AsLongLong(found)
    code = api.PyList_Size(field.coded)
    if field.spare <= 0 or api.PyList_Append(field.coded, value):
        return _DECLINED
    boxed = api.PyLong_FromLongLong(code)
    if not boxed:
        return _DECLINED
    failed = api.PyDict_SetItem(field.known, value, boxed)
    api.Py_DecRef(boxed)
    field.spare -= 1
    return _DECLINED if failed else code


@_step
def _cell(head: Any, field: Any, value: int) -> Any:
    """Return a number or a code as a float, or NaN, which no check passes."""
    if field.holds != CODES and _type_of(value) == head.floats:
        return api.PyFloat_AsDouble(value)
    if not _is_plain(head, field, value):
        return math.nan
    number = float(_code_of(field, value)) if field.holds == CODES else api.PyFloat_AsDouble(value)
    return math.nan if number == -1 and (field.holds == CODES or api.PyErr_Occurred()) else number


@_step
def _fits(head: Any, rows: int) -> bool:
    head.wanted = rows if head.count + rows > head.limit else 0
    return rows > 0 and not head.wanted


@_step
def _read_dict(head: Any, field: Any, value: int, out: Any) -> int:
    if _type_of(value) != head.dicts or api.PyDict_Size(value) != field.width:
        return _DECLINED
    found = carray(pointer(head.scratch), 3, np.int64)  # the position, the key and the score
    found[0] = 0
    for place in range(field.width):
        api.PyDict_Next(value, head.scratch, head.scratch + 8, head.scratch + 16)
        key = api.PyTuple_GetItem(field.keys, place)
        if _type_of(found[1]) != _type_of(key):
            return _DECLINED
        if api.PyObject_RichCompareBool(found[1], key, _EQUAL) != 1:
            return _DECLINED
        out[place] = _cell(head, field, found[2])
    return 1


@_step
def _read_list(head: Any, field: Any, value: int, out: Any) -> Any:
    rows = api.PyList_Size(value)
    if not _fits(head, rows):
        return _DECLINED
    for row in range(rows):
        item = api.PyList_GetItem(value, row)
        if field.axes == 1:
            out[row] = _cell(head, field, item)
            continue
        if _type_of(item) != head.lists or api.PyList_Size(item) != field.width:
            return _DECLINED
        for place in range(field.width):
            out[row * field.width + place] = _cell(head, field, api.PyList_GetItem(item, place))
    return rows


@_step
def _copy(out: Any, values: Any) -> None:
    for place in range(values.size):
        out[place] = values[place]


@_step
def _gather(out: Any, dtype: Any, data: int, rows: int, width: int, steps: Any) -> int:
    first = carray(pointer(data), rows * width, dtype)
    if steps[0] == width * first.itemsize and (width == 1 or steps[1] == first.itemsize):
        _copy(out, first)
        return rows
    for row in range(rows):
        for place in range(width):
            cell = pointer(data + row * steps[0] + place * steps[1])
            out[row * width + place] = carray(cell, 1, dtype)[0]
    return rows


@_step
def _read_view(head: Any, field: Any, out: Any) -> Any:
    view = carray(pointer(head.scratch), SCRATCH_WORDS, np.int64)
    if view[_FLAG_AND_AXES] >> 32 != field.axes:
        return _DECLINED
    shape = carray(pointer(view[_SHAPE]), field.axes, np.int64)
    if (field.axes == 2 and shape[1] != field.width) or not _fits(head, shape[0]):
        return _DECLINED
    strides = carray(pointer(view[_STRIDES]), field.axes, np.int64)
    data, rows, steps = view[_DATA], shape[0], (strides[0], strides[field.axes - 1])
    letter = carray(pointer(view[_FORMAT]), 1, np.uint8)[0]  # a prefix if swapped or unaligned
    if letter == _DOUBLE:
        return _gather(out, np.float64, data, rows, field.width, steps)
    if letter == _SINGLE:
        return _gather(out, np.float32, data, rows, field.width, steps)
    if letter in (_INT, _LONG, _LONG_LONG) and view[_ITEM_SIZE] == 8:
        return _gather(out, np.int64, data, rows, field.width, steps)
    if letter in (_INT, _LONG):
        return _gather(out, np.int32, data, rows, field.width, steps)
    if letter in (_BOOLEAN, _BYTE):
        return _gather(out, np.uint8, data, rows, field.width, steps)
    return _DECLINED


@_step
def _read(head: Any, field: Any, value: int, out: Any) -> Any:
    """Write an argument's values as floats, and return its number of rows."""
    if field.keys:
        return _read_dict(head, field, value, out)
    if not field.axes:
        out[0] = _cell(head, field, value)
        return 1
    if _type_of(value) == head.lists:
        return _read_list(head, field, value, out)
    if _type_of(value) != head.arrays or field.holds == CODES:
        return _DECLINED
    if api.PyObject_GetBuffer(value, head.scratch, _WITH_STRIDES_AND_FORMAT):
        return _DECLINED
    rows = _read_view(head, field, out)
    api.PyBuffer_Release(head.scratch)
    return rows


@_step
def _are_known(field: Any, values: Any) -> bool:
    for value in values:
        if not abs(value) <= LARGEST or np.floor(value) != value:
            return False
        if not field.low <= value <= field.high:
            boxed = api.PyLong_FromLongLong(np.int64(value))
            if not boxed:
                return False
            code = _code_of(field, boxed)
            api.Py_DecRef(boxed)
            if code == _DECLINED:
                return False
    return True


@_step
def _pass(field: Any, values: Any) -> bool:
    low, high, any_fraction, inside = field.low, field.high, field.holds == NUMBERS, 0
    for place in range(values.size):
        value = values[place]
        inside += (low <= value) & (value <= high) & (any_fraction | (np.floor(value) == value))
    if inside < values.size and not (field.holds == INTEGERS and _are_known(field, values)):
        return False
    for start in range(0, values.size if field.slack else 0, field.width):
        total = 0.0
        for place in range(start, start + field.width):
            total += values[place]
        if total and abs(total - 1) > field.slack:
            return False
    return True


@_step
def _take(head: Any, arguments: Any) -> bool:
    if api.PyDict_Size(arguments[2]) != head.size - 2 or not _fits(head, ZERO + 1):
        return False
    rows, fields = 0, carray(pointer(head.fields), head.size, FIELD)
    for place in range(head.size):
        field = fields[place]
        value = arguments[place] if place < 2 else api.PyDict_GetItem(arguments[2], field.name)
        if not value or (value == head.none and field.holds < CODES) != (field.holds == NOTHING):
            return False
        if field.holds < NUMBERS:
            continue
        start = pointer(field.buffer + 8 * head.count * field.width)
        out = carray(start, (head.limit - head.count) * field.width, np.float64)
        found = _read(head, field, value, out)
        if field.is_shared and not field.axes:
            for row in range(1, rows):
                out[row] = out[0]
            found = rows
        if found <= 0 or (rows and found != rows):
            return False
        rows, values = found, carray(start, found * field.width, np.float64)
        if not _pass(field, values):
            return False
        if field.holds != NUMBERS:
            _copy(carray(start, values.size, np.int64), values)
    head.count += rows
    return True


def _offer(own: int, arguments: int, _count: int) -> Any:
    head = carray(pointer(api.PyLong_AsLongLong(api.PyTuple_GetItem(own, 0))), 1, HEAD)[0]
    is_taken = _take(head, carray(pointer(arguments), 3, np.int64))
    if not is_taken:
        api.PyErr_Clear()
    return api.PyBool_FromLong(np.int64(is_taken))


@compiled_once
def _gates(cache: bool) -> Callable[[object], Any]:
    signature = types.int64(types.int64, types.int64, types.int64)
    return builtins_of(b"gate", numba.cfunc(signature, cache=cache, error_model="numpy")(_offer))


def open_gate(head: Any, alive: object) -> Callable[[Any, Any, Any], bool]:
    """Return `gate(y_true, y_pred, keywords)`, which tells whether it took the rows.

    It keeps `alive`, which must hold all that the head and its fields point to.
    """
    gate: Callable[[Any, Any, Any], bool] = _gates()((head.ctypes.data, head, alive))
    return gate
