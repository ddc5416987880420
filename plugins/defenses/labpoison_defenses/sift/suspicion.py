"""Score each label by combining two estimates: one for coordinated flips, one for isolated ones.

The noise model still works where flips are the local majority, but it represents a class by its
mean. The mixture of opinions gives finer class boundaries, and needs no homophily.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import softmax

from labpoison_core import DefenderView
from labpoison_core.arrays import Arrays, Floats, Ints
from labpoison_defenses.embedding import left_out_cosines
from labpoison_defenses.sift.kernel import as_shares
from labpoison_defenses.sift.opinions import Mixture, aggregate_opinions, neighbour_votes
from labpoison_defenses.sift.pipeline import SiftPipeline
from labpoison_defenses.trees.defaults import is_tabular

MIN_LABELS, MAX_CLASSES = 50, 20  # For asking the trees, whose cost grows with the classes.
# The noise model's weight grows with the flips from the likeliest other class into the label's,
# as a share of the geometric mean of the two classes' sizes.
RATES, NOISE_MODEL_WEIGHTS = (0.06, 0.15), (0.1, 0.9)
# A label that the mixture doubts less than this hardly counts as such a flip. It more likely
# belongs to a part of its class that lies far from the class's mean.
LEAST_DOUBT = 3e-4


@dataclass(frozen=True)
class Suspicion:
    """How likely each training label is to be wrong, in the order of ``view.train_nodes``.

    Attributes
    ----------
    scores : shape (n_train,)
        The estimated probability that the label is wrong.
    suggested : shape (n_train,)
        The index of the most likely other class.
    evidence : dict of arrays, each of shape (n_train, num_classes)
        The class probabilities that single opinions give without seeing the label, by name.
    """

    scores: Floats
    suggested: Ints
    evidence: Arrays = field(default_factory=dict)


def score_labels(pipeline: SiftPipeline, view: DefenderView) -> Suspicion:
    """Return the weighted geometric mean of the two estimates, for each training label."""
    labels = view.train_labels
    one_hot, (chosen, trust) = pipeline.identity[labels], pipeline.choose(labels)
    opinions = [
        left_out_cosines(chosen.points, one_hot),
        *neighbour_votes(view, one_hot),
        *(ridge.left_out(one_hot) for ridge in pipeline.ridges),
    ]
    evidence = {"similar nodes": as_shares(chosen.left_out(one_hot))}
    is_affordable = len(labels) >= MIN_LABELS and view.num_classes <= MAX_CLASSES
    if is_affordable and (is_tabular(view.graph) or trust < 1):
        opinions += aggregate_opinions(view, one_hot)
        evidence["trees"] = softmax(2 * opinions[-2], 1)
    local = Mixture(np.stack(opinions), one_hot).fit()
    coordinated = pipeline.probabilities(chosen, labels).posterior if trust else local
    first, second = coordinated * (1 - one_hot), local * (1 - one_hot)
    sizes = np.outer(coordinated.sum(0) + 1, one_hot.sum(0) + 1)
    doubt = second.sum(1, keepdims=True)
    flips = first * doubt / (doubt + LEAST_DOUBT)
    flip_rates = (flips.T @ one_hot / np.sqrt(sizes))[first.argmax(1), labels]
    weight = trust * np.interp(flip_rates, RATES, NOISE_MODEL_WEIGHTS)
    scores = first.sum(1) ** weight * second.sum(1) ** (1 - weight)
    others = first * weight[:, None] + second * (1 - weight[:, None]) - one_hot
    return Suspicion(scores, others.argmax(1), evidence)
