"""Choose a defence's settings on poisoned validation labels."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import optuna

from labpoison_core.arrays import Ints
from labpoison_core.contracts import Defense, Predictor
from labpoison_core.errors import DivergedError, LabpoisonError
from labpoison_core.protocol.views import DefenderView
from labpoison_core.settings import Choice, map_items, spell

# Optuna's defaults differ between its versions.
TPE_OPTIONS: dict[str, Any] = {
    "n_startup_trials": 10,
    "n_ei_candidates": 24,
    "multivariate": True,
    "group": False,
    "constant_liar": False,
}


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
    seen: dict[str, Trial] = {}
    history: list[Trial] = []
    best: Tuned | None = None
    with _quiet_optuna():
        seed = int(streams("tuning").integers(2**32))
        sampler = optuna.samplers.TPESampler(seed=seed, **TPE_OPTIONS)
        search = optuna.create_study(direction="maximize", sampler=sampler)
        for _ in range(trials if defense.search_space else 1):
            asked = search.ask()
            candidate, settings = _candidate(defense, asked)
            if (picks := repr(asked.params)) not in seen:
                seen[picks], predictors = _try(candidate, settings, folds, streams)
                if predictors and (best is None or _score(seen[picks]) > _score(best.best)):
                    best = Tuned(seen[picks], predictors, history)
            history.append(seen[picks])
            search.tell(asked, _score(seen[picks]))
    if best is None:
        raise DivergedError(f"Every trial failed. The last: {history[-1].error}")
    return best


def predict(predictor: Predictor, nodes: Ints) -> Ints:
    """Return the class of each node, or refuse an answer of another shape or type."""
    classes = np.asarray(predictor.predict(nodes.copy()))
    if classes.shape != nodes.shape or classes.dtype.kind not in "iu":
        raise LabpoisonError("The defence's predict must return one integer class for each node.")
    return classes


def _candidate(defense: Defense, asked: optuna.Trial) -> tuple[Defense, dict[str, Any]]:
    """Return the defence with the trial's choices, and those choices as JSON values."""
    settings: dict[str, Any] = {}

    def choose(path: str, choice: Choice) -> Any:
        value = choice.among[asked.suggest_categorical(path, range(len(choice.among)))]
        settings[path] = map_items(_plain, value)
        return value

    return defense.with_choices(choose), settings


def _plain(value: object) -> object:
    return value if isinstance(value, bool | int | float | str | None) else spell(value)


def _try(
    candidate: Defense,
    settings: dict[str, Any],
    folds: Sequence[DefenderView],
    streams: Callable[..., np.random.Generator],
) -> tuple[Trial, list[Predictor]]:
    try:
        # Each fit gets its own copy of the fold, so it is never ranked on labels that it rewrote.
        copies = [replace(fold) for fold in folds]
        predictors = candidate.fit_folds(copies, [streams("fit", i) for i in range(len(folds))])
    except DivergedError as error:
        return Trial(settings, None, str(error)), []
    scores = [  # Exact, so that a tie is not broken by rounding.
        Fraction(int((predict(predictor, nodes) == fold.validation_labels).sum()), len(nodes))
        for predictor, fold in zip(predictors, folds, strict=True)
        if len(nodes := fold.validation_nodes)
    ]
    return Trial(settings, float(sum(scores) / len(scores)) if scores else None), predictors


def _score(trial: Trial) -> float:
    return -1.0 if trial.accuracy is None else trial.accuracy


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)
