"""The eight graph families of MiniGC."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from labpoison_core.arrays import Ints
from labpoison_rl.sample import Sample, encode


def _path(nodes: Ints) -> Ints:
    return np.column_stack([nodes[:-1], nodes[1:]])


def _ring(nodes: Ints) -> Ints:
    return np.column_stack([nodes, np.roll(nodes, 1)])


def _spokes(size: int) -> Ints:
    return np.column_stack([np.zeros(size - 1, int), np.arange(1, size)])


def cycle(size: int, rng: Generator) -> Sample:
    return Sample.of(size, _ring(np.arange(size)))


def star(size: int, rng: Generator) -> Sample:
    return Sample.of(size, _spokes(size))


def wheel(size: int, rng: Generator) -> Sample:
    return Sample.of(size, np.r_[_spokes(size), _ring(np.arange(1, size))])


def lollipop(size: int, rng: Generator) -> Sample:
    clique = size - int(rng.integers(2, size // 2))
    return Sample(size, encode(_path(np.arange(clique - 1, size))), clique)


def hypercube(size: int, rng: Generator) -> Sample:
    dimension = size.bit_length() - 1
    nodes, bits = np.indices((2**dimension, dimension))
    return Sample.of(2**dimension, np.stack([nodes, nodes ^ 1 << bits], axis=-1))


def grid(size: int, rng: Generator) -> Sample:
    rows = int(rng.integers(2, size // 2))
    nodes = np.arange(size // rows * rows).reshape(rows, -1)
    return Sample.of(nodes.size, np.concatenate([_path(line) for line in (*nodes, *nodes.T)]))


def clique(size: int, rng: Generator) -> Sample:
    return Sample(size, clique=size)


def circular_ladder(size: int, rng: Generator) -> Sample:
    rails = np.arange(size // 2 * 2).reshape(2, -1)
    return Sample.of(rails.size, np.r_[_ring(rails[0]), _ring(rails[1]), rails.T])


FAMILIES: list[Callable[[int, Generator], Sample]] = [
    cycle, star, wheel, lollipop, hypercube, grid, clique, circular_ladder,
]  # fmt: skip
