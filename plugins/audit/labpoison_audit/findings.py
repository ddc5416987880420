"""The results of an audit. Scores are from 0 to 1; nodes and classes use the data's names."""

from dataclasses import dataclass
from pathlib import Path

from labpoison_defenses import Suspect

MARGIN = 0.02  # The least difference in a score that counts as clear.


@dataclass(frozen=True, kw_only=True)
class BudgetScore:
    """The score of the user's model at one budget, by the audit's metric.

    Attributes
    ----------
    budget, flips
        The fraction and the number of flipped labels.
    random
        The score under random flips.
    worst, attack
        The worst-case score found, and the name of the strongest attack.
    """

    budget: float
    flips: int
    random: float
    worst: float
    attack: str


@dataclass(frozen=True, kw_only=True)
class ClassScore:
    """How well one defence finds one class.

    Attributes
    ----------
    name, tested
        The class, and the mean number of its held-out labels.
    recall, precision
        With no flips.
    worst_recall, worst_precision
        Under the attack that gave the defence's worst case.
    """

    name: str
    tested: float
    recall: float
    precision: float
    worst_recall: float
    worst_precision: float


@dataclass(frozen=True, kw_only=True)
class DefenseScore:
    """The score of one defence at the audit's budget, by the audit's metric.

    Attributes
    ----------
    defense
        Its name, with any settings that differ from the defaults.
    summary
        What it is, in a line.
    clean
        The score with no flips.
    worst, attack
        The worst-case score found, and the name of the strongest attack.
    classes
        Each class's recall and precision.
    objection
        Why it cannot be recommended, or None. Except for the user's model, such a defence meets
        only the attack ``max-error``.
    """

    defense: str
    summary: str
    clean: float
    worst: float
    attack: str
    classes: list[ClassScore]
    objection: str | None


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
    """The class that a defence predicts for an unlabelled node.

    Attributes
    ----------
    node, predicted
        The node's id and the class name.
    score, scores
        The model's score for that class and, among at most 20 classes, for each. They rank nodes,
        and are not calibrated. A rare class can be predicted although another scores higher.
    """

    node: str
    predicted: str
    score: float
    scores: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class Detector:
    """How well the suspicion score found random flips that the audit planted in a copy.

    Attributes
    ----------
    name
        The defence that gives the score.
    auroc
        The chance that a planted flip scores higher than another label.
    auroc_within_class
        The same among labels of one class, where the sizes of the classes give nothing away.
    usable
        Whether both are high enough for a list of suspects: 0.8 and 0.7.
    planted
        The number of flips.
    """

    name: str
    auroc: float
    auroc_within_class: float
    usable: bool
    planted: int


@dataclass(frozen=True, kw_only=True)
class Annotator:
    """One source of labels.

    Attributes
    ----------
    name, labels
        Its name, and how many of its labels are not trusted.
    flagged
        Whether it has more suspicious labels than chance explains.
    suspects, expected
        Its labels that are probably wrong or among the most suspicious 1% of their class, and how
        many its mix of classes would give.
    suspicion
        The mean suspicion of its labels.
    p_value
        Corrected for the number of sources.
    worst
        The score of the user's model if this source is malicious; None if that was not run.
    """

    name: str
    labels: int
    flagged: bool
    suspects: int
    expected: float
    suspicion: float
    p_value: float
    worst: float | None = None


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """The scores measured on held-out labels, averaged over the splits.

    Attributes
    ----------
    splits
        The number of splits.
    held_out, exposed, trusted
        The numbers of test labels, of labels that can be flipped, and of trusted labels. Budgets
        are fractions of `exposed`.
    own_split, by_time
        Whether the held-out labels are the dataset's own test set, or the latest ones.
    baseline, baseline_accuracy
        The score, and the accuracy, of always predicting the largest class.
    budget
        The fraction of flipped labels at which the defences are compared.
    attacks
        The names of the attacks that were run.
    damage
        The score of the user's model at each budget, in ascending order of budget.
    defenses
        The score of each defence, the user's model first.
    certificate
        The certified accuracy of ``partition-vote``.
    """

    splits: int
    held_out: int
    exposed: int
    trusted: int
    own_split: bool
    by_time: bool
    baseline: float
    baseline_accuracy: float
    budget: float
    attacks: list[str]
    damage: list[BudgetScore]
    defenses: list[DefenseScore]
    certificate: Certificate

    @property
    def best(self) -> DefenseScore | None:
        """The defence to recommend: that with the highest worst case, if it has no objection."""
        eligible = (score for score in self.defenses if not score.objection)
        return max(eligible, key=lambda score: (score.worst, score.clean), default=None)


@dataclass(frozen=True, kw_only=True)
class Audit:
    """The result of `audit`.

    Attributes
    ----------
    dataset, description, left_out
        The dataset's name, a summary of it, and what of it was not read.
    metric, positive
        What the models are judged by, and the class that is watched, if any.
    measured
        The scores on held-out labels.
    worst_score, worst_accuracy
        The worst case found for the user's model at the audit's budget: by the metric, and by
        accuracy.
    fail_below, passed
        The gate's threshold, and whether `worst_score` reaches it; None without a gate.
    best_defense
        The recommended defence, or None if none is better than naming the largest class.
    dangerous
        The untrusted labels, by descending number of predictions that a flip changes; empty if no
        single flip changes any.
    detector, suspects
        The test of the suspicion score, and the untrusted labels by descending probability of being
        wrong. There are none if the detector is not usable.
    annotators
        The sources of the labels, the most suspect first.
    predicted_by, predictions
        A defence, and its prediction for each unlabelled node.
    folder
        The folder with the HTML page and the CSV lists, or None if nothing was written.
    """

    dataset: str
    description: str
    left_out: list[str]
    metric: str
    positive: str | None
    measured: Measurement
    worst_score: float
    worst_accuracy: float
    fail_below: float | None
    passed: bool | None
    best_defense: str | None
    dangerous: list[InfluentialLabel]
    detector: Detector
    suspects: list[Suspect]
    annotators: list[Annotator]
    predicted_by: str
    predictions: list[Prediction]
    folder: Path | None
