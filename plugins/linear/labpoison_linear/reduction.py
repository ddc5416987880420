"""Low-rank propagated features, for datasets with many labels and many features."""

from functools import lru_cache

import numpy as np
from scipy.linalg import lu

from labpoison_core import Graph
from labpoison_core.arrays import Floats


@lru_cache(maxsize=2)
def propagated(graph: Graph, hops: int, rank: int) -> Floats:
    """Return S^hops X, reduced to `rank` approximate principal components if it is wider."""
    s, x = graph.propagation.astype(np.float32), graph.features

    def propagate(dense: Floats, transposed: bool = False) -> Floats:
        for _ in range(hops):
            dense = (s.T if transposed else s) @ dense
        return dense

    if graph.num_features <= rank:
        return propagate(x.toarray())
    directions = np.random.default_rng(0).standard_normal((graph.num_features, rank), np.float32)
    for _ in range(2):  # Subspace iteration (Halko et al. 2011).
        directions = x.T @ propagate(
            propagate(x @ lu(directions, permute_l=True)[0]), transposed=True
        )
    return propagate(x @ np.linalg.qr(directions).Q)
