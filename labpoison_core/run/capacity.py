"""How many workers this machine can hold, and which GPU each one uses."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import loky
import psutil

from labpoison_core.run.jobs import Job

log = logging.getLogger("labpoison")

WORKER_BYTES = 2**30  # Torch, and what a job on a small graph allocates.
DATA_COPIES = 6  # Of a large dataset, as copies, receptive fields and embeddings.
WORKERS_PER_GPU = 2  # Each holds a CUDA context, and more only wait for the same device.
CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def worker_environments(jobs: list[Job], requested: int | None) -> list[dict[str, str]]:
    """Return the environment variables of each worker to start, `requested` of them if given."""
    devices = {job.arguments.get("device", "cpu") for job in jobs} - {"cpu"}
    gpus = _visible_gpus() if devices == {"cuda"} else []
    count = min(requested or loky.cpu_count(), len(jobs))
    if not requested and devices:
        count = min(count, WORKERS_PER_GPU * (len(gpus) or len(devices)))
    if not requested and count > (fitting := _fitting_in_memory(jobs)):
        log.info("Memory is free for %d of %d workers. --jobs sets their number.", fitting, count)
        count = fitting
    return list(islice(cycle([{"CUDA_VISIBLE_DEVICES": gpu} for gpu in gpus] or [{}]), count))


def _visible_gpus() -> list[str]:
    import torch

    count, listed = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return listed.split(",")[:count] if listed else [str(index) for index in range(count)]


def _fitting_in_memory(jobs: Iterable[Job]) -> int:
    datasets = {job.dataset.fingerprint: job.dataset for job in jobs}.values()
    sizes = [sum(array.nbytes for array in data.shared_arrays()) for data in datasets]
    needed = WORKER_BYTES + sum(sizes) + DATA_COPIES * max(sizes)
    return max(1, min([psutil.virtual_memory().available, *_cgroup_limits()]) // needed)


def _cgroup_limits() -> Iterator[int]:
    """Yield the memory limits of a container or a Slurm job, which psutil does not see."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        own = Path(line.split(":", 2)[2].lstrip("/"))
        for group in (own, *own.parents):
            for file in (group / "memory.max", "memory" / group / "memory.limit_in_bytes"):
                with suppress(OSError, ValueError):  # The other version of cgroups, or no limit.
                    yield int((CGROUPS / file).read_text())
