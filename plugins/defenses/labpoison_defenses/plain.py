"""The settings of the victims that take no precaution against bad labels."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from labpoison_core import (
    GCN,
    Count,
    DefenderView,
    Defense,
    LabpoisonError,
    NeuralDefense,
    NonNegative,
    Positive,
    Predictions,
    Predictor,
    Probability,
    tuned,
)
from labpoison_core.nn import HiddenLayerDefense

if TYPE_CHECKING:
    from torch import nn

    from labpoison_core import Model


class MLP(HiddenLayerDefense):
    """Two dense layers that ignore the edges."""

    name = "mlp"
    stacks = True

    def build(self, view: DefenderView) -> Model:
        from labpoison_defenses.models import MLPModel

        return MLPModel(view.graph.num_features, self.hidden, view.num_classes, self.dropout)


class SGC(NeuralDefense):
    """Logistic regression on propagated features (Wu et al. 2019)."""

    name = "sgc"
    stacks = True
    hops: Count = 2

    def build(self, view: DefenderView) -> Model:
        from labpoison_defenses.models import SGCModel

        return SGCModel(view.graph.num_features, view.num_classes, self.hops)


class GAT(HiddenLayerDefense):
    """Two layers of graph attention (Veličković et al. 2018)."""

    name = "gat"
    heads: Count = 8

    def __post_init__(self) -> None:
        if self.hidden % self.heads:
            raise LabpoisonError(f"gat cannot share hidden={self.hidden} among {self.heads} heads.")

    def build(self, view: DefenderView) -> Model:
        from labpoison_defenses.attention import GATModel

        features = view.graph.num_features
        return GATModel(features, self.hidden, view.num_classes, self.dropout, self.heads)


class APPNP(HiddenLayerDefense):
    """An MLP followed by personalised PageRank (Gasteiger et al. 2019)."""

    name = "appnp"
    stacks = True
    teleport: Probability = tuned(0.1, among=(0.1, 0.3, 0.5, 0.8))
    hops: Count = 10

    def build(self, view: DefenderView) -> Model:
        from labpoison_defenses.models import APPNPModel, MLPModel

        mlp = MLPModel(view.graph.num_features, self.hidden, view.num_classes, self.dropout)
        return APPNPModel(mlp, self.hops, self.teleport)


class JKNet(HiddenLayerDefense):
    """Two convolutions whose outputs are concatenated (Xu et al. 2018)."""

    name = "jknet"
    stacks = True

    def build(self, view: DefenderView) -> Model:
        from labpoison_defenses.models import JKNetModel

        return JKNetModel(view.graph.num_features, self.hidden, view.num_classes, self.dropout)


class SAGE(HiddenLayerDefense):
    """Two GraphSAGE layers with mean aggregation (Hamilton et al. 2017)."""

    name = "sage"
    stacks = True

    def build(self, view: DefenderView) -> Model:
        from labpoison_defenses.models import SAGEModel

        return SAGEModel(view.graph.num_features, self.hidden, view.num_classes, self.dropout)


class ModuleDefense(HiddenLayerDefense):
    """A PyG model of your own."""

    @abstractmethod
    def module(self, features: int, classes: int) -> nn.Module:
        """Return a new module whose ``forward(x, edge_index)`` or ``forward(data)`` gives logits.

        Build it with ``self.hidden`` and the tuned ``self.dropout``.
        """

    def build(self, view: DefenderView) -> Model:
        from labpoison_defenses.wrapper import WrappedModule

        return WrappedModule(self.module(view.graph.num_features, view.num_classes), view)


class LabelPropagation(Defense):
    """Spread the labels along the edges, without features (Zhou et al. 2003)."""

    name = "label-propagation"
    alpha: Probability = tuned(0.9, among=(0.5, 0.8, 0.9, 0.99))
    hops: Count = tuned(10, among=(3, 10, 30))

    def fit(self, view: DefenderView, rng: np.random.Generator) -> Predictions:
        settings = self.untuned()
        scale = view.graph.strength[:, None] ** -0.5
        scores = seeds = np.zeros((view.graph.num_nodes, view.num_classes))
        seeds[view.train_nodes, view.train_labels] = 1
        for _ in range(settings.hops):
            spread = scale * (view.graph.adjacency @ (scale * scores))
            scores = np.minimum(settings.alpha * spread + (1 - settings.alpha) * seeds, 1)
        return Predictions(np.where(scores.any(1), scores.argmax(1), seeds.sum(0).argmax()))


class ValidationOnly(GCN):
    """A GCN trained on the validation labels alone: the control for pitfall P6."""

    name = "validation-only"
    learning_rate: Positive = 0.01
    weight_decay: NonNegative = 5e-4
    dropout: Probability = 0.5
    epochs: Count = 200

    def fit(self, view: DefenderView, rng: np.random.Generator) -> Predictor:
        swapped = replace(
            view, train_nodes=view.validation_nodes, train_labels=view.validation_labels
        )
        return super().fit(swapped.holding_out(view.train_nodes[:0]), rng)
