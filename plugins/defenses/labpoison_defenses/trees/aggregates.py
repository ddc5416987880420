"""A table that describes each node and its neighbourhood, without labels."""

from functools import lru_cache

import numpy as np
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from labpoison_core import Graph
from labpoison_core.arrays import Floats
from labpoison_defenses.trees.defaults import is_tabular

COMPONENTS = 32


@lru_cache(maxsize=1)
def aggregates(graph: Graph) -> Floats:
    """Return the features and the log degree, then their means over 1 and over 2 hops."""
    if is_tabular(graph):
        own = graph.features.toarray()
    else:
        rows = normalize(graph.features if graph.has_features else graph.adjacency)
        left, values, _ = randomized_svd(rows, min(COMPONENTS, *rows.shape), random_state=0)
        own = left * values
    blocks = [np.c_[own, np.log1p(graph.degree)].astype(np.float32)]
    for _ in range(2):
        blocks.append((graph.adjacency @ blocks[-1] / graph.strength[:, None]).astype(np.float32))
    return np.hstack(blocks)
