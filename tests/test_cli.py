import json
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import BRIEF_OPTIONS, SMALL


@pytest.mark.parametrize("kind", ["attacks", "defenses", "evaluators", "datasets", "plugins"])
def test_listings(cli, kind):
    items = json.loads(cli(f"list-{kind} --json").stdout)
    table = cli(f"list-{kind}").stdout
    assert items
    assert all(
        item["plugin"] and item["summary"] in table and item["name"] in table for item in items
    )


@pytest.mark.parametrize("argument", ["list-attacks", "--help"])
def test_listing_imports_nothing_heavy(argument):
    command = [sys.executable, "-X", "importtime", "-m", "labpoison_core", argument]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "pluggy" in imported
    assert not imported & {"torch", "scipy", "optuna"}


def test_eval_prints_json_for_the_product(cli):
    result = cli(
        f"eval --dataset {SMALL} --attack random none --attack sgc --budget 5% 0.1 "
        f"{BRIEF_OPTIONS} --json"
    )
    output = json.loads(result.stdout)
    assert output["format"] == 1
    assert len(output["rows"]) == 10
    assert [(s["attack"], s["budget"], s["flips"]) for s in output["summary"]] == [
        ("random", 0.05, 3),
        ("random", 0.1, 6),
        ("none", 0, 0),
        ("sgc", 0.05, 3),
        ("sgc", 0.1, 6),
    ]
    [folder] = Path("runs").iterdir()
    assert str(folder) in result.stderr
    assert json.loads((folder / "results.json").read_text()) == output


def test_the_table_marks_quick_and_synthetic_results(cli):
    result = cli(f"eval --dataset {SMALL} --attack random --quick {BRIEF_OPTIONS}")
    assert all(word in result.stdout for word in ("QUICK", "clean", "poisoned", "drop"))
    assert "synthetic" in result.stderr


def test_poison_writes_every_labelled_node_and_overwrites_nothing(cli):
    command = f"poison --dataset {SMALL} --attack degree --flips 4 --out labels.csv"
    assert cli(command).exit_code == 0
    header, *rows = (line.split(",") for line in Path("labels.csv").read_text().splitlines())
    assert header == ["node", "label", "poisoned_label"]
    assert (len(rows), sum(old != new for _, old, new in rows)) == (60, 4)
    assert "--force" in cli(command).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--attack meta-bni", "Did you mean 'meta-bin'?"),
        ("--attack sgc --defense gnc", "Did you mean 'gcn' or "),
        ("--attack sgc --dataset cora_ml", "Did you mean 'cora-ml'?"),
        ("--attack sgc:rigde=1", "Did you mean 'ridge'?"),
        ("--attack sgc:ridge=-1", "Bad ridge=-1"),
        ("--attack sgc:ridge=nan", "Bad ridge=nan"),
        ("--attack sgc --budget 10", "10% or 0.1 for a share of the labels, or --flips 10"),
        ("--attack sgc --budget 5% -5%", "Cannot read the budget"),
        ("--attack sgc --budget 5% --flips 3", "not both"),
        ("--attack sgc --flips 201", "200 labels"),
        ("--attack sgc --labeled 800", "--labeled"),
        ("--attack sgc --splits 0", "Bad splits=0"),
        ("--attack sgc --splits many", "not a valid integer"),
        ("--attack sgc --jobs 0", "Bad jobs=0"),
        ("--attack sgc --device abacus", "Cannot use device"),
        ("--attack sgc --dataset missing.npz", "no file or folder missing.npz"),
        ("--attack sgc --dataset damaged.npz", "damaged.npz is damaged"),
        ("--attack sgc --out damaged.npz/run", "damaged.npz"),
    ],
)
def test_mistakes_get_one_line_before_any_work(cli, options, message):
    Path("damaged.npz").write_text("not a zip")
    result = cli(f"eval {options}")
    [line] = [line for line in result.stderr.splitlines() if not line.startswith("demo: ")]
    assert result.exit_code != 0
    assert message in line
    assert not Path("runs").exists()
