"""The CPGCN model, and the community detection that gives its auxiliary targets."""

import numpy as np
import torch
from scipy import sparse
from sklearn.cluster import KMeans
from torch import Tensor
from torch.nn import functional

from labpoison_core import DefenderView, Field, Graph
from labpoison_core.arrays import Ints
from labpoison_core.nn import Adam, Affine, GCNModel, cross_entropy
from labpoison_defenses.pattern import Pattern

DIMENSION, WALK_LENGTH, WINDOW, STEPS = 128, 20, 10, 100


class CPGCNModel(GCNModel):
    """A GCN with one output head for classes and one for communities."""

    shares_encoding = True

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

    Each Adam step takes one new walk from every node, where the published code takes many
    small batches; the objective is the same.
    """
    size = graph.num_nodes
    embedding = torch.tensor(rng.normal(0, 0.1, (size, DIMENSION)), dtype=torch.float32)
    optimizer = Adam([embedding.requires_grad_()], learning_rate=0.03)

    def scores(rows: Ints, columns: Ints) -> tuple[Tensor, Tensor]:
        pairs = Pattern(sparse.csr_array((np.ones(len(rows)), (rows, columns)), (size, size)))
        return pairs.dots(embedding, embedding), pairs.sparse.values

    with torch.enable_grad():
        for _ in range(STEPS):
            windows = np.lib.stride_tricks.sliding_window_view(_walks(graph, rng), WINDOW, axis=1)
            centres, contexts = windows[..., 0].repeat(WINDOW - 1), windows[..., 1:].ravel()
            near, near_counts = scores(centres, contexts)
            far, far_counts = scores(*rng.integers(size, size=(2, len(centres))))
            loss = functional.softplus(-near) @ near_counts + functional.softplus(far) @ far_counts
            optimizer.minimize(loss / len(centres))
    clusters = KMeans(count, n_init=10, random_state=int(rng.integers(2**32)))
    return clusters.fit_predict(embedding.detach().numpy()).astype(np.intp)


def _walks(graph: Graph, rng: np.random.Generator) -> Ints:
    """Return one uniform random walk from each node; an isolated node stays where it is."""
    steps = sparse.csr_array(graph.adjacency + sparse.diags_array(1.0 * (graph.degree == 0)))
    options = np.diff(steps.indptr)
    walks = [np.arange(graph.num_nodes)]
    while len(walks) < WALK_LENGTH:
        walks.append(steps.indices[steps.indptr[walks[-1]] + rng.integers(options[walks[-1]])])
    return np.stack(walks, axis=1)
