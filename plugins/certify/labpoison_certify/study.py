"""Compare certified accuracy with the accuracy under attack."""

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
    """Lower and upper bounds on the worst-case test accuracy under some number of flips.

    Accuracies are fractions from 0 to 1, averaged over the splits.

    Attributes
    ----------
    dataset, defense : str
        Names of the dataset and the defence.
    flips : int
        Number of labels that the attacker may change.
    clean : float
        Accuracy without an attack.
    certified : float
        Lower bound: the fraction of test nodes that provably stay correct under any `flips` flips.
    attacked : float
        Upper bound: the accuracy of the same model under the strongest attack on each split.
    attack : str
        The attack with the lowest mean accuracy.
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
    """The result of `certify`.

    Attributes
    ----------
    bounds : list of Bounds
        One for each dataset, defence and number of flips.
    guarantees : dict of str to str
        For each defence, a description of the model that its certificate covers.
    report : Report
        The underlying results for each split.
    """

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
    """Compute the certified accuracy of defences, and their accuracy under attack.

    Each defence is fitted once on all the labels, without tuning. The certificate covers only
    that model.

    Parameters
    ----------
    dataset
        One or more node classification datasets, as for `labpoison_core.evaluate`.
    defense
        One or more defences that have a certificate, as names or instances. By default
        ``ridge-sgc``, ``ridge-ntk`` and ``partition-vote``.
    attack
        The attacks that give the upper bound. By default ``max-error`` and ``sgc-bin``.
        ``"none"`` skips them.
    flips
        The numbers of flips to certify. By default 1, 2, 3, 5 and 10.
    **study
        Passed to `labpoison_core.evaluate`: ``splits``, ``seed``, ``jobs``, ``out`` and so on.

    Returns
    -------
    Certification
        The bounds for each dataset, defence and number of flips.

    Raises
    ------
    LabpoisonError
        If a defence has no certificate, or a fit or an attack fails.

    Examples
    --------
    >>> data = "demo:nodes=120,classes=3,features=30"
    >>> result = certify(data, defense="ridge-sgc", attack="sgc", flips=2, splits=1, jobs=1)
    >>> [bounds] = result.bounds
    >>> bounds.certified <= bounds.attacked
    True
    """
    defenses = [resolve("defense", one) for one in several(defense) or DEFENSES]
    # Fix the tunable settings now, so that the results name the model that is fitted.
    defenses = [one.untuned() if one.validates else one for one in defenses]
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
    """Summarise the rows of one dataset and defence. An attack may use fewer than `flips`."""
    splits: dict[int, Row] = {row.split: row for row in rows}
    curves = {split: report.arrays(row, "clean")["certified"] for split, row in splits.items()}
    worst = WorstCase.of(row for row in rows if row.attack == "none" or row.flips_allowed == flips)
    return Bounds(
        dataset=rows[0].dataset,
        defense=rows[0].defense,
        flips=flips,
        clean=fmean(curve[0] for curve in curves.values()),
        certified=fmean(curve[min(flips, len(curve) - 1)] for curve in curves.values()),
        attacked=worst.score,
        attack=worst.strongest.attack,
    )
