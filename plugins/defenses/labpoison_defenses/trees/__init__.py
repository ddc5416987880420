"""Gradient-boosted trees on each node's features and those of its neighbourhood."""

from __future__ import annotations

from typing import TYPE_CHECKING

from labpoison_core import Count, DefenderView, Defense, Positive, Predictor, tuned
from labpoison_defenses.trees.defaults import FEW_CLASSES, LEAVES, RATE, ROUNDS, is_tabular

if TYPE_CHECKING:
    from numpy.random import Generator

    from labpoison_core import Graph


class BoostedTrees(Defense):
    """Gradient-boosted trees on neighbourhood aggregates; they need no homophily.

    A node is described by its features, their means over its 1- and 2-hop neighbours, and log
    degrees. More than 100 features are first reduced to 32 by an SVD. It suits tabular features
    and few classes: each class has trees of its own. The probabilities are weighted to suit the
    metric before a class is chosen.

    Attributes
    ----------
    rounds
        The number of boosting rounds.
    leaves
        The most leaves in a tree.
    learning_rate
        The share of each tree's correction that is applied.
    """

    name = "boosted-trees"
    rounds: Count = ROUNDS
    leaves: Count = tuned(LEAVES, among=(4, 12, 31))
    learning_rate: Positive = tuned(RATE, among=(0.05, 0.12))

    @staticmethod
    def suits(graph: Graph, num_classes: int) -> bool:
        """Return whether there are few features and few classes, as suits trees."""
        return is_tabular(graph) and num_classes <= FEW_CLASSES

    def fit(self, view: DefenderView, rng: Generator) -> Predictor:
        """Fit scikit-learn's histogram gradient boosting to the training labels."""
        from labpoison_defenses.trees.model import fit_trees

        own, seed = self.untuned(), int(rng.integers(2**32))
        return fit_trees(view, seed, own.rounds, own.leaves, own.learning_rate)
