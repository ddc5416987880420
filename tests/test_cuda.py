"""What runs on a GPU gives the CPU's numbers."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import ONCE, attack_view, defense_view
from test_meta import unrolled
from test_module_shortcuts import MODULES, derivatives

from labpoison_core import GCN, Field, evaluate, resolve
from labpoison_defenses.modules.checking import safe_shortcuts
from labpoison_defenses.modules.wrapper import Shortcuts, WrappedModule

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
NEURAL = "gcn mlp sgc appnp jknet sage gat cpgcn ablation-gcn nrgnn rtgnn"


@pytest.mark.parametrize("name", NEURAL.split())
def test_a_defence_has_about_the_cpus_accuracy(name):
    """Without dropout, whose random numbers differ, both devices start from the same weights."""
    defense = replace(resolve("defense", name).untuned(), epochs=100)
    defense = replace(defense, dropout=0) if "dropout" in defense.settings else defense
    study = {"attack": "meta-bin:steps=3", "victim": "gcn", "defense": defense}
    study |= {"splits": 1, "trials": 1, "jobs": 1}
    [cpu], [gpu] = (evaluate(device=device, **study).rows for device in ("cpu", "cuda"))
    assert gpu.error is None
    assert gpu.clean_accuracy == pytest.approx(cpu.clean_accuracy, abs=0.03)


@pytest.mark.parametrize("attack", ["meta", "meta-expanded", "meta-fix"])
@pytest.mark.parametrize("victim", ["gat", "rtgnn"])
def test_a_meta_attack_spends_its_budget(small, attack, victim):
    study = {"attack": f"{attack}:steps=2", "defense": f"{victim}:epochs=5", "device": "cuda"}
    [row] = evaluate(small, **study, **ONCE).rows
    assert (row.error, row.flips) == (None, 6)


def test_the_meta_gradient_is_the_cpus(small):
    view, found = attack_view(small), []
    for device in ("cpu", "cuda"):
        training = unrolled(view, GCN(dropout=0), 5)
        train, test = (replace(x, device=device) for x in (training.train, training.test))
        training = replace(training, model=training.model.to(device), train=train, test=test)
        labels = torch.eye(3).double()[view.train_labels].to(device).requires_grad_()
        found += torch.autograd.grad(training.test_logits(labels)[:, 0].mean(), labels)
    torch.testing.assert_close(found[1].cpu(), found[0])


@pytest.mark.parametrize("name", MODULES)
def test_shortcuts_are_taken_and_change_nothing(small, name):
    torch.manual_seed(0)
    view = defense_view(small, device="cuda")
    model = WrappedModule(MODULES[name](), view)
    assert safe_shortcuts(model, view) is Shortcuts.ALL
    field = Field(small.graph, np.array([90, 3, 41]), "cuda", torch.float64)
    found, expected = (derivatives(model, field, way) for way in (Shortcuts.ALL, Shortcuts.NONE))
    torch.testing.assert_close(found, expected, rtol=1e-5, atol=1e-6)
