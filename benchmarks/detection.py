"""Compare how well sift and cleanlab rank flipped labels, by AUROC over the labelled nodes.

Cleanlab gets the out-of-sample probabilities of a GCN, and those of boosted trees.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import click
import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from labpoison_audit.budgets import largest_share
from labpoison_audit.detector import detect
from labpoison_core import GCN, DefenderView, NodeDataset, load_dataset, poison
from labpoison_core.arrays import Floats, Ints
from labpoison_core.cli import SeveralValues
from labpoison_core.methods import one_core
from labpoison_core.nn import train
from labpoison_core.node import PoisonedLabels, defender_view
from labpoison_core.study import Budget, Sampling
from labpoison_defenses import Sift
from labpoison_defenses.trees.model import held_out_probabilities

METHODS = ("self_confidence", "normalized_margin", "confidence_weighted_entropy")


def out_of_sample(view: DefenderView, rng: np.random.Generator) -> Floats:
    """Return each label's probabilities under a GCN that neither trained nor stopped on it."""
    probabilities = np.empty((len(view.train_nodes), view.num_classes))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for _, rows in folds.split(view.train_nodes, view.train_labels):
        rest = replace(
            view,
            train_nodes=np.delete(view.train_nodes, rows),
            train_labels=np.delete(view.train_labels, rows),
        )
        model = train(GCN(epochs=100).untuned(), rest, rng)
        probabilities[rows] = model.class_scores(view.train_nodes[rows])
    return probabilities


def poisons(
    data: NodeDataset, attack: str | None, budget: str, splits: int, seed: int
) -> Iterator[tuple[DefenderView, Ints]]:
    """Yield the clean view and the poisoned labels: of a split, or else of the whole graph."""
    for split in range(splits):
        if attack:
            found = poison(data, attack=attack, budget=budget, split=split, seed=seed)
            assert isinstance(found, PoisonedLabels)
            yield defender_view(data, Sampling(seed, split), "cpu")[1], found.poisoned_labels
            continue
        view, rng = DefenderView.of_all_labels(data), np.random.default_rng([seed, split])
        labels, classes = view.train_labels.copy(), data.num_classes
        rows = rng.choice(len(labels), Budget.share(budget).flips(len(labels)), replace=False)
        labels[rows] = (labels[rows] + rng.integers(1, classes, len(rows))) % classes
        yield view, labels


@click.command(cls=SeveralValues, help=__doc__, context_settings={"show_default": True})
@click.option("--dataset", "datasets", multiple=True, default=["cora-ml", "citeseer"])
@click.option("--attack", help="Attack the labels of a split. Without it, flip any at random.")
@click.option("--budget", default="5%")
@click.option("--splits", default=5)
@click.option("--seed", default=0)
def main(datasets: list[str], attack: str | None, budget: str, splits: int, seed: int) -> None:
    for name in datasets:
        data, rng, areas = load_dataset(name), np.random.default_rng(seed), defaultdict(list)
        assert isinstance(data, NodeDataset)
        prepared, listed = Sift.prepare(data.graph, data.num_classes, rng), []
        for clean, labels in poisons(data, attack, budget, splits, seed):
            view = replace(clean, train_labels=labels, prepared=prepared)
            is_flipped = labels != clean.train_labels
            with one_core():
                _, found = detect(Sift(), view, largest_share(data, None), rng)
                models = {"GCN": out_of_sample(view, rng), "trees": held_out_probabilities(view)}
            areas["sift"].append(roc_auc_score(is_flipped, found.scores))
            listed += is_flipped[found.scores > 0.5].tolist()
            for model, probabilities in models.items():
                for method in METHODS:
                    quality = get_label_quality_scores(labels, probabilities, method=method)
                    areas[model + method].append(roc_auc_score(is_flipped, -quality))
        means = {key: np.mean(area) for key, area in areas.items()}
        best = {m: max(means[m + method] for method in METHODS) for m in ("GCN", "trees")}
        print(
            f"{name}: sift {means['sift']:.4f}; cleanlab's best on the GCN {best['GCN']:.4f}, on "
            f"trees {best['trees']:.4f}; {sum(listed)} of {len(listed)} labels over 50% are flips",
            flush=True,
        )


if __name__ == "__main__":
    main()
