"""Run other people's code so that it can harm no other result, and not the caller."""

from __future__ import annotations

import copy
import ctypes
import os
import sys
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any, TypeVar

from labpoison_core.errors import LabpoisonError

if TYPE_CHECKING:
    from numpy.random import Generator

    from labpoison_core.contracts import Dataset

DatasetT = TypeVar("DatasetT", bound="Dataset")

_alone = threading.RLock()  # Torch has one random state for all the threads of a process.
_copies: dict[int, tuple[Any, Any, int]] = {}  # The latest dataset, its copy and their checksum.


@contextmanager
def isolated(
    dataset: DatasetT, rng: Generator, device: str = "cpu", arrays: Iterable[Any] = ()
) -> Iterator[DatasetT]:
    """Yield a copy of `dataset`, on one thread and with the global generators seeded from `rng`.

    Successive calls share the copy, and with it the caches that make jobs fast. So it is an error
    to change it, or the further `arrays`, and the next call then gets a new copy.
    """
    from labpoison_core.nn.state import one_core, seeded

    with _alone, one_core(), contained(), seeded(rng, device):
        if id(dataset) not in _copies:
            _copies.clear()
            own = copy.deepcopy(dataset)
            _copies[id(dataset)] = dataset, own, _checksum(own.shared_arrays())
        _, own, expected = _copies[id(dataset)]
        given = _checksum(arrays := list(arrays))
        try:
            yield own
        finally:
            if is_changed := _checksum(own.shared_arrays()) != expected:
                _copies.clear()
        if is_changed or _checksum(arrays) != given:
            raise LabpoisonError(
                f"The method changed {'the graph' if is_changed else 'view.prepared'} in place, "
                "which is read-only because other fits share it. Change a .copy() instead."
            )


def _checksum(arrays: Iterable[Any]) -> int:
    import numpy as np

    total = 0
    for array in map(np.ascontiguousarray, arrays):
        total = zlib.crc32(array.ravel().view(np.uint8).data, zlib.crc32(b"%d" % array.size, total))
    return total


@contextmanager
def contained() -> Iterator[None]:
    """Send what is printed to stderr, since stdout is for results, and make an exit an error."""
    _flush()
    saved = os.dup(1)
    os.dup2(2, 1)  # For compiled code and child processes.
    try:
        with redirect_stdout(sys.stderr):
            yield
    except SystemExit as stop:
        code = "" if stop.code is None else repr(stop.code)
        raise LabpoisonError(f"The method's code called sys.exit({code}).") from stop
    finally:
        _flush()
        os.dup2(saved, 1)
        os.close(saved)


def _flush() -> None:
    for stream in filter(None, (sys.stdout, sys.__stdout__)):
        stream.flush()
    if os.name == "posix":
        ctypes.CDLL(None).fflush(None)
