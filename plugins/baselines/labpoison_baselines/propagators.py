"""Linear maps from labels on the labelled nodes to scores on the test nodes."""

from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import torch
from scipy.sparse.linalg import LinearOperator, cg

from labpoison_core import Graph, LabpoisonError
from labpoison_core.arrays import Floats, Ints
from labpoison_core.data import Sparse
from labpoison_core.nn import inner_products, unit_rows

type Operator = LinearOperator[Any]
Map = Callable[[Floats], Floats]

HOPS, TELEPORT = 10, 0.3
TILE = 2048  # Nodes on each side of a part of the similarity matrix.


def similarity(features: Sparse, labeled: Ints, test: Ints, gamma: float) -> Operator:
    """Return label propagation's (D_UU - W_UU)⁻¹ W_UL for W_ij = exp(-gamma ‖x_i - x_j‖²).

    Feature rows are scaled to length 1, so that `gamma` means the same on every dataset. W is
    never stored: each product inside conjugate gradients recomputes it block by block.
    """
    on_labeled, on_test = (unit_rows(features[nodes]) for nodes in (labeled, test))

    def from_labeled(labels: Floats) -> Floats:
        return _weighted_sums(on_test, on_labeled, labels, gamma)[0]

    def among_test(scores: Floats) -> Floats:
        """W is symmetric, so each tile above the diagonal serves for two."""
        tiles = [slice(start, start + TILE) for start in range(0, len(test), TILE)]
        total = np.zeros_like(scores)
        for i, j in combinations_with_replacement(tiles, 2):
            ahead, back = _weighted_sums(on_test[i], on_test[j], scores[j], gamma, scores[i])
            total[i] += ahead
            total[j] += back if i != j else 0
        return total

    outflow = from_labeled(np.ones((len(labeled), 1)))
    degree = outflow + among_test(np.ones((len(test), 1)))

    def solve(right: Floats) -> Floats:
        def laplacian(flat: Floats) -> Floats:
            columns = flat.reshape(right.shape)
            return (degree * columns - among_test(columns)).ravel()

        def precondition(flat: Floats) -> Floats:
            """Jacobi, and an exact solution for the constant vector, which converges slowest."""
            columns = flat.reshape(right.shape)
            return (columns / degree + columns.sum(0) / outflow.sum()).ravel()

        shape = (right.size, right.size)
        system, inverse = (_operator(shape, step, step) for step in (laplacian, precondition))
        solution, failed = cg(system, right.ravel(), M=inverse, rtol=1e-5, maxiter=200)
        if failed:
            raise LabpoisonError(f"Label propagation does not converge. Lower gamma={gamma}.")
        return solution.reshape(right.shape)

    return _operator(
        (len(test), len(labeled)),
        lambda labels: solve(from_labeled(labels)),
        lambda scores: _weighted_sums(on_labeled, on_test, solve(scores), gamma)[0],
    )


def _weighted_sums(
    left: Sparse, right: Sparse, on_right: Floats, gamma: float, on_left: Floats | None = None
) -> tuple[Floats, Floats]:
    """Return W @ on_right and Wᵀ @ on_left, for the similarities W of `left` and `right`."""
    rows, columns = (
        torch.from_numpy(-gamma * x.power(2).sum(axis=1)).float() for x in (left, right)
    )
    on_left = np.zeros((len(rows), 0)) if on_left is None else on_left
    first, second = (
        torch.tensor(x.T, dtype=torch.float32).contiguous() for x in (on_right, on_left)
    )
    ahead, back = torch.zeros(len(first), len(rows)), []
    for block, products in inner_products(2 * gamma * left, right):
        weights = products.add_(rows[:, None]).add_(columns[block]).exp_()
        ahead.addmm_(first[:, block], weights.T)
        back.append(second @ weights)
    return ahead.T.double().numpy(), torch.cat(back, 1).T.double().numpy()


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
