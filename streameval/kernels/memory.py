"""Memory primitives that Numba lacks."""

from collections.abc import Callable
from typing import Any, cast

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


# Eight bytes from any position, aligned or not.
load_word = cast(Callable[[Array, int], Any], intrinsic(_load_word))
# A hint that an element is needed soon. A position past the end is harmless.
prefetch = cast(Callable[[Array, int], None], intrinsic(_prefetch))


@subroutine
def prefetch_range(array: Array, start: int, count: int) -> None:
    """Ask for elements ahead of their use. One core alone does not keep memory busy."""
    for position in range(start, start + count, 64 // array.itemsize):
        prefetch(array, position)
