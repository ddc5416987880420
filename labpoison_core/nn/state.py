"""Borrow torch's global state, and hand it back as it was."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from labpoison_core.errors import LabpoisonError, describe


@contextmanager
def seeded(rng: np.random.Generator, device: str = "cpu") -> Iterator[None]:
    """Seed torch's random state from `rng`, with gradients switched on."""
    seed = int(rng.integers(2**62))
    gpus = [torch.device(device)] if device.startswith("cuda") else []
    with torch.random.fork_rng(devices=gpus), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield


@contextmanager
def one_core() -> Iterator[None]:
    """Compute on one thread, so that sums have one order whatever the number of workers.

    Denormal numbers, which weight decay breeds and which are slow, are flushed to zero.
    """
    import scipy.linalg  # noqa: F401  Only a BLAS that is loaded can be limited.

    threads = torch.get_num_threads()
    was_flushing = not float(torch.tensor(1e-30) * 1e-10)
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            torch.set_flush_denormal(True)
            yield
    finally:
        torch.set_flush_denormal(was_flushing)
        torch.set_num_threads(threads)


def check_device(device: str) -> None:
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise LabpoisonError(f"Cannot use device '{device}' ({describe(error)[:120]}).") from None
