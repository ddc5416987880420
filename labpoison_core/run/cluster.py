"""Compute jobs on a Dask cluster."""

import logging
import pickle
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import cloudpickle

from labpoison_core.data.dataset import Dataset
from labpoison_core.errors import LabpoisonError, describe
from labpoison_core.methods.plugins import registry
from labpoison_core.run.compute import OtherCodeError, Submit, compute_packed, pack
from labpoison_core.run.jobs import Job, Result

try:
    import distributed
except ImportError:
    raise LabpoisonError("--scheduler needs Dask: pip install distributed") from None

log = logging.getLogger("labpoison")

CONNECT_SECONDS = 10


class WorkerData(distributed.WorkerPlugin):  # type: ignore[misc]
    """A study's data. The scheduler hands it to each worker once, also to one that joins late."""

    def __init__(self, datasets: Mapping[str, Dataset], folders: list[str]) -> None:
        self.packed, self.folders = cloudpickle.dumps(datasets), folders

    def setup(self, worker: object) -> None:
        sys.path += [folder for folder in self.folders if folder not in sys.path]

    @cached_property
    def datasets(self) -> dict[str, Dataset]:
        return pickle.loads(self.packed)


@contextmanager
def cluster(address: str, datasets: Mapping[str, Dataset]) -> Iterator[Submit]:
    """Yield a function that starts a job. On an error or Ctrl-C, waiting jobs are withdrawn."""
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise LabpoisonError(f"No Dask scheduler at {address}. {describe(error)}") from None
    with client:
        threads = client.nthreads().values()
        log.info("Dask at %s has %d workers now.", address, len(threads))
        if max(threads, default=1) > 1:
            log.warning("A worker computes one job at a time. Start them with --nthreads 1.")
        name = f"labpoison-{client.id}"
        client.register_plugin(WorkerData(datasets, registry().folders), name=name)

        def submit(job: Job, needs: Mapping[str, Result]) -> Future[Result]:
            outcome: Future[Result] = Future()
            task = client.submit(_run, pack(job, needs), name, job.dataset.fingerprint, pure=False)
            task.add_done_callback(partial(_settle, outcome, address))
            return outcome

        try:
            yield submit
        finally:
            if client.status == "running" and client.scheduler:
                client.unregister_worker_plugin(name)


def _run(call: bytes, plugin: str, fingerprint: str) -> Result:
    plugins = distributed.get_worker().plugins
    try:
        return compute_packed(call, lambda: plugins[plugin].datasets[fingerprint])
    except OtherCodeError as error:
        return error.as_result()


def _settle(outcome: Future[Result], address: str, task: Any) -> None:
    try:
        outcome.set_result(task.result())
    except distributed.KilledWorker:
        outcome.set_result(Result({}, error="Its workers kept dying. They may lack memory."))
    except BaseException as error:
        advice = "The same command with the run folder as --out resumes from here."
        outcome.set_exception(
            LabpoisonError(f"Lost Dask at {address} ({describe(error)}). {advice}")
        )
