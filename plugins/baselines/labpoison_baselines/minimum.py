"""The protocol of the paper's first experiment, in which a search reports its own minimum."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from labpoison_baselines.exhaustive import Exhaustive, poisoned_labelings
from labpoison_core import Attack, Defense, Faithful, Job, LabpoisonError, Protocol, Result
from labpoison_core.arrays import Ints

if TYPE_CHECKING:
    from labpoison_core import NodeDataset


class SearchMinimum(Faithful):
    """Score `exhaustive` by its own minimum over the defender's very fits (Lingam et al. 2024).

    The search tries each poison with the defender's validation labels and seeds, so it also
    chooses the fit with the worst luck. That overstates what an attacker can do.
    """

    name = "search-minimum"
    is_default = False

    def poison_job(
        self,
        dataset: NodeDataset,
        protocol: Protocol,
        split: int,
        attack: Attack,
        flips: int,
        victim: Defense | None,
    ) -> Job:
        if not (isinstance(attack, Exhaustive) and victim):
            raise LabpoisonError(f"'{self.name}' is only for the attack 'exhaustive'.")
        clean = self.fit_job(dataset, protocol, split, victim, None)
        arguments = {**clean.arguments, "fit": clean.function, "flips": flips}
        return Job(worst_poison, dataset, arguments, clean.needs, clean.repeats)


def worst_poison(
    dataset: NodeDataset, *, fit: Callable[..., Result], flips: int, **arguments: Any
) -> Result:
    """Return the poison for which the job `fit`, with these `arguments`, scores lowest."""
    from labpoison_core.node import draw_split

    nodes = draw_split(dataset, arguments["sampling"]).poisonable
    clean = dataset.labels[nodes]

    def as_poison(labels: Ints) -> Result:
        changed = labels != clean
        arrays = {"nodes": nodes[changed], "labels": labels[changed]}
        return Result({"flips": int(changed.sum())}, arrays)

    def score(poison: Result) -> float:
        return fit(dataset, poison=poison, **arguments).values["scores"][arguments["metric"].name]

    return min(map(as_poison, poisoned_labelings(clean, dataset.num_classes, flips)), key=score)
