"""The evaluator behind ``certify``: one fit, without folds or tuning."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from labpoison_core import Defense, Faithful, Job, LabpoisonError, Protocol, Result
from labpoison_core.contracts import Certified, Metric, fit_defense
from labpoison_core.study import Sampling

if TYPE_CHECKING:
    from labpoison_core import NodeDataset


class Certify(Faithful):
    """Fit a certifiable defence once on all the labels and compute its certified accuracy.

    Splits and attacks are those of the ``faithful`` evaluator. There are no folds and no tuning:
    both depend on the labels, and the certificates do not account for that. It runs on the CPU
    only. `certify` calls it and summarises the results.
    """

    name = "certify"
    default_defense = "partition-vote"
    is_default = False

    def fit_job(
        self,
        dataset: NodeDataset,
        protocol: Protocol,
        split: int,
        defense: Defense,
        poison: Job | None,
    ) -> Job:
        if not defense.guarantee:
            raise LabpoisonError(
                f"'{defense.label}' has no certificate. Use ridge-sgc, ridge-ntk or "
                "partition-vote:base=NAME."
            )
        if protocol.device != "cpu":
            raise LabpoisonError("A certificate needs deterministic training. Use --device cpu.")
        job = super().fit_job(dataset, protocol, split, defense, poison)
        arguments = {
            "sampling": protocol.sampling(split),
            "defense": defense.untuned(),
            "metric": protocol.metric_for(dataset),
        }
        return replace(job, function=certified_fit, arguments=arguments, repeats=())


def certified_fit(
    dataset: NodeDataset, *, sampling: Sampling, defense: Defense, metric: Metric, **needs: Any
) -> Result:
    """Score one fit. On clean labels, ``certified[k]`` is the certified accuracy at k flips."""
    from labpoison_core.node import defender_view, score_on_test

    split, view = defender_view(dataset, sampling, "cpu", **needs)
    fitted = fit_defense(defense, replace(view, metric=metric), sampling.stream)
    [predictor] = fitted.predictors
    if not isinstance(predictor, Certified):
        raise LabpoisonError(
            f"'{defense.name}' sets `guarantee`, but the predictor that its fit() returns has no "
            "radius() method. Add one."
        )
    values, scored = score_on_test(dataset, split, fitted, metric)
    arrays, correct = dict(scored), scored["predictions"][0] == dataset.labels[split.test]
    if "poison" not in needs:
        radius = arrays["radius"] = predictor.radius(split.test.copy())
        radius_counts = np.bincount(radius[correct], minlength=len(split.labeled) + 1)
        arrays["certified"] = radius_counts[::-1].cumsum()[::-1] / len(correct)
    return Result(values, arrays)
