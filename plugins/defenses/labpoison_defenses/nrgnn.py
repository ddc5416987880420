"""NRGNN: one GCN (the miner) makes pseudo-labels, and another trains with edges added to them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from labpoison_core import DefenderView, Field, Model
from labpoison_core.nn import cross_entropy, field_of
from labpoison_defenses.augment import AugmentedGCN, CandidateEdges, EdgePredictor, similar_pairs
from labpoison_defenses.weighted import Weighted

CHUNK = 256


@dataclass(frozen=True)
class _Encoded:
    embedding: Tensor
    mined: tuple[Tensor, Weighted]
    classified: tuple[Tensor, Weighted]


class NRGNNModel(Model):
    """The pseudo-labels and their links are buffers, so the best epoch's graph is restored too."""

    shares_encoding = True

    pseudo_labels: Tensor  # Nodes x classes; a row of zeros where there is none.
    sources: Tensor  # For each pseudo-labelled node, the unlabelled nodes that may link to it.
    miner_best: Tensor  # The miner's highest count of correct validation predictions.

    def __init__(
        self,
        view: DefenderView,
        *,
        hidden: int,
        dropout: float,
        links: int,
        threshold: float,
        negatives: int,
        edge_weight: float,
        confidence: float,
        pseudo_weight: float,
    ) -> None:
        super().__init__()
        self.view, self.threshold, self.confidence = view, threshold, confidence
        self.edge_weight, self.pseudo_weight = edge_weight, pseudo_weight
        size = view.graph.num_nodes
        shape = (view.graph.num_features, hidden, view.num_classes, dropout)
        self.predictor = EdgePredictor(view.graph, negatives)
        self.miner, self.classifier = AugmentedGCN(*shape), AugmentedGCN(*shape)
        self.unlabeled = np.setdiff1d(np.arange(size), view.train_nodes)
        self.to_labeled = _candidates(field_of(view.graph, view.train_nodes, view.device), links)
        self.to_pseudo = (-1, self.to_labeled)
        links = min(links, len(self.unlabeled))
        self.register_buffer("pseudo_labels", torch.zeros(size, view.num_classes))
        self.register_buffer("sources", torch.zeros(size, links, dtype=torch.long))
        self.register_buffer("miner_best", torch.tensor(-1))

    def encode(self, field: Field) -> _Encoded:
        whole, threshold = field.whole, self.threshold
        embedding = self.predictor(whole)
        graph = self.to_labeled.weigh(embedding, threshold).normalized()
        mined = self.miner.hidden(whole, graph), graph
        with torch.no_grad():
            self._update_pseudo_labels(self.miner.second(*mined), embedding)
        if (candidates := self._with_pseudo_links()) is not self.to_labeled:
            graph = candidates.weigh(embedding, threshold).normalized()
        return _Encoded(embedding, mined, (self.classifier.hidden(whole, graph), graph))

    def classify(self, hidden: _Encoded, field: Field) -> Tensor:
        return self.classifier.logits(*hidden.classified)[field.nodes]

    def loss(self, hidden: _Encoded, field: Field, targets: Tensor, epoch: int) -> Tensor:
        logits = self.classifier.logits(*hidden.classified)
        loss = cross_entropy(logits[field.nodes], targets)
        loss = loss + cross_entropy(self.miner.logits(*hidden.mined)[field.nodes], targets)
        if self.pseudo_labels.any():
            loss = loss + self.pseudo_weight * cross_entropy(logits, self.pseudo_labels)
        reconstruction = self.predictor.reconstruction(hidden.embedding, field.whole)
        return loss + self.edge_weight * reconstruction

    def _update_pseudo_labels(self, logits: Tensor, embedding: Tensor) -> None:
        """Update the pseudo-labels whenever the miner's validation accuracy improves."""
        predicted = logits[self.view.validation_nodes].argmax(1).numpy(force=True)
        correct = int((predicted == self.view.validation_labels).sum())
        if correct <= self.miner_best:
            return
        self.miner_best.fill_(correct)
        probabilities = logits.softmax(1)
        confident = probabilities.amax(1) > self.confidence
        confident[self.view.train_nodes] = False
        self.pseudo_labels.copy_(probabilities * confident[:, None])
        unlabeled = torch.tensor(self.unlabeled, device=embedding.device)
        others = embedding[unlabeled].T
        for nodes in confident.nonzero()[:, 0].split(CHUNK):
            best = (embedding[nodes] @ others).topk(self.sources.shape[1], sorted=False)
            self.sources[nodes] = unlabeled[best.indices]

    def _with_pseudo_links(self) -> CandidateEdges:
        if self.to_pseudo[0] != (best := int(self.miner_best)):
            nodes = self.pseudo_labels.any(1).nonzero()[:, 0]
            sources, targets = self.to_labeled.ends
            sources = np.r_[sources, self.sources[nodes].flatten().numpy(force=True)]
            targets = np.r_[targets, nodes.numpy(force=True).repeat(self.sources.shape[1])]
            linked = CandidateEdges(self.view.graph, sources, targets, self.view.device)
            self.to_pseudo = (best, linked if len(nodes) else self.to_labeled)
        return self.to_pseudo[1]


@lru_cache(maxsize=5)  # All tuning trials use the same folds.
def _candidates(train: Field, links: int) -> CandidateEdges:
    nodes, labeled = similar_pairs(train.graph, train.whole.nodes, train.nodes, links)
    return CandidateEdges(train.graph, np.r_[nodes, labeled], np.r_[labeled, nodes], train.device)
