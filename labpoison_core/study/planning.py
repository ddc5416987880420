"""Resolve what the user named, so that every mistake shows before any work starts."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from labpoison_core.data.dataset import Dataset
from labpoison_core.data.loading import load_dataset
from labpoison_core.data.options import ReadOptions
from labpoison_core.errors import LabpoisonError
from labpoison_core.hashing.keys import reread_code
from labpoison_core.methods.method import resolve
from labpoison_core.methods.plugins import registry
from labpoison_core.study.budget import Budget
from labpoison_core.study.evaluator import Cell, Evaluator, Grid, check_task
from labpoison_core.study.options import Study, attack_groups, several
from labpoison_core.study.protocol import Protocol


@dataclass(frozen=True)
class Plan:
    """A grid to run on some splits of one dataset."""

    dataset: Dataset
    evaluator: Evaluator[Any]
    grid: Grid
    splits: Sequence[int]

    def cells(self, split: int) -> list[Cell]:
        return list(self.evaluator.cells(self.dataset, self.grid, split))


def plan(parts: list[Study]) -> list[Plan]:
    """Return a plan for each part and each of its datasets."""
    reread_code()
    grids = [_grid(part) for part in parts]
    loaded: dict[str, Dataset] = {}
    plans: list[Plan] = []
    for part, grid in zip(parts, grids, strict=True):
        named = resolve("evaluator", part.evaluator) if part.evaluator else None
        for source in part.datasets():
            dataset = _load(source, ReadOptions.pop_from(part.given), loaded)
            _check_groups(part, dataset)
            evaluator = named or _default_evaluator(dataset.task)
            defenses = grid.defenses or [resolve("defense", evaluator.default_defense)]
            protocol = _with_own_splits(grid.protocol, part, dataset)
            own = replace(grid, defenses=defenses, protocol=protocol)
            drawn = Plan(dataset, evaluator, own, range(protocol.splits))
            plans += [each for path in several(part.poison) for each in _import(path, drawn)] or [
                drawn
            ]
    if not plans:
        raise LabpoisonError("Name at least one dataset.")
    _check_names("datasets", [(each.dataset.name, each.dataset.fingerprint) for each in plans])
    used = [m for each in plans for method in each.grid.methods for m in method.nested_methods()]
    for kind in ("attack", "defense"):
        _check_names(f"{kind}s", [(m.name, type(m)) for m in used if m.kind == kind])
        _check_names(f"{kind}s", [(m.label, m) for m in used if m.kind == kind])
    return plans


def _grid(part: Study) -> Grid:
    grid = Grid(
        budgets=part.budgets(),
        attacks=part.attacks(),
        defenses=part.defenses(),
        victim=resolve("defense", part.victim) if part.victim else None,
        protocol=part.protocol(),
    )
    if part.device != "cpu":
        from labpoison_core.methods.state import check_device

        check_device(part.device, is_local=not part.scheduler)
    return grid


def _with_own_splits(protocol: Protocol, part: Study, dataset: Dataset) -> Protocol:
    """Run each of the data's own splits once, unless the study says how many to run."""
    is_chosen = "splits" in part.given or "p2" in protocol.pitfalls
    if is_chosen or dataset.own_splits < 2 or protocol.sampling(0).replaces_own_split:
        return protocol
    most = protocol.splits if protocol.quick else dataset.own_splits
    return replace(protocol, splits=min(most, dataset.own_splits))


def _load(source: object, options: dict[str, Any], loaded: dict[str, Dataset]) -> Dataset:
    """Load each dataset once, though several parts name it."""
    named = {"source": source, **options}
    key = repr({name: x if isinstance(x, str) else id(x) for name, x in sorted(named.items())})
    if key not in loaded:  # A copy is hashed again: the caller may have edited its arrays since.
        loaded[key] = copy.copy(load_dataset(source, **options))
    return loaded[key]


def _check_groups(part: Study, dataset: Dataset) -> None:
    """Report a group for the wrong task by its own name, not by that of one of its attacks."""
    for name, members in attack_groups().items():
        if name in several(part.attack):
            check_task(name, resolve("attack", members[0]).task, dataset)


def _import(name: Any, drawn: Plan) -> list[Plan]:
    """Plan a poison made elsewhere, and the study's attacks on the same splits."""
    if not (path := Path(str(name)).expanduser()).exists():
        raise LabpoisonError(f"There is no poison {path}.")
    found = registry().manager.hook.labpoison_read_poison(
        path=path, dataset=drawn.dataset, protocol=drawn.grid.protocol
    )
    if found is None:
        raise LabpoisonError(f"No installed plugin reads {path} as a poison.")
    others = replace(drawn, dataset=found.dataset, splits=found.splits)
    replay = replace(drawn.grid, attacks=[found.attack], budgets=[Budget(found.flips)])
    return [replace(others, grid=replay), others]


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
