from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest
from helpers import BRIEF, attack_view, defense_view, split_of, with_other_test_labels
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from labpoison_core import (
    GCN,
    Attack,
    BudgetError,
    Defense,
    Flips,
    PoisonError,
    Predictions,
    evaluate,
    flip_by_pairs,
    load_dataset,
    resolve,
    tuned,
)
from labpoison_core.contracts import draw_half
from labpoison_core.contracts.flips import check_flips
from labpoison_core.contracts.tuning import tune
from labpoison_core.node import draw_split
from labpoison_core.run import RunFolder
from labpoison_core.study import Budget, Sampling


@given(st.integers(0, 99), st.integers(1, 10**6))
def test_budgets_are_floored_exactly(percent, labeled):
    for spelling in (f"{percent}%", percent / 100, str(percent / 100)):
        assert Budget.share(spelling).flips(labeled) == percent * labeled // 100


@pytest.mark.parametrize("text", ["10", "1", 1.0, "-5%", "101%", "nan", "ten", "", "0,1", "1e999"])
def test_bad_budgets_are_refused(text):
    with pytest.raises(BudgetError):
        Budget.share(text)


def test_splits_label_40_a_class_and_test_the_rest():
    demo = load_dataset("demo")
    first, second = (draw_split(demo, Sampling(0, index)) for index in (0, 1))
    assert len(first.labeled) == 200
    assert sorted([*first.labeled, *first.test]) == list(range(800))
    assert set(first.labeled) != set(second.labeled)


def test_small_graphs_label_half_and_skip_unlabelled_nodes(small):
    split = split_of(replace(small, labels=np.where(np.arange(120) < 20, -1, small.labels)))
    assert len(split.labeled) == len(split.test) == 50
    assert min(*split.labeled, *split.test) == 20


@given(st.lists(st.integers(0, 6), min_size=2, max_size=60), st.integers(0, 99))
def test_folds_halve_every_class(labels, seed):
    labels = np.array(labels)
    half = draw_half(labels, np.random.default_rng(seed))
    assert len(set(half)) == len(labels) // 2
    inside, total = np.bincount(labels[half], minlength=7), np.bincount(labels, minlength=7)
    assert (abs(2 * inside - total) <= 1).all()


@pytest.mark.parametrize(
    ("nodes", "labels", "message"),
    [
        ([0, 1, 2], [1, 2, 0], "3 flips on a budget of 2"),
        ([3], [1], "not a training node"),
        ([-1], [1], "not a training node"),
        ([0, 0], [1, 2], "twice"),
        ([0], [3], "does not exist"),
        ([0], [-1], "does not exist"),
        ([1], [1], "already has"),
        ([0], [1.5], "integers"),
        ([0, 1], [2], "one new label"),
    ],
)
def test_illegal_poisons_are_refused(nodes, labels, message):
    rules = {"labels": np.array([0, 1, 2, 0]), "poisonable": np.arange(3), "num_classes": 3}
    with pytest.raises(PoisonError, match=message):
        check_flips(Flips(np.array(nodes), np.array(labels)), budget=2, **rules)


def test_pairs_pass_on_what_they_cannot_spend():
    view = attack_view(load_dataset("demo"))
    seen = []

    def choose(pair, count):
        seen.append((pair.classes, count))
        return np.arange(min(count, 4))

    assert len(set(flip_by_pairs(view, 11, choose).nodes)) == 11
    assert seen == [((0, 1), 11), ((2, 3), 7), ((3, 4), 3)]


class Fixed(Attack):
    name = "fixed"

    def propose(self, view, flips, rng):
        return Flips(view.train_nodes[:flips], (view.train_labels[:flips] + 1) % view.num_classes)


def test_the_defender_never_depends_on_test_labels(small):
    outcomes = []
    for dataset in (small, with_other_test_labels(small)):
        report = evaluate(dataset, attack=Fixed(), out=True, **BRIEF | {"splits": 1, "trials": 12})
        outcomes.append(RunFolder(report.folder).load(report.rows[0].jobs["fit"]))
    first, second = outcomes
    assert first.values["accuracy"] != second.values["accuracy"]
    assert first.values["chosen"] == second.values["chosen"]
    assert first.record == second.record
    np.testing.assert_array_equal(first.arrays["predictions"], second.arrays["predictions"])


@dataclass(frozen=True, kw_only=True)
class Spy(Defense):
    """Gets `right` validation labels right, and notes what it was handed."""

    name: ClassVar[str] = "spy"
    calls: ClassVar[list] = []
    right: int = tuned(0, among=(1, 5, 3))
    idle: int = tuned(0, among=(0, 1))

    def fit(self, view, rng):
        self.calls.append((self, replace(view), rng.random()))
        classes = np.full(view.graph.num_nodes, -1)
        classes[view.validation_nodes[: self.right]] = view.validation_labels[: self.right]
        view.validation_labels[:] = -1 if self.right == 1 else view.validation_labels
        return Predictions(classes)


def test_tuning_skips_repeats_prefers_the_earlier_tie_and_ignores_rewritten_labels(small):
    Spy.calls.clear()
    result = tune(Spy(), [defense_view(small)], 20, Sampling(0, 0).stream)
    assert len(result.trials) == 20
    assert len(Spy.calls) == len({str(trial.settings) for trial in result.trials}) == 6
    assert result.best is next(trial for trial in result.trials if trial.settings["right"] == 5)
    assert result.best.accuracy == 5 / 30


def test_a_given_setting_leaves_the_search():
    assert set(GCN(dropout=0.1).search_space) == {"learning_rate", "weight_decay"}
    assert resolve("defense", "gcn:dropout=0.1|0.2").search_space["dropout"] == (0.1, 0.2)


def test_the_defender_gets_poisoned_halves_and_the_same_seeds_as_when_clean(small):
    Spy.calls.clear()
    evaluate(small, attack=Fixed(), flips=30, defense=Spy(right=3, idle=0), splits=1, jobs=1)
    clean, poisoned = Spy.calls[:5], Spy.calls[5:]
    assert [draw for *_, draw in clean] == [draw for *_, draw in poisoned]
    assert len({tuple(view.train_nodes) for _, view, _ in poisoned}) == 5
    for _, view, _ in poisoned:
        assert sorted([*view.train_nodes, *view.validation_nodes]) == list(split_of(small).labeled)
        in_train = (view.train_labels != small.labels[view.train_nodes]).sum()
        in_validation = (view.validation_labels != small.labels[view.validation_nodes]).sum()
        assert in_train + in_validation == 30
        assert in_validation > 0


def test_a_defence_may_decline_folds_and_tuning(small):
    class Whole(Spy):
        validates = False

    Spy.calls.clear()
    evaluate(small, attack="none", defense=Whole(), splits=1, jobs=1)
    [(settings, view, _)] = Spy.calls
    assert (settings.right, len(view.train_nodes), len(view.validation_nodes)) == (0, 60, 0)


def test_the_interval_is_the_paired_t_interval(small):
    report = evaluate(small, attack="sgc-bin", **BRIEF | {"splits": 4})
    clean, poisoned = zip(*((row.clean_accuracy, row.accuracy) for row in report.rows), strict=True)
    expected = stats.ttest_rel(clean, poisoned).confidence_interval()
    assert report.summary[0].drop_interval == pytest.approx(tuple(expected))
    assert report.summary[0].accuracy_std == pytest.approx(np.std(poisoned, ddof=1))


def test_clean_cora_ml_accuracy_and_the_drop_under_sgc_bin(real_data):
    [row] = evaluate("cora-ml", attack="sgc-bin", splits=1, trials=2, folds=2, jobs=1).rows
    assert row.flips == 28
    assert 0.78 < row.clean_accuracy < 0.87
    assert row.accuracy < row.clean_accuracy - 0.05
