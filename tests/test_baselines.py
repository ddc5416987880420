from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
from helpers import ONCE, attack_view, split_of
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from labpoison_baselines.exhaustive import Exhaustive
from labpoison_baselines.noise import PairNoise, UniformNoise
from labpoison_baselines.propagators import propagator
from labpoison_baselines.published import LP, LafAK, MaximumGradient
from labpoison_baselines.relaxed import BinaryProblem, lafak_kernel
from labpoison_core import (
    Attack,
    Defense,
    Flips,
    LabpoisonError,
    Predictions,
    evaluate,
    load_dataset,
    poison,
)
from labpoison_core.node import Pair


def dense_propagator(kind, view, gamma=0.5):
    graph, labeled, test = view.graph, view.train_nodes, view.test_nodes
    s, x = graph.propagation.toarray(), graph.features.toarray()
    if kind == "similarity":
        x /= np.linalg.norm(x, axis=1, keepdims=True)
        w = np.exp(-gamma * cdist(x, x, "sqeuclidean"))
        return np.linalg.solve((np.diag(w.sum(1)) - w)[test][:, test], w[test][:, labeled])
    powers = [np.linalg.matrix_power(s, k) for k in range(11)]
    pagerank = 0.7**10 * powers[10] + sum(0.3 * 0.7**k * powers[k] for k in range(10))
    return (powers[10] if kind == "power" else pagerank)[test][:, labeled]


@pytest.mark.parametrize("kind", ["similarity", "power", "pagerank"])
def test_propagators_equal_their_dense_formulas(small, kind):
    view = attack_view(small, 25)
    operator = propagator(kind, small.graph, view.train_nodes, view.test_nodes, 0.5)
    expected = dense_propagator(kind, view)
    np.testing.assert_allclose(operator @ np.eye(25), expected, atol=2e-5)
    np.testing.assert_allclose(operator.T @ np.eye(95), expected.T, atol=2e-5)


def test_mg_follows_its_dense_definition(small, rng):
    view = attack_view(small)
    p, clean = dense_propagator("pagerank", view), np.eye(3)[view.train_labels]
    reference, h = dense_propagator("power", view) @ clean, clean
    for _ in range(2):
        rows = np.argsort((p.T @ (p @ h - reference) * h).sum(1))[:9]
        h = clean.copy()
        h[rows] = np.eye(3)[np.where(view.train_labels[rows] == 2, 1, 2)]
    flips = MaximumGradient(propagator="pagerank").propose(view, 9, rng)
    np.testing.assert_array_equal(flips.applied_to(small.labels)[view.train_nodes], h.argmax(1))
    with pytest.raises(LabpoisonError, match="no gradient"):
        poison(small, attack="mg:propagator=power")


def test_lafak_beats_random_swaps_on_its_surrogate(small, rng):
    view = attack_view(small)
    rows = np.flatnonzero(view.train_labels < 2)
    problem = BinaryProblem.of(
        view, Pair((0, 1), rows, 1 - view.train_labels[rows], view.train_labels)
    )
    part = small.graph.subgraph(np.r_[problem.labeled, problem.test])
    x = part.features.toarray() / part.features.sum(axis=1)[:, None]
    z_l, z_u = np.split(part.propagation @ (part.propagation @ x), [len(rows)])
    kernel = z_u @ np.linalg.solve(z_l.T @ z_l + 0.005 * np.eye(30), z_l.T)
    np.testing.assert_allclose(
        reduce(np.matmul, lafak_kernel(small.graph, problem, 0.005)), kernel, atol=1e-5
    )

    def accuracy(nodes):
        signs = np.where(np.isin(problem.labeled, nodes), -1, 1) * problem.signs.numpy()[:, 0]
        return (np.sign(kernel @ signs) == problem.test_signs.numpy()[:, 0]).mean()

    by_chance = [accuracy(rng.choice(problem.labeled, 10, replace=False)) for _ in range(100)]
    assert accuracy(LafAK().propose(view, 10, rng).nodes) < np.quantile(by_chance, 0.05)


@pytest.mark.parametrize("attack", [LP(steps=100), LafAK()], ids=["lp", "lfk"])
def test_pairwise_attacks_do_not_depend_on_how_classes_are_numbered(small, attack):
    renamed = replace(small, labels=np.array([2, 0, 1])[small.labels])
    first, second = (poison(dataset, attack=attack) for dataset in (small, renamed))
    np.testing.assert_array_equal(
        np.array([2, 0, 1])[first.poisoned_labels], second.poisoned_labels
    )


def test_noise_takes_the_same_share_of_every_class(rng):
    demo = load_dataset("demo")
    view = attack_view(demo)
    for attack, shifts in ((UniformNoise(), {1, 2, 3, 4}), (PairNoise(), {1})):
        flips = attack.propose(view, 60, rng)
        assert set((flips.labels - demo.labels[flips.nodes]) % 5) == shifts
        taken = np.bincount(demo.labels[flips.nodes])
        np.testing.assert_allclose(taken, 0.3 * np.bincount(view.train_labels), atol=1)


def test_exhaustive_finds_the_one_combination_that_hurts(small, rng):
    view = attack_view(small, 8)
    secret = view.train_labels.copy()
    secret[[2, 5]] = (secret[[2, 5]] + [1, 2]) % 3

    class Lock(Defense):
        validates = False

        def fit(self, view, rng):
            return Predictions(small.labels + np.array_equal(view.train_labels, secret))

    flips = Exhaustive().propose(replace(view, victim=Lock()), 2, rng)
    np.testing.assert_array_equal(flips.applied_to(small.labels)[view.train_nodes], secret)


def test_the_search_minimum_is_the_lowest_score_of_any_flip_on_the_defenders_own_fit(small):
    class Nth(Attack):
        name = "nth"
        number: int = 0

        def propose(self, view, flips, rng):
            row, shift = divmod(self.number, 2)
            return Flips(view.train_nodes[[row]], (view.train_labels[[row]] + shift + 1) % 3)

    study = {"defense": "gcn:epochs=20", "flips": 1, "labeled": 16, "pitfalls": ["p5", "p6"]} | ONCE
    each = evaluate(small, attack=[Nth(number=n) for n in range(16)], **study).rows
    [row] = evaluate(small, attack="exhaustive", evaluator="search-minimum", **study).rows
    assert row.accuracy == min(x.accuracy for x in each) < max(x.accuracy for x in each)
    with pytest.raises(LabpoisonError, match="only for the attack 'exhaustive'"):
        evaluate(small, attack="random", evaluator="search-minimum", **study)


def test_exhaustive_refuses_with_the_count(small):
    with pytest.raises(LabpoisonError, match=f"{60 * 2 + 1770 * 4:,} poisons"):
        poison(small, attack="exhaustive", flips=2)


def test_cora_ml_tiny(real_data):
    tiny = load_dataset("cora-ml-tiny")
    assert list(np.bincount(tiny.labels)) == [31, 31, 31]
    assert connected_components(tiny.graph.adjacency)[0] == 1
    assert (len(split_of(tiny).labeled), len(split_of(tiny).test)) == (38, 55)
