"""Report figures for the reinforcement learning attacks."""

from statistics import fmean
from typing import Any

import numpy as np
from scipy.stats import gaussian_kde

from labpoison_core.study import percent
from labpoison_report.figures.canvas import FigureData, Plot, colour, legend, panels
from labpoison_rl.analyses import stored_analyses

_REWARD = "episode reward (points)"


def _analyses_by_attack(results: FigureData) -> dict[str, list[dict[str, Any]]]:
    runs = {
        f"{name} at {percent(each.summary.budget)}": stored_analyses(results.report, each.rows)
        for name, each in results.selected
    }
    return {name: found for name, found in runs.items() if found}


def episode_rewards(results: FigureData) -> Plot | None:
    """Plot the reward against the episode, and the distribution of the rewards."""
    if not (agents := _analyses_by_attack(results)):
        return None
    figure, [curves, densities] = panels(2)
    rewards = {name: [run["episode_rewards"] for run in runs] for name, runs in agents.items()}
    controls = 100 * np.ravel([run["control_rewards"] for run in next(iter(agents.values()))])
    samples = {name: 100 * np.array(runs) for name, runs in rewards.items()}
    handles = {}
    for index, (name, runs) in enumerate(samples.items()):
        episodes = np.arange(1, runs.shape[1] + 1)
        [handles[name]] = curves.plot(episodes, runs.mean(axis=0), color=colour(index), lw=1)
        _density(densities, runs.ravel(), color=colour(index))
    handles["no poison"] = curves.axhline(controls.mean(), color="grey", linestyle="--")
    _density(densities, controls, color="grey", linestyle="--")
    curves.set(xlabel="episode", ylabel=_REWARD)
    densities.set(xlabel=_REWARD, ylabel="density")
    legend(figure, handles)
    return Plot(
        "rewards", "The reward of each episode: its mean over runs, and its density.", figure
    )


def _density(axis: Any, values: Any, **line: Any) -> None:
    if (width := np.ptp(values)) < 1e-6:
        axis.axvline(values[0], **line)
        return
    grid = np.linspace(values.min() - width / 4, values.max() + width / 4, 200)
    axis.plot(grid, gaussian_kde(values)(grid), **line)


def reward_regression(results: FigureData) -> Plot | None:
    """Plot the estimated reward per edit of each training graph and of each class."""
    if not (agents := _analyses_by_attack(results)):
        return None
    figure, axes = panels(2 * len(agents), 5.0, 2.8, columns=2)
    for (name, runs), graphs, classes in zip(agents.items(), axes[::2], axes[1::2], strict=True):
        labels, weights = runs[0]["graph_labels"], runs[0]["by_graph"]["coefficients"]
        order = np.argsort(labels, kind="stable")
        colours = [colour(labels[graph]) for graph in order]
        graphs.bar(range(len(order)), 100 * np.take(weights, order), width=1, color=colours)
        graphs.set(xlabel="training graphs, by class", ylabel="reward per edit (points)")
        graphs.set_title(f"{name}, first run\n{_r2_text(runs[:1], 'by_graph')}")
        means = 100 * np.mean([run["by_class"]["coefficients"] for run in runs], axis=0)
        positions = range(len(means))
        classes.barh(positions, means, color=[colour(position) for position in positions])
        classes.set_yticks(positions, results.data.get("class_names", list(map(str, positions))))
        classes.set(xlabel="reward per edit (points)", ylim=(len(means) - 0.5, -0.5))
        classes.set_title(f"mean of {len(runs)} runs\n{_r2_text(runs, 'by_class')}")
    caption = "The regression of reward on how often each graph, or each class, was edited."
    return Plot("regression", caption, figure)


def _r2_text(runs: list[dict[str, Any]], by: str) -> str:
    keys = {"r²": "r2", "adjusted": "adjusted_r2"}
    known = {
        name: [run[by][key] for run in runs if run[by][key] is not None]
        for name, key in keys.items()
    }
    return ", ".join(f"{name} {fmean(values):.2f}" for name, values in known.items() if values)
