"""Set certified accuracy beside the accuracy under attack."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

import labpoison_core
from labpoison_core import Report, Row, resolve
from labpoison_core.study import WorstCase, several

DEFENSES = ("ridge-sgc", "ridge-ntk", "partition-vote")
ATTACKS = ("max-error", "sgc-bin")
FLIPS = (1, 2, 3, 5, 10)


@dataclass(frozen=True, kw_only=True)
class Bounds:
    """Means over splits. The worst case for `flips` lies between `certified` and `attacked`.

    Attributes
    ----------
    certified
        The share of test nodes that are right, and provably stay so under any `flips` flips.
    attacked, attack
        The same model's `WorstCase` over the attacks tried, and the strongest of them.
    """

    dataset: str
    defense: str
    flips: int
    clean: float
    certified: float
    attacked: float
    attack: str


@dataclass(frozen=True)
class Certification:
    """The bounds, the model that each defence's certificate covers, and the rows behind them."""

    bounds: list[Bounds]
    guarantees: dict[str, str]
    report: Report


def certify(
    dataset: object = None,
    *,
    defense: object = (),
    attack: Any = (),
    flips: int | Sequence[int] = (),
    **study: Any,
) -> Certification:
    """Certify each defence against each number of flips; the arguments are `evaluate`'s."""
    defenses = [resolve("defense", one) for one in several(defense) or DEFENSES]
    defenses = [one.untuned() if one.validates else one for one in defenses]  # Named as fitted.
    counts = np.atleast_1d(flips).tolist() or FLIPS
    report = labpoison_core.evaluate(
        dataset,
        attack=attack or ATTACKS,
        defense=defenses,
        flips=counts,
        evaluator="certify",
        **study,
    )
    report.raise_failures()
    return Certification(
        _bounds(report, counts), {one.label: one.guarantee for one in defenses}, report
    )


def _bounds(report: Report, counts: Sequence[int]) -> list[Bounds]:
    groups: dict[tuple[str, str], list[Any]] = defaultdict(list)
    for row in report.rows:
        groups[row.dataset, row.defense].append(row)
    return [
        _bound(report, rows, flips) for rows in groups.values() for flips in sorted(set(counts))
    ]


def _bound(report: Report, rows: list[Any], flips: int) -> Bounds:
    """Summarise the rows of one dataset and defence. An attack may spend less than `flips`."""
    splits: dict[int, Row] = {row.split: row for row in rows}
    curves = {split: report.arrays(row, "clean")["certified"] for split, row in splits.items()}
    worst = WorstCase.of(row for row in rows if row.attack == "none" or row.flips_allowed == flips)
    return Bounds(
        dataset=rows[0].dataset,
        defense=rows[0].defense,
        flips=flips,
        clean=fmean(curve[0] for curve in curves.values()),
        certified=fmean(curve[min(flips, len(curve) - 1)] for curve in curves.values()),
        attacked=worst.accuracy,
        attack=worst.strongest.attack,
    )
