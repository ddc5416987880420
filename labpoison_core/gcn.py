"""The default defence."""

from __future__ import annotations

from typing import TYPE_CHECKING

from labpoison_core.contracts import NeuralDefense
from labpoison_core.settings import Count, Probability, tuned

if TYPE_CHECKING:
    from labpoison_core.nn.model import Model
    from labpoison_core.protocol.views import DefenderView


class GCN(NeuralDefense):
    """Two-layer graph convolutional network (Kipf and Welling 2017)."""

    name = "gcn"
    stacks = True
    dropout: Probability = tuned(0.5, among=(0.3, 0.5, 0.7))
    hidden: Count = 64

    def build(self, view: DefenderView) -> Model:
        from labpoison_core.nn.model import GCNModel

        return GCNModel(view.graph.num_features, self.hidden, view.num_classes, self.dropout)
