"""The victims as one writes them in plain PyG. The tests compare ours with these, too."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import APPNP, GATConv, GCNConv, JumpingKnowledge, SAGEConv, SGConv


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


class SAGE(GCN):
    def __init__(self, features: int, classes: int, settings: Any) -> None:
        Baseline.__init__(self, settings)
        self.first = SAGEConv(features, settings.hidden)
        self.second = SAGEConv(settings.hidden, classes)


class MLP(Baseline):
    def __init__(self, features: int, classes: int, settings: Any) -> None:
        super().__init__(settings)
        self.first = nn.Linear(features, settings.hidden)
        self.second = nn.Linear(settings.hidden, classes)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        return self.second(self.drop(self.first(x).relu()))


class PageRankMLP(MLP):
    def __init__(self, features: int, classes: int, settings: Any) -> None:
        super().__init__(features, classes, settings)
        self.pagerank = APPNP(settings.hops, settings.teleport)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        return self.pagerank(super().forward(x, edges), edges)


class SGC(Baseline):
    def __init__(self, features: int, classes: int, settings: Any) -> None:
        super().__init__(settings)
        self.conv = SGConv(features, classes, settings.hops, cached=True)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        return self.conv(x, edges)


class GAT(Baseline):
    def __init__(self, features: int, classes: int, settings: Any) -> None:
        super().__init__(settings)
        width = settings.hidden // settings.heads
        self.first = GATConv(features, width, settings.heads, dropout=settings.dropout)
        self.second = GATConv(settings.hidden, classes, dropout=settings.dropout)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        return self.second(self.drop(functional.elu(self.first(x, edges))), edges)


class JKNet(GCN):
    def __init__(self, features: int, classes: int, settings: Any) -> None:
        super().__init__(features, settings.hidden, settings)
        self.jump, self.head = JumpingKnowledge("cat"), nn.Linear(2 * settings.hidden, classes)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        first = self.drop(self.first(x, edges).relu())
        return self.head(self.jump([first, self.drop(self.second(first, edges).relu())]))


class CPGCN(GCN):
    communities: Tensor  # Set by the loop.

    def __init__(self, features: int, classes: int, settings: Any) -> None:
        super().__init__(features, settings.hidden, settings)
        self.class_head = nn.Linear(settings.hidden, classes)
        self.community_head = nn.Linear(settings.hidden, classes)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        return self.class_head(super().forward(x, edges))

    def loss(self, x: Tensor, edges: Tensor, nodes: Tensor, labels: Tensor) -> Tensor:
        shared = super().forward(x, edges)[nodes]
        side = functional.cross_entropy(self.community_head(shared), self.communities[nodes])
        main = functional.cross_entropy(self.class_head(shared), labels)
        return torch.add(main, side, alpha=self.settings.community_weight)


MODELS: dict[str, Any] = {
    "gcn": GCN,
    "mlp": MLP,
    "sgc": SGC,
    "gat": GAT,
    "appnp": PageRankMLP,
    "jknet": JKNet,
    "sage": SAGE,
    "cpgcn": CPGCN,
}
