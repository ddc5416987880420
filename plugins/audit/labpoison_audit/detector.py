"""Score the labels, test that score on planted flips, and calibrate it by them."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit, logsumexp
from scipy.stats import rankdata

from labpoison_audit.findings import Detector
from labpoison_core import DefenderView
from labpoison_core.arrays import Floats
from labpoison_defenses import ScoresSuspicion
from labpoison_defenses.sift.suspicion import Suspicion

RATE = 0.05  # The share of the labels that is flipped, unless a class is rare.
ENOUGH_FLIPS, MAX_ROUNDS = 60, 5
USABLE, USABLE_WITHIN_CLASS = 0.8, 0.7  # The lowest AUROCs at which a list is worth checking.
SLOPE_STD, SHIFT_STD = 0.3, 0.3  # Gaussian priors that keep the calibration near the identity.


def detect(
    scorer: ScoresSuspicion, view: DefenderView, most: float, rng: Generator
) -> tuple[Detector, Suspicion]:
    """Return the result of the test, and the calibrated suspicion.

    `most` is the largest share of the labels that may be flipped without swamping a class.
    """
    found, untrusted = (
        scorer.suspicion(view),
        np.flatnonzero(~np.isin(view.train_nodes, view.trusted)),
    )
    count = max(1, round(min(RATE, most) * len(untrusted)))
    planted, others, overall, within = [], [], [], []
    for _ in range(min(MAX_ROUNDS, -(-ENOUGH_FLIPS // count))):
        rows, labels = rng.choice(untrusted, count, replace=False), view.train_labels.copy()
        labels[rows] = (labels[rows] + rng.integers(1, view.num_classes, count)) % view.num_classes
        scores = scorer.suspicion(replace(view, train_labels=labels)).scores
        rest = np.setdiff1d(untrusted, rows)
        planted.append(scores[rows])
        others.append(scores[rest])
        overall.append(_shares_below(scores[rows], scores[rest]))
        within += [
            _shares_below(scores[rows[labels[rows] == label]], scores[rest[labels[rest] == label]])
            for label in np.unique(labels[rows])
        ]
    auroc, within_class = (float(np.concatenate(shares).mean()) for shares in (overall, within))
    detector = Detector(
        name=getattr(scorer, "name", type(scorer).__name__),
        auroc=auroc,
        auroc_within_class=within_class,
        usable=auroc >= USABLE and within_class >= USABLE_WITHIN_CLASS,
        planted=count * len(planted),
    )
    scores = calibrated(found.scores, np.concatenate(planted), np.concatenate(others))
    return detector, replace(found, scores=scores)


def _shares_below(planted: Floats, others: Floats) -> Floats:
    """Return the share of `others` that each planted flip outscores. Their mean is the AUROC."""
    if not len(others):
        return np.full(len(planted), 0.5)
    ordered = np.sort(others)
    below = np.searchsorted(ordered, planted, "left") + np.searchsorted(ordered, planted, "right")
    return below / (2 * len(others))


def calibrated(scores: Floats, planted: Floats, others: Floats) -> Floats:
    """Return the probability that each label is wrong, in the same order as `scores`.

    If a label with the score s is wrong with the probability w(s), then wrong labels have the
    density of the `others` times w(s), rescaled. The `planted` flips are a sample of wrong labels,
    so w is fitted to them by maximum likelihood, as a sigmoid of the score's logit. Planting
    shifts all scores, so each label then takes the value of w at its own rank among the `others`.
    """
    flipped, rest = (logit(np.clip(each, 1e-9, 1 - 1e-9)) for each in (planted, others))

    def cost(parameters: Floats) -> float:
        slope, shift = parameters
        mean = logsumexp(log_expit(slope * rest + shift)) - np.log(len(rest))
        prior = ((slope - 1) / SLOPE_STD) ** 2 + (shift / SHIFT_STD) ** 2
        return float(prior / 2 - (log_expit(slope * flipped + shift) - mean).sum())

    slope, shift = minimize(cost, [1, 0], bounds=[(0.2, 5), (None, None)]).x
    ranks = (rankdata(scores) - 0.5) / len(scores)
    return expit(slope * np.quantile(rest, ranks) + shift)
