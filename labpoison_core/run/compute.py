"""Compute one job, here or in whichever process it was sent to."""

import copy
import ctypes
import json
import pickle
import platform
import time
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle

from labpoison_core.data.dataset import Dataset
from labpoison_core.errors import LabpoisonError, describe
from labpoison_core.hashing.keys import version_of, watching_side_effects, without_side_effects
from labpoison_core.hashing.modules import origin
from labpoison_core.methods.containment import contained
from labpoison_core.run.isolation import isolated
from labpoison_core.run.jobs import Job, Result, call_of
from labpoison_core.seeds import stream

Submit = Callable[[Job, Mapping[str, Result]], Future[Result]]

_PACKAGES = ("labpoison", "torch", "numpy", "scipy", "optuna")


class OtherCodeError(LabpoisonError):
    """A worker has another version of some code than the job's key stands for."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name, self.is_users = name, origin(name) != "labpoison"

    def as_result(self) -> Result:
        advice = "Give all the same code, and restart them."
        return Result({}, error=f"A worker's {self.name} differs from the study's. {advice}")


def pack(job: Job, needs: Mapping[str, Result]) -> bytes:
    """Return all that another process needs for a job, but for its dataset."""
    return cloudpickle.dumps((job.function, dict(job.arguments), dict(needs), job.version.parts))


def compute_packed(call: bytes, dataset: Callable[[], Dataset]) -> Result:
    """Compute what `pack` returned, or raise `OtherCodeError`."""
    _keep_freed_memory()
    try:
        with contained():
            function, arguments, needs, expected = pickle.loads(call)
            data, found = dataset(), version_of(call_of(function, arguments)).parts
    except Exception as error:
        return Result({}, error=f"A worker could not load its job. {describe(error)}")
    for name in sorted(expected.keys() | found.keys()):
        # Code that cannot be imported came with the job. Libraries are recorded in the result.
        if name.startswith(("__main__.", "library ")) or "<" in name or origin(name) == "missing":
            continue
        ours, theirs = found.get(name), expected.get(name)
        if ours and theirs and theirs in (ours, without_side_effects(name, ours)):
            continue
        if (ours and theirs) or origin(name) != "labpoison":
            raise OtherCodeError(name)
    return compute(function, data, arguments, needs)


def compute(
    function: Callable[..., Result],
    dataset: Dataset,
    arguments: Mapping[str, Any],
    needs: Mapping[str, Result],
) -> Result:
    """Call `function` on copies of its inputs. An exception becomes the result's error."""
    import labpoison_core.methods.state  # noqa: F401  Import torch before timing the job.

    rng = stream(0, "globals", repr(arguments.get("sampling", arguments.get("seed"))))
    start = time.perf_counter()
    try:
        own, needs = copy.deepcopy((dict(arguments), needs))
        arrays = [array for need in needs.values() for array in need.arrays.values()]
        with (
            isolated(dataset, rng, arguments.get("device", "cpu"), arrays) as data,
            watching_side_effects(call_of(function, arguments)),
        ):
            start = time.perf_counter()
            result = function(data, **own, **needs)
            seconds = time.perf_counter() - start
        # Through JSON, so that a fresh result equals one read back from the run folder.
        values, record = json.loads(json.dumps([result.values, result.record]))
        return replace(result, values=values, record=record, seconds=seconds, versions=_versions())
    except Exception as error:
        record, seconds = {"traceback": traceback.format_exc()}, time.perf_counter() - start
        return Result({}, {}, record, seconds, describe(error) + _place_of(error), _versions())


def _place_of(error: BaseException) -> str:
    """Name the innermost line of the user's own code that an unexpected error passed through."""
    frames = traceback.walk_tb((error.__cause__ or error).__traceback__)
    own = [(f.f_code, line) for f, line in frames if origin(f.f_globals.get("__name__")) == "user"]
    if not own or (isinstance(error, LabpoisonError) and not error.__cause__):
        return ""
    code, line = own[-1]
    return f" ({Path(code.co_filename).name}, line {line}, in {code.co_name})"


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
