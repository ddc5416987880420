"""What every method of node classification must do, as classes for pytest to collect.

Subclass one under a name that starts with ``Test``, and set ``method`` to an instance.
"""

import copy
import pickle
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any, cast

import cloudpickle
import numpy as np
from numpy.testing import assert_array_equal

from labpoison_core import (
    Attack,
    AttackerView,
    Defense,
    Evaluator,
    Flips,
    Ints,
    NodeDataset,
    Report,
    Sampling,
    draw_split,
    evaluate,
    load_dataset,
    poison,
)

_ONCE: dict[str, Any] = {"splits": 1, "trials": 1, "folds": 1, "jobs": 1}


@cache
def _demo(nodes: int, seed: int = 0) -> NodeDataset:
    return cast(
        "NodeDataset", load_dataset(f"demo:nodes={nodes},classes=3,features=30,seed={seed}")
    )


def _bare(labels: Ints, density: float) -> NodeDataset:
    edges = np.random.default_rng(0).random((len(labels),) * 2) < density
    return NodeDataset.from_arrays("bare", edges, labels)


def _with_other_test_labels(dataset: NodeDataset) -> NodeDataset:
    labels, test = dataset.labels.copy(), draw_split(dataset, Sampling(0, 0)).test
    labels[test] = (labels[test] + 1) % dataset.num_classes
    return replace(dataset, labels=labels)


class _Herd(Attack):
    """Leaves one class empty and one with a single label."""

    name = "herd"

    def propose(self, view: AttackerView, flips: int, rng: np.random.Generator) -> Flips:
        labels = np.zeros_like(view.train_labels)
        labels[0] = 1
        changed = view.flips_to(labels)
        return Flips(changed.nodes[:flips], changed.labels[:flips])


class _Contract:
    """`options` are passed to `evaluate` or `poison`, say to keep a slow method's job small."""

    method: Any
    options: Mapping[str, Any] = {}

    def test_it_can_be_listed_and_sent_to_a_worker(self) -> None:
        assert self.method.summary(), "Give it a docstring."
        assert pickle.loads(cloudpickle.dumps(self.method)) == self.method

    def _evaluate(self, dataset: NodeDataset, **study: Any) -> Report:
        report = evaluate(dataset, **_ONCE | study | dict(self.options))
        report.raise_failures()
        return report


class AttackContract(_Contract):
    """The core checks each poison too: within the budget, on labelled nodes, to real classes."""

    method: Attack

    def _labels(self, dataset: NodeDataset, budget: str = "10%", **options: Any) -> Ints:
        options |= self.options if "flips" in self.options else {"budget": budget, **self.options}
        made: Any = poison(dataset, attack=self.method, **options)
        assert made.flips, "It flipped nothing."
        return made.poisoned_labels

    def test_it_repeats_itself_and_leaves_the_graph_alone(self) -> None:
        dataset = replace(_demo(120), graph=copy.deepcopy(_demo(120).graph))
        assert_array_equal(self._labels(dataset), self._labels(dataset), "Draw only from rng.")
        assert replace(dataset).fingerprint == _demo(120).fingerprint, "It changed view.graph."

    def test_under_predicted_the_true_test_labels_do_not_matter(self) -> None:
        if "predicted" in self.method.knowledge:
            pair = _demo(120), _with_other_test_labels(_demo(120))
            first, second = (self._labels(data, knowledge="predicted") for data in pair)
            assert_array_equal(first, second)

    def test_under_no_graph_the_edges_do_not_matter(self) -> None:
        if "no-graph" in self.method.knowledge:
            graph = replace(_demo(120).graph, adjacency=_demo(120, 1).graph.adjacency)
            pair = _demo(120), replace(_demo(120), graph=graph)
            first, second = (self._labels(data, knowledge="no-graph") for data in pair)
            assert_array_equal(first, second)

    def test_no_features_isolated_nodes_and_a_class_of_one_give_a_legal_poison(self) -> None:
        awkward = _bare(np.r_[2, np.arange(39) % 2], 0.02)
        for budget in ("10%", "100%"):
            assert set(self._labels(awkward, budget)) <= {0, 1, 2}


class DefenseContract(_Contract):
    method: Defense

    def test_it_learns_repeats_itself_and_is_not_moved_by_the_test_labels(self) -> None:
        dataset, study = _demo(300), {"attack": "none", "defense": self.method, "pitfalls": "p5"}
        pair = dataset, _with_other_test_labels(dataset)
        first, second = (self._evaluate(data, **study) for data in pair)
        ours, theirs = (r.arrays(r.rows[0], "fit")["predictions"] for r in (first, second))
        assert_array_equal(ours, theirs, "Draw only from rng.")
        guessing = np.bincount(dataset.labels).max() / dataset.size
        assert (first.rows[0].accuracy or 0) > guessing + 0.1, "It hardly beats the largest class."

    def test_emptied_classes_isolated_nodes_and_no_features_give_a_result(self) -> None:
        study = {"attack": _Herd(), "budget": "100%", "defense": self.method, "folds": 2}
        for density in (0, 0.02):
            [row] = self._evaluate(_bare(np.arange(40) % 3, density), **study).rows
            assert not row.details["failed_trials"], "A trial diverged."


class EvaluatorContract(_Contract):
    method: Evaluator[Any]

    def _rows(self, **study: Any) -> list[Any]:
        study |= {"evaluator": self.method, "attack": ["none", _Herd()], "flips": 5, "splits": 2}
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
        assert first == second, "Draw only from the sampling's streams."
