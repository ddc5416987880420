"""Users' modules give the same numbers with the shortcuts as they do as written."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
import user_modules
from helpers import defense_view
from scipy import sparse
from torch import nn
from torch.nn import functional
from torch_geometric import nn as pyg

from labpoison_core import Field, LabpoisonError, NodeDataset
from labpoison_defenses import ModuleDefense
from labpoison_defenses.modules import steps
from labpoison_defenses.modules.checking import safe_shortcuts
from labpoison_defenses.modules.wrapper import Shortcuts, WrappedModule


class Written(nn.Module):
    """`body(self, x, edge_index)` is its forward pass."""

    def __init__(self, body, **layers):
        super().__init__()
        self.body = body
        self.first, self.second = pyg.GCNConv(30, 8), pyg.GCNConv(8, 3)
        for name, layer in layers.items():
            setattr(self, name, layer)

    def forward(self, x, edge_index):
        return self.body(self, x, edge_index)


def in_place(net, x, edges):
    x *= 2
    hidden = net.first(x, edges)
    before = hidden * 1
    hidden.sub_(0.1)
    hidden += before
    hidden[:, 0] = 0
    return net.second(functional.relu(hidden, inplace=True), edges)


def stores(net, x, edges):
    net.embedding = net.first(x, edges)
    output = net.second(net.embedding.tanh(), edges) + net.embedding.mean(0)[:3]
    net.embedding = net.embedding.detach()
    return output


def other_edges(net, x, edges):
    hidden = net.first(x / x.sum(1, keepdim=True).clamp(min=1), edges[:, ::2])
    return net.second(hidden, torch.stack([edges[0], edges[1].roll(1)]))


def two(kind, **options):
    return lambda: user_modules.TwoLayers(kind(30, 8, **options), kind(8, 3, **options), 0)


MODULES = {
    "gcn": two(pyg.GCNConv),
    "gcn-improved": two(pyg.GCNConv, improved=True, bias=False),
    "gcn-cached": two(pyg.GCNConv, cached=True),
    "gcn-reversed": two(pyg.GCNConv, flow="target_to_source"),
    "sage": two(pyg.SAGEConv, normalize=True),
    "sage-max": two(pyg.SAGEConv, aggr="max"),
    "gat": two(pyg.GATConv, heads=2, concat=False, residual=True),
    "gatv2": two(pyg.GATv2Conv),
    "graph-conv": two(pyg.GraphConv),
    "cheb": two(pyg.ChebConv, K=2),
    "tag": two(pyg.TAGConv),
    "sg": two(pyg.SGConv, K=2),
    "transformer": two(pyg.TransformerConv),
    "own-layer": two(user_modules.GatedConv),
    "gin": lambda: pyg.GIN(30, 8, 3, 3, jk="cat", train_eps=True),
    "batch-norm": lambda: user_modules.Normalized(30, 8, 3, 0),
    "appnp": lambda: Written(
        lambda net, x, edges: net.spread(net.mlp(x), edges),
        mlp=pyg.MLP([30, 8, 3], norm="layer_norm"),
        spread=pyg.APPNP(3, 0.1),
    ),
    "weight-per-node": lambda: Written(
        lambda net, x, edges: net.second(net.first(x, edges) + net.own, edges),
        own=nn.Parameter(torch.randn(120, 8)),
    ),
    "in-place": lambda: Written(in_place),
    "stores": lambda: Written(stores),
    "other-edges": lambda: Written(other_edges),
}


@pytest.fixture(scope="module")
def directed(small):
    edges = sparse.random_array((120, 120), density=0.02, rng=np.random.default_rng(0))
    return NodeDataset.from_arrays(
        "directed", edges, small.labels, features=small.graph.features, directed=True
    )


def derivatives(model, field, way):
    """Return the outputs in both modes, with their first and second derivatives."""
    model = copy.deepcopy(model).double()
    model.shortcuts, found = way, []
    weights = list(model.parameters())
    for is_training in (True, False):
        output = model.train(is_training)(field)
        options = {"create_graph": True, "materialize_grads": True}
        first = torch.autograd.grad(output.sin().sum(), weights, **options)
        second = torch.autograd.grad(sum(x.square().sum() for x in first), weights, **options)
        found += [output, *first, *second]
    return found


@pytest.mark.parametrize("name", MODULES)
@pytest.mark.parametrize("graph", ["small", "directed"])
def test_shortcuts_are_taken_and_change_nothing(name, graph, request):
    torch.manual_seed(0)
    view = defense_view(request.getfixturevalue(graph))
    model = WrappedModule(MODULES[name](), view)
    assert safe_shortcuts(model, view) is Shortcuts.ALL
    field = Field(view.graph, np.array([90, 3, 41]), dtype=torch.float64)
    expected = derivatives(model, field, Shortcuts.NONE)
    for way in (Shortcuts.ALL, Shortcuts.FEATURES):
        torch.testing.assert_close(derivatives(model, field, way), expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", ["gcn", "sage", "gat", "own-layer", "in-place"])
def test_training_with_shortcuts_follows_training_without(small, name):
    class Mine(ModuleDefense):
        name = "mine"

        def module(self, features, classes):
            return build()

    build, view = MODULES[name], defense_view(small)
    fast, plain = (
        Mine(epochs=6, use_shortcuts=use).fit(view, np.random.default_rng(0)).logits(np.arange(120))
        for use in (True, False)
    )
    np.testing.assert_allclose(fast, plain, atol=1e-4)


def test_a_shortcut_that_changes_the_result_is_dropped(small, caplog):
    module = Written(lambda net, x, edges: net.second(net.first(x, edges), edges))
    module.first.register_message_forward_hook(lambda layer, inputs, output: 2 * output)
    view = defense_view(small)
    assert safe_shortcuts(WrappedModule(module, view), view) is Shortcuts.FEATURES
    assert "runs with PyG's own message passing" in caplog.text


def test_dropout_of_sparse_features_keeps_their_mean(small):
    torch.manual_seed(0)
    module = Written(lambda net, x, edges: functional.dropout(x, 0.25) @ torch.ones(30, 3))
    model = WrappedModule(module, defense_view(small))
    model.shortcuts = Shortcuts.ALL
    draws = torch.stack([model(Field(small.graph, np.arange(120)))[:, 0] for _ in range(200)])
    squares = small.graph.features.power(2).sum()
    assert float(draws.mean(0).sum()) == pytest.approx(small.graph.features.sum(), rel=0.01)
    assert float(draws.var(0).sum()) == pytest.approx(squares / 3, rel=0.05)


def test_only_a_module_that_needs_dense_features_has_a_limit(small, rng, monkeypatch):
    class Mine(ModuleDefense):
        name = "mine"
        kind: str = "gcn"

        def module(self, features, classes):
            return MODULES[self.kind]()

    monkeypatch.setattr("labpoison_defenses.modules.checking.NODES", 20)
    monkeypatch.setattr(steps, "MAX_DENSE_ENTRIES", 20 * 30)
    view = defense_view(replace(small, graph=small.graph.subgraph(np.arange(120))))
    assert Mine(epochs=2).fit(view, rng).epochs == 2
    with pytest.raises(LabpoisonError, match="needs dense features"):
        Mine(kind="sage-max", epochs=2).fit(view, rng)
