"""What every registered label attack must do."""

from dataclasses import fields

import pytest
from helpers import attack_view

from labpoison_baselines.heuristics import Random
from labpoison_core import LabpoisonError, NodeDataset, load_dataset, poison, resolve
from labpoison_core.methods.plugins import registry
from labpoison_devkit.suite import AttackContract

SHORTER = {"steps": 3, "folds": 1}


def brief(method):
    return method(**{f.name: SHORTER[f.name] for f in fields(method) if f.name in SHORTER})


ATTACKS = [
    brief(e.method) for e in registry().entries("attack").values() if e.method.task == "node"
]


def sized(attack):
    if attack.name == "exhaustive":
        return {"flips": 1, "labeled": 6, "victim": "gcn:epochs=5"}
    return {"flips": 5} | ({"victim": "label-propagation"} if attack.name == "auto" else {})


class TestEveryAttack(AttackContract):
    @pytest.fixture(autouse=True, params=ATTACKS, ids=lambda attack: attack.name)
    def _each(self, request):
        self.method = request.param
        self.options = sized(self.method) if self.method.name in ("exhaustive", "auto") else {}

    def test_it_spends_the_budget(self, small):
        assert (
            poison(small, attack=self.method, **sized(self.method)).flips
            == sized(self.method)["flips"]
        )


@pytest.mark.parametrize("attack", [a for a in ATTACKS if "-bin" in a.name], ids=lambda a: a.name)
def test_binary_attacks_swap_the_largest_classes_until_they_run_out(attack):
    demo = load_dataset("demo:nodes=200,classes=4")
    few = poison(demo, attack=attack, flips=6)
    changed = few.labels != few.poisoned_labels
    assert set(few.labels[changed] + few.poisoned_labels[changed]) == {0 + 1}
    many = poison(demo, attack=attack, flips=int((few.labels < 2).sum()) + 5)
    changed = many.labels != many.poisoned_labels
    assert set(many.labels[changed] + many.poisoned_labels[changed]) == {0 + 1, 2 + 3}


def test_degree_selects_the_highest_degree_nodes(small, rng):
    view = attack_view(small)
    flips = resolve("attack", "degree").propose(view, 7, rng)
    assert sorted(view.degree[flips.nodes]) == sorted(view.degree[view.train_nodes])[-7:]


def test_knowledge_that_cannot_work_is_refused(small):
    class NeedsAll(Random):
        knowledge = ("full",)

    with pytest.raises(LabpoisonError, match="cannot work with --knowledge predicted"):
        poison(small, attack=NeedsAll(), knowledge="predicted")
    bare = NodeDataset.from_arrays("bare", small.graph.adjacency, small.labels)
    with pytest.raises(LabpoisonError, match="bare has none"):
        poison(bare, attack="sgc", knowledge="no-graph")
