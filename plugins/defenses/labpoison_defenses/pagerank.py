"""Personalised PageRank of constant scores."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from labpoison_core.arrays import Floats
    from labpoison_core.data import Sparse

HOPS = 10


def pagerank(propagation: Sparse, seeds: Floats, teleport: float, hops: int = HOPS) -> Floats:
    """Propagate each column of `seeds`, keeping its dtype. A teleport of 1 changes nothing."""
    scores = seeds
    for _ in range(hops if teleport < 1 else 0):
        scores = (1 - teleport) * (propagation @ scores) + teleport * seeds
    return scores
