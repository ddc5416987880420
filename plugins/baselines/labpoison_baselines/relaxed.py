"""LP and LafAK on one pair of classes: gradient descent on the probability of each flip."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
from numpy.random import Generator
from scipy import sparse
from torch import Tensor

from labpoison_baselines.propagators import similarity
from labpoison_core import AttackerView, Graph
from labpoison_core.arrays import Floats, Ints
from labpoison_core.node import Pair

SHARPNESS = 2.0 ** np.arange(7, -1, -1)  # LafAK's τ, largest first so that it wins ties.


@dataclass(frozen=True)
class BinaryProblem:
    """The labelled and test nodes of two classes, with their labels as columns of ±1."""

    labeled: Ints
    test: Ints
    signs: Tensor
    test_signs: Tensor

    @classmethod
    def of(cls, view: AttackerView, pair: Pair) -> BinaryProblem:
        def as_signs(labels: Ints) -> Tensor:
            return torch.tensor(np.where(labels == pair.classes[0], 1, -1)[:, None]).float()

        inside = np.isin(view.test_labels, pair.classes)
        return cls(
            view.train_nodes[pair.rows],
            view.test_nodes[inside],
            as_signs(pair.labels[pair.rows]),
            as_signs(view.test_labels[inside]),
        )


def lp_flips(
    graph: Graph, problem: BinaryProblem, count: int, rng: Generator, *, gamma: float, steps: int
) -> Ints:
    """Maximise the squared error of label propagation on feature similarity."""
    operator = similarity(graph.features, problem.labeled, problem.test, gamma)
    kernel = torch.tensor(operator @ np.eye(len(problem.labeled))).float()

    def loss(labels: Tensor, probabilities: Tensor) -> Tensor:
        error = torch.tanh(10 * (kernel @ labels)) - problem.test_signs
        return 0.005 * probabilities.square().sum() - error.square().sum() / 2

    probabilities = _descend(loss, problem.signs, rng, steps=steps, rate=1e-6, temperature=0.2)
    return _most_probable(probabilities[:, 0], count)


def lafak_flips(
    graph: Graph, problem: BinaryProblem, count: int, rng: Generator, *, ridge: float, steps: int
) -> Ints:
    """Minimise a linearised GCN's smoothed accuracy for each sharpness; keep the best flips."""
    factors = [torch.tensor(factor).float() for factor in lafak_kernel(graph, problem, ridge)]
    sharpness = torch.tensor(SHARPNESS).float()

    def scores(labels: Tensor) -> Tensor:
        return reduce(lambda right, left: left @ right, reversed(factors), labels)

    def loss(labels: Tensor, probabilities: Tensor) -> Tensor:
        return (problem.test_signs * torch.tanh(sharpness * scores(labels))).mean(0).sum()

    def correct(rows: Ints) -> int:
        signs = problem.signs.clone()
        signs[rows] *= -1
        return int((scores(signs).sign() == problem.test_signs).sum())

    signs = problem.signs.expand(-1, len(sharpness))
    probabilities = _descend(loss, signs, rng, steps=steps, rate=1e-4, temperature=0.5)
    return min((_most_probable(column, count) for column in probabilities.T), key=correct)


def lafak_kernel(graph: Graph, problem: BinaryProblem, ridge: float) -> list[Floats]:
    """Return factors of Z_U Z_Lᵀ (Z_L Z_Lᵀ + ridge I)⁻¹, for Z = S²X on the pair's subgraph."""
    size = len(problem.labeled)
    part = graph.subgraph(np.r_[problem.labeled, problem.test])
    totals = abs(part.features).sum(axis=1, dtype=np.float64)
    x = sparse.diags_array(1 / np.where(totals > 0, totals, 1)) @ part.features
    s = part.propagation
    if graph.num_features < size:
        z = s @ (s @ x.toarray())
        gram = z[:size].T @ z[:size] + ridge * np.eye(graph.num_features)
        return [z[size:], np.linalg.solve(gram, z[:size].T)]
    gram = s @ (s @ (x @ (s[:size] @ s @ x).toarray().T))
    return [np.linalg.solve(gram[:size] + ridge * np.eye(size), gram[size:].T).T]


def _descend(
    loss: Callable[[Tensor, Tensor], Tensor],
    signs: Tensor,
    rng: Generator,
    *,
    steps: int,
    rate: float,
    temperature: float,
) -> Floats:
    """Minimise ``loss(soft labels, probabilities)``, with new logistic noise at each step."""
    # The steps are too small for float32 precision.
    probabilities = torch.full(signs.shape, 0.5, dtype=torch.float64)
    with torch.enable_grad():
        for _ in range(steps):
            noise = torch.from_numpy(rng.logistic(size=signs.shape))
            kept = -torch.tanh((probabilities.requires_grad_().logit() + noise) / (2 * temperature))
            [gradient] = torch.autograd.grad(
                loss(signs * kept.float(), probabilities), probabilities
            )
            probabilities = (probabilities.detach() - rate * gradient).clamp(0.001, 0.999)
    return probabilities.numpy()


def _most_probable(probabilities: Floats, count: int) -> Ints:
    rows = np.argsort(-probabilities, kind="stable")[:count]
    return rows[probabilities[rows] > 0.5]
