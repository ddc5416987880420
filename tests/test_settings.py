"""However an author writes settings, they work or are refused at definition."""

import pickle
from collections.abc import Callable
from dataclasses import InitVar, dataclass, field, fields, replace
from functools import partial

import cloudpickle
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import BRIEF, ONCE

from labpoison_core import (
    GCN,
    Attack,
    Defense,
    Flips,
    LabpoisonError,
    Predictions,
    evaluate,
    poison,
    resolve,
    tuned,
)


class Constant(Defense):
    """Names the class `guess` for every node."""

    name = "constant"

    def fit(self, view, rng):
        return Predictions(np.full(view.graph.num_nodes, self.guess))


def bare():
    class Mine(Constant):
        guess: int = 0

    return Mine


def decorated():
    @dataclass(frozen=True, kw_only=True)
    class Mine(Constant):
        guess: int = field(default_factory=int)

    return Mine


def slotted():
    @dataclass(frozen=True, slots=True)
    class Mine(Constant):
        guess: int = 0

    return Mine


def below_a_decorated_class():
    @dataclass(frozen=True)
    class Parent(Constant):
        other: int = 0

    class Mine(Parent):
        guess: int = 0

        def __post_init__(self):
            assert isinstance(self.guess, int)

    return Mine


@pytest.mark.parametrize("style", [bare, decorated, slotted, below_a_decorated_class])
def test_each_instance_gets_its_own_row(small, style):
    kind = style()
    defenses = [kind(), kind(guess="2")]
    assert pickle.loads(cloudpickle.dumps(defenses)) == defenses
    rows = evaluate(small, attack="none", defense=defenses, out="run", **ONCE).rows
    assert [row.defense for row in rows] == ["constant", "constant:guess=2"]
    assert rows[0].accuracy > rows[1].accuracy > 0


def test_a_decorator_may_allow_positions():
    @dataclass(frozen=True)
    class Mine(GCN):
        hidden = 256
        depth: int

    assert (Mine(3).depth, Mine(3).hidden) == (3, 256)


def test_a_new_default_needs_no_annotation():
    class Wide:
        hidden = 256

    class Fixed(GCN):
        dropout = 0.1

    class Searched(GCN):
        patience = tuned(5, among=(5, 50))
        rate = tuned(1, among=(1, 0.5))

    class Mine(Wide, Searched, Fixed):
        pass

    mine = Mine(rate="0.25")
    assert (mine.hidden, mine.dropout, mine.rate) == (256, 0.1, 0.25)
    assert set(mine.search_space) == {"learning_rate", "weight_decay", "patience"}
    assert Mine(hidden="8").hidden == 8
    assert replace(mine, epochs=3).hidden == 256
    assert [each.default for each in fields(Mine) if each.name == "hidden"] == [256]
    with pytest.raises(LabpoisonError, match="Bad hidden"):
        Mine(hidden=0)


class Stores:
    def __init__(self, guess):
        self.guess = guess


@pytest.mark.parametrize(
    ("bases", "members", "message"),
    [
        ((Constant,), {"__init__": Stores.__init__}, "Mine defines __init__"),
        ((Stores, Constant), {}, "Stores defines __init__"),
        ((GCN,), {"hidden": property(lambda self: 256)}, "cannot make it a property"),
        ((Constant,), {"__annotations__": {"guess": InitVar[int]}}, "is an InitVar"),
        ((Constant,), {"__annotations__": {"label": int}, "label": 1}, "a name that labpoison"),
    ],
)
def test_a_way_that_would_hide_a_setting_is_refused(bases, members, message):
    with pytest.raises(LabpoisonError, match=message):
        type(Constant)("Mine", bases, members)


def test_an_attribute_assigned_to_an_instance_is_refused(small):
    defense = Constant()
    defense.guess = 1
    with pytest.raises(LabpoisonError, match="'guess' was assigned"):
        evaluate(small, attack="none", defense=defense, **ONCE)


def test_functions_and_arrays_are_settings_too(small):
    class Mine(Defense):
        name = "mine"
        rule: Callable = np.argmax
        weights: np.ndarray | None = None

        def fit(self, view, rng):
            guess = self.rule([1, 0, 0] if self.weights is None else self.weights)
            return Predictions(np.full(view.graph.num_nodes, guess))

    rules = [np.argmin, lambda x: 0, lambda x: 2, partial(np.argmax, axis=0)]
    defenses = [*(Mine(rule=rule) for rule in rules), Mine(weights=np.arange(3))]
    report = evaluate(small, attack="none", defense=defenses, **ONCE)
    assert [report.arrays(row, "fit")["predictions"][0, 0] for row in report.rows] == [
        1,
        0,
        2,
        0,
        2,
    ]
    assert report.rows[0].defense == "mine:rule=argmin"
    assert "0x" not in str(report.to_dict())


def test_what_a_fit_stores_on_self_stays_with_that_fit(small):
    class Estimator(Defense):
        name = "estimator"

        def fit(self, view, rng):
            self.model = resolve("defense", "ridge-sgc:ridge=1").fit(view, rng)
            return self

        def predict(self, nodes):
            return self.model.predict(nodes)

    study = BRIEF | {"defense": [Estimator(), "ridge-sgc:ridge=1"], "splits": 1}
    ours, theirs = evaluate(small, attack="none", **study).rows
    assert ours.details == theirs.details


def wrapper(annotation, default, first=lambda base: base):
    def fit(self, view, rng):
        return first(self.base).fit(view, rng)

    members = {"name": "wrapper", "base": default, "fit": fit}
    return type(Defense)("Wrapper", (Defense,), members | {"__annotations__": annotation})


@pytest.mark.parametrize(
    ("annotation", "given", "prefix"),
    [
        ({"base": Defense}, "gcn:epochs=15", "base."),
        ({"base": Defense | None}, "gcn:epochs=15", "base."),
        ({}, GCN(epochs=15), "base."),
        ({"base": tuple[Defense, ...]}, ["gcn:epochs=15"], "base[0]."),
    ],
)
def test_a_nested_defence_is_tuned_as_it_is_alone(small, annotation, given, prefix):
    kind = wrapper(annotation, GCN(), lambda base: base[0] if "[" in prefix else base)
    study = BRIEF | {"defense": [kind(base=given), "gcn:epochs=15"], "splits": 1, "trials": 4}
    nested, alone = evaluate(small, attack="none", **study).rows
    assert nested.details["chosen"] == {prefix + k: x for k, x in alone.details["chosen"].items()}
    assert nested.accuracy == alone.accuracy


def test_tuning_can_choose_among_defences_and_never_tunes_a_filter(small):
    choice = tuned("sift", among=("sift+label-propagation", "ridge-sgc"))
    defense = wrapper({"base": Defense}, None)(base=choice)
    report = evaluate(small, attack="none", defense=defense, **ONCE | {"trials": 8})
    trials = report.results[report.rows[0].jobs["fit"]].record["trials"]
    assert {key for trial in trials for key in trial["settings"]} == {
        "base",
        "base[ridge-sgc].ridge",
        "base[sift+label-propagation].defense.alpha",
        "base[sift+label-propagation].defense.hops",
    }


def test_an_attack_gets_the_default_of_a_tuned_setting(small):
    class Mine(Attack):
        name = "mine"
        count: int = tuned(2, among=(1, 2))

        def propose(self, view, flips, rng):
            return Flips(view.train_nodes[: self.count], (view.train_labels[: self.count] + 1) % 3)

    assert poison(small, attack=Mine()).flips == 2


def test_two_classes_cannot_share_a_name(small):
    class Wide(GCN):
        hidden = 256

    with pytest.raises(LabpoisonError, match="both called 'gcn'"):
        evaluate(small, attack="none", defense=[Wide(), "gcn:epochs=5"], **ONCE)


def test_tables_models_and_sparse_tensors_are_told_apart(small):
    class Mine(Constant):
        guess, name = 0, "mine"
        data: object = None

    values = [torch.nn.Linear(1, 1), torch.nn.Linear(1, 1), {(0, 1): 0.3}, torch.eye(2).to_sparse()]
    values += [pd.DataFrame({"a": [1]}), [np.arange(2)], [np.arange(2) + 1]]
    report = evaluate(small, attack="none", defense=[Mine(data=x) for x in values], **ONCE)
    assert len({row.defense for row in report.rows if row.status == "ok"}) == len(values)


def test_checks_see_plain_values_and_a_default_can_be_assigned_later(small):
    class Mine(Constant):
        guess: int = tuned(0, among=(0, 1))

        def __post_init__(self):
            if self.guess < 0:
                raise LabpoisonError("negative")

        def check(self, problem):
            assert self.guess < problem.classes

    assert not evaluate(small, attack="none", defense=Mine(), **ONCE).failures
    Mine.guess = 2
    assert Mine().label == "constant:guess=2"
    with pytest.raises(LabpoisonError, match="negative"):
        Mine(guess=tuned(-1, among=(0, 1)))


def test_prepare_cannot_ignore_a_setting(small):
    class Mine(Constant):
        guess: int = 0

        @classmethod
        def prepare(cls, graph, num_classes, rng):
            return {"guess": np.array(cls.guess)}

    assert not evaluate(small, attack="none", defense=Mine(), **ONCE).failures
    with pytest.raises(LabpoisonError, match="prepare reads the class's 'guess'"):
        evaluate(small, attack="none", defense=Mine(guess=1), **ONCE)
