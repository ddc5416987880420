"""Choose a defence's settings on poisoned validation labels."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np

from labpoison_core.contracts.metrics import Metric
from labpoison_core.errors import DivergedError, LabpoisonError
from labpoison_core.methods.values import Choice, map_items, spell

if TYPE_CHECKING:
    import optuna

    from labpoison_core.arrays import Floats, Ints
    from labpoison_core.contracts.defense import Defense, Predictor
    from labpoison_core.contracts.view import DefenderView

Streams = Callable[..., "np.random.Generator"]

# Part of the protocol, whatever Optuna's defaults become.
TPE_OPTIONS: dict[str, Any] = {
    "n_startup_trials": 10,
    "n_ei_candidates": 24,
    "multivariate": True,
    "group": False,
    "constant_liar": False,
}


@dataclass(frozen=True)
class Trial:
    """One tuning trial.

    Attributes
    ----------
    settings
        The value of each tuned setting, by its path.
    accuracy
        The mean validation accuracy over the folds; None without validation nodes or on failure.
    error
        Why it failed, if it did.
    score
        The same mean of the view's metric, by which trials are ranked.
    """

    settings: dict[str, Any]
    accuracy: float | None
    error: str | None = None
    score: float | None = None


@dataclass(frozen=True)
class Fitted:
    """What `fit_defense` returns.

    Attributes
    ----------
    predictors
        The chosen trial's model of each fold.
    best
        The chosen trial.
    trials
        Every trial in order; none if there was no tuning.
    """

    predictors: list[Predictor]
    best: Trial = field(default_factory=lambda: Trial({}, None))
    trials: list[Trial] = field(default_factory=list)

    def predictions(self, nodes: Ints) -> Ints:
        """Return each fold's class index for each of `nodes`; shape (n_folds, n_nodes)."""
        return np.stack([_predict(predictor, nodes) for predictor in self.predictors])

    def class_scores(self, nodes: Ints, num_classes: int) -> list[Floats]:
        """Return each fold's scores, of shape (n_nodes, num_classes).

        A predictor that gives none scores 1 for the class that it predicts, and 0 for the others.
        """
        return [_class_scores(predictor, nodes, num_classes) for predictor in self.predictors]


def tune(defense: Defense, folds: Sequence[DefenderView], trials: int, streams: Streams) -> Fitted:
    """Search with TPE for the best mean validation metric; ties go to the earlier trial.

    A fold's seed is the same in every trial, so a repeated trial would give the same models,
    and is not trained again.
    """
    seen: dict[str, Trial] = {}
    history: list[Trial] = []
    best: Fitted | None = None
    with _search(int(streams("tuning").integers(2**32))) as search:
        for _ in range(trials if defense.search_space else 1):
            asked = search.ask()
            candidate, settings = _candidate(defense, asked)
            if (picks := repr(asked.params)) not in seen:
                seen[picks], predictors = _try(candidate, settings, folds, streams)
                if predictors and (best is None or _score(seen[picks]) > _score(best.best)):
                    best = Fitted(predictors, seen[picks], history)
            history.append(seen[picks])
            search.tell(asked, _score(seen[picks]))
    if best is None:
        raise DivergedError(f"Every trial failed. The last: {history[-1].error}")
    return best


def _predict(predictor: Predictor, nodes: Ints) -> Ints:
    if not hasattr(predictor, "predict"):
        raise LabpoisonError(
            f"The defence's fit returned {type(predictor).__name__}, which has no predict(nodes). "
            "Return Predictions(classes), say."
        )
    classes = np.asarray(predictor.predict(nodes.copy()))
    if classes.shape != nodes.shape or classes.dtype.kind not in "iu":
        raise LabpoisonError("The defence's predict must return one integer class for each node.")
    return classes


def _class_scores(predictor: Predictor, nodes: Ints, num_classes: int) -> Floats:
    given = predictor.class_scores(nodes.copy()) if hasattr(predictor, "class_scores") else None
    if given is None:
        return (_predict(predictor, nodes)[:, None] == np.arange(num_classes)).astype(float)
    if (scores := np.asarray(given)).shape != (len(nodes), num_classes) or np.isnan(scores).any():
        raise LabpoisonError(
            "The defence's class_scores must give a number for each node and class."
        )
    return scores


def measure(
    predictor: Predictor, nodes: Ints, labels: Ints, metric: Metric, num_classes: int
) -> float:
    """Score a trained classifier.

    Parameters
    ----------
    predictor
        What a defence's ``fit`` returned.
    nodes, labels : shape (n,)
        The nodes to classify, and the classes that count as right.
    metric, num_classes
        As in the view.
    """
    scores = _class_scores(predictor, nodes, num_classes) if metric.ranks else None
    return metric.score(labels, _predict(predictor, nodes), scores)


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
    streams: Streams,
) -> tuple[Trial, list[Predictor]]:
    try:
        # Each fit gets its own copy of the fold, so it is never ranked on labels that it rewrote.
        copies = [replace(fold) for fold in folds]
        predictors = candidate.fit_folds(copies, [streams("fit", i) for i in range(len(folds))])
    except DivergedError as error:
        return Trial(settings, None, str(error)), []
    validated = [
        pair for pair in zip(predictors, folds, strict=True) if len(pair[1].validation_nodes)
    ]
    if not validated:
        return Trial(settings, None), predictors

    def mean(metric: Metric) -> float:
        scores = [
            measure(
                predictor, fold.validation_nodes, fold.validation_labels, metric, fold.num_classes
            )
            for predictor, fold in validated
        ]
        return fmean(scores)

    accuracy, metric = mean(Metric()), folds[0].metric
    score = accuracy if metric.name == "accuracy" else mean(metric)
    return Trial(settings, accuracy, score=score), predictors


def _score(trial: Trial) -> float:
    """Drop the last digits, so that rounding errors break no tie."""
    return -1.0 if trial.score is None else round(trial.score, 12)


@contextmanager
def _search(seed: int) -> Iterator[optuna.Study]:
    """Yield an Optuna study that logs nothing."""
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            sampler = optuna.samplers.TPESampler(seed=seed, **TPE_OPTIONS)
            yield optuna.create_study(direction="maximize", sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)
