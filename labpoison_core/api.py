"""The functions behind the commands."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from labpoison_core.config import Place, StudyFile, read_study
from labpoison_core.contracts import Attack, Defense
from labpoison_core.errors import LabpoisonError
from labpoison_core.evaluator import Cell, Evaluator, Exported
from labpoison_core.planning import plan
from labpoison_core.results import Report, Row
from labpoison_core.run.folder import MARKER, RunFolder, new_run_path
from labpoison_core.run.isolation import contained
from labpoison_core.run.runner import Runner
from labpoison_core.run.timing import Estimate, time_left

log = logging.getLogger("labpoison")

T = TypeVar("T")
Several: TypeAlias = T | Sequence[T]
AnyPath: TypeAlias = str | PathLike[str]


def evaluate(
    dataset: object = None,
    *,
    attack: Several[str | Attack[Any, Any]] | None = None,
    defense: Several[str | Defense[Any, Any]] | None = None,
    budget: Several[str | float] | None = None,
    flips: Several[int] | None = None,
    victim: str | Defense[Any, Any] | None = None,
    evaluator: str | Evaluator[Any] | None = None,
    poison: Several[AnyPath] | None = None,
    config: AnyPath | StudyFile | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: AnyPath | bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
    **options: Any,
) -> Report:
    """Run every dataset, attack, defence and budget on each split, beside the clean baseline.

    Parameters
    ----------
    dataset
        Anything that `load_dataset` takes, or a list of such; by default ``"demo"``.
    attack, defense
        Names such as ``"sgc-bin:ridge=1"``, or instances. ``"none"`` is no attack, and
        ``"paper"`` the main attacks of Lingam et al. The default defence is the evaluator's.
    budget, flips
        Shares of the labels (``0.1`` or ``"10%"``, the default), or else counts.
    victim
        The defence that adaptive attacks aim at; by default the one evaluated.
    poison
        Poisons made elsewhere, in the form that `poison` saves. The attacks run on their splits.
    config
        A study file. The other arguments override it.
    jobs, scheduler
        The number of worker processes, by default as many as cores and memory allow, or the
        address of a Dask scheduler. Neither changes a result.
    out
        The run folder, or True for a new one under ``runs/``. What it holds is not recomputed.
    progress
        Called with the number of jobs done and their total.
    **options
        Those of `load_dataset`, and the fields of `Protocol`: ``splits``, ``seed`` and so on.

    Returns
    -------
    Report
        A cell that fails does not raise: its row has the status ``failed`` and the cause.
    """
    options |= {"attack": attack, "defense": defense, "budget": budget, "flips": flips}
    options |= {"victim": victim, "evaluator": evaluator, "poison": poison}
    cells, place = _lay_out(dataset, config, jobs, scheduler, out, **options)
    folder = RunFolder(place.out or new_run_path()) if place.out or out is True else None
    if folder:
        log.info("Run folder: %s", folder.path)
        for data in {cell.fit.dataset.name: cell.fit.dataset for cell in cells}.values():
            folder.save_dataset(data)
    report = _run(cells, folder, place, progress)
    if folder:
        folder.write_json("results.json", report.to_dict())
    return report


def estimate(dataset: object = None, **study: Any) -> Estimate:
    """Count what `evaluate` would compute, given the same arguments, and foretell its time.

    A kind of job that the run folder has not seen is timed on a small sample, within half a
    minute in all. Nothing is written.
    """
    cells, place = _lay_out(dataset, **study)
    folder = RunFolder(place.out) if place.out and Path(place.out, MARKER).exists() else None
    jobs = [job for cell in cells for job in cell.jobs]
    runner = Runner(jobs, folder)
    seconds, untimed = time_left(jobs, runner, place.jobs)
    finished = sum(all(job.key in runner.results for job in cell.jobs) for cell in cells)
    return Estimate(len(cells), finished, len(runner.pending), untimed, seconds)


def _lay_out(
    dataset: object,
    config: AnyPath | StudyFile | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: AnyPath | bool = False,
    **options: Any,
) -> tuple[list[Cell], Place]:
    if jobs is not None and jobs < 1:
        raise LabpoisonError(f"The number of jobs must be at least 1, not {jobs}.")
    study = read_study(config) if isinstance(config, str | PathLike) else config or StudyFile()
    place = study.place
    if jobs or scheduler:
        place = replace(place, jobs=jobs, scheduler=scheduler)
    if not isinstance(out, bool):
        place = replace(place, out=str(Path(out)))
    with contained():
        plans = plan(study.overridden(options | {"dataset": dataset}), is_local=not place.scheduler)
        cells = (cell for each in plans for split in each.splits for cell in each.cells(split))
        return list({cell.key: cell for cell in cells}.values()), place


def _run(
    cells: list[Cell], folder: RunFolder | None, place: Place, progress: Callable[[int, int], None]
) -> Report:
    runner = Runner((job for cell in cells for job in cell.jobs), folder)
    rows: dict[int, Row] = {}
    waiting = defaultdict(list)

    def finish(index: int) -> None:
        cell = cells[index]
        if all(job.key in runner.results for job in cell.jobs):
            row = rows[index] = Row.of(cell, runner.results)
            if folder:
                folder.save_row(cell.key, asdict(row))

    for index, cell in enumerate(cells):
        finish(index)
        for job in cell.jobs:
            waiting[job.key].append(index)
    progress(0, len(runner.pending))
    with closing(runner.run(place.jobs, place.scheduler)) as finished:
        for done, key in enumerate(finished, 1):
            for index in waiting[key]:
                finish(index)
            progress(done, len(runner.pending))
    ordered = [rows[index] for index in range(len(cells))]
    return Report(ordered, folder.path if folder else None, runner.results)


def poison(
    dataset: object = None,
    *,
    attack: str | Attack[Any, Any],
    budget: str | float | None = None,
    flips: int | None = None,
    split: int = 0,
    **options: Any,
) -> Exported:
    """Return the very poison that `evaluate` would score on one split, given the same arguments."""
    if split < 0:
        raise LabpoisonError(f"Splits are numbered from 0, not {split}.")
    options |= {"dataset": dataset, "attack": attack, "budget": budget, "flips": flips}
    with contained():
        plans = plan(StudyFile().overridden(options))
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
