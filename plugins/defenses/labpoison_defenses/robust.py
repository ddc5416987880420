"""Defences that are designed for noisy labels or perturbed features."""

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
    """A GCN that also learns to predict each node's community (Zhang et al. 2020).

    The communities are k-means clusters of node2vec embeddings, so they do not depend on labels.

    Attributes
    ----------
    community_weight
        The weight of the community loss.
    """

    name = "cpgcn"
    robust = True
    community_weight: NonNegative = tuned(1.0, among=(0.5, 1.0))

    @classmethod
    def prepare(cls, graph: Graph, num_classes: int, rng: Generator) -> Arrays:
        from labpoison_defenses.communities import find_communities

        return {"communities": find_communities(graph, num_classes, rng)}

    def build(self, view: DefenderView) -> Model:
        from labpoison_defenses.communities import CPGCNModel

        return CPGCNModel(
            view, hidden=self.hidden, dropout=self.dropout, community_weight=self.community_weight
        )


class AblationGCN(HiddenLayerDefense):
    """A majority vote of GCN passes with random node and edge ablation (Scholten et al. 2022).

    Attributes
    ----------
    ablation
        The probability that a pass replaces a node's features with a learned token.
    deletion
        The probability that a pass drops a directed edge.
    skip
        Whether to add a skip connection: the output on each node's own features, without edges.
    votes
        The number of random passes in the vote.
    """

    name = "ablation-gcn"
    robust = True
    ablation: Probability = tuned(0.7, among=(0.1, 0.4, 0.7))
    deletion: Probability = tuned(0.1, among=(0.0, 0.1, 0.3))
    skip: bool = True
    votes: Count = 200

    def build(self, view: DefenderView) -> Model:
        from labpoison_defenses.ablation import AblationModel

        return AblationModel(
            view,
            hidden=self.hidden,
            dropout=self.dropout,
            ablation=self.ablation,
            deletion=self.deletion,
            skip=self.skip,
        )

    def fit(self, view: DefenderView, rng: Generator) -> Predictor:
        from labpoison_core.nn import train
        from labpoison_defenses.ablation import MajorityVote

        settings = self.untuned()
        trained = train(settings, view, rng)
        return MajorityVote(trained, seed=int(rng.integers(2**62)), votes=settings.votes)


class NRGNN(HiddenLayerDefense):
    """A GCN with added edges to similar labelled and pseudo-labelled nodes (Dai et al. 2021).

    Attributes
    ----------
    links
        The number of most similar nodes to which each node gets a candidate edge.
    threshold
        The predicted weight below which a candidate edge is dropped.
    negatives
        The number of negative samples per node and epoch for the edge predictor.
    edge_weight
        The weight of the edge predictor's loss.
    confidence
        The predicted probability above which a prediction becomes a pseudo-label.
    pseudo_weight
        The weight of the loss on pseudo-labels.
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

        return NRGNNModel(
            view,
            hidden=self.hidden,
            dropout=self.dropout,
            links=self.links,
            threshold=self.threshold,
            negatives=self.negatives,
            edge_weight=self.edge_weight,
            confidence=self.confidence,
            pseudo_weight=self.pseudo_weight,
        )


class RTGNN(HiddenLayerDefense):
    """Two GCNs on an augmented graph that select, correct and add labels (Qian et al. 2023).

    Attributes
    ----------
    links
        The number of most similar nodes to which each node gets a candidate edge.
    threshold
        The predicted weight below which a candidate edge is dropped.
    negatives
        The number of negative samples per node and epoch for the edge predictor.
    edge_weight
        The weight of the edge predictor's loss.
    confidence
        The predicted probability above which a prediction becomes a pseudo-label.
    noisy_weight
        The weight of a label that is classified as noisy and is not corrected.
    consistency_weight
        The weight of the consistency loss between the two GCNs and between neighbours.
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

        return RTGNNModel(
            view,
            hidden=self.hidden,
            dropout=self.dropout,
            epochs=self.epochs,
            links=self.links,
            threshold=self.threshold,
            negatives=self.negatives,
            edge_weight=self.edge_weight,
            confidence=self.confidence,
            noisy_weight=self.noisy_weight,
            consistency_weight=self.consistency_weight,
        )
