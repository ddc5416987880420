"""Choose a defence's settings on poisoned validation labels."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import optuna

from labpoison_core.contracts import Defense, Predictor
from labpoison_core.errors import DivergedError
from labpoison_core.protocol.views import DefenderView


@dataclass(frozen=True)
class Trial:
    """Some settings and their mean validation accuracy, or the reason that they have none."""

    settings: dict[str, Any]
    accuracy: float | None
    error: str | None = None


@dataclass(frozen=True)
class Tuned:
    """The winning trial, its model of each fold, and every trial in order."""

    best: Trial
    predictors: list[Predictor]
    trials: list[Trial]


def tune(
    defense: Defense,
    folds: Sequence[DefenderView],
    trials: int,
    streams: Callable[..., np.random.Generator],
) -> Tuned:
    """Search with TPE for the best mean validation accuracy; ties go to the earlier trial.

    A fold's seed is the same in every trial, so a repeated trial would give the same models,
    and is not trained again.
    """
    space = defense.search_space
    sampler = optuna.samplers.TPESampler(seed=int(streams("tuning").integers(2**32)))
    seen: dict[tuple[int, ...], Trial] = {}
    history: list[Trial] = []
    best: Tuned | None = None
    with _quiet_optuna():
        search = optuna.create_study(direction="maximize", sampler=sampler)
        for _ in range(trials if space else 1):
            asked = search.ask()
            picks = tuple(asked.suggest_categorical(key, range(len(space[key]))) for key in space)
            if picks not in seen:
                settings = {key: space[key][pick] for key, pick in zip(space, picks, strict=True)}
                seen[picks], predictors = _try(defense, settings, folds, streams)
                if predictors and (best is None or _score(seen[picks]) > _score(best.best)):
                    best = Tuned(seen[picks], predictors, history)
            history.append(seen[picks])
            search.tell(asked, _score(seen[picks]))
    if best is None:
        raise DivergedError(f"Every trial failed. The last: {history[-1].error}")
    return best


def _try(
    defense: Defense,
    settings: dict[str, Any],
    folds: Sequence[DefenderView],
    streams: Callable[..., np.random.Generator],
) -> tuple[Trial, list[Predictor]]:
    candidate = replace(defense, **settings)
    try:
        # Each fit gets its own copy of the fold, so it is never ranked on labels that it rewrote.
        copies = [replace(fold) for fold in folds]
        predictors = candidate.fit_folds(copies, [streams("fit", i) for i in range(len(folds))])
    except DivergedError as error:
        return Trial(settings, None, str(error)), []
    scores = [  # Exact, so that a tie is not broken by rounding.
        Fraction(int((predictor.predict(nodes) == fold.validation_labels).sum()), len(nodes))
        for predictor, fold in zip(predictors, folds, strict=True)
        if len(nodes := fold.validation_nodes)
    ]
    return Trial(settings, float(sum(scores) / len(scores)) if scores else None), predictors


def _score(trial: Trial) -> float:
    return -1.0 if trial.accuracy is None else trial.accuracy


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
