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
    """The nodes of two classes, with labels of ±1."""

    labeled: Ints
    test: Ints
    signs: Tensor
    truth: Tensor

    @classmethod
    def of(cls, view: AttackerView, pair: Pair) -> "BinaryProblem":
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

    def loss(labels: Tensor, chances: Tensor) -> Tensor:
        error = torch.tanh(10 * (kernel @ labels)) - problem.truth
        return 0.005 * chances.square().sum() - error.square().sum() / 2

    chances = _descend(loss, problem.signs, rng, steps=steps, rate=1e-6, temperature=0.2)
    return _likeliest(chances[:, 0], count)


def lafak_flips(
    graph: Graph, problem: BinaryProblem, count: int, rng: Generator, *, ridge: float, steps: int
) -> Ints:
    """Minimise a linearised GCN's smoothed accuracy, at every sharpness at once; keep the best."""
    factors = [torch.tensor(factor).float() for factor in lafak_kernel(graph, problem, ridge)]
    sharpness = torch.tensor(SHARPNESS).float()

    def scores(labels: Tensor) -> Tensor:
        return reduce(lambda right, left: left @ right, reversed(factors), labels)

    def loss(labels: Tensor, chances: Tensor) -> Tensor:
        return (problem.truth * torch.tanh(sharpness * scores(labels))).mean(0).sum()

    def correct(rows: Ints) -> int:
        signs = problem.signs.clone()
        signs[rows] *= -1
        return int((scores(signs).sign() == problem.truth).sum())

    signs = problem.signs.expand(-1, len(sharpness))
    chances = _descend(loss, signs, rng, steps=steps, rate=1e-4, temperature=0.5)
    return min((_likeliest(column, count) for column in chances.T), key=correct)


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
    """Descend ``loss(soft labels, chances)``, with fresh logistic noise for each node and step."""
    chances = torch.full(signs.shape, 0.5, dtype=torch.float64)  # Steps are below float32's grain.
    with torch.enable_grad():
        for _ in range(steps):
            noise = torch.from_numpy(rng.logistic(size=signs.shape))
            kept = -torch.tanh((chances.requires_grad_().logit() + noise) / (2 * temperature))
            [gradient] = torch.autograd.grad(loss(signs * kept.float(), chances), chances)
            chances = (chances.detach() - rate * gradient).clamp(0.001, 0.999)
    return chances.numpy()


def _likeliest(chances: Floats, count: int) -> Ints:
    rows = np.argsort(-chances, kind="stable")[:count]
    return rows[chances[rows] > 0.5]
