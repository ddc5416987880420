"""The noise models of the label-noise literature, with an exact number of flips."""

import numpy as np
from numpy.random import Generator

from labpoison_core import Attack, AttackerView, Flips
from labpoison_core.arrays import Ints


class UniformNoise(Attack):
    """Give the same share of every class a random wrong class."""

    name = "uniform-noise"

    def shifts(self, classes: int, count: int, rng: Generator) -> Ints:
        return rng.integers(1, classes, count)

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        from labpoison_core.contracts import draw_stratified

        rows = draw_stratified(view.train_labels, flips, rng)
        labels = view.train_labels[rows] + self.shifts(view.num_classes, flips, rng)
        return Flips(view.train_nodes[rows], labels % view.num_classes)


class PairNoise(UniformNoise):
    """Give the same share of every class the next class."""

    name = "pair-noise"

    def shifts(self, classes: int, count: int, rng: Generator) -> Ints:
        return np.ones(count, np.intp)
