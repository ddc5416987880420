"""The parts of an audit that use all the labels, with none held out."""

from dataclasses import replace

import numpy as np

from labpoison_audit.annotators import judge
from labpoison_audit.budgets import largest_share
from labpoison_audit.detector import Detection, detect
from labpoison_audit.findings import Annotator, InfluentialLabel, Prediction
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

    def detect(self) -> Detection:
        self.view = prepare_view(sift := Sift(), self.view, self.rng)
        most = largest_share(self.dataset, self.view.metric.positive)
        return detect(sift, self.view, most, self.rng)

    def suspects(self, detection: Detection) -> list[Suspect]:
        if not detection.detector.usable:
            return []
        ranked = list_suspects(detection.suspicion, self.dataset, self.view)
        return [replace(each, score=float(f"{each.score:.5g}")) for each in ranked]

    def annotators(self, detection: Detection) -> list[Annotator]:
        if self.dataset.annotators is None:
            return []
        sources = self.dataset.annotators[self.view.train_nodes]
        columns = sources, self.view.train_labels, detection.suspicion.scores
        return judge(*(column[self.is_untrusted] for column in columns))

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
