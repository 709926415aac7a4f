"""A cache line of eight words as one value, with `&`, `|`, `^`, `+`, `<<` and an unsigned `>>`.

LLVM's vectoriser prepares each loop for hundreds of words, which costs more than a genome of a
few lines does.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from gibbsga.compiled.bits import WORD, instruction
from gibbsga.compiled.vectors import call_llvm, repeated, vector_at, vector_type

LINE = 8


_VECTOR = ir.VectorType(ir.IntType(WORD), LINE)
LINE_TYPE = vector_type("Line", _VECTOR)


def _define(operation: Any, name: str) -> None:
    apply = instruction(LINE_TYPE, LINE_TYPE, LINE_TYPE)(
        lambda builder, *pair: getattr(builder, name)(*pair)
    )

    @overload(operation, strict=False)  # type: ignore[untyped-decorator]
    def _choose(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if left == right == LINE_TYPE else None


for _operation, _name in (
    (operator.and_, "and_"),
    (operator.or_, "or_"),
    (operator.xor, "xor"),
    (operator.add, "add"),
    (operator.lshift, "shl"),
    (operator.rshift, "lshr"),
):
    _define(_operation, _name)


@intrinsic  # type: ignore[untyped-decorator]
def load_line(_typing: Any, words: Any, start: Any) -> Any:
    """`words.flat[start : start + 8]`, with no check of bounds."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load(vector_at(context, builder, words, values[0], values[1], LINE), align=8)

    return LINE_TYPE(words, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def store_line(_typing: Any, words: Any, start: Any, line: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        builder.store(
            values[2], vector_at(context, builder, words, values[0], values[1], LINE), align=8
        )

    return types.void(words, types.int64, LINE_TYPE), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_typing: Any, array: Any, at: Any) -> Any:
    """Start to bring the line that holds `array.flat[at]` into cache. Any `at` is harmless."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        byte, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        address = builder.bitcast(vector_at(context, builder, array, values[0], values[1], 1), byte)
        signature = ir.FunctionType(ir.VoidType(), [byte, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [address, flag(0), flag(3), flag(1)])  # to read, soon, as data

    return types.void(array, types.int64), generate


@instruction(LINE_TYPE, types.int64)
def repeat_line(builder: Any, word: Any) -> Any:
    return repeated(builder, word, LINE)


@instruction(LINE_TYPE, types.int64)
def bits_below(builder: Any, count: Any) -> Any:
    """A line whose first `count` bits are set. Any count will do, a negative one too."""
    word = count.type
    edge = repeated(builder, builder.ashr(count, word(6)), LINE)
    partial = builder.not_(builder.shl(word(-1), builder.and_(count, word(WORD - 1))))
    whole, last = (
        builder.sext(builder.icmp_signed(sign, _VECTOR(list(range(LINE))), edge), _VECTOR)
        for sign in ("<", "==")
    )
    return builder.or_(whole, builder.and_(last, repeated(builder, partial, LINE)))


@instruction(types.int64, LINE_TYPE)
def nonzero_words(builder: Any, line: Any) -> Any:
    """A bit for each word that is not 0."""
    flags = builder.bitcast(builder.icmp_signed("!=", line, _VECTOR(None)), ir.IntType(LINE))
    return builder.zext(flags, ir.IntType(WORD))


@instruction(LINE_TYPE, LINE_TYPE)
def ones_by_word(builder: Any, line: Any) -> Any:
    return call_llvm(builder, "ctpop", _VECTOR, line)


@instruction(types.int64, LINE_TYPE)
def line_total(builder: Any, line: Any) -> Any:
    return call_llvm(builder, "vector.reduce.add", _VECTOR.element, line)
