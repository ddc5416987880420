"""The settings of the defences that expect bad labels or features."""

from __future__ import annotations

from typing import TYPE_CHECKING

from numpy.random import Generator

from labpoison_core import (
    Count,
    DefenderView,
    NonNegative,
    Positive,
    Predictor,
    Probability,
    tuned,
)
from labpoison_core.arrays import Arrays
from labpoison_core.nn import HiddenLayerDefense

if TYPE_CHECKING:
    from labpoison_core import Graph, Model


class CPGCN(HiddenLayerDefense):
    """A GCN that must also predict label-free communities (Zhang et al. 2020)."""

    name = "cpgcn"
    robust = True
    community_weight: NonNegative = tuned(1.0, among=(0.5, 1.0))

    @classmethod
    def prepare(cls, graph: Graph, num_classes: int, rng: Generator) -> Arrays:
        from labpoison_defenses.communities import find_communities

        return {"communities": find_communities(graph, num_classes, rng)}

    def build(self, view: DefenderView) -> Model:
        from labpoison_defenses.communities import CPGCNModel

        return CPGCNModel(self, view)


class AblationGCN(HiddenLayerDefense):
    """A majority vote over passes with nodes and edges ablated (Scholten et al. 2022).

    Attributes
    ----------
    ablation, deletion
        The chance that a pass replaces a node's features, or drops a directed edge.
    skip
        Whether to add the output on each node's intact features, without edges.
    """

    name = "ablation-gcn"
    robust = True
    ablation: Probability = tuned(0.7, among=(0.1, 0.4, 0.7))
    deletion: Probability = tuned(0.1, among=(0.0, 0.1, 0.3))
    skip: bool = True
    votes: Count = 200

    def build(self, view: DefenderView) -> Model:
        from labpoison_defenses.ablation import AblationModel

        return AblationModel(self, view)

    def fit(self, view: DefenderView, rng: Generator) -> Predictor:
        from labpoison_core.nn import train
        from labpoison_defenses.ablation import Majority

        return Majority(train(self.untuned(), view, rng), int(rng.integers(2**62)))


class NRGNN(HiddenLayerDefense):
    """Links nodes to similar labelled and confidently predicted ones (Dai et al. 2021).

    Attributes
    ----------
    links, threshold
        Candidate edges for each node, and the predicted weight below which one is dropped.
    negatives, edge_weight
        Non-edges drawn for each node and epoch, and the weight of the edge predictor's loss.
    confidence, pseudo_weight
        The probability from which a prediction is a pseudo-label, and the weight of their loss.
    """

    name = "nrgnn"
    robust = True
    learning_rate: Positive = tuned(0.01, among=(0.005, 0.01, 0.02))
    epochs: Count = 500
    links: Count = 50
    threshold: NonNegative = 0.1
    negatives: Count = 50
    edge_weight: NonNegative = tuned(0.03, among=(0.01, 0.02, 0.03))
    confidence: Probability = 0.8
    pseudo_weight: NonNegative = tuned(1.0, among=(0.01, 0.1, 1.0, 10.0))

    def build(self, view: DefenderView) -> Model:
        from labpoison_defenses.nrgnn import NRGNNModel

        return NRGNNModel(self, view)


class RTGNN(HiddenLayerDefense):
    """Two GCNs on an augmented graph that sort, correct and add labels (Qian et al. 2023).

    Attributes
    ----------
    links, threshold, negatives, edge_weight, confidence
        As for `NRGNN`.
    noisy_weight
        The weight of a label that is held to be noisy and is not corrected.
    consistency_weight
        The weight of agreement between the two GCNs and between neighbours.
    """

    name = "rtgnn"
    robust = True
    learning_rate: Positive = tuned(0.01, among=(0.005, 0.01, 0.02))
    epochs: Count = 200
    links: Count = 100
    threshold: NonNegative = 0.05
    negatives: Count = 100
    edge_weight: NonNegative = tuned(1.0, among=(0.03, 0.1, 0.3, 1.0))
    confidence: Probability = 0.95
    noisy_weight: NonNegative = tuned(0.1, among=(0.0, 0.05, 0.1, 0.2))
    consistency_weight: NonNegative = tuned(0.1, among=(0.05, 0.1, 0.2))

    def build(self, view: DefenderView) -> Model:
        from labpoison_defenses.rtgnn import RTGNNModel

        return RTGNNModel(self, view)
