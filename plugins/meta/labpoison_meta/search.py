"""The outer loop that every meta attack shares."""

from collections.abc import Callable

import torch
from numpy.random import Generator

from labpoison_core import AttackerView, DivergedError, LabpoisonError, NeuralDefense
from labpoison_core.arrays import Ints
from labpoison_core.methods import seeded
from labpoison_core.nn import Adam, build_model, field_of
from labpoison_meta.objectives import OBJECTIVES
from labpoison_meta.relaxations import Relaxation
from labpoison_meta.unroll import Unrolled


def search(
    victim: NeuralDefense,
    view: AttackerView,
    relax: Callable[[], Relaxation],
    rng: Generator,
    *,
    attack_name: str,
    loss: str,
    inner_steps: int,
    steps: int,
    patience: int,
    learning_rate: float,
    weight_decay: float,
) -> Ints:
    """Run meta-gradient descent; return the training labels that gave the lowest accuracy.

    `relax` is called after seeding, since it draws random initial scores. `attack_name` is for
    error messages, and the other keywords are the settings of `MetaAttack`.
    """
    test_labels = torch.tensor(view.test_labels, device=view.device)
    with seeded(rng, view.device):
        relaxation = relax().to(view.device)
        training = Unrolled(
            build_model(victim, view.for_training()),
            train=field_of(view.graph, view.train_nodes, view.device),
            test=field_of(view.graph, view.test_nodes, view.device),
            steps=inner_steps,
            learning_rate=victim.learning_rate,
            weight_decay=victim.weight_decay,
        )
        optimizer = Adam(relaxation.parameters(), learning_rate, weight_decay)
        best, fewest_correct, best_step = None, len(test_labels) + 1, 0
        for step in range(steps):
            labels = relaxation()
            logits = training.test_logits(labels.float())
            if not logits.isfinite().all():
                break
            if (correct := int((logits.argmax(1) == test_labels).sum())) < fewest_correct:
                best, fewest_correct, best_step = labels.argmax(1), correct, step
            if step - best_step >= patience:
                break
            objective = OBJECTIVES[loss](logits, test_labels)
            [gradient] = torch.autograd.grad(objective, labels, allow_unused=True)
            if gradient is None:
                raise LabpoisonError(
                    f"'{attack_name}' needs a loss that is differentiable with respect to its "
                    f"targets, but the loss of {victim.name} is not. "
                    "Use the targets as weights, not their argmax."
                )
            optimizer.minimize((labels * gradient).sum())
    if best is None:
        raise DivergedError(
            f"{victim.name} diverged during '{attack_name}'. Lower its learning_rate."
        )
    classes: Ints = best.numpy(force=True)
    return classes
