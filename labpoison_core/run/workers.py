"""Where jobs are computed: in this process, or in one single-threaded process a core."""

import json
import signal
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import loky

from labpoison_core.contracts import Dataset
from labpoison_core.errors import describe
from labpoison_core.run.jobs import Job, Result

Submit = Callable[[Job, Mapping[str, Result]], Future[Result]]

_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Without these, glibc hands each epoch's tensors back to the system and faults them in anew.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
}
_datasets: dict[str, Dataset] = {}  # In a worker: sent once, by fingerprint.


@contextmanager
def workers(count: int, datasets: Mapping[str, Dataset]) -> Iterator[Submit]:
    """Yield a function that starts a job. On an error or Ctrl-C the workers are killed."""
    if count <= 1:
        yield _run_here
        return
    pool = loky.ProcessPoolExecutor(
        count, initializer=_start, initargs=(datasets,), env=_ENVIRONMENT
    )
    try:
        yield lambda job, needs: pool.submit(
            _run_in_worker, job.function, job.dataset.fingerprint, {**job.arguments, **needs}
        )
    finally:
        pool.shutdown(kill_workers=True)


def _start(datasets: Mapping[str, Dataset]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The runner answers Ctrl-C.
    _datasets.update(datasets)


def _run_here(job: Job, needs: Mapping[str, Result]) -> Future[Result]:
    future: Future[Result] = Future()
    future.set_result(_compute(job.function, job.dataset, {**job.arguments, **needs}))
    return future


def _run_in_worker(
    function: Callable[..., Result], fingerprint: str, arguments: Mapping[str, Any]
) -> Result:
    return _compute(function, _datasets[fingerprint], arguments)


def _compute(
    function: Callable[..., Result], dataset: Dataset, arguments: Mapping[str, Any]
) -> Result:
    from labpoison_core.nn.state import one_core

    with one_core():
        start = time.perf_counter()
        try:
            result = function(dataset, **arguments)
            # Through JSON, so that a fresh result equals one read back from the run folder.
            values, record = json.loads(json.dumps([result.values, result.record]))
            result = replace(result, values=values, record=record)
        except Exception as error:
            result = Result({}, record={"traceback": traceback.format_exc()}, error=describe(error))
        return replace(result, seconds=time.perf_counter() - start)
