"""Short vectors for Numba, which stay in registers where a row of an array would go to memory.

A vector has as many entries as the tuple `strip`, whose length Numba knows when it compiles. The
arrays must be contiguous, `start` counts their entries in a row, and no bounds are checked.
"""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

CACHE_LINE = 64
_FAST = ("reassoc", "contract")
_INDEX = ir.IntType(32)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, size: int) -> None:
        self.dtype, self.size = dtype, size
        self.scalar = ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType()
        self.in_memory = ir.VectorType(self.scalar, size)
        # LLVM takes a vector of any other length apart at each turn of a loop.
        self.in_llvm = ir.VectorType(self.scalar, 1 << (size - 1).bit_length())
        super().__init__(name=f"Vector({dtype}, {size})")


@register_model(Vector)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, kind.in_llvm)


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any, vector: Vector) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), vector.in_memory.as_pointer())


def _picked(builder: Any, vector: Any, places: Iterable[int], size: int = 0) -> Any:
    """Return the entries at these `places`, followed by zeros if `size` is larger."""
    mask = list(places)
    mask += [vector.type.count] * (size - len(mask))
    return builder.shuffle_vector(vector, vector.type(None), ir.VectorType(_INDEX, len(mask))(mask))


@intrinsic  # type: ignore[untyped-decorator]
def zeros(_: Any, strip: Any, array: Any) -> Any:
    vector = Vector(array.dtype, strip.count)
    return vector(strip, array), lambda *_: vector.in_llvm(None)


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, strip: Any, array: Any, start: Any) -> Any:
    vector = Vector(array.dtype, strip.count)

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        read = builder.load(_address(context, builder, array, given[1], given[2], vector), align=4)
        return _picked(builder, read, range(vector.size), vector.in_llvm.count)

    return vector(strip, array, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, vector: Vector, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> None:
        address = _address(context, builder, array, given[1], given[2], vector)
        builder.store(_picked(builder, given[0], range(vector.size)), address, align=4)

    return types.void(vector, array, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, strip: Any, array: Any, start: Any) -> Any:
    """Ask the CPU to bring into its cache what `load` would read, if that is over one line."""
    vector, pointer = Vector(array.dtype, strip.count), ir.IntType(8).as_pointer()

    def generate(context: Any, builder: Any, _: Any, given: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [pointer, _INDEX, _INDEX, _INDEX])
        fetch = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        first = _address(context, builder, array, given[1], given[2], vector)
        size = vector.size * array.dtype.bitwidth // 8
        for byte in range(0, size if size > CACHE_LINE else 0, CACHE_LINE):
            line = builder.gep(builder.bitcast(first, pointer), [_INDEX(byte)])
            builder.call(fetch, [line, _INDEX(0), _INDEX(3), _INDEX(1)])

    return types.void(strip, array, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_scaled(_: Any, total: Vector, factors: Vector, vector: Vector) -> Any:
    """Return ``total + factors * vector``, where each factor has an equal share of the entries."""
    share = vector.size // factors.size

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        places = (min(place // share, factors.size - 1) for place in range(vector.in_llvm.count))
        spread = _picked(builder, given[1], places)
        return builder.fadd(given[0], builder.fmul(spread, given[2], flags=_FAST), flags=_FAST)

    return total(total, factors, vector), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_dots_to(_: Any, totals: Vector, left: Vector, right: Vector) -> Any:
    """Add to each of `totals` the inner product of its share of `left` and `right`."""
    share, scalar = left.size // totals.size, left.scalar
    padded = Vector(left.dtype, share).in_llvm
    name = f"llvm.vector.reduce.fadd.v{padded.count}f{left.dtype.bitwidth}"

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        kind = ir.FunctionType(scalar, [scalar, padded])
        add_up = builder.module.declare_intrinsic(name, fnty=kind)
        products, sums = builder.fmul(*given[1:], flags=_FAST), totals.in_llvm(None)
        for index in range(totals.size):
            own = _picked(
                builder, products, range(index * share, (index + 1) * share), padded.count
            )
            total = builder.call(add_up, [scalar(-0.0), own], fastmath=_FAST)
            sums = builder.insert_element(sums, total, _INDEX(index))
        return builder.fadd(given[0], sums, flags=_FAST)

    return totals(totals, left, right), generate
