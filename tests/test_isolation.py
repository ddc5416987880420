"""Whatever a method does, other results and the caller are left alone."""

import copy
import json
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import BRIEF, ONCE, SMALL, untimed

from labpoison_core import GCN, Attack, Defense, Flips, Model, Predictions, evaluate, load_dataset


def global_draws(size):
    return (
        torch.randint(3, (size,)).numpy() + np.random.randint(3, size=size) + random.randrange(3)
    ) % 3


class Guesses(Defense):
    name = "guesses"

    @classmethod
    def prepare(cls, graph, num_classes, rng):
        return {"start": global_draws(graph.num_nodes)}

    def fit(self, view, rng):
        return Predictions((view.prepared["start"] + global_draws(view.graph.num_nodes)) % 3)


class Scatters(Attack):
    name = "scatters"

    def propose(self, view, flips, rng):
        rows = np.argsort(global_draws(len(view.train_nodes)), kind="stable")[:flips]
        return Flips(view.train_nodes[rows], (view.train_labels[rows] + 1) % 3)


def test_the_global_generators_are_seeded_paired_and_handed_back(small):
    def states():
        return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()

    study, before = BRIEF | {"attack": Scatters(), "defense": Guesses()}, states()
    report = evaluate(small, **study)
    assert states() == before
    global_draws(5)
    again = evaluate(small, **study | {"jobs": 2})
    assert untimed(report) == untimed(again)
    for row in report.rows:
        assert row.accuracy == row.clean_accuracy
        assert len(set(row.details["fold_accuracies"])) == 2
        flipped = (each.arrays(row, "poison")["nodes"].tolist() for each in (report, again))
        assert next(flipped) == next(flipped)
    assert report.rows[0].accuracy != report.rows[1].accuracy


EDITS = {
    "values": lambda view: view.graph.adjacency.data.fill(0),
    "structure": lambda view: view.graph.adjacency.setdiag(1),
    "propagation": lambda view: view.graph.propagation.data.fill(0),
    "through torch": lambda view: torch.from_numpy(view.graph.features.data).zero_(),
    "prepared": lambda view: view.prepared["start"].fill(0),
}


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_in_place_fails_its_own_cell_and_reaches_nothing_else(edit):
    class Tidy(Guesses):
        name = "tidy"

        def fit(self, view, rng):
            EDITS[edit](view)
            return super().fit(view, rng)

    data, others = load_dataset(SMALL), ["gcn:epochs=15", Guesses()]
    expected = evaluate(SMALL, attack="none", defense=others, **ONCE)
    report = evaluate(data, attack="none", defense=[Tidy(), *others], **ONCE)
    assert "in place" in report.rows[0].error
    assert untimed(report)[1:] == untimed(expected)
    assert replace(data).fingerprint == load_dataset(SMALL).fingerprint


def test_a_model_cannot_change_the_field_that_others_share(small):
    class Halves(Model):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(30, 3))

        def encode(self, field):
            field.features.values.mul_(0.5)

        def classify(self, hidden, field):
            return field.features @ self.weight

    class Mine(GCN):
        name = "mine"

        def build(self, view):
            return Halves()

    sparse = load_dataset("demo:nodes=120,classes=3,features=30,seed=1")
    sparse = replace(sparse, graph=replace(sparse.graph, features=sparse.graph.adjacency[:, :30]))
    report = evaluate(sparse, attack="none", defense=[Mine(epochs=5), "mlp:epochs=5"], **ONCE)
    assert "in place" in report.rows[0].error
    assert untimed(report)[1:] == untimed(
        evaluate(sparse, attack="none", defense="mlp:epochs=5", **ONCE)
    )


def test_the_callers_own_edit_is_a_new_dataset(small):
    data, study = copy.deepcopy(small), {"attack": "none", "out": "run", **BRIEF}
    before = evaluate(data, **study)
    data.graph.adjacency.data[:] = 0
    after = evaluate(data, **study)
    assert untimed(after) == untimed(evaluate(replace(data), **study | {"out": False}))
    assert after.rows[0].accuracy != before.rows[0].accuracy


PLUGIN = """
import ctypes, os, sys
import numpy as np
from labpoison_core import Defense, Predictions
print("imported")

class Chats(Defense):
    name = "chats"
    def check(self, outline):
        print("checked")
    def fit(self, view, rng):
        print("epoch 1")
        os.write(1, b"from a child process")
        if os.name == "posix":
            ctypes.CDLL(None).printf(b"from C")
        return Predictions(np.zeros(view.graph.num_nodes, int))

class Quits(Defense):
    name = "quits"
    def fit(self, view, rng):
        sys.exit()
"""


@pytest.mark.parametrize("jobs", [1, 2])
def test_printing_leaves_the_json_valid_and_an_exit_fails_its_cell(jobs):
    Path("noisy.py").write_text(PLUGIN)
    line = f"eval --dataset {SMALL} --plugin noisy.py --defense chats quits --attack none --json"
    command = [
        sys.executable,
        "-m",
        "labpoison_core",
        *line.split(),
        "--splits=1",
        f"--jobs={jobs}",
    ]
    run = subprocess.run(command, capture_output=True, text=True)
    chats, quits = json.loads(run.stdout)["rows"]
    assert (run.returncode, chats["status"], quits["status"]) == (1, "ok", "failed")
    assert "sys.exit()" in quits["error"]
    assert "epoch 1" in run.stderr


@pytest.mark.parametrize(
    ("module", "source"),
    [
        ("exits_in_fit", PLUGIN),
        ("exits_at_import", PLUGIN + "sys.exit(0)"),
        ("exits_in_check", PLUGIN + "    def check(self, outline): sys.exit(0)"),
    ],
    ids=["fit", "import", "check"],
)
@pytest.mark.usefixtures("brief_audit")
def test_an_exit_never_passes_the_audits_gate(cli, monkeypatch, module, source):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path(f"{module}.py").write_text(source)
    options = "--defense quits --fail-below 0.99 --splits 1 --jobs 1"
    run = cli(f"audit {SMALL} --plugin {module}.py {options}")
    assert (run.exit_code, "sys.exit(" in run.stderr) == (1, True)


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_tables_print_in_any_encoding(encoding, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", encoding)
    script = (
        "from labpoison_core.cli.main import main; import click, labpoison_core.cli as c;"
        "table = lambda: c.print_table(['name'], [['\\u732b \\xb1 1']], wrap=False);"
        "main.add_command(click.Command('show', callback=table)); main(['show'])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script]).decode(encoding)
    assert printed.split()[2:] == ["\\u732b", "±" if encoding == "cp1252" else "+-", "1"]


def test_the_callers_default_dtype_reaches_no_job(small):
    expected = untimed(evaluate(small, attack="none", **BRIEF))
    torch.set_default_dtype(torch.float64)
    try:
        assert untimed(evaluate(small, attack="none", **BRIEF)) == expected
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_an_error_names_the_line_of_the_users_code(small, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("slips.py").write_text(PLUGIN.replace("sys.exit()", "view.train_labels[999]"))
    [row] = evaluate(small, attack="none", defense="quits", plugin="slips.py", **ONCE).rows
    assert row.error.endswith("(slips.py, line 21, in fit)")
