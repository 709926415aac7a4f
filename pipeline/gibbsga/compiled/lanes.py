"""Vectors of 64 int32 values: one lane for each bit of a word.

They are LLVM's portable vectors, so the same kernel becomes AVX-512, AVX2, NEON or scalar code.
LLVM's own vectoriser does not find the masked additions that a packed genome calls for.
Lanes wrap around on overflow; `lane_total` widens first.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from gibbsga.compiled.bits import WORD, instruction

_VECTOR = ir.VectorType(ir.IntType(32), WORD)
_WIDE = ir.VectorType(ir.IntType(64), WORD)
_FLOATS = ir.VectorType(ir.FloatType(), WORD)
_MASK = ir.VectorType(ir.IntType(1), WORD)
_ZERO = ir.Constant(_VECTOR, None)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


register_model(_LanesType)(_LanesModel)
_LANES = _LanesType("Lanes")


def element_pointer(context: Any, builder: Any, array_type: Any, array: Any, at: Any) -> Any:
    """The address of `array.flat[at]`, for a contiguous array."""
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [at])


def _vector_at(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    pointer = element_pointer(context, builder, array_type, array, start)
    vector = ir.VectorType(context.get_data_type(array_type.dtype), WORD)
    return builder.bitcast(pointer, vector.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def load_lanes(_typing: Any, array: Any, start: Any) -> Any:
    """`array.flat[start : start + 64]` of an array of 32-bit values, with no check of bounds."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        vector = builder.load(_vector_at(context, builder, array, *values), align=4)
        return builder.bitcast(vector, _VECTOR)

    return _LANES(array, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def load_byte_lanes(_typing: Any, array: Any, start: Any) -> Any:
    """`load_lanes` for an int8 array."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        narrow = builder.load(_vector_at(context, builder, array, *values), align=1)
        return builder.sext(narrow, _VECTOR)

    return _LANES(array, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def toggle_byte_lanes(_typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    """`array.flat[start : start + 64] ^= lanes`, for an int8 array."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        address = _vector_at(context, builder, array, *values[:2])
        narrow = builder.load(address, align=1)
        builder.store(builder.xor(narrow, builder.trunc(values[2], narrow.type)), address, align=1)

    return types.void(array, types.int64, _LANES), generate


@intrinsic  # type: ignore[untyped-decorator]
def store_lanes(_typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    """The reverse of `load_lanes`, for an int32 array."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        builder.store(values[2], _vector_at(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.int64, _LANES), generate


@intrinsic  # type: ignore[untyped-decorator]
def accumulate_lanes(_typing: Any, totals: Any, start: Any, lanes: Any) -> Any:
    """`totals[start : start + 64] += lanes`, for int64 totals."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        address = _vector_at(context, builder, totals, *values[:2])
        total = builder.add(builder.load(address, align=8), builder.sext(values[2], _WIDE))
        builder.store(total, address, align=8)

    return types.void(totals, types.int64, _LANES), generate


@instruction(_LANES, types.int32)
def repeat_lanes(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_ZERO, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, _ZERO, _ZERO)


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


@instruction(types.int64, _LANES, _LANES)
def less_lanes(builder: Any, left: Any, right: Any) -> Any:
    """A bit for each lane, set where `left < right`."""
    return builder.bitcast(builder.icmp_signed("<", left, right), ir.IntType(WORD))


@instruction(_LANES, _LANES, types.float32, _LANES)
def below_scaled_lanes(builder: Any, lanes: Any, scale: Any, bounds: Any) -> Any:
    """−1 where `lanes < scale * bounds` and 0 elsewhere; `bounds` is loaded from float32."""
    first = builder.insert_element(ir.Constant(_FLOATS, None), scale, ir.IntType(32)(0))
    scales = builder.shuffle_vector(first, first, _ZERO)
    limits = builder.fmul(builder.bitcast(bounds, _FLOATS), scales)
    return builder.sext(builder.fcmp_ordered("<", builder.sitofp(lanes, _FLOATS), limits), _VECTOR)


@instruction(_LANES, _LANES, types.int64)
def keep_lanes(builder: Any, lanes: Any, mask: Any) -> Any:
    """The lanes whose bit is set in `mask`, and zero in the others."""
    return builder.select(builder.bitcast(mask, _MASK), lanes, _ZERO)


@instruction(_LANES, _LANES, types.int64)
def negate_lanes(builder: Any, lanes: Any, mask: Any) -> Any:
    """The lanes with their sign changed where `mask` has a bit set."""
    return builder.select(builder.bitcast(mask, _MASK), builder.sub(_ZERO, lanes), lanes)


@instruction(types.int64, _LANES, _LANES, _LANES)
def scaled_below(builder: Any, lanes: Any, scales: Any, bounds: Any) -> Any:
    """A mask of where `lanes * scales < bounds`, the last two being loaded from float32 arrays."""
    scaled = builder.fmul(builder.sitofp(lanes, _FLOATS), builder.bitcast(scales, _FLOATS))
    below = builder.fcmp_ordered("<", scaled, builder.bitcast(bounds, _FLOATS))
    return builder.bitcast(below, ir.IntType(WORD))


def _reduce(builder: Any, vector: Any) -> Any:
    element = vector.type.element
    signature = ir.FunctionType(element, [vector.type])
    name = f"llvm.vector.reduce.add.v{WORD}i{element.width}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [vector])


@instruction(types.int64, _LANES)
def lane_total(builder: Any, lanes: Any) -> Any:
    return _reduce(builder, builder.sext(lanes, _WIDE))


@instruction(types.int64, _LANES)
def small_lane_total(builder: Any, lanes: Any) -> Any:
    """A quicker `lane_total`, for a total that is known to fit 32 bits."""
    return builder.sext(_reduce(builder, lanes), ir.IntType(64))
