"""Methods as text: nesting, listings and the one typed study."""

import inspect
import json
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from helpers import BRIEF, BRIEF_OPTIONS, ONCE, SMALL, attack_view, untimed
from hypothesis import given
from hypothesis import strategies as st

from labpoison_core import (
    GCN,
    Defense,
    Filter,
    LabpoisonError,
    Predictions,
    Study,
    evaluate,
    list_methods,
    resolve,
)
from labpoison_core.cli.main import main
from labpoison_core.methods.plugins import registry
from labpoison_defenses import Sift


class Wrapper(Defense):
    name = "wrapper"
    base: Defense = GCN()
    others: tuple[Defense, ...] = ()
    sizes: tuple[int, ...] = ()
    note: str = ""
    limit: int | None = 1

    def fit(self, view, rng):
        return self.base.fit(view, rng)


def wrappers(inner):
    return st.builds(
        Wrapper,
        base=inner,
        others=st.lists(inner, max_size=2).map(tuple),
        sizes=st.lists(st.integers(0, 9), max_size=2).map(tuple),
        note=st.sampled_from(["", "a", "a,b", "a+b", "a|b", "x=1"]),
        limit=st.sampled_from([1, None]),
    )


LEAVES = ["gcn", "gcn:hidden=8,epochs=3", "gcn:dropout=0.1|0.2", "sift:ridge=1e+20", "sift+mlp"]


@given(st.data())
def test_a_label_reads_back_as_its_method_at_any_depth(data):
    registry().add(inspect.getmodule(Wrapper), "wrappers")
    leaves = st.sampled_from([resolve("defense", leaf) for leaf in LEAVES])
    nested = st.recursive(
        leaves, lambda inner: wrappers(inner) | inner.map(Sift().then), max_leaves=4
    )
    method = data.draw(nested)
    assert resolve("defense", method.label) == method


def test_a_comma_ends_a_nested_method_unless_it_is_in_parentheses():
    outer = resolve("defense", "partition-vote:base=gcn:hidden=8,epochs=3")
    inner = resolve("defense", "partition-vote:base=(gcn:hidden=8,epochs=3)")
    assert (outer.epochs, outer.base.epochs, inner.epochs, inner.base.epochs) == (3, 1000, 30, 3)
    with pytest.raises(LabpoisonError, match="parentheses"):
        resolve("defense", "partition-vote:base=(gcn")


def test_toml_the_command_line_and_python_give_one_study(cli):
    options = BRIEF | {"attack": "random", "seed": 3}
    Path("s.toml").write_text("\n".join(f"{k} = {json.dumps(x)}" for k, x in options.items()))
    expected = untimed(evaluate(SMALL, **options))
    assert untimed(evaluate(Study(SMALL, **options))) == expected
    assert untimed(evaluate(SMALL, config="s.toml")) == expected
    line = f"eval --dataset {SMALL} --attack random --seed 3 {BRIEF_OPTIONS} --json"
    assert [row["jobs"] for row in json.loads(cli(line).stdout)["rows"]] == [
        row["jobs"] for row in expected
    ]


def test_every_option_is_in_the_signature_and_on_the_command_line():
    parameters, names = inspect.signature(evaluate).parameters, {f.name for f in fields(Study)}
    assert set(parameters) == names
    assert (parameters["splits"].default, parameters["seed"].default) == (10, 0)
    assert names - {option.name for option in main.commands["eval"].params} == {"progress"}


def test_listings_show_tasks_and_settings(cli):
    tasks = {item["name"]: item["task"] for item in list_methods("attack")}
    assert (tasks["sgc-bin"], tasks["reinforce"]) == ("node", "graph")
    [line] = (x for x in cli("list-defenses gcn").stdout.splitlines() if x.startswith("dropout"))
    assert " ".join(line.split()).startswith("dropout float >= 0, < 1 0.5 0.3 0.5 0.7 The prob")
    assert "Did you mean 'sgc-bin'" in cli("list-attacks sgcbin").stderr


@pytest.mark.parametrize(
    ("line", "typed"),
    [
        ("--attack meta-bin --defense sift+gcn", "'sift+gcn'"),
        ("--attack paper --dataset minigc", "'paper' is for node"),
        ("--attack none --defense sift+gcn --dataset minigc", "'sift+gcn' is for node"),
        ("--attack none --splits 0", "Bad splits=0: "),
    ],
)
def test_an_error_names_what_was_typed(cli, line, typed):
    assert typed in cli(f"eval {line}").stderr


def test_every_way_to_fit_a_defence_prepares_and_screens(small, rng):
    class Screens(Defense):
        name, guarantee = "screens", "nothing"

        @classmethod
        def prepare(cls, graph, num_classes, rng):
            return {"zeros": np.zeros(graph.num_nodes, int)}

        def screen(self, view, rng):
            assert "zeros" in view.prepared
            return resolve("defense", "ridge-sgc:ridge=1"), view

        def fit(self, view, rng):
            return Predictions(view.prepared["zeros"])

    view, largest = attack_view(small), np.bincount(small.labels).max() / small.size
    accuracies = [view.trial_accuracy(Screens(), view.train_labels, rng)]
    for evaluator in ("faithful", "certify"):
        report = evaluate(small, attack="none", defense=Screens(), evaluator=evaluator, **ONCE)
        accuracies.append(report.rows[0].accuracy)
    assert min(accuracies) > largest + 0.15


def test_a_filter_needs_only_relabel_and_its_answer_is_checked(small):
    class Shifts(Filter):
        name = "shifts"
        by: int = 0

        def relabel(self, view, rng):
            return view.train_labels + self.by

    defenses = [Shifts().then("ridge-sgc"), "ridge-sgc", Shifts(by=1).then("ridge-sgc"), Shifts()]
    same, plain, invalid, alone = evaluate(small, attack="none", defense=defenses, **ONCE).rows
    assert same.accuracy == plain.accuracy
    assert "must return a class index, from 0 to 2" in invalid.error
    assert "as in shifts+gcn" in alone.error


@pytest.mark.parametrize("kind", ["attack", "defense", "evaluator", "dataset"])
def test_every_setting_has_a_description(kind):
    details = {item["name"]: item["details"] for item in list_methods(kind)}
    assert not [
        (name, key) for name in details for key, x in details[name].items() if not x["description"]
    ]
