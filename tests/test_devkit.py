import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from labpoison_core import Attack, Flips, LabpoisonError, resolve
from labpoison_devkit import new_plugin
from labpoison_devkit.scaffold import KINDS
from labpoison_devkit.suite import AttackContract, EvaluatorContract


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
    assert "11 passed" in run.stdout, run.stdout


@pytest.mark.parametrize("name", ["random", "meta", "My Attack", "../up", "here"])
def test_a_bad_or_taken_name_is_refused(name):
    Path("here").mkdir()
    with pytest.raises(LabpoisonError):
        new_plugin(name)
    assert [path.name for path in Path().rglob("*")] == ["here"]


def test_the_suite_catches_an_attack_with_randomness_of_its_own():
    class Unseeded(Attack):
        name = "unseeded"

        def propose(self, view, flips, rng):
            rows = np.random.default_rng().permutation(len(view.train_nodes))[:flips]
            return Flips(view.train_nodes[rows], (view.train_labels[rows] + 1) % 3)

    contract = AttackContract()
    contract.method = Unseeded()
    with pytest.raises(AssertionError, match="only from rng"):
        contract.test_it_repeats_itself_and_leaves_the_graph_alone()
