"""The evaluator of graph classifiers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from labpoison_core import Attack, Count, Defense, Evaluator, Job, LabpoisonError, Protocol, Result
from labpoison_rl.contracts import GraphAttack

if TYPE_CHECKING:
    from labpoison_rl.data import GraphDataset
    from labpoison_rl.tu import PoisonedGraphs


class GraphEvaluator(Evaluator["GraphDataset"]):
    """Retrain from scratch on the poisoned graphs, and test on graphs that no attack saw.

    Attributes
    ----------
    reward : int or None
        Number of held-out graphs on which the attacker measures its reward. By default 20% of
        the dataset, or 12.5% of MiniGC.
    edit_size : int
        The most nodes that one edit may touch. Attaching a subgraph of 10 nodes touches 11.
    """

    name = "retrain"
    task = "graph"
    default_defense = "graph-gcn"
    is_default = True
    reward: Count | None = None
    edit_size: Count = 11

    def poisonable(self, dataset: GraphDataset, protocol: Protocol, split: int) -> int:
        from labpoison_rl.steps import draw_split

        if protocol.pitfalls:
            raise LabpoisonError(
                "The pitfalls apply to node classification only. Remove --pitfall."
            )
        return len(draw_split(dataset, protocol.sampling(split), self.reward).train)

    def poison_job(
        self,
        dataset: GraphDataset,
        protocol: Protocol,
        split: int,
        attack: Attack[Any, Any],
        flips: int,
        victim: Defense[Any, Any] | None,
    ) -> Job:
        from labpoison_rl import steps

        if isinstance(attack, GraphAttack) and attack.edit_size > self.edit_size:
            raise LabpoisonError(
                f"An edit of '{attack.label}' touches {attack.edit_size} nodes, and the limit is "
                f"{self.edit_size}. Raise it: --evaluator retrain:edit_size={attack.edit_size}."
            )
        arguments = {"attack": attack, "flips": flips, "victim": victim}
        return Job(steps.poison, dataset, self._job_arguments(protocol, split) | arguments)

    def fit_job(
        self,
        dataset: GraphDataset,
        protocol: Protocol,
        split: int,
        defense: Defense[Any, Any],
        poison: Job | None,
    ) -> Job:
        from labpoison_rl import steps

        arguments = self._job_arguments(protocol, split) | {
            "defense": defense,
            "repeats": protocol.folds,
            "metric": protocol.metric_for(dataset),
        }
        needs = {"poison": poison} if poison else {}
        if poison:
            needs["control"] = Job(steps.control, dataset, arguments, dict(needs), ("repeats",))
        return Job(steps.fit, dataset, arguments, needs, repeats=("repeats",))

    def export(
        self, dataset: GraphDataset, protocol: Protocol, split: int, poison: Result | None
    ) -> PoisonedGraphs:
        from labpoison_rl.steps import draw_split, stored_poison
        from labpoison_rl.tu import PoisonedGraphs

        rows = draw_split(dataset, protocol.sampling(split), self.reward).train
        proposal = stored_poison(poison)
        graphs = proposal.applied_to(dataset.items.take(rows), edit_size=self.edit_size)
        return PoisonedGraphs(dataset, rows, graphs, proposal)

    def _job_arguments(self, protocol: Protocol, split: int) -> dict[str, Any]:
        return {"rules": self, "sampling": protocol.sampling(split), "device": protocol.device}
