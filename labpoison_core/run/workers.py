"""Compute jobs in this process, or in single-threaded worker processes."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager, suppress
from functools import partial
from queue import SimpleQueue
from typing import Any

import loky
import psutil

from labpoison_core.data.dataset import Dataset
from labpoison_core.run.compute import (
    OtherCodeError,
    Submit,
    compute,
    compute_packed,
    finished,
    pack,
)
from labpoison_core.run.jobs import Job, Result

log = logging.getLogger("labpoison")

ATTEMPTS = 2
_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "LOKY_MAX_MEMORY_LEAK_SIZE": "4e9",  # Its usual 300 MB takes our caches for a leak.
}
_datasets: dict[str, Dataset] = {}  # In a worker: sent once, by fingerprint.


@contextmanager
def workers(
    environments: list[dict[str, str]], datasets: Mapping[str, Dataset]
) -> Iterator[Submit]:
    """Yield a function that starts a job, on a worker for each of `environments` or else here.

    On leaving, the workers are killed.
    """
    if not environments:
        yield lambda job, needs: finished(_run_here(job, needs))
        return
    pool, idle = [_Worker(datasets, each) for each in environments], SimpleQueue[_Worker]()
    differing: set[str] = set()
    for worker in pool:
        idle.put(worker)

    def run(job: Job, needs: Mapping[str, Result]) -> Result:
        worker = idle.get()
        try:
            return worker.run(job, needs)
        except OtherCodeError as error:
            if not error.is_users:
                return error.as_result()
            if error.name not in differing:
                differing.add(error.name)
                log.warning(
                    "%s is not here what its file gives a new process, so its jobs run in this "
                    "process, one at a time. If you edited the file, reload it.",
                    error.name,
                )
            return _run_here(job, needs)
        finally:
            idle.put(worker)

    try:
        yield partial(_in_thread, run)
    finally:
        for worker in pool:
            worker.stop()


def _in_thread(function: Callable[..., Result], *arguments: object) -> Future[Result]:
    """Use a daemon thread: a pool of threads can hang at exit if Ctrl-C interrupts its submit."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class _Worker:
    """A process in a pool of its own, so that its death costs no other job."""

    def __init__(self, datasets: Mapping[str, Dataset], environment: dict[str, str]) -> None:
        self.datasets, self.environment = datasets, _ENVIRONMENT | environment
        self.lock, self.is_stopped = threading.Lock(), False
        self.pool = self._new_pool()

    def _new_pool(self) -> Any:
        arguments = (self.datasets, os.getpid())
        return loky.ProcessPoolExecutor(
            1, initializer=_start, initargs=arguments, env=self.environment
        )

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
    os.dup2(2, 1)  # The runner's stdout is for results, whatever a method prints at exit.
    threading.Thread(target=_exit_with, args=(runner,), daemon=True).start()
    _datasets.update(datasets)


def _exit_with(runner: int) -> None:
    """A runner that is killed cannot stop its workers, so they watch it."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(runner)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


def _run_here(job: Job, needs: Mapping[str, Result]) -> Result:
    return compute(job.function, job.dataset, job.arguments, needs)


def _run_in_worker(call: bytes, fingerprint: str) -> Result:
    return compute_packed(call, lambda: _datasets[fingerprint])
