"""The function behind ``audit``."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

import labpoison_core
from labpoison_audit.findings import Audit
from labpoison_core import LabpoisonError, resolve
from labpoison_core.contracts import Metric, MetricName

if TYPE_CHECKING:
    from labpoison_core import NodeDataset

MAX_CLASSES = 100
ATTACKED_SOURCES = 12


def audit(
    dataset: object = None,
    *,
    defense: Any = (),
    metric: MetricName | None = None,
    positive: object = None,
    budget: str | float | None = None,
    trusted: object = (),
    direction: Sequence[object] | None = None,
    predict_with: Any = None,
    fail_below: float | None = None,
    splits: int | None = None,
    **options: Any,
) -> Audit:
    """Measure the effect of wrong labels, rank the labels to check, and compare defences.

    It holds out some labels, attacks the others, and scores the models on those held out. It is
    faster and less exact than `evaluate`: fewer splits, one fit for each, and no tuning.

    Parameters
    ----------
    dataset
        A node classification dataset, in any form that `load_dataset` takes.
    defense
        A name or an instance, or a list of them. The first is your model; by default ``"gcn"``.
        ``gcn``, ``sift``, ``sift+gcn``, ``label-propagation`` and ``partition-vote`` are always
        compared with it, and ``boosted-trees`` on tabular features.
    metric, positive
        As for `evaluate`, but by default ``"macro-f1"``.
    budget
        The fraction of flipped labels at which defences are compared, such as ``"5%"`` or 0.05.
        By default 10%, or less if that is more than half of a rare class.
    trusted
        The ids of nodes whose labels are known to be correct, or a table of such ids. These labels
        are never flipped or listed.
    direction
        Two classes. It lists only suspects that have the first and look like the second.
    predict_with
        The defence that classifies the unlabelled nodes. By default the recommended one or, without
        one, your model.
    fail_below
        The threshold of the gate. The result's ``passed`` says whether your model reaches it.
    splits
        The number of random splits. By default 5 for up to 500 labels, 2 for up to 5000, else 1.
    **options
        Those of `load_dataset`, and ``seed``, ``device``, ``jobs``, ``progress`` and ``out`` as for
        `evaluate`. With ``out``, the HTML page and the CSV lists are also written to that folder.

    Returns
    -------
    Audit
        The scores, the ranked labels, and predictions for the unlabelled nodes.

    Examples
    --------
    >>> result = audit("demo:nodes=120,classes=3,features=30", splits=1, jobs=1)  # doctest: +SKIP
    >>> len(result.suspects)  # doctest: +SKIP
    120
    """
    from labpoison_audit.budgets import default_budgets, rare_class
    from labpoison_audit.holdout import find_trusted
    from labpoison_audit.inspection import LabelInspector
    from labpoison_audit.measuring import Experiment
    from labpoison_audit.page import check_folder, write_files
    from labpoison_core.data import ReadOptions
    from labpoison_core.run import isolated
    from labpoison_core.study import Budget, several

    share = None if budget is None else Budget.share(budget)
    models = [resolve("defense", one) for one in several(defense) or ["gcn"]]
    models += [resolve("defense", predict_with)] if predict_with else []
    data = _load(dataset, ReadOptions.pop_from(options))
    aim = labpoison_core.Protocol(metric=metric or "macro-f1", positive=positive).metric_for(data)  # type: ignore[arg-type]
    wanted = _direction(direction, data)
    if isinstance(out := options.get("out"), str | PathLike):
        check_folder(Path(out))
    trusted_nodes, budgets = find_trusted(data, trusted), default_budgets(data, aim.positive)
    seed, device = abs(options.get("seed") or 0), options.get("device") or "cpu"
    with TemporaryDirectory() as scratch:  # The second round of attacks reuses the first's jobs.
        study = options | {"out": out or scratch}
        experiment = Experiment(data, models, aim, trusted_nodes, splits, study)
        with isolated(copy.copy(data), np.random.default_rng(seed), device) as copied:
            inspector = LabelInspector(copied, trusted_nodes, aim, seed, device)
            (detector, suspects, sources), dangerous = inspector.examine(), inspector.dangerous()
        attacked = sorted(sources, key=lambda x: (not x.flagged, -x.labels))[:ATTACKED_SOURCES]
        measured = experiment.run(share or budgets[-1], budgets, [x.name for x in attacked])
    best, [own, *_] = measured.measurement.best, measured.measurement.defenses
    predictor = models[-1] if predict_with else measured.defenses[(best or own).defense]
    with isolated(copied, np.random.default_rng(seed), device):
        predictions = inspector.predictions(predictor)
    watched = rare_class(data, aim.positive)
    found = Audit(
        dataset=data.name,
        description=data.describe(),
        left_out=list(data.left_out),
        metric=aim.name,
        positive=None if watched is None else data.class_names[watched],
        measured=measured.measurement,
        worst_score=own.worst,
        worst_accuracy=measured.worst_accuracy,
        fail_below=fail_below,
        passed=None if fail_below is None else own.worst >= fail_below,
        best_defense=best.defense if best else None,
        dangerous=dangerous,
        detector=detector,
        suspects=[x for x in suspects if wanted in (None, (x.label, x.suggested))],
        annotators=[replace(x, worst=measured.sources.get(x.name)) for x in sources],
        predicted_by=predictor.label,
        predictions=predictions,
        folder=measured.report.folder if out else None,
    )
    if found.folder:
        write_files(found, found.folder)
    return found


def _load(dataset: object, options: dict[str, Any]) -> NodeDataset:
    data = labpoison_core.load_dataset(dataset, **options)
    if not isinstance(data, labpoison_core.NodeDataset):
        raise LabpoisonError(
            f"An audit needs node labels, but {data.name} is a graph classification dataset."
        )
    if data.num_classes > MAX_CLASSES:
        raise LabpoisonError(
            f"{data.name} has {data.num_classes} classes, and an audit takes at most "
            f"{MAX_CLASSES}. Merge the small ones, or use eval."
        )
    return data


def _direction(direction: Sequence[object] | None, data: NodeDataset) -> tuple[str, ...] | None:
    if not direction:
        return None
    names = tuple(map(str, direction))
    if len(names) != 2 or names[0] == names[1]:
        raise LabpoisonError("--direction takes two classes: the label, and what it looks like.")
    for name in names:
        Metric.of("accuracy", name, data.class_names)
    return names
