"""Fit boosted trees, on all the training labels or on all but one fold of them."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from labpoison_core import DefenderView
from labpoison_core.arrays import Floats, Ints
from labpoison_defenses.decision import decision_weights
from labpoison_defenses.trees.aggregates import aggregates
from labpoison_defenses.trees.defaults import LEAVES, RATE, ROUNDS

FOLDS = 5


@dataclass(frozen=True)
class Trees:
    """Predicts the class whose probability, times its factor, is the highest."""

    model: HistGradientBoostingClassifier
    table: Floats
    factors: Floats

    def class_scores(self, nodes: Ints) -> Floats:
        scores, seen = np.zeros((len(nodes), len(self.factors))), self.model.classes_
        scores[:, seen] = self.model.predict_proba(self.table[nodes]) if len(seen) > 1 else 1
        return scores

    def predict(self, nodes: Ints) -> Ints:
        return (self.class_scores(nodes) * self.factors).argmax(1)


def fit_trees(
    view: DefenderView, seed: int, rounds: int = ROUNDS, leaves: int = LEAVES, rate: float = RATE
) -> Trees:
    table, labels = aggregates(view.graph), view.train_labels
    model = HistGradientBoostingClassifier(
        learning_rate=rate,
        max_iter=rounds,
        max_leaf_nodes=max(2, leaves),
        min_samples_leaf=int(np.clip(len(labels) // 30, 2, 20)),
        l2_regularization=1.0,
        max_features=0.3,
        max_bins=63,
        early_stopping=False,
        random_state=seed,
    )
    weights = view.metric.class_weights(labels, view.num_classes)
    trees = Trees(model.fit(table[view.train_nodes], labels), table, weights)
    held_out = trees.class_scores(nodes) if len(nodes := view.validation_nodes) else np.empty(0)
    factors = decision_weights(view.metric, weights, view.validation_labels, held_out)
    return replace(trees, factors=factors)


def held_out_probabilities(view: DefenderView, folds: int = FOLDS) -> Floats:
    """Return each training node's probabilities under trees that did not see its label."""
    nodes, labels = view.train_nodes, view.train_labels
    fold_of = np.empty(len(nodes), np.intp)
    shuffled = np.random.default_rng(0).permutation(len(nodes))
    fold_of[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(nodes)) % folds
    probabilities = np.empty((len(nodes), view.num_classes))
    for fold in np.unique(fold_of):
        rest = replace(
            view, train_nodes=nodes[fold_of != fold], train_labels=labels[fold_of != fold]
        )
        trees = fit_trees(rest, int(fold))
        probabilities[fold_of == fold] = trees.class_scores(nodes[fold_of == fold])
    return probabilities
