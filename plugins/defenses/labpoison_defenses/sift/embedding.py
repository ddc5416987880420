"""Embed the nodes from edges and features alone, where no flipped label can reach."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.kernel_approximation import RBFSampler
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils.extmath import randomized_svd

from labpoison_core import Graph
from labpoison_core.arrays import Floats
from labpoison_core.data import Sparse
from labpoison_defenses.pagerank import pagerank

TELEPORTS = (0.1, 0.5, 1.0)  # From far-reaching smoothing to none, for graphs without homophily.
FEW_DIMENSIONS = 8  # By the participation ratio of the principal components.
TOPICS, DIMENSIONS = 256, 48


def embed(graph: Graph, num_classes: int, rng: Generator) -> Floats:
    """Return teleports x nodes x dimensions: smoothed topics, centred, in rows of length 1."""
    looped = sparse.csr_array(graph.adjacency + sparse.eye_array(graph.num_nodes, dtype=np.float32))
    topics = _principal(
        _weighted(graph.features if graph.has_features else looped, rng), TOPICS, rng
    )
    propagation, embeddings = graph.propagation.astype(np.float32), []
    for teleport in TELEPORTS:
        smooth = pagerank(propagation, topics, teleport)
        centred = smooth - smooth.mean(0)
        embeddings.append(normalize(_principal(centred, max(DIMENSIONS, num_classes), rng)))
    return np.stack(embeddings)


def _weighted(features: Sparse, rng: Generator) -> Sparse | Floats:
    """Weigh sparse counts by tf-idf. Dense features may be in any units, and are standardised.

    Only a row's direction survives the embedding. With few effective dimensions, classes may
    differ in length alone, so such features are first lifted by a Gaussian kernel.
    """
    if features.nnz <= 0.5 * features.shape[0] * features.shape[1]:
        return TfidfTransformer().fit_transform(features)
    dense = StandardScaler().fit_transform(features.toarray())
    variances = (_principal(dense, DIMENSIONS, rng).astype(np.float64) ** 2).sum(0)
    if np.square(dense, dtype=np.float64).sum() ** 2 > FEW_DIMENSIONS * (variances**2).sum():
        return dense
    seed = int(rng.integers(2**32))
    lift = RBFSampler(gamma=2 / dense.shape[1], n_components=TOPICS, random_state=seed)
    return lift.fit_transform(dense)


def _principal(matrix: Sparse | Floats, rank: int, rng: Generator) -> Floats:
    seed = int(rng.integers(2**32))
    left, values, _ = randomized_svd(matrix, min(rank, *matrix.shape), n_iter=3, random_state=seed)
    return (left * values).astype(np.float32)
