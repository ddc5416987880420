"""The parts of an audit that use all the labels, with none held out."""

from dataclasses import replace

import numpy as np

from labpoison_audit.annotators import doubted, judge
from labpoison_audit.budgets import largest_share
from labpoison_audit.detector import detect
from labpoison_audit.findings import Annotator, Detector, InfluentialLabel, Prediction
from labpoison_audit.holdout import VALIDATION_SHARE, draw_share
from labpoison_audit.measuring import surrogate_rank
from labpoison_core import DefenderView, Defense, NodeDataset
from labpoison_core.arrays import Ints
from labpoison_core.contracts import Metric, fit_defense, prepare_view
from labpoison_defenses import Sift, Suspect, list_suspects
from labpoison_linear import SGC, ScoresInfluence

MAX_COUNTED = 20_000  # Nodes whose predictions are counted.
SCORED_CLASSES = 20  # With more, a prediction has only the score of its own class.


class LabelInspector:
    """Ranks labels and predicts classes. Its methods share a generator, so call order matters."""

    def __init__(
        self, dataset: NodeDataset, trusted: Ints, metric: Metric, seed: int, device: str
    ) -> None:
        self.dataset, self.rng = dataset, np.random.default_rng(seed)
        self.view = DefenderView.of_all_labels(
            dataset, trusted=trusted, metric=metric, device=device
        )
        self.is_untrusted = ~np.isin(self.view.train_nodes, trusted)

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
            for row in order[self.is_untrusted[order] & found.changes[self.is_untrusted].any()]
        ]

    def examine(self) -> tuple[Detector, list[Suspect], list[Annotator]]:
        """Test the detector, and then rank the labels and their sources."""
        self.view = prepare_view(sift := Sift(), self.view, self.rng)
        data, view, rows = self.dataset, self.view, self.is_untrusted
        detector, found = detect(sift, view, largest_share(data, view.metric.positive), self.rng)
        annotators = []
        if data.annotators is not None:
            sources, labels = data.annotators[view.train_nodes[rows]], view.train_labels[rows]
            annotators = judge(sources, labels, found.scores[rows])
            found.scores[rows] = doubted(sources, labels, found.scores[rows], annotators)
        ranked = list_suspects(found, data, view) if detector.usable else []
        return detector, [replace(x, score=float(f"{x.score:.5g}")) for x in ranked], annotators

    def predictions(self, defense: Defense) -> list[Prediction]:
        """Fit as in the measurement, but with every label, and classify the nodes without one."""
        data, names = self.dataset, self.dataset.class_names
        if not len(unlabeled := np.flatnonzero(data.labels < 0)):
            return []

        def hold_out(view: DefenderView) -> list[Ints]:
            untrusted = self.view.train_nodes[self.is_untrusted]
            return [draw_share(untrusted, data.labels, VALIDATION_SHARE, self.rng)]

        fitted = fit_defense(defense, self.view, self.rng, hold_out=hold_out)
        [classes], [scores] = (
            fitted.predictions(unlabeled),
            fitted.class_scores(unlabeled, len(names)),
        )
        shown = names if len(names) <= SCORED_CLASSES else ()
        return [
            Prediction(
                node=str(node),
                predicted=names[label],
                score=float(f"{own[label]:.5g}"),
                scores={name: float(f"{own[index]:.5g}") for index, name in enumerate(shown)},
            )
            for node, label, own in zip(data.node_ids[unlabeled], classes, scores, strict=True)
        ]
