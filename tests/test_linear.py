import itertools
import sys
from dataclasses import replace

import highspy
import numpy as np
import pytest
import torch
from helpers import BRIEF, attack_view
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression

from labpoison_core import LabpoisonError, NodeDataset, evaluate, load_dataset, poison, resolve
from labpoison_linear import SGC
from labpoison_linear.greedy import greedy_labelings
from labpoison_linear.kernels import KERNELS, sgc_kernel
from labpoison_linear.ntk import ntk_columns
from labpoison_linear.programs import (
    FlipConstraints,
    accuracy_program,
    score_program,
    solve_by_sorting,
)
from labpoison_linear.ridge import Ridge
from labpoison_linear.solvers import check_mosek, mosek_task, solve_highs, solve_mosek
from labpoison_linear.targets import allowed_targets


def random_problem(seed, fixed):
    rng = np.random.default_rng(seed)
    size, classes = rng.integers(2, 6), rng.integers(2, 4)
    labels, truth = rng.integers(classes, size=size), rng.integers(classes, size=7)
    allowed = labels[:, None] != np.arange(classes)
    if fixed:
        allowed &= rng.integers(classes, size=(size, 1)) == np.arange(classes)
    return (
        rng.normal(size=(7, size)),
        truth,
        FlipConstraints(labels, allowed, int(rng.integers(1, size + 1))),
    )


def every_labelling(constraints):
    options = [
        [own, *np.flatnonzero(row)]
        for own, row in zip(constraints.labels, constraints.allowed, strict=True)
    ]
    return [
        x
        for x in itertools.product(*options)
        if (x != constraints.labels).sum() <= constraints.count
    ]


def scores_of(weights, labels, constraints):
    return weights @ np.eye(constraints.allowed.shape[1])[list(labels)]


@given(st.integers(0, 9999), st.booleans())
def test_the_lp_is_integral_and_sort_highs_and_enumeration_agree(seed, fixed):
    weights, truth, constraints = random_problem(seed, fixed)
    contributions = weights.T @ np.eye(constraints.allowed.shape[1])[truth]
    objective = {
        x: scores_of(weights, x, constraints)[range(7), truth].sum()
        for x in every_labelling(constraints)
    }
    relaxed = solve_highs(score_program(contributions, constraints), 10)
    np.testing.assert_allclose(relaxed.point, relaxed.point.round(), atol=1e-9)
    for labels in (solve_by_sorting(contributions, constraints), constraints.decode(relaxed.point)):
        assert objective[tuple(labels)] == pytest.approx(min(objective.values()))


@given(st.integers(0, 9999), st.booleans())
def test_the_milp_finds_the_lowest_accuracy_of_enumeration(seed, fixed):
    weights, truth, constraints = random_problem(seed, fixed)
    correct = {}
    for labels in every_labelling(constraints):
        scores = scores_of(weights, labels, constraints)
        correct[labels] = (scores[range(7), truth] == scores.max(1)).sum()
    solution = solve_highs(accuracy_program(weights, truth, constraints), 10)
    assert correct[tuple(constraints.decode(solution.point))] == min(correct.values())
    assert solution.bound == pytest.approx(min(correct.values()), abs=1e-4)


@given(st.integers(0, 9999), st.booleans())
def test_greedy_labellings_are_feasible_starts_of_the_milp(seed, fixed):
    weights, truth, constraints = random_problem(seed, fixed)
    feasible = set(every_labelling(constraints))
    for labels in greedy_labelings(weights, truth, constraints):
        assert tuple(labels) in feasible
    program = accuracy_program(weights, truth, constraints, start=labels)
    rows = program.matrix @ program.start
    assert ((program.low - 1e-9 <= rows) & (rows <= program.high + 1e-9)).all()
    scores = scores_of(weights, labels, constraints)
    correct = (scores[range(7), truth] == scores.max(1)).sum()
    assert program.offset + program.costs @ program.start == correct


@given(st.integers(0, 9999))
def test_the_greedy_search_is_the_same_however_small_the_scores_are(seed):
    weights, truth, constraints = random_problem(seed, False)
    small, tiny = (list(greedy_labelings(weights / 2**x, truth, constraints)) for x in (8, 20))
    np.testing.assert_array_equal(small, tiny)


def test_the_greedy_search_beats_the_closed_form_and_the_milp_keeps_its_lead(rng):
    view = attack_view(load_dataset("demo"))
    ridge, one_hot = SGC()._surrogate(view.for_training()), np.eye(view.num_classes)

    def accuracy(attack):
        flips = resolve("attack", attack).propose(view, 10, rng)
        labels = view.train_labels.copy()
        labels[np.searchsorted(view.train_nodes, flips.nodes)] = flips.labels
        return (ridge.scores(one_hot[labels]).argmax(1)[view.test_nodes] == view.test_labels).mean()

    assert accuracy("sgc:objective=accuracy,time_limit=0.1") <= accuracy("sgc-greedy")
    assert accuracy("sgc-greedy") < accuracy("sgc") - 0.01


def both_programs(seed):
    weights, truth, constraints = random_problem(seed, fixed=False)
    contributions = weights.T @ np.eye(constraints.allowed.shape[1])[truth]
    return score_program(contributions, constraints), accuracy_program(weights, truth, constraints)


@pytest.mark.parametrize("seed", range(5))
def test_highs_solves_what_mosek_wrote_to_the_same_optimum(seed):
    for program in both_programs(seed):
        mosek_task(program).writedata("problem.mps")
        reader = highspy.Highs()
        reader.setOptionValue("output_flag", False)
        reader.readModel("problem.mps")
        reader.run()
        assert reader.getObjectiveValue() == pytest.approx(solve_highs(program, 10).bound, abs=1e-4)


def mosek_error():
    try:
        return check_mosek()
    except LabpoisonError as error:
        return str(error)


def test_mosek_solves_to_the_same_optimum():
    if message := mosek_error():
        pytest.skip(message)
    for program in both_programs(0):
        expected = solve_highs(program, 10).bound
        assert solve_mosek(program, 10).bound == pytest.approx(expected, abs=1e-4)


def test_a_missing_mosek_licence_or_package_is_one_line(cli, monkeypatch):
    if mosek_error():
        assert "no valid licence" in cli("eval --attack sgc:solver=mosek").stderr.splitlines()[-1]
    monkeypatch.setitem(sys.modules, "mosek", None)
    assert "pip install mosek" in cli("eval --attack sgc:solver=mosek").stderr.splitlines()[-1]


@pytest.mark.parametrize("name", ["sgc", "ntk-fix", "sgc-bin"])
def test_the_solver_does_not_change_the_poison(small, name):
    by_sort, by_lp = (poison(small, attack=f"{name}:solver={s}") for s in ("sort", "highs"))
    np.testing.assert_array_equal(by_sort.poisoned_labels, by_lp.poisoned_labels)


def test_the_gap_is_zero_when_solved_and_reported_when_time_runs_out(small):
    attacks = [f"sgc:objective=accuracy,time_limit={limit}" for limit in (60, 1e-9)]
    report = evaluate(small, attack=attacks, flips=1, labeled=20, **BRIEF | {"splits": 1})
    solved, cut = (row.details for row in report.rows)
    assert solved["gap"] == 0 < cut["gap"]
    assert cut["surrogate_accuracy"] - cut["gap"] <= solved["surrogate_accuracy"]
    assert solved["surrogate_accuracy"] <= cut["surrogate_accuracy"]


@pytest.mark.parametrize("labeled", [12, 60], ids=["label space", "feature space"])
def test_the_sgc_surrogate_is_ridge_regression_on_diffused_features(small, labeled):
    view = attack_view(small, labeled)
    z = (small.graph.propagation @ small.graph.propagation @ small.graph.features).toarray()
    z_l, one_hot = z[view.train_nodes], np.eye(3)[view.train_labels]
    q = KernelRidge(alpha=0.3).fit(z_l, np.eye(labeled)).predict(z[view.test_nodes])
    ridge = Ridge(sgc_kernel(small.graph, view.train_nodes), 0.3)
    np.testing.assert_allclose(ridge.weights(view.test_nodes), q, atol=1e-9)
    contributions = ridge.label_contributions(view.test_nodes, view.test_labels, 3)
    np.testing.assert_allclose(contributions, q.T @ np.eye(3)[view.test_labels], atol=1e-9)
    without_first = KernelRidge(alpha=0.3).fit(z_l[1:], one_hot[1:]).predict(z_l[:1])
    np.testing.assert_allclose(ridge.leave_one_out_scores(one_hot)[:1], without_first, atol=1e-9)


def test_the_ntk_is_the_gradient_gram_matrix_of_a_wide_network(rng):
    features, edges = rng.normal(size=(9, 4)), rng.random((9, 9)) < 0.2
    features[8], edges[8], edges[:, 8] = 0, False, False
    graph = NodeDataset.from_arrays("toy", edges, np.arange(9) % 2, features=features).graph
    s, x = torch.tensor(graph.propagation.toarray()), torch.tensor(features)
    width = 100_000
    weights = [torch.tensor(rng.normal(size=n), requires_grad=True) for n in ((4, width), width)]
    outputs = s @ (s @ x @ weights[0]).relu() @ weights[1] * (2 / width) ** 0.5
    gradients = (torch.autograd.grad(output, weights, retain_graph=True) for output in outputs)
    jacobian = torch.stack([torch.cat([g.flatten() for g in both]) for both in gradients])
    labeled = np.array([1, 4, 8])
    gram = (jacobian @ jacobian[labeled].T).numpy()
    assert np.linalg.norm(ntk_columns(graph, labeled) - gram) < 0.02 * np.linalg.norm(gram)


def test_ntk_blocks_equal_the_dense_formula(small):
    s, labeled = small.graph.propagation.toarray(), np.arange(0, 120, 2)
    sigma = s @ small.graph.features @ (s @ small.graph.features).T
    q = np.sqrt(np.outer(sigma.diagonal(), sigma.diagonal()))
    angle = np.arccos(np.clip(sigma / q, -1, 1))
    relu = q * (np.sin(angle) + (np.pi - angle) * np.cos(angle)) / np.pi
    dense = s @ (sigma * (np.pi - angle) / np.pi + relu) @ s.T
    np.testing.assert_allclose(ntk_columns(small.graph, labeled), dense[:, labeled], rtol=1e-6)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_ridge_strength_is_chosen_without_test_labels(small, kernel, rng):
    attack, view = resolve("attack", kernel), attack_view(small)
    other = replace(view, test_labels=rng.permutation(view.test_labels))
    assert attack.propose(view, 3, rng).details == attack.propose(other, 3, rng).details


def test_fixed_targets(rng):
    demo = load_dataset("demo")
    view = attack_view(demo)
    kernel, labels = sgc_kernel(demo.graph, view.train_nodes), view.train_labels
    masks = {r: allowed_targets(r, view, kernel, rng) for r in ("margin", "random", "binary+")}
    z = (demo.graph.propagation @ demo.graph.propagation @ demo.graph.features)[view.train_nodes]
    likelihood = LogisticRegression().fit(z, labels).predict_proba(z) - np.eye(5)[labels]
    assert (masks["margin"].argmax(1) == likelihood.argmax(1)).mean() > 0.98
    assert (masks["random"].sum(1) == 1).all()
    rows, targets = masks["binary+"].nonzero()
    assert set(zip(labels[rows], targets, strict=True)) == {(0, 1), (1, 0), (2, 3), (3, 2)}


def test_a_rank_keeps_the_main_directions_and_full_rank_all(small):
    labeled = np.arange(0, 120, 2)
    exact = sgc_kernel(small.graph, labeled)
    full, cut = (sgc_kernel(small.graph, labeled, rank) for rank in (30, 10))
    np.testing.assert_allclose(full.columns @ np.eye(60), exact.columns @ np.eye(60), rtol=1e-4)
    assert len(cut.values) == 10
    np.testing.assert_allclose(cut.values[-3:], exact.values[-3:], rtol=0.02)


def test_preset_targets_do_not_use_the_argument_that_scikit_learn_is_removing(small, monkeypatch):
    expected, model = poison(small, attack="sgc-fix"), linear_model.LogisticRegression
    monkeypatch.setattr(
        linear_model, "LogisticRegression", lambda max_iter: model(max_iter=max_iter)
    )
    np.testing.assert_array_equal(
        poison(small, attack="sgc-fix").poisoned_labels, expected.poisoned_labels
    )
