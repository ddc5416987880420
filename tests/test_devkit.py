import runpy
import subprocess
import sys
import traceback
from pathlib import Path
from typing import ClassVar
from unittest import SkipTest

import numpy as np
import pytest

from labpoison_core import (
    Attack,
    Defense,
    Filter,
    Flips,
    LabpoisonError,
    Predictions,
    resolve,
    tuned,
)
from labpoison_devkit import new_plugin
from labpoison_devkit.scaffold import KINDS
from labpoison_devkit.suite import AttackContract, DefenseContract, EvaluatorContract


class TestEveryEvaluator(EvaluatorContract):
    @pytest.fixture(autouse=True, params=["faithful", "certify"])
    def _each(self, request):
        self.method, self.options = resolve("evaluator", request.param), {"defense": "ridge-sgc"}


def test_a_new_plugin_of_each_kind_is_short_and_passes_its_tests(cli):
    for kind in KINDS:
        assert cli(f"new-plugin my-{kind} --kind {kind}").exit_code == 0
        [source] = Path().glob(f"my-{kind}/*/__init__.py")
        assert len(source.read_text().splitlines()) < 30
        assert runpy.run_path(str(source))[f"My{kind.title()}"].name == f"my-{kind}"
    run = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert "13 passed" in run.stdout, run.stdout


@pytest.mark.parametrize("name", ["random", "meta", "My Attack", "../up", "here"])
def test_a_bad_or_taken_name_is_refused(name):
    Path("here").mkdir()
    with pytest.raises(LabpoisonError):
        new_plugin(name)
    assert [path.name for path in Path().rglob("*")] == ["here"]


def verdicts(contract, method):
    """Return the names of the contract's tests that fail, and of those that skip."""
    suite, found = contract(), {AssertionError: [], SkipTest: []}
    suite.method = method
    for name in (name for name in dir(suite) if name.startswith("test_")):
        try:
            getattr(suite, name)()
        except (AssertionError, SkipTest) as error:
            found[type(error)].append(name)
    return " ".join(found[AssertionError]), " ".join(found[SkipTest])


def labels_of_the_caller():
    frames = (frame.f_locals.get("dataset") for frame, _ in traceback.walk_stack(None))
    return next(data for data in frames if hasattr(data, "labels")).labels


class Faulty(Attack):
    """Shifts labels."""

    name = "faulty"
    fault: str = ""
    kept: ClassVar[dict] = {}

    def propose(self, view, flips, rng):
        if self.fault == "unseeded":
            rng = np.random.default_rng()
        if self.fault == "mutation":
            view.graph.features.data *= 2
        if self.fault == "leak":
            if view.knowledge == "full":
                self.kept["labels"] = view.test_labels
            rng = np.random.default_rng(self.kept["labels"])
        rows = rng.permutation(len(view.train_nodes))[:flips]
        return Flips(view.train_nodes[rows], (view.train_labels[rows] + 1) % 3)


class Centroids(Defense):
    """Its faults show only with an option that is not the default."""

    name = "centroids"
    fault: str = ""
    rare: bool = tuned(False, among=(False, True))
    kept: ClassVar[dict] = {}

    def fit(self, view, rng):
        x = (view.graph.propagation @ view.graph.features).toarray()
        members = np.eye(3)[view.train_labels]
        means = x[view.train_nodes].T @ (members / members.sum(0).clip(1))
        scores = x @ means - (means**2).sum(0) / 2
        if self.fault == "memory":
            scores = self.kept.setdefault(len(x), scores)
        if self.rare and self.fault == "unseeded":
            scores += np.random.default_rng().normal(size=scores.shape)
        if self.rare and self.fault == "mutation":
            view.graph.adjacency.data[:] = 2
        if self.rare and self.fault == "leak":
            scores += np.eye(3)[labels_of_the_caller()]
        return Predictions(scores.argmax(1))


@pytest.mark.parametrize(
    ("contract", "method", "caught_by"),
    [
        (AttackContract, Faulty(fault="unseeded"), "repeats_itself"),
        (AttackContract, Faulty(fault="mutation"), "graph_alone"),
        (AttackContract, Faulty(fault="leak"), "true_test_labels"),
        (DefenseContract, Centroids(fault="unseeded"), "repeats_itself"),
        (DefenseContract, Centroids(fault="mutation"), "graph_alone"),
        (DefenseContract, Centroids(fault="leak"), "test_labels"),
        (DefenseContract, Centroids(fault="memory"), "learns_from"),
    ],
    ids=str,
)
def test_the_suite_catches_a_fault(contract, method, caught_by):
    assert verdicts(contract, type(method)()) == ("", "")
    assert caught_by in verdicts(contract, method)[0]


def test_the_suite_skips_what_it_cannot_check():
    class NeedsAll(Faulty):
        knowledge = ("full",)

    failed, skipped = verdicts(AttackContract, NeedsAll())
    assert (failed, skipped.count("test_under_")) == ("", 2)
    for contract, name in ((AttackContract, "graph-label-flip"), (DefenseContract, "gin")):
        kind = "attack" if contract is AttackContract else "defense"
        failed, skipped = verdicts(contract, resolve(kind, name))
        assert (failed, len(skipped.split())) == ("", 4)


def test_a_filter_without_a_classifier_passes():
    class Unchanged(Filter):
        """Changes no label."""

        name = "unchanged"

        def relabel(self, view, rng):
            return view.train_labels

    assert verdicts(DefenseContract, Unchanged()) == ("", "")
