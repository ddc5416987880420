import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import BRIEF, ROOT, SMALL, attack_view, untimed
from sklearn.linear_model import LogisticRegression
from test_meta import unrolled
from torch_geometric.nn import BatchNorm, GCNConv

from labpoison_core import Defense, Predictions, evaluate
from labpoison_defenses import ModuleDefense


def test_the_example_file_runs_on_two_workers_under_a_meta_attack():
    command = (
        f"-m labpoison_core eval --dataset {SMALL} --defense my-gin:epochs=10 --json --jobs 2 "
        "--attack meta-bin:steps=2 --splits 2 --trials 2 --folds 1 --plugin"
    )
    output = subprocess.check_output(
        [sys.executable, *command.split(), ROOT / "examples/my_model.py"]
    )
    for row in json.loads(output)["rows"]:
        assert (row["status"], row["victim"], row["flips"]) == ("ok", "my-gin:epochs=10", 6)
        assert set(row["details"]["chosen"]) == {"learning_rate", "weight_decay", "dropout"}


def tutorial_defense(width=None):
    """Takes `data`, has lazy layers, batch norm and a log-softmax, and cannot be imported."""

    class Net(torch.nn.Module):
        def __init__(self, classes):
            super().__init__()
            self.first, self.norm, self.second = GCNConv(-1, 8), BatchNorm(8), GCNConv(8, classes)

        def forward(self, data):
            assert data.y is None
            x = self.norm(self.first(data.x, data.edge_index)).relu()
            x = torch.nn.functional.dropout(x, 0.5, self.training)
            return self.second(x, data.edge_index).log_softmax(1)

    class Tutorial(ModuleDefense):
        name = "tutorial"

        def module(self, features, classes):
            return Net(width or classes)

    return Tutorial(epochs=20)


def test_a_local_class_gives_the_same_rows_on_workers(small):
    options = BRIEF | {"defense": tutorial_defense(), "attack": "meta-bin:steps=2"}
    one, two = (evaluate(small, **options | {"jobs": jobs}) for jobs in (1, 2))
    assert untimed(one) == untimed(two)
    assert one.summary[0].clean_accuracy > 0.6


def test_the_meta_gradient_through_a_module_matches_finite_differences(small, rng):
    view = attack_view(small, labeled=4)

    def objective(labels):
        training = unrolled(view, tutorial_defense(), 3)
        training.model.module.norm.module.track_running_stats = False
        training.model.module.norm.module.running_mean = None
        training.model.module.norm.module.running_var = None
        torch.manual_seed(0)
        return training.test_logits(labels)[:, 0].mean()

    soft = torch.tensor(rng.dirichlet([1, 1, 1], 4), requires_grad=True)
    assert torch.autograd.gradcheck(objective, soft, atol=1e-4)


def test_a_wrong_output_shape_is_explained(small):
    report = evaluate(small, attack="none", **BRIEF | {"defense": tutorial_defense(width=2)})
    assert "logits of shape (120, 3)" in report.rows[0].error


def test_a_defence_with_its_own_loop(small):
    class Logistic(Defense):
        name = "logistic"

        def fit(self, view, rng):
            x = view.graph.propagation @ view.graph.features
            model = LogisticRegression().fit(x[view.train_nodes], view.train_labels)
            return Predictions(model.predict(x))

    [line] = evaluate(
        small, attack="sgc-bin", budget=0.3, **BRIEF | {"defense": Logistic()}
    ).summary
    assert line.clean_accuracy > 0.7 > line.accuracy


@pytest.mark.parametrize(
    ("file", "source", "message"),
    [
        ("absent.py", None, "no Python file"),
        ("json.py", "", "Rename json.py"),
        ("raises.py", "1 / 0", "ZeroDivisionError"),
        ("nothing.py", "x = 1", "defines no method"),
    ],
)
def test_a_bad_plugin_file_is_one_line(cli, monkeypatch, file, source, message):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    if source is not None:
        Path(file).write_text(source)
    [line] = cli(f"eval --attack none --plugin {file}").stderr.splitlines()
    assert message in line
