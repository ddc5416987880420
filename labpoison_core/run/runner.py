"""Compute jobs in an order that respects their needs, knowing nothing of what is in them."""

import heapq
from collections.abc import Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from graphlib import TopologicalSorter

from labpoison_core.run.capacity import worker_environments
from labpoison_core.run.compute import finished
from labpoison_core.run.folder import RunFolder
from labpoison_core.run.jobs import Job, Result
from labpoison_core.run.reasons import log_reasons
from labpoison_core.run.workers import workers

BACKLOG = 1000  # Jobs on a cluster at once. One that scales itself must see work waiting.


class Runner:
    """Runs each distinct job once. A job that fails takes only its dependants with it.

    Attributes
    ----------
    results
        By key: at first what the folder already held, in the end every job's.
    pending
        The jobs that were left to compute at the start, needs first.
    """

    def __init__(self, jobs: Iterable[Job], folder: RunFolder | None = None) -> None:
        self.folder = folder
        self.results: dict[str, Result] = {}
        self.pending: dict[str, Job] = {}
        for job in jobs:
            self._add(job)
        if folder and self.pending:
            log_reasons(list(self.pending.values()), folder)

    def _add(self, job: Job) -> None:
        if job.key in self.results or job.key in self.pending:
            return
        if self.folder and (stored := self.folder.load(job.key)):
            self.results[job.key] = stored
            return
        for need in job.needs.values():
            self._add(need)
        self.pending[job.key] = job

    def run(
        self, processes: int | None, scheduler: str | None = None, patience: float | None = None
    ) -> Generator[str]:
        """Compute the pending jobs, and yield the key of each once its result is stored.

        They run on Dask if there is a `scheduler`, and else on `processes` workers or as many as
        fit. If none finishes within `patience` seconds, the rest are given up.
        """
        if not (jobs := list(self.pending.values())):
            return
        position = {job.key: index for index, job in enumerate(jobs)}
        order: TopologicalSorter[int] = TopologicalSorter()
        for index, job in enumerate(jobs):
            order.add(index, *(position[n.key] for n in job.needs.values() if n.key in position))
        order.prepare()
        datasets = {job.dataset.fingerprint: job.dataset for job in jobs}
        if scheduler:
            from labpoison_core.run.cluster import cluster

            pool, at_once = cluster(scheduler, datasets), BACKLOG
        else:
            environments = worker_environments(jobs, processes)
            at_once = len(environments)
            pool = workers(environments if at_once > 1 or patience else [], datasets)
        ready: list[int] = []
        running: dict[Future[Result], int] = {}
        with pool as submit:
            while order.is_active():
                for index in order.get_ready():
                    heapq.heappush(ready, index)
                # Earliest first, a few at a time: cells finish steadily, so time left is known.
                while ready and len(running) < at_once:
                    index = heapq.heappop(ready)
                    needs = {name: self.results[n.key] for name, n in jobs[index].needs.items()}
                    running[_failure_of(needs.values()) or submit(jobs[index], needs)] = index
                done = wait(running, patience, FIRST_COMPLETED).done
                if not done:
                    return
                for future in done:
                    index = running.pop(future)
                    self._store(jobs[index], future)
                    order.done(index)
                    yield jobs[index].key

    def _store(self, job: Job, future: Future[Result]) -> None:
        self.results[job.key] = future.result()
        if self.folder:
            self.folder.save(job, self.results[job.key])


def _failure_of(needs: Iterable[Result]) -> Future[Result] | None:
    return next((finished(Result({}, error=need.error)) for need in needs if need.error), None)
