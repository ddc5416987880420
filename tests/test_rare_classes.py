"""The audit on a graph like a fraud team's: a rare class, several annotators, times."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import check_grad
from sklearn.metrics import roc_auc_score

from labpoison_audit import audit
from labpoison_audit.annotators import judge
from labpoison_audit.budgets import default_budgets
from labpoison_audit.detector import calibrated
from labpoison_audit.holdout import draw_roles
from labpoison_audit.inspection import LabelInspector
from labpoison_core import DefenderView, LabpoisonError, load_dataset
from labpoison_core.contracts import Metric
from labpoison_core.data import TEST
from labpoison_defenses import BoostedTrees, Sift, suspects
from labpoison_defenses.sift.opinions import Mixture
from labpoison_linear.targeted.study import target

SIZE = 600


@pytest.fixture
def accounts(rng):
    """Writes `export`, whose edges say nothing. The source `bot` calls 12 honest accounts fraud."""
    is_fraud, is_labeled = np.arange(SIZE) % 10 == 0, np.arange(SIZE) < 480
    is_planted = (np.arange(SIZE) % 40 == 1) & is_labeled
    source = rng.choice(["desk", "=rules", "vendor"], SIZE)
    table = pd.DataFrame(rng.normal(2.5 * is_fraud[:, None], size=(SIZE, 3)), columns=[*"abc"])
    table = table.assign(
        id=[f"n{i}" for i in range(SIZE)],
        label=np.where(is_labeled, np.where(is_fraud | is_planted, "fraud", "legit"), ""),
        by=np.where(is_labeled, np.where(is_planted, "bot", source), ""),
        seen=pd.date_range("2026-01-01", periods=SIZE)[::-1],
    )
    Path("export").mkdir()
    table.to_csv("export/nodes.csv", index=False)
    ends = {end: rng.choice(table.id, 4 * SIZE) for end in ("source", "target")}
    pd.DataFrame(ends).to_csv("export/edges.csv", index=False)
    return table.assign(fraud=is_fraud, planted=is_planted).set_index("id")


@pytest.mark.usefixtures("brief_auto")
def test_the_audit_finds_the_source_and_recommends_a_model_that_finds_fraud(accounts, cli):
    line = "audit export --annotator-column by --ignore-column seen --direction fraud legit"
    found = json.loads(cli(f"{line} --splits 1 --jobs 1 --out o --json").stdout)
    assert [x["flagged"] for x in found["annotators"]] == [True, False, False, False]
    assert found["annotators"][0]["name"] == "bot"
    assert all(x["worst"] is not None for x in found["annotators"])
    assert found["detector"]["usable"]
    assert {(x["label"], x["suggested"]) for x in found["suspects"]} == {("fraud", "legit")}
    assert accounts.planted[[x["node"] for x in found["suspects"][:12]]].sum() >= 10
    objections = {x["defense"]: x["objection"] for x in found["measured"]["defenses"]}
    assert "largest class" in objections["label-propagation"]
    predicted = pd.read_csv("o/predictions.csv")
    is_fraud, called = accounts.fraud[predicted.node].to_numpy(), predicted.predicted == "fraud"
    assert (called & is_fraud).sum() >= 0.75 * max(is_fraud.sum(), called.sum())
    assert roc_auc_score(is_fraud, [x["scores"]["fraud"] for x in found["predictions"]]) > 0.95
    assert ",=rules" not in Path("o/annotators.csv").read_text().replace("\n", ",")


def test_a_column_that_only_labelled_nodes_have_is_left_out(accounts):
    data = load_dataset("export", ignore_column="seen")
    assert data.num_features == 3
    assert any("--annotator-column" in note for note in data.left_out)


def test_the_latest_labels_are_held_out(accounts):
    data = load_dataset("export", time_column="seen")
    [roles] = draw_roles(data, np.arange(0), 1, 0)
    assert set(data.node_ids[roles == TEST]) == set(accounts.index[:120])


def test_budgets_stay_below_half_of_a_rare_class(accounts, small):
    amounts = [float(x.amount) for x in default_budgets(load_dataset("export"), None)]
    assert amounts == [0.005, 0.01, 0.02, 0.05]
    assert float(default_budgets(small, None)[-1].amount) == 0.1


def test_where_labels_cannot_be_predicted_there_is_no_list(accounts, rng):
    data = load_dataset("export")
    noise = replace(data, labels=np.where(data.labels < 0, -1, rng.random(SIZE) < 0.2))
    detector, listed, _ = LabelInspector(noise, np.arange(0), Metric(), 0, "cpu").examine()
    assert (detector.usable, listed) == (False, [])


def test_too_many_classes_are_refused(small):
    many = replace(small, labels=np.arange(120), class_names=tuple(map(str, range(120))))
    with pytest.raises(LabpoisonError, match="at most 100"):
        audit(many)


def test_a_source_is_not_blamed_for_labelling_the_difficult_class(rng):
    flagged = 0
    for _ in range(60):
        labels = (rng.random(1000) < 0.1).astype(int)
        is_own = rng.random(1000) < np.where(labels, 0.7, 0.01)
        sources = np.where(is_own, "reports", rng.choice([*"abcdefgh"], 1000))
        scores = rng.random(1000) * np.where(labels, 1, 0.3)
        flagged += judge(sources, labels, scores)[0].flagged
    assert flagged <= 1
    scores[is_own] = 0.9
    assert [x.name for x in judge(sources, labels, scores) if x.flagged] == ["reports"]


def test_calibration_corrects_a_score_that_is_too_sure(rng):
    truth = rng.beta(0.3, 4, 20_000)
    too_sure = truth / (truth + (1 - truth) / 4)
    planted = rng.choice(too_sure, 2000, p=truth / truth.sum())
    error = np.abs(calibrated(too_sure, planted, too_sure) - truth).mean()
    assert error < np.abs(too_sure - truth).mean() / 2


def test_the_mixtures_gradient_matches_finite_differences(rng):
    mixture = Mixture(rng.normal(size=(4, 30, 3)), np.eye(3)[rng.integers(3, size=30)])
    value, gradient = (lambda x, part=part: mixture.cost(x)[part] for part in range(2))
    assert check_grad(value, gradient, rng.normal(size=8)) < 1e-4


@pytest.mark.parametrize("defense", [BoostedTrees(), Sift()], ids=lambda x: x.name)
def test_a_rare_class_is_found_without_homophily(accounts, rng, defense):
    data = load_dataset("export", ignore_column="seen")
    prepared = Sift.prepare(data.graph, 2, rng)
    view = DefenderView.of_all_labels(data, metric=Metric("macro-f1"), prepared=prepared)
    nodes = np.flatnonzero(data.labels < 0)
    called = defense.fit(view, rng).predict(nodes) == data.class_names.index("fraud")
    assert (called != accounts.fraud[data.node_ids[nodes]]).sum() <= 3


def test_flips_are_found_on_tolokers(real_data, rng):
    data = load_dataset(real_data / "own-files/tolokers.npz")
    is_flipped = rng.random(data.size) < 0.05
    ranked = suspects(replace(data, labels=data.labels ^ is_flipped))
    planted = set(map(str, data.node_ids[is_flipped]))
    assert roc_auc_score([x.node in planted for x in ranked], [x.score for x in ranked]) > 0.88


def test_target_hides_an_unlabelled_fraud_and_skips_a_training_node(accounts):
    training = "n0"
    options = {"defense": "boosted-trees", "trials": 1, "folds": 1, "jobs": 1, "labeled": 470}
    [found] = target("export", ["n500", training], time_limit=5, **options)
    assert [(x.node, x.surrogate) for x in found.turns] == [("n500", ("fraud", "legit"))]
    assert list(found.skipped) == [training]
