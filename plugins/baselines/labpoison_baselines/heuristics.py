"""Attacks that select nodes at random or by degree, without a model."""

from abc import abstractmethod

import numpy as np
from numpy.random import Generator

from labpoison_core import Attack, AttackerView, Flips, flip_by_pairs
from labpoison_core.arrays import Floats


class _PriorityAttack(Attack):
    """Flips the training nodes of highest priority."""

    binary = False

    @abstractmethod
    def priority(self, view: AttackerView, rng: Generator) -> Floats:
        """Return the priority of each training node; shape (n_labeled,)."""

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        rank = -self.priority(view, rng)
        if self.binary:
            return flip_by_pairs(view, flips, lambda pair, k: np.argsort(rank[pair.rows])[:k])
        rows = np.argsort(rank)[:flips]
        shift = rng.integers(1, view.num_classes, len(rows))
        return Flips(view.train_nodes[rows], (view.train_labels[rows] + shift) % view.num_classes)


class Random(_PriorityAttack):
    """Flip the labels of random nodes to random wrong classes.

    Nodes and classes are drawn uniformly. The attack uses neither the graph nor the test labels.

    Examples
    --------
    >>> from labpoison_core import poison
    >>> poison("demo:nodes=120,classes=3,features=30", attack=Random(), flips=3).flips
    3
    """

    name = "random"

    def priority(self, view: AttackerView, rng: Generator) -> Floats:
        return rng.random(len(view.train_nodes))


class RandomBin(Random):
    """Swap random labels between the two largest classes.

    If these two classes have fewer labels than the budget, it continues with the next two.

    Examples
    --------
    >>> from labpoison_core import poison
    >>> poison("demo:nodes=120,classes=3,features=30", attack=RandomBin(), flips=3).flips
    3
    """

    name = "random-bin"
    binary = True


class Degree(_PriorityAttack):
    """Flip the labels of the highest-degree nodes to random wrong classes.

    Ties in degree are broken at random.

    Examples
    --------
    >>> from labpoison_core import poison
    >>> poison("demo:nodes=120,classes=3,features=30", attack=Degree(), flips=3).flips
    3
    """

    name = "degree"

    def priority(self, view: AttackerView, rng: Generator) -> Floats:
        tie_break = rng.random(len(view.train_nodes))
        return view.degree[view.train_nodes] + tie_break


class DegreeBin(Degree):
    """Swap the labels of the highest-degree nodes between the two largest classes.

    If these two classes have fewer labels than the budget, it continues with the next two.

    Examples
    --------
    >>> from labpoison_core import poison
    >>> poison("demo:nodes=120,classes=3,features=30", attack=DegreeBin(), flips=3).flips
    3
    """

    name = "degree-bin"
    binary = True
