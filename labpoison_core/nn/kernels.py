"""The small operations of a traced step, compiled by Numba. Each writes into its last argument."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from numba import njit

from labpoison_core.arrays import Floats, Ints


def compiled[R](function: Callable[..., R]) -> Callable[..., R]:
    """Compile `function` when it is first called, and keep the result on disk if possible."""
    jitted = njit(function, error_model="numpy", fastmath={"reassoc", "contract"})
    with suppress(RuntimeError):  # No folder can be written to.
        jitted.enable_caching()
    return jitted


@compiled
def add_bias(x: Floats, bias: Floats, output: Floats) -> None:
    for row in range(x.shape[0]):
        for column in range(x.shape[1]):
            output[row, column] = x[row, column] + bias[column]


@compiled
def sum_rows(x: Floats, output: Floats) -> None:
    output[:] = 0
    for row in range(x.shape[0]):
        for column in range(x.shape[1]):
            output[column] += x[row, column]


@compiled
def where_positive(condition: Floats, x: Floats, output: Floats) -> None:
    """Copy `x` except where `condition` is at most 0, so that NaN spreads. All are flat."""
    for index in range(len(x)):
        output[index] = np.float32(0) if condition[index] <= 0 else x[index]


@compiled
def drop(x: Floats, draws: Ints, threshold: int, scale: float, output: Floats) -> None:
    """Scale `x` where `draws` reach the `threshold`, and else give 0. All are flat."""
    factor, least = np.float32(scale), np.uint16(threshold)
    for index in range(len(x)):
        output[index] = x[index] * (factor if draws[index] >= least else np.float32(0))


@compiled
def cross_entropy_gradient(
    logits: Floats, rows: Ints, targets: Floats, scale: float, output: Floats
) -> None:
    """Write the gradient of ``-scale * sum(targets * log_softmax(logits))`` at these `rows`."""
    classes = logits.shape[1]
    for row in rows:
        highest, total, weight = logits[row, 0], np.float32(0), np.float32(0)
        for column in range(classes):
            highest = max(highest, logits[row, column])
            weight += targets[row, column]
        for column in range(classes):
            output[row, column] = math.exp(logits[row, column] - highest)
            total += output[row, column]
        for column in range(classes):
            output[row, column] = scale * (
                weight / total * output[row, column] - targets[row, column]
            )
