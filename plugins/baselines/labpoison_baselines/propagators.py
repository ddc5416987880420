"""Linear maps from labels on the labelled nodes to scores on the test nodes."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import torch
from scipy.sparse.linalg import LinearOperator, cg

from labpoison_core import Graph, LabpoisonError
from labpoison_core.arrays import Floats, Ints
from labpoison_core.data import Sparse
from labpoison_core.nn import inner_products, unit_rows

Operator: TypeAlias = "LinearOperator[Any]"
Map = Callable[[Floats], Floats]

HOPS, TELEPORT = 10, 0.3


def similarity(features: Sparse, labeled: Ints, test: Ints, gamma: float) -> Operator:
    """Return label propagation's (D_UU - W_UU)⁻¹ W_UL for W_ij = exp(-gamma ‖x_i - x_j‖²).

    Feature rows are scaled to length 1, so that `gamma` means the same on every dataset. W is
    never stored: each product inside conjugate gradients recomputes it block by block.
    """
    x = unit_rows(features[np.r_[labeled, test]])
    offset = torch.from_numpy(-gamma * x.power(2).sum(axis=1)).float()
    size = len(labeled)

    def apply_weights(on_labeled: Floats | float, on_test: Floats | float, width: int) -> Floats:
        dense = torch.empty(x.shape[0], width)
        dense[:size], dense[size:] = torch.as_tensor(on_labeled), torch.as_tensor(on_test)
        blocks = (
            products.mul_(2 * gamma).add_(offset[:, None]).add_(offset[block]).exp_().T @ dense
            for block, products in inner_products(x, x)
        )
        return torch.cat(list(blocks)).double().numpy()

    degree = apply_weights(1.0, 1.0, 1)[size:]

    def solve(right: Floats) -> Floats:
        def laplacian(flat: Floats) -> Floats:
            columns = flat.reshape(right.shape)
            return (degree * columns - apply_weights(0.0, columns, right.shape[1])[size:]).ravel()

        def jacobi(flat: Floats) -> Floats:
            return (flat.reshape(right.shape) / degree).ravel()

        shape = (right.size, right.size)
        system, inverse = (_operator(shape, step, step) for step in (laplacian, jacobi))
        solution, failed = cg(system, right.ravel(), M=inverse, rtol=1e-5, maxiter=200)
        if failed:
            raise LabpoisonError(f"Label propagation does not converge. Lower gamma={gamma}.")
        return solution.reshape(right.shape)

    return _operator(
        (len(test), size),
        lambda labels: solve(apply_weights(labels, 0.0, labels.shape[1])[size:]),
        lambda scores: apply_weights(0.0, solve(scores), scores.shape[1])[:size],
    )


def diffusion(graph: Graph, labeled: Ints, test: Ints, teleport: float) -> Operator:
    """Return ten rounds of F ← (1 - teleport) S F + teleport F₀; without teleport, S¹⁰."""

    def propagate(matrix: Any, values: Floats, sources: Ints, targets: Ints) -> Floats:
        start = np.zeros((graph.num_nodes, values.shape[1]))
        start[sources] = values
        scores = start
        for _ in range(HOPS):
            scores = (1 - teleport) * (matrix @ scores) + teleport * start
        return scores[targets]

    return _operator(
        (len(test), len(labeled)),
        lambda labels: propagate(graph.propagation, labels, labeled, test),
        lambda scores: propagate(graph.propagation.T, scores, test, labeled),
    )


def propagator(kind: str, graph: Graph, labeled: Ints, test: Ints, gamma: float) -> Operator:
    """Return the operator `kind` (similarity, power or pagerank); shape (n_test, n_labeled)."""
    if kind == "similarity":
        return similarity(graph.features, labeled, test, gamma)
    return diffusion(graph, labeled, test, TELEPORT if kind == "pagerank" else 0.0)


def _operator(shape: tuple[int, int], forward: Map, backward: Map) -> Operator:
    make: Any = LinearOperator
    return make(
        shape,
        matvec=lambda vector: forward(vector.reshape(-1, 1)),
        rmatvec=lambda vector: backward(vector.reshape(-1, 1)),
        matmat=forward,
        rmatmat=backward,
        dtype=np.float64,
    )
