"""The sections of an audit below its summary, for both the terminal and the HTML page."""

from collections import Counter
from dataclasses import dataclass, field

from labpoison_audit.annotators import LEVEL, LIKELY
from labpoison_audit.findings import Audit
from labpoison_audit.summary import likely_wrong
from labpoison_audit.wording import ATTACKS, METRICS, counted, metric_name, percentage
from labpoison_core.study import percent

CLASSES_SHOWN = 20
FEW_HELD_OUT = 50


@dataclass(frozen=True)
class Answer:
    """One section. `bars` holds the indices of the columns that the page draws as bars."""

    key: str
    question: str
    text: list[str]
    columns: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    bars: tuple[int, ...] = ()


def answers(audit: Audit, listed: int, suspects: int) -> list[Answer]:
    """Return the sections that say something. A list has at most `suspects` or `listed` rows."""
    sections = [_damage(audit), _classes(audit), _defenses(audit)]
    sections += [_annotators(audit, max(listed, 12))] if audit.annotators else []
    sections += [_suspects(audit, suspects)]
    sections += [_dangerous(audit, listed)] if audit.dangerous else []
    return [*sections, _method(audit)]


def _damage(audit: Audit) -> Answer:
    measured, name = audit.measured, metric_name(audit.metric)
    model = measured.defenses[0]
    text = (
        f"Models are judged by {name}: {METRICS[audit.metric]}. With your labels unchanged, "
        f"{model.defense} scores {percentage(model.clean)} on the held-out labels. Always naming "
        f"the largest class scores {percentage(measured.baseline)}."
    )
    rows = [
        [
            percent(x.budget),
            str(x.flips),
            percentage(x.random),
            percentage(x.worst),
            _attack(x.attack),
        ]
        for x in measured.damage
    ]
    columns = ["flipped", "count", "random flips", "worst found", "strongest attack"]
    return Answer("damage", "What do wrong labels cost?", [text], columns, rows, (2, 3))


def _attack(name: str) -> str:
    return ATTACKS.get(name, name)


def _classes(audit: Audit) -> Answer:
    measured = audit.measured
    models = {x.defense: x for x in (measured.defenses[0], measured.best) if x}
    rows = [
        [
            x.name,
            f"{x.tested:.0f}",
            label,
            *map(percentage, (x.recall, x.worst_recall, x.precision, x.worst_precision)),
        ]
        for label, model in models.items()
        for x in sorted(model.classes, key=lambda each: each.tested)[:CLASSES_SHOWN]
    ]
    text = [
        "Recall is the share of a class that a model finds. Precision is the share of the nodes "
        "that it gives that class which have it. 'Attacked' is the worst case at "
        f"{percent(measured.budget)}."
    ]
    if len(measured.defenses[0].classes) > CLASSES_SHOWN:
        text.append(f"These are the {CLASSES_SHOWN} smallest classes; audit.json has all.")
    columns = ["class", "held out", "model", "recall", "attacked", "precision", "attacked"]
    return Answer("classes", "Which classes suffer?", text, columns, rows, (3, 4, 5, 6))


def _defenses(audit: Audit) -> Answer:
    measured, certificate = audit.measured, audit.measured.certificate
    text = [
        f"Each model's {metric_name(audit.metric)}, with your labels and with "
        f"{percent(measured.budget)} of them flipped."
    ]
    if audit.predictions:
        text.append(
            f"predictions.csv has the classes and scores that {audit.predicted_by} gives the "
            f"{counted(len(audit.predictions), 'unlabelled node')}; --predict-with chooses the "
            "model."
        )
    if proven := {n: x for n, x in certificate.accuracy.items() if x > measured.baseline_accuracy}:
        bounds = ", ".join(f"{percentage(bound)} with {count}" for count, bound in proven.items())
        text.append(
            f"Certified: whichever labels are flipped, {certificate.defense} has an accuracy of at "
            f"least {bounds} flipped. The certificate covers {certificate.covers}."
        )
    if "auto" not in measured.attacks and audit.best_defense:
        text.append(
            "The attack that adapts to each defence was skipped, because it is too slow with "
            "this many labels. Expect a lower score under it."
        )
    rows = [
        [
            x.defense,
            percentage(x.clean),
            percentage(x.worst),
            "recommended" if x is measured.best else x.objection or "",
            x.summary,
        ]
        for x in sorted(measured.defenses, key=lambda x: (bool(x.objection), -x.worst))
    ]
    columns = ["model", "no flips", "worst found", "remark", "what it is"]
    return Answer("defenses", "Which model should you train?", text, columns, rows, (1, 2))


def _annotators(audit: Audit, listed: int) -> Answer:
    text = (
        "'Suspicious' counts the labels that are probably wrong or among the 1% most suspicious "
        "of their class; 'expected' is what the source's mix of classes would give. If all are "
        f"equally careful, the chance that any is flagged is below {LEVEL:.0%}. A source that "
        "gets the hard cases can be flagged too. 'If malicious' is your model's "
        f"{metric_name(audit.metric)} if that source alone hides or inverts all its labels. "
        "annotators.csv has every source."
    )
    rows = [
        [
            x.name,
            str(x.labels),
            str(x.suspects),
            f"{x.expected:.1f}",
            f"{x.p_value:.2g}",
            "-" if x.worst is None else percentage(x.worst),
            "flagged" if x.flagged else "",
        ]
        for x in audit.annotators[:listed]
    ]
    columns = ["source", "labels", "suspicious", "expected", "p-value", "if malicious", "verdict"]
    return Answer("annotators", "Is any source of labels suspect?", [text], columns, rows, (5,))


def _suspects(audit: Audit, listed: int) -> Answer:
    detector, question = audit.detector, "Which labels look wrong now?"
    test = (
        f"As a test, {detector.planted} random flips were planted in a copy of the labels. The "
        f"detector ranked a flip above another label {detector.auroc:.0%} of the time (its AUROC), "
        f"and {detector.auroc_within_class:.0%} among labels of the same class; chance is 50%."
    )
    if not detector.usable:
        return Answer(
            "suspects", question, [f"{test} That is too low for a list to be worth checking."]
        )
    directions = Counter((x.label, x.suggested) for x in audit.suspects if x.score > LIKELY)
    kinds = "; ".join(f"{n} labelled {a} look like {b}" for (a, b), n in directions.most_common(4))
    text = [
        f"{test} The suspicion is calibrated by that test. Coordinated flips are harder to find.",
        f"{likely_wrong(audit):,} of {len(audit.suspects):,} labels are more likely wrong than "
        "right"
        + (f": {kinds}. " if kinds else ". ")
        + "A correct label on an unusual node can also score high, so check a label before you "
        "change it. suspects.csv has them all, and --direction lists one kind.",
    ]
    rows = [
        [x.node, x.label, x.suggested, percentage(x.score), x.evidence]
        for x in audit.suspects[:listed]
    ]
    columns = ["node", "labelled", "looks like", "suspicion", "evidence"]
    return Answer("suspects", question, text, columns, rows, (3,))


def _dangerous(audit: Audit, listed: int) -> Answer:
    text = (
        "If just one label were wrong, these would change the most other predictions of a simple "
        "linear model. Protect them first. The full list is in dangerous.csv."
    )
    rows = [
        [x.node, x.label, x.worst_label, str(x.changes)]
        for x in audit.dangerous[:listed]
        if x.changes
    ]
    columns = ["node", "label", "worst wrong label", "predictions changed"]
    return Answer(
        "dangerous", "Which labels are the most dangerous if wrong?", [text], columns, rows
    )


def _method(audit: Audit) -> Answer:
    measured = audit.measured
    held = "Your own test set" if measured.own_split else "A random quarter"
    held = "The latest quarter" if measured.by_time else held
    smallest = min(measured.defenses[0].classes, key=lambda each: each.tested)
    few = (
        f" Only {smallest.tested:.0f} of them are '{smallest.name}', so each one moves that "
        f"class's recall by {100 / max(smallest.tested, 1):.0f} points, and small differences may "
        "be chance."
    )
    trusted = f"Your {measured.trusted} trusted labels are never flipped or listed as suspects. "
    attacks = "; ".join(f"{_attack(name)} ({name})" for name in measured.attacks)
    text = [
        f"{held} ({measured.held_out} labels) was held out of training. Every score is measured "
        f"on these labels and averaged over {counted(measured.splits, 'run')}. The held-out "
        f"labels may themselves be wrong.{few if smallest.tested < FEW_HELD_OUT else ''}",
        f"The percentages of flipped labels refer to the other {measured.exposed} labels, and at "
        f"least one is flipped. {trusted if measured.trusted else ''}The attacks know the graph, "
        f"all the labels and which nodes are held out. They are: {attacks}. A stronger one may "
        "exist. A model that cannot be recommended meets only one of them.",
        "This protocol is cheaper than that of labpoison eval: fewer splits, one fit, and no "
        "tuning. The lists of labels are computed from all labels, with none held out.",
    ]
    return Answer("method", "How this was measured", text)
