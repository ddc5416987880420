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
    """Measure the effect of wrong labels, rank the labels to check, and compare defences.

    It holds out some labels, attacks the others, and measures accuracy on those held out. It is
    faster and less exact than `evaluate`: fewer splits, one fit for each, and no tuning.

    Parameters
    ----------
    dataset
        A node classification dataset, in any form that `load_dataset` takes.
    defense
        A name or an instance, or a list of them. The first is your model; by default ``"gcn"``.
        ``gcn``, ``sift``, ``sift+gcn``, ``label-propagation`` and ``partition-vote`` are always
        compared with it.
    budget
        The fraction of flipped labels at which defences are compared, such as ``"10%"`` or 0.1.
    trusted
        The ids of nodes whose labels are known to be correct, or a file with one id per line.
        These labels are never flipped or listed.
    splits
        The number of random splits. By default 5 for up to 500 labels, 2 for up to 5000, else 1.
    **options
        Those of `load_dataset`, and ``seed``, ``device``, ``jobs``, ``progress`` and ``out`` as for
        `evaluate`. With ``out``, the HTML page and the CSV lists are also written to that folder.

    Returns
    -------
    Audit
        The accuracies, the ranked labels, and predictions for the unlabelled nodes.

    Examples
    --------
    >>> result = audit("demo:nodes=120,classes=3,features=30", splits=1, jobs=1)  # doctest: +SKIP
    >>> len(result.suspects)  # doctest: +SKIP
    120
    """
    from labpoison_audit.holdout import find_trusted
    from labpoison_audit.inspection import LabelInspector
    from labpoison_audit.measuring import measure
    from labpoison_audit.page import check_folder, write_files
    from labpoison_core.data import ReadOptions
    from labpoison_core.run import isolated
    from labpoison_core.study import Budget, several

    share = Budget.share(budget)
    models = [resolve("defense", one) for one in several(defense) or ["gcn"]]
    data = labpoison_core.load_dataset(dataset, **ReadOptions.pop_from(options))
    if not isinstance(data, labpoison_core.NodeDataset):
        raise LabpoisonError(
            f"An audit needs node labels, but {data.name} is a graph classification dataset."
        )
    if isinstance(out := options.get("out"), str | PathLike):
        check_folder(Path(out))
    trusted_nodes = find_trusted(data, trusted)
    measured, defenses, report = measure(data, models, share, trusted_nodes, splits, **options)
    seed, device = abs(options.get("seed") or 0), options.get("device") or "cpu"
    with isolated(copy.copy(data), np.random.default_rng(seed), device) as copied:
        inspector = LabelInspector(copied, trusted_nodes, seed, device)
        found = Audit(
            dataset=data.name,
            description=data.describe(),
            measured=measured,
            worst_accuracy=measured.defenses[0].worst,
            best_defense=measured.best.defense,
            dangerous=inspector.dangerous(),
            suspects=inspector.suspects(),
            predictions=inspector.predictions(defenses[measured.best.defense]),
            folder=report.folder,
        )
    if report.folder:
        write_files(found, report.folder)
    return found
