"""Compile each kernel once, on first use, for exactly one signature."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba import types

P = ParamSpec("P")
R = TypeVar("R")

# A literal 0 is a type of its own, for which Numba would compile a subroutine again.
ZERO = cast(int, np.int64(0))

INT = types.int64
FLOAT = types.float64
# A writable array converts to a read-only one, so these accept both.
FLOATS = types.Array(types.float64, 1, "C", readonly=True)
INTS = types.Array(types.int64, 1, "C", readonly=True)
MASK = types.Array(types.boolean, 1, "C", readonly=True)
FLOAT_TABLE = types.Array(types.float64, 2, "C", readonly=True)
INT_TABLE = types.Array(types.int64, 2, "C", readonly=True)
WRITABLE_INTS = types.Array(types.int64, 1, "C")
WRITABLE_FLOAT_TABLE = types.Array(types.float64, 2, "C")
WRITABLE_INT_TABLE = types.Array(types.int64, 2, "C")


def kernel(*argument_types: Any) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Mark a function as an entry point from Python. It runs without the GIL."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @functools.cache
        def compiled() -> Any:
            options = {"nogil": True, "error_model": "numpy"}
            try:
                return numba.njit([argument_types], cache=True, **options)(function)
            except (RuntimeError, OSError):
                # Neither the package nor the user's cache folder is writable.
                return numba.njit([argument_types], **options)(function)

        @functools.wraps(function)
        def call(*arguments: Any) -> Any:
            return compiled()(*arguments)

        return cast(Callable[P, R], call)

    return decorate


def subroutine(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a function that only kernels call. It may not allocate."""
    options = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    # Without the runtime, passing an array costs no atomic reference counting.
    return cast(Callable[P, R], numba.njit(_nrt=False, forceinline=True, **options)(function))
