"""Plain functions of one row's floats, which also compile into one loop over a batch.

Python and the compiler round `+`, `-`, `*` and `/` alike, so both ways give the same bits.
Logarithms and powers do not round alike, so they are steps of their own, which NumPy takes.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeAlias, TypeVar, cast

import numpy as np
from numba import types
from numba.extending import intrinsic, register_jitable

from streameval.arrays import Floats
from streameval.kernels.compiler import kernel
from streameval.kernels.memory import wide_vectors

P = ParamSpec("P")
R = TypeVar("R")

Step: TypeAlias = Callable[..., Any]  # from floats to a float, or from arrays to an array

_loops: dict[Step, Step] = {}


def plain(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a function that both Python and kernels call. It may not allocate."""
    mark = register_jitable(_nrt=False, forceinline=True, error_model="numpy")
    return cast(Callable[P, R], mark(function))


def _pick_row(_typing_context: Any, operands: Any, _row: Any) -> Any:
    picked = types.Tuple([x.dtype if isinstance(x, types.Array) else x for x in operands])

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        values = []
        for place, operand in enumerate(operands):
            value = builder.extract_value(arguments[0], place)
            if isinstance(operand, types.Array):
                start = context.make_array(operand)(context, builder, value).data
                value = context.unpack_value(
                    builder, operand.dtype, builder.gep(start, [arguments[1]])
                )
            values.append(value)
        return context.make_tuple(builder, picked, values)

    return picked(operands, types.int64), generate


# One element of each array in a tuple, and its other members as they are.
_row_of = cast(Callable[[tuple[Any, ...], int], tuple[Any, ...]], intrinsic(_pick_row))


def formula(*operand_types: Any) -> Callable[[Callable[P, float]], Callable[P, float]]:
    """Mark a plain function for `BATCHES`, where it takes these arrays and constants."""

    def decorate(function: Callable[P, float]) -> Callable[P, float]:
        of_row: Step = plain(function)

        def fill(out: Floats, operands: tuple[Any, ...]) -> None:
            wide_vectors()
            for row in range(out.size):
                out[row] = of_row(*_row_of(operands, row))

        fill.__qualname__ = f"fill_{function.__name__}"  # names its files in Numba's cache
        compiled = kernel(types.float64[::1], types.Tuple(operand_types))(fill)

        def of_arrays(*operands: Any) -> Floats:
            out = np.empty(operands[0].shape)
            if out.ndim > 1:
                operands = tuple([x.ravel() if type(x) is np.ndarray else x for x in operands])
            compiled(out.ravel(), operands)
            return out

        _loops[function] = of_arrays
        return function

    return decorate


def _in_place(function: np.ufunc, *constants: float) -> Step:
    """Apply log, exp or the like, with the same bits wherever a value stands.

    NumPy picks between SIMD and scalar routines, which round differently, by the strides
    and addresses of its operands. In place on a contiguous array, it always picks the same.
    """
    return lambda values: function(values, *constants, values)


def _on_one_element(function: np.ufunc, *constants: float) -> Step:
    array = np.empty(1)
    cell, arguments = array.data, (array, *constants, array)

    def apply(value: Any) -> Any:
        cell[0] = value
        function(*arguments)
        return cell[0]

    return apply


class Way(NamedTuple):
    """How to take the steps of a term. On arrays, a step of NumPy's overwrites its operand."""

    step: Callable[[Step], Step]  # of a formula
    numpy: Callable[..., Step]  # of a ufunc and its constants


BATCHES = Way(_loops.__getitem__, _in_place)  # on contiguous arrays of one shape
ROWS = Way(lambda function: function, _on_one_element)
