"""The contract of an evaluator: it turns a study into cells, and cells into jobs."""

from __future__ import annotations

import itertools
import logging
import typing
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from labpoison_core.contracts import Attack, Dataset, Defense, Outline
from labpoison_core.errors import LabpoisonError
from labpoison_core.method import Method
from labpoison_core.protocol.budget import Budget
from labpoison_core.run.keys import digest, version_of

if TYPE_CHECKING:
    from labpoison_core.run.jobs import Job, Result
    from labpoison_core.study import Protocol, Study

log = logging.getLogger("labpoison")

DatasetT = TypeVar("DatasetT", bound=Dataset)


class Exported(typing.Protocol):
    """Poisoned data that can be written out for use elsewhere."""

    @property
    def flips(self) -> int: ...

    def save(self, path: str | PathLike[str]) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Cell:
    """One row of results: the fields known in advance, and the jobs that supply the rest."""

    fields: dict[str, Any]
    poison: Job | None
    fit: Job
    clean: Job

    @property
    def jobs(self) -> list[Job]:
        return [job for job in (self.poison, self.clean, self.fit) if job]

    @cached_property
    def key(self) -> str:
        """Equal for one cell in studies of different numbers of splits."""
        fields = {name: value for name, value in self.fields.items() if name != "settings"}
        protocol = self.fields["settings"]["protocol"] | {"splits": None}
        return digest([fields, protocol, [job.key for job in self.jobs]])


class Evaluator(Method, ABC, Generic[DatasetT]):
    """A protocol for one kind of dataset.

    Attributes
    ----------
    task
        The kind of dataset.
    default_defense
        What is trained if the user names nothing.
    is_default
        Whether it is picked for its task if the user names no evaluator.
    """

    kind: ClassVar[str] = "evaluator"
    task: ClassVar[str]
    default_defense: ClassVar[str]
    is_default: ClassVar[bool] = False

    @abstractmethod
    def poisonable(self, dataset: DatasetT, protocol: Protocol, split: int) -> int:
        """Count the items that a budget is a share of."""

    @abstractmethod
    def poison_job(
        self,
        dataset: DatasetT,
        protocol: Protocol,
        split: int,
        attack: Attack[Any, Any],
        flips: int,
        victim: Defense[Any, Any] | None,
    ) -> Job:
        """Return the job that runs and verifies the attack. Its values include ``flips``."""

    @abstractmethod
    def fit_job(
        self,
        dataset: DatasetT,
        protocol: Protocol,
        split: int,
        defense: Defense[Any, Any],
        poison: Job | None,
    ) -> Job:
        """Return the job that trains and scores the defence. Its values include ``accuracy``."""

    @abstractmethod
    def export(
        self, dataset: DatasetT, protocol: Protocol, split: int, poison: Result | None
    ) -> Exported:
        """Apply the result of a poison job to the data."""

    def cells(self, dataset: DatasetT, study: Study, split: int) -> Iterator[Cell]:
        """Yield a cell for each defence, attack and budget, or refuse what cannot run."""
        protocol = study.protocol
        parts = [part for defense in study.defenses for part in defense.parts]
        for method in (self, study.victim, *study.attacks, *parts):
            if method and method.task != dataset.task:
                raise LabpoisonError(
                    f"'{method.name}' is for {method.task} classification, but {dataset.name} "
                    f"is a {dataset.task} classification dataset."
                )
        labeled = self.poisonable(dataset, protocol, split)
        outline = Outline(dataset.size, labeled, dataset.num_classes, 0, None, dataset.num_features)
        for part in parts:
            part.check(outline)
        named = filter(None, (self, study.victim, *study.attacks, *study.defenses))
        code = {id(method): _code_of(method) for method in named}
        for defense, attack in itertools.product(study.defenses, study.attacks):
            clean = self.fit_job(dataset, protocol, split, defense, None)
            victim = (study.victim or defense) if attack and attack.adaptive else None
            for budget in study.budgets if attack else [Budget(0)]:
                poison = None
                if attack and (flips := budget.flips(labeled)):
                    _check_knowledge(attack, protocol)
                    attack.check(replace(outline, flips=flips, victim=victim))
                    poison = self.poison_job(dataset, protocol, split, attack, flips, victim)
                elif budget.amount and not split:
                    log.warning("The budget buys no flip among %d labels.", labeled)
                methods = {
                    "attack": attack,
                    "defense": defense,
                    "victim": victim,
                    "evaluator": self,
                }
                fields: dict[str, Any] = {
                    "dataset": dataset.name,
                    **{role: method.label if method else None for role, method in methods.items()},
                    "attack": attack.label if attack else "none",
                    "budget": budget.fraction(labeled),
                    "split": split,
                    "flips_allowed": budget.flips(labeled),
                    "knowledge": protocol.knowledge,
                    "pitfalls": list(protocol.pitfalls),
                    "quick": protocol.quick,
                    "data_hash": dataset.fingerprint,
                    "revision": digest([dataset.fingerprint, methods]),
                    "code": {k: x for m in methods.values() if m for k, x in code[id(m)].items()},
                    "settings": {
                        **{role: method.settings for role, method in methods.items() if method},
                        "protocol": protocol.settings,
                    },
                }
                fit = self.fit_job(dataset, protocol, split, defense, poison)
                yield Cell(fields=fields, poison=poison, fit=fit, clean=clean)


def _code_of(method: Method) -> dict[str, str]:
    """Hash the user's code in each nested method: of its class by name, and else by label."""
    found = {}
    for part in method.nested_methods():
        for name, value in ((part.label, part), (part.name, type(part))):
            if code := version_of(value).users_parts:
                found[f"{part.kind} {name}"] = digest(code)
    return found


def _check_knowledge(attack: Attack[Any, Any], protocol: Protocol) -> None:
    if protocol.knowledge not in attack.knowledge:
        raise LabpoisonError(
            f"'{attack.name}' cannot work with --knowledge {protocol.knowledge}. "
            f"Use {' or '.join(attack.knowledge)}."
        )
