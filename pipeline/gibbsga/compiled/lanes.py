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
_MASK = ir.VectorType(ir.IntType(1), WORD)
_ZERO = ir.Constant(_VECTOR, None)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


register_model(_LanesType)(_LanesModel)
_LANES = _LanesType("Lanes")


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _VECTOR.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def load_lanes(_typing: Any, array: Any, start: Any) -> Any:
    """`array.flat[start : start + 64]` of a contiguous int32 array, with no check of bounds."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return _LANES(array, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def store_lanes(_typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    """The reverse of `load_lanes`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(array, types.int64, _LANES), generate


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


@instruction(_LANES, _LANES, types.int64)
def keep_lanes(builder: Any, lanes: Any, mask: Any) -> Any:
    """The lanes whose bit is set in `mask`, and zero in the others."""
    return builder.select(builder.bitcast(mask, _MASK), lanes, _ZERO)


@instruction(_LANES, _LANES, types.int64)
def negate_lanes(builder: Any, lanes: Any, mask: Any) -> Any:
    """The lanes with their sign changed where `mask` has a bit set."""
    return builder.select(builder.bitcast(mask, _MASK), builder.sub(_ZERO, lanes), lanes)


def _reduce(builder: Any, vector: Any) -> Any:
    element = vector.type.element
    signature = ir.FunctionType(element, [vector.type])
    name = f"llvm.vector.reduce.add.v{WORD}i{element.width}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [vector])


@instruction(types.int64, _LANES)
def lane_total(builder: Any, lanes: Any) -> Any:
    return _reduce(builder, builder.sext(lanes, ir.VectorType(ir.IntType(64), WORD)))


@instruction(types.int64, _LANES)
def small_lane_total(builder: Any, lanes: Any) -> Any:
    """A quicker `lane_total`, for a total that is known to fit 32 bits."""
    return builder.sext(_reduce(builder, lanes), ir.IntType(64))
