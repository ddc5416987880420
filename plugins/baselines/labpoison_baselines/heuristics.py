"""Attacks that pick nodes by chance or by degree, without a model."""

from abc import abstractmethod

import numpy as np
from numpy.random import Generator

from labpoison_core import Attack, AttackerView, Flips, flip_by_pairs
from labpoison_core.arrays import Floats


class _Ranked(Attack):
    """Flips the training nodes of highest priority."""

    binary = False

    @abstractmethod
    def priority(self, view: AttackerView, rng: Generator) -> Floats:
        """Return one number for each training node."""

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        rank = -self.priority(view, rng)
        if self.binary:
            return flip_by_pairs(view, flips, lambda pair, k: np.argsort(rank[pair.rows])[:k])
        rows = np.argsort(rank)[:flips]
        shift = rng.integers(1, view.num_classes, len(rows))
        return Flips(view.train_nodes[rows], (view.train_labels[rows] + shift) % view.num_classes)


class Random(_Ranked):
    """Give random nodes a random wrong class."""

    name = "random"

    def priority(self, view: AttackerView, rng: Generator) -> Floats:
        return rng.random(len(view.train_nodes))


class RandomBin(Random):
    """Swap random labels between the two largest classes."""

    name = "random-bin"
    binary = True


class Degree(_Ranked):
    """Give the best-connected nodes a random wrong class."""

    name = "degree"

    def priority(self, view: AttackerView, rng: Generator) -> Floats:
        return view.degree[view.train_nodes] + rng.random(len(view.train_nodes))  # Random ties.


class DegreeBin(Degree):
    """Swap the best-connected nodes' labels between the two largest classes."""

    name = "degree-bin"
    binary = True
