"""Graph classifiers that compute on compressed graphs."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from labpoison_core.nn import Affine
from labpoison_rl.quotient import NORMALIZED, SUM
from labpoison_rl.sample import Sample


class Batch:
    """The compressed forms of several graphs, concatenated into tensors."""

    def __init__(self, graphs: Sequence[Sample], device: str = "cpu") -> None:
        parts = [graph.quotient for graph in graphs]
        sizes = np.array([part.sizes for part in parts])
        starts = (sizes.cumsum(0) - sizes)[:, :2].repeat(sizes[:, 2], 0)
        entries = starts + np.concatenate([part.entries for part in parts])
        arrays = (
            np.concatenate([part.gathered for part in parts]),
            *np.ascontiguousarray(entries.T),
            np.concatenate([part.weights for part in parts]),
            np.concatenate([part.shares for part in parts])[:, None],
            np.arange(len(parts)).repeat(sizes[:, 0]),
        )
        self.size = len(parts)
        self.gathered, self.rows, self.columns, self.weights, self.shares, self.graph_index = (
            torch.from_numpy(array).to(device) for array in arrays
        )

    def aggregate(self, x: Tensor, weighting: int) -> Tensor:
        """Pass the second round's messages, by `SUM` or `NORMALIZED`."""
        messages = x.index_select(0, self.columns) * self.weights[:, weighting, None]
        return x.new_zeros(len(self.shares), x.shape[1]).index_add_(0, self.rows, messages)

    def pool(self, x: Tensor) -> Tensor:
        return x.new_zeros(self.size, x.shape[1]).index_add_(0, self.graph_index, x * self.shares)


class Classifier(nn.Module):
    """Two rounds of aggregation, a layer and ReLU; then mean pooling and a linear layer."""

    def __init__(self, layers: list[nn.Module], weighting: int, hidden: int, classes: int) -> None:
        super().__init__()
        self.layers, self.weighting = nn.ModuleList(layers), weighting
        self.head = nn.Linear(hidden, classes)

    def forward(self, batch: Batch) -> Tensor:
        first, second = self.layers
        x = first.forward(batch.gathered[:, self.weighting].contiguous()).relu_()
        x = second.forward(batch.aggregate(x, self.weighting)).relu_()
        return self.head.forward(batch.pool(x))


def gcn(features: int, hidden: int, classes: int) -> Classifier:
    return Classifier(
        [Affine(features, hidden), Affine(hidden, hidden)], NORMALIZED, hidden, classes
    )


def gin(features: int, hidden: int, classes: int) -> Classifier:
    layers: list[nn.Module] = [
        nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, hidden))
        for inputs in (features, hidden)
    ]
    return Classifier(layers, SUM, hidden, classes)
