"""A job is computed again when, and only when, something that it uses has changed."""

import importlib
import json
import logging
import os
import shutil
import subprocess
import sys
from collections import namedtuple
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import ONCE, ROOT, SMALL, count_jobs

from labpoison_core import Attack, evaluate, resolve
from labpoison_report import read_run

FILES = {
    "models/__init__.py": "",
    "models/net.py": "SIZES = {'guess': 0}\ndef guess(): return SIZES['guess']\ndef plot(): pass\n",
    "models/late.py": "def more(): return 0\n",
    "mine.py": """
import numpy as np
import models.net
from labpoison_core import Defense, Predictions
class Mine(Defense):
    name = "mine"
    offset = 0
    def fit(self, view, rng):
        from models.late import more
        guess = models.net.guess() + more() + self.offset
        return Predictions(np.full(view.graph.num_nodes, guess))
""",
}
STUDY = f"""
import json, logging, labpoison_core
logging.basicConfig(level=logging.INFO)
totals = []
report = labpoison_core.evaluate(
    "{SMALL}", attack="none", defense=Mine(), out="run", **{ONCE},
    progress=lambda done, total: totals.append(total),
)
print(json.dumps([totals[0], int(report.arrays(report.rows[0], "fit")["predictions"][0, 0])]))
"""


@pytest.fixture
def project(monkeypatch):
    Path("models").mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    yield
    for name in ("mine", "models", "models.net", "models.late"):
        sys.modules.pop(name, None)


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def run_script(**environment):
    """Return the number of jobs computed, the class predicted, and the messages."""
    command, env = [sys.executable, "study.py"], os.environ | environment
    run = subprocess.run(command, capture_output=True, text=True, env=env)
    assert not run.returncode, run.stderr
    return *json.loads(run.stdout), run.stderr


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize(
    "head", ["from mine import Mine", FILES["mine.py"]], ids=["file", "script"]
)
def test_only_an_edit_of_code_that_is_used_counts(head):
    Path("study.py").write_text(head + STUDY)
    assert run_script()[:2] == (1, 0)
    Path("unrelated.py").write_text("x = 1")
    edit("models/net.py", "def plot(): pass", "def plot(): print()")
    edit("models/net.py", "def guess():", "# A comment.\n\ndef guess():\n    'A docstring.'\n   ")
    edit("study.py", "totals = []", "totals, unused = [], 1")
    assert run_script()[:2] == (0, 0)
    edit("models/net.py", "'guess': 0", "'guess': 1")
    edit("models/late.py", "return 0", "return 1")
    jobs, guess, messages = run_script()
    assert (jobs, guess) == (1, 2)
    assert "models.late.more changed, models.net.SIZES[guess] changed" in messages


@pytest.mark.usefixtures("project")
def test_a_library_counts_by_its_version_and_labpoison_by_the_modules_used():
    Path("study.py").write_text("from mine import Mine" + STUDY)
    shutil.copytree(ROOT / "labpoison_core", "labpoison_core")
    assert run_script()[0] == 1
    edit("labpoison_core/cli/main.py", "import click", "import click\nUNUSED = 1")
    edit("labpoison_core/seeds.py", "import hashlib", "import hashlib  # A comment.")
    for name in ("rich", "scipy"):
        Path(f"{name}/{name}-99.dist-info").mkdir(parents=True)
        Path(f"{name}/{name}-99.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 99\n")
    assert run_script(PYTHONPATH="rich")[0] == 0
    edit("labpoison_core/seeds.py", "import hashlib", "import hashlib\nUSED = 1")
    jobs, _, messages = run_script(PYTHONPATH="scipy")
    assert jobs == 1
    assert "labpoison_core.seeds changed" in messages
    assert "to 99" in messages


def guessed(defense, **study):
    report = evaluate(SMALL, attack="none", defense=defense, out="run", **ONCE | study)
    assert not report.causes
    return {int(report.arrays(row, "fit")["predictions"][0, 0]) for row in report.rows}


@pytest.mark.usefixtures("project")
def test_in_a_notebook_the_result_is_that_of_the_code_in_memory(caplog):
    mine, net = map(importlib.import_module, ("mine", "models.net"))
    edit("models/net.py", "'guess': 0", "'guess': 1")
    assert guessed(mine.Mine(), jobs=2, splits=2) == {0}
    assert "models.net.SIZES[guess] is not here what its file gives" in caplog.text
    importlib.reload(net)
    assert guessed(mine.Mine()) == {1}
    mine.Mine.offset = 1
    assert guessed(mine.Mine()) == {2}
    net.SIZES["guess"] = -1
    assert guessed(mine.Mine()) == {0}


@pytest.mark.usefixtures("project")
def test_a_module_that_is_imported_by_a_computed_name_counts():
    edit("mine.py", "from models.late import more", "more = import_module('models.' + 'late').more")
    edit("mine.py", "import models.net", "import models.net\nfrom importlib import import_module")
    mine = importlib.import_module("mine")
    assert guessed(mine.Mine()) == {0}
    edit("models/late.py", "return 0", "return 1")
    importlib.reload(sys.modules["models.late"])
    assert guessed(mine.Mine()) == {1}


RESEARCH_CODE = """
import enum, functools, logging, re, threading
import torch
from torch_geometric.nn import MessagePassing
from labpoison_defenses import ModuleDefense
log, lock, CACHE, WORDS = logging.getLogger(__name__), threading.Lock(), {}, {"a", "b", "c"}
SCALE, PATTERN = torch.ones(1), re.compile("a")
class Mode(enum.Enum):
    SUM = "add"
@functools.cache
def width(classes): return classes
class Layer(MessagePassing):
    def __init__(self, features, classes):
        super().__init__(aggr=Mode.SUM.value)
        self.linear = torch.nn.Linear(features, width(classes))
    @torch.enable_grad()
    def forward(self, x, edge_index):
        with lock:
            log.debug(CACHE.setdefault(len(x), [WORDS, PATTERN]))
        return self.propagate(edge_index, x=self.linear(x) * SCALE)
class Mine(ModuleDefense):
    name, epochs = "mine", 3
    def module(self, features, classes): return Layer(features, classes)
"""


@pytest.mark.usefixtures("project")
def test_caches_tensors_and_pygs_compiled_methods_leave_the_key_alone(caplog):
    Path("mine.py").write_text(RESEARCH_CODE)
    Path("study.py").write_text("from mine import Mine" + STUDY)
    assert run_script()[0] == 1
    study = {"attack": "none", "defense": importlib.import_module("mine").Mine(), "out": "run"}
    counts = [count_jobs(SMALL, **study, **ONCE | {"splits": n})[0] for n in (1, 2, 2)]
    assert counts == [0, 1, 0]
    assert not count_jobs(SMALL, **study, **ONCE | {"splits": 6, "jobs": 2})[1].failures
    assert "is not here what its file gives" not in caplog.text


@pytest.mark.usefixtures("project")
def test_a_report_shows_one_version_of_a_method(caplog):
    mine, study = importlib.import_module("mine"), {"out": "run", **ONCE}
    evaluate(SMALL, attack=["random", "degree"], defense=[mine.Mine(), "ridge-sgc"], **study)
    edit("mine.py", "offset = 0", "offset = 3 % 3 * len('')")
    evaluate(SMALL, attack="random", defense=importlib.reload(mine).Mine(), **study)
    assert len(read_run("run").rows) == 4
    edit("mine.py", "+ self.offset", "- self.offset")
    evaluate(SMALL, attack="random", defense=importlib.reload(mine).Mine(), **study)
    assert [(row.defense, row.attack) for row in read_run("run").rows] == [
        ("mine", "random"),
        ("ridge-sgc", "degree"),
        ("ridge-sgc", "random"),
    ]
    assert "the code of the defense mine has changed" in caplog.text


def test_changed_data_is_named_as_the_reason(small, caplog):
    caplog.set_level(logging.INFO, "labpoison")
    for data in (small, replace(small, labels=small.labels[::-1])):
        evaluate(data, attack="none", defense="ridge-sgc", out="run", **ONCE)
    assert f"1 job of ridge-sgc on {SMALL} again: the data changed." in caplog.text


HELPERS = {
    "partial": "def f(k): return k\nguess = update_wrapper(partial(f, k=K), f)",
    "wraps": "def plus(f):\n    return wraps(f)(lambda: f([K]))\nguess = plus(statistics.mode)",
    "attribute": "def guess(): return guess.k\nguess.k = K",
    "namespace": "args = Namespace(k=K, other=0)\ndef guess(): return args.k",
    "dict": "config = {'k': K, 'other': 0}\ndef guess(): return config['k']",
    "package": "def guess():\n    import models.late\n    return models.net.LATE\nLATE = K",
}


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize("style", HELPERS)
def test_an_edit_counts_however_the_helper_is_written(style):
    head = "import statistics\nfrom argparse import Namespace\nfrom functools import *\n"
    for value in (0, 1):
        Path("models/net.py").write_text(head + HELPERS[style].replace("K", str(value)))
        importlib.reload(importlib.import_module("models.net"))
        assert guessed(importlib.import_module("mine").Mine()) == {value}
    if style in ("namespace", "dict"):
        edit("models/net.py", "other", "unread")
        importlib.reload(sys.modules["models.net"])
        assert not count_jobs(
            SMALL, attack="none", defense=sys.modules["mine"].Mine(), out="run", **ONCE
        )[0]


@pytest.mark.usefixtures("project")
def test_workers_do_not_ignore_a_function_that_a_script_replaced():
    patch = "from mine import Mine\nimport models.net\nmodels.net.guess = lambda: 2"
    Path("study.py").write_text(
        patch + STUDY.replace("'jobs': 1", "'jobs': 2").replace("'splits': 1", "'splits': 2")
    )
    assert run_script()[:2] == (2, 2)


@pytest.mark.usefixtures("project")
def test_a_module_found_by_changing_the_path_is_never_stale():
    edit(
        "mine.py",
        "from models.late",
        "import sys; sys.path.insert(0, '.vendor')\n        from theirs",
    )
    Path("study.py").write_text("from mine import Mine" + STUDY)
    Path(".vendor").mkdir()
    for value in (0, 1):
        Path(".vendor/theirs.py").write_text(f"def more(): return {value}")
        assert run_script()[1] == value


@pytest.mark.usefixtures("project")
def test_state_that_outlives_a_fit_is_reported_and_is_an_edit_for_other_methods(caplog):
    Path("mine.py").write_text(
        FILES["mine.py"]
        + """
import torch
NET = torch.nn.Linear(1, 1)
class Sets(Mine):
    name = "sets"
    def fit(self, view, rng):
        models.net.SIZES.update(guess=1)
        return super().fit(view, rng)
class Trains(Mine):
    name = "trains"
    def fit(self, view, rng):
        NET.weight.data += 1
        return super().fit(view, rng)
"""
    )
    mine = importlib.import_module("mine")
    assert [guessed(kind()) for kind in (mine.Mine, mine.Sets, mine.Mine)] == [{0}, {1}, {1}]
    assert "A job changed models.net.SIZES" in caplog.text
    [row] = evaluate(SMALL, attack="none", defense=mine.Trains(), **ONCE).rows
    assert "trained mine.NET (weights)" in row.error


def test_a_local_class_is_computed_on_the_workers(small):
    class Where(Attack):
        name, point = "where", namedtuple("Point", "x")

        def propose(self, view, flips, rng):
            return replace(
                resolve("attack", "random").propose(view, flips, rng), details={"pid": os.getpid()}
            )

    report = evaluate(small, attack=Where(), defense="ridge-sgc", **ONCE | {"jobs": 2})
    assert report.rows[0].details["pid"] != os.getpid()
