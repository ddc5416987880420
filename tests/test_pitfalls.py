import json
from pathlib import Path

import numpy as np
import pytest
from helpers import SMALL

from labpoison_core import LabpoisonError, evaluate, load_dataset
from labpoison_core.node import draw_split
from labpoison_core.study import Sampling


@pytest.fixture(scope="module")
def large():
    return load_dataset("demo:nodes=2000,classes=4")


@pytest.mark.parametrize(
    ("pitfalls", "labeled", "poisonable", "validation", "test"),
    [
        ((), 160, 160, None, 1840),
        (("p1",), 580, 580, 500, 1000),
        (("p4",), 160, 160, None, 1840),
        (("p6",), 160, 80, 80, 1840),
        (("p4", "p6"), 160, 80, 80, 1840),
        (("p1", "p4", "p6"), 580, 80, 500, 1000),
    ],
)
def test_the_sizes_of_each_part(large, pitfalls, labeled, poisonable, validation, test):
    split = draw_split(large, Sampling(0, 0, None, pitfalls))
    assert (len(split.labeled), len(split.poisonable), len(split.test)) == (
        labeled,
        poisonable,
        test,
    )
    assert validation == (None if split.validation is None else len(split.validation))
    assert not set(split.labeled) & set(split.test)
    assert (len(set(np.bincount(large.labels[split.poisonable]))) == 1) == ("p4" in pitfalls)
    if "p6" in pitfalls:
        assert not set(split.poisonable) & set(split.validation)


def test_all_is_the_old_protocol_and_is_marked_everywhere(cli):
    options = "--dataset demo:nodes=2000,classes=4 --attack random --pitfall all"
    assert "PITFALLS: p1" in cli(f"eval {options} --jobs 1 --out run").stdout
    results = json.loads(Path("run/results.json").read_text())
    [row], [summary] = results["rows"], results["summary"]
    assert row["pitfalls"] == summary["pitfalls"] == ["p1", "p2", "p3", "p4", "p5", "p6"]
    assert (row["flips"], row["details"]["chosen"], len(row["details"]["fold_accuracies"])) == (
        8,
        {},
        1,
    )
    cli(f"poison {options} --out labels.csv")
    assert Path("labels.csv").read_text().splitlines()[1].endswith(",p1 p2 p3 p4 p5 p6")


def test_all_leaves_out_what_the_command_remedies(large):
    report = evaluate(
        large, attack="none", pitfalls="all", splits=2, defense="rtgnn:epochs=1", jobs=1
    )
    assert report.summary[0].pitfalls == ["p1", "p4", "p5", "p6"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pitfalls": "p2", "splits": 3}, "one split only"),
        ({"pitfalls": "p3", "defense": "cpgcn"}, "no robust defence"),
        ({"pitfalls": "p7"}, "Unknown pitfall"),
        ({"pitfalls": "p1"}, "drop the pitfall p1"),
    ],
)
def test_contradictions_are_refused(options, message):
    with pytest.raises(LabpoisonError, match=message):
        evaluate(SMALL, attack="none", **options)


def test_a_clean_validation_set_undoes_any_attack(small):
    options = {
        "attack": "sgc-bin",
        "budget": 0.4,
        "defense": "validation-only",
        "splits": 1,
        "jobs": 1,
    }
    [clean] = evaluate(small, pitfalls="p6", **options).summary
    [poisoned] = evaluate(small, folds=1, **options).summary
    assert clean.drop == 0 < poisoned.drop
    assert clean.accuracy > 0.7
