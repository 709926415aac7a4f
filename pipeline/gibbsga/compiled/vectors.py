"""LLVM's portable vectors as Numba types, so one kernel becomes AVX-512, AVX2, NEON or scalars."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model


class _Vector(types.Type):  # type: ignore[misc]
    pass


_LAYOUTS: dict[str, ir.VectorType] = {}


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LAYOUTS[numba_type.name])


register_model(_Vector)(_VectorModel)


def vector_type(name: str, layout: ir.VectorType) -> Any:
    _LAYOUTS[name] = layout
    return _Vector(name)


def vector_at(context: Any, builder: Any, array_type: Any, array: Any, at: Any, count: int) -> Any:
    """The address of `array.flat[at : at + count]`, for a contiguous array."""
    pointer = builder.gep(context.make_array(array_type)(context, builder, array).data, [at])
    vector = ir.VectorType(context.get_data_type(array_type.dtype), count)
    return builder.bitcast(pointer, vector.as_pointer())


def repeated(builder: Any, value: Any, count: int) -> Any:
    index = ir.IntType(32)
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, count)(None))


def call_llvm(builder: Any, name: str, result: Any, vector: Any) -> Any:
    """One of LLVM's own functions of a vector of integers."""
    name = f"llvm.{name}.v{vector.type.count}i{vector.type.element.width}"
    signature = ir.FunctionType(result, [vector.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [vector])
