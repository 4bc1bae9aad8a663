"""Compile each kernel once, on first use, for exactly one signature."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError

from streameval.kernels.cache import build_cached

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")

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
MASK_TABLE = types.Array(types.boolean, 2, "C", readonly=True)
WRITABLE_INTS = types.Array(types.int64, 1, "C")
WRITABLE_FLOAT_TABLE = types.Array(types.float64, 2, "C")
WRITABLE_INT_TABLE = types.Array(types.int64, 2, "C")


if hasattr(os, "register_at_fork"):
    # A child would inherit the compiler locked and half way through, so a fork waits for it.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def _sheltered(work: Callable[[], object]) -> None:
    """Wait for work in another thread, which signals never interrupt.

    An exception inside Numba's compiler can be swallowed, or leave its registries half filled.
    """
    outcome: SimpleQueue[BaseException | None] = SimpleQueue()

    def run() -> None:
        try:
            work()
        except BaseException as error:
            outcome.put(error)
        else:
            outcome.put(None)

    try:
        threading.Thread(target=run, name="streameval-compiler", daemon=False).start()
    except RuntimeError:  # no thread can start, as when the interpreter is exiting
        run()
    while True:
        # A signal that lands just as a wait begins does not end it, so each wait is short.
        with contextlib.suppress(Empty):
            error = outcome.get(timeout=0.05)
            break
    if error:
        raise _unwrapped(error)


def _unwrapped(error: BaseException) -> BaseException:
    """Return what interrupted Numba, which reports that as a SystemError or an error of its own."""
    while isinstance(error, SystemError) and error.__cause__:
        error = error.__cause__
    cause: BaseException | None = error
    while isinstance(cause, NumbaError):
        cause = cause.__context__
    return cause if isinstance(cause, MemoryError) else error


def compiled_once(build: Callable[[bool], T]) -> Callable[[], T]:
    """Return a function that gives what `build(cache)` compiles, which happens on first use.

    That use must come after the package's import, which the compiling thread would wait for.
    """
    built: list[T] = []

    def work() -> None:
        with global_compiler_lock:
            if not built:
                built.append(build_cached(build))

    def compiled() -> T:
        if not built:
            _sheltered(work)
        return built[0]

    return compiled


def kernel(*argument_types: Any) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Mark a function as an entry point from Python. It runs without the GIL."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @compiled_once
        @functools.wraps(function)
        def compiled(cache: bool) -> Any:
            jit = numba.njit([argument_types], cache=cache, nogil=True, error_model="numpy")
            return jit(function)

        dispatcher = None

        @functools.wraps(function)
        def call(*arguments: Any) -> Any:
            nonlocal dispatcher
            if dispatcher is None:
                dispatcher = compiled()
            try:
                return dispatcher(*arguments)
            except SystemError as error:
                # Returning an array runs Python, and with it the handlers of waiting signals.
                raise _unwrapped(error) from None

        return cast(Callable[P, R], call)

    return decorate


def subroutine(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a function that only kernels call. It may not allocate."""
    options = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    # Without the runtime, passing an array costs no atomic reference counting.
    return cast(Callable[P, R], numba.njit(_nrt=False, forceinline=True, **options)(function))
