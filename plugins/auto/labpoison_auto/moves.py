"""Local moves: undo a few flips of a poison, and make as many others."""

import numpy as np
from numpy.random import Generator

from labpoison_auto.candidates import Candidates
from labpoison_core.arrays import Floats, Ints

USUAL_FLIPS = 15  # With more, a move exchanges several.
POWERS = (0.0, 0.5, 1.0)  # Of the plausibility.
OTHER_PAIRS = (1e-3, 1.0)  # The weight of a source and target that no flip has yet.
GREED = 2.0  # How strongly the surrogate's choice is preferred.


def moved(labels: Ints, harm: Floats, maker: Candidates, rng: Generator) -> Ints:
    """Draw a move, given the `harm` that each class for each label would add to `labels`."""
    clean = maker.clean
    flipped = np.flatnonzero(labels != clean)
    size = rng.geometric(min(0.6, USUAL_FLIPS / len(flipped)))
    size = min(size, len(flipped), len(clean) - len(flipped))
    ranks = harm[flipped, clean[flipped]].argsort().argsort() / len(flipped)
    undone = flipped[np.argsort(-GREED * ranks - rng.gumbel(size=len(ranks)))[:size]]

    in_use = np.zeros((harm.shape[1], harm.shape[1]))
    in_use[clean[flipped], labels[flipped]] = 1
    worth = np.maximum(harm, 1e-3 * maker.harm) * maker.plausibility ** rng.choice(POWERS)
    worth *= in_use[clean] + rng.choice(OTHER_PAIRS)
    keys = GREED * np.log(worth + 1e-300) + rng.gumbel(size=worth.shape)
    keys[~maker.is_wrong | (labels != clean)[:, None]] = -np.inf
    added = np.argsort(-keys.max(1))[:size]

    changed = labels.copy()
    changed[undone], changed[added] = clean[undone], keys[added].argmax(1)
    return changed
