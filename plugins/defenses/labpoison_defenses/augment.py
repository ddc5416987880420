"""The edge predictor that NRGNN and RTGNN train along with their classifiers."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from labpoison_core import Field, Graph
from labpoison_core.arrays import Ints
from labpoison_core.nn import GCNModel, Propagation, most_similar
from labpoison_defenses.pattern import Pattern, Weighted

EMBEDDING_SIZE = 64


class CandidateEdges:
    """The graph's edges and self-loops, and candidate edges from `sources` to `targets`."""

    def __init__(self, graph: Graph, sources: Ints, targets: Ints, device: str) -> None:
        self.ends = sources, targets
        shape = graph.adjacency.shape
        candidates = sparse.csr_array((np.ones(len(sources)), (targets, sources)), shape) > 0
        marked = sparse.csr_array(2.0 * (graph.propagation > 0) + candidates)
        self.pattern = Pattern(marked, device)
        self.given = self.pattern.sparse.values >= 2
        rows, columns = self.pattern.rows, self.pattern.columns
        real = self.given & (rows != columns if graph.is_directed else rows < columns)
        self.real = real.nonzero()[:, 0]

    def weigh(self, embedding: Tensor, threshold: float) -> tuple[Weighted, Tensor]:
        """Return the normalised augmented graph, and the scores of the real edges.

        A given edge weighs 1; a candidate weighs its score, or 0 below `threshold`.
        """
        scores = self.pattern.dots(embedding, embedding)
        weights = torch.where(self.given, 1, scores * (scores >= threshold))
        scale = self.pattern.row_sums(weights).rsqrt()
        return Weighted(self.pattern, weights, scale, scale), scores.index_select(0, self.real)


class EdgePredictor(GCNModel):
    """Embeds the nodes so that inner products are 1 on edges and 0 elsewhere."""

    def __init__(self, graph: Graph, negatives: int) -> None:
        super().__init__(graph.num_features, EMBEDDING_SIZE, EMBEDDING_SIZE, dropout=0.0)
        self.graph = graph
        self.draws = (negatives + 1) // 2  # The published code keeps the half with i < j.
        self.rng = np.random.default_rng(int(torch.randint(2**62, ())))

    def reconstruction(self, embedding: Tensor, on_edges: Tensor) -> Tensor:
        """Return n times the mean squared error, on the edges and on freshly drawn non-edges."""
        size = len(embedding)
        columns = np.sort(self.rng.integers(size, size=(size, self.draws), dtype=np.int32)).ravel()
        offsets = np.arange(size + 1, dtype=np.int32) * self.draws
        drawn = sparse.csr_array((np.ones(len(columns), bool), columns, offsets), (size, size))
        non_edges = sparse.csr_array(drawn > self.graph.propagation.astype(bool))
        off_edges = Pattern(non_edges, str(embedding.device)).dots(embedding, embedding)
        errors = (on_edges - 1).square().sum() + off_edges.square().sum()
        return size * errors / max(1, len(on_edges) + len(off_edges))


class AugmentedGCN(GCNModel):
    """A two-layer GCN that runs on the whole graph with a given propagation matrix."""

    def hidden(self, whole: Field, propagation: Propagation) -> Tensor:
        return self.first(whole.features, propagation).relu_()

    def logits(self, hidden: Tensor, propagation: Propagation) -> Tensor:
        return self.second(self.dropout(hidden), propagation)


def similar_pairs(graph: Graph, nodes: Ints, among: Ints, count: int) -> tuple[Ints, Ints]:
    """Return (sources, targets): each of `nodes` and its `count` most similar nodes in `among`."""
    nearest = most_similar(graph.features, nodes, among, count)
    return nodes.repeat(nearest.shape[1]), nearest.ravel()
