"""Train a graph classifier an epoch at a time."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from labpoison_core import Adam, DivergedError, Ints, seeded
from labpoison_rl.contracts import GraphAttackerView, GraphDefenderView
from labpoison_rl.data import GraphSet
from labpoison_rl.networks import Batch
from labpoison_rl.sample import Sample
from labpoison_rl.victims import GraphNetwork


class Learner:
    """A network with its optimiser."""

    def __init__(self, settings: GraphNetwork, view: GraphDefenderView, rng: Generator) -> None:
        self.settings, self.device = settings, view.device
        with seeded(rng):
            features = view.train.graphs[0].inputs.shape[1]
            self.network = settings.build(features, view.train.num_classes).to(view.device)
        self.optimizer = Adam(self.network.parameters(), settings.learning_rate)

    @torch.enable_grad()
    def epoch(self, train: GraphSet, rng: Generator) -> None:
        order, size = rng.permutation(len(train)), self.settings.batch_size
        for start in range(0, len(order), size):
            part = train.take(order[start : start + size])
            logits = self.network(Batch(part.graphs, self.device))
            labels = torch.from_numpy(part.labels).to(self.device)
            self.optimizer.minimize(functional.cross_entropy(logits, labels))

    @torch.no_grad()
    def logits(self, batch: Batch) -> Tensor:
        logits: Tensor = self.network(batch).cpu()
        if not logits.isfinite().all():
            raise DivergedError(f"{self.settings.name} diverged: its outputs are not finite.")
        return logits

    def predict(self, graphs: Sequence[Sample]) -> Ints:
        size = 8 * self.settings.batch_size
        batches = (Batch(graphs[at : at + size], self.device) for at in range(0, len(graphs), size))
        return np.concatenate([self.logits(batch).argmax(1).numpy() for batch in batches])


class WarmStart:
    """The attacker's own copy of the victim: trained once, then an epoch more for each edit."""

    def __init__(self, victim: GraphNetwork, view: GraphAttackerView, rng: Generator) -> None:
        self.clean = self.current = victim.fit(GraphDefenderView(view.train, view.device), rng)
        self.batch, self.labels = Batch(view.reward.graphs, view.device), view.reward.labels

    def reset(self) -> float:
        self.current = deepcopy(self.clean)
        return self._accuracy()

    def retrain(self, train: GraphSet, rng: Generator) -> float:
        self.current.epoch(train, rng)
        return self._accuracy()

    def _accuracy(self) -> float:
        return float((self.current.logits(self.batch).argmax(1).numpy() == self.labels).mean())
