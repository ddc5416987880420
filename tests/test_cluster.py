"""A real Dask scheduler, with worker processes on loopback."""

import os
import signal
import socket
from pathlib import Path

import pytest
from distributed import LocalCluster
from helpers import BRIEF, untimed

from labpoison_core import Attack, LabpoisonError, evaluate, resolve


def test_dask_gives_the_local_rows_though_a_worker_is_killed(small):
    class Fatal(Attack):
        name = "fatal"
        mark = Path("killed").absolute()

        def propose(self, view, flips, rng):
            if not self.mark.exists():
                self.mark.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return resolve("attack", "random").propose(view, flips, rng)

    study = {"attack": ["sgc-bin", Fatal()], **BRIEF}
    workers = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with LocalCluster(dashboard_address="127.0.0.1:0", **workers) as cluster:
        spread = evaluate(small, scheduler=cluster.scheduler_address, **study)
        assert not [name for name in cluster.scheduler.worker_plugins if "labpoison" in name]
    assert Fatal.mark.exists()
    assert not spread.failures
    assert untimed(spread) == untimed(evaluate(small, **study))


def test_a_missing_scheduler_is_named(small, monkeypatch):
    monkeypatch.setattr("labpoison_core.run.cluster.CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # Held, and not listening.
        with pytest.raises(LabpoisonError, match="No Dask scheduler"):
            evaluate(small, attack="none", scheduler=f"127.0.0.1:{ours.getsockname()[1]}", **BRIEF)
