"""Compute jobs in an order that respects their needs, knowing nothing of what is in them."""

import heapq
from collections.abc import Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from graphlib import TopologicalSorter

from labpoison_core.run.folder import RunFolder
from labpoison_core.run.jobs import Job, Result
from labpoison_core.run.workers import workers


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

    def _add(self, job: Job) -> None:
        if job.key in self.results or job.key in self.pending:
            return
        if self.folder and (stored := self.folder.load(job.key)):
            self.results[job.key] = stored
            return
        for need in job.needs.values():
            self._add(need)
        self.pending[job.key] = job

    def run(self, processes: int) -> Generator[str, None, None]:
        """Compute the pending jobs, and yield the key of each once its result is stored."""
        jobs = list(self.pending.values())
        position = {job.key: index for index, job in enumerate(jobs)}
        order: TopologicalSorter[int] = TopologicalSorter()
        for index, job in enumerate(jobs):
            order.add(index, *(position[n.key] for n in job.needs.values() if n.key in position))
        order.prepare()
        processes = min(processes, len(jobs))
        ready: list[int] = []
        running: dict[Future[Result], int] = {}
        with workers(processes, {job.dataset.fingerprint: job.dataset for job in jobs}) as submit:
            while order.is_active():
                for index in order.get_ready():
                    heapq.heappush(ready, index)
                # Earliest first, a few at a time: cells finish steadily, so time left is known.
                while ready and len(running) < processes:
                    index = heapq.heappop(ready)
                    needs = {name: self.results[n.key] for name, n in jobs[index].needs.items()}
                    running[_failure_of(needs.values()) or submit(jobs[index], needs)] = index
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    index = running.pop(future)
                    self._store(jobs[index], future)
                    order.done(index)
                    yield jobs[index].key

    def _store(self, job: Job, future: Future[Result]) -> None:
        self.results[job.key] = future.result()
        if self.folder:
            self.folder.save(job, self.results[job.key])


def _failure_of(needs: Iterable[Result]) -> Future[Result] | None:
    for need in needs:
        if need.error:
            future: Future[Result] = Future()
            future.set_result(Result({}, error=need.error))
            return future
    return None
