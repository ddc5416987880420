"""Attack the labels, and score each defence on those held out."""

from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from labpoison_audit.findings import BudgetScore, Certificate, DefenseScore, Measurement
from labpoison_audit.holdout import draw_roles
from labpoison_baselines.heuristics import Random
from labpoison_certify.evaluator import Certify
from labpoison_core import (
    Attack,
    Defense,
    LabpoisonError,
    NodeDataset,
    Report,
    Study,
    evaluate,
    resolve,
)
from labpoison_core.arrays import Ints
from labpoison_core.data import TEST, TRAIN, TRUSTED, VALIDATION
from labpoison_core.study import Budget, WorstCase
from labpoison_defenses import PartitionVote, SiftAware
from labpoison_linear import MaxError, SGCBin

BUDGETS = ("1%", "2%", "5%", "10%")
COMPARED_DEFENSES = ("gcn", "sift", "sift+gcn", "label-propagation")
MAX_LABELS_FOR_ADAPTIVE = 2500  # sift-aware runs sift hundreds of times.
SPLITS = {500: 5, 5000: 2}  # Maximum number of labels: number of splits. Larger data gets one.
PARTITION_RANGE = (3, 21)
LABELS_PER_CLASS = 5  # In each partition of the certified vote, approximately.


def surrogate_rank(dataset: NodeDataset) -> int | None:
    """Return the `rank` for the linear surrogate: a limit only if the data is large."""
    return 256 if min(dataset.num_features, (dataset.labels >= 0).sum()) > 1000 else None


def measure(
    dataset: NodeDataset,
    models: list[Defense],
    budget: Budget,
    trusted: Ints,
    splits: int | None,
    **study: Any,
) -> tuple[Measurement, dict[str, Defense], Report]:
    """Return the measurement, the defences by their labels, and the report of the runs."""
    labeled = int((dataset.labels >= 0).sum())
    splits = splits or next((count for most, count in SPLITS.items() if labeled <= most), 1)
    roles = draw_roles(dataset, trusted, splits, study.get("seed") or 0)
    exposed = int(np.isin(roles[0], (TRAIN, VALIDATION)).sum())
    shares = sorted({*map(Budget.share, BUDGETS), budget}, key=lambda share: share.amount)
    flips = {share: max(share.flips(exposed), 1 if share.amount else 0) for share in shares}

    parts = int(np.clip(exposed // (LABELS_PER_CLASS * dataset.num_classes), *PARTITION_RANGE))
    vote = PartitionVote(partitions=parts)
    defenses = {
        one.label: one
        for one in [*models, *(resolve("defense", name) for name in COMPARED_DEFENSES)]
    }
    attacks: list[Attack] = [Random(), SGCBin(rank=surrogate_rank(dataset)), MaxError()]
    adaptive: list[Attack] = [SiftAware(steps=1)] if exposed <= MAX_LABELS_FOR_ADAPTIVE else []
    comparison = Study(attack=attacks + adaptive, flips=flips[budget])
    plan = [
        comparison.updated(defense=list(defenses.values())),
        comparison.updated(defense=vote, evaluator=Certify()),
        Study(attack=attacks, flips=list(flips.values()), defense=models[0]),
    ]
    held = replace(dataset, roles=roles)
    report = evaluate(held, config=plan, splits=splits, pitfalls="p5", **study)
    if causes := dict.fromkeys(f"{row.defense} failed: {row.error}" for row in report.failures):
        raise LabpoisonError("\n".join(causes))

    defenses[vote.label] = vote
    tested = dataset.labels[roles[0] == TEST]
    measurement = Measurement(
        splits=splits,
        held_out=len(tested),
        exposed=exposed,
        trusted=int((roles[0] == TRUSTED).sum()),
        own_split=dataset.own_splits > 0,
        baseline=float(np.bincount(tested).max() / len(tested)),
        budget=float(budget.amount),
        attacks=[attack.name for attack in attacks + adaptive],
        damage=[
            _budget_score(report, models[0].label, share, count) for share, count in flips.items()
        ],
        defenses=[_defense_score(report, label, flips[budget]) for label in defenses],
        certificate=_certificate(report, vote),
    )
    return measurement, defenses, report


def _rows(report: Report, defense: str, flips: int) -> list[Any]:
    return [row for row in report.rows if (row.defense, row.flips_allowed) == (defense, flips)]


def _defense_score(report: Report, defense: str, flips: int) -> DefenseScore:
    worst = WorstCase.of(rows := _rows(report, defense, flips))
    return DefenseScore(
        defense=defense,
        clean=fmean({row.split: row.clean_accuracy for row in rows}.values()),
        worst=worst.score,
        attack=worst.strongest.attack.partition(":")[0],
    )


def _budget_score(report: Report, defense: str, share: Budget, flips: int) -> BudgetScore:
    worst = _defense_score(report, defense, flips)
    return BudgetScore(
        budget=float(share.amount),
        flips=flips,
        random=fmean(r.accuracy for r in _rows(report, defense, flips) if r.attack == "random"),
        worst=worst.worst,
        attack=worst.attack,
    )


def _certificate(report: Report, vote: PartitionVote) -> Certificate:
    rows = {row.split: row for row in report.rows if row.evaluator == "certify"}
    curves = [report.arrays(row, "clean")["certified"] for row in rows.values()]
    counts = [count for count in (1, 2, 3, 5, 10) if count <= vote.partitions // 2]
    accuracy = {count: fmean(curve[count] for curve in curves) for count in counts}
    return Certificate(defense=vote.label, covers=vote.guarantee, accuracy=accuracy)
