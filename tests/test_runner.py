import importlib
import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import BRIEF, SMALL, count_jobs, untimed

from labpoison_core import Attack, Flips, LabpoisonError, evaluate, poison
from labpoison_core.run import RunFolder

ATTACKS = ["random", "sgc-bin", "meta-bin:steps=3"]


def test_rows_depend_on_the_seed_and_not_on_the_workers(small):
    one, two = (evaluate(small, attack=ATTACKS, **BRIEF | {"jobs": jobs}) for jobs in (1, 2))
    assert untimed(one) == untimed(two)
    assert not one.failures
    other = evaluate(small, attack=ATTACKS, seed=1, **BRIEF)
    assert [row.accuracy for row in other.rows] != [row.accuracy for row in one.rows]


def test_the_callers_state_is_left_alone(small):
    def state():
        denormal = float(torch.tensor(1e-30) * 1e-10)
        generators = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()
        return generators, random.getstate(), torch.get_num_threads(), denormal

    before = state()
    evaluate(small, attack=ATTACKS, **BRIEF)
    assert state() == before
    assert not list(Path().iterdir())


def test_a_run_folder_is_added_to_and_never_recomputed(small):
    fresh, first = count_jobs(small, attack="random", out="run")
    again, second = count_jobs(small, attack="random", out="run")
    assert (fresh, again, first.rows) == (6, 0, second.rows)
    assert count_jobs(small, attack="degree", out="run")[0] == 4
    assert len(list(Path("run/cells").iterdir())) == 4
    assert count_jobs(small, attack="random", out="run", trials=3)[0] == 4
    assert count_jobs(SMALL + ",seed=1", attack="random", out="run")[0] == 6


def test_a_damaged_result_is_computed_again(small):
    _, first = count_jobs(small, attack="none", out="run")
    Path(f"run/jobs/{first.rows[0].jobs['fit']}.npz").write_bytes(b"PK")
    jobs, second = count_jobs(small, attack="none", out="run")
    assert (jobs, untimed(second)) == (1, untimed(first))


def test_a_folder_of_other_files_is_not_used(small):
    Path("results.json").write_text("mine")
    with pytest.raises(LabpoisonError, match="not a run folder"):
        evaluate(small, attack="none", out=".")
    assert Path("results.json").read_text() == "mine"


def test_poison_is_the_one_that_eval_scores(small):
    report = evaluate(small, attack=ATTACKS[2], victim="gcn", out="run", **BRIEF)
    scored = RunFolder("run").load(report.rows[1].jobs["poison"]).arrays
    exported = poison(small, attack=ATTACKS[2], split=1)
    flipped = exported.labels != exported.poisoned_labels
    np.testing.assert_array_equal(exported.nodes[flipped], scored["nodes"])
    np.testing.assert_array_equal(exported.poisoned_labels[flipped], scored["labels"])


def test_a_failing_cell_is_recorded_and_the_rest_go_on(small):
    class Cheat(Attack):
        name = "cheat"

        def propose(self, view, flips, rng):
            return Flips(view.test_nodes[:1], view.test_labels[:1] + 1)

    report = evaluate(small, attack=[Cheat(), "random"], out="run", **BRIEF)
    assert [(line.splits, line.failed) for line in report.summary] == [(0, 2), (2, 0)]
    assert (
        "not a training node"
        in json.loads(Path("run/results.json").read_text())["rows"][0]["error"]
    )


def test_a_job_that_kills_its_worker_is_tried_again_and_fails_alone(small):
    class Crash(Attack):
        name = "crash"

        def propose(self, view, flips, rng):
            with Path("attempts").open("a") as file:
                file.write(".")
            os._exit(1)

    report = evaluate(small, attack=[Crash(), "random"], **BRIEF | {"jobs": 2, "splits": 1})
    assert [row.status for row in report.rows] == ["failed", "ok"]
    assert "worker died" in report.rows[0].error
    assert Path("attempts").read_text() == ".."


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_a_stopped_study_leaves_no_process_and_resumes_to_the_same_rows(stop):
    study = {"attack": "random", **BRIEF, "splits": 12, "trials": 4}
    script = (
        "import signal, labpoison_core; signal.signal(signal.SIGINT, signal.default_int_handler);"
        f"labpoison_core.evaluate('{SMALL}', out='run', **{study | {'jobs': 2}})"
    )
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as runner:
        while not list(Path().glob("run/cells/*.json")):
            assert runner.poll() is None
            time.sleep(0.01)
        runner.send_signal(getattr(signal, stop))
        runner.communicate(timeout=30)  # The pipe closes only once every worker has gone.
    finished = len(list(Path().glob("run/jobs/*.npz")))
    left, resumed = count_jobs(SMALL, out="run", **study)
    assert 0 < left == 36 - finished
    assert untimed(resumed) == untimed(evaluate(SMALL, **study))


MODULE = """
from labpoison_core import Attack, Flips
class Mine(Attack):
    name = "mine"
    def propose(self, view, flips, rng):
        return Flips(view.train_nodes[:COUNT], (view.train_labels[:COUNT] + 1) % 3)
"""


def test_an_edited_attack_is_not_served_from_the_folder():
    script = (
        "import labpoison_core, mine;"
        f"print(labpoison_core.evaluate('{SMALL}', attack=mine.Mine(), out='run', **{BRIEF})"
        ".rows[0].flips)"
    )
    for count in (1, 2):
        Path("mine.py").write_text(f"{MODULE}COUNT = {count}\n")
        assert int(subprocess.check_output([sys.executable, "-B", "-c", script])) == count


def test_a_module_that_is_edited_and_reloaded_is_not_served_from_the_folder(small, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for count in (1, 2):
        Path("reloaded.py").write_text(f"{MODULE}COUNT = {count}\n")
        module = importlib.reload(importlib.import_module("reloaded"))
        assert evaluate(small, attack=module.Mine(), out="run", **BRIEF).rows[0].flips == count
