"""Adapt an ordinary PyG module to the core's `Model` interface."""

import inspect
from annotationlib import Format
from enum import Enum
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from labpoison_core import DefenderView, Field, LabpoisonError, Model
from labpoison_core.nn import Dropout, field_of
from labpoison_defenses.modules.layers import edges_of, known_layers, replaced
from labpoison_defenses.modules.recording import Recording
from labpoison_defenses.modules.steps import dense_features

SIGNATURES = (
    "Define forward(data) or forward(x, edge_index). The second form may also take edge_weight "
    "or edge_attr, which receive the edge weights."
)


class Shortcuts(Enum):
    """How a module is run, from the fastest way to the plainest."""

    ALL = "with every shortcut"
    FEATURES = "with PyG's own message passing"
    NONE = "as it is written"


class WrappedModule(Model):
    """Gives the module the whole graph and no labels."""

    def __init__(self, module: nn.Module, view: DefenderView) -> None:
        super().__init__()
        if not isinstance(module, nn.Module):
            raise LabpoisonError(f"module() must return a torch Module, not {module!r}.")
        self.module, self.shortcuts = module.to(view.device).eval(), Shortcuts.NONE
        self.known, self.classes = known_layers(module), view.num_classes
        self.dropouts: dict[float, Dropout] = {}
        parameters = inspect.signature(module.forward, annotation_format=Format.STRING).parameters
        required = [
            name
            for name, p in parameters.items()
            if p.default is p.empty and p.kind < p.VAR_POSITIONAL
        ]
        self.takes_data = len(required) == 1 and "edge_index" not in parameters
        self.takes_weights = "edge_weight" in parameters or (
            self.takes_data and bool((view.graph.adjacency.data != 1).any())
        )
        self.takes_attributes = "edge_attr" in required
        if unknown := set(required[2:]) - {"edge_weight", "edge_attr"}:
            raise LabpoisonError(f"The module's forward needs '{min(unknown)}'. {SIGNATURES}")

    def try_out(self, view: DefenderView) -> None:
        """Run the module once, so that a wrong signature gets a clear message."""
        try:
            with torch.no_grad():
                self(field_of(view.graph, view.train_nodes[:1], view.device))
        except (TypeError, AttributeError) as error:
            raise LabpoisonError(f"The module failed: {error}. {SIGNATURES}") from error

    def drop(self, x: Tensor, p: float) -> Tensor:
        if p not in self.dropouts:
            self.dropouts[p] = Dropout(p)
        return self.dropouts[p].forward(x)

    def encode(self, field: Field) -> None:
        """Do nothing: the whole forward pass runs in `classify`."""

    def classify(self, hidden: None, field: Field) -> Tensor:
        if self.shortcuts is Shortcuts.NONE:
            return self._run(dense_features(field.whole).clone(), field.whole)[field.nodes]
        recording = Recording(field.whole, self.drop)
        with replaced(self.known if self.shortcuts is Shortcuts.ALL else [], recording), recording:
            output = self._run(recording.defer(recording.features), field.whole)
        return recording.finish(output, field)

    def _run(self, x: Tensor, whole: Field) -> Tensor:
        edges = edges_of(whole)
        edge_index = edges.index.clone()  # The module may change its inputs.
        extra: dict[str, Any] = {"edge_weight": edges.weights.clone()} if self.takes_weights else {}
        if self.takes_attributes:
            extra["edge_attr"] = edges.weights[:, None].clone()
        if self.takes_data:
            output = self.module(Data(x=x, edge_index=edge_index, **extra))
        else:
            output = self.module(x, edge_index, **extra)
        expected = (len(whole), self.classes)
        if (found := getattr(output, "shape", type(output).__name__)) != expected:
            raise LabpoisonError(f"The module must return logits of shape {expected}, not {found}.")
        return output
