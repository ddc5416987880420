"""The parts of an audit that use all the labels, with none held out."""

from dataclasses import replace

import numpy as np

from labpoison_audit.findings import InfluentialLabel, Prediction
from labpoison_audit.holdout import VALIDATION_SHARE, draw_share
from labpoison_audit.measuring import surrogate_rank
from labpoison_core import DefenderView, Defense, NodeDataset
from labpoison_core.arrays import Ints
from labpoison_core.contracts import fit_defense, prepare_view
from labpoison_defenses import Sift, Suspect, rank_suspects
from labpoison_linear import SGC, ScoresInfluence

MAX_COUNTED = 20_000  # Nodes whose predictions are counted.


class LabelInspector:
    """Ranks labels and predicts classes. Its methods share a generator, so call order matters."""

    def __init__(self, dataset: NodeDataset, trusted: Ints, seed: int, device: str) -> None:
        self.dataset, self.rng = dataset, np.random.default_rng(seed)
        self.view = DefenderView.of_all_labels(dataset, trusted=trusted, device=device)

    def dangerous(self) -> list[InfluentialLabel]:
        data, nodes = self.dataset, self.view.train_nodes
        counted = np.sort(self.rng.permutation(data.size)[:MAX_COUNTED])
        scorer: ScoresInfluence = SGC(rank=surrogate_rank(data))
        found = scorer.influence(self.view, counted)
        order = np.lexsort((-found.reach, -found.changes))
        return [
            InfluentialLabel(
                node=str(data.node_ids[nodes[row]]),
                label=data.class_names[data.labels[nodes[row]]],
                worst_label=data.class_names[found.worst[row]],
                changes=int(found.changes[row]),
            )
            for row in order[~np.isin(nodes[order], self.view.trusted)]
        ]

    def suspects(self) -> list[Suspect]:
        self.view = prepare_view(sift := Sift(), self.view, self.rng)
        ranked = rank_suspects(sift, self.dataset, self.view)
        return [replace(each, score=float(np.round(each.score, 4))) for each in ranked]

    def predictions(self, defense: Defense) -> list[Prediction]:
        """Fit as in the measurement, but with every label, and classify the nodes without one."""
        data = self.dataset
        if not len(unlabeled := np.flatnonzero(data.labels < 0)):
            return []
        untrusted = np.setdiff1d(self.view.train_nodes, self.view.trusted)

        def hold_out(view: DefenderView) -> list[Ints]:
            return [draw_share(untrusted, data.labels, VALIDATION_SHARE, self.rng)]

        [classes] = fit_defense(defense, self.view, self.rng, hold_out=hold_out).predictions(
            unlabeled
        )
        return [
            Prediction(node=str(node), predicted=data.class_names[label])
            for node, label in zip(data.node_ids[unlabeled], classes, strict=True)
        ]
