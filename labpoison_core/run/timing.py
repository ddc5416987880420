"""Estimate how long jobs take, from finished ones and from small samples."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from statistics import fmean

from labpoison_core.hashing.keys import digest
from labpoison_core.run.jobs import Job
from labpoison_core.run.runner import Runner

SAMPLE_SECONDS = 30.0
SAMPLE_REPEATS = 2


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
    """

    cells: int
    finished_cells: int
    jobs: int
    untimed: int
    core_seconds: float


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
    list(trial.run(processes, seconds=SAMPLE_SECONDS))
    for kind, job in samples.items():
        if (result := trial.results.get(job.key)) and not result.error:
            paces[kind].append(result.seconds / _repeats(job))
    seconds = sum(fmean(paces[kind]) * sum(map(_repeats, waiting[kind])) for kind in paces)
    return seconds, sum(len(alike) for kind, alike in waiting.items() if kind not in paces)


def _kind(job: Job) -> str:
    """Equal for jobs that differ only in split, budget, poison or number of repeats."""
    return digest([job.function, job.dataset.fingerprint, job.methods])


def _repeats(job: Job) -> int:
    return math.prod(job.arguments[name] for name in job.repeats)


def _sample(alike: list[Job]) -> Job:
    job = min(alike, key=lambda job: len(job.needs))
    fewer = {name: min(job.arguments[name], SAMPLE_REPEATS) for name in job.repeats}
    return replace(job, arguments={**job.arguments, **fewer})
