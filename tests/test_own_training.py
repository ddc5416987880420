"""A user's model and loss train as they would in the user's own loop."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import ONCE, defense_view, pyg_inputs
from torch import nn
from torch.nn import functional
from torch_geometric.nn import GATConv, GCNConv

from labpoison_core import GCN, LabpoisonError, Model, evaluate, load_dataset, poison, resolve
from labpoison_core.methods import seeded
from labpoison_core.nn import field_of
from labpoison_defenses import ModuleDefense
from labpoison_rl.contracts import GraphDefenderView

NODES = np.arange(120)


def defense_of(make, **members):
    members |= {"name": "mine", "module": lambda self, features, classes: make(features, classes)}
    return type(ModuleDefense)("Mine", (ModuleDefense,), members)(epochs=10)


class Net(nn.Module):
    def __init__(self, features, classes):
        super().__init__()
        self.conv = GCNConv(features, classes)

    def forward(self, x, edge_index):
        return self.conv(x, edge_index)


def own_loop(build, call, loss, view):
    """Return the logits after 10 epochs of torch's Adam, from the trainer's initial weights."""
    with seeded(np.random.default_rng(0)):
        model = build()
    optimizer = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4)
    for epoch in range(10):
        optimizer.zero_grad()
        logits = call(model.train(), view.train_nodes)
        loss(logits, torch.eye(3)[view.train_labels], epoch).backward()
        optimizer.step()
    return call(model.eval(), NODES).detach().numpy()


def cross_entropy(logits, targets, epoch):
    return functional.cross_entropy(logits, targets)


def small_losses(logits, targets, epoch):
    losses = functional.cross_entropy(logits, targets, reduction="none")
    return losses.sort().values[: len(losses) - 2 * epoch].mean()


def assert_trains_as_its_own_loop(small, make, loss=None):
    view, (x, edges) = defense_view(small).holding_out(np.arange(0)), pyg_inputs(small.graph)
    expected = own_loop(
        lambda: make(30, 3),
        lambda model, nodes: model(x.float(), edges)[nodes],
        loss or cross_entropy,
        view,
    )
    members = {"loss": staticmethod(loss)} if loss else {}
    trained = defense_of(make, **members).fit(view, np.random.default_rng(0))
    np.testing.assert_allclose(trained.logits(NODES), expected, atol=1e-4)


def test_a_loss_gets_the_training_rows_and_the_epoch(small):
    assert_trains_as_its_own_loop(small, Net, small_losses)


def test_the_default_loss_sees_no_validation_node(small, rng):
    class Same(GCN):
        def loss(self, logits, targets, epoch):
            assert logits.shape == targets.shape == (30, 3)
            return super().loss(logits, targets, epoch)

    ours, theirs = (
        kind(epochs=10).fit(defense_view(small), np.random.default_rng(0)) for kind in (Same, GCN)
    )
    np.testing.assert_allclose(ours.logits(NODES), theirs.logits(NODES), atol=1e-5)


def test_meta_attacks_go_through_the_loss_or_say_why_not(small):
    def attacked(**loss):
        victim = defense_of(Net, **{key: staticmethod(value) for key, value in loss.items()})
        return poison(small, attack="meta-bin:steps=4", victim=victim).poisoned_labels.tolist()

    assert attacked() == attacked(loss=cross_entropy) != attacked(loss=small_losses)
    with pytest.raises(LabpoisonError, match="not their argmax"):
        attacked(
            loss=lambda logits, targets, _: functional.cross_entropy(logits, targets.argmax(1))
        )


def test_a_loss_that_the_model_would_ignore_is_refused(small, rng):
    class Both(type(resolve("defense", "rtgnn"))):
        loss = staticmethod(small_losses)

    with pytest.raises(LabpoisonError, match="and so does its RTGNNModel"):
        Both(epochs=1).fit(defense_view(small), rng)


class Normalized(Model):
    def __init__(self):
        super().__init__()
        self.weight, self.norm = nn.Parameter(torch.randn(30, 8)), nn.BatchNorm1d(8)
        self.head = nn.Linear(8, 3)

    def encode(self, field):
        return self.norm(field.features @ self.weight)

    def classify(self, hidden, field):
        return self.head(hidden.relu_())


def test_batch_norm_in_the_first_stage_trains(small):
    class Mine(GCN):
        def build(self, view):
            return Normalized()

    view = defense_view(small).holding_out(np.arange(0))
    expected = own_loop(
        Normalized, lambda model, nodes: model(field_of(small.graph, nodes)), cross_entropy, view
    )
    trained = Mine(epochs=10).fit(view, np.random.default_rng(0))
    assert trained.model.norm.num_batches_tracked == 10
    np.testing.assert_allclose(trained.logits(NODES), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["gcn", "mlp", "sgc", "gat", "appnp", "jknet", "sage"])
def test_tracing_and_sharing_the_first_stage_change_none_of_our_models(small, name, monkeypatch):
    defense, view = resolve("defense", f"{name}:epochs=10"), defense_view(small)
    with monkeypatch.context() as patch:
        if name != "gat":
            patch.delattr("labpoison_core.nn.trainer.EagerSteps")
        traced = defense.fit(view, np.random.default_rng(0))
    monkeypatch.setattr(type(traced.model), "traces", False)
    shared = defense.fit(view, np.random.default_rng(0))
    np.testing.assert_allclose(traced.logits(NODES), shared.logits(NODES), atol=1e-5)
    monkeypatch.setattr(type(shared.model), "shares_encoding", False)
    apart = defense.fit(view, np.random.default_rng(0))
    np.testing.assert_array_equal(shared.logits(NODES), apart.logits(NODES))


class Transposed(nn.Module):
    def __init__(self, features, classes):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(classes, features).T)

    def forward(self, x, edge_index):
        return x @ self.weight


class WarmsUp(Net):
    """Its second layer gets no gradient at first, and so no weight decay either."""

    def __init__(self, features, classes):
        super().__init__(features, classes)
        self.late, self.steps = nn.Linear(classes, classes), 0

    def forward(self, x, edge_index):
        self.steps += self.training
        logits = super().forward(x, edge_index)
        return self.late(logits) if self.steps > 5 else logits


class FreezesNorm(Net):
    def __init__(self, features, classes):
        super().__init__(features, classes)
        self.norm = nn.BatchNorm1d(classes)

    def train(self, mode=True):
        super().train(mode)
        self.norm.eval()
        return self

    def forward(self, x, edge_index):
        return self.norm(super().forward(x, edge_index))


@pytest.mark.parametrize("make", [Transposed, WarmsUp, FreezesNorm])
def test_an_unusual_module_trains_as_in_its_own_loop(small, make):
    assert_trains_as_its_own_loop(small, make)


def test_lazy_layers_train_if_any_mode_calls_them(small, rng):
    class Lazy(nn.Module):
        def __init__(self, features, classes):
            super().__init__()
            self.conv = GATConv((-1, -1), classes, edge_dim=-1)  # Never called on edges.
            self.auxiliary = nn.LazyLinear(classes)

        def forward(self, x, edge_index):
            return self.conv(x, edge_index) + (self.auxiliary(x) if self.training else 0)

    short, long = (
        replace(defense_of(Lazy), epochs=epochs)
        .fit(defense_view(small).holding_out(np.arange(0)), np.random.default_rng(0))
        .model.module.auxiliary.weight
        for epochs in (1, 5)
    )
    assert not torch.allclose(short, long)
    assert poison(small, attack="meta-bin:steps=2", victim=defense_of(Lazy)).flips == 6


def test_edge_attr_gets_the_weights(small):
    class Attends(nn.Module):
        def __init__(self, features, classes):
            super().__init__()
            self.conv = GATConv(features, classes, edge_dim=1)

        def forward(self, x, edge_index, edge_attr):
            assert edge_attr.tolist() == [[1]] * edge_index.shape[1]
            return self.conv(x, edge_index, edge_attr)

    assert not evaluate(small, attack="none", defense=defense_of(Attends), **ONCE).failures


class InAList(Net):
    def __init__(self, features, classes):
        super().__init__(8, classes)
        self.layers = [nn.Linear(features, 8)]

    def forward(self, x, edge_index):
        return super().forward(self.layers[0](x), edge_index)


class NeedsMore(Net):
    def forward(self, x, edge_index, edge_type):
        return x


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (InAList, "Use torch.nn.ModuleList"),
        (lambda *sizes: Net(*sizes).requires_grad_(False), "no parameters"),
        (NeedsMore, "needs 'edge_type'. Define forward(data)"),
        (nn.Linear, "Define forward(data)"),
        (lambda *sizes, one=Net(30, 3): one, "an earlier fit has trained"),  # noqa: B008
    ],
)
def test_a_module_that_cannot_train_is_explained(small, make, message):
    report = evaluate(small, attack="none", defense=defense_of(make), **ONCE | {"folds": 2})
    assert message in report.rows[0].error


def test_a_graph_classifier_predicts_in_evaluation_mode():
    class Noisy(type(resolve("defense", "gin"))):
        def build(self, features, classes):
            network = super().build(features, classes)
            network.head = nn.Sequential(nn.Dropout(0.9), network.head)
            return network

    items = load_dataset("minigc:graphs=80").items
    learner = Noisy(epochs=1).fit(GraphDefenderView(items), np.random.default_rng(0))
    np.testing.assert_array_equal(learner.predict(items.graphs), learner.predict(items.graphs))


def test_a_loss_that_is_nan_fails_and_a_modules_own_loss_is_pointed_out(small, caplog):
    nan = defense_of(
        Net, loss=staticmethod(lambda logits, targets, _: (targets * logits.log()).mean())
    )
    assert "The loss is nan" in evaluate(small, attack="none", defense=nan, **ONCE).rows[0].error
    evaluate(small, attack="none", defense=defense_of(type("Own", (Net,), {"loss": len})), **ONCE)
    assert "Own.loss is not called" in caplog.text
