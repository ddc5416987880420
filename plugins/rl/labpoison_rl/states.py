"""What the agent observes of one graph."""

from collections.abc import Callable

import numpy as np

from labpoison_rl.sample import Sample

ITERATIONS, DAMPING = 30, 0.85


def degrees(graph: Sample) -> list[float]:
    """The paper's state: the mean, highest and lowest degree, with self-loops."""
    degree = graph.degree + 1
    return [degree.mean(), float(degree.max()), float(degree.min())]


def centralities(graph: Sample) -> list[float]:
    """The degrees, the size, and the range of PageRank and of eigenvector centrality.

    Both centralities count self-loops and are scaled to a mean of 1.
    """
    pagerank = eigenvector = np.ones(graph.size)
    for _ in range(ITERATIONS):
        outflow = pagerank / (graph.degree + 1)
        pagerank = 1 - DAMPING + DAMPING * (graph.neighbour_sum(outflow) + outflow)
        eigenvector = graph.neighbour_sum(eigenvector) + eigenvector
        eigenvector /= eigenvector.mean()
    ranges = [pagerank.max(), pagerank.min(), eigenvector.max(), eigenvector.min()]
    return [*degrees(graph), graph.size, *ranges]


STATES: dict[str, Callable[[Sample], list[float]]] = {
    "degrees": degrees,
    "centralities": centralities,
}
