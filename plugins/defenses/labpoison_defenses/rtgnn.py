"""RTGNN: two peer GCNs select clean labels, correct noisy ones and add pseudo-labels."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labpoison_core import DefenderView, Field, Model
from labpoison_core.nn import field_of
from labpoison_defenses.augment import AugmentedGCN, CandidateEdges, EdgePredictor, similar_pairs
from labpoison_defenses.weighted import Weighted


@dataclass(frozen=True)
class _Encoded:
    embedding: Tensor
    graph: Weighted
    propagation: Weighted
    hidden: list[Tensor]


class RTGNNModel(Model):
    """Two peer GCNs on a graph that an edge predictor augments."""

    shares_encoding = True

    def __init__(
        self,
        view: DefenderView,
        *,
        hidden: int,
        dropout: float,
        epochs: int,
        links: int,
        threshold: float,
        negatives: int,
        edge_weight: float,
        confidence: float,
        noisy_weight: float,
        consistency_weight: float,
    ) -> None:
        super().__init__()
        self.epochs, self.threshold, self.confidence = epochs, threshold, confidence
        self.edge_weight, self.noisy_weight = edge_weight, noisy_weight
        self.consistency_weight = consistency_weight
        shape = (view.graph.num_features, hidden, view.num_classes, dropout)
        self.predictor = EdgePredictor(view.graph, negatives)
        self.peers = [AugmentedGCN(*shape), AugmentedGCN(*shape)]
        self.registered = nn.ModuleList(self.peers)
        self.candidates = _candidates(field_of(view.graph, view.train_nodes, view.device), links)

    def encode(self, field: Field) -> _Encoded:
        embedding = self.predictor(field.whole)
        embedding = embedding * embedding.norm(dim=1, keepdim=True).clamp_min(1e-12).reciprocal()
        graph = self.candidates.weigh(embedding, self.threshold)
        propagation = graph.normalized()
        hidden = [peer.hidden(field.whole, propagation) for peer in self.peers]
        return _Encoded(embedding, graph, propagation, hidden)

    def _log_probabilities(self, encoded: _Encoded) -> Tensor:
        """Return the log-probabilities of both peers; shape (2, num_nodes, num_classes)."""
        pairs = zip(self.peers, encoded.hidden, strict=True)
        logits = torch.stack([peer.logits(h, encoded.propagation).T for peer, h in pairs])
        return logits.log_softmax(1).mT  # Several times quicker than along a short last axis.

    def classify(self, hidden: _Encoded, field: Field) -> Tensor:
        return self._log_probabilities(hidden)[:, field.nodes].logsumexp(0)

    def loss(self, hidden: _Encoded, field: Field, targets: Tensor, epoch: int) -> Tensor:
        is_training = targets.sum(1) > 0.5
        train = torch.tensor(field.nodes, device=targets.device)[is_training]
        log_probs = self._log_probabilities(hidden)
        probabilities = log_probs.exp()
        highest, classes = probabilities.detach().max(2)
        confidence = highest.prod(0) * (classes[0] == classes[1])  # 0 where the peers disagree.
        predicted = functional.one_hot(classes[0], targets.shape[1]).to(targets)
        class_losses = -log_probs.sum(0)
        disagreement = (probabilities.diff(dim=0) * log_probs.diff(dim=0)).sum((0, 2))

        labels = targets[is_training]
        consistency = _neighbour_loss(hidden.graph, log_probs, train)
        if epoch:
            outputs = (class_losses[train].detach(), predicted[train], confidence[train])
            progress = min(epoch / self.epochs, 1)
            labels = reweight_labels(labels, *outputs, progress, self.noisy_weight)
            consistency = consistency + disagreement[train].mean()
        loss = (labels * class_losses[train]).sum(1).mean()
        pseudo = confidence.index_fill(0, train, 0) > self.confidence**2
        if pseudo.any():
            loss = loss + (predicted * class_losses).sum(1)[pseudo].mean()
            consistency = consistency + disagreement[pseudo].mean()
        reconstruction = self.predictor.reconstruction(hidden.embedding, field.whole)
        return loss + self.edge_weight * reconstruction + self.consistency_weight * consistency


def reweight_labels(
    labels: Tensor,
    class_losses: Tensor,
    predicted: Tensor,
    confidence: Tensor,
    progress: float,
    noisy_weight: float,
) -> Tensor:
    """Return weighted training targets, of the shape of `labels`.

    A label with a small loss is kept. Any other is replaced if the peers confidently predict a
    different class, and is otherwise multiplied by `noisy_weight`.
    """
    size, classes = labels.shape
    losses = (labels.detach() * class_losses).sum(1)
    num_clean = max(int(size * (1 - progress / 2)), int((losses < losses.mean()).sum()))
    clean = losses.argsort(stable=True).argsort() < num_clean
    confident = confidence > 1 - progress * (1 - 1 / classes)
    corrected = confident & (predicted.argmax(1) != labels.argmax(1))
    correction = confidence[:, None] ** ((1 - progress) / 2) * predicted
    noisy = torch.where(corrected[:, None], correction, noisy_weight * labels)
    return torch.where(clean[:, None], labels, noisy)


def _neighbour_loss(graph: Weighted, log_probs: Tensor, train: Tensor) -> Tensor:
    """Return the weighted KL divergence of training nodes from neighbours, up to a constant."""
    with torch.no_grad():
        both = log_probs.exp().transpose(0, 1).flatten(1)
        incoming = (graph.pattern.times(graph.values, both) - both)[train]  # No self-loop.
        total = graph.pattern.row_sums(graph.values)[train, None] - 1
        expected = incoming / total.clamp_min(1e-3)
    return -(expected * log_probs[:, train].transpose(0, 1).flatten(1)).sum(1).mean()


@lru_cache(maxsize=5)  # All tuning trials use the same folds.
def _candidates(train: Field, links: int) -> CandidateEdges:
    others = np.setdiff1d(train.whole.nodes, train.nodes)
    outward = similar_pairs(train.graph, train.nodes, others, links)
    inward = similar_pairs(train.graph, others, train.nodes, links)
    sources, targets = np.concatenate([outward, inward], axis=1)
    return CandidateEdges(train.graph, sources, targets, train.device)
