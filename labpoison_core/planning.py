"""Resolve what the user named, so that every mistake shows before any work starts."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from labpoison_core.contracts import Dataset
from labpoison_core.data.loading import load_dataset
from labpoison_core.data.reading import READING
from labpoison_core.errors import BudgetError, LabpoisonError, suggest
from labpoison_core.evaluator import Cell, Evaluator
from labpoison_core.protocol.budget import Budget
from labpoison_core.registry import registry, resolve
from labpoison_core.run.keys import reread_code
from labpoison_core.study import PITFALLS, QUICK, Protocol, Study

T = TypeVar("T")

DEFAULT_BUDGET = "10%"
PAPER = ("random-bin", "degree-bin", "lp", "mg", "lfk", "sgc-bin", "ntk-bin", "meta-bin")

_CHOICES = ("dataset", "attack", "defense", "victim", "evaluator", "budget", "flips", "poison")
_RULES = [field.name for field in fields(Protocol)]
OPTIONS = [*_CHOICES, *READING, *_RULES]


@dataclass(frozen=True)
class Plan:
    """A study of some splits of one dataset."""

    dataset: Dataset
    evaluator: Evaluator[Any]
    study: Study
    splits: Sequence[int]

    def cells(self, split: int) -> list[Cell]:
        return list(self.evaluator.cells(self.dataset, self.study, split))


def plan(parts: list[dict[str, Any]], *, is_local: bool = True) -> list[Plan]:
    """Return a plan for each part and dataset. A part holds arguments of `evaluate`.

    Unless the study `is_local`, this machine need not have its device.
    """
    reread_code()
    studies = [_study(part) for part in parts]
    for device in {study.protocol.device for study in studies} - {"cpu"}:
        from labpoison_core.nn.state import check_device

        check_device(device, is_local=is_local)
    loaded: dict[str, Dataset] = {}
    plans: list[Plan] = []
    for part, study in zip(parts, studies, strict=True):
        chosen = resolve("evaluator", part["evaluator"]) if "evaluator" in part else None
        reading = {key: part[key] for key in READING if key in part}
        for source in _sources(part["dataset"]) if "dataset" in part else [None]:
            key = repr(
                [x if isinstance(x, str) else id(x) for x in (source, *map(part.get, READING))]
            )
            if key not in loaded:
                # A copy is hashed anew: the caller may have edited its arrays since.
                loaded[key] = copy.copy(load_dataset(source, **reading))
            judge = chosen or _default_evaluator(loaded[key].task)
            defenses = study.defenses or [resolve("defense", judge.default_defense)]
            splits = range(study.protocol.splits)
            usual = Plan(loaded[key], judge, replace(study, defenses=defenses), splits)
            paths = _several(part.get("poison"))
            plans += [each for path in paths for each in _import(path, usual)] or [usual]
    if not plans:
        raise LabpoisonError("Name at least one dataset.")
    _check_names("datasets", [(each.dataset.name, each.dataset.fingerprint) for each in plans])
    named = [m for p in plans for m in (*p.study.attacks, *p.study.defenses, p.study.victim) if m]
    for kind in ("attack", "defense"):
        methods = [m for method in named for m in method.nested_methods() if m.kind == kind]
        _check_names(f"{kind}s", [(m.name, type(m)) for m in methods])
        _check_names(f"{kind}s", [(m.label, m) for m in methods])
    return plans


def _study(part: dict[str, Any]) -> Study:
    for key in part.keys() - OPTIONS:
        raise LabpoisonError(f"Unknown option '{key}'. {suggest(key, OPTIONS)}")
    budgets = _budgets(part.get("budget"), part.get("flips"))
    named = _several(part.get("attack"))
    if not (named or part.get("poison")):
        raise LabpoisonError("Name at least one --attack, or 'none' for no attack.")
    specs = [one for spec in named for one in (PAPER if spec == "paper" else [spec])]
    attacks = _distinct(None if spec == "none" else resolve("attack", spec) for spec in specs)
    defenses = _distinct(resolve("defense", spec) for spec in _several(part.get("defense")))
    rules = {key: part[key] for key in _RULES if key in part}
    protocol = _protocol(rules, [one.name for one in defenses if one.robust])
    victim = resolve("defense", part["victim"]) if "victim" in part else None
    return Study(
        attacks=attacks, defenses=defenses, budgets=budgets, victim=victim, protocol=protocol
    )


def _import(name: Any, usual: Plan) -> list[Plan]:
    """Plan a poison made elsewhere, and the study's attacks on the same splits."""
    if not (path := Path(str(name)).expanduser()).exists():
        raise LabpoisonError(f"There is no poison {path}.")
    found = registry().manager.hook.labpoison_read_poison(
        path=path, dataset=usual.dataset, protocol=usual.study.protocol
    )
    if found is None:
        raise LabpoisonError(f"No installed plugin reads {path} as a poison.")
    beside = replace(usual, dataset=found.dataset, splits=found.splits)
    replay = replace(usual.study, attacks=[found.attack], budgets=[Budget(found.flips)])
    return [replace(beside, study=replay), beside]


def _protocol(given: dict[str, Any], robust: list[str]) -> Protocol:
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


def _check_names(kind: str, named: list[tuple[str, object]]) -> None:
    """Rows are told apart by name, so two things under one name would be averaged together."""
    first: dict[str, object] = {}
    for name, thing in named:
        if first.setdefault(name, thing) != thing:
            raise LabpoisonError(f"Two different {kind} are both called '{name}'. Rename one.")


def _sources(dataset: object) -> list[Any]:
    """Take a list as several datasets, unless it is a list of PyG graphs with one label each."""
    items = (
        [dataset] if isinstance(dataset, np.ndarray) and dataset.ndim == 2 else _several(dataset)
    )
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
