"""An audit in plain words, for the terminal and the page alike."""

from dataclasses import dataclass, field

from scipy.stats import binomtest

from labpoison_audit.findings import Audit, Measurement
from labpoison_core.study import percent

LIKELY = 0.5


@dataclass(frozen=True)
class Answer:
    """`bars` holds the columns whose cells are percentages."""

    question: str
    text: list[str]
    columns: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    bars: tuple[int, ...] = ()


def answers(audit: Audit, listed: int) -> list[Answer]:
    return [
        _damage(audit.measured),
        _dangerous(audit, listed),
        _suspects(audit, listed),
        _defenses(audit),
        _method(audit.measured),
    ]


def _share(value: float) -> str:
    return f"{100 * value:.1f}%"


def _damage(measured: Measurement) -> Answer:
    model = measured.defenses[0]
    [at] = (line for line in measured.damage if line.budget == measured.budget)
    text = [
        f"With your labels as they are, {model.defense} gets {_share(model.clean)} of the held-out "
        f"ones right. With {percent(at.budget)} bad labels it gets {_share(at.random)} if they are "
        f"random, and {_share(at.worst)} in the worst case found."
    ]
    if model.clean < measured.baseline + 0.05:
        text.append(
            f"Always naming the largest class gets {_share(measured.baseline)}. The model has "
            "learnt little more, so the lists below may mean little."
        )
    rows = [
        [
            percent(line.budget),
            str(line.flips),
            _share(line.random),
            _share(line.worst),
            line.attack,
        ]
        for line in measured.damage
    ]
    columns = ["bad labels", "count", "at random", "worst found", "by the attack"]
    return Answer("1. How much accuracy do bad labels cost?", text, columns, rows, (2, 3))


def _dangerous(audit: Audit, listed: int) -> Answer:
    text = (
        "If just one label were wrong, these would change the most other predictions of a linear "
        "stand-in for the model. Protect them first. All are in dangerous.csv."
    )
    rows = [[d.node, d.label, d.worst_label, str(d.changes)] for d in audit.dangerous[:listed]]
    columns = ["node", "label", "worst if it were", "predictions changed"]
    return Answer("2. Which labels are the most dangerous if wrong?", [text], columns, rows)


def _suspects(audit: Audit, listed: int) -> Answer:
    likely = sum(suspect.score > LIKELY for suspect in audit.suspects)
    text = (
        f"{likely} of {len(audit.suspects)} labels look more likely wrong than right, by the nodes "
        "near them and like them. An unusual node looks so too: check before you change one. All "
        "are in suspects.csv."
    )
    rows = [[s.node, s.label, s.suggested, _share(s.score)] for s in audit.suspects[:listed]]
    columns = ["node", "label", "suggested", "suspicion"]
    return Answer("3. Which labels look wrong now?", [text], columns, rows, (3,))


def _defenses(audit: Audit) -> Answer:
    measured = audit.measured
    best, certificate = measured.best, measured.certificate
    proven = ", ".join(f"{_share(x)} with {flips}" for flips, x in certificate.accuracy.items())
    text = [
        f"With {percent(measured.budget)} bad labels, {best.defense} holds best: "
        f"{_share(best.worst)} in the worst case found. "
        + (
            f"Its classes for the {len(audit.predictions)} unlabelled nodes are in predictions.csv."
            if audit.predictions
            else "Every node has a label, so there is nothing to predict."
        ),
        f"Certified: whichever labels are flipped, {certificate.defense} keeps at least {proven} "
        f"flipped. That covers {certificate.covers}.",
    ]
    if "sift-aware" not in measured.attacks:
        text.append(
            "With so many labels no attack was adapted to sift. One that is would do it more harm."
        )
    ranked = sorted(measured.defenses, key=lambda standing: -standing.worst)
    rows = [[s.defense, _share(s.clean), _share(s.worst), s.attack] for s in ranked]
    columns = ["defence", "as labelled", "worst found", "by the attack"]
    return Answer(
        "4. Which defence holds best, and what is certified?", text, columns, rows, (1, 2)
    )


def _method(measured: Measurement) -> Answer:
    held = "Your own test set" if measured.own_split else "A random quarter"
    right = round(measured.defenses[0].clean * measured.held_out)
    low, high = binomtest(right, measured.held_out).proportion_ci(method="wilson")
    text = [
        f"{held} ({measured.held_out} labels) was held out of training, and every accuracy is a "
        f"share of those, averaged over {measured.splits} run{'s' * (measured.splits > 1)}. The "
        "held-out labels may themselves be wrong. On this many, the first accuracy above could by "
        f"chance lie anywhere from {_share(low)} to {_share(high)}.",
        f"The percentages of bad labels are of the other {measured.exposed}, and at least one is "
        "flipped. "
        + f"Your {measured.trusted} trusted labels are never flipped or suspected. "
        * bool(measured.trusted)
        + "The attacks know the graph, all the labels and which nodes are measured. They are "
        f"{', '.join(measured.attacks)}; a stronger one may exist.",
        "This is a lighter protocol than that of labpoison eval: fewer splits, one fit, and no "
        "tuning. The lists of labels use all of them, with none held out.",
    ]
    return Answer("How this was measured", text)
