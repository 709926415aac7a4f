"""Vectors of 64 int32 values: one lane for each bit of a word.

LLVM's own vectoriser does not find the masked additions that a packed genome calls for.
Lanes wrap around on overflow; `lane_total` widens first.
"""

import functools
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from gibbsga.compiled.bits import WORD, instruction
from gibbsga.compiled.lines import LINE, LINE_TYPE
from gibbsga.compiled.vectors import call_llvm, repeated, vector_at, vector_type

_VECTOR = ir.VectorType(ir.IntType(32), WORD)
_WIDE = ir.VectorType(ir.IntType(64), WORD)
_FLOATS = ir.VectorType(ir.FloatType(), WORD)
_ZERO = ir.Constant(_VECTOR, None)
_LANES = vector_type("Lanes", _VECTOR)


def _has_mask_registers() -> bool:
    features = config.CPU_FEATURES
    return "+avx512f" in (
        binding.get_host_cpu_features().flatten() if features is None else features
    )


def _clear_bits(builder: Any, mask: Any) -> Any:
    """A flag for each lane, set where its bit of a word is clear."""
    if _has_mask_registers():
        return builder.not_(builder.bitcast(mask, ir.VectorType(ir.IntType(1), WORD)))
    # Without mask registers, LLVM would move each byte of the word to the vector unit by itself.
    halves = builder.bitcast(mask, ir.VectorType(ir.IntType(32), 2))
    spread = builder.shuffle_vector(halves, halves, _VECTOR([lane // 32 for lane in range(WORD)]))
    bits = _VECTOR([1 << lane % 32 for lane in range(WORD)])
    return builder.icmp_signed("==", builder.and_(spread, bits), _ZERO)


@intrinsic  # type: ignore[untyped-decorator]
def load_lanes(_typing: Any, array: Any, start: Any) -> Any:
    """`array.flat[start : start + 64]` of an array of 32-bit values, with no check of bounds."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        vector = builder.load(
            vector_at(context, builder, array, values[0], values[1], WORD), align=4
        )
        return builder.bitcast(vector, _VECTOR)

    return _LANES(array, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch_lanes(_typing: Any, array: Any, start: Any) -> Any:
    """Start to bring into cache what `load_lanes` will read. Any `start` is harmless."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        first = vector_at(context, builder, array, values[0], values[1], 2 * LINE)
        byte, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [byte, flag, flag, flag])
        prefetch = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        for line in range(WORD // (2 * LINE)):
            address = builder.bitcast(builder.gep(first, [flag(line)]), byte)
            builder.call(prefetch, [address, flag(0), flag(3), flag(1)])  # to read, soon, as data

    return types.void(array, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def load_byte_lanes(_typing: Any, array: Any, start: Any) -> Any:
    """`load_lanes` for an int8 array."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        narrow = builder.load(
            vector_at(context, builder, array, values[0], values[1], WORD), align=1
        )
        return builder.sext(narrow, _VECTOR)

    return _LANES(array, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def toggle_byte_lanes(_typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    """`array.flat[start : start + 64] ^= lanes`, for an int8 array."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        address = vector_at(context, builder, array, values[0], values[1], WORD)
        narrow = builder.load(address, align=1)
        builder.store(builder.xor(narrow, builder.trunc(values[2], narrow.type)), address, align=1)

    return types.void(array, types.int64, _LANES), generate


@intrinsic  # type: ignore[untyped-decorator]
def store_lanes(_typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    """The reverse of `load_lanes`, for an array of 32-bit integers."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        builder.store(
            values[2], vector_at(context, builder, array, values[0], values[1], WORD), align=4
        )

    return types.void(array, types.int64, _LANES), generate


@intrinsic  # type: ignore[untyped-decorator]
def accumulate_lanes(_typing: Any, totals: Any, start: Any, lanes: Any) -> Any:
    """`totals[start : start + 64] += lanes`, for int64 totals."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        address = vector_at(context, builder, totals, values[0], values[1], WORD)
        total = builder.add(builder.load(address, align=8), builder.sext(values[2], _WIDE))
        builder.store(total, address, align=8)

    return types.void(totals, types.int64, _LANES), generate


@instruction(_LANES, types.int32)
def repeat_lanes(builder: Any, value: Any) -> Any:
    return repeated(builder, value, WORD)


@instruction(_LANES, _LANES, _LANES)
def add_lanes(builder: Any, left: Any, right: Any) -> Any:
    return builder.add(left, right)


@instruction(_LANES, _LANES, _LANES)
def subtract_lanes(builder: Any, left: Any, right: Any) -> Any:
    return builder.sub(left, right)


@instruction(_LANES, _LANES, _LANES)
def multiply_lanes(builder: Any, left: Any, right: Any) -> Any:
    return builder.mul(left, right)


@instruction(_LANES, _LANES, _LANES)
def and_lanes(builder: Any, left: Any, right: Any) -> Any:
    return builder.and_(left, right)


@instruction(_LANES, _LANES, _LANES)
def xor_lanes(builder: Any, left: Any, right: Any) -> Any:
    return builder.xor(left, right)


@instruction(_LANES, _LANES, _LANES, _LANES)
def replace_lanes(builder: Any, lanes: Any, old: Any, new: Any) -> Any:
    """`new` where the lanes equal `old`, and the lanes themselves elsewhere."""
    return builder.select(builder.icmp_signed("==", lanes, old), new, lanes)


@instruction(types.int64, _LANES, _LANES)
def less_lanes(builder: Any, left: Any, right: Any) -> Any:
    """A bit for each lane, set where `left < right`."""
    return builder.bitcast(builder.icmp_signed("<", left, right), ir.IntType(WORD))


@instruction(_LANES, _LANES, types.float32, _LANES)
def below_scaled_lanes(builder: Any, lanes: Any, scale: Any, bounds: Any) -> Any:
    """−1 where `lanes < scale * bounds` and 0 elsewhere; `bounds` is loaded from float32."""
    limits = builder.fmul(builder.bitcast(bounds, _FLOATS), repeated(builder, scale, WORD))
    return builder.sext(builder.fcmp_ordered("<", builder.sitofp(lanes, _FLOATS), limits), _VECTOR)


@instruction(_LANES, _LANES, types.int64)
def keep_lanes(builder: Any, lanes: Any, mask: Any) -> Any:
    """The lanes whose bit is set in `mask`, and zero in the others."""
    return builder.select(_clear_bits(builder, mask), _ZERO, lanes)


@instruction(_LANES, _LANES, types.int64)
def negate_lanes(builder: Any, lanes: Any, mask: Any) -> Any:
    """The lanes with their sign changed where `mask` has a bit set."""
    return builder.select(_clear_bits(builder, mask), lanes, builder.sub(_ZERO, lanes))


@instruction(types.int64, _LANES, _LANES, _LANES)
def scaled_below(builder: Any, lanes: Any, scales: Any, bounds: Any) -> Any:
    """A mask of where `lanes * scales < bounds`, the last two being loaded from float32 arrays."""
    scaled = builder.fmul(builder.sitofp(lanes, _FLOATS), builder.bitcast(scales, _FLOATS))
    below = builder.fcmp_ordered("<", scaled, builder.bitcast(bounds, _FLOATS))
    return builder.bitcast(below, ir.IntType(WORD))


@instruction(LINE_TYPE, _LANES, types.int64, types.int64)
def signed_sums(builder: Any, lanes: Any, chosen: Any, negative: Any) -> Any:
    """A line whose total is that of the `chosen` lanes, of which the `negative` ones are negated.

    Each of its words is a sum of eight lanes, which must fit 32 bits.
    """
    if _has_mask_registers():
        lanes = builder.select(_clear_bits(builder, negative), lanes, builder.sub(_ZERO, lanes))
        lanes = builder.select(_clear_bits(builder, chosen), _ZERO, lanes)
    else:
        lanes = builder.mul(lanes, _signs(builder, chosen, builder.and_(chosen, negative)))
    index = ir.VectorType(ir.IntType(32), LINE)
    parts = (
        builder.shuffle_vector(lanes, lanes, index(list(range(start, start + LINE))))
        for start in range(0, WORD, LINE)
    )
    return builder.sext(functools.reduce(builder.add, parts), ir.VectorType(ir.IntType(WORD), LINE))


def _signs(builder: Any, chosen: Any, negative: Any) -> Any:
    """Lanes of 0, 1 and −1. With its two bits side by side, each is only two shifts away."""
    one, even = chosen.type(1), chosen.type(0x5555555555555555)
    odd = builder.not_(even)
    words = (
        builder.or_(builder.and_(chosen, even), builder.and_(builder.shl(negative, one), odd)),
        builder.or_(builder.and_(builder.lshr(chosen, one), even), builder.and_(negative, odd)),
    )
    halves = (builder.bitcast(word, ir.VectorType(ir.IntType(32), 2)) for word in words)
    places = _VECTOR([2 * (lane % 2) + lane // 32 for lane in range(WORD)])
    shifts = _VECTOR([30 - lane % 32 // 2 * 2 for lane in range(WORD)])
    raised = builder.shl(builder.shuffle_vector(*halves, places), shifts)
    return builder.ashr(raised, _VECTOR([30] * WORD))


def _reduce(builder: Any, vector: Any) -> Any:
    return call_llvm(builder, "vector.reduce.add", vector.type.element, vector)


@instruction(types.int64, _LANES)
def lane_total(builder: Any, lanes: Any) -> Any:
    return _reduce(builder, builder.sext(lanes, _WIDE))


@instruction(types.int64, _LANES)
def small_lane_total(builder: Any, lanes: Any) -> Any:
    """A quicker `lane_total`, for a total that is known to fit 32 bits."""
    return builder.sext(_reduce(builder, lanes), ir.IntType(64))
