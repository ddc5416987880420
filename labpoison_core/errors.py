"""Errors whose message tells the user what to do."""

import difflib
from collections.abc import Iterable


class LabpoisonError(Exception):
    """A problem that the user can mend. The command line prints it as one line."""


class BudgetError(LabpoisonError):
    """A budget that is misspelled or that the data cannot supply."""


class DataError(LabpoisonError):
    """A dataset that is missing, damaged or unfit for the protocol."""


class PoisonError(LabpoisonError):
    """An attack proposed something that the threat model forbids."""


class DivergedError(LabpoisonError):
    """Training gave no finite model. Tuning records the trial as failed and goes on."""


def describe(error: BaseException) -> str:
    """Say in one line what went wrong."""
    text = " ".join(str(error).split())
    return text if isinstance(error, LabpoisonError) else f"{type(error).__name__}: {text}"


def suggest(typo: str, names: Iterable[str]) -> str:
    """Name the nearest of `names`, or all of them if none is near."""
    names = sorted(names)
    likeness = {name: difflib.SequenceMatcher(None, typo.lower(), name).ratio() for name in names}
    needed = max([0.6, *likeness.values()])
    if near := [f"'{name}'" for name in names if likeness[name] >= needed]:
        return f"Did you mean {' or '.join(near)}?"
    return f"Choose from: {', '.join(names)}." if names else "There is none to choose from."
