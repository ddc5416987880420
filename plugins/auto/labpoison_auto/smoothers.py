"""Simple classifiers whose scores are linear in the labels. A blend of them imitates a victim."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from labpoison_core import AttackerView, Graph
from labpoison_core.arrays import Floats, Ints
from labpoison_core.nn import SparseMatrix, unit_rows
from labpoison_linear.max_error.surrogate import blended_kernel

COMPONENTS, DIMENSIONS = 128, 48
HOPS = (2, 6, 20)  # After each of these, a diffusion is kept.
TELEPORT = 0.1


@dataclass(frozen=True)
class Smoother:
    """Kernel ridge regression or, without a `ridge`, a weighted mean of the labels.

    `columns` holds the kernel between all the nodes and the `labeled` ones.
    """

    columns: Tensor
    labeled: Ints
    ridge: float | None = None

    def scores(self, trained: Ints, targets: Tensor, nodes: Ints) -> Tensor:
        """Fit `targets`, a row for each `trained` label. Return the shape (columns, nodes)."""
        columns = self.columns.numpy()  # NumPy gathers several times faster.
        if self.ridge is not None:
            gram = torch.from_numpy(columns[self.labeled[trained]][:, trained]).double()
            factor = torch.linalg.cholesky(gram + self.ridge * torch.eye(len(gram)))
            targets = torch.cholesky_solve(targets.double(), factor).float()
        placed = torch.zeros(len(self.labeled), targets.shape[1])
        placed[trained] = targets
        scores = (torch.from_numpy(columns[nodes]) @ placed).T
        return scores if self.ridge else scores / scores.sum(0).clamp(min=1e-30)


def smoothers(view: AttackerView) -> list[Smoother]:
    """Return smoothers like a GCN, a kernel on an embedding, an MLP, and label propagation."""
    graph, labeled = view.graph, view.train_nodes
    points, unit = torch.from_numpy(embedding(graph)), unit_rows(graph.features)
    convolved, embedded = blended_kernel(view), (2 * points @ points[labeled].T - 2).exp()
    alone = SparseMatrix(unit) @ torch.from_numpy(unit[labeled].T.toarray()).float()
    seeds = np.zeros((graph.num_nodes, len(labeled)), np.float32)
    seeds[labeled, np.arange(len(labeled))] = 1
    return [
        *(Smoother(convolved.contiguous(), labeled, ridge) for ridge in (0.1, 1.0)),
        *(Smoother(embedded, labeled, ridge) for ridge in (0.3, 3.0)),
        Smoother(alone, labeled, 1.0),
        *(Smoother(_diffused(graph, seeds, hops), labeled) for hops in HOPS),
    ]


@lru_cache(maxsize=1)
def embedding(graph: Graph) -> Floats:
    """Return the main directions of the diffused features, in rows of length 1."""
    features = graph.features if graph.has_features else graph.propagation
    if features.nnz > features.shape[0] * features.shape[1] / 2:
        scaled = StandardScaler().fit_transform(features.toarray())
    else:
        scaled = TfidfTransformer().fit_transform(features)
    smooth = _diffused(graph, _leading(scaled, COMPONENTS), 10).numpy()
    return normalize(_leading(smooth - smooth.mean(0), DIMENSIONS))


def _leading(matrix: Floats, rank: int) -> Floats:
    left, values, _ = randomized_svd(matrix, min(rank, *matrix.shape), n_iter=2, random_state=0)
    return (left * values).astype(np.float32)


def _diffused(graph: Graph, seeds: Floats, hops: int) -> Tensor:
    propagation, start = SparseMatrix(graph.propagation), torch.from_numpy(seeds)
    scores = start
    for _ in range(hops):
        scores = (propagation @ scores).lerp_(start, TELEPORT)
    return scores
