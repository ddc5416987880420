"""The paper's analyses of a run of episodes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.stats import gaussian_kde

from labpoison_core import Report, Row
from labpoison_core.arrays import Floats

if TYPE_CHECKING:
    from labpoison_rl.agents import Episode
    from labpoison_rl.data import GraphSet


def analyse(episodes: list[Episode], controls: list[float], train: GraphSet) -> dict[str, Any]:
    """Return the rewards, their densities, and their regression on the edit counts."""
    rewards = np.array([episode.accuracy_drop for episode in episodes])
    counts = np.array(
        [np.bincount([edit.graph for edit in e.edits], minlength=len(train)) for e in episodes],
        dtype=float,
    )
    return {
        "episode_rewards": rewards.tolist(),
        "control_rewards": controls,
        "episode_density": density(rewards),
        "control_density": density(np.array(controls)),
        "graph_labels": train.labels.tolist(),
        "by_graph": regress(counts, rewards),
        "by_class": regress(counts @ np.eye(train.num_classes)[train.labels], rewards),
    }


def density(values: Floats) -> dict[str, list[float]] | None:
    """Return a Gaussian kernel estimate on a grid, or None if the values do not vary."""
    if not (width := np.ptp(values)) > 1e-9:
        return None
    grid = np.linspace(values.min() - width / 2, values.max() + width / 2, 101)
    return {"reward": grid.tolist(), "density": gaussian_kde(values)(grid).tolist()}


def regress(counts: Floats, rewards: Floats) -> dict[str, Any]:
    """Fit least squares with an intercept.

    Every episode has the same total count, so only differences between coefficients are
    identified; they are reported with sum 0. With nearly as many graphs as episodes r² is high
    even for noise, which the adjusted r² corrects.
    """
    x, y = counts - counts.mean(0), rewards - rewards.mean()
    coefficients, _, rank, _ = np.linalg.lstsq(x, y)
    r2 = adjusted = None
    if y @ y > 1e-18:
        r2 = float(1 - np.square(y - x @ coefficients).sum() / (y @ y))
        if (degrees_of_freedom := len(y) - 1 - rank) > 0:
            adjusted = float(1 - (1 - r2) * (len(y) - 1) / degrees_of_freedom)
    return {"coefficients": coefficients.tolist(), "r2": r2, "adjusted_r2": adjusted}


def stored_analyses(report: Report, rows: list[Row]) -> list[dict[str, Any]]:
    """Return what an agent recorded about its episodes on each split."""
    with_episodes = (row for row in rows if "episode_reward" in row.metrics)
    records = (report.results[row.jobs["poison"]].record.get("analyses") for row in with_episodes)
    return [found for found in records if found]
