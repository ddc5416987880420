import copy
from dataclasses import replace

import numpy as np
import pyg_models
import pytest
import torch
from helpers import assert_same_function, conv_pairs, defense_view, pyg_inputs
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from labpoison_core import GCN, DivergedError, NodeDataset, resolve
from labpoison_core.methods import seeded
from labpoison_core.nn import Adam, Dropout, SparseMatrix, most_similar, train
from labpoison_core.nn.trainer import train_together


@given(st.integers(0, 999), st.integers(4, 25), st.floats(0, 0.4), st.sampled_from([0.2, 1.0]))
def test_gcn_equals_pyg_on_any_graph_and_any_nodes(seed, size, density, filled):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    dataset = NodeDataset.from_arrays(
        "random",
        rng.random((size, size)) < density,
        np.arange(size) % 3,
        features=sparse.random_array((size, 6), density=filled, rng=rng),
    )
    settings = GCN(hidden=5).untuned()
    ours, theirs = settings.build(defense_view(dataset)), pyg_models.GCN(6, 3, settings)
    pairs = conv_pairs(ours.first, theirs.first) + conv_pairs(ours.second, theirs.second)
    nodes = rng.permutation(size)[: rng.integers(1, size + 1)]
    assert_same_function(ours, theirs, pairs, dataset.graph, nodes)


def test_sparse_product_has_second_derivatives(rng):
    matrix = sparse.random_array((5, 4), density=0.4, format="csr", rng=rng)
    product = SparseMatrix(matrix, dtype=torch.float64)
    dense = torch.tensor(rng.normal(size=(4, 3)), requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: (product @ x) ** 3, dense)
    assert torch.autograd.gradgradcheck(lambda x: (product @ x) ** 3, dense)


@pytest.mark.parametrize("is_private", [True, False])
def test_adam_equals_torchs_with_and_without_its_private_kernel(monkeypatch, is_private):
    if not is_private:
        monkeypatch.setattr("labpoison_core.nn.adam._fused_adam", None)
    ours, theirs = ([torch.ones(3, requires_grad=True) for _ in range(2)] for _ in range(2))
    adam, expected = Adam(ours, 0.1, 0.01), torch.optim.Adam(theirs, 0.1, weight_decay=0.01)
    for used in (1, 2, 1, 2):
        adam.minimize(sum(x.sin().sum() for x in ours[:used]))
        expected.zero_grad()
        sum(x.sin().sum() for x in theirs[:used]).backward()
        expected.step()
    torch.testing.assert_close(ours, theirs)


def test_training_follows_a_plain_pyg_loop(small):
    """The same start gives the same best epoch, the same stop and the same logits."""
    settings, view = GCN(dropout=0.0, patience=12).untuned(), defense_view(small)
    with seeded(np.random.default_rng(0)):
        start = settings.build(view)
    model = pyg_models.GCN(30, 3, settings)
    for ours, theirs in ((start.first, model.first), (start.second, model.second)):
        theirs.lin.weight.data = ours.weight.data.T.clone()
    x, edges = pyg_inputs(small.graph)
    optimizer = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4)
    history, correct = [], []
    while not correct or len(correct) - 1 - np.argmax(correct) < 12:
        optimizer.zero_grad()
        model.loss(x.float(), edges, view.train_nodes, torch.tensor(view.train_labels)).backward()
        optimizer.step()
        history.append(model(x.float(), edges).detach().numpy())
        correct.append(
            (history[-1][view.validation_nodes].argmax(1) == view.validation_labels).sum()
        )

    trained = settings.fit(view, np.random.default_rng(0))
    assert trained.epochs == len(history)
    np.testing.assert_allclose(
        trained.logits(np.arange(120)), history[np.argmax(correct)], atol=1e-4
    )


@pytest.mark.parametrize("probability", [0.3, 0.7])
def test_dropout_keeps_the_mean_and_draws_afresh(probability):
    torch.manual_seed(0)
    dropout, ones = Dropout(probability), torch.ones(333, 301)
    first, second = dropout(ones), dropout(ones)
    assert float((first == 0).float().mean()) == pytest.approx(probability, abs=0.01)
    assert float(first.mean()) == pytest.approx(1, abs=0.02)
    assert float(((first == 0) & (second == 0)).float().mean()) == pytest.approx(
        probability**2, abs=0.01
    )
    assert dropout.eval()(ones) is ones


def test_a_model_that_is_never_finite_has_diverged(small, rng):
    graph = replace(small.graph, features=small.graph.features * np.float32("inf"))
    with pytest.raises(DivergedError):
        GCN().fit(replace(defense_view(small), graph=graph), rng)


def test_most_similar_agrees_with_dense_cosines(rng):
    features = rng.normal(size=(150, 8))
    unit = features / np.linalg.norm(features, axis=1, keepdims=True)
    cosines = unit @ unit.T
    np.fill_diagonal(cosines, -2)
    nodes, among = np.arange(150), np.arange(20, 150, 2)
    found = most_similar(sparse.csr_array(features), nodes, among, 3)
    np.testing.assert_array_equal(found, among[np.argsort(-cosines[:, among])[:, :3]])


@pytest.mark.parametrize("name", ["gcn", "mlp", "sgc", "appnp", "jknet", "sage"])
def test_a_stack_of_folds_trains_as_each_does_alone(small, name, monkeypatch):
    defense = resolve("defense", f"{name}:patience=5,epochs=30" + ",dropout=0" * (name != "sgc"))
    defense, whole = defense.untuned(), defense_view(small).pooled()
    assert vars(type(defense))["stacks"]
    folds = [whole.holding_out(np.arange(start, 60, 3)) for start in range(3)]
    starts = [defense.build(fold) for fold in folds]
    supply = iter([*copy.deepcopy(starts), *starts])
    monkeypatch.setattr(type(defense), "build", lambda self, view: next(supply))
    rng, nodes = np.random.default_rng(0), np.arange(120)
    for stacked, fold in zip(train_together(defense, folds, rng), folds, strict=True):
        alone = train(defense, fold, rng)
        assert stacked.epochs == alone.epochs
        np.testing.assert_allclose(stacked.logits(nodes), alone.logits(nodes), atol=1e-3)
