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
    """93 connected nodes of Cora-ML in 3 classes, 38 of them labelled."""

    name = "cora-ml-tiny"

    def load(self) -> NodeDataset:
        from labpoison_core import load_dataset

        whole = cast("NodeDataset", load_dataset("cora-ml"))
        part = whole.subset(connected_sample(whole), "a fixed sample")
        return replace(part, name=self.name, labeled=LABELED, notes=("a fixed sample of cora-ml",))


def connected_sample(dataset: NodeDataset) -> Ints:
    """Grow a connected set with equally many nodes of the three largest classes.

    Nodes are put in a fixed random order. From the first start that works, the set takes the
    earliest neighbour whose class still has room, until all three are full.
    """
    order = np.random.RandomState(0).permutation(dataset.size)  # NumPy never changes this stream.
    adjacency, labels = dataset.graph.adjacency[order][:, order], dataset.labels[order]
    largest = np.argsort(-np.bincount(labels), kind="stable")[:CLASSES]
    for start in range(dataset.size):
        room = np.zeros(dataset.num_classes, int)
        room[largest] = PER_CLASS
        taken: list[int] = []
        frontier = {start}
        while candidates := [node for node in frontier.difference(taken) if room[labels[node]]]:
            taken.append(node := min(candidates))
            room[labels[node]] -= 1
            frontier.update(adjacency[[node]].indices.tolist())
        if not room.any():
            return np.sort(order[taken])
    raise DataError(f"{dataset.name} has no connected part with {PER_CLASS} nodes of each class.")
