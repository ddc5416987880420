"""RTGNN: two GCNs decide together which labels to trust, to correct and to add."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labpoison_core import DefenderView, Field, Model
from labpoison_core.nn import field_of
from labpoison_defenses.augment import AugmentedGCN, Candidates, EdgePredictor, similar_pairs
from labpoison_defenses.pattern import Weighted
from labpoison_defenses.robust import RTGNN


@dataclass(frozen=True)
class _Encoded:
    embedding: Tensor
    on_edges: Tensor
    graph: Weighted
    hidden: list[Tensor]


class RTGNNModel(Model):
    shares_encoding = True

    def __init__(self, settings: RTGNN, view: DefenderView) -> None:
        super().__init__()
        self.settings = settings
        shape = (view.graph.num_features, settings.hidden, view.num_classes, settings.dropout)
        self.predictor = EdgePredictor(view.graph, settings.negatives)
        self.peers = [AugmentedGCN(*shape), AugmentedGCN(*shape)]
        self.registered = nn.ModuleList(self.peers)
        self.candidates = _candidates(
            field_of(view.graph, view.train_nodes, view.device), settings.links
        )

    def encode(self, field: Field) -> _Encoded:
        embedding = functional.normalize(self.predictor(field.whole))
        graph, on_edges = self.candidates.weigh(embedding, self.settings.threshold)
        hidden = [peer.hidden(field.whole, graph) for peer in self.peers]
        return _Encoded(embedding, on_edges, graph, hidden)

    def _log_probabilities(self, encoded: _Encoded) -> Tensor:
        """Return peers x nodes x classes."""
        pairs = zip(self.peers, encoded.hidden, strict=True)
        return torch.stack([peer.logits(h, encoded.graph) for peer, h in pairs]).log_softmax(2)

    def classify(self, hidden: _Encoded, field: Field) -> Tensor:
        return self._log_probabilities(hidden)[:, field.nodes].logsumexp(0)

    def loss(self, hidden: _Encoded, field: Field, targets: Tensor, epoch: int) -> Tensor:
        settings = self.settings
        is_training = targets.sum(1) > 0.5
        train = torch.tensor(field.nodes, device=targets.device)[is_training]
        logs = self._log_probabilities(hidden)
        probabilities = logs.exp()
        surest, guesses = probabilities.detach().max(2)
        confidence = surest.prod(0) * (guesses[0] == guesses[1])  # 0 where the peers disagree.
        guessed = functional.one_hot(guesses[0], targets.shape[1]).to(targets)
        surprise = -logs.sum(0)
        disagreement = ((probabilities[0] - probabilities[1]) * (logs[0] - logs[1])).sum(1)

        labels = targets[is_training]
        consistency = _neighbour_loss(hidden.graph, logs, train)
        if epoch:
            judged = (surprise[train].detach(), guessed[train], confidence[train])
            progress = min(epoch / settings.epochs, 1)
            labels = govern(labels, *judged, progress, settings.noisy_weight)
            consistency = consistency + disagreement[train].mean()
        loss = (labels * surprise[train]).sum(1).mean()
        pseudo = confidence.index_fill(0, train, 0) > settings.confidence**2
        if pseudo.any():
            loss = loss + (guessed * surprise).sum(1)[pseudo].mean()
            consistency = consistency + disagreement[pseudo].mean()
        reconstruction = self.predictor.reconstruction(hidden.embedding, hidden.on_edges)
        return (
            loss + settings.edge_weight * reconstruction + settings.consistency_weight * consistency
        )


def govern(
    labels: Tensor,
    surprise: Tensor,
    guessed: Tensor,
    confidence: Tensor,
    progress: float,
    noisy_weight: float,
) -> Tensor:
    """Return weighted labels: small losses stay, sure corrections replace, the rest shrink."""
    size, classes = labels.shape
    losses = (labels.detach() * surprise).sum(1)
    trusted = max(int(size * (1 - progress / 2)), int((losses < losses.mean()).sum()))
    clean = losses.argsort(stable=True).argsort() < trusted
    sure = confidence > 1 - progress * (1 - 1 / classes)
    corrected = sure & (guessed.argmax(1) != labels.argmax(1))
    correction = confidence[:, None] ** ((1 - progress) / 2) * guessed
    noisy = torch.where(corrected[:, None], correction, noisy_weight * labels)
    return torch.where(clean[:, None], labels, noisy)


def _neighbour_loss(graph: Weighted, logs: Tensor, train: Tensor) -> Tensor:
    """Return the weighted KL from neighbours' predictions to a training node's, less a constant."""
    with torch.no_grad():
        both = logs.exp().transpose(0, 1).flatten(1)
        incoming = (graph.pattern.times(graph.values, both) - both)[train]  # Less the self-loop.
        total = graph.pattern.row_sums(graph.values)[train, None] - 1
        expected = incoming / total.clamp_min(1e-3)
    return -(expected * logs[:, train].transpose(0, 1).flatten(1)).sum(1).mean()


@lru_cache(maxsize=5)  # Every trial meets the same folds.
def _candidates(train: Field, links: int) -> Candidates:
    others = np.setdiff1d(train.whole.nodes, train.nodes)
    outward = similar_pairs(train.graph, train.nodes, others, links)
    inward = similar_pairs(train.graph, others, train.nodes, links)
    sources, targets = np.concatenate([outward, inward], axis=1)
    return Candidates(train.graph, sources, targets, train.device)
