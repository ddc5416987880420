"""Short vectors for Numba, which stay in registers where a row of an array would go to memory.

A vector has as many entries as the tuple `strip`, whose length Numba knows when it compiles. The
arrays must be contiguous, `start` counts their entries in a row, and no bounds are checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

_FAST = ("reassoc", "contract")
_INDEX = ir.IntType(32)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, size: int) -> None:
        self.dtype, self.size = dtype, size
        self.in_llvm = ir.VectorType(
            ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType(), size
        )
        super().__init__(name=f"Vector({dtype}, {size})")


@register_model(Vector)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, kind.in_llvm)


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any, vector: Vector) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), vector.in_llvm.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def zeros(_: Any, strip: Any, array: Any) -> Any:
    vector = Vector(array.dtype, strip.count)
    return vector(strip, array), lambda *_: vector.in_llvm(None)


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, strip: Any, array: Any, start: Any) -> Any:
    vector = Vector(array.dtype, strip.count)

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return builder.load(_address(context, builder, array, given[1], given[2], vector), align=4)

    return vector(strip, array, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, vector: Vector, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> None:
        address = _address(context, builder, array, given[1], given[2], vector)
        builder.store(given[0], address, align=4)

    return types.void(vector, array, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_scaled(_: Any, total: Vector, factor: Any, vector: Vector) -> Any:
    """Return ``total + factor * vector``."""

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        first = builder.insert_element(total.in_llvm(None), given[1], _INDEX(0))
        spread = builder.shuffle_vector(first, first, ir.VectorType(_INDEX, total.size)(None))
        return builder.fadd(given[0], builder.fmul(spread, given[2], flags=_FAST), flags=_FAST)

    return total(total, total.dtype, vector), generate


@intrinsic  # type: ignore[untyped-decorator]
def dot(_: Any, left: Vector, right: Vector) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        scalar, name = left.in_llvm.element, f"v{left.size}f{left.dtype.bitwidth}"
        kind = ir.FunctionType(scalar, [scalar, left.in_llvm])
        total = builder.module.declare_intrinsic(f"llvm.vector.reduce.fadd.{name}", fnty=kind)
        products = builder.fmul(*given, flags=_FAST)
        return builder.call(total, [scalar(-0.0), products], fastmath=_FAST)

    return left.dtype(left, right), generate
