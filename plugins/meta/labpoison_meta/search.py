"""The outer loop that every meta attack shares."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from numpy.random import Generator

from labpoison_core import AttackerView, DivergedError, LabpoisonError, NeuralDefense
from labpoison_core.arrays import Ints
from labpoison_core.methods import seeded
from labpoison_core.nn import Adam, build_model, field_of
from labpoison_meta.objectives import OBJECTIVES
from labpoison_meta.relaxations import Relaxation
from labpoison_meta.unroll import Unrolled

if TYPE_CHECKING:
    from collections.abc import Callable

    from labpoison_meta.attacks import MetaAttack


def search(
    attack: MetaAttack,
    victim: NeuralDefense,
    view: AttackerView,
    relax: Callable[[], Relaxation],
    rng: Generator,
) -> Ints:
    """Descend the meta-gradient; return the training labels that gave the lowest accuracy."""
    truth = torch.tensor(view.test_labels, device=view.device)
    with seeded(rng, view.device):
        relaxation = relax().to(view.device)
        training = Unrolled(
            build_model(victim, view.for_training()),
            train=field_of(view.graph, view.train_nodes, view.device),
            test=field_of(view.graph, view.test_nodes, view.device),
            steps=attack.inner_steps,
            learning_rate=victim.learning_rate,
            weight_decay=victim.weight_decay,
        )
        optimizer = Adam(relaxation.parameters(), attack.learning_rate, attack.weight_decay)
        best, fewest, best_step = None, len(truth) + 1, 0
        for step in range(attack.steps):
            labels = relaxation()
            logits = training.test_logits(labels.float())
            if not logits.isfinite().all():
                break
            if (correct := int((logits.argmax(1) == truth).sum())) < fewest:
                best, fewest, best_step = labels.argmax(1), correct, step
            if step - best_step >= attack.patience:
                break
            objective = OBJECTIVES[attack.loss](logits, truth)
            [slope] = torch.autograd.grad(objective, labels, allow_unused=True)
            if slope is None:
                raise LabpoisonError(
                    f"'{attack.name}' needs a loss that can be differentiated by its targets, and "
                    f"that of {victim.name} cannot. Use the targets as weights, not their argmax."
                )
            optimizer.minimize((labels * slope).sum())
    if best is None:
        raise DivergedError(f"{victim.name} diverged in the inner loop of {attack.name}.")
    classes: Ints = best.numpy(force=True)
    return classes
