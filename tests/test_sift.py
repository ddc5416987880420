from dataclasses import replace

import numpy as np
import pytest
from helpers import BRIEF, attack_view, defense_view
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import check_grad
from sklearn.kernel_ridge import KernelRidge as Reference
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

from labpoison_core import (
    Defense,
    Filter,
    LabpoisonError,
    NodeDataset,
    Predictions,
    evaluate,
    load_dataset,
    resolve,
)
from labpoison_core.contracts import Filtered
from labpoison_defenses import Sift, suspects
from labpoison_defenses.embedding import left_out_cosines
from labpoison_defenses.sift.kernel import KernelRidge
from labpoison_defenses.sift.noise import ClassProbabilities, NoiseModel, corrected_labels

UNTUNED = {"splits": 2, "jobs": 1}


def blobs(rng, sizes, spread=0.25):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    points = np.eye(12)[labels] + spread * rng.normal(size=(len(labels), 12))
    return normalize(points - points.mean(0)), labels


def correct(points, labels, classes):
    return corrected_labels(NoiseModel(points, labels, classes).probabilities(), labels).argmax(1)


@given(st.integers(0, 999))
def test_the_noise_models_gradient_matches_finite_differences(seed):
    rng = np.random.default_rng(seed)
    model = NoiseModel(normalize(rng.normal(size=(20, 4))), rng.integers(3, size=20), 4)
    point = rng.normal(size=1 + 4 + 16)
    assert check_grad(lambda x: model.cost(x)[0], lambda x: model.cost(x)[1], point) < 1e-4


def test_a_label_hardly_counts_towards_its_own_class_mean(rng):
    points, labels = blobs(rng, [5, 4, 1])
    cosines = left_out_cosines(points, np.eye(3)[labels])
    for node, label in enumerate(labels):
        weights = np.eye(3)[labels]
        weights[node] /= (labels == label).sum()
        np.testing.assert_allclose(cosines[node], normalize(weights.T @ points) @ points[node])


def test_the_classifier_is_kernel_ridge_and_leaves_one_out_exactly(rng):
    points, labels = blobs(rng, [10, 10, 10])
    nodes, targets = np.arange(0, 30, 2), np.eye(3)[labels[::2]]
    ours, theirs = KernelRidge(points, nodes, 1.5), Reference(alpha=1.5, kernel="rbf", gamma=1)
    expected = theirs.fit(points[nodes], targets).predict(points)
    np.testing.assert_allclose(
        ours.features_of(np.arange(30)) @ ours.weights(targets), expected, atol=1e-8
    )
    without = theirs.fit(points[nodes[1:]], targets[1:]).predict(points[nodes[:1]])
    np.testing.assert_allclose(ours.left_out(targets)[:1], without, atol=1e-8)


def test_a_class_that_is_outvoted_in_its_own_region_is_restored(rng):
    points, labels = blobs(rng, [40, 40, 40])
    relabelled = np.where(np.arange(120) < 28, 1, labels)
    assert (correct(points, relabelled, 3) == labels).mean() > 0.95


def test_a_small_swap_is_corrected_and_an_even_one_is_left_alone(rng):
    points, labels = blobs(rng, [40, 40, 40])
    for count, is_corrected in ((6, True), (22, False)):
        swapped = np.where((np.arange(120) % 40 < count) & (labels < 2), 1 - labels, labels)
        assert (correct(points, swapped, 3) == (labels if is_corrected else swapped)).mean() > 0.95


@pytest.mark.parametrize(("cosine", "becomes"), [(0.8, 1), (0.4, 0)])
def test_labels_move_only_to_a_class_whose_members_they_resemble(cosine, becomes):
    labels, believed = np.repeat([0, 1, 0], 10), np.eye(2)[np.repeat([0, 1, 1], 10)]
    cosines = np.repeat([[0.8, 0], [0, 0.8], [0.3, cosine]], 10, axis=0)
    found = corrected_labels(ClassProbabilities(believed, believed, cosines), labels)
    assert found.argmax(1).tolist() == [0] * 10 + [1] * 10 + [becomes] * 10


def test_a_rare_class_that_cannot_be_told_apart_is_not_taken_for_a_relabelled_one(rng):
    points, labels = blobs(rng, [180, 20], spread=3)
    assert (correct(points, labels, 2) == 1).sum() <= 25


def test_without_homophily_the_features_are_used_unsmoothed(rng):
    points, labels = blobs(rng, [70, 70, 70])
    data = NodeDataset.from_arrays("mixed", rng.random((210, 210)) < 0.05, labels, features=points)
    assert evaluate(data, attack="none", defense="sift", **UNTUNED).summary[0].accuracy > 0.9


def test_suspects_come_first_under_their_own_names(rng):
    demo = load_dataset("demo:nodes=400,classes=4")
    flipped = rng.choice(demo.size, 20, replace=False)
    labels = demo.labels.copy()
    labels[flipped] = (labels[flipped] + 1) % 4
    ids = np.array([f"n{i}" for i in range(demo.size)])
    ranked = suspects(replace(demo, labels=labels, node_ids=ids))
    assert roc_auc_score([s.node in ids[flipped] for s in ranked], [s.score for s in ranked]) > 0.95
    assert ranked[0].suggested == demo.class_names[demo.labels[int(ranked[0].node[1:])]]


class Zeroes(Filter):
    name = "zeroes"

    def relabel(self, view, rng):
        return 0 * view.train_labels

    def fit(self, view, rng):
        raise NotImplementedError


def test_a_filter_cleans_the_validation_labels_too(small, rng):
    seen = []

    class Spy(Defense):
        name = "spy"

        def fit(self, view, rng):
            seen.append((len(view.validation_nodes), {*view.train_labels, *view.validation_labels}))
            return Predictions(np.zeros(view.graph.num_nodes, int))

    defense = Filtered(first=Zeroes(), defense=Spy())
    evaluate(small, attack="none", defense=defense, splits=1, folds=2, jobs=1)
    defense.fit(defense_view(small), rng)
    assert seen == [(30, {0})] * 3


def test_filters_compose_by_name(small):
    name = "sift:ridge=2.0+cpgcn:epochs=5"
    assert resolve("defense", "sift:ridge=2e+0+cpgcn:epochs=5").label == name
    report = evaluate(small, attack="sgc-bin", **BRIEF | {"defense": name, "jobs": 2})
    assert {(row.status, row.defense) for row in report.rows} == {("ok", name)}
    assert "community_weight" in report.rows[0].details["chosen"]
    for bad, message in (
        ("gcn+gat", "not a filter"),
        ("sift+", "Unknown"),
        ("sift+gin", "for graph"),
    ):
        with pytest.raises(LabpoisonError, match=message):
            evaluate(small, attack="none", defense=bad)


def test_the_adapted_attack_costs_sift_more_than_the_others():
    attacks = ["sift-aware:steps=20", "sgc-bin", "random"]
    report = evaluate("demo:nodes=300,classes=4", attack=attacks, defense="sift", **UNTUNED)
    aware, *others = (line.drop for line in report.summary)
    assert aware > max(others) + 0.03


def test_relabelling_needs_no_clean_label(small, rng):
    view = replace(attack_view(small).for_training(), prepared=Sift.prepare(small.graph, 3, rng))
    labels = np.where(np.arange(60) < 5, (view.train_labels + 1) % 3, view.train_labels)
    corrected = Sift().relabel(replace(view, train_labels=labels), rng)
    assert (corrected != view.train_labels).sum() < 5


def test_the_filter_wins_back_real_accuracy(real_data):
    options = {"attack": "sgc-bin", "defense": ["sift", "sift:filter=false"], **UNTUNED}
    filtered, plain = evaluate("cora-ml", **options).summary
    assert filtered.accuracy > 0.82 > plain.accuracy + 0.02


@pytest.mark.parametrize("width", [1, 3])
def test_classes_that_differ_only_in_the_size_of_their_features_are_told_apart(rng, width):
    labels = np.arange(300) % 4
    edges = rng.random((300, 300)) < np.where(labels[:, None] == labels, 0.04, 0.002)
    features = labels[:, None] + 0.3 * rng.normal(size=(300, width))
    data = NodeDataset.from_arrays("ordinal", edges, labels, features=features)
    assert evaluate(data, attack="none", defense="sift", **UNTUNED).summary[0].accuracy > 0.93
