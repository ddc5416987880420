"""Standard models, which have no protection against wrong labels."""

from __future__ import annotations

import logging
from abc import abstractmethod
from dataclasses import replace
from functools import cache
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
    """A two-layer perceptron on the node features; it ignores the edges."""

    name = "mlp"
    stacks = True

    def build(self, view: DefenderView) -> Model:
        from labpoison_defenses.models import MLPModel

        return MLPModel(view.graph.num_features, self.hidden, view.num_classes, self.dropout)


class SGC(NeuralDefense):
    """Logistic regression on propagated features (Wu et al. 2019).

    Attributes
    ----------
    hops
        The number of propagation steps.
    """

    name = "sgc"
    stacks = True
    hops: Count = 2

    def build(self, view: DefenderView) -> Model:
        from labpoison_defenses.models import SGCModel

        return SGCModel(view.graph.num_features, view.num_classes, self.hops)


class GAT(HiddenLayerDefense):
    """A two-layer graph attention network (Veličković et al. 2018).

    Attributes
    ----------
    heads
        The number of attention heads in the first layer. It must divide `hidden`.
    """

    name = "gat"
    heads: Count = 8

    def __post_init__(self) -> None:
        if self.hidden % self.heads:
            raise LabpoisonError(
                f"gat needs hidden ({self.hidden}) to be a multiple of heads ({self.heads})."
            )

    def build(self, view: DefenderView) -> Model:
        from labpoison_defenses.attention import GATModel

        features = view.graph.num_features
        return GATModel(features, self.hidden, view.num_classes, self.dropout, self.heads)


class APPNP(HiddenLayerDefense):
    """An MLP followed by personalised PageRank (Gasteiger et al. 2019).

    Attributes
    ----------
    teleport
        The teleport probability of PageRank; ``alpha`` in PyG.
    hops
        The number of propagation steps; ``K`` in PyG.
    """

    name = "appnp"
    stacks = True
    teleport: Probability = tuned(0.1, among=(0.1, 0.3, 0.5, 0.8))
    hops: Count = 10

    def build(self, view: DefenderView) -> Model:
        from labpoison_defenses.models import APPNPModel, MLPModel

        mlp = MLPModel(view.graph.num_features, self.hidden, view.num_classes, self.dropout)
        return APPNPModel(mlp, self.hops, self.teleport)


class JKNet(HiddenLayerDefense):
    """A jumping knowledge network: two GCN layers, outputs concatenated (Xu et al. 2018)."""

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
    """The base class that turns your own PyG module into a defence.

    Subclass it, set `name` and define `module`. Then pass an instance as ``defense=`` in Python,
    or use ``--plugin FILE.py --defense NAME`` on the command line.

    labpoison trains the module with Adam, cross-entropy and early stopping, and the meta attacks
    can differentiate through it. The settings ``learning_rate``, ``weight_decay`` and ``dropout``
    are tuned on validation labels, unless you pass a value. ``hidden`` and ``epochs`` are fixed.

    - To change a default, assign it in the class: ``hidden = 256``.
    - To add a setting, annotate it: ``layers: int = 2``, or
      ``layers: int = tuned(2, among=(2, 3))`` to have it tuned.
    - To replace the cross-entropy, define ``loss(self, logits, targets, epoch)``. Both arrays have
      the shape (n_train, num_classes), and `epoch` counts from 0. Use `targets` as weights: the
      meta attacks pass soft labels. A method ``loss`` of the module itself is not called.

    Attributes
    ----------
    use_shortcuts
        Keep the features sparse, pass messages by sparse products, and compute only the receptive
        field. Each shortcut is dropped if it changes the module's outputs or gradients.

    Examples
    --------
    >>> from torch_geometric.nn import GIN
    >>> from labpoison_core import evaluate
    >>> class MyGIN(ModuleDefense):
    ...     name = "my-gin"
    ...     layers: int = 2
    ...     def module(self, features, classes):
    ...         return GIN(features, self.hidden, self.layers, classes, dropout=self.dropout)
    >>> report = evaluate(
    ...     "demo:nodes=120,classes=3,features=30",
    ...     attack="random",
    ...     defense=MyGIN(epochs=5),
    ...     splits=1, trials=1, folds=1, jobs=1,
    ... )
    >>> report.rows[-1].status
    'ok'
    """

    use_shortcuts: bool = True

    @abstractmethod
    def module(self, features: int, classes: int) -> nn.Module:
        """Return a new, untrained module. It is called once for each fit.

        Build it from the settings, such as ``self.hidden`` and ``self.dropout``, which hold the
        values of the current tuning trial. labpoison moves it to the device.

        Parameters
        ----------
        features
            The number of input features per node.
        classes
            The number of classes.

        Returns
        -------
        torch.nn.Module
            Its ``forward(x, edge_index)`` or ``forward(data)`` must return logits of shape
            (num_nodes, classes). ``x`` has the shape (num_nodes, features), and ``edge_index``
            (2, num_edges). ``data`` is a PyG ``Data`` with those two, with ``edge_weight`` if the
            graph is weighted, and without labels. If ``forward`` has a parameter ``edge_weight``,
            it receives the edge weights, of shape (num_edges,). A required ``edge_attr`` receives
            them with the shape (num_edges, 1).
        """

    def build(self, view: DefenderView) -> Model:
        """Wrap a new `module` for the trainer. Subclasses need not override this."""
        from labpoison_defenses.modules.checking import safe_shortcuts
        from labpoison_defenses.modules.pyg_fix import fix_pyg
        from labpoison_defenses.modules.wrapper import WrappedModule

        fix_pyg()
        module = self.module(view.graph.num_features, view.num_classes)
        if callable(getattr(module, "loss", None)) and type(self).loss is ModuleDefense.loss:
            _warn_of_unused_loss(type(module).__name__, type(self).__name__)
        model = WrappedModule(module, view)
        if self.use_shortcuts:
            model.shortcuts = safe_shortcuts(model, view)
        model.try_out(view)
        return model


@cache
def _warn_of_unused_loss(module: str, defense: str) -> None:
    logging.getLogger("labpoison").warning(
        "%s.loss is not called: training uses the cross-entropy. To change that, define "
        "loss(self, logits, targets, epoch) on %s.",
        module,
        defense,
    )


class LabelPropagation(Defense):
    """Propagate the labels along the edges, without features (Zhou et al. 2003).

    Attributes
    ----------
    alpha
        The weight of the neighbours' scores in each step; the given labels get 1 - alpha.
    hops
        The number of propagation steps.
    """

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
        scores = np.where(scores.any(1, keepdims=True), scores, seeds.sum(0))
        scores *= view.metric.class_weights(view.train_labels, view.num_classes)
        return Predictions(scores.argmax(1), scores / scores.sum(1, keepdims=True))


class ValidationOnly(GCN):
    """A GCN trained on the validation labels only: the control for pitfall P6.

    It is not tuned. It shows what accuracy clean validation labels give by themselves.
    """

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
