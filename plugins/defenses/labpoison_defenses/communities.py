"""The CPGCN model, and the community detection that gives its auxiliary targets."""

import numpy as np
import torch
from scipy import sparse
from sklearn.cluster import KMeans
from torch import Tensor

from labpoison_core import DefenderView, Field, Graph
from labpoison_core.arrays import Floats, Ints
from labpoison_core.nn import Affine, GCNModel, compiled, cross_entropy

DIMENSION, WALK_LENGTH, WINDOW, WALKS, RATE = 128, 20, 10, 10, 0.01
STARTS = 10  # Of k-means.


class CPGCNModel(GCNModel):
    """A GCN with one output head for classes and one for communities."""

    shares_encoding = traces = True

    communities: Tensor

    def __init__(
        self, view: DefenderView, *, hidden: int, dropout: float, community_weight: float
    ) -> None:
        width, classes = hidden, view.num_classes
        super().__init__(view.graph.num_features, width, width, dropout)
        self.class_head, self.community_head = Affine(width, classes), Affine(width, classes)
        self.community_weight = community_weight
        communities = torch.eye(classes)[torch.tensor(view.prepared["communities"])]
        self.register_buffer("communities", communities, persistent=False)

    def classify(self, hidden: Tensor, field: Field) -> Tensor:
        return self.class_head(super().classify(hidden, field))

    def loss(self, hidden: Tensor, field: Field, targets: Tensor, epoch: int) -> Tensor:
        shared = super().classify(hidden, field)
        communities = self.communities[field.nodes] * targets.sum(1, keepdim=True)
        auxiliary = cross_entropy(self.community_head(shared), communities)
        return cross_entropy(self.class_head(shared), targets) + self.community_weight * auxiliary


def find_communities(graph: Graph, count: int, rng: np.random.Generator) -> Ints:
    """Cluster node2vec embeddings (p = q = 1, one negative) with k-means.

    They are trained as in word2vec, one pair at a time with a falling learning rate.
    """
    size = graph.num_nodes
    embedding = torch.tensor(rng.normal(0, 0.1, (size, DIMENSION)), dtype=torch.float32).numpy()
    for rate in np.linspace(RATE, 0, WALKS, endpoint=False):
        walks = rng.permutation(_walks(graph, rng))
        negatives = rng.integers(size, size=walks.shape)
        _skip_gram(walks, negatives, rate, embedding)
    clusters = KMeans(count, n_init=STARTS, random_state=int(rng.integers(2**32)))
    return clusters.fit_predict(embedding).astype(np.intp)


@compiled
def _skip_gram(walks: Ints, negatives: Ints, rate: float, embedding: Floats) -> None:
    """Pull each node towards those that follow it in a walk, and push it from random ones."""
    for walk in range(len(walks)):
        for first in range(WALK_LENGTH - WINDOW + 1):
            centre = embedding[walks[walk, first]]
            for place in range(first + 1, first + WINDOW):
                for node, wanted in ((walks[walk, place], 1), (negatives[walk, place], 0)):
                    other, score = embedding[node], np.float32(0)
                    for k in range(DIMENSION):
                        score += centre[k] * other[k]
                    step = np.float32(rate * (wanted - 1 / (1 + np.exp(-score))))
                    for k in range(DIMENSION):
                        own = centre[k]
                        centre[k] += step * other[k]
                        other[k] += step * own


def _walks(graph: Graph, rng: np.random.Generator) -> Ints:
    """Return one uniform random walk from each node; an isolated node stays where it is."""
    steps = sparse.csr_array(graph.adjacency + sparse.diags_array(1.0 * (graph.degree == 0)))
    options = np.diff(steps.indptr)
    walks = [np.arange(graph.num_nodes)]
    while len(walks) < WALK_LENGTH:
        walks.append(
            steps.indices[steps.indptr[walks[-1]] + rng.integers(options[walks[-1]])].astype(int)
        )
    return np.stack(walks, axis=1)
