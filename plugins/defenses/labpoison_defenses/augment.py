"""The edge predictor that NRGNN and RTGNN train along with their classifiers."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from labpoison_core import Field, Graph
from labpoison_core.arrays import Ints
from labpoison_core.nn import GCNModel, Pattern, Propagation, most_similar
from labpoison_defenses.weighted import Weighted

EMBEDDING_SIZE = 64


class CandidateEdges:
    """The graph's edges and self-loops, and candidate edges from `sources` to `targets`."""

    def __init__(self, graph: Graph, sources: Ints, targets: Ints, device: str) -> None:
        self.ends = sources, targets
        shape = graph.adjacency.shape
        candidates = sparse.csr_array((np.ones(len(sources)), (targets, sources)), shape) > 0
        marked = sparse.csr_array(2.0 * (graph.propagation > 0) + candidates)
        self.pattern = Pattern.of(marked, device)
        self.given = torch.tensor(marked.data >= 2, device=device)

    def weigh(self, embedding: Tensor, threshold: float) -> Weighted:
        """Return the augmented graph, which `normalized` turns into a propagation matrix.

        A given edge weighs 1, and a candidate its score. One below `threshold` is left out.
        """
        with torch.no_grad():
            scores = self.pattern.dots(embedding, embedding)
        pattern, positions = self.pattern.keeping(self.given | (scores >= threshold))
        is_given = self.given.index_select(0, positions)
        return Weighted(pattern, pattern.dots(embedding, embedding).masked_fill(is_given, 1))


class EdgePredictor(GCNModel):
    """Embeds the nodes so that inner products are 1 on edges and 0 elsewhere."""

    def __init__(self, graph: Graph, negatives: int) -> None:
        super().__init__(graph.num_features, EMBEDDING_SIZE, EMBEDDING_SIZE, dropout=0.0)
        self.is_directed = graph.is_directed
        self.draws = (negatives + 1) // 2  # The published code keeps the half with i < j.

    def reconstruction(self, embedding: Tensor, whole: Field) -> Tensor:
        """Return n times the mean squared error, on the edges and on `draws` non-edges a node.

        The non-edges count by their expectation: the sum of all squared scores is that of the small
        Gram matrix, so no pair needs to be drawn.
        """
        (edges, _), size = whole.edges, len(embedding)
        scores, chance = edges.dots(embedding, embedding), self.draws / size
        off_edges = (embedding.T @ embedding).square().sum() - scores.square().sum()
        share = 1 if self.is_directed else 0.5  # An undirected edge has two entries.
        on_edges = share * ((scores - 1).square() * (edges.rows != edges.columns)).sum()
        count = whole.graph.num_edges + chance * (size**2 - len(scores))
        return size * (on_edges + chance * off_edges) / max(1, count)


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
