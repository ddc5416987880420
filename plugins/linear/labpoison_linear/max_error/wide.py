"""The surrogate in feature space, whose cost is linear in the number of labels."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from labpoison_core import AttackerView
from labpoison_linear.max_error.aim import sample_tests
from labpoison_linear.max_error.surrogate import DRAWS, INTERCEPT, USUAL_LABELS, SurrogateAccuracy
from labpoison_linear.reduction import propagated

RANK = 256
TEST_NODES = 50_000


def blended_features(view: AttackerView, rng: Generator) -> Tensor:
    """Concatenate SGC features, random GCN features (instead of the NTK) and a constant."""
    once = propagated(view.graph, 1, RANK)
    hidden = np.maximum(once @ rng.standard_normal((once.shape[1], RANK), np.float32), 0)
    parts = [propagated(view.graph, 2, RANK), view.graph.propagation.astype(np.float32) @ hidden]
    scaled = [x / np.sqrt(max(2 * x[view.train_nodes].var(0).sum(), 1e-30)) for x in parts]
    constant = np.full((len(once), 1), INTERCEPT**0.5, np.float32)
    return torch.from_numpy(np.hstack([*scaled, constant])).float()


class FeatureSpaceAccuracy(SurrogateAccuracy):
    """One fit with every label at half weight, since halves of many labels differ little."""

    def __init__(
        self, view: AttackerView, ridge: float, temperature: float, rng: Generator
    ) -> None:
        features = blended_features(view, rng)
        self.labeled = features[view.train_nodes]
        gram = self.labeled.double().T @ self.labeled.double()
        strength = 2 * ridge * max(1, len(self.labeled) / USUAL_LABELS)  # Like weight decay.
        inverse = torch.linalg.inv(gram + strength * torch.eye(len(gram))).float()
        tests, stands_for = sample_tests(view, min(len(view.test_nodes), TEST_NODES), rng)
        super().__init__(view, stands_for)
        self.weights = features[view.test_nodes[tests]] @ inverse / temperature
        self.truth = torch.from_numpy(view.test_labels[tests])

    def __call__(self, soft: Tensor, draws: slice = slice(None)) -> Tensor:
        candidates, labeled, classes = soft.shape
        sums = soft.mT.reshape(-1, labeled) @ self.labeled
        return self.aim((sums @ self.weights.T).view(1, candidates, classes, -1), self.truth[None])

    def of_soft(self, soft: Tensor, draws: int = DRAWS) -> Tensor:
        return self(soft)
