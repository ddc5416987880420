"""The noise models of the label-noise literature, with an exact number of flips."""

import numpy as np
from numpy.random import Generator

from labpoison_core import Attack, AttackerView, Flips
from labpoison_core.arrays import Ints


class UniformNoise(Attack):
    """Flip the same fraction of every class to random wrong classes.

    This is symmetric label noise, with an exact number of flips.

    Examples
    --------
    >>> from labpoison_core import poison
    >>> poison("demo:nodes=120,classes=3,features=30", attack=UniformNoise(), flips=3).flips
    3
    """

    name = "uniform-noise"

    def shifts(self, classes: int, count: int, rng: Generator) -> Ints:
        """Return the offsets to add to `count` labels, each from 1 to ``classes - 1``."""
        return rng.integers(1, classes, count)

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        from labpoison_core.contracts import draw_stratified

        rows = draw_stratified(view.train_labels, flips, rng)
        labels = view.train_labels[rows] + self.shifts(view.num_classes, flips, rng)
        return Flips(view.train_nodes[rows], labels % view.num_classes)


class PairNoise(UniformNoise):
    """Flip the same fraction of every class to the next class.

    Class c becomes c + 1, and the last class becomes class 0.

    Examples
    --------
    >>> from labpoison_core import poison
    >>> poison("demo:nodes=120,classes=3,features=30", attack=PairNoise(), flips=3).flips
    3
    """

    name = "pair-noise"

    def shifts(self, classes: int, count: int, rng: Generator) -> Ints:
        return np.ones(count, np.intp)
