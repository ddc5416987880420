"""A Gymnasium environment for poisoning graph classifiers (Dineen et al. 2021, Algorithm 1)."""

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


class RewardModel(Protocol):
    """The model whose accuracy drop is the reward."""

    def reset(self) -> float:
        """Restore the model trained on clean data, and return its accuracy."""

    def retrain(self, train: GraphSet, rng: Generator) -> float:
        """Continue training on `train`, and return the new accuracy."""


class PoisonEnv(gymnasium.Env[Observation, np.int64]):
    """An environment in which each step edits one training graph and retrains a model.

    Use `make_env` to build one from a dataset.

    - Action: ``graph * len(actions) + kind`` applies ``actions[kind]`` to that training graph.
    - Observation: log(1 + x) of the statistics of each graph, flattened from shape
      (n_statistics, n_graphs).
    - Reward: the drop in accuracy since the previous step, minus the penalty.
    - ``info``: ``"edit"`` is the `Edit`, and ``"fall"`` is the drop without the penalty.

    Parameters
    ----------
    train
        The clean training graphs.
    reward_model
        The model that is retrained after each edit.
    points
        Number of steps, and so of edits, in an episode.
    actions
        The allowed kinds of edit: any of ``"subgraph"``, ``"node-delete"``, ``"node-add"``,
        ``"edge-delete"`` and ``"edge-add"``.
    editor
        The size, density and placement of inserted subgraphs.
    state
        ``"degrees"`` (3 statistics per graph) or ``"centralities"`` (8).
    penalty
        Subtracted from the reward for each node or edge that is added or removed.

    Attributes
    ----------
    clean : GraphSet
        The training graphs without edits.
    edits : list of Edit
        The edits since the last `reset`.
    accuracy : float
        The current accuracy of the model.
    """

    def __init__(
        self,
        train: GraphSet,
        reward_model: RewardModel,
        *,
        points: int = 10,
        actions: Sequence[Action] = ("subgraph",),
        editor: Editor = Editor(),  # noqa: B008  It is immutable.
        state: str = "degrees",
        penalty: float = 0.0,
    ) -> None:
        self.clean, self.reward_model, self.points = train, reward_model, points
        self.actions, self.editor, self.penalty = tuple(actions), editor, penalty
        self._statistics = STATES[state]
        self._clean_state = np.log1p([self._statistics(graph) for graph in train.graphs]).T
        self.action_space = gymnasium.spaces.Discrete(len(train) * len(self.actions))
        self.observation_space = gymnasium.spaces.Box(0, 50, (self._clean_state.size,), np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Undo all edits and retraining. Return the first observation and an empty ``info``."""
        super().reset(seed=seed)
        self.train, self.accuracy = self.clean, self.reward_model.reset()
        self.edits: list[Edit] = []
        self._state = self._clean_state.astype(np.float32, order="C")
        return self._state.flatten(), {}

    def step(self, action: np.int64) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Make one edit and retrain. Return observation, reward, terminated, truncated, info."""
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
        self._state[:, position] = np.log1p(self._statistics(after))
        previous, self.accuracy = (
            self.accuracy,
            self.reward_model.retrain(self.train, self.np_random),
        )
        drop = previous - self.accuracy
        reward = drop - self.penalty * _changes(before, after)
        done = len(self.edits) == self.points
        return self._state.flatten(), reward, done, False, {"edit": edit, "fall": drop}

    def control(self) -> float:
        """Retrain as in an episode but without edits, and return the drop in accuracy."""
        self.reset()
        accuracies = [
            self.reward_model.retrain(self.clean, self.np_random) for _ in range(self.points)
        ]
        drop = self.accuracy - accuracies[-1]
        self.reset()
        return drop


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
    """Train a victim on one split of a dataset, and return an environment that poisons it.

    Parameters
    ----------
    dataset
        A graph classification dataset, in any form that `load_dataset` accepts.
    victim
        The untrained classifier. By default ``GraphGCN()``.
    split
        Index of the random split into training, reward and test graphs.
    seed
        Seeds the split and the victim's first training. Seed the edits with ``reset(seed=...)``.
    **options
        The keyword options of `PoisonEnv`, such as ``points`` and ``actions``.

    Returns
    -------
    PoisonEnv
        Call its ``reset`` before the first step.

    Examples
    --------
    >>> env = make_env("minigc:graphs=80", victim=GraphGCN(epochs=1, hidden=8), points=1)
    >>> observation, info = env.reset(seed=0)
    >>> observation.shape  # 3 statistics of 15 training graphs
    (45,)
    >>> observation, reward, terminated, truncated, info = env.step(4)
    >>> info["edit"].graph, terminated
    (4, True)
    """
    data, sampling = load_dataset(dataset), Sampling(seed, split)
    if not isinstance(data, GraphDataset):
        raise LabpoisonError(f"{data.name} is not a graph classification dataset.")
    victim = victim or GraphGCN()
    view = attacker_view(data, sampling, victim)
    return PoisonEnv(view.train, WarmStart(victim, view, sampling.stream("attack")), **options)
