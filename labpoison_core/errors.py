"""Errors whose message tells the user what to do."""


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
