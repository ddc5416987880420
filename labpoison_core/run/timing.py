"""Estimate how long jobs take, from finished ones and from small samples."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from labpoison_core.data.dataset import Dataset
from labpoison_core.hashing.keys import digest
from labpoison_core.run.jobs import Job, Result
from labpoison_core.run.runner import Runner

SAMPLE_SECONDS = 8.0  # What the second, warm call of a sample should take at most.
SAMPLE_REPEATS = 4
PATIENCE = 120.0  # Sampling ends when no sample has finished for this many seconds.


@dataclass(frozen=True)
class Estimate:
    """What a study has left to do, as `estimate` returns it.

    Attributes
    ----------
    cells, finished_cells
        The number of rows, and of those that the run folder already holds.
    jobs
        The number of jobs left.
    untimed
        How many of them could not be timed, because their sample failed or took too long.
    core_seconds
        A rough time on one core for the others.
    workers
        How many workers would share that time.
    """

    cells: int
    finished_cells: int
    jobs: int
    untimed: int
    core_seconds: float
    workers: int


def time_left(jobs: list[Job], runner: Runner, processes: int | None) -> tuple[float, int]:
    """Return the core seconds of the runner's pending jobs, and how many could not be timed."""
    paces, waiting = defaultdict(list), defaultdict(list)
    for job in jobs:
        if job.key in runner.results:
            paces[_kind(job)].append(runner.results[job.key].seconds / _repeats(job))
    for job in runner.pending.values():
        waiting[_kind(job)].append(job)
    samples = {kind: _sample(alike) for kind, alike in waiting.items() if kind not in paces}
    trial = Runner(samples.values())
    list(trial.run(processes, patience=PATIENCE))
    for kind, job in samples.items():
        if (result := trial.results.get(job.key)) and not result.error:
            paces[kind].append(result.values["pace"])
    seconds = sum(fmean(paces[kind]) * sum(map(_repeats, waiting[kind])) for kind in paces)
    return seconds, sum(len(alike) for kind, alike in waiting.items() if kind not in paces)


def _kind(job: Job) -> str:
    """Equal for jobs that differ only in split, budget, poison or number of repeats."""
    return digest([job.function, job.dataset.fingerprint, job.methods])


def _repeats(job: Job) -> int:
    return math.prod(job.arguments[name] for name in job.repeats)


def _sample(alike: list[Job]) -> Job:
    job = min(alike, key=lambda job: len(job.needs))
    arguments = {**job.arguments, "timed": job.function, "repeated": job.repeats}
    return replace(job, function=_pace, arguments=arguments)


def _pace(
    dataset: Dataset, timed: Callable[..., Result], repeated: tuple[str, ...], **arguments: Any
) -> Result:
    """Time one repeat of a job. The first call pays for imports, so a quick one is made again."""

    def seconds(count: int) -> float:
        counts = dict.fromkeys(repeated, 1)
        counts |= {name: min(count, arguments[name]) for name in repeated[:1]}
        start = time.perf_counter()
        timed(dataset, **arguments | counts)
        return (time.perf_counter() - start) / math.prod(counts.values())

    first = seconds(1)
    count = min(SAMPLE_REPEATS, round(SAMPLE_SECONDS / first))
    return Result({"pace": seconds(count) if count else first})
