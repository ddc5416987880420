"""What every registered node defence must do, and what the robust ones add."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest
import torch
from helpers import BRIEF, ONCE, defense_view
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from labpoison_core import (
    GCN,
    Flips,
    LabpoisonError,
    NeuralDefense,
    NodeDataset,
    evaluate,
    load_dataset,
    poison,
    tuned,
)
from labpoison_core.methods.plugins import registry
from labpoison_core.nn import field_of
from labpoison_core.run import RunFolder
from labpoison_defenses.robust import CPGCN, NRGNN, RTGNN, AblationGCN
from labpoison_defenses.rtgnn import reweight_labels
from labpoison_devkit.suite import DefenseContract

DEFENSES = [
    entry.method(epochs=50) if issubclass(entry.method, NeuralDefense) else entry.method()
    for entry in registry().entries("defense").values()
    if entry.method.task == "node"
]
every_defense = pytest.mark.parametrize("defense", DEFENSES, ids=lambda defense: defense.name)


class TestEveryDefense(DefenseContract):
    @pytest.fixture(autouse=True, params=DEFENSES, ids=lambda defense: defense.name)
    def _each(self, request):
        self.method = request.param


@every_defense
def test_meta_attacks_differentiate_through_it_or_say_why_not(small, defense):
    attack = "meta-bin:steps=2,inner_steps=3"
    if isinstance(defense, NeuralDefense):
        assert poison(small, attack=attack, victim=defense).flips == 6
    else:
        with pytest.raises(LabpoisonError, match="--victim gcn"):
            poison(small, attack=attack, victim=defense)


@dataclass(frozen=True, kw_only=True)
class Unstable(GCN):
    name: ClassVar[str] = "unstable"
    learning_rate: float = tuned(0.01, among=(0.01, 1e30))
    epochs: int = 5


def test_diverged_trials_are_counted_and_fail_the_cell_only_if_all_do(small):
    [row] = evaluate(small, attack="none", defense=Unstable(), **ONCE | {"trials": 8}).rows
    assert row.details["chosen"]["learning_rate"] == 0.01
    assert 0 < row.details["failed_trials"] < 8
    report = evaluate(small, attack="none", **BRIEF | {"defense": Unstable(learning_rate=1e30)})
    assert "Every trial failed. The last: unstable diverged" in report.rows[0].error
    assert (report.summary[0].accuracy, report.summary[0].failed) == (None, 2)


def test_communities_are_found_once_a_graph(small):
    evaluate(
        small,
        attack="random",
        out="run",
        **BRIEF | {"defense": ["cpgcn:epochs=2", "cpgcn:epochs=3"]},
    )
    assert len(list(RunFolder("run").path.glob("jobs/prepare-*"))) == 1


def test_communities_recover_planted_blocks(rng):
    blocks = np.arange(90) // 30
    edges = rng.random((90, 90)) < np.where(blocks[:, None] == blocks, 0.15, 0.005)
    found = CPGCN.prepare(NodeDataset.from_arrays("blocks", edges, blocks).graph, 3, rng)
    assert adjusted_rand_score(blocks, found["communities"]) > 0.9


# Each mechanism is tested on and off, so a test cannot pass by accident.


@pytest.mark.parametrize("on", [True, False])
def test_cpgcn_learns_the_communities(small, rng, on):
    communities = rng.integers(3, size=120)
    view = defense_view(small, prepared={"communities": communities}).holding_out(np.arange(0))
    model = CPGCN(community_weight=float(on), epochs=150).fit(view, rng).model
    field = field_of(small.graph, view.train_nodes)
    shared = model.second(model.encode(field), field.propagation)
    learnt = (model.community_head(shared).argmax(1).numpy() == communities[field.nodes]).mean()
    assert (learnt > 0.85) == on


@pytest.mark.parametrize("on", [True, False])
def test_ablation_outvotes_one_hostile_neighbour(small, rng, on):
    view = defense_view(small)
    predictor = AblationGCN(ablation=0.7 * on, deletion=0.1 * on, epochs=60).fit(view, rng)
    hostile = small.graph.degree.argmax()
    neighbours = small.graph.adjacency[[hostile]].indices.astype(int)
    same_class = neighbours[predictor.predict(neighbours) == small.labels[hostile]]
    features = small.graph.features.toarray()
    features[hostile] = 1000 * features[small.labels == (small.labels[hostile] + 1) % 3].mean(0)
    attacked = replace(view, graph=replace(small.graph, features=sparse.csr_array(features)))
    predictor = replace(predictor, trained=replace(predictor.trained, view=attacked))
    assert ((predictor.predict(same_class) == small.labels[hostile]).mean() > 0.8) == on


@pytest.mark.parametrize("on", [True, False])
@pytest.mark.parametrize("kind", [NRGNN, RTGNN])
def test_predicted_edges_reach_an_isolated_node(small, rng, kind, on):
    isolated = np.setdiff1d(np.arange(120), defense_view(small).train_nodes)[:10]
    keep = sparse.diags_array(1.0 - np.isin(np.arange(120), isolated))
    cut = NodeDataset.from_arrays(
        "cut", keep @ small.graph.adjacency @ keep, small.labels, features=small.graph.features
    )
    defense = kind(epochs=20) if on else kind(epochs=20, threshold=1e9)
    model = defense.fit(defense_view(cut), rng).model
    logits = model(field_of(cut.graph, isolated))
    [gradient] = torch.autograd.grad(logits[:, 0].sum(), model.predictor.first.weight)
    assert bool(gradient.abs().sum() > 0) == on


@pytest.mark.parametrize("on", [True, False])
def test_nrgnn_is_pulled_towards_right_pseudo_labels(small, rng, on):
    view = defense_view(small)
    model = NRGNN(epochs=60, confidence=0.6, pseudo_weight=float(on)).fit(view, rng).model
    nodes = model.pseudo_labels.any(1).numpy()
    assert nodes.any()
    assert not nodes[view.train_nodes].any()
    assert (model.pseudo_labels.argmax(1).numpy() == small.labels)[nodes].mean() > 0.8
    field, targets = field_of(small.graph, view.train_nodes), torch.eye(3)[view.train_labels]

    def gradient():
        loss = model.loss(model.encode(field), field, targets, 1)
        return torch.autograd.grad(loss, model.classifier.second.bias)[0]

    before = gradient()
    model.pseudo_labels = model.pseudo_labels.roll(1, 1)
    assert (not torch.allclose(before, gradient())) == on


def test_rtgnn_keeps_corrects_and_shrinks_labels():
    labels, predicted = torch.eye(2)[[0, 0, 0, 0]], torch.eye(2)[[0, 0, 1, 1]]
    class_losses = torch.tensor([[0.1, 5], [0.2, 4], [6, 0.1], [4, 1]])
    confidence = torch.tensor([0.9, 0.9, 0.81, 0.3])
    weighted = reweight_labels(labels, class_losses, predicted, confidence, 0.9, 0.1)
    torch.testing.assert_close(weighted, torch.tensor([[1, 0], [1, 0], [0, 0.81**0.05], [0.1, 0]]))


@pytest.mark.parametrize("on", [True, False])
def test_rtgnn_does_not_memorise_flipped_labels(rng, monkeypatch, on):
    if not on:
        monkeypatch.setattr("labpoison_defenses.rtgnn.reweight_labels", lambda labels, *_: labels)
    demo = load_dataset("demo:nodes=300,classes=3,features=60")
    view = defense_view(demo).holding_out(np.arange(0))
    flips = Flips(view.train_nodes[::5], (view.train_labels[::5] + 1) % 3)
    view = replace(view, train_labels=flips.applied_to(demo.labels)[view.train_nodes])
    predicted = (
        RTGNN(epochs=150, noisy_weight=0.0, weight_decay=0.0).fit(view, rng).predict(flips.nodes)
    )
    assert ((predicted == flips.labels).mean() < 0.5) == on
