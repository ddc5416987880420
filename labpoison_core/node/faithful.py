"""The evaluator of node classifiers."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from labpoison_core.contracts.defense import Defense
from labpoison_core.contracts.fitting import preparing_classes
from labpoison_core.errors import LabpoisonError
from labpoison_core.run.jobs import Job
from labpoison_core.study.evaluator import Evaluator

if TYPE_CHECKING:
    from labpoison_core.contracts.attack import Attack, Knowledge
    from labpoison_core.data.nodes import NodeDataset
    from labpoison_core.node.export import PoisonedLabels
    from labpoison_core.run.jobs import Result
    from labpoison_core.study.protocol import Protocol


class Faithful(Evaluator["NodeDataset"]):
    """Random splits, poisoned validation labels and a tuned defender (Lingam et al. 2024).

    The result of its poison job has the arrays ``nodes`` and ``labels``, of shape (n_flips,). That
    of its fit job has ``test_nodes``, of shape (n_test,), and ``predictions``, of shape
    (n_folds, n_test), beside the arrays of `score_folds`.
    """

    name = "faithful"
    task = "node"
    default_defense = "gcn"
    is_default = True

    def poisonable(self, dataset: NodeDataset, protocol: Protocol, split: int) -> int:
        from labpoison_core.node.splits import draw_split

        return len(draw_split(dataset, protocol.sampling(split)).poisonable)

    def poison_job(
        self,
        dataset: NodeDataset,
        protocol: Protocol,
        split: int,
        attack: Attack,
        flips: int,
        victim: Defense | None,
    ) -> Job:
        from labpoison_core.node import steps

        if protocol.knowledge == "no-graph" and not dataset.graph.has_features:
            raise LabpoisonError(
                f"--knowledge no-graph builds a graph from features, and {dataset.name} has none."
            )
        arguments = {
            "sampling": protocol.sampling(split),
            "attack": attack,
            "flips": flips,
            "knowledge": protocol.knowledge,
            "victim": victim,
            "metric": protocol.metric_for(dataset),
            "device": protocol.device,
        }
        needs = _preparation(dataset, protocol, victim, protocol.knowledge)
        return Job(steps.poison, dataset, arguments, needs)

    def fit_job(
        self,
        dataset: NodeDataset,
        protocol: Protocol,
        split: int,
        defense: Defense,
        poison: Job | None,
    ) -> Job:
        from labpoison_core.node import steps
        from labpoison_core.node.splits import draw_split

        arguments = {
            "sampling": protocol.sampling(split),
            "defense": defense,
            "trials": protocol.trials,
            "folds": protocol.folds,
            "metric": protocol.metric_for(dataset),
            "device": protocol.device,
        }
        needs = _preparation(dataset, protocol, defense, "full")
        needs |= {"poison": poison} if poison else {}
        validating = [part for part in defense.parts if part.validates]
        repeated = {
            "trials": "p5" not in protocol.pitfalls and any(p.search_space for p in validating),
            "folds": draw_split(dataset, protocol.sampling(split)).validation is None,
        }
        repeats = tuple(name for name in repeated if defense.validates and repeated[name])
        return Job(steps.fit, dataset, arguments, needs, repeats)

    def export(
        self, dataset: NodeDataset, protocol: Protocol, split: int, poison: Result | None
    ) -> PoisonedLabels:
        from labpoison_core.node.export import PoisonedLabels
        from labpoison_core.node.splits import draw_split
        from labpoison_core.node.steps import poisoned_labels

        drawn = draw_split(dataset, protocol.sampling(split))
        nodes, validation = drawn.labeled, drawn.validation
        # Test nodes come last, as their labels may be placeholders.
        known = np.r_[np.setdiff1d(np.flatnonzero(dataset.labels >= 0), drawn.test), drawn.test]
        _, first = np.unique(dataset.labels[known], return_index=True)
        return PoisonedLabels(
            nodes=dataset.node_ids[nodes],
            labels=dataset.labels[nodes],
            poisoned_labels=poisoned_labels(dataset, poison)[nodes],
            validation_nodes=dataset.node_ids[nodes[:0] if validation is None else validation],
            test_nodes=dataset.node_ids[drawn.test],
            class_examples=dataset.node_ids[known[first]],
            class_names=dataset.class_names,
            is_drawn=not dataset.own_splits or protocol.sampling(split).replaces_own_split,
            pitfalls=protocol.pitfalls,
        )


def _preparation(
    dataset: NodeDataset, protocol: Protocol, defense: Defense | None, knowledge: Knowledge
) -> dict[str, Job]:
    from labpoison_core.node import steps

    if not (classes := preparing_classes(defense) if defense else {}):
        return {}
    arguments = {
        "classes": classes,
        "knowledge": "no-graph" if knowledge == "no-graph" else "full",
        "seed": protocol.seed,
    }
    return {"prepared": Job(steps.prepare, dataset, arguments)}
