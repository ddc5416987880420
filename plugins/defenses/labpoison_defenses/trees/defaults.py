"""The untuned settings of boosted trees, and the data that they suit. `sift` uses both too."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from labpoison_core import Graph

ROUNDS, LEAVES, RATE = 60, 12, 0.12
FEW_FEATURES, FEW_CLASSES = 100, 10


def is_tabular(graph: Graph) -> bool:
    return graph.has_features and graph.num_features <= FEW_FEATURES
