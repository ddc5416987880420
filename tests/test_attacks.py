"""What every registered label attack must do."""

from dataclasses import fields, replace

import numpy as np
import pytest
from helpers import attack_view, with_other_test_labels

from labpoison_baselines.heuristics import Random
from labpoison_core import LabpoisonError, NodeDataset, load_dataset, poison
from labpoison_core.registry import registry

SHORTER = {"steps": 3, "folds": 1}


def brief(method):
    return method(**{f.name: SHORTER[f.name] for f in fields(method) if f.name in SHORTER})


ATTACKS = [
    brief(e.method) for e in registry().entries("attack").values() if e.method.task == "node"
]
every_attack = pytest.mark.parametrize("attack", ATTACKS, ids=lambda attack: attack.name)


def sized(attack):
    if attack.name == "exhaustive":
        return {"flips": 1, "labeled": 6, "victim": "gcn:epochs=5"}
    return {"flips": 5}


def poisoned(dataset, attack, **options):
    return poison(dataset, attack=attack, **sized(attack), **options).poisoned_labels


@every_attack
def test_the_budget_is_spent_the_same_way_each_time(small, attack):
    first = poison(small, attack=attack, **sized(attack))
    assert first.flips == sized(attack)["flips"]
    np.testing.assert_array_equal(first.poisoned_labels, poisoned(small, attack))


@every_attack
def test_under_predicted_the_true_test_labels_do_not_matter(small, attack):
    first, second = (
        poisoned(dataset, attack, knowledge="predicted")
        for dataset in (small, with_other_test_labels(small))
    )
    np.testing.assert_array_equal(first, second)


@every_attack
def test_under_no_graph_the_edges_do_not_matter(small, attack):
    edges = load_dataset("demo:nodes=120,classes=3,seed=1").graph.adjacency
    rewired = replace(small, graph=replace(small.graph, adjacency=edges))
    first, second = (poisoned(data, attack, knowledge="no-graph") for data in (small, rewired))
    np.testing.assert_array_equal(first, second)


@every_attack
@pytest.mark.parametrize("budget", ["10%", "100%"])
def test_no_features_isolated_nodes_and_a_class_of_one_give_a_legal_poison(attack, budget, rng):
    labels = np.r_[2, np.arange(39) % 2]
    awkward = NodeDataset.from_arrays("awkward", rng.random((40, 40)) < 0.02, labels)
    options = sized(attack) if attack.name == "exhaustive" else {"budget": budget}
    assert 0 < poison(awkward, attack=attack, **options).flips <= 20


@pytest.mark.parametrize("attack", [a for a in ATTACKS if "-bin" in a.name], ids=lambda a: a.name)
def test_binary_attacks_swap_the_largest_classes_until_they_run_out(attack):
    demo = load_dataset("demo:nodes=200,classes=4")
    few = poison(demo, attack=attack, flips=6)
    changed = few.labels != few.poisoned_labels
    assert set(few.labels[changed] + few.poisoned_labels[changed]) == {0 + 1}
    many = poison(demo, attack=attack, flips=int((few.labels < 2).sum()) + 5)
    changed = many.labels != many.poisoned_labels
    assert set(many.labels[changed] + many.poisoned_labels[changed]) == {0 + 1, 2 + 3}


def test_degree_takes_the_hubs(small, rng):
    view = attack_view(small)
    flips = registry().resolve("attack", "degree").propose(view, 7, rng)
    assert sorted(view.degree[flips.nodes]) == sorted(view.degree[view.train_nodes])[-7:]


def test_knowledge_that_cannot_work_is_refused(small):
    class NeedsAll(Random):
        knowledge = ("full",)

    with pytest.raises(LabpoisonError, match="cannot work with --knowledge predicted"):
        poison(small, attack=NeedsAll(), knowledge="predicted")
    bare = NodeDataset.from_arrays("bare", small.graph.adjacency, small.labels)
    with pytest.raises(LabpoisonError, match="bare has none"):
        poison(bare, attack="sgc", knowledge="no-graph")
