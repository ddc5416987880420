"""The victims as one writes them in plain PyG. The tests compare ours with these, too."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import GCNConv


class Baseline(nn.Module):
    """`settings` is the labpoison defence whose hyper-parameters apply."""

    def __init__(self, settings: Any) -> None:
        super().__init__()
        self.settings = settings

    def drop(self, x: Tensor) -> Tensor:
        return functional.dropout(x, self.settings.dropout, self.training)

    def loss(self, x: Tensor, edges: Tensor, nodes: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(self(x, edges)[nodes], labels)


class GCN(Baseline):
    def __init__(self, features: int, classes: int, settings: Any) -> None:
        super().__init__(settings)
        self.first = GCNConv(features, settings.hidden)
        self.second = GCNConv(settings.hidden, classes)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        return self.second(self.drop(self.first(x, edges).relu()), edges)


MODELS: dict[str, Any] = {"gcn": GCN}
