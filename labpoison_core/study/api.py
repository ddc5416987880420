"""The functions behind the commands ``eval`` and ``poison``."""

import inspect
import logging
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, cast

from labpoison_core.contracts.attack import Attack
from labpoison_core.errors import LabpoisonError
from labpoison_core.methods.containment import contained
from labpoison_core.run.capacity import worker_environments
from labpoison_core.run.folder import MARKER, RunFolder, new_run_path
from labpoison_core.run.runner import Runner
from labpoison_core.run.timing import Estimate, time_left
from labpoison_core.study.config import parts_of
from labpoison_core.study.evaluator import Cell, PoisonedData
from labpoison_core.study.options import Study
from labpoison_core.study.planning import plan
from labpoison_core.study.report import Report
from labpoison_core.study.results import Row

log = logging.getLogger("labpoison")


def _takes_options_of[**P, R](
    study: Callable[P, Study],
) -> Callable[[Callable[..., R]], Callable[P, R]]:
    """Give a function the parameters of `Study`, for type checkers, editors and ``help``."""

    def decorate(function: Any) -> Callable[P, R]:
        kinds = {
            True: inspect.Parameter.KEYWORD_ONLY,
            False: inspect.Parameter.POSITIONAL_OR_KEYWORD,
        }
        own = inspect.get_annotations(study)
        options = sorted(fields(cast("Any", study)), key=lambda f: (f.kw_only, f.name not in own))
        parameters = [
            inspect.Parameter(f.name, kinds[f.kw_only is True], default=f.default) for f in options
        ]
        function.__signature__ = inspect.signature(function).replace(parameters=parameters)
        return cast("Callable[P, R]", function)

    return decorate


@_takes_options_of(Study)
def evaluate(dataset: object = None, **options: Any) -> Report:
    """Run every dataset, attack, defence and budget on each split, beside the clean baseline.

    Parameters
    ----------
    dataset
        Anything that `load_dataset` takes, or a list of such; by default ``"demo"``. It may also
        be a whole `Study`.
    **options
        The fields of `Study`: ``attack``, ``defense``, ``budget``, ``splits``, ``seed`` and so on.
        Nothing is written unless ``out`` names a run folder, or is True for a new one in
        ``runs/``. What that folder already holds is not computed again.

    Returns
    -------
    Report
        A cell that fails does not raise: its row has the status ``failed`` and the cause.

    Examples
    --------
    >>> report = evaluate("demo", attack="none", defense="gcn:epochs=20", quick=True, jobs=1)
    >>> len(report.rows), report.summary[0].accuracy > 0.5
    (3, True)
    """
    cells, study = _cells(Study(dataset, **options))
    folder = RunFolder(new_run_path() if study.out is True else study.out) if study.out else None
    if folder:
        log.info("Run folder: %s", folder.path)
        for data in {cell.fit.dataset.name: cell.fit.dataset for cell in cells}.values():
            folder.save_dataset(data)
    report = _run(cells, folder, study)
    if folder:
        folder.write_json("results.json", report.to_dict())
    return report


@_takes_options_of(Study)
def estimate(dataset: object = None, **options: Any) -> Estimate:
    """Count the jobs that `evaluate` would compute, and estimate their time. Nothing is written.

    A kind of job that the run folder has not seen is timed on a small sample: one fit, and a few
    more if they take seconds.

    Parameters
    ----------
    dataset, **options
        As for `evaluate`.
    """
    cells, study = _cells(Study(dataset, **options))
    path = None if isinstance(study.out, bool | None) else Path(study.out)
    jobs = [job for cell in cells for job in cell.jobs]
    runner = Runner(jobs, RunFolder(path) if path and (path / MARKER).exists() else None)
    seconds, untimed = time_left(jobs, runner, study.jobs)
    finished = sum(all(job.key in runner.results for job in cell.jobs) for cell in cells)
    pending = list(runner.pending.values())
    workers = len(worker_environments(pending, study.jobs)) if pending else 1
    return Estimate(len(cells), finished, len(pending), untimed, seconds, workers)


def poison(
    dataset: object = None,
    *,
    attack: str | Attack[Any, Any],
    budget: str | float | None = None,
    flips: int | None = None,
    split: int = 0,
    **options: Any,
) -> PoisonedData:
    """Return the poison that `evaluate` would score on one split, given the same arguments.

    Parameters
    ----------
    dataset, attack, budget, flips, **options
        As for `evaluate`, with one value each. ``clean_validation=True`` poisons only the training
        labels. With ``knowledge="predicted"``, the test nodes need no labels.
    split
        The number of the split, from 0.

    Returns
    -------
    PoisonedLabels
        For node classification. Its method ``apply_to(data)`` returns your own PyG ``Data`` or
        labels, poisoned, and ``save(path)`` writes a CSV file.

    Examples
    --------
    >>> poisoned = poison("demo", attack="none")
    >>> poisoned.nodes.shape, poisoned.flips
    ((200,), 0)
    """
    if split < 0:
        raise LabpoisonError(f"Splits are numbered from 0, not {split}.")
    with contained():
        plans = plan(parts_of(Study(dataset, attack=attack, budget=budget, flips=flips, **options)))
        if plans[0].grid.protocol.knowledge == "predicted":
            plans = [replace(each, dataset=each.dataset.for_predicted_labels()) for each in plans]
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
    return plans[0].evaluator.export(plans[0].dataset, plans[0].grid.protocol, split, result)


def _cells(study: Study) -> tuple[list[Cell], Study]:
    """Return the distinct cells of all the parts, and the first part, which says where to run."""
    with contained():
        parts = parts_of(study)
        cells = (
            cell for each in plan(parts) for split in each.splits for cell in each.cells(split)
        )
        return list({cell.key: cell for cell in cells}.values()), parts[0]


def _run(cells: list[Cell], folder: RunFolder | None, study: Study) -> Report:
    runner = Runner((job for cell in cells for job in cell.jobs), folder)
    progress = study.progress or (lambda done, total: None)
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
    with closing(runner.run(study.jobs, study.scheduler)) as finished:
        for done, key in enumerate(finished, 1):
            for index in waiting[key]:
                finish(index)
            progress(done, len(runner.pending))
    ordered = [rows[index] for index in range(len(cells))]
    return Report(ordered, folder.path if folder else None, runner.results)
