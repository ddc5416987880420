"""Poisoning as a decision process (Dineen et al. 2021, Algorithm 1)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

import gymnasium
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from labpoison_core import LabpoisonError, load_dataset
from labpoison_core.study import Sampling
from labpoison_rl.actions import Action, Editor
from labpoison_rl.data import GraphDataset, GraphSet
from labpoison_rl.edits import Edit
from labpoison_rl.learner import WarmStart
from labpoison_rl.sample import Sample
from labpoison_rl.states import STATES
from labpoison_rl.steps import attacker_view
from labpoison_rl.victims import GraphGCN, GraphNetwork

Observation = NDArray[np.float32]


class Judge(Protocol):
    """A model whose accuracy the rewards are drawn from."""

    def reset(self) -> float:
        """Go back to the clean model, and return its accuracy."""

    def retrain(self, train: GraphSet, rng: Generator) -> float:
        """Train on, and return the new accuracy."""


class PoisonEnv(gymnasium.Env[Observation, np.int64]):
    """An episode edits `points` training graphs, one a step, retraining the judge after each.

    The action ``graph * len(actions) + action`` applies one of `actions` to one graph. The
    observation is log(1 + x) of each statistic of the `state`, for one graph after another,
    statistic by statistic. The reward is the fall in accuracy since the last step, less `penalty`
    for each node or edge added or removed. ``info`` holds the ``edit`` and the ``fall`` alone.
    """

    def __init__(
        self,
        train: GraphSet,
        judge: Judge,
        *,
        points: int = 10,
        actions: Sequence[Action] = ("subgraph",),
        editor: Editor = Editor(),  # noqa: B008  It is immutable.
        state: str = "degrees",
        penalty: float = 0.0,
    ) -> None:
        self.clean, self.judge, self.points = train, judge, points
        self.actions, self.editor, self.penalty = tuple(actions), editor, penalty
        self._describe = STATES[state]
        self._clean_state = np.log1p([self._describe(graph) for graph in train.graphs]).T
        self.action_space = gymnasium.spaces.Discrete(len(train) * len(self.actions))
        self.observation_space = gymnasium.spaces.Box(0, 50, (self._clean_state.size,), np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self.train, self.accuracy = self.clean, self.judge.reset()
        self.edits: list[Edit] = []
        self._state = self._clean_state.astype(np.float32, order="C")
        return self._state.flatten(), {}

    def step(self, action: np.int64) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if not 0 <= action < len(self.train) * len(self.actions):
            raise ValueError(f"Action {action} is not in {self.action_space}.")
        if len(self.edits) >= self.points:
            raise gymnasium.error.ResetNeeded("The episode is over: call reset().")
        position, kind = divmod(int(action), len(self.actions))
        graphs = list(self.train.graphs)
        before = graphs[position]
        edit = self.editor.edit(self.actions[kind], before, position, self.np_random)
        after = graphs[position] = edit.applied_to(before)
        self.edits.append(edit)
        self.train = replace(self.train, graphs=tuple(graphs))
        self._state[:, position] = np.log1p(self._describe(after))
        previous, self.accuracy = self.accuracy, self.judge.retrain(self.train, self.np_random)
        fall = previous - self.accuracy
        reward = fall - self.penalty * _changes(before, after)
        done = len(self.edits) == self.points
        return self._state.flatten(), reward, done, False, {"edit": edit, "fall": fall}

    def control(self) -> float:
        """Retrain as an episode does, with no poison, and return the fall in accuracy."""
        self.reset()
        accuracies = [self.judge.retrain(self.clean, self.np_random) for _ in range(self.points)]
        fall = self.accuracy - accuracies[-1]
        self.reset()
        return fall


def _changes(before: Sample, after: Sample) -> int:
    """Count nodes and edges added or removed; no action does both."""
    return abs(after.size - before.size) + abs(int(after.degree.sum() - before.degree.sum())) // 2


def make_env(
    dataset: object = "minigc",
    *,
    victim: GraphNetwork | None = None,
    split: int = 0,
    seed: int = 0,
    **options: Any,
) -> PoisonEnv:
    """Train `victim` on one split of `dataset`, and return a `PoisonEnv` with these `options`."""
    data, sampling = load_dataset(dataset), Sampling(seed, split)
    if not isinstance(data, GraphDataset):
        raise LabpoisonError(f"{data.name} is not a graph classification dataset.")
    victim = victim or GraphGCN()
    view = attacker_view(data, sampling, victim)
    return PoisonEnv(view.train, WarmStart(victim, view, sampling.stream("attack")), **options)
