"""Single instructions that Numba does not expose, on 64-bit words.

Words are int64 throughout, because Numba turns a mix of int64 and uint64 into a float.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

WORD = 64

_FALSE = ir.Constant(ir.IntType(1), 0)


def instruction(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *values)`, which writes LLVM code, into a function for kernels."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            return emit(builder, *values)

        typed = result(*parameters), generate
        # Numba reads the number of arguments off the typing function.
        typers = [
            lambda _: typed,
            lambda _, a: typed,
            lambda _, a, b: typed,
            lambda _, a, b, c: typed,
        ]
        return intrinsic(typers[len(parameters)])

    return define


@instruction(types.int64, types.int64)
def count_ones(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@instruction(types.int64, types.int64)
def lowest_one(builder: Any, word: Any) -> Any:
    """The position of the lowest set bit, or 64 if there is none."""
    return builder.cttz(word, _FALSE)


@instruction(types.int64, types.int64, types.int64)
def shift_down(builder: Any, word: Any, places: Any) -> Any:
    """`word >> places`, filling with zeros."""
    return builder.lshr(word, places)


@instruction(types.int64, types.boolean, types.int64, types.int64)
def choose(builder: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """A choice that stays free of branches, for a condition that no CPU could predict."""
    chosen = builder.select(condition, if_true, if_false)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


@instruction(types.int64, types.int64, types.int64)
def wrapping_add(builder: Any, left: Any, right: Any) -> Any:
    """The sum modulo 2⁶⁴. Numba's own signed arithmetic lets LLVM assume no overflow."""
    return builder.add(left, right)


@instruction(types.int64, types.int64, types.int64)
def wrapping_multiply(builder: Any, left: Any, right: Any) -> Any:
    return builder.mul(left, right)


@instruction(types.int64, types.int64, types.int64)
def scale_down(builder: Any, word: Any, bound: Any) -> Any:
    """⌊word · bound / 2⁶⁴⌋ for an unsigned word: a random word becomes an index below `bound`."""
    wide = ir.IntType(2 * WORD)
    product = builder.mul(builder.zext(word, wide), builder.zext(bound, wide))
    index = builder.trunc(builder.lshr(product, wide(WORD)), word.type)
    # Spares every array access the check for a negative index.
    builder.assume(builder.icmp_signed(">=", index, index.type(0)))
    return index
