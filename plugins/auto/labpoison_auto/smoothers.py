"""Simple classifiers whose scores are linear in the labels. A blend of them imitates a victim."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from labpoison_core import AttackerView
from labpoison_core.arrays import Floats, Ints
from labpoison_core.nn import SparseMatrix, unit_rows
from labpoison_defenses.pagerank import pagerank

HOPS = (2, 6, 20)  # After each of these, a diffusion is kept.
TELEPORT = 0.1


@dataclass(frozen=True)
class Smoother:
    """Kernel ridge regression or, without a `ridge`, a weighted mean of the labels.

    `gram` is the kernel among the labelled nodes, and `columns` that from some others to them.
    """

    gram: Floats
    columns: Floats
    ridge: float | None = None

    def scores(self, trained: Ints, targets: Tensor, rows: Ints | slice = slice(None)) -> Tensor:
        """Fit `targets`, a row for each `trained` label. Return the shape (targets, rows)."""
        if self.ridge is not None:
            gram = torch.from_numpy(self.gram[trained][:, trained]).double()
            factor = torch.linalg.cholesky(gram + self.ridge * torch.eye(len(gram)))
            targets = torch.cholesky_solve(targets.double(), factor).float()
        placed = torch.zeros(len(self.gram), targets.shape[1])
        placed[trained] = targets
        scores = (torch.from_numpy(self.columns[rows]) @ placed).T
        return scores if self.ridge else scores / scores.sum(0).clamp(min=1e-30)


def smoothers(
    view: AttackerView, nodes: Ints, convolved: Tensor, embedding: Floats
) -> list[Smoother]:
    """Return smoothers for `nodes` like a GCN, a kernel on an embedding, an MLP, and diffusion.

    `convolved` is the GCN's kernel, between all the nodes and the labelled ones.
    """
    graph, labeled = view.graph, view.train_nodes
    rows, unit = np.r_[labeled, nodes], unit_rows(graph.features)
    alone = SparseMatrix(unit[rows]) @ torch.from_numpy(unit[labeled].T.toarray()).float()
    propagation = graph.propagation.astype(np.float32)
    seeds = np.zeros((graph.num_nodes, len(labeled)), np.float32)
    seeds[labeled, np.arange(len(labeled))] = 1
    kernels = [
        (convolved.numpy()[rows], (0.1, 1.0)),
        (np.exp(2 * embedding[rows] @ embedding[labeled].T - 2), (0.3, 3.0)),
        (alone.numpy(), (1.0,)),
        *((pagerank(propagation, seeds, TELEPORT, hops)[rows], (None,)) for hops in HOPS),
    ]
    return [
        Smoother(kernel[: len(labeled)], kernel[len(labeled) :], ridge)
        for kernel, ridges in kernels
        for ridge in ridges
    ]
