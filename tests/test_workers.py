"""How many workers start, where they compute, and when they stop."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import optuna
import pytest
from helpers import BRIEF, ONCE

from labpoison_core import Job, LabpoisonError, evaluate


@pytest.fixture
def environments(small, monkeypatch):
    from labpoison_core.run import capacity

    monkeypatch.setattr("loky.cpu_count", lambda: 64)
    monkeypatch.setattr(capacity, "CGROUPS", Path("groups"))
    monkeypatch.setattr(capacity, "OWN_CGROUPS", Path("own"))

    def find(gigabytes, requested=None, device="cpu"):
        monkeypatch.setattr(
            "psutil.virtual_memory", lambda: SimpleNamespace(available=gigabytes << 30)
        )
        return capacity.worker_environments([Job(print, small, {"device": device})] * 99, requested)

    return find


def test_workers_fit_in_memory_unless_their_number_is_given(environments):
    assert [len(environments(gigabytes)) for gigabytes in (0, 9, 500)] == [1, 8, 64]
    assert len(environments(0, requested=3)) == 3
    Path("own").write_text("0::/slurm/job\n")
    Path("groups/slurm/job").mkdir(parents=True)
    Path("groups/slurm/job/memory.max").write_text("max\n")
    Path("groups/slurm/memory.max").write_text(f"{5 << 30}\n")
    assert len(environments(500)) == 4


def test_each_gpu_gets_a_few_workers(environments, monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 3)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,7")
    assert [each["CUDA_VISIBLE_DEVICES"] for each in environments(500, device="cuda")] == [
        *"457457"
    ]
    assert environments(500, device="cuda:1") == [{}, {}]


def test_a_client_of_a_cluster_needs_no_gpu(small, monkeypatch):
    def reached(address, datasets):
        raise ConnectionError(address)

    monkeypatch.setattr("labpoison_core.run.cluster.cluster", reached)
    with pytest.raises(ConnectionError, match="there"):
        evaluate(small, attack="meta-bin", device="cuda:99", scheduler="there", **ONCE)
    for place in ({"device": "cuda:99"}, {"device": "gpu", "scheduler": "there"}):
        with pytest.raises(LabpoisonError, match="Cannot use device"):
            evaluate(small, attack="none", **place, **ONCE)


def test_a_worker_stops_with_its_runner_though_its_parent_id_stays():
    """On Windows a process keeps the id of a parent that has died."""
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as runner:
        script = (
            f"import os; os.getppid = lambda: {runner.pid};"
            f"from labpoison_core.run.workers import _exit_with;"
            f"print(flush=True); _exit_with({runner.pid})"
        )
        with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as worker:
            worker.stdout.readline()
            assert worker.poll() is None
            runner.kill()
            try:
                assert worker.wait(10) == 1
            finally:
                worker.kill()


def test_tuning_does_not_follow_optunas_defaults(small, monkeypatch):
    def trials():
        report = evaluate(small, attack="none", **BRIEF | ONCE | {"trials": 16})
        return report.results[report.rows[0].jobs["fit"]].record["trials"]

    expected, sampler = trials(), optuna.samplers.TPESampler
    for other in ({"multivariate": False}, {"n_startup_trials": 2}, {"n_ei_candidates": 1}):
        monkeypatch.setattr(
            optuna.samplers, "TPESampler", lambda other=other, **x: sampler(**other | x)
        )
        assert trials() == expected
