"""Contract tests for node classification methods, as base classes for pytest.

Subclass one under a name that starts with ``Test``, and set ``method`` to an instance. A test
that does not apply to the method is skipped.
"""

import pickle
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any, cast
from unittest import SkipTest

import cloudpickle
import numpy as np
from numpy.testing import assert_array_equal

from labpoison_core import (
    GCN,
    Attack,
    AttackerView,
    Defense,
    Evaluator,
    Filter,
    Flips,
    LabpoisonError,
    NodeDataset,
    Report,
    evaluate,
    load_dataset,
    poison,
)
from labpoison_core.arrays import Ints
from labpoison_core.node import draw_split
from labpoison_core.study import Sampling

_ONCE: dict[str, Any] = {"splits": 1, "trials": 1, "folds": 1, "jobs": 1}
_UNREPEATABLE = "Use only rng or the global generators, and keep no state between calls."


@cache
def _demo(nodes: int, seed: int = 0) -> NodeDataset:
    return cast(
        "NodeDataset", load_dataset(f"demo:nodes={nodes},classes=3,features=30,seed={seed}")
    )


def _featureless(labels: Ints, density: float) -> NodeDataset:
    edges = np.random.default_rng(0).random((len(labels),) * 2) < density
    return NodeDataset.from_arrays("featureless", edges, labels)


def _with_other_test_labels(dataset: NodeDataset) -> NodeDataset:
    labels, test = dataset.labels.copy(), draw_split(dataset, Sampling(0, 0)).test
    labels[test] = (labels[test] + 1) % dataset.num_classes
    return replace(dataset, labels=labels)


class _AlmostOneClass(Attack):
    """Leaves one class empty and one with a single label."""

    name = "almost-one-class"

    def propose(self, view: AttackerView, flips: int, rng: np.random.Generator) -> Flips:
        labels = np.zeros_like(view.train_labels)
        labels[0] = 1
        changed = view.flips_to(labels)
        return Flips(changed.nodes[:flips], changed.labels[:flips])


def _with_renamed_classes(dataset: NodeDataset) -> NodeDataset:
    return replace(dataset, labels=(dataset.labels + 1) % dataset.num_classes)


def _with_each_option(method: Any) -> list[Any]:
    """Return copies with fixed settings, so that every option of the search space is used once."""
    count = max(map(len, method.search_space.values()), default=1)
    return [
        method.with_choices(lambda path, choice, i=i: choice.among[i % len(choice.among)])
        for i in range(count)
    ]


class _Contract:
    """Shared tests. The core fails a job that changes the graph, so every test checks that too."""

    method: Any
    options: Mapping[str, Any] = {}

    def test_it_can_be_listed_and_sent_to_a_worker(self) -> None:
        assert self.method.summary(), "Give the method's class a docstring."
        assert pickle.loads(cloudpickle.dumps(self.method)) == self.method

    def _skip_other_tasks(self) -> None:
        if self.method.task != "node":
            raise SkipTest(f"The suite has no data for {self.method.task} classification.")

    def _evaluate(self, dataset: NodeDataset, **study: Any) -> Report:
        self._skip_other_tasks()
        report = evaluate(dataset, **_ONCE | study | dict(self.options))
        assert not report.failures, "\n".join(report.causes)
        return report


class AttackContract(_Contract):
    """The tests that every attack on node classification must pass.

    They check that the attack can be pickled, is repeatable, does not change the graph, uses only
    what its threat model allows, and handles graphs with no features or with isolated nodes. The
    core also checks that each poison is within the budget and uses valid nodes and classes.

    Attributes
    ----------
    method : Attack
        The instance to test.
    options : mapping
        Extra keyword arguments for `poison`, for example to make slow tests smaller.

    Examples
    --------
    >>> from labpoison_core import resolve
    >>> class TestMyAttack(AttackContract):
    ...     method = resolve("attack", "random")
    """

    method: Attack

    def _labels(self, dataset: NodeDataset, budget: str = "10%", **options: Any) -> Ints:
        self._skip_other_tasks()
        options.setdefault("knowledge", self.method.knowledge[0])
        if options["knowledge"] not in self.method.knowledge:
            raise SkipTest(f"The attack does not support the threat model {options['knowledge']}.")
        if options["knowledge"] == "no-graph" and not dataset.graph.has_features:
            raise SkipTest("The threat model no-graph needs node features.")
        options |= self.options if "flips" in self.options else {"budget": budget, **self.options}
        try:
            made: Any = poison(dataset, attack=self.method, **options)
        except LabpoisonError as error:
            raise AssertionError(error) from error
        assert made.flips, "The attack flipped no label."
        return made.poisoned_labels

    def _assert_same_poison(self, pair: tuple[NodeDataset, NodeDataset], knowledge: str) -> None:
        """Compare the two poisons. Each follows a run with full knowledge, to catch kept state."""
        poisons = []
        for dataset in pair:
            if knowledge in self.method.knowledge and "full" in self.method.knowledge:
                self._labels(dataset, knowledge="full")
            poisons.append(self._labels(dataset, knowledge=knowledge))
        assert_array_equal(
            poisons[0], poisons[1], f"The attack uses data that the threat model {knowledge} hides."
        )

    def test_it_repeats_itself_and_leaves_the_graph_alone(self) -> None:
        first, *again = (self._labels(_demo(120)) for _ in range(3))
        for labels in again:
            assert_array_equal(first, labels, _UNREPEATABLE)

    def test_under_predicted_the_true_test_labels_do_not_matter(self) -> None:
        self._assert_same_poison((_demo(120), _with_other_test_labels(_demo(120))), "predicted")

    def test_under_no_graph_the_edges_do_not_matter(self) -> None:
        graph = replace(_demo(120).graph, adjacency=_demo(120, 1).graph.adjacency)
        self._assert_same_poison((_demo(120), replace(_demo(120), graph=graph)), "no-graph")

    def test_no_features_isolated_nodes_and_a_class_of_one_give_a_legal_poison(self) -> None:
        dataset = _featureless(np.r_[2, np.arange(39) % 2], 0.02)
        for budget in ("10%", "100%"):
            assert set(self._labels(dataset, budget)) <= {0, 1, 2}


class DefenseContract(_Contract):
    """The tests that every defence for node classification must pass.

    They check that the defence can be pickled, learns from its labels, is repeatable with every
    option of its search space, does not change the graph or use test labels, and handles empty
    classes, isolated nodes and graphs with no features.

    Attributes
    ----------
    method : Defense
        The instance to test. A filter without `fit` is tested in front of a GCN.
    options : mapping
        Extra keyword arguments for `evaluate`, for example to make slow tests smaller.

    Examples
    --------
    >>> from labpoison_core import resolve
    >>> class TestMyDefense(DefenseContract):
    ...     method = resolve("defense", "gcn:epochs=50")
    """

    method: Defense

    @property
    def _defense(self) -> Defense:
        if isinstance(self.method, Filter) and type(self.method).fit is Filter.fit:
            return self.method.then(GCN(epochs=50))
        return self.method

    def _outcome(self, dataset: NodeDataset, defense: Defense, **study: Any) -> list[Any]:
        """Return the predictions, and the settings and validation accuracy of every trial."""
        report = self._evaluate(dataset, attack="none", defense=defense, **study)
        fit = report.results[report.rows[0].jobs["fit"]]
        return [fit.arrays["predictions"].tolist(), fit.record["trials"]]

    def test_it_learns_from_the_labels_that_it_is_given(self) -> None:
        for dataset in (_demo(300), _with_renamed_classes(_demo(300))):
            [row] = self._evaluate(
                dataset, attack="none", defense=self._defense, pitfalls="p5"
            ).rows
            baseline = np.bincount(dataset.labels).max() / dataset.size
            assert (row.accuracy or 0) > baseline + 0.1, (
                "The defence is barely better than predicting the largest class. "
                "Check that it keeps no state between fits."
            )

    def test_it_repeats_itself_and_leaves_the_graph_alone_with_every_option(self) -> None:
        noise = replace(_demo(120), labels=np.arange(120) % 3)  # Makes fits sensitive to seeds.
        for defense in _with_each_option(self._defense):
            assert self._outcome(noise, defense) == self._outcome(noise, defense), _UNREPEATABLE

    def test_neither_tuning_nor_predictions_depend_on_the_test_labels(self) -> None:
        pair = _demo(120), _with_other_test_labels(_demo(120))
        first, second = (self._outcome(data, self._defense, trials=3, folds=2) for data in pair)
        assert first == second, f"It uses the test labels, or is not repeatable. {_UNREPEATABLE}"

    def test_emptied_classes_isolated_nodes_and_no_features_give_a_result(self) -> None:
        study = {
            "attack": _AlmostOneClass(),
            "budget": "100%",
            "defense": self._defense,
            "folds": 2,
        }
        for density in (0, 0.02):
            [row] = self._evaluate(_featureless(np.arange(40) % 3, density), **study).rows
            assert not row.details["failed_trials"], "A trial diverged."


class EvaluatorContract(_Contract):
    """The tests that every evaluator for node classification must pass.

    They check that the evaluator can be pickled, is repeatable, and pairs each poisoned accuracy
    with the clean accuracy of the same split.

    Attributes
    ----------
    method : Evaluator
        The instance to test.
    options : mapping
        Extra keyword arguments for `evaluate`, for example to make slow tests smaller.

    Examples
    --------
    >>> from labpoison_core import resolve
    >>> class TestMyEvaluator(EvaluatorContract):
    ...     method = resolve("evaluator", "faithful")
    """

    method: Evaluator[Any]

    def _rows(self, **study: Any) -> list[Any]:
        study |= {
            "evaluator": self.method,
            "attack": ["none", _AlmostOneClass()],
            "flips": 5,
            "splits": 2,
        }
        return self._evaluate(_demo(120), **study).rows

    def test_each_drop_is_paired_with_the_clean_row_of_its_split(self) -> None:
        rows = self._rows()
        clean = {row.split: row.accuracy for row in rows if row.attack == "none"}
        assert len(rows) == 2 * len(clean) == 4
        for row in rows:
            assert 0 <= row.accuracy <= 1
            assert row.flips <= row.flips_allowed
            assert row.clean_accuracy == clean[row.split]

    def test_it_repeats_itself(self) -> None:
        first, second = ([(row.accuracy, row.jobs) for row in self._rows()] for _ in range(2))
        assert first == second, "Two runs differ. Take all random numbers from the seeded Sampling."
