import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import BRIEF, BRIEF_OPTIONS, SMALL, defense_view
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from labpoison_core import GCN, Defense, LabpoisonError, evaluate, tuned
from labpoison_core.contracts import Metric, score_folds


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.integers(0, 2**31), st.integers(2, 5), st.integers(4, 40))
def test_every_metric_is_scikit_learns(seed, classes, size):
    rng = np.random.default_rng(seed)
    labels, scores = np.r_[0, 1, rng.integers(classes, size=size)], rng.random((size + 2, classes))
    predicted = scores.argmax(1)
    one = {"labels": [1], "average": "macro", "zero_division": 0}
    expected = {
        "accuracy": metrics.accuracy_score(labels, predicted),
        "balanced-accuracy": metrics.balanced_accuracy_score(labels, predicted),
        "macro-f1": metrics.f1_score(labels, predicted, average="macro"),
        "recall": metrics.recall_score(labels, predicted, **one),
        "precision": metrics.precision_score(labels, predicted, **one),
        "f1": metrics.f1_score(labels, predicted, **one),
        "average-precision": metrics.average_precision_score(labels == 1, scores[:, 1]),
        "auroc": metrics.roc_auc_score(labels == 1, scores[:, 1]),
    }
    own = {name: Metric(name, 1).score(labels, predicted, scores) for name in expected}
    assert own == pytest.approx(expected)
    values, _ = score_folds(labels, predicted[None], classes, Metric("f1", 1), [scores])
    assert values["scores"] == pytest.approx(expected)


def test_rows_have_every_metric_and_accuracy_stays_accuracy(cli):
    line = f"eval --dataset {SMALL} --attack random {BRIEF_OPTIONS} --json"
    row = json.loads(cli(f"{line} --metric recall --positive 1").stdout)["rows"][0]
    assert row["metric"] == "recall"
    assert len(row["scores"]) == len(row["clean_scores"]) == 8
    assert row["accuracy"] == row["scores"]["accuracy"] != row["scores"]["recall"]


def test_a_metric_of_one_class_needs_a_class_that_exists(small):
    with pytest.raises(LabpoisonError, match="--positive CLASS"):
        evaluate(small, attack="none", metric="recall", **BRIEF)
    with pytest.raises(LabpoisonError, match="no class 'fraud'"):
        evaluate(small, attack="none", metric="recall", positive="fraud", **BRIEF)


class Constant(Defense):
    name = "constant"
    answer: int = tuned(0, among=(0, 1))

    def fit(self, view, rng):
        return self

    def predict(self, nodes):
        return np.full(len(nodes), self.answer)


@pytest.fixture(scope="module")
def rare(small):
    """A tenth of the nodes are of class 1, and they look like many of the others."""
    return replace(
        small,
        labels=((small.labels == 1) & (np.arange(120) % 3 == 0)).astype(int),
        class_names=("legit", "fraud"),
    )


@pytest.mark.parametrize(("metric", "answer"), [("accuracy", 0), ("f1", 1)])
def test_tuning_maximises_the_metric(rare, metric, answer):
    options = BRIEF | {"defense": Constant(), "trials": 8, "splits": 1}
    [row] = evaluate(rare, attack="none", metric=metric, positive="fraud", **options).rows
    assert row.details["chosen"]["answer"] == answer


def test_early_stopping_keeps_the_epoch_that_is_best_by_the_metric(rare):
    def area(metric):
        view = defense_view(rare, metric=metric)
        model = GCN(epochs=40, class_weight="equal").fit(view, np.random.default_rng(0))
        scores = model.class_scores(view.validation_nodes)[:, 1]
        return metrics.roc_auc_score(view.validation_labels, scores)

    assert area(Metric("auroc", 1)) > area(Metric())


def test_class_weights_are_those_of_torchs_cross_entropy(rare):
    class Weighted(GCN):
        name = "weighted"

        def loss(self, logits, targets, epoch):
            weight = torch.tensor([1.0, 5.0])
            return torch.nn.functional.cross_entropy(logits, targets.argmax(1), weight)

    view = defense_view(rare).pooled()
    ours, theirs, equal = (
        defense.fit(view, np.random.default_rng(0)).logits(np.arange(120))
        for defense in (GCN(epochs=9, class_weight=(1, 5)), Weighted(epochs=9), GCN(epochs=9))
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
    assert np.abs(ours - equal).max() > 0.1
    with pytest.raises(LabpoisonError, match="its own loss"):
        Weighted(class_weight="balanced").fit(view, np.random.default_rng(0))


def test_max_error_hides_the_class_that_it_is_told_to():
    def recall(**aim):
        options = BRIEF | {"defense": "label-propagation", "trials": 1}
        report = evaluate(SMALL, attack="max-error:trust=0", budget="15%", **aim, **options)
        return report.summary[0].scores["recall"]

    for name in "012":
        assert recall(metric="recall", positive=name) < 0.5
    assert max(recall(positive=name) for name in "012") > 0.7
