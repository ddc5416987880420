"""The function behind ``audit``."""

import copy
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

import labpoison_core
from labpoison_audit.findings import Audit
from labpoison_core import LabpoisonError, resolve


def audit(
    dataset: object = None,
    *,
    defense: Any = (),
    budget: str | float = "10%",
    trusted: object = (),
    splits: int | None = None,
    **options: Any,
) -> Audit:
    """Find what bad labels cost on a graph, which to check, and what to train instead.

    Parameters
    ----------
    dataset
        Anything that `load_dataset` takes.
    defense
        Your model, by default ``gcn``, and any others to compare.
    budget
        The share of bad labels at which defences are compared.
    trusted
        Ids of nodes whose labels are surely right, or a file with one a line.
    splits
        How often to hold labels out; by default less often for more labels.
    **options
        Those of `load_dataset`, and ``seed``, ``device``, ``jobs``, ``progress`` and ``out`` as for
        `evaluate`. With ``out``, that folder also gets the HTML page and the lists.
    """
    from labpoison_audit.holdout import find_trusted
    from labpoison_audit.measuring import measure
    from labpoison_audit.page import check_folder, write_files
    from labpoison_audit.review import Review
    from labpoison_core.data import ReadOptions
    from labpoison_core.run import isolated
    from labpoison_core.study import Budget, several

    share = Budget.share(budget)
    models = [resolve("defense", one) for one in several(defense) or ["gcn"]]
    data = labpoison_core.load_dataset(dataset, **ReadOptions.pop_from(options))
    if not isinstance(data, labpoison_core.NodeDataset):
        raise LabpoisonError(f"{data.name} has no labels on its nodes. Use eval for whole graphs.")
    if isinstance(out := options.get("out"), str | PathLike):
        check_folder(Path(out))
    sure = find_trusted(data, trusted)
    measured, defenses, report = measure(data, models, share, sure, splits, **options)
    seed, device = abs(options.get("seed") or 0), options.get("device") or "cpu"
    with isolated(copy.copy(data), np.random.default_rng(seed), device) as own:
        review = Review(own, sure, seed, device)
        found = Audit(
            dataset=data.name,
            description=data.describe(),
            measured=measured,
            worst_accuracy=measured.defenses[0].worst,
            best_defense=measured.best.defense,
            dangerous=review.dangerous(),
            suspects=review.suspects(),
            predictions=review.predictions(defenses[measured.best.defense]),
            folder=report.folder,
        )
    if report.folder:
        write_files(found, report.folder)
    return found
