"""Compiled products with a matrix in CSR form. Each writes into its last argument.

`values` has a column for each head, and each head has an equal share of the dense columns.
"""

from functools import cache
from typing import Any

from labpoison_core.arrays import Floats, Ints
from labpoison_core.nn.kernels import compiled
from labpoison_core.nn.vectors import add_scaled, dot, load, store, zeros

MAX_STRIP = 64


@cache
def strip_for(width: int) -> tuple[bool, ...]:
    """Return the `strip` for heads of this width: the columns that are computed at a time."""
    return (False,) * max(size for size in range(1, MAX_STRIP + 1) if width % size == 0)


@compiled
def product(
    strip: Any, offsets: Ints, columns: Ints, values: Floats, x: Floats, output: Floats
) -> None:
    width = x.shape[1]
    for start in range(0, width, len(strip)):
        head = start * values.shape[1] // width
        for row in range(len(offsets) - 1):
            total = zeros(strip, x)
            for entry in range(offsets[row], offsets[row + 1]):
                own = load(strip, x, columns[entry] * width + start)
                total = add_scaled(total, values[entry, head], own)
            store(total, output, row * width + start)


@compiled
def add_transposed_product(
    strip: Any, offsets: Ints, columns: Ints, values: Floats, x: Floats, output: Floats
) -> None:
    width = x.shape[1]
    for start in range(0, width, len(strip)):
        head = start * values.shape[1] // width
        for row in range(len(offsets) - 1):
            own = load(strip, x, row * width + start)
            for entry in range(offsets[row], offsets[row + 1]):
                place = columns[entry] * width + start
                store(
                    add_scaled(load(strip, output, place), values[entry, head], own), output, place
                )


@compiled
def add_dots(
    strip: Any, offsets: Ints, columns: Ints, left: Floats, right: Floats, output: Floats
) -> None:
    width = left.shape[1]
    for start in range(0, width, len(strip)):
        head = start * output.shape[1] // width
        for row in range(len(offsets) - 1):
            own = load(strip, left, row * width + start)
            for entry in range(offsets[row], offsets[row + 1]):
                output[entry, head] += dot(own, load(strip, right, columns[entry] * width + start))
