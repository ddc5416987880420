"""Embed the nodes from edges and features only, so that flipped labels have no effect."""

from collections.abc import Sequence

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

TELEPORTS = (0.1, 0.5, 1.0)  # From strong smoothing to none, for graphs without homophily.
FEW_DIMENSIONS = 8  # Measured as the participation ratio of the principal components.
COMPONENTS, DIMENSIONS = 256, 48


def embed(
    graph: Graph, num_classes: int, rng: Generator, teleports: Sequence[float] = TELEPORTS
) -> Floats:
    """Return one embedding per teleport probability; shape (teleports, num_nodes, dimensions).

    Each is the SVD of the features, smoothed by PageRank and centred, with rows of length 1.
    """
    looped = sparse.csr_array(graph.adjacency + sparse.eye_array(graph.num_nodes, dtype=np.float32))
    components = _truncated_svd(
        _scale_features(graph.features if graph.has_features else looped, rng), COMPONENTS, rng
    )
    propagation, embeddings = graph.propagation.astype(np.float32), []
    for teleport in teleports:
        smooth = pagerank(propagation, components, teleport)
        centred = smooth - smooth.mean(0)
        embeddings.append(normalize(_truncated_svd(centred, max(DIMENSIONS, num_classes), rng)))
    return np.stack(embeddings)


def left_out_cosines(embedding: Floats, one_hot: Floats) -> Floats:
    """Return each node's cosine similarity to each class mean; shape (n_labeled, num_classes).

    In its own class's mean a node has the weight 1/size. This almost leaves it out, but keeps the
    mean of a class with one label defined.
    """
    sums = one_hot.T @ embedding
    removed = one_hot * (1 - 1 / np.maximum(one_hot.sum(0), 1))
    products, own = embedding @ sums.T, (embedding**2).sum(1, keepdims=True)
    squares = (sums**2).sum(1) - 2 * removed * products + removed**2 * own
    return (products - removed * own) / np.sqrt(np.maximum(squares, 1e-12))


def _scale_features(features: Sparse, rng: Generator) -> Sparse | Floats:
    """Apply tf-idf to sparse features, and standardise dense ones.

    The embedding keeps only a row's direction. With few effective dimensions, classes may differ
    only in length, so such features are first mapped to random Fourier features.
    """
    if features.nnz <= 0.5 * features.shape[0] * features.shape[1]:
        return TfidfTransformer().fit_transform(features)
    dense = StandardScaler().fit_transform(features.toarray())
    variances = (_truncated_svd(dense, DIMENSIONS, rng).astype(np.float64) ** 2).sum(0)
    if np.square(dense, dtype=np.float64).sum() ** 2 > FEW_DIMENSIONS * (variances**2).sum():
        return dense
    seed = int(rng.integers(2**32))
    lift = RBFSampler(gamma=2 / dense.shape[1], n_components=COMPONENTS, random_state=seed)
    return lift.fit_transform(dense)


def _truncated_svd(matrix: Sparse | Floats, rank: int, rng: Generator) -> Floats:
    seed = int(rng.integers(2**32))
    left, values, _ = randomized_svd(matrix, min(rank, *matrix.shape), n_iter=3, random_state=seed)
    return (left * values).astype(np.float32)
