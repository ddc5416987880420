"""Compute jobs in this process, or in one single-threaded process a core."""

import os
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

import loky

from labpoison_core.contracts import Dataset
from labpoison_core.run.compute import Submit, compute, compute_packed, finished, pack
from labpoison_core.run.jobs import Job, Result

ATTEMPTS = 2
_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "LOKY_MAX_MEMORY_LEAK_SIZE": "4e9",  # Its usual 300 MB takes our caches for a leak.
}
_datasets: dict[str, Dataset] = {}  # In a worker: sent once, by fingerprint.


@contextmanager
def workers(count: int, datasets: Mapping[str, Dataset]) -> Iterator[Submit]:
    """Yield a function that starts a job, here if `count` is 0. On leaving, workers are killed."""
    if not count:
        yield _run_here
        return
    crew, idle = [_Worker(datasets) for _ in range(count)], SimpleQueue[_Worker]()
    for worker in crew:
        idle.put(worker)

    def run(job: Job, needs: Mapping[str, Result]) -> Result:
        worker = idle.get()
        try:
            return worker.run(job, needs)
        finally:
            idle.put(worker)

    with ThreadPoolExecutor(count) as waiters:
        try:
            yield lambda job, needs: waiters.submit(run, job, needs)
        finally:
            for worker in crew:
                worker.stop()


class _Worker:
    """A process in a pool of its own, so that its death costs no other job."""

    def __init__(self, datasets: Mapping[str, Dataset]) -> None:
        self.datasets, self.lock, self.is_stopped = datasets, threading.Lock(), False
        self.pool = self._new_pool()

    def _new_pool(self) -> Any:
        arguments = (self.datasets, os.getpid())
        return loky.ProcessPoolExecutor(1, initializer=_start, initargs=arguments, env=_ENVIRONMENT)

    def run(self, job: Job, needs: Mapping[str, Result]) -> Result:
        call = pack(job, needs)
        for _ in range(ATTEMPTS):
            try:
                with self.lock:
                    future = self.pool.submit(_run_in_worker, call, job.dataset.fingerprint)
                return future.result()
            except BrokenExecutor:
                with self.lock:
                    if self.is_stopped:
                        raise
                    self.pool = self._new_pool()
        return Result({}, error="Its worker died twice. If memory ran out, lower --jobs.")

    def stop(self) -> None:
        with self.lock:
            self.is_stopped = True
            self.pool.shutdown(kill_workers=True)


def _start(datasets: Mapping[str, Dataset], runner: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The runner answers Ctrl-C.
    threading.Thread(target=_exit_with, args=(runner,), daemon=True).start()
    _datasets.update(datasets)


def _exit_with(runner: int) -> None:
    """A runner that is killed cannot stop its workers, so they watch for a new parent."""
    parent = os.getppid() if os.name == "nt" else runner  # On Windows a launcher stands between.
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _run_here(job: Job, needs: Mapping[str, Result]) -> Future[Result]:
    return finished(compute(job.function, job.dataset, {**job.arguments, **needs}))


def _run_in_worker(call: bytes, fingerprint: str) -> Result:
    return compute_packed(call, lambda: _datasets[fingerprint])
