"""Each architecture against its PyG counterpart."""

import numpy as np
import pyg_models
import pytest
import torch
from helpers import assert_same_function, conv_pairs, defense_view, pyg_inputs
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from torch_geometric.nn import GCNConv, LabelPropagation

from labpoison_core import Field, NodeDataset, resolve
from labpoison_core.nn import Pattern, PropagatedLinear
from labpoison_defenses.augment import CandidateEdges, EdgePredictor


def linear(ours, theirs):
    return [(ours.weight, theirs.weight, True), (ours.bias, theirs.bias, False)]


def both(pairs, ours, theirs):
    return pairs(ours.first, theirs.first) + pairs(ours.second, theirs.second)


def attention(ours, theirs):
    vectors = [(ours.source, theirs.att_src, False), (ours.target, theirs.att_dst, False)]
    return conv_pairs(ours, theirs) + vectors


PAIRS = {
    "mlp": lambda a, b: both(linear, a, b),
    "sgc": lambda a, b: linear(a.linear, b.conv.lin),
    "gat": lambda a, b: both(attention, a, b),
    "appnp": lambda a, b: both(linear, a.mlp, b),
    "jknet": lambda a, b: both(conv_pairs, a, b) + linear(a.head, b.head),
    "sage": lambda a, b: [
        *both(lambda ours, theirs: linear(ours, theirs.lin_l), a, b),
        (a.first_root, b.first.lin_r.weight, True),
        (a.second_root, b.second.lin_r.weight, True),
    ],
    "cpgcn": lambda a, b: [
        *both(conv_pairs, a, b),
        *linear(a.class_head, b.class_head),
        *linear(a.community_head, b.community_head),
    ],
}


@pytest.mark.parametrize("name", PAIRS)
@settings(max_examples=10)
@given(st.integers(0, 999), st.floats(0, 0.2))
def test_outputs_gradients_and_loss_equal_pyg(name, seed, density):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    features = sparse.random_array((30, 6), density=0.4, rng=rng)
    edges, labels = rng.random((30, 30)) < density, np.arange(30) % 3
    dataset = NodeDataset.from_arrays("random", edges, labels, features=features)
    defense, communities = resolve("defense", name).untuned(), rng.integers(3, size=30)
    ours = defense.build(defense_view(dataset, prepared={"communities": communities}))
    theirs = pyg_models.MODELS[name](6, 3, defense)
    theirs.communities = torch.tensor(communities)
    nodes = rng.permutation(30)[:5]
    assert_same_function(ours, theirs, PAIRS[name](ours, theirs), dataset.graph, nodes)

    field = Field(dataset.graph, nodes, dtype=torch.float64)
    targets = torch.tensor(np.eye(3)[labels[nodes]] * (np.arange(5) < 3)[:, None])
    expected = theirs.loss(*pyg_inputs(dataset.graph), nodes[:3], torch.tensor(labels[nodes[:3]]))
    torch.testing.assert_close(ours.loss(ours.encode(field), field, targets, 0), expected)


def test_label_propagation_equals_pyg(small, rng):
    view = defense_view(small)
    mask = torch.tensor(np.isin(np.arange(120), view.train_nodes))
    scores = LabelPropagation(10, 0.9)(torch.tensor(small.labels), pyg_inputs(small.graph)[1], mask)
    ours = resolve("defense", "label-propagation").fit(view, rng)
    np.testing.assert_array_equal(ours.predict(np.arange(120)), scores.argmax(1))


@pytest.mark.parametrize("is_compiled", [True, False], ids=["cpu", "other-devices"])
@pytest.mark.parametrize("heads", [1, 3])
def test_learnt_sparse_products_have_second_derivatives(rng, monkeypatch, heads, is_compiled):
    monkeypatch.setattr("labpoison_core.nn.pattern._is_compiled", lambda *_: is_compiled)
    matrix = sparse.random_array((5, 4), density=0.5, format="csr", rng=rng)
    pattern, factors = Pattern.of(matrix), torch.arange(1.0, heads + 1).double()
    left, right = (torch.tensor(rng.normal(size=(n, 6)), requires_grad=True) for n in (5, 4))

    def function(left, right):
        return pattern.times(pattern.dots(left, right)[:, None] * factors, right)

    dense = (left @ right.T * torch.tensor(matrix.toarray() != 0)) @ right
    torch.testing.assert_close(function(left, right), dense * factors.repeat_interleave(6 // heads))
    assert torch.autograd.gradcheck(function, (left, right))
    assert torch.autograd.gradgradcheck(function, (left, right))


@pytest.mark.parametrize(("width", "heads"), [(40, 1), (5, 3), (65, 1)])
def test_learnt_sparse_products_are_right_at_widths_that_fill_no_register(rng, width, heads):
    matrix = sparse.random_array((30, 20), density=0.3, format="csr", dtype=np.float32, rng=rng)
    left, right = (torch.tensor(rng.normal(size=(n, width * heads))).float() for n in (30, 20))
    pattern, dense = Pattern.of(matrix), torch.tensor(matrix.toarray())
    values = torch.tensor(matrix.data)[:, None].repeat(1, heads)
    torch.testing.assert_close(pattern.times(values, right), dense @ right)
    torch.testing.assert_close(pattern.times(values, left, transposed=True), dense.T @ left)
    torch.testing.assert_close(pattern.dots(left, right), (left @ right.T)[dense != 0])


def test_the_augmented_graph_equals_a_weighted_gcnconv(small, rng):
    sources, targets = rng.integers(120, size=(2, 400))
    embedding = torch.tensor(rng.normal(size=(120, 4)), requires_grad=True)
    x, edges = pyg_inputs(small.graph)
    real = set(map(tuple, edges.T.tolist()))
    added = torch.tensor(
        [e for e in set(zip(sources, targets, strict=True)) - real if e[0] != e[1]]
    ).T
    scores = (embedding[added[0]] * embedding[added[1]]).sum(1)
    weights = torch.cat([torch.ones(edges.shape[1]), scores * (scores >= 0.1)])
    ours, theirs = PropagatedLinear(30, 3).double(), GCNConv(30, 3).double()
    theirs.lin.weight.data = ours.weight.data.T
    candidates = CandidateEdges(small.graph, sources, targets, "cpu")
    got = ours(x, candidates.weigh(embedding, 0.1).normalized())
    expected = theirs(x, torch.cat([edges, added], 1), weights)
    torch.testing.assert_close(got, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(y.square().sum(), embedding) for y in (got, expected))
    )


def test_the_edge_predictors_loss_is_the_mean_over_drawn_non_edges(small, rng):
    embedding = rng.normal(size=(120, 4)) / 2
    scores, is_linked = embedding @ embedding.T, small.graph.propagation.toarray() > 0
    on_edges, losses = (scores[np.triu(is_linked, 1)] - 1) ** 2, []
    for _ in range(200):
        pairs = np.arange(120).repeat(5), rng.integers(120, size=600)
        losses.append(120 * np.r_[on_edges, scores[pairs][~is_linked[pairs]] ** 2].mean())
    whole = Field(small.graph, np.arange(120), dtype=torch.float64)
    found = EdgePredictor(small.graph, 10).reconstruction(torch.tensor(embedding), whole)
    assert float(found) == pytest.approx(np.mean(losses), rel=0.01)


def test_an_ablated_pass_equals_pyg_on_the_ablated_graph(small):
    defense = resolve("defense", "ablation-gcn:deletion=0.3").untuned()
    ours, theirs = (
        defense.build(defense_view(small)).double().eval(),
        pyg_models.GCN(30, 3, defense),
    )
    for mine, other, transposed in both(conv_pairs, ours, theirs):
        other.data = mine.data.normal_().T if transposed else mine.data.normal_()
    ours.token.data.normal_()
    field = Field(small.graph, np.array([7, 3, 50]), dtype=torch.float64)
    torch.manual_seed(0)
    got = ours.random_pass(ours.encode(field), field)

    torch.manual_seed(0)
    outer, every = field.wider.wider.nodes, field.whole.edges[0]
    x, _ = pyg_inputs(small.graph)
    ablated = x.clone()
    ablated[outer[(torch.rand(len(outer)) < 0.7).numpy()]] = ours.token.data
    edges = torch.stack([every.columns, every.rows])[:, torch.rand(len(every.rows)) >= 0.3]
    expected = theirs.eval()(ablated, edges) + theirs(x, edges[:, :0])
    torch.testing.assert_close(got, expected[field.nodes])
