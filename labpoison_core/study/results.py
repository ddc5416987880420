"""Rows of results, and their summary across splits."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from labpoison_core.run.jobs import Result
from labpoison_core.study.evaluator import Cell


@dataclass(frozen=True, kw_only=True)
class Condition:
    """What a row measures, apart from its split.

    Attributes
    ----------
    dataset, attack, defense, evaluator
        Names, each followed by the settings that differ from their defaults.
    victim
        The defence that an adaptive attack was aimed at; otherwise None.
    budget
        The share of the labels that may be flipped, from 0 to 1.
    knowledge, pitfalls, quick, metric
        As in the `Study`.
    """

    dataset: str
    attack: str
    defense: str
    victim: str | None
    evaluator: str
    budget: float
    knowledge: str
    pitfalls: list[str]
    quick: bool
    metric: str = "accuracy"

    @property
    def aimed_attack(self) -> str:
        """The attack, with its victim where that is not the defence."""
        is_other = self.victim not in (None, self.defense)
        return f"{self.attack} (at {self.victim})" if is_other else self.attack


@dataclass(frozen=True, kw_only=True)
class Row(Condition):
    """The result of one dataset, attack, defence and budget on one split.

    Attributes
    ----------
    dataset, attack, defense, evaluator : str
        Names, each followed by the settings that differ from their defaults.
    victim : str or None
        The defence that an adaptive attack was aimed at.
    budget : float
        The share of the labels that may be flipped, from 0 to 1.
    split : int
        The number of the split, from 0.
    flips_allowed, flips : int
        How many flips the budget allows, and how many were made.
    accuracy, clean_accuracy : float or None
        Test accuracy from 0 to 1, with and without the poison; None if that job failed.
    metric, scores, clean_scores
        The study's metric, and every metric by name with and without the poison.
    attack_seconds, defense_seconds : float
        Times on one core.
    status, error : str
        ``"ok"``, or ``"failed"`` and the cause.
    knowledge, pitfalls, quick, settings
        How it was run. `settings` has those of each method and of the protocol.
    metrics : dict
        Further shares from 0 to 1, such as a backdoor's success rate. The summary averages them.
    details : dict
        Whatever else the jobs report, such as the ``chosen`` hyper-parameters.
    jobs : dict
        The keys of the ``poison``, ``fit`` and ``clean`` jobs in the run folder.
    data_hash, revision, code
        Hashes of the data, of that with the methods' settings and code, and of each method that is
        not labpoison's own. They are empty in a folder that did not record them.
    """

    split: int
    flips_allowed: int
    flips: int | None
    accuracy: float | None
    clean_accuracy: float | None
    attack_seconds: float
    defense_seconds: float
    status: Literal["ok", "failed"]
    error: str | None
    settings: dict[str, Any]
    metrics: dict[str, float]
    details: dict[str, Any]
    jobs: dict[str, str]
    scores: dict[str, float] = field(default_factory=dict)
    clean_scores: dict[str, float] = field(default_factory=dict)
    data_hash: str | None = None
    revision: str | None = None
    code: dict[str, str] = field(default_factory=dict)

    @property
    def protocol(self) -> dict[str, Any]:
        """The protocol's settings, except the number of splits, which changes no row."""
        stored = {key: x for key, x in self.settings["protocol"].items() if key != "splits"}
        return stored | {"metric": self.metric, "positive": stored.get("positive")}

    @property
    def score(self) -> float | None:
        """The study's metric with the poison."""
        return self.accuracy if self.metric == "accuracy" else self.scores.get(self.metric)

    @property
    def clean_score(self) -> float | None:
        """The study's metric without the poison."""
        return self.without_attack().score

    @property
    def group(self) -> str:
        """Equal for the rows that are averaged together."""
        return repr([_condition(self), sorted(self.protocol.items())])

    def without_attack(self) -> Row:
        """Return the clean baseline's row, from what this row records of it."""
        if self.attack == "none":
            return self
        nothing: dict[str, Any] = {"budget": 0.0, "flips": 0, "flips_allowed": 0, "victim": None}
        nothing |= {"attack_seconds": 0.0, "defense_seconds": 0.0, "metrics": {}, "details": {}}
        jobs = dict.fromkeys(("fit", "clean"), self.jobs["clean"])
        nothing["scores"] = self.clean_scores
        return replace(self, attack="none", accuracy=self.clean_accuracy, jobs=jobs, **nothing)

    @classmethod
    def of(cls, cell: Cell, results: Mapping[str, Result]) -> Row:
        """Return the row of a `cell`, given the `results` of its jobs by key."""
        poison = results[cell.poison.key] if cell.poison else Result({"flips": 0})
        fit, clean = results[cell.fit.key], results[cell.clean.key]
        error = poison.error or fit.error or clean.error
        if not error and cell.fields.get("metric", "accuracy") not in _scores(fit):
            error = f"The evaluator {cell.fields['evaluator']} measures only accuracy."
        details = {k: x for k, x in (poison.values | fit.values).items() if k != "scores"}
        metrics = poison.values.get("metrics", {}) | details.pop("metrics", {})
        jobs = {"poison": cell.poison, "fit": cell.fit, "clean": cell.clean}
        return cls(
            **cell.fields,
            flips=details.pop("flips", None),
            accuracy=details.pop("accuracy", None),
            clean_accuracy=clean.values.get("accuracy"),
            scores=_scores(fit),
            clean_scores=_scores(clean),
            attack_seconds=poison.seconds,
            defense_seconds=fit.seconds,
            status="failed" if error else "ok",
            error=error,
            metrics=metrics,
            details=details,
            jobs={role: job.key for role, job in jobs.items() if job},
        )


@dataclass(frozen=True, kw_only=True)
class Summary(Condition):
    """The means of one condition's rows. It names the condition with the same fields as a `Row`.

    Attributes
    ----------
    splits, failed : int
        How many splits finished and count here, and how many failed.
    flips, accuracy, clean_accuracy : float or None
        Means over the splits.
    accuracy_std, clean_accuracy_std : float or None
        Sample standard deviations across splits; None for a single split.
    score, score_std, clean_score, clean_score_std : float or None
        The same for the study's metric.
    scores, clean_scores : dict
        The mean of every metric.
    drop, drop_interval
        Clean minus poisoned score, paired by split, and Student's 95% interval of that mean.
    metrics, metric_intervals : dict
        The mean of each of the rows' further shares, and the same kind of interval.
    protocol : dict
        The settings of the protocol.
    """

    protocol: dict[str, Any]
    splits: int
    failed: int
    flips: float | None
    accuracy: float | None
    accuracy_std: float | None
    clean_accuracy: float | None
    clean_accuracy_std: float | None
    score: float | None
    score_std: float | None
    clean_score: float | None
    clean_score_std: float | None
    scores: dict[str, float]
    clean_scores: dict[str, float]
    drop: float | None
    drop_interval: tuple[float, float] | None
    metrics: dict[str, float]
    metric_intervals: dict[str, tuple[float, float] | None]

    @classmethod
    def of(cls, rows: list[Row]) -> Summary:
        """Return the summary of `rows`, which are the splits of one condition."""
        done: list[Any] = [row for row in rows if row.status == "ok"]
        poisoned, clean = [row.accuracy for row in done], [row.clean_accuracy for row in done]
        scores, clean_scores = [row.score for row in done], [row.clean_score for row in done]
        drops = [before - after for before, after in zip(clean_scores, scores, strict=True)]
        metrics = {
            key: [row.metrics[key] for row in done if key in row.metrics]
            for key in dict.fromkeys(key for row in done for key in row.metrics)
        }
        return cls(
            **_condition(rows[0]),
            protocol=rows[0].protocol,
            splits=len(done),
            failed=len(rows) - len(done),
            flips=_mean([row.flips for row in done]),
            accuracy=_mean(poisoned),
            accuracy_std=_std(poisoned),
            clean_accuracy=_mean(clean),
            clean_accuracy_std=_std(clean),
            score=_mean(scores),
            score_std=_std(scores),
            clean_score=_mean(clean_scores),
            clean_score_std=_std(clean_scores),
            scores=_means([row.scores for row in done]),
            clean_scores=_means([row.clean_scores for row in done]),
            drop=_mean(drops),
            drop_interval=interval(drops),
            metrics=_means([row.metrics for row in done]),
            metric_intervals={key: interval(values) for key, values in metrics.items()},
        )


def interval(values: list[float]) -> tuple[float, float] | None:
    """Return Student's 95% interval of the mean of `values`, or None for fewer than two.

    Examples
    --------
    >>> [round(end, 2) for end in interval([1.0, 2.0, 3.0])]
    [-0.48, 4.48]
    """
    from scipy.special import stdtrit

    if (spread := _std(values)) is None:
        return None
    half = float(stdtrit(len(values) - 1, 0.975)) * spread / len(values) ** 0.5
    return statistics.fmean(values) - half, statistics.fmean(values) + half


def _scores(fit: Result) -> dict[str, float]:
    accuracy = {"accuracy": fit.values["accuracy"]} if "accuracy" in fit.values else {}
    return fit.values.get("scores", {}) | accuracy


def _means(records: list[dict[str, float]]) -> dict[str, float]:
    keys = dict.fromkeys(key for record in records for key in record)
    return {key: statistics.fmean(x[key] for x in records if key in x) for key in keys}


def _condition(row: Row) -> dict[str, Any]:
    return {name: getattr(row, name) for name in Condition.__dataclass_fields__}


def _mean(values: list[float]) -> float | None:
    return statistics.fmean(values) if values else None


def _std(values: list[float]) -> float | None:
    return statistics.stdev(values) if len(values) > 1 else None
