"""Compute one job, here or in whichever process it was sent to."""

import ctypes
import json
import pickle
import platform
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any

import cloudpickle

from labpoison_core.contracts import Dataset
from labpoison_core.errors import describe
from labpoison_core.run.jobs import Job, Result
from labpoison_core.run.keys import check_sources, source_hashes

Submit = Callable[[Job, Mapping[str, Result]], Future[Result]]

_PACKAGES = ("labpoison", "torch", "numpy", "scipy", "optuna")
_alone = threading.RLock()  # Torch has one random state for all the threads of a process.


def pack(job: Job, needs: Mapping[str, Result]) -> bytes:
    """Return all that another process needs for a job, but for its dataset."""
    return cloudpickle.dumps((job.function, {**job.arguments, **needs}, source_hashes()))


def compute_packed(call: bytes, dataset: Callable[[], Dataset]) -> Result:
    _keep_freed_memory()
    try:
        function, arguments, sources = pickle.loads(call)
        data = dataset()
        check_sources(sources)
    except Exception as error:
        return Result({}, error=f"A worker could not load its job. {describe(error)}")
    return compute(function, data, arguments)


def compute(
    function: Callable[..., Result], dataset: Dataset, arguments: Mapping[str, Any]
) -> Result:
    """Call `function` on one thread. An exception becomes the result's error."""
    from labpoison_core.nn.state import one_core

    with _alone, one_core():
        start = time.perf_counter()
        try:
            result = function(dataset, **arguments)
            # Through JSON, so that a fresh result equals one read back from the run folder.
            values, record = json.loads(json.dumps([result.values, result.record]))
            result = replace(result, values=values, record=record)
        except Exception as error:
            result = Result({}, record={"traceback": traceback.format_exc()}, error=describe(error))
        return replace(result, seconds=time.perf_counter() - start, versions=_versions())


def finished(result: Result) -> Future[Result]:
    future: Future[Result] = Future()
    future.set_result(result)
    return future


@cache
def _keep_freed_memory() -> None:
    """Or glibc hands each epoch's tensors back and faults them in anew; Dask even asks it to."""
    if platform.libc_ver()[0] == "glibc":
        mallopt, trim_threshold, mmap_threshold = ctypes.CDLL(None).mallopt, -1, -3
        mallopt(trim_threshold, 2**26)
        mallopt(mmap_threshold, 2**25)


@cache
def _versions() -> dict[str, str]:
    return {package: version(package) for package in _PACKAGES}
