"""The faithful splits and poisons, with one fixed fit in place of folds and tuning."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from labpoison_core import Defense, Faithful, Job, LabpoisonError, Protocol, Result
from labpoison_core.contracts import Certified, fit_defense
from labpoison_core.study import Sampling

if TYPE_CHECKING:
    from labpoison_core import NodeDataset


class Certify(Faithful):
    """Fit a certifiable defence once on all the labels, and prove what its predictions survive.

    Folds and tuning look at the labels, and no certificate here accounts for that.
    """

    name, default_defense, is_default = "certify", "partition-vote", False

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
            raise LabpoisonError("A certificate needs repeatable fits. Use --device cpu.")
        job = super().fit_job(dataset, protocol, split, defense, poison)
        arguments = {"sampling": protocol.sampling(split), "defense": defense.untuned()}
        return replace(job, function=certified_fit, arguments=arguments, repeats=())


def certified_fit(
    dataset: NodeDataset, *, sampling: Sampling, defense: Defense, **needs: Any
) -> Result:
    """Score one fit. Without a poison, ``certified[k]`` is the accuracy that k flips must leave."""
    from labpoison_core.node import defender_view

    split, view = defender_view(dataset, sampling, "cpu", **needs)
    fitted = fit_defense(defense, view, sampling.stream)
    [predictor], [predictions] = fitted.predictors, fitted.predictions(split.test)
    if not isinstance(predictor, Certified):
        raise LabpoisonError(f"'{defense.name}' has a guarantee, but its predictor has no radius.")
    correct = predictions == dataset.labels[split.test]
    values: dict[str, Any] = {"accuracy": float(correct.mean())}
    arrays: dict[str, Any] = {
        "test_nodes": split.test,
        "predictions": predictions[None].astype(np.int32),
    }
    if "poison" not in needs:
        radius = arrays["radius"] = predictor.radius(split.test.copy())
        exactly = np.bincount(radius[correct], minlength=len(split.labeled) + 1)
        arrays["certified"] = exactly[::-1].cumsum()[::-1] / len(correct)
    return Result(values, arrays)
