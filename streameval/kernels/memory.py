"""Primitives of memory and registers that Numba lacks."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from streameval.arrays import Array
from streameval.kernels.compiler import subroutine


def _address(context: Any, builder: Any, array_type: Any, arguments: Any, target: Any) -> Any:
    start = context.make_array(array_type)(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(start, [arguments[1]]), target.as_pointer())


def _load_word(_typing_context: Any, array: Any, _position: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, arguments, ir.IntType(64)), align=1)

    return types.uint64(array, types.int64), generate


def _prefetch(_typing_context: Any, array: Any, _position: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address, flag = _address(context, builder, array, arguments, ir.IntType(8)), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        hint = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=shape)
        builder.call(hint, [address, flag(0), flag(2), flag(1)])  # data, into the second level
        return context.get_dummy_value()

    return types.void(array, types.int64), generate


def _add_four(_typing_context: Any, target: Any, _place: Any, source: Any, _start: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        four = ir.VectorType(ir.DoubleType(), 4)
        to = _address(context, builder, target, arguments, four)
        addition = builder.load(_address(context, builder, source, arguments[2:], four), align=8)
        builder.store(builder.fadd(builder.load(to, align=8), addition), to, align=8)
        return context.get_dummy_value()

    return types.void(target, types.int64, source, types.int64), generate


def _wide_vectors(_typing_context: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        # The set's own `add` knows only the attributes that have no value.
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')
        return context.get_dummy_value()

    return types.void(), generate


# Lets the caller's loops fill 512-bit registers, of which LLVM otherwise uses half.
wide_vectors = cast(Callable[[], None], intrinsic(_wide_vectors))
# Eight bytes from any position, aligned or not.
load_word = cast(Callable[[Array, int], Any], intrinsic(_load_word))
# target[place:place + 4] += source[start:start + 4] for floats, in one instruction.
add_four = cast(Callable[[Array, int, Array, int], None], intrinsic(_add_four))
# A hint that an element is needed soon. A position past the end is harmless.
prefetch = cast(Callable[[Array, int], None], intrinsic(_prefetch))


@subroutine
def prefetch_range(array: Array, start: int, count: int) -> None:
    """Ask for elements ahead of their use. One core alone does not keep memory busy."""
    for position in range(start, start + count, 64 // array.itemsize):
        prefetch(array, position)


def keep_scratch_memory() -> None:
    """Let each chunk of a long call reuse the memory of the last one's temporary arrays.

    glibc returns free memory to the system beyond twice the largest block yet freed, and to
    fault it in again takes longer than the arithmetic. This block is never touched.
    """
    np.empty(2**24, np.uint8)
