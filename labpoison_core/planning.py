"""Resolve what the user named, so that every mistake shows before any work starts."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np

from labpoison_core.contracts import Dataset
from labpoison_core.data.loading import load_dataset
from labpoison_core.errors import BudgetError, LabpoisonError
from labpoison_core.evaluator import Cell, Evaluator
from labpoison_core.protocol.budget import Budget
from labpoison_core.registry import registry, resolve
from labpoison_core.run.keys import reread_code
from labpoison_core.settings import suggest
from labpoison_core.study import PITFALLS, QUICK, Protocol, Study

T = TypeVar("T")

DEFAULT_BUDGET = "10%"
PAPER = ("random-bin", "degree-bin", "lp", "mg", "lfk", "sgc-bin", "ntk-bin", "meta-bin")


@dataclass(frozen=True)
class Plan:
    """A study of one dataset."""

    dataset: Dataset
    evaluator: Evaluator[Any]
    study: Study

    def cells(self, split: int) -> list[Cell]:
        return list(self.evaluator.cells(self.dataset, self.study, split))


def plan(
    dataset: object,
    *,
    attack: object,
    defense: object,
    victim: object,
    evaluator: object,
    budget: object,
    flips: object,
    largest_component: bool,
    options: dict[str, Any],
) -> list[Plan]:
    """Return a plan for each dataset; see `evaluate` for the arguments."""
    reread_code()
    budgets = _budgets(budget, flips)
    specs = [one for spec in _several(attack) for one in (PAPER if spec == "paper" else [spec])]
    attacks = _distinct(None if spec == "none" else resolve("attack", spec) for spec in specs)
    defenses = _distinct(resolve("defense", spec) for spec in _several(defense))
    protocol = _protocol(options, [one.name for one in defenses if one.robust])
    aimed_at = None if victim is None else resolve("defense", victim)
    named = None if evaluator is None else resolve("evaluator", evaluator)
    if protocol.device != "cpu":
        from labpoison_core.nn.state import check_device

        check_device(protocol.device)

    loaded = [load_dataset(one, largest_component=largest_component) for one in _sources(dataset)]
    datasets = list({(data.name, data.fingerprint): data for data in loaded}.values())
    if not attacks or not datasets:
        raise LabpoisonError("Name at least one dataset and one attack, or 'none' for no attack.")
    _check_names("datasets", [data.name for data in datasets])
    _check_names("attacks", [method.label for method in attacks if method])
    _check_names("defences", [method.label for method in defenses])
    plans = []
    for data in datasets:
        judge = named or _default_evaluator(data.task)
        study = Study(
            attacks=attacks,
            defenses=defenses or [resolve("defense", judge.default_defense)],
            budgets=budgets,
            victim=aimed_at,
            protocol=protocol,
        )
        plans.append(Plan(data, judge, study))
    return plans


def _protocol(options: dict[str, Any], robust: list[str]) -> Protocol:
    known = [field.name for field in fields(Protocol)]
    for key in options.keys() - known:
        raise LabpoisonError(f"Unknown option '{key}'. {suggest(key, known)}")
    given = {key: value for key, value in options.items() if value is not None}
    asked = {str(pitfall).lower() for pitfall in _several(given.get("pitfalls"))}
    avoided = {"p2": given.get("splits", 1) != 1, "p3": bool(robust)}
    for pitfall in sorted(asked - {"all", *PITFALLS}):
        raise LabpoisonError(f"Unknown pitfall '{pitfall}'. Choose from p1 to p6, or all.")
    if "p2" in asked and avoided["p2"]:
        raise LabpoisonError("Pitfall p2 is to run one split only. Drop it or --splits.")
    if "p3" in asked and avoided["p3"]:
        raise LabpoisonError(f"Pitfall p3 is to run no robust defence. Drop it or '{robust[0]}'.")
    given["pitfalls"] = [p for p in PITFALLS if asked & {p, "all"} and not avoided.get(p)]
    if "p2" in given["pitfalls"]:
        given["splits"] = 1
    return Protocol(**(QUICK | given if given.get("quick") else given))


def _budgets(budget: object, flips: object) -> list[Budget]:
    shares, counts = _several(budget), _several(flips)
    if shares and counts:
        raise BudgetError("Give --budget or --flips, not both.")
    if counts:
        return _distinct(map(Budget.count, counts))
    return _distinct(map(Budget.share, shares or [DEFAULT_BUDGET]))


def _default_evaluator(task: str) -> Any:
    for entry in registry().entries("evaluator").values():
        if entry.method.task == task and entry.method.is_default:
            return entry.method()
    raise LabpoisonError(f"No evaluator is the default for {task} datasets. Name one.")


def _check_names(kind: str, names: list[str]) -> None:
    """Rows are told apart by name, so two things under one name would be averaged together."""
    for name in names:
        if names.count(name) > 1:
            raise LabpoisonError(f"Two different {kind} are both called '{name}'. Rename one.")


def _sources(dataset: object) -> list[Any]:
    """Take a list as several datasets, unless it is a list of PyG graphs with one label each."""
    items = _several(dataset)
    labels = [getattr(item, "y", None) for item in items]
    is_one = len(items) > 1 and all(y is not None and np.prod(np.shape(y)) == 1 for y in labels)
    return [items] if is_one else items


def _several(value: object) -> list[Any]:
    if isinstance(value, list | tuple | range | np.ndarray):
        return list(value)
    return [] if value is None else [value]


def _distinct(items: Iterable[T]) -> list[T]:
    items = list(items)
    return [item for index, item in enumerate(items) if item not in items[:index]]
