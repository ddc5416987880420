"""Generate a graph that behaves like a citation network."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from labpoison_core.arrays import Floats, Ints
from labpoison_core.data.nodes import NodeDataset

LINKS_PER_NODE = 3
WORDS_PER_NODE = 20
HOMOPHILY = 0.65  # The share of links drawn within the class; the rest go anywhere.
ON_TOPIC = 0.2  # The same for words.


def citation_graph(
    name: str, *, nodes: int, classes: int, features: int, rng: np.random.Generator
) -> NodeDataset:
    """Draw skewed classes, heavy-tailed degrees and a bag of words for each node."""
    shares = 1 / np.arange(2, classes + 2)
    labels = rng.permutation(
        np.searchsorted(shares.cumsum(), np.arange(nodes) / nodes * shares.sum())
    )

    def draw(per_node: int, topics: Ints, weights: Floats, loyalty: float) -> sparse.coo_array:
        owners = np.repeat(np.arange(nodes), per_node)
        picks = rng.choice(len(topics), len(owners), p=weights / weights.sum())
        loyal = rng.random(len(owners)) < loyalty
        for topic in np.unique(topics):
            slots, own = loyal & (labels[owners] == topic), weights * (topics == topic)
            picks[slots] = rng.choice(len(topics), slots.sum(), p=own / own.sum())
        counts = sparse.coo_array((np.ones(len(owners)), (owners, picks)), (nodes, len(topics)))
        return sparse.coo_array(counts.tocsr() > 0)

    links = draw(LINKS_PER_NODE, labels, 1 + rng.pareto(2.0, nodes), HOMOPHILY)
    words = draw(WORDS_PER_NODE, np.arange(features) % classes, np.ones(features), ON_TOPIC)
    dataset = NodeDataset.from_arrays(name, links, labels, features=words)
    return replace(dataset, notes=("synthetic, so its figures say nothing about real graphs",))
