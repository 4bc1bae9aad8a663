"""Float primitives for kernels: bit casts and error-free transformations."""

from collections.abc import Callable
from typing import Any, cast

from numba import types
from numba.extending import intrinsic

from streameval.arrays import Floats
from streameval.kernels.compiler import subroutine
from streameval.kernels.formulas import plain


def _bit_cast(source: Any, target: Any) -> Any:
    def typer(_typing_context: Any, _value: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(target))

        return target(source), generate

    return intrinsic(typer)


def _fused_multiply_add(_typing_context: Any, _a: Any, _b: Any, _c: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return types.float64(types.float64, types.float64, types.float64), generate


bits_of = cast(Callable[[float], int], _bit_cast(types.float64, types.int64))
from_bits = cast(Callable[[int], float], _bit_cast(types.int64, types.float64))
fma = cast(Callable[[float, float, float], float], intrinsic(_fused_multiply_add))


@plain
def two_sum(a: float, b: float) -> tuple[float, float]:
    """Return the rounded sum and exactly what the rounding lost."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@subroutine
def add_compensated(a: float, a_rest: float, b: float, b_rest: float) -> tuple[float, float]:
    """Add two (value, rest) pairs. The value returned is the nearest float to the sum."""
    total, lost = two_sum(a, b)
    return two_sum(total, lost + (a_rest + b_rest))


@subroutine
def add_at(sums: Floats, position: Any, rest_offset: Any, amount: float) -> None:
    """Add to a sum of amounts that are never negative, and what rounding loses to its rest."""
    old, rest = sums[position], sums[position + rest_offset]
    total = old + amount
    sums[position] = total
    sums[position + rest_offset] = rest + (min(old, amount) - (total - max(old, amount)))
