"""Attack the labels, and score each defence on those held out."""

from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np

from labpoison_audit.annotators import MaliciousSource
from labpoison_audit.findings import (
    MARGIN,
    BudgetScore,
    Certificate,
    ClassScore,
    DefenseScore,
    Measurement,
)
from labpoison_audit.holdout import draw_roles
from labpoison_audit.wording import explain
from labpoison_auto import Auto
from labpoison_auto.effort import Effort
from labpoison_baselines.heuristics import Random
from labpoison_certify.evaluator import Certify
from labpoison_core import (
    Attack,
    Defense,
    LabpoisonError,
    NodeDataset,
    Report,
    Row,
    Study,
    evaluate,
    resolve,
)
from labpoison_core.arrays import Ints
from labpoison_core.contracts import Metric
from labpoison_core.data import TEST, TRAIN, TRUSTED, VALIDATION
from labpoison_core.study import Budget, WorstCase
from labpoison_defenses import BoostedTrees, PartitionVote
from labpoison_linear import MaxError, SGCBin

COMPARED_DEFENSES = ("gcn", "sift", "sift+gcn", "label-propagation")
MAX_LABELS_FOR_ADAPTIVE = 2500  # Even a brief `auto` fits each defence many times.
SPLITS = {500: 5, 5000: 2}  # Maximum number of labels: number of splits. Larger data gets one.
PARTITION_RANGE = (3, 21)
LABELS_PER_CLASS = 5  # In each partition of the certified vote, approximately.


class BriefAuto(Auto):
    """`Auto` with fewer fits of the victim."""

    effort = Effort(fits=12, repeatable_fits=120, is_brief=True)


def surrogate_rank(dataset: NodeDataset) -> int | None:
    """Return the `rank` for the linear surrogate: a limit only if the data is large."""
    return 256 if min(dataset.num_features, int((dataset.labels >= 0).sum())) > 1000 else None


@dataclass(frozen=True)
class Measured:
    """A measurement, the defences by their labels, and the runs behind it."""

    measurement: Measurement
    defenses: dict[str, Defense]
    report: Report
    worst_accuracy: float
    sources: dict[str, float]  # The model's worst case if each source of labels is malicious.


class Experiment:
    """The splits and methods of one audit. The first of `models` is the user's."""

    def __init__(
        self,
        dataset: NodeDataset,
        models: list[Defense],
        metric: Metric,
        trusted: Ints,
        splits: int | None,
        study: dict[str, Any],
    ) -> None:
        labeled = int((dataset.labels >= 0).sum())
        splits = splits or next((count for most, count in SPLITS.items() if labeled <= most), 1)
        self.roles = draw_roles(dataset, trusted, splits, study.get("seed") or 0)
        self.dataset, self.metric, self.model = dataset, metric, models[0]
        self.exposed = int(np.isin(self.roles[0], (TRAIN, VALIDATION)).sum())
        positive = None if metric.positive is None else dataset.class_names[metric.positive]
        self.study: dict[str, Any] = study | {
            "splits": splits,
            "metric": metric.name,
            "positive": positive,
        }
        parts = np.clip(self.exposed // (LABELS_PER_CLASS * dataset.num_classes), *PARTITION_RANGE)
        self.vote = PartitionVote(partitions=int(parts))
        trees = [BoostedTrees()] if BoostedTrees.suits(dataset.graph, dataset.num_classes) else []
        compared = [*models, *(resolve("defense", x) for x in COMPARED_DEFENSES), *trees, self.vote]
        self.defenses = {defense.label: defense for defense in compared}

    def run(self, budget: Budget, budgets: list[Budget], sources: list[str]) -> Measured:
        """Compare the defences at `budget`, and attack the user's model at all the `budgets`.

        A defence meets all the attacks only if its clean score allows recommending it.
        """
        shares = sorted({*budgets, budget}, key=lambda share: share.amount)
        flips = {x: max(x.flips(self.exposed), 1 if x.amount else 0) for x in shares}
        attacks: list[Attack] = [SGCBin(rank=surrogate_rank(self.dataset)), MaxError()]
        attacks += [BriefAuto()] if self.exposed <= MAX_LABELS_FOR_ADAPTIVE else []
        others = [count for count in flips.values() if count != flips[budget]]
        plan = self._comparison([MaxError()], flips[budget], list(self.defenses))
        plan.append(Study(attack=Random(), flips=list(flips.values()), defense=self.model))
        if others:  # Without its trial fits.
            plan.append(Study(attack=MaxError(trust=0), flips=others, defense=self.model))
        malicious = {name: self._malicious(name) for name in sources}
        plan += [
            Study(attack=each, budget="100%", defense=self.model) for each in malicious.values()
        ]
        objections = self._objections(self._evaluate(plan))
        eligible = [x for x in self.defenses if not objections[x] or x == self.model.label]
        report = self._evaluate(plan + self._comparison(attacks, flips[budget], eligible))

        def rows(defense: str, count: int) -> list[Row]:
            own = (row for row in report.rows if not row.attack.startswith(MaliciousSource.name))
            return [row for row in own if (row.defense, row.flips_allowed) == (defense, count)]

        measurement = Measurement(
            splits=len(self.roles),
            held_out=int((self.roles[0] == TEST).sum()),
            exposed=self.exposed,
            trusted=int((self.roles[0] == TRUSTED).sum()),
            own_split=self.dataset.own_splits > 0 and self.dataset.times is None,
            by_time=self.dataset.times is not None,
            baseline=self._baseline(self.metric),
            baseline_accuracy=self._baseline(Metric()),
            budget=float(budget.amount),
            attacks=[attack.name for attack in (Random(), *attacks)],
            damage=[_budget_score(rows(self.model.label, n), x, n) for x, n in flips.items()],
            defenses=[
                self._defense_score(report, rows(label, flips[budget]), objections[label])
                for label in self.defenses
            ],
            certificate=_certificate(report, self.vote),
        )
        by_accuracy = (replace(x, metric="accuracy") for x in rows(self.model.label, flips[budget]))
        worst = {
            name: WorstCase.of(r for r in report.rows if r.attack in [a.label for a in each]).score
            for name, each in malicious.items()
        }
        return Measured(measurement, self.defenses, report, WorstCase.of(by_accuracy).score, worst)

    def _comparison(self, attacks: list[Attack], flips: int, labels: list[str]) -> list[Study]:
        study = Study(attack=attacks, flips=flips)
        return [
            study.updated(defense=defense, evaluator=Certify() if defense is self.vote else None)
            for defense in map(self.defenses.get, labels)
        ]

    def _malicious(self, source: str) -> list[Attack]:
        nodes = tuple(np.flatnonzero(self.dataset.annotators == source).tolist())
        return [MaliciousSource(source=source, nodes=nodes, way=way) for way in ("hide", "invert")]

    def _evaluate(self, plan: list[Study]) -> Report:
        held = replace(self.dataset, roles=self.roles)
        report = evaluate(held, config=plan, pitfalls="p5", **self.study)
        self.study["out"] = report.folder
        if causes := dict.fromkeys(f"{x.defense} failed: {x.error}" for x in report.failures):
            raise LabpoisonError("\n".join(causes))
        return report

    def _baseline(self, metric: Metric) -> float:
        """Return the score of always naming the largest class of the held-out labels."""
        tests = (self.dataset.labels[roles == TEST] for roles in self.roles)
        return fmean(metric.score(y, np.full_like(y, np.bincount(y).argmax())) for y in tests)

    def _objections(self, report: Report) -> dict[str, str | None]:
        def clean(defense: str, metric: Metric) -> float:
            rows = (row for row in report.rows if row.defense == defense)
            return fmean({row.split: row.clean_scores[metric.name] for row in rows}.values())

        def objection(defense: str) -> str | None:
            # Macro-F1 also exposes a model that earns its recall by calling everything positive.
            for metric in (self.metric, Metric("macro-f1")):
                baseline = self._baseline(metric)
                if clean(defense, metric) <= baseline + min(MARGIN, (1 - baseline) / 10):
                    return "no better than naming the largest class"
                if clean(defense, metric) < clean(self.model.label, metric) - MARGIN:
                    return "clearly worse than your model on unchanged labels"
            return None

        return {label: objection(label) for label in self.defenses}

    def _defense_score(
        self, report: Report, rows: list[Row], objection: str | None
    ) -> DefenseScore:
        worst = WorstCase.of(rows)
        clean = [row.without_attack() for row in worst.rows]
        before, after = (report.class_scores(each) for each in (clean, worst.rows))
        classes = [
            ClassScore(
                name=name,
                tested=float(before["support"][index]),
                recall=float(before["recall"][index]),
                precision=float(before["precision"][index]),
                worst_recall=float(after["recall"][index]),
                worst_precision=float(after["precision"][index]),
            )
            for index, name in enumerate(self.dataset.class_names)
            if before["support"][index]
        ]
        return DefenseScore(
            defense=rows[0].defense,
            summary=explain(self.defenses[rows[0].defense]),
            clean=WorstCase.of(clean).score,
            worst=worst.score,
            attack=_attack_name(worst),
            classes=classes,
            objection=objection,
        )


def _attack_name(worst: WorstCase) -> str:
    return worst.strongest.attack.partition(":")[0]


def _budget_score(rows: list[Row], share: Budget, flips: int) -> BudgetScore:
    worst = WorstCase.of(rows)
    return BudgetScore(
        budget=float(share.amount),
        flips=flips,
        random=WorstCase.of(row for row in rows if row.attack == "random").score,
        worst=worst.score,
        attack=_attack_name(worst),
    )


def _certificate(report: Report, vote: PartitionVote) -> Certificate:
    rows = {row.split: row for row in report.rows if row.evaluator == "certify"}
    curves = [report.arrays(row, "clean")["certified"] for row in rows.values()]
    counts = [count for count in (1, 2, 3, 5, 10) if count <= vote.partitions // 2]
    accuracy = {count: fmean(curve[count] for curve in curves) for count in counts}
    return Certificate(defense=vote.label, covers=vote.guarantee, accuracy=accuracy)
