import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import SMALL, attack_view, labellings
from hypothesis import given
from hypothesis import strategies as st

from labpoison_certify import certify
from labpoison_core import LabpoisonError, load_dataset, resolve
from labpoison_defenses.partition import PartitionVote, Votes
from labpoison_linear.certificate import radii


def survived(predict, clean, classes, most):
    """Enumerate, for each prediction, the flips that it survives, up to `most`."""
    before = predict(clean)
    radius = np.full(len(before), most)
    for flips in range(most, 0, -1):
        for labels in labellings(clean, classes, flips):
            radius[predict(labels) != before] = flips - 1
    return radius


@given(st.integers(0, 999), st.integers(2, 3))
def test_the_sorted_radius_is_that_of_enumeration(seed, classes):
    rng = np.random.default_rng(seed)
    weights, clean = rng.normal(0.5, size=(8, 5)), rng.integers(classes, size=5)
    weights[0] = 0

    def predict(labels):
        return (weights @ np.eye(classes)[labels]).argmax(1)

    got = radii(weights, np.eye(classes)[clean], predict(clean))
    exact = survived(predict, clean, classes, 5)
    np.testing.assert_array_equal(got, exact)


@pytest.fixture(scope="module")
def tiny():
    return attack_view(load_dataset("demo:nodes=40,classes=2,features=20"), labeled=10)


def fitted(view, defense):
    def fit(labels):
        given = replace(view.for_training(), train_labels=labels)
        return resolve("defense", defense).fit(given, np.random.default_rng(0))

    return fit(view.train_labels), lambda labels: fit(labels).predict(view.test_nodes)


@pytest.mark.parametrize("defense", ["ridge-sgc", "ridge-ntk"])
def test_the_ridge_certificate_is_sound_and_tight(tiny, defense):
    model, predict = fitted(tiny, defense)
    exact = survived(predict, tiny.train_labels, 2, 4)
    assert len(set(exact)) > 1
    np.testing.assert_array_equal(model.radius(tiny.test_nodes).clip(max=4), exact)


@pytest.mark.parametrize("base", ["label-propagation", "gcn:hidden=8"])
def test_no_flips_break_the_votes_certificate(tiny, base):
    vote = PartitionVote(base=base, partitions=5, pseudo_labels=3, epochs=4)
    model, predict = fitted(tiny, vote)
    radius = model.radius(tiny.test_nodes)
    assert radius.max() >= 1
    assert (radius.clip(max=2) <= survived(predict, tiny.train_labels, 2, 2)).all()


@given(st.lists(st.integers(0, 2), min_size=1, max_size=6))
def test_the_votes_radius_is_that_of_changing_votes(ballots):
    def predict(votes):
        return np.bincount(votes, minlength=3).argmax(keepdims=True)

    got = Votes(np.bincount(ballots, minlength=3)[None]).radius(np.array([0]))
    assert got == survived(predict, np.array(ballots), 3, len(ballots))


def test_certified_accuracy_falls_with_flips_and_lies_below_every_attack(small):
    defenses = ["ridge-ntk", "partition-vote:base=sift,partitions=5"]
    found = certify(small, defense=defenses, attack=["sgc", "ntk"], flips=[1, 4], splits=2, jobs=1)
    assert len(found.bounds) == 4
    for one, four in zip(found.bounds[::2], found.bounds[1::2], strict=True):
        assert one.clean > one.certified > four.certified
        assert one.certified <= one.attacked
        assert four.certified <= four.attacked < one.clean


def test_the_command_says_which_model_is_covered(cli):
    line = f"certify --dataset {SMALL} --defense ridge-sgc --attack none --splits 1 --jobs 1"
    assert "ridge-sgc:ridge=1.0: covers this least-squares model" in cli(line).stdout
    bounds = json.loads(cli(f"{line} --json").stdout)["bounds"]
    assert [bound["flips"] for bound in bounds] == [1, 2, 3, 5, 10]


@pytest.mark.parametrize("defense", ["gcn", "sift+ridge-sgc"])
def test_a_defence_without_a_certificate_is_refused(small, defense):
    with pytest.raises(LabpoisonError, match="has no certificate"):
        certify(small, defense=defense)
