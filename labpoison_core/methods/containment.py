"""Keep a method's output and exits away from the results."""

import ctypes
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from labpoison_core.errors import LabpoisonError

# Importing PyG gives it, in every worker, and no user can act on it.
warnings.filterwarnings("ignore", "`torch.jit.script` is", FutureWarning, "torch.jit")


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
