"""A GCN under random ablation of nodes and edges."""

from dataclasses import dataclass
from functools import lru_cache
from typing import cast

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from labpoison_core import DefenderView, Field
from labpoison_core.arrays import Ints
from labpoison_core.methods import seeded
from labpoison_core.nn import Dropout, GCNModel, Propagation, TrainedModel, field_of
from labpoison_defenses.pattern import Pattern, Weighted
from labpoison_defenses.robust import AblationGCN

SKIP_DROPOUT = 0.9


class AblationModel(GCNModel):
    """Trains on random passes. Out of training it gives the average input's logits, which is
    what early stopping sees; `Majority` votes.
    """

    shares_encoding = True

    def __init__(self, settings: AblationGCN, view: DefenderView) -> None:
        features = view.graph.num_features
        super().__init__(features, settings.hidden, view.num_classes, settings.dropout)
        self.settings = settings
        self.token = nn.Parameter(torch.zeros(features))
        self.skip_dropout = Dropout(SKIP_DROPOUT)

    def encode(self, field: Field) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        """Project the features and the token: ablating rows before or after is the same."""
        return field.wider.wider.features @ self.first.weight, self.token @ self.first.weight

    def classify(self, hidden: tuple[Tensor, Tensor], field: Field) -> Tensor:  # type: ignore[override]
        if self.training:
            return self.random_pass(hidden, field)
        layers = field.wider.propagation, field.propagation
        return self._pass(hidden[0], hidden[0].lerp(hidden[1], self.settings.ablation), *layers)

    def random_pass(self, hidden: tuple[Tensor, Tensor], field: Field) -> Tensor:
        intact, token = hidden
        ablated = torch.rand(len(intact), 1, device=field.device) < self.settings.ablation
        layers = _thinned(field, self.settings.deletion)
        return self._pass(intact, intact.lerp(token, ablated.to(intact)), *layers)

    def _pass(self, intact: Tensor, x: Tensor, first: Propagation, second: Propagation) -> Tensor:
        logits = self.second(self.dropout((first @ x + self.first.bias).relu_()), second)
        if self.settings.skip:
            alone = self.skip_dropout((intact[: len(logits)] + self.first.bias).relu_())
            logits = logits + functional.linear(alone, self.second.weight.T, self.second.bias)
        return logits


@dataclass(frozen=True)
class Majority:
    """Predicts by a vote of random passes, drawn from `seed`."""

    trained: TrainedModel
    seed: int

    def predict(self, nodes: Ints) -> Ints:
        model, view = cast("AblationModel", self.trained.model), self.trained.view
        field = field_of(view.graph, nodes, view.device)
        with seeded(np.random.default_rng(self.seed), view.device), torch.no_grad():
            hidden = model.encode(field)
            passes = [
                model.random_pass(hidden, field).argmax(1) for _ in range(model.settings.votes)
            ]
        return torch.stack(passes).cpu().mode(0).values.numpy()


def _thinned(field: Field, deletion: float) -> tuple[Propagation, Propagation]:
    """Delete directed edges, renormalise, and return the two layers' blocks of the result."""
    if not deletion:
        return field.wider.propagation, field.propagation
    edges, _ = _block(field.whole)
    kept = torch.rand(len(edges.rows), device=field.device) >= deletion
    weights = (kept | (edges.rows == edges.columns)).to(field.dtype)
    scale = edges.row_sums(weights).rsqrt()

    def layer(ring: Field) -> Weighted:
        pattern, places = _block(ring)
        return Weighted(pattern, weights[places], scale[ring.nodes], scale[ring.wider.nodes])

    return layer(field.wider), layer(field)


@lru_cache(maxsize=32)
def _block(field: Field) -> tuple[Pattern, Tensor]:
    """Return the field's edges and self-loops, and their places among those of the graph."""
    s = field.graph.propagation
    numbered = sparse.csr_array((np.arange(1, s.nnz + 1), s.indices, s.indptr), s.shape)
    block = numbered[field.nodes][:, field.wider.nodes]
    return Pattern(block, field.device), torch.tensor(block.data - 1, device=field.device)
