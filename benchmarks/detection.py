"""Compare how well sift and cleanlab rank flipped labels, by AUROC over the labelled nodes."""

from collections import defaultdict
from dataclasses import replace

import click
import numpy as np
from cleanlab.rank import get_label_quality_scores
from scipy.special import softmax
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from labpoison_core import GCN, DefenderView, NodeDataset, load_dataset, poison
from labpoison_core.arrays import Floats
from labpoison_core.cli import SeveralValues
from labpoison_core.methods import one_core
from labpoison_core.nn import train
from labpoison_core.node import PoisonedLabels, defender_view
from labpoison_core.study import Sampling
from labpoison_defenses import Sift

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
        probabilities[rows] = softmax(model.logits(view.train_nodes[rows]), 1)
    return probabilities


@click.command(cls=SeveralValues, help=__doc__, context_settings={"show_default": True})
@click.option("--dataset", "datasets", multiple=True, default=["cora-ml", "citeseer"])
@click.option("--attack", default="sgc-bin")
@click.option("--budget", default="10%")
@click.option("--splits", default=10)
def main(datasets: list[str], attack: str, budget: str, splits: int) -> None:
    for name in datasets:
        data, rng, areas = load_dataset(name), np.random.default_rng(0), defaultdict(list)
        assert isinstance(data, NodeDataset)
        prepared = Sift.prepare(data.graph, data.num_classes, rng)
        for split in range(splits):
            found = poison(data, attack=attack, budget=budget, split=split)
            assert isinstance(found, PoisonedLabels)
            labels, (_, clean) = (
                found.poisoned_labels,
                defender_view(data, Sampling(0, split), "cpu"),
            )
            view = replace(clean, train_labels=labels, prepared=prepared)
            with one_core():
                scores, probabilities = (
                    {"sift": Sift().suspicion(view).scores},
                    out_of_sample(view, rng),
                )
            for method in METHODS:
                quality = get_label_quality_scores(labels, probabilities, method=method)
                scores[f"cleanlab {method}"] = -quality
            for method, score in scores.items():
                areas[method].append(roc_auc_score(labels != found.labels, score))
        for method, area in areas.items():
            print(f"{name} {method}: {np.mean(area):.3f} ± {np.std(area, ddof=1):.3f}")


if __name__ == "__main__":
    main()
