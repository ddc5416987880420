"""The results of an audit. Accuracies are from 0 to 1; nodes and classes use the data's names."""

from dataclasses import dataclass
from pathlib import Path

from labpoison_defenses import Suspect


@dataclass(frozen=True, kw_only=True)
class BudgetScore:
    """The accuracy of the user's model at one budget.

    Attributes
    ----------
    budget, flips
        The fraction and the number of flipped labels.
    random
        The accuracy under random flips.
    worst, attack
        The worst-case accuracy found, and the name of the strongest attack.
    """

    budget: float
    flips: int
    random: float
    worst: float
    attack: str


@dataclass(frozen=True, kw_only=True)
class DefenseScore:
    """The accuracy of one defence at the audit's budget.

    Attributes
    ----------
    defense
        Its name, with any settings that differ from the defaults.
    clean
        The accuracy with no flips.
    worst, attack
        The worst-case accuracy found, and the name of the strongest attack.
    """

    defense: str
    clean: float
    worst: float
    attack: str


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """A proven lower bound on the accuracy of one defence.

    Attributes
    ----------
    defense
        The name and settings of the certified defence.
    covers
        The conditions under which the bound holds, in words.
    accuracy
        The certified accuracy for each number of flips.
    """

    defense: str
    covers: str
    accuracy: dict[int, float]


@dataclass(frozen=True, kw_only=True)
class InfluentialLabel:
    """The effect of flipping one label, on a linear surrogate model.

    Attributes
    ----------
    node, label
        The node's id and its current label.
    worst_label
        The wrong label that changes the most predictions.
    changes
        The number of other nodes whose prediction it changes, among at most 20,000 nodes.
    """

    node: str
    label: str
    worst_label: str
    changes: int


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """The class that the best defence predicts for an unlabelled node.

    Attributes
    ----------
    node, predicted
        The node's id and the class name.
    """

    node: str
    predicted: str


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """The accuracies measured on held-out labels, averaged over the splits.

    Attributes
    ----------
    splits
        The number of splits.
    held_out, exposed, trusted
        The numbers of test labels, of labels that can be flipped, and of trusted labels. Budgets
        are fractions of `exposed`.
    own_split
        Whether the held-out labels are the dataset's own test set.
    baseline
        The accuracy of always predicting the largest class.
    budget
        The fraction of flipped labels at which the defences are compared.
    attacks
        The names of the attacks that were run.
    damage
        The accuracy of the user's model at each budget, in ascending order of budget.
    defenses
        The accuracy of each defence, the user's model first.
    certificate
        The certified accuracy of ``partition-vote``.
    """

    splits: int
    held_out: int
    exposed: int
    trusted: int
    own_split: bool
    baseline: float
    budget: float
    attacks: list[str]
    damage: list[BudgetScore]
    defenses: list[DefenseScore]
    certificate: Certificate

    @property
    def best(self) -> DefenseScore:
        """The defence with the highest worst-case accuracy; clean accuracy breaks ties."""
        return max(self.defenses, key=lambda score: (score.worst, score.clean))


@dataclass(frozen=True, kw_only=True)
class Audit:
    """The result of `audit`.

    Attributes
    ----------
    dataset, description
        The dataset's name, and a summary of it.
    measured
        The accuracies on held-out labels.
    worst_accuracy
        The worst-case accuracy found for the user's model at the audit's budget.
    best_defense
        The defence with the highest worst-case accuracy.
    dangerous
        The untrusted labels, by descending number of predictions that a flip changes.
    suspects
        The untrusted labels, by descending probability of being wrong.
    predictions
        The best defence's prediction for each unlabelled node.
    folder
        The folder with the HTML page and the CSV lists, or None if nothing was written.
    """

    dataset: str
    description: str
    measured: Measurement
    worst_accuracy: float
    best_defense: str
    dangerous: list[InfluentialLabel]
    suspects: list[Suspect]
    predictions: list[Prediction]
    folder: Path | None
