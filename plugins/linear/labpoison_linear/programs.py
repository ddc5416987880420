"""The attacker's optimisation problems, in a form that is independent of the solver."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from labpoison_core.arrays import Floats, Ints
from labpoison_core.data import Sparse

MARGIN = 1e-5  # A node is misclassified if a wrong class's score is higher by this much.


@dataclass(frozen=True)
class Program:
    """Minimise ``offset + costs @ x`` with ``low <= matrix @ x <= high``, ``0 <= x <= limits``.

    `start` is a feasible point for the solver to improve.
    """

    costs: Floats
    matrix: Sparse
    low: Floats
    high: Floats
    limits: Floats
    integral: bool
    offset: float = 0.0
    start: Floats | None = None


@dataclass(frozen=True)
class FlipConstraints:
    """The feasible labellings: at most `count` labels change, each to an allowed class.

    Attributes
    ----------
    labels : shape (n_labeled,)
        The current class indices.
    allowed : shape (n_labeled, num_classes)
        Whether each label may be flipped to each class.
    count
        Maximum number of flips.
    """

    labels: Ints
    allowed: NDArray[np.bool_]
    count: int

    @property
    def one_hot(self) -> Floats:
        return np.eye(self.allowed.shape[1])[self.labels]

    def decode(self, solution: Floats) -> Ints:
        """Read the labels from a solution, which starts with the flattened one-hot labels H."""
        return solution[: self.allowed.size].reshape(self.allowed.shape).argmax(1)


def solve_by_sorting(contributions: Floats, constraints: FlipConstraints) -> Ints:
    """Solve `score_program` by sorting: it separates over the rows of H (Proposition 2)."""
    rows = np.arange(len(contributions))
    change = contributions - contributions[rows, constraints.labels, None]
    costs = np.where(constraints.allowed, change, np.inf)
    chosen = np.argsort(costs.min(1), kind="stable")[: constraints.count]
    chosen = chosen[costs.min(1)[chosen] < 0]
    labels = constraints.labels.copy()
    labels[chosen] = costs[chosen].argmin(1)
    return labels


def score_program(contributions: Floats, constraints: FlipConstraints) -> Program:
    """Build the LP relaxation of Eq. 2: minimise sum(M ∘ H), the true classes' total score.

    Each row of H sums to 1, and all but `count` rows stay as they are. The constraints are
    totally unimodular, so every vertex is a labelling (Proposition 1).
    """
    size, classes = contributions.shape
    row_sums = sparse.kron(sparse.eye_array(size), np.ones((1, classes)))
    unchanged = sparse.csr_array(constraints.one_hot.reshape(1, -1))
    return Program(
        costs=contributions.ravel(),
        matrix=sparse.csr_array(sparse.vstack([row_sums, unchanged])),
        low=np.r_[np.ones(size), size - constraints.count],
        high=np.r_[np.ones(size), size],
        limits=np.maximum(constraints.allowed, constraints.one_hot).ravel(),
        integral=False,
    )


def count_correct(weights: Floats, truth: Ints, one_hot: Floats) -> int:
    """Evaluate the objective of `accuracy_program`."""
    scores = weights @ one_hot
    return int((scores.max(1) - scores[np.arange(len(truth)), truth] < MARGIN / 2).sum())


def accuracy_program(
    weights: Floats,
    truth: Ints,
    constraints: FlipConstraints,
    margin: float = MARGIN,
    start: Ints | None = None,
) -> Program:
    """Build the MILP that minimises the number of test nodes that are predicted as `truth`.

    `weights` is Q. A binary indicator w[t, b] is 1 only if class b scores higher than the true
    class y of node t:

        Q[t] @ (H[:, b] - H[:, y]) >= margin - slack[t, b] (1 - w[t, b]),    Σ_b w[t, b] <= 1.

    The slack (big-M) comes from the lowest score difference within the budget. Indicators that no
    feasible labelling can set to 1 are left out. `start` is a feasible labelling to begin with.
    """
    base = score_program(np.zeros(constraints.allowed.shape), constraints)
    classes = constraints.allowed.shape[1]
    differences: list[Any] = []
    node_groups, slacks = [], []
    for true, wrong in np.argwhere(~np.eye(classes, dtype=bool)):
        nodes = np.flatnonzero(truth == true)
        sign = np.eye(classes)[wrong] - np.eye(classes)[true]
        lowest = -_max_difference(weights[nodes], -sign, constraints)
        possible = _max_difference(weights[nodes], sign, constraints) >= margin
        differences.append(
            sparse.kron(weights[nodes[possible]], sparse.csr_array(sign[None]), "csr")
        )
        node_groups.append(nodes[possible])
        slacks.append(np.maximum(margin - lowest[possible], 0))
    indicator_nodes, slack = np.concatenate(node_groups), np.concatenate(slacks)
    ones = np.ones(len(slack))
    one_per_node = sparse.coo_array(
        (ones, (indicator_nodes, np.arange(len(slack)))), (len(truth), len(slack))
    )
    difference = sparse.vstack(differences) @ sparse.diags_array(base.limits)
    point = None
    if start is not None:
        one_hot, indicators = np.eye(classes)[start].ravel(), np.zeros(len(slack))
        won = np.flatnonzero(difference @ one_hot >= margin)
        indicators[won[np.unique(indicator_nodes[won], return_index=True)[1]]] = 1
        point = np.r_[one_hot, indicators]
    blocks: Any = [
        [base.matrix, None],
        [difference, sparse.diags_array(-slack)],
        [None, one_per_node],
    ]
    return Program(
        costs=np.r_[base.costs, -ones],
        matrix=sparse.csr_array(sparse.block_array(blocks)),
        low=np.r_[base.low, margin - slack, np.zeros(len(truth))],
        high=np.r_[base.high, np.inf * ones, np.ones(len(truth))],
        limits=np.r_[base.limits, ones],
        integral=True,
        offset=len(truth),
        start=point,
    )


def fewest_flips_program(
    weights: Floats, classes: Ints, constraints: FlipConstraints, margin: float
) -> Program:
    """Build the MILP for the fewest flips that change every prediction in `classes`."""
    program = accuracy_program(weights, classes, constraints, margin)
    costs, low = np.zeros(len(program.costs)), program.low.copy()
    costs[: constraints.allowed.size] = -constraints.one_hot.ravel()
    low[-len(classes) :] = 1  # Every node must have one indicator set.
    return replace(program, costs=costs, low=low, offset=len(constraints.labels))


def _max_difference(weights: Floats, sign: Floats, constraints: FlipConstraints) -> Floats:
    """Maximise ``weights @ H @ sign`` under the constraints, separately for each row."""
    steps = np.where(constraints.allowed, sign - sign[constraints.labels, None], 0)
    gains = np.maximum(weights * steps.max(1), weights * steps.min(1))
    largest = np.sort(gains)[:, ::-1][:, : constraints.count]
    return weights @ sign[constraints.labels] + largest.sum(1)
