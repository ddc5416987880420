"""Run other people's code so that it can harm no other result, and not the caller."""

from __future__ import annotations

import copy
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from labpoison_core.errors import LabpoisonError
from labpoison_core.methods.containment import contained

if TYPE_CHECKING:
    from numpy.random import Generator

    from labpoison_core.data.dataset import Dataset


_alone = threading.RLock()  # Torch has one random state for all the threads of a process.
_copies: dict[int, tuple[Any, Any, int]] = {}  # The latest dataset, its copy and their checksum.


@contextmanager
def isolated[DatasetT: Dataset](
    dataset: DatasetT, rng: Generator, device: str = "cpu", arrays: Iterable[Any] = ()
) -> Iterator[DatasetT]:
    """Run methods as a job does: on one thread, seeded, and on a copy of the data.

    Successive calls share the copy, and with it the caches that make jobs fast. So changing it is
    an error, and the next call then gets a new copy.

    Parameters
    ----------
    dataset
        Its copy is yielded.
    rng, device
        As for `seeded`.
    arrays
        Further arrays that must not change.
    """
    import torch

    from labpoison_core.methods.state import one_core, seeded

    with _alone, one_core(), contained(), seeded(rng, device):
        torch.set_default_dtype(torch.float32)  # As in a worker. `seeded` restores it.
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
