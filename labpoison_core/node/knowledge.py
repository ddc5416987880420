"""Build the attacker's view from what the threat model grants."""

import copy
from dataclasses import replace
from functools import lru_cache

import numpy as np

from labpoison_core.contracts.attack import AttackerView, Knowledge
from labpoison_core.contracts.fitting import fit_defense
from labpoison_core.contracts.metrics import Metric
from labpoison_core.data.graph import Graph, simple_graph
from labpoison_core.data.nodes import NodeDataset
from labpoison_core.nn.gcn import GCN
from labpoison_core.nn.similarity import most_similar
from labpoison_core.node.splits import Split

NEIGHBOURS = 20
STAND_IN = GCN(epochs=200)  # Predicts the test labels that the attacker may not see.


def attacker_view(
    dataset: NodeDataset,
    split: Split,
    knowledge: Knowledge,
    rng: np.random.Generator,
    device: str = "cpu",
    metric: Metric = Metric(),
) -> AttackerView:
    """Return what the attacker may see of one split.

    Parameters
    ----------
    dataset, split
        The data, and a result of `draw_split`.
    knowledge
        The threat model.
    rng, device
        For the model that predicts the test labels under ``predicted``.
    metric
        What the attack is to lower. That model weighs the classes to suit it.
    """
    view = AttackerView(
        graph=known_graph(dataset.graph, knowledge),
        num_classes=dataset.num_classes,
        train_nodes=split.poisonable,
        train_labels=dataset.labels[split.poisonable],
        test_nodes=split.test,
        test_labels=dataset.labels[split.test],
        knowledge=knowledge,
        metric=metric,
        device=device,
    )
    if knowledge == "predicted":
        [predicted] = fit_defense(STAND_IN, view.for_training(), rng).predictions(split.test)
        return replace(view, test_labels=predicted)
    return view


def known_graph(graph: Graph, knowledge: Knowledge) -> Graph:
    return copy.deepcopy(_feature_graph(graph)) if knowledge == "no-graph" else graph


@lru_cache(maxsize=1)
def _feature_graph(graph: Graph) -> Graph:
    """Join each node to its nearest neighbours by the cosine of their features."""
    nodes = np.arange(graph.num_nodes)
    nearest = most_similar(graph.features, nodes, nodes, NEIGHBOURS)
    adjacency = simple_graph(np.repeat(nodes, nearest.shape[1]), nearest.ravel(), len(nodes))
    return replace(graph, adjacency=adjacency, is_directed=False)
