"""The summary: verdict, damage, what to check, what to train, and the gate."""

from dataclasses import dataclass
from typing import Literal

from labpoison_audit.annotators import LIKELY
from labpoison_audit.findings import MARGIN, Audit, ClassScore, DefenseScore
from labpoison_audit.wording import counted, metric_name, percentage
from labpoison_core.study import percent

EXPOSED = 0.05  # A drop in the score from which a model counts as exposed.


@dataclass(frozen=True)
class Point:
    """One line of the summary. `tone` says whether it is good news."""

    topic: str
    text: str
    tone: Literal["good", "bad", "plain"] = "plain"


def summary(audit: Audit) -> list[Point]:
    return [_verdict(audit), _damage(audit), _to_check(audit), _to_train(audit), _gate(audit)]


def likely_wrong(audit: Audit) -> int:
    return sum(suspect.score > LIKELY for suspect in audit.suspects)


def _verdict(audit: Audit) -> Point:
    model, flips = audit.measured.defenses[0], counted(_flips(audit), "wrong label")
    flagged = [source.name for source in audit.annotators if source.flagged]
    source = f" Labels from {', '.join(flagged[:3])} look wrong unusually often." if flagged else ""
    if model.objection:
        text = f"Your model is {model.objection}, even before any label is flipped."
        return Point("Verdict", text + source, "bad")
    if model.clean - model.worst >= EXPOSED:
        return Point("Verdict", f"Exposed: {flips} can clearly harm your model.{source}", "bad")
    text = f"No attack that was tried clearly harms your model with {flips}.{source}"
    return Point("Verdict", text, "bad" if flagged else "good")


def _flips(audit: Audit) -> int:
    return next(x.flips for x in audit.measured.damage if x.budget == audit.measured.budget)


def _watched(audit: Audit, score: DefenseScore) -> ClassScore:
    """Return the positive class or, without one, the class that the attack harms most."""
    named = (each for each in score.classes if each.name == audit.positive)
    return next(named, max(score.classes, key=lambda each: each.recall - each.worst_recall))


def _damage(audit: Audit) -> Point:
    model = audit.measured.defenses[0]
    watched = _watched(audit, model)
    return Point(
        "Damage",
        f"Flipping {counted(_flips(audit), 'label')} ({percent(audit.measured.budget)}) takes the "
        f"{metric_name(audit.metric)} of {model.defense}, {model.summary}, from "
        f"{percentage(model.clean)} to {percentage(model.worst)}. The share of '{watched.name}' "
        f"that it finds goes from {watched.recall:.0%} to {watched.worst_recall:.0%}, and the "
        f"share of those alerts that are right from {watched.precision:.0%} to "
        f"{watched.worst_precision:.0%}.",
    )


def _to_check(audit: Audit) -> Point:
    flagged = [f"the {x.labels:,} labels from {x.name}" for x in audit.annotators if x.flagged]
    first = f"Review {' and '.join(flagged[:3])}. " if flagged else ""
    if not audit.detector.usable:
        text = "Wrong labels cannot be told from right ones on this graph, so there is no list."
    elif count := likely_wrong(audit):
        text = f"Start at the top of suspects.csv, with {counted(count, 'probably wrong label')}."
    else:
        text = "No single label is probably wrong. suspects.csv ranks them all."
    return Point("Check", first + text)


def _to_train(audit: Audit) -> Point:
    model, best = audit.measured.defenses[0], audit.measured.best
    if best is None:
        text = "No model is better than naming the largest class. Add labels or features."
        return Point("Train", text, "bad")
    if best is model:
        return Point("Train", f"Keep {model.defense}: no other has a better worst case.")
    is_close = best.worst - model.worst < MARGIN and not model.objection
    return Point(
        "Train",
        f"{best.defense}, {best.summary}. It scores {percentage(best.clean)} on your labels and "
        f"{percentage(best.worst)} in the worst case found"
        + (", which is about as good as your model." if is_close else "."),
    )


def _gate(audit: Audit) -> Point:
    worst = f"The worst {metric_name(audit.metric)} found is {audit.worst_score:.4f}"
    if audit.fail_below is None:
        return Point("Gate", f"None is set. {worst}; --fail-below sets the lowest that passes.")
    if audit.passed:
        return Point("Gate", f"Passed. {worst}, and the limit is {audit.fail_below}.", "good")
    return Point("Gate", f"Failed. {worst}, below {audit.fail_below}.", "bad")
