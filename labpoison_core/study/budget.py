"""Budgets, kept apart from counts of flips."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral

from labpoison_core.errors import BudgetError


@dataclass(frozen=True)
class Budget:
    """How many labels an attack may flip.

    Attributes
    ----------
    amount
        A share of the labels (a `Fraction`) or a number of flips (an `int`).

    Examples
    --------
    >>> Budget.share("5%").flips(280), Budget.count(14).fraction(280)
    (14, 0.05)
    """

    amount: Fraction | int

    @classmethod
    def share(cls, value: str | float) -> Budget:
        """Return the budget for a `value` such as ``"10%"`` or ``0.1``, in exact arithmetic."""
        text = str(value).strip()
        if not re.fullmatch(r"(\d+\.?\d*|\.\d+)(e-\d{1,2})?\s*%?|\d+/[1-9]\d*", text):
            raise BudgetError(f"Cannot read the budget '{value}'. Write it as 10% or 0.1.")
        if text.endswith("%"):
            share = Fraction(text[:-1].strip()) / 100
        elif (share := Fraction(text)) >= 1:
            raise BudgetError(
                f"The budget '{value}' is ambiguous. Write {text}% or {float(share / 100):g} "
                f"for a share of the labels, or --flips {int(share)} for a count."
            )
        if share > 1:
            raise BudgetError(f"The budget {value} is more than all the labels.")
        return cls(share)

    @classmethod
    def count(cls, flips: object) -> Budget:
        """Return the budget for a number of `flips`."""
        if not isinstance(flips, Integral) or int(flips) < 0:
            raise BudgetError(f"The number of flips must be a whole number from 0, not {flips}.")
        return cls(int(flips))

    def flips(self, labeled: int) -> int:
        """Return the most flips allowed among `labeled` labels: floor(share x labeled)."""
        if isinstance(self.amount, Fraction):
            return math.floor(self.amount * labeled)
        if self.amount > labeled:
            raise BudgetError(
                f"Cannot make {self.amount} flips: the attacker can reach {labeled} labels. "
                "Lower --flips."
            )
        return self.amount

    def fraction(self, labeled: int) -> float:
        """Return the budget as a share of `labeled` labels."""
        return float(self.amount) if isinstance(self.amount, Fraction) else self.amount / labeled
