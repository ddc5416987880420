"""The typed study, into which study files, the command line and Python calls all decode."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from labpoison_core.contracts.attack import Attack
from labpoison_core.contracts.defense import Defense
from labpoison_core.data.options import ReadOptions
from labpoison_core.errors import BudgetError, LabpoisonError, suggest
from labpoison_core.methods.method import resolve
from labpoison_core.methods.plugins import registry
from labpoison_core.methods.settings import Settings, option
from labpoison_core.methods.values import Count
from labpoison_core.study.budget import Budget
from labpoison_core.study.evaluator import Evaluator
from labpoison_core.study.protocol import PITFALLS, QUICK, Protocol

type Several[T] = T | Sequence[T] | None
type AnyPath = str | PathLike[str]

DEFAULT_BUDGET = "10%"
_METHOD = "NAME[:key=value,...]"


class RunOptions(Settings):
    """The options that say where a study is computed and stored. They change no result."""

    jobs: Count | None = option(
        default=None, help="The number of worker processes; by default as cores and memory allow."
    )
    scheduler: str | None = option(
        default=None, metavar="ADDRESS", help="Compute on the Dask cluster with this scheduler."
    )
    out: AnyPath | bool | None = option(
        default=False,
        raw=True,
        type=Path,
        metavar="DIR",
        help="The run folder. Commands default to a new one in runs/.",
    )


class Study(RunOptions, ReadOptions, Protocol):
    """Every option of a study: the arguments of `evaluate`, of ``eval`` and of a study file.

    ``dataset``, ``attack``, ``defense``, ``budget``, ``flips``, ``pitfalls`` and ``poison`` take
    one value or a list. Methods are names or instances. None counts as not given.
    Change a study with `updated`, which knows which options were given.

    Examples
    --------
    >>> study = Study("demo", attack="none", quick=True)
    >>> study.splits, study.updated(splits=5).splits
    (3, 5)
    """

    dataset: object = option(
        default=None,
        kw_only=False,
        raw=True,
        multiple=True,
        metavar="NAME|PATH",
        help="A name from list-datasets, or your own data; by default demo.",
    )
    attack: Several[str | Attack[Any, Any]] = option(
        default=None,
        raw=True,
        multiple=True,
        metavar=_METHOD,
        help="An attack from list-attacks, a group of attacks, or 'none' for clean labels only.",
    )
    defense: Several[str | Defense[Any, Any]] = option(
        default=None,
        raw=True,
        multiple=True,
        metavar=_METHOD,
        help="A defence from list-defenses; by default the evaluator's, gcn for nodes.",
    )
    budget: Several[str | float] = option(
        default=None,
        raw=True,
        multiple=True,
        metavar="SHARE",
        help=f"The share of the labels to flip, as 10% or 0.1; by default {DEFAULT_BUDGET}.",
    )
    flips: Several[int] = option(
        default=None,
        raw=True,
        multiple=True,
        type=int,
        help="A number of flips, in place of a budget.",
    )
    victim: str | Defense[Any, Any] | None = option(
        default=None,
        raw=True,
        metavar=_METHOD,
        help="The defence that adaptive attacks aim at; by default the one that is evaluated.",
    )
    evaluator: str | Evaluator[Any] | None = option(
        default=None,
        raw=True,
        metavar=_METHOD,
        help="An evaluator from list-evaluators; by default the one for the dataset's task.",
    )
    pitfalls: Several[str] = option(  # type: ignore[assignment]
        default=None,
        raw=True,
        multiple=True,
        metavar="p1..p6|all",
        help="Repeat a flaw of earlier evaluations: "
        + "; ".join(f"{key} {text}" for key, text in PITFALLS.items())
        + ".",
    )
    clean_validation: bool = option(
        default=False, help="Poison only the training labels. It is the same as the pitfall p6."
    )
    poison: Several[AnyPath] = option(
        default=None,
        raw=True,
        multiple=True,
        metavar="PATH",
        help="Score a poison made elsewhere. The attacks then run on its splits.",
    )
    plugin: Several[AnyPath] = option(
        default=None,
        raw=True,
        multiple=True,
        metavar="FILE.py",
        help="Run this Python file and register the methods that it defines.",
    )
    config: AnyPath | Several[Study] = option(
        default=None,
        raw=True,
        metavar="FILE.toml",
        help="A study file, which supplies the options that are not given.",
    )
    progress: Callable[[int, int], None] | None = option(
        default=None, raw=True, help="A function to call with the jobs done and their total."
    )

    def _complete(self, given: dict[str, Any]) -> dict[str, Any]:
        given = {k: x for k, x in given.items() if x is not None and (type(x) is not tuple or x)}
        known = [field.name for field in fields(self)]
        if unknown := sorted(given.keys() - known):
            raise LabpoisonError(f"Unknown option '{unknown[0]}'. {suggest(unknown[0], known)}")
        vars(self)["_given"] = given
        return QUICK | given if self._converted("quick", given.get("quick", False)) else given

    @property
    def given(self) -> dict[str, Any]:
        """The options that were given, without the defaults."""
        return dict(vars(self)["_given"])

    def updated(self, **options: Any) -> Self:
        """Return a study with `options` in place of its own.

        ``budget`` and ``flips`` replace each other, and so do ``jobs`` and ``scheduler``. A run
        folder that has a name is not replaced by True or False.
        """
        own, new = self.given, type(self)(**options).given
        for rivals in ({"budget", "flips"}, {"jobs", "scheduler"}):
            if new.keys() & rivals:
                own = {key: value for key, value in own.items() if key not in rivals}
        if isinstance(new.get("out"), bool) and not isinstance(self.out, bool):
            del new["out"]
        return type(self)(**own | new)

    def datasets(self) -> list[object]:
        """Return the sources of the datasets. A list of PyG graphs with one label each is one."""
        is_matrix = isinstance(self.dataset, np.ndarray) and self.dataset.ndim == 2
        items = [self.dataset] if is_matrix or self.dataset is None else several(self.dataset)
        labels = [getattr(item, "y", None) for item in items]
        is_one = len(items) > 1 and all(y is not None and np.prod(np.shape(y)) == 1 for y in labels)
        return [items] if is_one else items

    def attacks(self) -> list[Attack[Any, Any] | None]:
        """Return the distinct attacks, with groups expanded. None stands for ``"none"``."""
        if not (named := several(self.attack)) and not self.poison:
            raise LabpoisonError("Name at least one --attack, or 'none' for no attack.")
        groups = attack_groups()
        specs = [
            x for one in named for x in (groups.get(one, [one]) if type(one) is str else [one])
        ]
        return _distinct(None if spec == "none" else resolve("attack", spec) for spec in specs)

    def defenses(self) -> list[Defense[Any, Any]]:
        """Return the distinct defences; none if the evaluator's default is to be used."""
        return _distinct(resolve("defense", spec) for spec in several(self.defense))

    def budgets(self) -> list[Budget]:
        """Return the distinct budgets, whether they were given as shares or as counts."""
        shares, counts = several(self.budget), several(self.flips)
        if shares and counts:
            raise BudgetError("Give --budget or --flips, not both.")
        if counts:
            return _distinct(map(Budget.count, counts))
        return _distinct(map(Budget.share, shares or [DEFAULT_BUDGET]))

    def protocol(self) -> Protocol:
        """Return the protocol. The pitfall ``all`` leaves out those that other options rule out."""
        asked = {str(pitfall).lower() for pitfall in several(self.pitfalls)}
        asked |= {"p6"} if self.clean_validation else set()
        robust = [defense.label for defense in self.defenses() if defense.robust]
        ruled_out = {"p2": "splits" in self.given and self.splits != 1, "p3": bool(robust)}
        if unknown := sorted(asked - {"all", *PITFALLS}):
            raise LabpoisonError(f"Unknown pitfall '{unknown[0]}'. Choose from p1 to p6, or all.")
        if "p2" in asked and ruled_out["p2"]:
            raise LabpoisonError("Pitfall p2 is to run one split only. Drop it or --splits.")
        if "p3" in asked and ruled_out["p3"]:
            raise LabpoisonError(
                f"Pitfall p3 is to run no robust defence. Drop it or '{robust[0]}'."
            )
        pitfalls = [p for p in PITFALLS if asked & {p, "all"} and not ruled_out.get(p)]
        values = {field.name: getattr(self, field.name) for field in fields(Protocol)}
        values["pitfalls"] = pitfalls
        values["splits"] = 1 if "p2" in pitfalls else self.splits
        return Protocol(**values)


def attack_groups() -> dict[str, Sequence[str]]:
    """Return the names that stand for several attacks, as plugins register them."""
    found = registry().manager.hook.labpoison_attack_groups()
    return {name: attacks for groups in found for name, attacks in groups.items()}


def several(value: object) -> list[Any]:
    """Return the value of an option that takes one item or several, as a list.

    Examples
    --------
    >>> several("gcn"), several(("a", "b")), several(None)
    (['gcn'], ['a', 'b'], [])
    """
    if isinstance(value, list | tuple | range | np.ndarray):
        return list(value)
    return [] if value is None else [value]


def _distinct[T](items: Iterable[T]) -> list[T]:
    items = list(items)
    return [item for index, item in enumerate(items) if item not in items[:index]]
