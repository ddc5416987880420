"""A part of Cora-ML small enough for exhaustive search."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from labpoison_core import DataError
from labpoison_core.arrays import Ints
from labpoison_core.data import DatasetSource

if TYPE_CHECKING:
    from labpoison_core import NodeDataset

CLASSES, PER_CLASS, LABELED = 3, 31, 38


class CoraMLTiny(DatasetSource):
    """A connected subgraph of Cora-ML: 93 nodes in 3 classes, 38 of them labelled.

    The sample is fixed, has 31 nodes of each of the three largest classes, and is small enough for
    the ``exhaustive`` attack. Loading it loads ``cora-ml`` first.
    """

    name = "cora-ml-tiny"

    def load(self) -> NodeDataset:
        from labpoison_core import load_dataset

        whole = cast("NodeDataset", load_dataset("cora-ml"))
        part = whole.subset(connected_sample(whole), "a fixed sample")
        return replace(part, name=self.name, labeled=LABELED, notes=("a fixed sample of cora-ml",))


def connected_sample(dataset: NodeDataset) -> Ints:
    """Return a connected set with equally many nodes of the three largest classes.

    Nodes are put in a fixed random order. From a start node, the set repeatedly adds the earliest
    neighbour whose class is not yet full. The first start node that fills all classes is used.
    """
    order = np.random.RandomState(0).permutation(dataset.size)  # NumPy never changes this stream.
    adjacency, labels = dataset.graph.adjacency[order][:, order], dataset.labels[order]
    largest = np.argsort(-np.bincount(labels), kind="stable")[:CLASSES]
    for start in range(dataset.size):
        remaining = np.zeros(dataset.num_classes, int)
        remaining[largest] = PER_CLASS
        taken: list[int] = []
        frontier = {start}
        while candidates := [
            node for node in frontier.difference(taken) if remaining[labels[node]]
        ]:
            taken.append(node := min(candidates))
            remaining[labels[node]] -= 1
            frontier.update(adjacency[[node]].indices.tolist())
        if not remaining.any():
            return np.sort(order[taken])
    raise DataError(f"{dataset.name} has no connected part with {PER_CLASS} nodes of each class.")
