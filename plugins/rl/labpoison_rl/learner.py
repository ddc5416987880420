"""Train a graph classifier an epoch at a time."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import cast

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from labpoison_core import DivergedError
from labpoison_core.arrays import Ints
from labpoison_core.methods import seeded
from labpoison_core.nn import Adam
from labpoison_rl.contracts import GraphAttackerView, GraphDefenderView, GraphDefense
from labpoison_rl.data import GraphSet
from labpoison_rl.networks import Batch
from labpoison_rl.sample import Sample


class Learner:
    """A network and its optimiser. ``build(features, classes)`` returns the untrained network."""

    def __init__(
        self,
        build: Callable[[int, int], nn.Module],
        view: GraphDefenderView,
        rng: Generator,
        *,
        name: str,
        learning_rate: float,
        batch_size: int,
    ) -> None:
        self.name, self.batch_size, self.device = name, batch_size, view.device
        with seeded(rng):
            features = view.train.graphs[0].inputs.shape[1]
            self.network = build(features, view.train.num_classes).to(view.device)
        self.optimizer = Adam(self.network.parameters(), learning_rate)

    @property
    def state(self) -> list[Tensor]:
        """Every tensor that training changes."""
        adam = self.optimizer
        return [*adam.parameters, *self.network.buffers(), *adam.means, *adam.squares, adam.steps]

    @torch.enable_grad()
    def epoch(self, train: GraphSet, rng: Generator) -> None:
        self._set_training(True)
        order, size = rng.permutation(len(train)), self.batch_size
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            batch = Batch([train.graphs[row] for row in rows.tolist()], self.device)
            logits = self.network.forward(batch)
            labels = torch.from_numpy(train.labels[rows]).to(self.device)
            self.optimizer.minimize(functional.cross_entropy(logits, labels))

    @torch.no_grad()
    def logits(self, batch: Batch) -> Tensor:
        self._set_training(False)
        logits: Tensor = self.network(batch).cpu()
        if not logits.isfinite().all():
            raise DivergedError(f"{self.name} diverged: its outputs are not finite.")
        return logits

    def _set_training(self, training: bool) -> None:
        if self.network.training != training:
            self.network.train(training)

    def predict(self, graphs: Sequence[Sample]) -> Ints:
        size = 8 * self.batch_size
        batches = (Batch(graphs[at : at + size], self.device) for at in range(0, len(graphs), size))
        return np.concatenate([self.logits(batch).argmax(1).numpy() for batch in batches])


class WarmStart:
    """The attacker's copy of the victim: trained once, then for one more epoch after each edit.

    The victim's ``fit`` must return a `Learner`.
    """

    def __init__(self, victim: GraphDefense, view: GraphAttackerView, rng: Generator) -> None:
        self.clean = cast(
            "Learner", victim.fit_copy(GraphDefenderView(view.train, view.device), rng)
        )
        self.current = deepcopy(self.clean)
        # Graphs with the same compressed form are classified only once.
        distinct = {graph.quotient.key: graph for graph in view.reward.graphs}
        row_of = {key: row for row, key in enumerate(distinct)}
        self.rows = [row_of[graph.quotient.key] for graph in view.reward.graphs]
        self.batch, self.labels = Batch(list(distinct.values()), view.device), view.reward.labels
        self.clean_accuracy = self._accuracy()

    def reset(self) -> float:
        with torch.no_grad():
            for tensor, clean in zip(self.current.state, self.clean.state, strict=True):
                tensor.copy_(clean)
        return self.clean_accuracy

    def retrain(self, train: GraphSet, rng: Generator) -> float:
        self.current.epoch(train, rng)
        return self._accuracy()

    def _accuracy(self) -> float:
        classes = self.current.logits(self.batch).argmax(1).numpy()
        return float((classes[self.rows] == self.labels).mean())
