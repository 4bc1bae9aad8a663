"""CPython's stable C API for code that holds the GIL, and a way to make such code a builtin.

Objects go by their addresses, as `id` gives them.
"""

import ctypes
from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_POINTER, _WORD = ir.IntType(8).as_pointer(), ir.IntType(64)
# By a letter: pointer, 64-bit integer, C's int, double, and nothing.
_C_TYPES = {
    "p": _POINTER,
    "q": _WORD,
    "i": ir.IntType(32),
    "d": ir.DoubleType(),
    "v": ir.VoidType(),
}
_TAKES_POSITIONAL_ARGUMENTS = 0x80  # METH_FASTCALL


def _function(name: str, arguments: str, result: str) -> Any:
    """Declare a C function. Kernels pass and get every pointer and integer as an int64."""

    def generate(context: Any, builder: Any, _signature: Any, packed: Any) -> Any:
        shape = ir.FunctionType(_C_TYPES[result], [_C_TYPES[letter] for letter in arguments])
        narrow = {"p": builder.inttoptr, "q": builder.trunc, "i": builder.trunc}
        values = zip(arguments, cgutils.unpack_tuple(builder, packed[0]), strict=True)
        returned = builder.call(
            cgutils.get_or_insert_function(builder.module, shape, name),
            [narrow[letter](value, _C_TYPES[letter]) for letter, value in values],
        )
        widen = {"p": builder.ptrtoint, "i": builder.sext}.get(result)
        return _WORD(0) if result == "v" else widen(returned, _WORD) if widen else returned

    def typer(_typing_context: Any, *_values: Any) -> Any:
        packed = types.StarArgTuple.from_types([types.int64] * len(arguments))
        return (types.float64 if result == "d" else types.int64)(packed), generate

    return intrinsic(typer)


def _as_pointer(_typing_context: Any, _address: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], _POINTER)

    return types.voidptr(types.int64), generate


pointer = cast(Callable[[int], Any], intrinsic(_as_pointer))

PyBool_FromLong = _function("PyBool_FromLong", "i", "p")
PyBuffer_Release = _function("PyBuffer_Release", "p", "v")
PyDict_GetItem = _function("PyDict_GetItem", "pp", "p")
PyDict_Next = _function("PyDict_Next", "pppp", "i")
PyDict_SetItem = _function("PyDict_SetItem", "ppp", "i")
PyDict_Size = _function("PyDict_Size", "p", "q")
PyErr_Clear = _function("PyErr_Clear", "", "v")
PyErr_Occurred = _function("PyErr_Occurred", "", "p")
PyFloat_AsDouble = _function("PyFloat_AsDouble", "p", "d")
PyList_Append = _function("PyList_Append", "pp", "i")
PyList_GetItem = _function("PyList_GetItem", "pq", "p")
PyList_Size = _function("PyList_Size", "p", "q")
PyLong_AsLongLong = _function("PyLong_AsLongLong", "p", "q")
PyLong_FromLongLong = _function("PyLong_FromLongLong", "q", "p")
PyObject_GetBuffer = _function("PyObject_GetBuffer", "ppi", "i")
PyObject_RichCompareBool = _function("PyObject_RichCompareBool", "ppi", "i")
PySet_Contains = _function("PySet_Contains", "pp", "i")
PyTuple_GetItem = _function("PyTuple_GetItem", "pq", "p")
PyTuple_Size = _function("PyTuple_Size", "p", "q")
Py_DecRef = _function("Py_DecRef", "p", "v")


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_new_builtin = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


def builtins_of(name: bytes, compiled: Any) -> Callable[[object], Any]:
    """Return a maker of builtins that call `compiled(own, arguments, count)`, each with its own.

    Calling one costs a tenth of what a call through Numba's dispatcher does.
    """
    definition = _MethodDef(name, compiled.address, _TAKES_POSITIONAL_ARGUMENTS, None)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((definition, compiled)))  # it must outlive them all
    return lambda own: _new_builtin(ctypes.addressof(definition), own, None)
