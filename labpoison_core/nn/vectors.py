"""Short vectors for Numba, which stay in registers where a row of an array would go to memory.

A vector has as many entries as the tuple `strip`, whose length Numba knows when it compiles. The
arrays must be contiguous, `start` counts their entries in a row, and no bounds are checked.
"""

from collections.abc import Iterable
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


def _picked(builder: Any, vector: Any, places: Iterable[int]) -> Any:
    mask = list(places)
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(mask))(mask))


@intrinsic  # type: ignore[untyped-decorator]
def add_scaled(_: Any, total: Vector, factors: Vector, vector: Vector) -> Any:
    """Return ``total + factors * vector``, where each factor has an equal share of the entries."""
    share = vector.size // factors.size

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        spread = _picked(builder, given[1], (place // share for place in range(vector.size)))
        return builder.fadd(given[0], builder.fmul(spread, given[2], flags=_FAST), flags=_FAST)

    return total(total, factors, vector), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_dots_to(_: Any, totals: Vector, left: Vector, right: Vector) -> Any:
    """Add to each of `totals` the inner product of its share of `left` and `right`."""
    share, scalar = left.size // totals.size, left.in_llvm.element
    name = f"llvm.vector.reduce.fadd.v{share}f{left.dtype.bitwidth}"

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        kind = ir.FunctionType(scalar, [scalar, ir.VectorType(scalar, share)])
        add_up = builder.module.declare_intrinsic(name, fnty=kind)
        products, sums = builder.fmul(*given[1:], flags=_FAST), totals.in_llvm(None)
        for index in range(totals.size):
            own = _picked(builder, products, range(index * share, (index + 1) * share))
            total = builder.call(add_up, [scalar(-0.0), own], fastmath=_FAST)
            sums = builder.insert_element(sums, total, _INDEX(index))
        return builder.fadd(given[0], sums, flags=_FAST)

    return totals(totals, left, right), generate
