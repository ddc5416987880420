import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import attack_view
from hypothesis import given
from hypothesis import strategies as st

from labpoison_core import GCN, Field
from labpoison_core.methods import seeded
from labpoison_meta.attacks import MetaBin
from labpoison_meta.objectives import OBJECTIVES
from labpoison_meta.topk import inclusion
from labpoison_meta.unroll import Unrolled


@given(st.lists(st.floats(-5, 5) | st.floats(-2000, 2000), min_size=1, max_size=7), st.data())
def test_soft_top_k_equals_enumeration(values, data):
    count = data.draw(st.integers(1, len(values)))
    scores = torch.tensor(values, dtype=torch.float64, requires_grad=True)
    subsets = [s for s in itertools.product((0.0, 1.0), repeat=len(values)) if sum(s) == count]
    subsets = torch.tensor(subsets, dtype=torch.float64)
    expected, got = (subsets @ scores).softmax(0) @ subsets, inclusion(scores, count)
    torch.testing.assert_close(got, expected)
    direction = torch.arange(len(values), dtype=torch.float64).cos()
    torch.testing.assert_close(
        *(torch.autograd.grad(x, scores, direction) for x in (got, expected))
    )


@pytest.mark.parametrize("count", [1, 40, 1500, 2999])
def test_soft_top_k_of_many_items_equals_a_recursion(rng, count):
    """The weights w of the subsets of size j obey w[j] += exp(score) w[j - 1]."""
    scores = torch.tensor(2 * rng.normal(size=3000), requires_grad=True)
    totals = torch.full((count + 1,), -1e30, dtype=torch.float64)
    totals[0] = 0
    for score in scores:
        totals = torch.cat([totals[:1], totals[1:].logaddexp(totals[:-1] + score)])
    [expected] = torch.autograd.grad(totals[-1], scores)
    torch.testing.assert_close(inclusion(scores, count), expected, rtol=1e-8, atol=1e-10)


def unrolled(view, victim, steps):
    """The same float64 model, with the same dropout masks, on every call."""
    with seeded(np.random.default_rng(0)):
        model = victim.untuned().build(view.for_training()).double()
    fields = (
        Field(view.graph, n, dtype=torch.float64) for n in (view.train_nodes, view.test_nodes)
    )
    return Unrolled(model, *fields, steps, 0.01, 5e-4)


def test_unrolled_training_equals_torch_adam(small):
    view = attack_view(small)
    labels = torch.eye(3, dtype=torch.float64)[view.train_labels]
    plain = unrolled(view, GCN(), 8)
    optimizer = torch.optim.Adam(plain.model.parameters(), 0.01, weight_decay=5e-4)
    for _ in range(8):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(plain.model(plain.train), labels).backward()
        optimizer.step()
    expected = plain.model.eval()(plain.test)
    torch.testing.assert_close(unrolled(view, GCN(), 8).test_logits(labels), expected)


@pytest.mark.parametrize("loss", ["margin", "cross-entropy"])
@pytest.mark.parametrize("is_compiled", [True, False], ids=["cpu", "other-devices"])
def test_the_meta_gradient_matches_finite_differences(small, rng, loss, is_compiled, monkeypatch):
    monkeypatch.setattr("labpoison_meta.adam._is_compiled", lambda _: is_compiled)
    view = attack_view(small, labeled=8)

    def objective(labels):
        logits = unrolled(view, GCN(hidden=6), 5).test_logits(labels)
        return OBJECTIVES[loss](logits, torch.tensor(view.test_labels))

    soft = torch.tensor(rng.dirichlet(np.ones(3), 8), requires_grad=True)
    assert torch.autograd.grad(objective(soft), soft)[0].abs().max() > 1e-3
    assert torch.autograd.gradcheck(objective, soft, eps=1e-7, atol=1e-6)


def test_descent_finds_worse_labels_than_its_random_start(small):
    view = attack_view(small)

    def accuracy(steps):
        flips = MetaBin(steps=steps).propose(view, 10, np.random.default_rng(0))
        labels = flips.applied_to(small.labels)[view.train_nodes]
        training = replace(view.for_training(), train_labels=labels)
        model = GCN(epochs=30).fit(training, np.random.default_rng(1))
        return (model.predict(view.test_nodes) == view.test_labels).mean()

    assert accuracy(40) < accuracy(1) - 0.05
