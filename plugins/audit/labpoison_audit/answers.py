"""The text and tables of an audit, for both the terminal and the HTML page."""

from dataclasses import dataclass, field

from scipy.stats import binomtest

from labpoison_audit.findings import Audit, Measurement
from labpoison_core.study import percent

LIKELY = 0.5


@dataclass(frozen=True)
class Answer:
    """One section of the report. `bars` holds the indices of the columns drawn as bars."""

    question: str
    text: list[str]
    columns: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    bars: tuple[int, ...] = ()


def answers(audit: Audit, listed: int) -> list[Answer]:
    """Return the sections of the report, with at most `listed` rows in each list of labels."""
    return [
        _damage(audit.measured),
        _dangerous(audit, listed),
        _suspects(audit, listed),
        _defenses(audit),
        _method(audit.measured),
    ]


def _percentage(value: float) -> str:
    return f"{100 * value:.1f}%"


def _damage(measured: Measurement) -> Answer:
    model = measured.defenses[0]
    [at] = (line for line in measured.damage if line.budget == measured.budget)
    text = [
        f"With your labels unchanged, {model.defense} has an accuracy of "
        f"{_percentage(model.clean)} on the held-out labels. With {percent(at.budget)} of the "
        f"labels flipped, it has {_percentage(at.random)} if the flips are random, and "
        f"{_percentage(at.worst)} in the worst case found."
    ]
    if model.clean < measured.baseline + 0.05:
        text.append(
            f"Always predicting the largest class gives {_percentage(measured.baseline)}. The "
            "model is not much better than that, so the lists below may be unreliable."
        )
    rows = [
        [
            percent(line.budget),
            str(line.flips),
            _percentage(line.random),
            _percentage(line.worst),
            line.attack,
        ]
        for line in measured.damage
    ]
    columns = ["flipped", "count", "random flips", "worst found", "strongest attack"]
    return Answer("1. How much accuracy do wrong labels cost?", text, columns, rows, (2, 3))


def _dangerous(audit: Audit, listed: int) -> Answer:
    text = (
        "If just one label were wrong, these would change the most other predictions of a linear "
        "surrogate model. Protect them first. The full list is in dangerous.csv."
    )
    rows = [[d.node, d.label, d.worst_label, str(d.changes)] for d in audit.dangerous[:listed]]
    columns = ["node", "label", "worst wrong label", "predictions changed"]
    return Answer("2. Which labels are the most dangerous if wrong?", [text], columns, rows)


def _suspects(audit: Audit, listed: int) -> Answer:
    likely = sum(suspect.score > LIKELY for suspect in audit.suspects)
    text = (
        f"{likely} of {len(audit.suspects)} labels are more likely wrong than right, judged by "
        "neighbouring and similar nodes. A correct label on an unusual node can also score high, "
        "so check a label before you change it. The full list is in suspects.csv."
    )
    rows = [[s.node, s.label, s.suggested, _percentage(s.score)] for s in audit.suspects[:listed]]
    columns = ["node", "label", "suggested", "suspicion"]
    return Answer("3. Which labels look wrong now?", [text], columns, rows, (3,))


def _defenses(audit: Audit) -> Answer:
    measured = audit.measured
    best, certificate = measured.best, measured.certificate
    proven = ", ".join(f"{_percentage(x)} with {n}" for n, x in certificate.accuracy.items())
    if audit.predictions:
        predictions = (
            f"Its predictions for the {len(audit.predictions)} unlabelled nodes are in "
            "predictions.csv."
        )
    else:
        predictions = "Every node has a label, so there is nothing to predict."
    text = [
        f"With {percent(measured.budget)} of the labels flipped, {best.defense} has the highest "
        f"accuracy in the worst case found: {_percentage(best.worst)}. {predictions}",
        f"Certified: whichever labels are flipped, {certificate.defense} has an accuracy of at "
        f"least {proven} flipped. The certificate covers {certificate.covers}.",
    ]
    if "sift-aware" not in measured.attacks:
        text.append(
            "The adaptive attack on sift was skipped, because it is too slow with this many "
            "labels. Expect sift to have a lower accuracy under an adaptive attack."
        )
    ranked = sorted(measured.defenses, key=lambda score: -score.worst)
    rows = [[s.defense, _percentage(s.clean), _percentage(s.worst), s.attack] for s in ranked]
    columns = ["defence", "no flips", "worst found", "strongest attack"]
    return Answer(
        "4. Which defence is most robust, and what is certified?", text, columns, rows, (1, 2)
    )


def _method(measured: Measurement) -> Answer:
    held = "Your own test set" if measured.own_split else "A random quarter"
    right = round(measured.defenses[0].clean * measured.held_out)
    low, high = binomtest(right, measured.held_out).proportion_ci(method="wilson")
    runs = "1 run" if measured.splits == 1 else f"{measured.splits} runs"
    trusted = (
        f"Your {measured.trusted} trusted labels are never flipped or listed as suspects. "
        if measured.trusted
        else ""
    )
    text = [
        f"{held} ({measured.held_out} labels) was held out of training. Every accuracy is "
        f"measured on these labels and averaged over {runs}. The held-out labels may themselves "
        "be wrong. With this many, the 95% confidence interval of the first accuracy above is "
        f"{_percentage(low)} to {_percentage(high)}.",
        f"The percentages of flipped labels refer to the other {measured.exposed} labels, and at "
        f"least one is flipped. {trusted}The attacks know the graph, all the labels and which "
        f"nodes are held out. They are {', '.join(measured.attacks)}; a stronger one may exist.",
        "This protocol is cheaper than that of labpoison eval: fewer splits, one fit, and no "
        "tuning. The lists of labels are computed from all labels, with none held out.",
    ]
    return Answer("How this was measured", text)
