"""The default defence."""

from __future__ import annotations

from typing import TYPE_CHECKING

from labpoison_core.nn.defense import HiddenLayerDefense

if TYPE_CHECKING:
    from labpoison_core.contracts.view import DefenderView
    from labpoison_core.nn.model import Model


class GCN(HiddenLayerDefense):
    """Two-layer graph convolutional network (Kipf and Welling 2017).

    Its settings are ``hidden``, ``dropout``, ``learning_rate``, ``weight_decay``, ``epochs`` and
    ``patience``; see `HiddenLayerDefense` and `Recipe`.

    Examples
    --------
    >>> GCN(hidden=32, dropout=0.5).label
    'gcn:dropout=0.5,hidden=32'
    """

    name = "gcn"
    stacks = True

    def build(self, view: DefenderView) -> Model:
        """Return an untrained `GCNModel`."""
        from labpoison_core.nn.model import GCNModel

        return GCNModel(view.graph.num_features, self.hidden, view.num_classes, self.dropout)
