"""Adapt an ordinary PyG module to the core's `Model` interface."""

import inspect
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

from labpoison_core import DefenderView, Field, LabpoisonError, Model

MAX_DENSE_ENTRIES = 500_000_000
SIGNATURES = (
    "Define forward(data) or forward(x, edge_index). The second form may also take edge_weight "
    "or edge_attr, which receive the edge weights."
)


class WrappedModule(Model):
    """Runs the module on the whole graph, with dense features and no labels."""

    def __init__(self, module: nn.Module, view: DefenderView) -> None:
        super().__init__()
        if not isinstance(module, nn.Module):
            raise LabpoisonError(f"module() must return a torch Module, not {module!r}.")
        self.module = module.to(view.device).eval()
        parameters = inspect.signature(module.forward).parameters
        required = [
            name
            for name, p in parameters.items()
            if p.default is p.empty and p.kind < p.VAR_POSITIONAL
        ]
        self.takes_data = len(required) == 1 and "edge_index" not in parameters
        self.takes_weights = "edge_weight" in parameters or (
            self.takes_data and bool((view.graph.adjacency.data != 1).any())
        )
        self.takes_attributes = "edge_attr" in required
        if unknown := set(required[2:]) - {"edge_weight", "edge_attr"}:
            raise LabpoisonError(f"The module's forward needs '{min(unknown)}'. {SIGNATURES}")
        expected = (view.graph.num_nodes, view.num_classes)
        try:
            with torch.no_grad():
                output = self._run(Field(view.graph, view.train_nodes, view.device).whole)
        except (TypeError, AttributeError) as error:
            raise LabpoisonError(f"The module failed: {error}. {SIGNATURES}") from error
        if (found := getattr(output, "shape", type(output).__name__)) != expected:
            raise LabpoisonError(f"The module must return logits of shape {expected}, not {found}.")

    def _run(self, whole: Field) -> Tensor:
        x, edge_index, weights = (t.clone() for t in _inputs(whole))  # It may change its inputs.
        extra = {"edge_weight": weights} if self.takes_weights else {}
        if self.takes_data:
            from torch_geometric.data import Data

            return self.module(Data(x=x, edge_index=edge_index, **extra))
        if self.takes_attributes:
            extra["edge_attr"] = weights[:, None]
        return self.module(x, edge_index, **extra)

    def encode(self, field: Field) -> None:
        """Do nothing: the whole forward pass runs in `classify`."""

    def classify(self, hidden: None, field: Field) -> Tensor:
        return self._run(field.whole)[field.nodes]


@lru_cache(maxsize=1)
def _inputs(whole: Field) -> tuple[Tensor, Tensor, Tensor]:
    graph = whole.graph
    if (entries := graph.num_nodes * graph.num_features) > MAX_DENSE_ENTRIES:
        raise LabpoisonError(
            f"A PyG module gets dense features: {entries:,} numbers here, and the limit is "
            f"{MAX_DENSE_ENTRIES:,}. Use fewer features, or subclass labpoison_core.Model."
        )
    targets, sources = graph.adjacency.nonzero()
    return (
        torch.tensor(graph.features.toarray(), device=whole.device, dtype=whole.dtype),
        torch.tensor(np.stack([sources, targets]), device=whole.device, dtype=torch.long),
        torch.tensor(graph.adjacency.data, device=whole.device, dtype=whole.dtype),
    )
