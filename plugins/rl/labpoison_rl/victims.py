"""The settings of the graph classifiers."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING

from numpy.random import Generator

from labpoison_core import Count, Positive
from labpoison_rl.contracts import GraphDefenderView, GraphDefense

if TYPE_CHECKING:
    from torch import nn

    from labpoison_rl.learner import Learner


class GraphNetwork(GraphDefense):
    """Base class of the networks trained with Adam on shuffled batches of graphs.

    The reinforcement learning attacks need such a victim, because they continue its training.

    Attributes
    ----------
    hidden : int
        Width of the hidden layers.
    learning_rate : float
        Adam's learning rate.
    batch_size : int
        Number of graphs per batch.
    epochs : int
        Number of passes over the training set.
    """

    hidden: Count = 256
    learning_rate: Positive = 1e-3
    batch_size: Count = 32
    epochs: Count = 70

    @abstractmethod
    def build(self, features: int, classes: int) -> nn.Module:
        """Return an untrained module from a `Batch` to logits."""

    def fit(self, view: GraphDefenderView, rng: Generator) -> Learner:
        from labpoison_rl.learner import Learner

        learner = Learner(
            self.build,
            view,
            rng,
            name=self.name,
            learning_rate=self.learning_rate,
            batch_size=self.batch_size,
        )
        for _ in range(self.epochs):
            learner.epoch(view.train, rng)
        return learner


class GraphGCN(GraphNetwork):
    """Two graph convolutions, mean pooling and a linear layer (Dineen et al. 2021).

    See `GraphNetwork` for the settings.
    """

    name = "graph-gcn"

    def build(self, features: int, classes: int) -> nn.Module:
        from labpoison_rl.networks import gcn

        return gcn(features, self.hidden, classes)


class GIN(GraphNetwork):
    """Two layers of the graph isomorphism network, with mean pooling (Xu et al. 2019).

    See `GraphNetwork` for the settings.
    """

    name = "gin"
    hidden: Count = 64

    def build(self, features: int, classes: int) -> nn.Module:
        from labpoison_rl.networks import gin

        return gin(features, self.hidden, classes)
