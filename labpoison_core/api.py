"""The functions behind the commands."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict
from os import PathLike
from typing import Any, TypeAlias, TypeVar

import loky

from labpoison_core.contracts import Attack, Defense
from labpoison_core.errors import LabpoisonError
from labpoison_core.evaluator import Cell, Evaluator, Exported
from labpoison_core.planning import plan
from labpoison_core.results import Report, Row
from labpoison_core.run.folder import RunFolder, new_run_path
from labpoison_core.run.keys import digest
from labpoison_core.run.runner import Runner

log = logging.getLogger("labpoison")

T = TypeVar("T")
Several: TypeAlias = T | Sequence[T]


def evaluate(
    dataset: object = "demo",
    *,
    attack: Several[str | Attack[Any, Any]],
    defense: Several[str | Defense[Any, Any]] | None = None,
    budget: Several[str | float] | None = None,
    flips: Several[int] | None = None,
    victim: str | Defense[Any, Any] | None = None,
    evaluator: str | Evaluator[Any] | None = None,
    largest_component: bool = False,
    jobs: int | None = None,
    out: str | PathLike[str] | bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
    **protocol: Any,
) -> Report:
    """Run every dataset, attack, defence and budget on each split, beside the clean baseline.

    Parameters
    ----------
    dataset
        Anything that `load_dataset` takes, or a list of such.
    attack, defense
        Names such as ``"sgc-bin:ridge=1"``, or instances. ``"none"`` is no attack, and
        ``"paper"`` the main attacks of Lingam et al. The default defence is the evaluator's.
    budget, flips
        Shares of the labels (``0.1`` or ``"10%"``, the default), or else counts.
    victim
        The defence that adaptive attacks aim at; by default the one evaluated.
    jobs
        The number of worker processes; by default one a core. It changes no result.
    out
        The run folder, or True for a new one under ``runs/``. What it holds is not recomputed.
    progress
        Called with the number of jobs done and their total.
    **protocol
        The fields of `Protocol`: ``splits``, ``trials``, ``folds``, ``seed`` and so on.

    Returns
    -------
    Report
        A cell that fails does not raise: its row has the status ``failed`` and the cause.
    """
    if jobs is not None and jobs < 1:
        raise LabpoisonError(f"The number of jobs must be at least 1, not {jobs}.")
    plans = plan(
        dataset,
        attack=attack,
        defense=defense,
        victim=victim,
        evaluator=evaluator,
        budget=budget,
        flips=flips,
        largest_component=largest_component,
        options=protocol,
    )
    cells = [c for p in plans for split in range(p.study.protocol.splits) for c in p.cells(split)]
    folder = None if out is False else RunFolder(new_run_path() if out is True else out)
    if folder:
        log.info("Run folder: %s", folder.path)
    report = _run(cells, folder, jobs or loky.cpu_count(), progress)
    if folder:
        folder.write_json("results.json", report.to_dict())
    return report


def _run(
    cells: list[Cell],
    folder: RunFolder | None,
    processes: int,
    progress: Callable[[int, int], None],
) -> Report:
    runner = Runner((job for cell in cells for job in cell.jobs), folder)
    rows: dict[int, Row] = {}
    waiting = defaultdict(list)

    def finish(index: int) -> None:
        cell = cells[index]
        if all(job.key in runner.results for job in cell.jobs):
            row = rows[index] = Row.of(cell, runner.results)
            if folder:
                folder.write_json(f"cells/{digest([cell.fields, row.jobs])}.json", asdict(row))

    for index, cell in enumerate(cells):
        finish(index)
        for job in cell.jobs:
            waiting[job.key].append(index)
    progress(0, len(runner.pending))
    with closing(runner.run(processes)) as finished:
        for done, key in enumerate(finished, 1):
            for index in waiting[key]:
                finish(index)
            progress(done, len(runner.pending))
    ordered = [rows[index] for index in range(len(cells))]
    return Report(ordered, folder.path if folder else None, runner.results)


def poison(
    dataset: object = "demo",
    *,
    attack: str | Attack[Any, Any],
    budget: str | float | None = None,
    flips: int | None = None,
    split: int = 0,
    victim: str | Defense[Any, Any] | None = None,
    evaluator: str | Evaluator[Any] | None = None,
    largest_component: bool = False,
    **protocol: Any,
) -> Exported:
    """Return the very poison that `evaluate` would score on one split, given the same arguments."""
    if split < 0:
        raise LabpoisonError(f"Splits are numbered from 0, not {split}.")
    plans = plan(
        dataset,
        attack=attack,
        defense=None,
        victim=victim,
        evaluator=evaluator,
        budget=budget,
        flips=flips,
        largest_component=largest_component,
        options=protocol,
    )
    cells = [cell for each in plans for cell in each.cells(split)]
    if len(cells) > 1:
        raise LabpoisonError("A poison is for one dataset, one attack and one budget.")
    result = None
    if job := cells[0].poison:
        runner = Runner([job])
        list(runner.run(1))
        result = runner.results[job.key]
        if result.error:
            raise LabpoisonError(f"{cells[0].fields['attack']} failed: {result.error}")
    return plans[0].evaluator.export(plans[0].dataset, plans[0].study.protocol, split, result)
