import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import BRIEF_OPTIONS, SMALL, attack_view, labellings, split_of
from hypothesis import given
from hypothesis import strategies as st
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

from labpoison_core import LabpoisonError, evaluate, load_dataset
from labpoison_linear.max_error import MaxError
from labpoison_linear.max_error.search import find_candidates, soften, swap
from labpoison_linear.max_error.surrogate import KernelAccuracy, blended_kernel
from labpoison_linear.max_error.wide import FeatureSpaceAccuracy, blended_features
from labpoison_linear.programs import FlipConstraints, fewest_flips_program
from labpoison_linear.solvers import solve_highs
from labpoison_linear.targeted.study import target


def test_the_low_temperature_surrogate_is_the_accuracy_of_kernel_ridge_on_its_halves(small, rng):
    view = attack_view(small)
    accuracy, kernel = KernelAccuracy(view, 0.45, 1e-5, rng), blended_kernel(view).numpy()
    labels = np.where(view.train_labels == 0, 1, view.train_labels)
    hits = []
    for half in accuracy.halves.numpy():
        model = KernelRidge(alpha=0.45, kernel="precomputed")
        model.fit(kernel[view.train_nodes[half]][:, half], np.eye(3)[labels[half]])
        hits.append(model.predict(kernel[view.test_nodes][:, half]).argmax(1) == view.test_labels)
    got = accuracy.of_labels(torch.from_numpy(labels)[None])
    assert float(got) == pytest.approx(np.mean(hits), abs=0.003)


def test_the_kernel_ignores_the_scale_of_the_features(small):
    view = attack_view(small)
    scaled = replace(view, graph=replace(view.graph, features=1024 * view.graph.features))
    torch.testing.assert_close(blended_kernel(view), blended_kernel(scaled))


@pytest.mark.parametrize(("flips", "beaten_by"), [(1, 0), (2, 2)])
def test_the_search_is_at_the_top_of_an_enumeration(small, rng, flips, beaten_by):
    view = attack_view(small, labeled=12)
    accuracy = KernelAccuracy(view, 0.45, 0.04, rng)
    every = torch.from_numpy(np.stack(list(labellings(view.train_labels, 3, flips))))
    found = accuracy.of_labels(find_candidates(accuracy, view, flips))
    assert (accuracy.of_labels(every) < found.min() - 1e-6).sum() <= beaten_by  # Of 24, or 264.


def test_swaps_improve_a_poor_poison_within_its_budget(small, rng):
    view = attack_view(small)
    accuracy, clean = KernelAccuracy(view, 0.45, 0.04, rng), torch.from_numpy(view.train_labels)
    poor = torch.cat([(clean[:5] + 1) % 3, clean[5:]])
    better = swap(accuracy, poor, clean)
    assert (better != clean).sum() == 5
    assert accuracy.of_labels(better[None]) < accuracy.of_labels(poor[None]) - 0.02


@given(st.integers(0, 999), st.integers(1, 29))
def test_soft_labels_spend_the_budget(seed, flips):
    generator = torch.Generator().manual_seed(seed)
    wrong = torch.randint(4, (30, 1), generator=generator) != torch.arange(4)
    soft = soften(3 * torch.randn(2, 30, 4, generator=generator) * wrong, wrong, flips)
    assert (soft * wrong).sum((1, 2)).tolist() == pytest.approx([flips] * 2, rel=0.02)


def test_the_gcn_fits_can_overrule_the_surrogate(small, monkeypatch):
    view, tried = attack_view(small), []

    def gcn_accuracy(view, labels, seeds):
        tried.append(labels)
        return -len(tried)

    monkeypatch.setattr("labpoison_linear.max_error._gcn_accuracy", gcn_accuracy)
    flips = MaxError().propose(view, 6, np.random.default_rng(0))
    assert len(tried) > 1
    np.testing.assert_array_equal(flips.nodes, view.flips_to(tried[-1]).nodes)


def test_it_costs_a_gcn_more_than_the_papers_attack(real_data):
    options = {"budget": "5%", "splits": 2, "trials": 1, "folds": 3, "jobs": 1}
    defense = "gcn:learning_rate=0.05,weight_decay=5e-3,patience=20"
    report = evaluate("cora-ml", attack=["max-error", "sgc-bin"], defense=defense, **options)
    assert report.summary[0].drop > report.summary[1].drop + 0.01


@given(st.integers(0, 999), st.integers(1, 3), st.sampled_from([1e-4, 0.5]))
def test_the_fewest_flips_are_those_of_enumeration(seed, targets, margin):
    rng = np.random.default_rng(seed)
    weights, clean = rng.normal(size=(targets, 5)), rng.integers(3, size=5)
    before = (weights @ np.eye(3)[clean]).argmax(1)

    def changes_all(labels):
        scores = weights @ np.eye(3)[labels]
        return (scores.max(1) - scores[range(targets), before] >= margin - 1e-6).all()

    counts = [k for k in range(1, 6) if any(map(changes_all, labellings(clean, 3, k)))]
    constraints = FlipConstraints(clean, np.eye(3)[clean] == 0, 5)
    point = solve_highs(fewest_flips_program(weights, before, constraints, margin), 10).point
    if counts:
        assert changes_all(constraints.decode(point))
        assert (constraints.decode(point) != clean).sum() == counts[0]
    else:
        assert point is None


def test_targets_go_by_their_own_ids_and_change_on_the_victim(small):
    named = replace(small, node_ids=np.array([f"n{i}" for i in range(small.size)]))
    nodes = named.node_ids[split_of(small).test[:3]].tolist()
    study = {"defense": "gcn:epochs=60", "trials": 1, "folds": 3, "jobs": 1}
    poisons = target(named, nodes, each=True, margin=0.6, **study)
    assert [change.node for poison in poisons for change in poison.turns] == nodes
    for poison in poisons:
        assert poison.proven_fewest
        assert {node for node, _, _ in poison.flips} <= set(named.node_ids[split_of(small).labeled])
        assert len(set(poison.turns[0].surrogate)) == len(set(poison.turns[0].victim)) == 2


def test_the_target_command(cli, small):
    nodes = " ".join(map(str, split_of(small).test[:2]))
    line = f"target --dataset {SMALL} --node {nodes} " + BRIEF_OPTIONS.replace("--splits 2", "")
    [poison] = json.loads(cli(f"{line} --json --out run").stdout)
    assert len(poison["turns"]) == 2
    assert f"Flips: {len(poison['flips'])}, the fewest" in cli(f"{line} --out run").stdout


def test_targets_that_cannot_be_changed_are_refused(small):
    split = split_of(small)
    for nodes, message in (
        ([split.labeled[0]], "is a training node"),
        (["x"], "no node x"),
        ([], "one"),
    ):
        with pytest.raises(LabpoisonError, match=message):
            target(small, nodes)
    with pytest.raises(
        LabpoisonError, match=r"Cannot change the prediction for \d+: .*No flips change"
    ):
        target(small, split.test[:1], margin=99, defense="label-propagation", jobs=1)
    with pytest.raises(LabpoisonError, match="not a node classification"):
        target(load_dataset("minigc:graphs=160"), [0])


def test_the_feature_space_surrogate_is_ridge_regression_and_its_poison_beats_random(small, rng):
    view = attack_view(small)
    features = blended_features(view, np.random.default_rng(0)).numpy()
    accuracy = FeatureSpaceAccuracy(view, 0.45, 1e-6, np.random.default_rng(0))
    labels = (view.train_labels + (rng.random(60) < 0.3)) % 3
    fitted = Ridge(0.9, fit_intercept=False).fit(features[view.train_nodes], np.eye(3)[labels])
    expected = (fitted.predict(features[view.test_nodes]).argmax(1) == view.test_labels).mean()
    assert float(accuracy.of_labels(torch.tensor(labels[None]))) == pytest.approx(expected)
    found = find_candidates(
        FeatureSpaceAccuracy(view, 0.45, 0.04, np.random.default_rng(0)), view, 6
    )
    assert accuracy.of_labels(found).min() < expected
