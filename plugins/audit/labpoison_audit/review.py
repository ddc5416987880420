"""Look over all the labels, with none held out."""

from dataclasses import replace

import numpy as np

from labpoison_audit.findings import Danger, Prediction, Suspect
from labpoison_audit.holdout import VALIDATING, draw_share
from labpoison_audit.measuring import linear_attack
from labpoison_core import DefenderView, Defense, Ints, NodeDataset, resolve

MOST_WATCHED = 20_000  # Nodes whose predictions are counted.


class Review:
    def __init__(self, dataset: NodeDataset, trusted: Ints, seed: int, device: str) -> None:
        self.dataset, self.rng = dataset, np.random.default_rng(seed)
        nodes = np.flatnonzero(dataset.labels >= 0)
        self.view = DefenderView(
            graph=dataset.graph,
            num_classes=dataset.num_classes,
            train_nodes=nodes,
            train_labels=dataset.labels[nodes],
            trusted=trusted,
            device=device,
        )
        self.prepared: set[type] = set()

    def _view_for(self, defense: Defense) -> DefenderView:
        for kind in dict.fromkeys(type(part) for part in defense.parts):
            if kind not in self.prepared:
                arrays = kind.prepare(self.dataset.graph, self.dataset.num_classes, self.rng)
                self.view = replace(self.view, prepared={**self.view.prepared, **arrays})
                self.prepared.add(kind)
        return self.view

    def _ranked(self, order: Ints) -> list[tuple[int, dict[str, str]]]:
        """Return the untrusted among these positions, each with its node's id and label."""
        nodes, data = self.view.train_nodes, self.dataset
        order = order[~np.isin(nodes[order], self.view.trusted)]
        return [
            (row, {"node": str(data.node_ids[node]), "label": data.class_names[data.labels[node]]})
            for row, node in zip(order, nodes[order], strict=True)
        ]

    def dangerous(self) -> list[Danger]:
        watched = np.sort(self.rng.permutation(self.dataset.size)[:MOST_WATCHED])
        found = linear_attack("sgc", self.dataset).influence(self.view, watched)
        names = self.dataset.class_names
        return [
            Danger(**who, worst_label=names[found.worst[row]], changes=int(found.changes[row]))
            for row, who in self._ranked(np.lexsort((-found.reach, -found.changes)))
        ]

    def suspects(self) -> list[Suspect]:
        sift, names = resolve("defense", "sift"), self.dataset.class_names
        found = sift.suspicion(self._view_for(sift))
        return [
            Suspect(**who, suggested=names[found.suggested[row]], score=round(found.scores[row], 4))
            for row, who in self._ranked(np.argsort(-found.scores, kind="stable"))
        ]

    def predictions(self, defense: Defense) -> list[Prediction]:
        """Fit as in the measurement, but with every label, and classify the nodes without one."""
        data = self.dataset
        if not len(unlabeled := np.flatnonzero(data.labels < 0)):
            return []
        defense, view = defense.screen(self._view_for(defense), self.rng)
        if defense.validates:
            nodes = np.setdiff1d(view.train_nodes, view.trusted)
            view = view.holding_out_nodes(draw_share(nodes, data.labels, VALIDATING, self.rng))
        classes = defense.fit_copy(view, self.rng).predict(unlabeled.copy())
        return [
            Prediction(node=str(node), predicted=data.class_names[label])
            for node, label in zip(data.node_ids[unlabeled], classes, strict=True)
        ]
