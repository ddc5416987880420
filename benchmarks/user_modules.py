"""PyG modules as users write them, for ``--plugin``. They know nothing of labpoison."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import MLP, GATConv, GCNConv, GINConv, MessagePassing, SAGEConv
from torch_geometric.utils import add_self_loops, degree

from labpoison_defenses import ModuleDefense


class TwoLayers(nn.Module):
    def __init__(self, first: nn.Module, second: nn.Module, dropout: float) -> None:
        super().__init__()
        self.first, self.second, self.dropout = first, second, dropout

    def forward(self, x: Tensor, edge_index: Tensor) -> Any:
        x = functional.dropout(self.first(x, edge_index).relu(), self.dropout, self.training)
        return self.second(x, edge_index)


class Normalized(nn.Module):
    def __init__(self, features: int, hidden: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.first, self.second = GCNConv(features, hidden), GCNConv(hidden, classes)
        self.norm, self.dropout = nn.BatchNorm1d(hidden), nn.Dropout(dropout)

    def forward(self, data: Any) -> Tensor:
        x = torch.relu(self.norm(self.first(self.dropout(data.x), data.edge_index)))
        return functional.log_softmax(self.second(self.dropout(x), data.edge_index), dim=1)


class GatedConv(MessagePassing):  # type: ignore[misc]
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(aggr="add")
        self.linear, self.gate = nn.Linear(inputs, outputs), nn.Linear(2 * outputs, 1)

    def forward(self, x: Tensor, edge_index: Tensor) -> Any:
        edge_index, _ = add_self_loops(edge_index, num_nodes=x.size(0))
        scale = degree(edge_index[1], x.size(0), x.dtype).rsqrt()
        norm = scale[edge_index[0]] * scale[edge_index[1]]
        return self.propagate(edge_index, x=self.linear(x), norm=norm)

    def message(self, x_i: Tensor, x_j: Tensor, norm: Tensor) -> Any:
        return self.gate(torch.cat([x_i, x_j], dim=-1)).sigmoid() * norm.view(-1, 1) * x_j


class UserGCN(ModuleDefense):
    name = "user-gcn"
    layer: ClassVar[type[nn.Module]] = GCNConv

    def module(self, features: int, classes: int) -> nn.Module:
        layer = type(self).layer
        return TwoLayers(layer(features, self.hidden), layer(self.hidden, classes), self.dropout)


class UserSAGE(UserGCN):
    name, layer = "user-sage", SAGEConv


class UserLayer(UserGCN):
    name, layer = "user-layer", GatedConv


class UserGIN(ModuleDefense):
    name = "user-gin"

    def module(self, features: int, classes: int) -> nn.Module:
        width = self.hidden
        first, second = (
            MLP(x, norm=None) for x in ([features, width, width], [width, width, classes])
        )
        return TwoLayers(GINConv(first), GINConv(second), self.dropout)


class UserGAT(ModuleDefense):
    name = "user-gat"

    def module(self, features: int, classes: int) -> nn.Module:
        first = GATConv(features, self.hidden // 8, heads=8, dropout=self.dropout)
        return TwoLayers(first, GATConv(self.hidden, classes, dropout=self.dropout), self.dropout)


class UserNorm(ModuleDefense):
    name = "user-norm"

    def module(self, features: int, classes: int) -> nn.Module:
        return Normalized(features, self.hidden, classes, self.dropout)
