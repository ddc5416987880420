"""Plain words for the methods and metrics that an audit names."""

import inspect

from labpoison_core import Defense
from labpoison_core.contracts import Filtered

ATTACKS = {
    "random": "random flips",
    "sgc-bin": "swapping two classes",
    "max-error": "flips chosen to do most harm",
    "auto": "flips tried out on the model itself",
}
METRICS = {
    "accuracy": "the share of nodes that are classified rightly",
    "balanced-accuracy": "the mean over the classes of the share that is found",
    "macro-f1": "a mean of precision and recall in which every class counts equally",
    "recall": "the share of the positive class that is found",
    "precision": "the share of the alerts that are right",
    "f1": "a mean of the precision and the recall of the positive class",
    "average-precision": "the mean precision of the positive class over all thresholds",
    "auroc": "the chance that a positive node is ranked above another",
}
_DEFENSES = {
    "gcn": "a standard graph neural network",
    "sift": "a filter that corrects unlikely labels, with a classifier of its own",
    "label-propagation": "a vote of the nearby labels, without features",
    "boosted-trees": "decision trees on the features of each node and its neighbours",
    "partition-vote": "a vote of models that each see a part of the labels",
}


def explain(defense: Defense) -> str:
    """Return what a defence is. Any other than the audit's own is described by its docstring."""
    if isinstance(defense, Filtered):
        return f"{explain(defense.defense)}, trained on labels that a filter has corrected"
    own = inspect.cleandoc(vars(type(defense)).get("__doc__") or "your own model")
    line = own.partition("\n")[0].rstrip(".")
    return _DEFENSES.get(defense.name) or (
        line[0].lower() + line[1:] if line[1:2].islower() or line[1:2] == " " else line
    )


def metric_name(metric: str) -> str:
    return (
        metric.replace("f1", "F1")
        .replace("auroc", "AUROC")
        .replace("d-a", "d a")
        .replace("e-p", "e p")
    )


def percentage(value: float) -> str:
    return f"{100 * value:.1f}%"


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"
