"""How much work the search may do."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Effort:
    """The most `fits` of a victim, or `repeatable_fits` of one without noise.

    A search that `is_brief` neither imitates the victim nor tests a shorter training, since those
    would take most of its time. It is meant to run beside `max-error`, so it does not fall back on
    that attack's poison.
    """

    fits: int
    repeatable_fits: int
    is_brief: bool = False
