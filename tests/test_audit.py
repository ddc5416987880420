import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import SMALL, defense_view

from labpoison_audit import audit
from labpoison_audit.holdout import draw_roles, find_trusted
from labpoison_core import DataError, LabpoisonError, load_dataset, resolve
from labpoison_core.data import TEST
from labpoison_core.node import draw_split
from labpoison_core.study import Sampling
from labpoison_defenses import suspects
from labpoison_linear.kernels import sgc_kernel
from labpoison_linear.ridge import Ridge

NAMES = np.array(["=1+1", "<b>two</b>", "three"])


@pytest.fixture
def folder(small):
    """The small graph as tables: u0 and u1 have wrong labels, and the last 20 nodes none."""
    ids, labels = np.array([f"u{i}" for i in range(120)]), small.labels.copy()
    labels[:2] = (labels[:2] + 1) % 3
    Path("mine").mkdir()
    sources, targets = small.graph.adjacency.nonzero()
    pd.DataFrame({"from": ids[sources], "to": ids[targets]}).to_csv("mine/edges.csv", index=False)
    pd.DataFrame({"id": ids, "label": NAMES[labels]})[:100].to_csv("mine/labels.csv", index=False)
    pd.DataFrame(small.graph.features.toarray(), ids).add_prefix("w").to_csv("mine/features.csv")
    return "mine"


@pytest.mark.usefixtures("brief_auto")
def test_the_command_answers_in_the_users_terms_and_gates(folder, small, cli):
    Path("sure.txt").write_text("id\nu1\nu5\n")
    line = (
        f"audit {folder} --defense sgc --trusted sure.txt --budget 7% --splits 1 --jobs 1 --out o"
    )
    found = json.loads(cli(f"{line} --json").stdout)
    measured = found["measured"]
    assert (measured["held_out"], measured["exposed"], measured["trusted"]) == (24, 74, 2)
    assert [row["flips"] for row in measured["damage"]] == [1, 1, 3, 5, 7]
    assert measured["defenses"][0]["defense"] == "sgc"
    assert found["metric"] == "macro-f1"
    assert found["worst_score"] == measured["damage"][3]["worst"] <= measured["damage"][3]["random"]
    assert found["suspects"][0] == found["suspects"][0] | {
        "node": "u0",
        "suggested": NAMES[small.labels[0]],
    }
    for name in ("suspects", "dangerous"):
        assert set(pd.read_csv(f"o/{name}.csv").node) == {f"u{i}" for i in range(100)} - {
            "u1",
            "u5",
        }
    predicted = pd.read_csv("o/predictions.csv")
    assert list(predicted.node) == [f"u{i}" for i in range(100, 120)]
    assert (predicted.predicted.str.lstrip("'") == NAMES[small.labels[100:]]).mean() > 0.7
    assert "=1+1" not in set(predicted.predicted)
    page = Path("o/audit.html").read_text("utf-8")
    assert "&lt;b&gt;two" in page
    assert "<b>" not in page
    assert "may themselves be wrong" in page
    worst = found["worst_score"]
    passed, failed = (cli(f"{line} --fail-below {bar}") for bar in (worst, worst + 0.001))
    assert (passed.exit_code, failed.exit_code) == (0, 3)
    assert "Failed." in failed.stdout


def test_trusted_labels_are_neither_held_out_nor_flipped_nor_corrected(small, rng):
    trusted = np.arange(0, 120, 4)
    data = replace(small, roles=draw_roles(small, trusted, 2, 0))
    for split in (draw_split(data, Sampling(0, index)) for index in range(2)):
        assert set(trusted) <= set(split.labeled) - set(split.poisonable) - set(split.validation)
    sift = resolve("defense", "sift")
    view = defense_view(small, prepared=sift.prepare(small.graph, 3, rng)).pooled()
    wrong = replace(view, train_labels=(view.train_labels + (np.arange(60) < 4)) % 3)
    assert (sift.relabel(wrong, rng)[:4] != wrong.train_labels[:4]).any()
    kept = sift.relabel(replace(wrong, trusted=view.train_nodes[:4]), rng)
    np.testing.assert_array_equal(kept[:4], wrong.train_labels[:4])


def test_the_datas_own_test_set_is_what_is_held_out(small):
    own = replace(small, roles=np.where(np.arange(120) < 90, 1, TEST))
    assert (draw_roles(own, np.arange(0), 2, 0) == TEST).nonzero()[1].tolist() == [
        *range(90, 120)
    ] * 2


def test_what_cannot_be_audited_is_explained(small):
    with pytest.raises(DataError, match="10 labels, too few"):
        audit(replace(small, labels=np.where(np.arange(120) < 10, small.labels, -1)))
    Path("sure.txt").write_text("3\n\n999\n")
    with pytest.raises(DataError, match=r"sure\.txt, data row 2: '999'"):
        find_trusted(small, "sure.txt")


def test_influence_is_what_refitting_with_each_flip_gives(small):
    view, nodes = defense_view(small), np.arange(120)
    found = resolve("attack", "sgc:ridge=0.5").influence(view, nodes)
    ridge, one_hot = Ridge(sgc_kernel(small.graph, view.train_nodes), 0.5), np.eye(3)
    before = ridge.scores(one_hot[view.train_labels]).argmax(1)
    for row, node in enumerate(view.train_nodes):
        changes = {}
        for new in {0, 1, 2} - {view.train_labels[row]}:
            labels = np.where(view.train_nodes == node, new, view.train_labels)
            changes[new] = (
                (ridge.scores(one_hot[labels]).argmax(1) != before) & (nodes != node)
            ).sum()
        assert found.changes[row] == changes[found.worst[row]] == max(changes.values())
    assert found.changes.max() > 1


def test_most_top_suspects_of_linqs_cora_are_flipped(real_data, rng):
    data = load_dataset(real_data / "own-files/linqs_cora")
    flipped, labels = rng.choice(data.size, 135, replace=False), data.labels.copy()
    labels[flipped] = (labels[flipped] + rng.integers(1, 7, 135)) % 7
    top = {suspect.node for suspect in suspects(replace(data, labels=labels))[:135]}
    assert len(top & set(data.node_ids[flipped])) >= 0.75 * 135


@pytest.mark.usefixtures("brief_audit")
def test_a_second_audit_keeps_an_annotated_list():
    study = {"splits": 1, "jobs": 1, "out": "checked"}
    audit(SMALL, **study)
    audit(SMALL, budget="5%", **study)
    annotated = Path("checked/suspects.csv").read_text() + "looked at,,,\n"
    Path("checked/suspects.csv").write_text(annotated)
    with pytest.raises(LabpoisonError, match=r"edited files in checked: suspects\.csv"):
        audit(SMALL, **study)
    assert Path("checked/suspects.csv").read_text() == annotated
