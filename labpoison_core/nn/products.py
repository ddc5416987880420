"""Compiled products with a matrix in CSR form. Each writes into its last argument.

`values` has a column for each head, and each head has an equal share of the dense columns.
"""

from functools import cache
from typing import Any

import numpy as np

from labpoison_core.arrays import Floats, Ints
from labpoison_core.nn.kernels import compiled
from labpoison_core.nn.vectors import add_dots_to, add_scaled, load, prefetch, store, zeros

MAX_STRIP = 64
AHEAD = 12  # The entries between asking for a row and using it.


@cache
def strips_for(width: int, heads: int = 1) -> tuple[tuple[bool, ...], ...]:
    """Return `strip` and `group`: the columns and the heads that are computed at a time."""
    columns = _largest_divisor(width, MAX_STRIP)
    together = _largest_divisor(heads, MAX_STRIP // width) if columns == width else 1
    return (False,) * columns * together, (False,) * together


def _largest_divisor(number: int, limit: int) -> int:
    return max(size for size in range(1, limit + 1) if number % size == 0)


@compiled
def _ahead(columns: Ints, entry: int) -> Any:
    return columns[np.minimum(np.intp(entry) + AHEAD, len(columns) - 1)]


@compiled
def product(
    strip: Any, group: Any, offsets: Ints, columns: Ints, values: Floats, x: Floats, output: Floats
) -> None:
    width, heads = x.shape[1], values.shape[1]
    for start in range(0, width, len(strip)):
        head = start * heads // width
        for row in range(len(offsets) - 1):
            total = zeros(strip, x)
            for entry in range(offsets[row], offsets[row + 1]):
                prefetch(strip, x, _ahead(columns, entry) * width + start)
                own = load(strip, x, columns[entry] * width + start)
                total = add_scaled(total, load(group, values, entry * heads + head), own)
            store(total, output, row * width + start)


@compiled
def add_transposed_product(
    strip: Any, group: Any, offsets: Ints, columns: Ints, values: Floats, x: Floats, output: Floats
) -> None:
    width, heads = x.shape[1], values.shape[1]
    for start in range(0, width, len(strip)):
        head = start * heads // width
        for row in range(len(offsets) - 1):
            own = load(strip, x, row * width + start)
            for entry in range(offsets[row], offsets[row + 1]):
                prefetch(strip, output, _ahead(columns, entry) * width + start)
                place = columns[entry] * width + start
                factors = load(group, values, entry * heads + head)
                store(add_scaled(load(strip, output, place), factors, own), output, place)


@compiled
def add_dots(
    strip: Any, group: Any, offsets: Ints, columns: Ints, x: Floats, y: Floats, output: Floats
) -> None:
    width, heads = x.shape[1], output.shape[1]
    for start in range(0, width, len(strip)):
        head = start * heads // width
        for row in range(len(offsets) - 1):
            own = load(strip, x, row * width + start)
            for entry in range(offsets[row], offsets[row + 1]):
                prefetch(strip, y, _ahead(columns, entry) * width + start)
                place, other = entry * heads + head, load(strip, y, columns[entry] * width + start)
                store(add_dots_to(load(group, output, place), own, other), output, place)
