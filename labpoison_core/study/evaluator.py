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
from typing import TYPE_CHECKING, Any, ClassVar

from labpoison_core.contracts.attack import Attack
from labpoison_core.contracts.defense import Defense, ProblemSize
from labpoison_core.data.dataset import Dataset
from labpoison_core.errors import LabpoisonError
from labpoison_core.hashing.keys import digest, version_of
from labpoison_core.methods.method import Method, resolve
from labpoison_core.study.budget import Budget

if TYPE_CHECKING:
    from labpoison_core.run.jobs import Job, Result
    from labpoison_core.study.protocol import Protocol

log = logging.getLogger("labpoison")


class PoisonedData(typing.Protocol):
    """Poisoned data that can be saved for use elsewhere, as `poison` returns it."""

    @property
    def flips(self) -> int:
        """The number of flips made."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write it to `path`, in the form that ``--poison`` reads."""


@dataclass(frozen=True, kw_only=True)
class Grid:
    """The resolved methods and budgets of a study. Every combination is run.

    Attributes
    ----------
    attacks
        None among them stands for no attack.
    defenses, budgets, victim, protocol
        As in the `Study`.
    """

    attacks: list[Attack[Any, Any] | None]
    defenses: list[Defense[Any, Any]]
    budgets: list[Budget]
    victim: Defense[Any, Any] | None
    protocol: Protocol

    @property
    def methods(self) -> list[Attack[Any, Any] | Defense[Any, Any]]:
        """The victim, the attacks and the defences."""
        return [method for method in (self.victim, *self.attacks, *self.defenses) if method]


@dataclass(frozen=True, kw_only=True)
class Cell:
    """One row of results before it is computed.

    Attributes
    ----------
    fields
        The fields of the `Row` that are known in advance.
    poison, fit, clean
        The jobs that supply the rest: the attack, and the fits with and without its poison.
    """

    fields: dict[str, Any]
    poison: Job | None
    fit: Job
    clean: Job

    @property
    def jobs(self) -> list[Job]:
        """Its jobs."""
        return [job for job in (self.poison, self.clean, self.fit) if job]

    @cached_property
    def key(self) -> str:
        """A hash that is equal for one cell in studies with different numbers of splits."""
        fields = {name: value for name, value in self.fields.items() if name != "settings"}
        protocol = self.fields["settings"]["protocol"] | {"splits": None}
        return digest([fields, protocol, [job.key for job in self.jobs]])


class Evaluator[DatasetT: Dataset](Method, ABC):
    """An evaluation protocol for one kind of dataset. It says which jobs make a poison and a score.

    Every method takes the ``dataset``, the study's `Protocol`, and the number of a ``split``.
    To change only the score of node classification, subclass `Faithful`.

    Attributes
    ----------
    task : str
        ``"node"`` or ``"graph"``: the kind of dataset.
    default_defense : str
        The name of the defence to train if the user names none.
    is_default : bool
        Whether it is used for its task if the user names no evaluator.
    """

    kind: ClassVar[str] = "evaluator"
    task: ClassVar[str]
    default_defense: ClassVar[str]
    is_default: ClassVar[bool] = False

    @abstractmethod
    def poisonable(self, dataset: DatasetT, protocol: Protocol, split: int) -> int:
        """Return the number of items that a budget is a share of."""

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
        """Return the job that runs `attack` with a budget of `flips`, and verifies its poison.

        `victim` is None unless the attack is adaptive. The job's values must include ``flips``.
        """

    @abstractmethod
    def fit_job(
        self,
        dataset: DatasetT,
        protocol: Protocol,
        split: int,
        defense: Defense[Any, Any],
        poison: Job | None,
    ) -> Job:
        """Return the job that trains and scores `defense`, on clean data if `poison` is None.

        The job's values must include ``accuracy``. For other metrics they need ``scores``, as
        `score_folds` returns them.
        """

    @abstractmethod
    def export(
        self, dataset: DatasetT, protocol: Protocol, split: int, poison: Result | None
    ) -> PoisonedData:
        """Return the data with the result of a `poison` job applied."""

    def cells(self, dataset: DatasetT, grid: Grid, split: int) -> Iterator[Cell]:
        """Yield a cell for each defence, attack and budget of `grid`, or refuse what cannot run.

        An adaptive attack that cannot be aimed at one of the defences is left out for that one,
        with a warning, if any other attack can run.
        """
        protocol = grid.protocol
        parts = [part for defense in grid.defenses for part in defense.parts]
        for method in (self, *grid.methods, *parts):
            check_task(method.label, method.task, dataset)
        labeled = self.poisonable(dataset, protocol, split)
        problem = ProblemSize(
            dataset.size, labeled, dataset.num_classes, 0, None, dataset.num_features
        )
        for part in parts:
            part.untuned().check(problem)
        named = (self, *grid.methods)
        code = {id(method): _code_of(method) for method in named}
        for defense, attack in self._possible_pairs(grid, problem, warns=not split):
            clean = self.fit_job(dataset, protocol, split, defense, None)
            victim = (grid.victim or defense) if attack and attack.adaptive else None
            for budget in grid.budgets if attack else [Budget(0)]:
                poison = None
                if attack and (flips := budget.flips(labeled)):
                    _check_knowledge(attack, protocol)
                    attack.untuned().check(replace(problem, flips=flips, victim=victim))
                    poison = self.poison_job(dataset, protocol, split, attack, flips, victim)
                elif budget.amount and not split:
                    log.warning("The budget allows no flip among %d labels.", labeled)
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
                    "metric": protocol.metric,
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

    def _possible_pairs(
        self, grid: Grid, problem: ProblemSize, *, warns: bool
    ) -> list[tuple[Defense[Any, Any], Attack[Any, Any] | None]]:
        """Leave out the pairs whose attack refuses the defence, but not the default one."""
        flips = max((budget.flips(problem.labeled) for budget in grid.budgets), default=0)
        pairs = []
        skipped: dict[str, LabpoisonError] = {}
        for defense, attack in itertools.product(grid.defenses, grid.attacks):
            if attack and attack.adaptive and flips and not grid.victim:
                try:
                    attack.untuned().check(replace(problem, flips=flips, victim=defense))
                except LabpoisonError as error:
                    usual = resolve("defense", self.default_defense)
                    attack.untuned().check(replace(problem, flips=flips, victim=usual))
                    skipped[f"{attack.label} against {defense.label}"] = error
                    continue
            pairs.append((defense, attack))
        if skipped and not any(attack for _, attack in pairs):
            raise next(iter(skipped.values()))
        for pair, reason in skipped.items() if warns else ():
            log.warning("Skipped %s: %s", pair, reason)
        return pairs


def check_task(name: str, task: str, dataset: Dataset) -> None:
    """Refuse a method, which the user calls `name`, that is for another task than the data's."""
    if task != dataset.task:
        raise LabpoisonError(
            f"'{name}' is for {task} classification, but {dataset.name} is a {dataset.task} "
            "classification dataset."
        )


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
