"""Study files, estimates, imported poisons, and run folders under strain."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import BRIEF, BRIEF_OPTIONS, SMALL, count_jobs, untimed

from labpoison_core import DataError, LabpoisonError, estimate, evaluate, poison

STUDY = f"""
dataset = "{SMALL}"
defense = "gcn:epochs=15"
splits = 2
trials = 2
folds = 2
jobs = 1
budget = ["10%", 0.2]
out = "run"

[[study]]
attack = "random"

[[study]]
attack = ["degree"]
flips = 3
knowledge = "predicted"
"""


@pytest.fixture
def study():
    Path("work").mkdir()
    Path("work/study.toml").write_text(STUDY)
    return "work/study.toml"


def accuracies(report):
    return [(row.split, row.flips, row.accuracy, row.clean_accuracy) for row in report.rows]


def test_a_study_file_gives_the_rows_of_its_parts(study):
    first = evaluate(SMALL, attack="random", budget=[0.1, 0.2], **BRIEF)
    second = evaluate(SMALL, attack="degree", flips=3, knowledge="predicted", **BRIEF)
    assert untimed(evaluate(config=study)) == untimed(first) + untimed(second)
    assert Path("work/run/run.json").exists()


def test_options_override_the_file(study, cli):
    rows = json.loads(cli(f"eval --config {study} --flips 1 --splits 1 --json").stdout)["rows"]
    assert [(row["attack"], row["flips"]) for row in rows] == [("random", 1), ("degree", 1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("atack = 'random'", "Did you mean 'attack'"),
        ("attack = random", "not TOML"),
        ("[study]\nattack = 'random'", "double brackets"),
        ("attack = 'random'\nbudget = 10", "ambiguous"),
        ("attack = 'random'\nsplits = 'many'", "Bad splits"),
        ("splits = 2", "at least one --attack"),
    ],
)
def test_a_bad_study_file_is_explained(text, message):
    Path("study.toml").write_text(text)
    with pytest.raises(LabpoisonError, match=message):
        evaluate(config="study.toml")


def test_an_estimate_counts_what_is_left_and_writes_nothing(study, cli):
    before = estimate(config=study)
    assert (before.cells, before.finished_cells, before.jobs, before.untimed) == (6, 0, 14, 0)
    assert before.core_seconds > 0
    assert not Path("work/run").exists()
    evaluate(config=study, splits=1)
    assert "6 cells, 3 of them finished. 7 jobs" in cli(f"eval --config {study} --dry-run").stdout


def test_an_exported_poison_scores_as_its_attack(cli):
    poison(SMALL, attack="sgc-bin", split=1).save("theirs.csv")
    own = evaluate(SMALL, attack="sgc-bin", **BRIEF)
    assert accuracies(evaluate(SMALL, poison="theirs.csv", **BRIEF)) == accuracies(own)[1:]
    assert "theirs.csv" in cli(f"eval --dataset {SMALL} --poison theirs.csv {BRIEF_OPTIONS}").stdout


def test_a_folder_of_poisons_brings_its_own_splits_and_attacks_run_on_them():
    Path("theirs").mkdir()
    for split in range(2):
        poison(SMALL, attack="random", split=split, seed=7).save(f"theirs/{split}.csv")
    report = evaluate(SMALL, poison="theirs", attack="degree", **BRIEF)
    assert [(s.attack, s.splits, s.flips) for s in report.summary] == [
        ("theirs", 2, 6),
        ("degree", 2, 6),
    ]
    tested = report.arrays(report.rows[1], "fit")["test_nodes"]
    np.testing.assert_array_equal(tested, poison(SMALL, attack="none", split=1, seed=7).test_nodes)


def test_an_exported_poison_of_graphs_scores_as_its_attack():
    study = {"defense": "graph-gcn:epochs=3", "splits": 1, "folds": 1, "jobs": 1}
    attack = {"attack": "subgraph-backdoor", "flips": 4}
    poison("minigc", **attack).save("theirs")
    replayed, own = (
        evaluate("minigc", poison="theirs", **study),
        evaluate("minigc", **attack, **study),
    )
    assert accuracies(replayed) == accuracies(own)
    assert replayed.rows[0].metrics == own.rows[0].metrics


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda lines: [*lines, lines[-1]], "twice"),
        (lambda lines: [*lines, "999,0,1"], "'999' in column node is not a node"),
        (lambda lines: [*lines[:-1], lines[-1][:-1] + "7"], "'7' in column poisoned_label"),
        (lambda lines: ["node,a,b", *lines[1:]], "needs the columns"),
        (lambda lines: [], "empty"),
    ],
)
def test_a_bad_poison_is_explained(edit, message):
    poison(SMALL, attack="random").save("p.csv")
    Path("p.csv").write_text("\n".join(edit(Path("p.csv").read_text().splitlines())))
    with pytest.raises(DataError, match=message):
        evaluate(SMALL, poison="p.csv", **BRIEF)


def test_a_poison_of_other_data_is_refused():
    poison(SMALL + ",seed=1", attack="random").save("p.csv")
    with pytest.raises(DataError, match="another label"):
        evaluate(SMALL, poison="p.csv", **BRIEF)


def test_a_full_disk_loses_nothing(small, monkeypatch):
    room, sync = iter(range(5)), os.fsync

    def filling(file):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(file)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", filling)
        with pytest.raises(LabpoisonError, match="No space left"):
            evaluate(small, attack="random", out="run", **BRIEF)
    assert not list(Path("run").rglob("*.partial"))
    left, resumed = count_jobs(small, attack="random", out="run")
    assert (left, untimed(resumed)) == (3, untimed(evaluate(small, attack="random", **BRIEF)))


def test_two_runs_share_a_folder():
    line = f"eval --dataset {SMALL} --attack random degree {BRIEF_OPTIONS} --out run".split()
    runs = [subprocess.Popen([sys.executable, "-m", "labpoison_core", *line]) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    left, stored = count_jobs(SMALL, attack=["random", "degree"], out="run")
    fresh = evaluate(SMALL, attack=["random", "degree"], **BRIEF)
    assert (left, untimed(stored)) == (0, untimed(fresh))
