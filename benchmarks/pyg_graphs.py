"""The graph classifiers in plain PyG. The tests compare ours with these, too."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv, GINConv, global_mean_pool

from labpoison_rl.sample import Sample


def to_pyg(graph: Sample, label: int) -> Any:
    edges = graph.edges()
    return Data(
        x=torch.tensor(graph.inputs, dtype=torch.float32),
        edge_index=torch.tensor(np.r_[edges, edges[:, ::-1]].T),
        y=torch.tensor([label]),
    )


class PlainClassifier(nn.Module):
    def __init__(self, name: str, features: int, hidden: int, classes: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            GINConv(nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, hidden)))
            if name == "gin"
            else GCNConv(width, hidden)
            for width in (features, hidden)
        )
        self.head = nn.Linear(hidden, classes)

    def forward(self, batch: Any) -> Tensor:
        x = batch.x
        for layer in self.layers:
            x = layer(x, batch.edge_index).relu()
        return self.head(global_mean_pool(x, batch.batch))
