"""What an audit finds. Accuracies run from 0 to 1; nodes and classes go by the user's names."""

from dataclasses import dataclass
from pathlib import Path

from labpoison_defenses import Suspect


@dataclass(frozen=True, kw_only=True)
class Damage:
    """The model's accuracy with `flips` bad labels: at random, and under the worst `attack`."""

    budget: float
    flips: int
    random: float
    worst: float
    attack: str


@dataclass(frozen=True, kw_only=True)
class Standing:
    """A defence's accuracy when clean, and under the worst `attack` at the audit's budget."""

    defense: str
    clean: float
    worst: float
    attack: str


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """The `accuracy` that provably survives each number of flips, and what that `covers`."""

    defense: str
    covers: str
    accuracy: dict[int, float]


@dataclass(frozen=True, kw_only=True)
class Danger:
    """How many other predictions of a linear model change if this label becomes `worst_label`."""

    node: str
    label: str
    worst_label: str
    changes: int


@dataclass(frozen=True, kw_only=True)
class Prediction:
    node: str
    predicted: str


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """What was measured on held-out labels.

    Attributes
    ----------
    held_out, exposed, trusted
        Counts of labels: those measured on, those that budgets are shares of, and the rest.
    own_split
        Whether the held-out labels are the data's own test set.
    baseline
        The accuracy of always naming the largest class.
    defenses
        The user's model first.
    """

    splits: int
    held_out: int
    exposed: int
    trusted: int
    own_split: bool
    baseline: float
    budget: float
    attacks: list[str]
    damage: list[Damage]
    defenses: list[Standing]
    certificate: Certificate

    @property
    def best(self) -> Standing:
        return max(self.defenses, key=lambda standing: (standing.worst, standing.clean))


@dataclass(frozen=True, kw_only=True)
class Audit:
    """`worst_accuracy` is the user's model's, at the budget. The lists run from most to least."""

    dataset: str
    description: str
    measured: Measurement
    worst_accuracy: float
    best_defense: str
    dangerous: list[Danger]
    suspects: list[Suspect]
    predictions: list[Prediction]
    folder: Path | None
