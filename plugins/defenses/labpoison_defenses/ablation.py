"""A GCN under random ablation of nodes and edges."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labpoison_core import DefenderView, Field
from labpoison_core.arrays import Ints
from labpoison_core.methods import seeded
from labpoison_core.nn import Dropout, GCNModel, Propagation, TrainedModel, field_of
from labpoison_defenses.weighted import Weighted

SKIP_DROPOUT = 0.9


class AblationModel(GCNModel):
    """A GCN that trains on randomly ablated inputs.

    In evaluation mode it returns the logits of the expected input, which early stopping uses.
    The final predictions come from `MajorityVote`.
    """

    shares_encoding = True

    def __init__(
        self,
        view: DefenderView,
        *,
        hidden: int,
        dropout: float,
        ablation: float,
        deletion: float,
        skip: bool,
    ) -> None:
        features = view.graph.num_features
        super().__init__(features, hidden, view.num_classes, dropout)
        self.ablation, self.deletion, self.skip = ablation, deletion, skip
        self.token = nn.Parameter(torch.zeros(features))
        self.skip_dropout = Dropout(SKIP_DROPOUT)

    def encode(self, field: Field) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        """Project the features and the ablation token, so that all passes share the projection."""
        return field.wider.wider.features @ self.first.weight, self.token @ self.first.weight

    def classify(self, hidden: tuple[Tensor, Tensor], field: Field) -> Tensor:  # type: ignore[override]
        if self.training:
            return self.random_pass(hidden, field)
        layers = field.wider.propagation, field.propagation
        return self._pass(hidden[0], hidden[0].lerp(hidden[1], self.ablation), *layers)

    def random_pass(self, hidden: tuple[Tensor, Tensor], field: Field) -> Tensor:
        intact, token = hidden
        ablated = torch.rand(len(intact), 1, device=field.device) < self.ablation
        layers = _delete_edges(field, self.deletion)
        return self._pass(intact, intact.lerp(token, ablated.to(intact)), *layers)

    def _pass(self, intact: Tensor, x: Tensor, first: Propagation, second: Propagation) -> Tensor:
        logits = self.second(self.dropout((first @ x + self.first.bias).relu_()), second)
        if self.skip:
            without_edges = self.skip_dropout((intact[: len(logits)] + self.first.bias).relu_())
            logits = logits + functional.linear(
                without_edges, self.second.weight.T, self.second.bias
            )
        return logits


@dataclass(frozen=True)
class MajorityVote:
    """Predicts the most frequent class in `votes` random passes, drawn from `seed`."""

    trained: TrainedModel
    seed: int
    votes: int

    def predict(self, nodes: Ints) -> Ints:
        model, view = cast("AblationModel", self.trained.model), self.trained.view
        field = field_of(view.graph, nodes, view.device)
        with seeded(np.random.default_rng(self.seed), view.device), torch.no_grad():
            hidden = model.encode(field)
            passes = [model.random_pass(hidden, field).argmax(1) for _ in range(self.votes)]
        return torch.stack(passes).cpu().mode(0).values.numpy()


def _delete_edges(field: Field, deletion: float) -> tuple[Propagation, Propagation]:
    """Delete directed edges, renormalise, and return the two layers' blocks of the result."""
    if not deletion:
        return field.wider.propagation, field.propagation
    edges, _ = field.whole.edges
    kept = torch.rand(len(edges.rows), device=field.device) >= deletion
    weights = (kept | (edges.rows == edges.columns)).to(field.dtype)
    scale = edges.row_sums(weights).rsqrt()

    def layer(rows: Field) -> Weighted:
        pattern, positions = rows.edges
        scales = scale[rows.nodes], scale[rows.wider.nodes]
        return Weighted.scaled(pattern, weights[positions], *scales)

    return layer(field.wider), layer(field)
