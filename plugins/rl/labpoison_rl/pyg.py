"""Read a sequence of PyTorch Geometric graphs."""

from typing import Any

import numpy as np

from labpoison_core import DataError
from labpoison_rl.data import GraphDataset
from labpoison_rl.sample import Sample


def is_pyg_graphs(source: Any) -> bool:
    """Whether `source` is a list or a PyG dataset of several graphs."""
    is_sequence = isinstance(source, list | tuple) or hasattr(type(source), "index_select")
    return is_sequence and len(source) > 1 and hasattr(source[0], "edge_index")


def from_pyg_graphs(source: Any, name: str = "graphs") -> GraphDataset:
    """Read ``edge_index``, one ``y`` and, if there, ``x``. Edges become undirected."""
    graphs, labels = [], []
    for index, data in enumerate(source):
        if data.y is None or data.edge_index is None or np.prod(np.shape(data.y)) != 1:
            raise DataError(f"{name}: graph {index} (from 0) needs edge_index and one class in y.")
        edges, size = data.edge_index.numpy(force=True).T, data.num_nodes
        if ((edges < 0) | (edges >= size)).any():
            raise DataError(f"{name}: graph {index} (from 0) has an edge to a missing node.")
        features = None if data.x is None else data.x.float().numpy(force=True).copy()
        if features is not None and features.ndim == 1:
            features = features[:, None]
        graphs.append(Sample.of(size, edges, features))
        labels.append(float(data.y))
    values = np.array(labels)
    return GraphDataset.of(name, graphs, values if (values % 1).any() else values.astype(int))
