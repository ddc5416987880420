import http.server
import os
import threading
from functools import partial
from pathlib import Path

import hypothesis
import numpy as np
import pytest
import scipy.linalg  # noqa: F401  Only a BLAS that is loaded can be limited.
import torch
from click.testing import CliRunner
from threadpoolctl import threadpool_limits

from labpoison_auto.effort import Effort
from labpoison_core import load_dataset
from labpoison_core.cli.main import main
from labpoison_core.methods.plugins import registry

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None
)
hypothesis.settings.load_profile("seeded")
torch.set_num_threads(1)
threadpool_limits(1)


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """Each test gets its own folder and its own registry."""
    monkeypatch.chdir(tmp_path)
    yield
    registry.cache_clear()


@pytest.fixture(scope="session")
def small():
    return load_dataset("demo:nodes=120,classes=3,features=30")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def brief_auto(monkeypatch):
    """The audit's adaptive attack, with the fewest fits."""
    monkeypatch.setattr("labpoison_audit.measuring.BriefAuto.effort", Effort(6, 8, is_brief=True))


@pytest.fixture
def brief_audit(monkeypatch, brief_auto):
    """On a tiny graph an audit plants flips five times. Tests of its other parts need one."""
    monkeypatch.setattr("labpoison_audit.detector.MAX_ROUNDS", 1)


@pytest.fixture
def cli():
    return lambda line: CliRunner().invoke(main, line, catch_exceptions=False)


_DATA = os.environ.get("LABPOISON_DATA") and Path(os.environ["LABPOISON_DATA"]).resolve()


@pytest.fixture
def real_data(monkeypatch):
    if not _DATA:
        pytest.skip("LABPOISON_DATA is not set")
    monkeypatch.setenv("LABPOISON_DATA", str(_DATA))
    return _DATA


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves the test's folder on loopback, and keeps downloads out of the user's cache."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()
