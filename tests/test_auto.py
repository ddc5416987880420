"""The attack that adapts to any defence."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import ONCE, attack_view

from labpoison_auto import Auto
from labpoison_auto.candidates import candidates_for, estimates
from labpoison_auto.effort import Effort
from labpoison_auto.imitation import Imitation
from labpoison_auto.victim import Victim
from labpoison_core import (
    GCN,
    Attack,
    Defense,
    DivergedError,
    Filter,
    LabpoisonError,
    Predictions,
    evaluate,
    load_dataset,
    resolve,
    tuned,
)
from labpoison_core.contracts import Metric
from labpoison_linear import MaxError


class Brief(Auto):
    effort = Effort(fits=20, repeatable_fits=80)


def propose(view, victim, flips=6, attack=Auto, **changes):
    return attack().propose(
        replace(view, victim=victim, **changes), flips, np.random.default_rng(0)
    )


def answering(small, is_fooled, holds_out=False):
    """A defence that is right everywhere, except for the classes that `is_fooled` returns."""

    class Oracle(Defense):
        name, validates = "oracle", holds_out

        def fit(self, view, rng):
            view, counts = view.pooled(), np.zeros((3, 3))
            np.add.at(counts, (small.labels[view.train_nodes], view.train_labels), 1)
            wrong = np.isin(small.labels, is_fooled(counts))
            return Predictions((small.labels + wrong) % 3)

    return Oracle()


def test_it_finds_a_weakness_that_no_surrogate_has(small):
    victim = answering(small, lambda counts: [1, 2] * bool(min(counts[1, 2], counts[2, 1]) >= 2))
    found = propose(attack_view(small), victim)
    assert found.details["estimate"] == (attack_view(small).test_labels == 0).mean()


@pytest.mark.parametrize("positive", [1, 2])
def test_it_lowers_the_metric_of_the_view(small, positive):
    victim = answering(small, lambda counts: np.flatnonzero(counts.sum(1) - counts.diagonal() > 5))
    found = propose(attack_view(small), victim, metric=Metric("recall", positive))
    assert set(small.labels[found.nodes]) == {positive}


@pytest.mark.parametrize(("validates", "limit"), [(True, 80), (False, 400)])
def test_it_keeps_to_its_number_of_fits_and_prepares_for_itself(small, validates, limit):
    seen, inner = [], resolve("defense", "label-propagation")

    class Counted(Defense):
        name = "counted"
        alpha: float = tuned(0.9, among=(0.5, 0.9))

        @classmethod
        def prepare(cls, graph, num_classes, rng):
            return {"secret": rng.random(1)}

        def fit(self, view, rng):
            seen.append(view.prepared["secret"][0])
            return replace(inner, alpha=self.alpha).fit(view, rng)

    Counted.validates, by = validates, (f"{__name__}.{Counted.__qualname__}",)
    found = propose(attack_view(small), Counted(), prepared={"secret": np.ones(1)}, prepared_by=by)
    assert limit / 2 < len(seen) == found.details["victim_fits"] <= limit
    assert 1 not in seen


def test_its_flips_pass_a_filter(small):
    class Strict(Filter):
        name = "strict"

        def relabel(self, view, rng):
            true = small.labels[view.train_nodes]
            return np.where((true == 2) & (view.train_labels == 1), 1, true)

    victim = answering(small, lambda counts: [2] * bool(counts[2, 1] >= 5), holds_out=True)
    found = propose(attack_view(small), Strict().then(victim), attack=Brief)
    assert ((small.labels[found.nodes] == 2) & (found.labels == 1)).sum() >= 5


def test_fits_that_diverge_do_not_stop_it(small):
    class Fragile(Defense):
        name = "fragile"

        def fit(self, view, rng):
            if view.train_labels.sum() % 3 == 0:
                raise DivergedError("No finite model.")
            return resolve("defense", "label-propagation").fit(view, rng)

    assert len(propose(attack_view(small), Fragile(), attack=Brief)) == 6


class Late(GCN):
    """Learns nothing for 30 epochs, which is more than a quarter of its patience."""

    name = "late"

    def loss(self, logits, targets, epoch):
        return super().loss(logits, targets, epoch) * (epoch >= 30)


@pytest.mark.parametrize(("kind", "patience"), [(GCN, 25), (Late, 100)])
def test_it_stops_training_sooner_only_where_that_changes_little(kind, patience):
    defense = kind(patience=100, learning_rate=0.05, dropout=0, weight_decay=0)
    victim = Victim(
        view := attack_view(load_dataset("demo"), 200), defense, np.random.default_rng(0)
    )
    victim.mean(view.train_labels, range(4))
    victim.shorten_training(view.train_labels)
    assert (victim.choices[0].patience, victim.spent) == (patience, 8)
    again = Victim(view, victim.choices[0], np.random.default_rng(0))
    assert again.mean(view.train_labels, range(4)) == victim.mean(view.train_labels, range(4))


@pytest.mark.parametrize("classes", [1, 3])
def test_fits_that_agree_only_by_predicting_one_class_are_not_repeatable(small, rng, classes):
    class Fixed(Defense):
        name, validates = "fixed", False

        def fit(self, view, rng):
            return Predictions(small.labels % classes)

    view = attack_view(small)
    assert Victim(view, Fixed(), rng).is_repeatable(view.train_labels) == (classes > 1)


def test_it_keeps_the_poison_of_max_error_where_none_is_clearly_stronger(small):
    class Indifferent(Defense):
        name = "indifferent"

        def fit(self, view, rng):
            return Predictions(small.labels)

    found = propose(attack_view(small), Indifferent(), attack=Brief)
    rival = propose(attack_view(small), None, attack=MaxError)
    assert found.details["winner"] == "max-error"
    np.testing.assert_array_equal([found.nodes, found.labels], [rival.nodes, rival.labels])


def test_kept_candidates_do_not_change_the_poison(small):
    view, victim = attack_view(small), resolve("defense", "label-propagation")
    first, second = (propose(view, victim, 5, Brief) for _ in range(2))
    assert first.details == second.details
    np.testing.assert_array_equal(first.nodes, second.nodes)


def test_the_imitation_predicts_the_victims_scores_better_than_the_usual_surrogate(rng):
    view = attack_view(load_dataset("demo:nodes=400,classes=3,features=30"), 60)
    maker = candidates_for(view, 12, rng)
    poisons = [x.labels for family in maker.families for x in family]
    victim = Victim(view, resolve("defense", "label-propagation"), rng)
    for draw, labels in enumerate(poisons[::2]):
        victim.score(labels, draw)
    seen = [*victim.observations.values()]
    imitation = Imitation(view, maker.surrogate.kernel, maker.points, seen, rng)
    unseen = poisons[1::2]
    actual = np.array([np.mean([victim.score(x, 100 + i) for i in range(20)]) for x in unseen])
    fitted, usual = (
        np.abs(estimates(x, unseen) - actual).mean() for x in (imitation, maker.surrogate)
    )
    assert fitted < min(0.025, usual / 2)
    assert torch.isfinite(imitation.weights).all()


@pytest.mark.parametrize(("flips", "left"), [(1, 1), (60, 0.15)])
def test_it_takes_the_least_and_the_largest_budget(small, flips, left):
    found = propose(attack_view(small), resolve("defense", "label-propagation"), flips, Brief)
    assert 1 <= len(found) <= flips
    assert found.details["estimate"] < left


def test_it_hides_a_rare_class_without_flipping_others_to_it(small):
    view = attack_view(small)
    rare = view.train_labels == 0
    keep = ~rare | (rare.cumsum() <= 4)
    view = replace(
        view,
        num_classes=2,
        train_nodes=view.train_nodes[keep],
        train_labels=rare[keep].astype(np.intp),
        test_labels=(view.test_labels == 0).astype(np.intp),
        metric=Metric("recall", 1),
    )

    class NeedsOneExample(Defense):
        name = "needs-one-example"

        def fit(self, view, rng):
            return Predictions((small.labels == 0) * view.pooled().train_labels.max())

    assert propose(view, NeedsOneExample(), 12, Brief).labels.tolist() == [0] * 4


@pytest.mark.parametrize("step", [1, -1])
def test_it_attacks_a_defence_that_drops_or_adds_labels(small, step):
    class Screening(Defense):
        name = "screening"
        alpha: float = tuned(0.9, among=(0.5, 0.9))

        def screen(self, view, rng):
            others = np.setdiff1d(np.arange(len(small.labels)), view.train_nodes)[:30]
            labels = small.labels.copy()
            labels[view.train_nodes] = view.train_labels
            nodes = np.union1d(view.train_nodes, others) if step > 0 else view.train_nodes[::2]
            return self, replace(view, train_nodes=nodes, train_labels=labels[nodes])

        def fit(self, view, rng):
            validated.append(view.validation_nodes)
            return resolve("defense", "label-propagation").fit(view, rng)

    view, validated = attack_view(small), []
    victim = Victim(view, Screening(), np.random.default_rng(0))
    victim.tune(view.train_labels, 2, np.random.default_rng(0))
    victim.score(view.train_labels)
    [seen] = victim.observations.values()
    assert set(view.train_nodes[seen.trained]) == set(view.train_nodes) - set(validated[-1])


def test_without_tuning_it_attacks_the_untuned_victim(small):
    class Watching(Attack):
        name, adaptive = "watching", True

        def propose(self, view, flips, rng):
            found = view.flips_to(view.train_labels)
            return replace(found, details={"tuned": len(view.victim.search_space)})

    study = ONCE | {"attack": Watching(), "defense": "label-propagation"}
    rows = [evaluate(small, **study | {"pitfalls": x}).rows[0] for x in ((), "p5")]
    assert [row.details["tuned"] > 0 for row in rows] == [True, False]


def test_a_grid_runs_without_its_impossible_pairs(small, caplog):
    study = {"attack": ["meta-bin:steps=1", "random"], "defense": ["gcn:epochs=2", "ridge-sgc"]}
    rows = evaluate(small, **study, **ONCE).rows
    assert {(row.attack[:4], row.defense[:3]) for row in rows} == {
        ("meta", "gcn"),
        ("rand", "gcn"),
        ("rand", "rid"),
    }
    assert caplog.text.count("Skipped meta-bin:steps=1 against ridge-sgc: ") == 1
    with pytest.raises(LabpoisonError, match="differentiates"):
        evaluate(small, attack=["meta-bin", "none"], defense="ridge-sgc", **ONCE)
    with pytest.raises(LabpoisonError, match="would try"):
        evaluate(small, attack=["exhaustive", "random"], defense="ridge-sgc", **ONCE)
