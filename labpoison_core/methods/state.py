"""Borrow the global state of torch, NumPy and `random`, and hand it back as it was."""

import random
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import cast

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from labpoison_core.errors import LabpoisonError, describe


@contextmanager
def seeded(rng: np.random.Generator, device: str = "cpu") -> Iterator[None]:
    """Seed the global generators of torch, NumPy and `random`, and restore them afterwards.

    Gradients are switched on meanwhile.

    Parameters
    ----------
    rng
        The seed is drawn from it.
    device
        A GPU whose generator is seeded too.

    Examples
    --------
    >>> with seeded(np.random.default_rng(0)):
    ...     first = torch.rand(1)
    >>> with seeded(np.random.default_rng(0)):
    ...     bool(torch.rand(1) == first)
    True
    """
    seed = int(rng.integers(2**62))
    gpus = [torch.device(device)] if device.startswith("cuda") else []
    states = np.random.get_state(), random.getstate(), torch.get_default_dtype()
    with torch.random.fork_rng(devices=gpus), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        np.random.seed(seed % 2**32)
        random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(states[0])
            random.setstate(states[1])
            torch.set_default_dtype(states[2])


def seeded_beside(rng: np.random.Generator, device: str = "cpu") -> AbstractContextManager[None]:
    """Do as `seeded`, without drawing from `rng`."""
    return seeded(np.random.Generator(cast("np.random.PCG64", rng.bit_generator).jumped()), device)


@contextmanager
def one_core() -> Iterator[None]:
    """Compute on one thread, so that sums have one order whatever the number of workers.

    Denormal numbers, which weight decay produces and which are slow, are flushed to zero.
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


def check_device(device: str, *, is_local: bool = True) -> None:
    """Refuse a device that is misspelled or, if it is to be used on this machine, absent."""
    try:
        named = torch.device(device)
        if is_local:
            torch.zeros(1, device=named).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise LabpoisonError(f"Cannot use device '{device}' ({describe(error)[:120]}).") from None
