"""Propagated features as a few dense columns, for when labels and features are both many."""

from functools import lru_cache

import numpy as np
from scipy.linalg import lu

from labpoison_core import Graph
from labpoison_core.arrays import Floats


@lru_cache(maxsize=2)
def propagated(graph: Graph, hops: int, rank: int) -> Floats:
    """Return S^hops X or, if it is wider than `rank`, about its first principal directions."""
    s, x = graph.propagation.astype(np.float32), graph.features

    def spread(dense: Floats, transposed: bool = False) -> Floats:
        for _ in range(hops):
            dense = (s.T if transposed else s) @ dense
        return dense

    if graph.num_features <= rank:
        return spread(x.toarray())
    directions = np.random.default_rng(0).standard_normal((graph.num_features, rank), np.float32)
    for _ in range(2):  # Subspace iteration (Halko et al. 2011).
        directions = x.T @ spread(spread(x @ lu(directions, permute_l=True)[0]), transposed=True)
    return spread(x @ np.linalg.qr(directions).Q)
