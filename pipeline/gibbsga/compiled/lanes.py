"""Vectors of 64 int32 values: one lane for each bit of a word.

LLVM's own vectoriser does not find the masked additions that a packed genome calls for.
Lanes wrap around on overflow; `lane_total` widens first.
"""

import functools
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.extending import intrinsic

from gibbsga.compiled.bits import WORD, instruction
from gibbsga.compiled.jit import inline
from gibbsga.compiled.lines import LINE, LINE_TYPE, prefetch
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


def _as_word(builder: Any, flags: Any) -> Any:
    """A bit for each lane's flag. Empty assembly hides where the word came from: else LLVM may
    gather it again, one lane at a time, which takes as long as the rest of a Metropolis step."""
    word = ir.IntType(WORD)
    same = ir.FunctionType(word, [word])
    return builder.asm(same, "", "=r,0", [builder.bitcast(flags, word)], side_effect=False)


@intrinsic  # type: ignore[untyped-decorator]
def load_lanes(_typing: Any, array: Any, start: Any) -> Any:
    """`array.flat[start : start + 64]` of an array of 32-bit values, with no check of bounds."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        vector = builder.load(
            vector_at(context, builder, array, values[0], values[1], WORD), align=4
        )
        return builder.bitcast(vector, _VECTOR)

    return _LANES(array, types.int64), generate


@inline
def prefetch_lanes(array: Any, start: int) -> None:
    for line in range(WORD // (2 * LINE)):
        prefetch(array, start + 2 * LINE * line)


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
    return _as_word(builder, builder.icmp_signed("<", left, right))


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
    return _as_word(builder, below)


@intrinsic  # type: ignore[untyped-decorator]
def store_signs(_typing: Any, signs: Any, word: Any, chosen: Any, negative: Any) -> Any:
    """Prepare `signed_sums` for the eight words from `word` on. `signs` has 16 words for them.

    A sign is 0 unless its bit of the line `chosen` is set, and then −1 if that of `negative` is.
    """

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        codes = values[2:] if _has_mask_registers() else _side_by_side(builder, *values[2:])
        start = builder.add(values[1], values[1])
        address = vector_at(context, builder, signs, values[0], start, 2 * LINE)
        order = [word + LINE * code for word in range(LINE) for code in range(2)]
        builder.store(_picked(builder, codes, order), address, align=8)

    return types.void(signs, types.int64, LINE_TYPE, LINE_TYPE), generate


def _side_by_side(builder: Any, chosen: Any, negative: Any) -> Any:
    """Signs as numbers of two bits: a line for the first 32 of each word, and one for the rest."""
    one, even = (chosen.type([value] * LINE) for value in (1, 0x5555555555555555))
    odd, negative = builder.not_(even), builder.and_(chosen, negative)
    lines = (
        builder.or_(builder.and_(chosen, even), builder.and_(builder.shl(negative, one), odd)),
        builder.or_(builder.and_(builder.lshr(chosen, one), even), builder.and_(negative, odd)),
    )
    halves = [builder.bitcast(line, ir.VectorType(ir.IntType(32), 2 * LINE)) for line in lines]
    orders = (
        [2 * word + half + 2 * LINE * line for word in range(LINE) for line in range(2)]
        for half in range(2)
    )
    return [builder.bitcast(_picked(builder, halves, order), chosen.type) for order in orders]


def _picked(builder: Any, pair: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(*pair, ir.VectorType(ir.IntType(32), len(order))(order))


@instruction(LINE_TYPE, _LANES, types.int64, types.int64)
def signed_sums(builder: Any, lanes: Any, first: Any, second: Any) -> Any:
    """A line whose total is that of the lanes times their signs: two words from `store_signs`.

    Each of its words is a sum of eight lanes, which must fit 32 bits.
    """
    if _has_mask_registers():
        lanes = builder.select(_clear_bits(builder, second), lanes, builder.sub(_ZERO, lanes))
        lanes = builder.select(_clear_bits(builder, first), _ZERO, lanes)
    else:
        codes = (
            builder.bitcast(code, ir.VectorType(ir.IntType(32), 2)) for code in (first, second)
        )
        spread = _picked(builder, codes, [lane // 32 * 2 + lane % 2 for lane in range(WORD)])
        raised = builder.shl(spread, _VECTOR([30 - lane % 32 // 2 * 2 for lane in range(WORD)]))
        lanes = builder.mul(lanes, builder.ashr(raised, _VECTOR([30] * WORD)))
    parts = (
        _picked(builder, (lanes, lanes), list(range(start, start + LINE)))
        for start in range(0, WORD, LINE)
    )
    return builder.sext(functools.reduce(builder.add, parts), ir.VectorType(ir.IntType(WORD), LINE))


def _reduce(builder: Any, vector: Any) -> Any:
    return call_llvm(builder, "vector.reduce.add", vector.type.element, vector)


@instruction(types.int64, _LANES)
def lane_total(builder: Any, lanes: Any) -> Any:
    return _reduce(builder, builder.sext(lanes, _WIDE))


@instruction(types.int64, _LANES)
def small_lane_total(builder: Any, lanes: Any) -> Any:
    """A quicker `lane_total`, for a total that is known to fit 32 bits."""
    return builder.sext(_reduce(builder, lanes), ir.IntType(64))
