"""The attack's registered class."""

from dataclasses import replace
from typing import ClassVar

from numpy.random import Generator

from labpoison_auto.effort import Effort
from labpoison_core import Attack, AttackerView, Flips, LabpoisonError

VERSION = 1  # Of the candidates and the search. Results of different versions do not compare.


class Auto(Attack):
    """Adapt to any defence: try many poisons on it, and improve the strongest.

    It needs only the victim's ``fit`` and ``predict``, and has no settings. It fits the victim
    at most 80 times, or 400 times if the predictions depend on no fold or seed. It keeps the
    poison of ``max-error`` unless another is clearly stronger. The row's ``details`` name the
    ``winner``.

    Examples
    --------
    >>> from labpoison_core import poison
    >>> data = "demo:nodes=120,classes=3,features=30"
    >>> poison(data, attack=Auto(), victim="label-propagation", flips=3, labeled=12).flips
    3
    """

    name = "auto"
    adaptive = True
    effort: ClassVar[Effort] = Effort(fits=80, repeatable_fits=400)

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        from labpoison_auto.search import find_poison

        if view.victim is None:
            raise LabpoisonError("'auto' needs a victim model to train. Set one with --victim.")
        found = find_poison(view, view.victim, flips, rng, self.effort)
        details = {
            "winner": found.winner.name,
            "estimate": found.estimate,
            "victim_fits": found.fits,
            "version": VERSION,
        }
        return replace(view.flips_to(found.winner.labels), details=details)
