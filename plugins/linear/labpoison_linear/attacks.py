"""The settings of the linear-surrogate attacks (Lingam et al. 2024, section 4.1)."""

from dataclasses import dataclass
from typing import ClassVar

from numpy.random import Generator

from labpoison_core import Attack, AttackerView, Flips, Positive


@dataclass(frozen=True, kw_only=True)
class LinearAttack(Attack):
    """Makes the flips that most lower the true classes' scores under a ridge surrogate.

    A flip that would not lower them is not made, so some of the budget may stay unspent.

    Attributes
    ----------
    ridge
        The surrogate's λ. By default, the power of ten from 1e-3 to 1e3 with the best
        leave-one-out accuracy on the training labels.
    """

    kernel: ClassVar[str]
    ridge: Positive | None = None

    @property
    def targeting(self) -> str:
        """The rule for which classes a label may become."""
        return "any"

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        from labpoison_linear.poisoning import propose

        return propose(self, view, flips, rng)


class _Fixed(LinearAttack):
    @property
    def targeting(self) -> str:
        return "margin"


class _Binary(LinearAttack):
    @property
    def targeting(self) -> str:
        return "pairs"


class SGC(LinearAttack):
    """The optimal flips, to any class, against a linearised GCN."""

    name, kernel = "sgc", "sgc"


class SGCFix(_Fixed):
    """The optimal flips, each to a preset false class, against a linearised GCN."""

    name, kernel = "sgc-fix", "sgc"


class SGCBin(_Binary):
    """The optimal swaps between the two largest classes, against a linearised GCN."""

    name, kernel = "sgc-bin", "sgc"
