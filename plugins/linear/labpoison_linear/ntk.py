"""The neural tangent kernel of f = S ReLU(S X W₁) W₂ (Sabanayagam et al. 2022)."""

import numpy as np
import torch
from scipy import sparse

from labpoison_core import Graph
from labpoison_core.arrays import Floats, Ints
from labpoison_core.nn import SparseMatrix, inner_products


def ntk_columns(graph: Graph, labeled: Ints) -> Floats:
    """Return Θ[:, L], in memory proportional to nodes x labelled.

    With Σ = (SX)(SX)ᵀ, q = sqrt(Σᵢᵢ Σⱼⱼ) and θ = arccos(Σ / q),

        Θ = S B Sᵀ,    B = (2 Σ (π - θ) + q sin θ) / π.

    Only the columns of B that belong to the labelled nodes and their neighbours are needed.
    """
    s, x = graph.propagation, graph.features.astype(np.float64)
    z = sparse.csr_array(s @ x)
    lengths = torch.from_numpy(np.sqrt(z.power(2).sum(axis=1)))
    inverse = torch.where(lengths > 0, 1 / lengths, 0)
    near = np.unique(s[labeled].indices)
    gather = sparse.csr_array(s[labeled].T)[near]
    propagate = SparseMatrix(s, dtype=torch.float64)
    total = torch.zeros(len(labeled), graph.num_nodes, dtype=torch.float64)
    for block, products in inner_products(x, z[near], torch.float64):
        # Lengths are divided out here and multiplied back in below, on the smaller factors.
        scaled = (propagate @ products).mul_(inverse[:, None]).mul_(inverse[near[block]])
        cosine = scaled.clamp_(-1, 1).numpy()
        bracket = 2 * cosine * np.arccos(-cosine) + np.sqrt(1 - cosine**2)
        touched = np.unique(gather[block].indices)
        weights = gather[block][:, touched].toarray() * lengths[near[block], None].numpy()
        total.index_add_(0, torch.tensor(touched).long(), torch.from_numpy(weights.T @ bracket.T))
    return (propagate @ total.mul_(lengths / np.pi).T).numpy()
