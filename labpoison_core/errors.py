"""Errors whose message tells the user what to do."""

import difflib
from collections.abc import Iterable


class LabpoisonError(Exception):
    """A problem that the user can correct. The command line prints it without a traceback."""


class BudgetError(LabpoisonError):
    """A budget that is misspelled, or larger than the number of labels."""


class DataError(LabpoisonError):
    """A dataset that is missing, damaged or unsuitable for the protocol."""


class PoisonError(LabpoisonError):
    """An attack proposed a poison that the threat model forbids."""


class DivergedError(LabpoisonError):
    """Training gave no finite model. Tuning records the trial as failed and continues."""


def describe(error: BaseException) -> str:
    """Return the message of `error` on one line, after its type unless it is labpoison's."""
    text = " ".join(str(error).split())
    return text if isinstance(error, LabpoisonError) else f"{type(error).__name__}: {text}"


def suggest(typo: str, names: Iterable[str]) -> str:
    """Return a sentence for an error message that offers the closest valid name.

    Parameters
    ----------
    typo
        What the user wrote.
    names
        The valid names. If none is close, the sentence lists all of them.

    Examples
    --------
    >>> suggest("spilts", ["splits", "seed"])
    "Did you mean 'splits'?"
    """
    names = sorted(names)
    likeness = {name: difflib.SequenceMatcher(None, typo.lower(), name).ratio() for name in names}
    needed = max([0.6, *likeness.values()])
    if near := [f"'{name}'" for name in names if likeness[name] >= needed]:
        return f"Did you mean {' or '.join(near)}?"
    return f"Choose from: {', '.join(names)}." if names else "There is none to choose from."
