"""Graph classifiers that compute on compressed graphs."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from labpoison_core import Affine
from labpoison_rl.sample import Sample

SUM, NORMALIZED = 0, 1  # The columns of a step's weights.


class Batch:
    """The quotients of several graphs, side by side."""

    def __init__(self, graphs: Sequence[Sample], device: str = "cpu") -> None:
        quotients = [graph.quotient for graph in graphs]
        self.inputs = torch.from_numpy(np.concatenate([q.inputs for q in quotients])).to(device)
        self.steps: list[tuple[Tensor, Tensor, Tensor, int]] = []
        columns = [len(quotient.inputs) for quotient in quotients]
        for level in zip(*(quotient.steps for quotient in quotients), strict=True):
            rows = [step.size for step in level]
            sizes = np.array([rows, columns])
            starts = (sizes.cumsum(1) - sizes).repeat([len(step.entries) for step in level], 1)
            starts += np.concatenate([step.entries for step in level]).T
            entries = torch.from_numpy(starts).to(device)
            weights = torch.from_numpy(np.concatenate([step.weights for step in level])).to(device)
            self.steps.append((entries[0], entries[1], weights, sum(rows)))
            columns = rows

    def aggregate(self, level: int, x: Tensor, how: int) -> Tensor:
        """Pass messages (levels 0 and 1) or pool (level 2), by `SUM` or `NORMALIZED`."""
        rows, columns, weights, size = self.steps[level]
        messages = x.index_select(0, columns) * weights[:, how, None]
        return x.new_zeros(size, x.shape[1]).index_add_(0, rows, messages)


class Classifier(nn.Module):
    """Two rounds of aggregation, a layer and ReLU; then mean pooling and a linear layer."""

    def __init__(self, layers: list[nn.Module], how: int, hidden: int, classes: int) -> None:
        super().__init__()
        self.layers, self.how = nn.ModuleList(layers), how
        self.head = nn.Linear(hidden, classes)

    def forward(self, batch: Batch) -> Tensor:
        x = batch.inputs
        for level, layer in enumerate(self.layers):
            x = layer(batch.aggregate(level, x, self.how)).relu_()
        return self.head(batch.aggregate(-1, x, NORMALIZED))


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
