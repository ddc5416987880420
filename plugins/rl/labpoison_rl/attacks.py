"""The attacks on graph classifiers."""

from __future__ import annotations

from abc import abstractmethod
from statistics import fmean
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.random import Generator

from labpoison_core import Count, LabpoisonError, NonNegative, ProblemSize
from labpoison_rl.actions import ACTIONS, Action, Density, Editor, random_pairs
from labpoison_rl.contracts import GraphAttack, GraphAttackerView, GraphDefenderView
from labpoison_rl.edits import Edit, GraphPoison, Trigger
from labpoison_rl.victims import GraphNetwork

if TYPE_CHECKING:
    from labpoison_rl.agents import Agent, Episode
    from labpoison_rl.env import PoisonEnv

Keep = Literal["last", "best", "retrained"]
CANDIDATES = 8  # Episodes that keep=retrained compares.
RETRAININGS = 2  # Fits of the victim for each of them.


class EpisodicAttack(Editor, GraphAttack):
    """Base class of the attacks that run an agent in a `PoisonEnv`, with one step per flip.

    Attributes
    ----------
    episodes : int
        Number of episodes to run.
    actions : str
        The kind of edit: ``subgraph``, ``node-delete``, ``node-add``, ``edge-delete`` or
        ``edge-add``. With ``all``, the agent chooses.
    state : str
        What the agent observes of each graph: ``degrees`` (mean, maximum and minimum) or
        ``centralities`` (also the size, PageRank and eigenvector centrality).
    penalty : float
        Subtracted from the reward for each node or edge that is added or removed.
    keep : str
        Which episode's edits become the poison: the ``last``, the one with the ``best`` reward,
        or, of the best 8, the one that most harms a victim ``retrained`` from scratch.
    controls : int
        Number of control episodes, which retrain the victim without poison.
    """

    adaptive = True
    episodes: Count = 175
    actions: Action | Literal["all"] = "subgraph"
    state: Literal["degrees", "centralities"] = "degrees"
    penalty: NonNegative = 0.0
    keep: Keep = "best"
    controls: Count = 10

    @abstractmethod
    def agent(self, env: PoisonEnv, rng: Generator) -> Agent:
        """Return an untrained agent. Torch's random state is seeded whenever the agent runs."""

    @property
    def edit_size(self) -> int:
        inserts = self.actions in ("subgraph", "all")
        return self.nodes + (self.insertion == "attach") if inserts else 0

    def check(self, problem: ProblemSize) -> None:
        self._network(problem.victim)

    def _network(self, victim: object) -> GraphNetwork:
        if not isinstance(victim, GraphNetwork):
            raise LabpoisonError(
                f"'{self.name}' needs a victim that it can retrain. Add --victim graph-gcn."
            )
        return victim

    def propose(self, view: GraphAttackerView, flips: int, rng: Generator) -> GraphPoison:
        from labpoison_core.methods import seeded
        from labpoison_rl.agents import run_episode
        from labpoison_rl.analyses import analyse
        from labpoison_rl.env import PoisonEnv
        from labpoison_rl.learner import WarmStart

        env = PoisonEnv(
            view.train,
            WarmStart(self._network(view.victim), view, rng),
            points=flips,
            actions=ACTIONS if self.actions == "all" else (self.actions,),
            editor=self,
            state=self.state,
            penalty=self.penalty,
        )
        env.reset(seed=int(rng.integers(2**62)))
        controls = [env.control() for _ in range(self.controls)]
        with seeded(rng):
            agent = self.agent(env, rng)
            episodes = [run_episode(env, agent) for _ in range(self.episodes)]
        kept = self._select_episode(episodes, view, rng)
        metrics = {
            "episode_reward": fmean(episode.accuracy_drop for episode in episodes),
            "control_reward": fmean(controls),
        }
        return GraphPoison(kept.edits, None, metrics, analyse(episodes, controls, view.train))

    def _select_episode(
        self, episodes: list[Episode], view: GraphAttackerView, rng: Generator
    ) -> Episode:
        ranked = sorted(episodes, key=lambda episode: -episode.reward)
        if self.keep != "retrained":
            return episodes[-1] if self.keep == "last" else ranked[0]
        victim, seeds = self._network(view.victim), rng.integers(2**62, size=RETRAININGS)

        def cost(episode: Episode) -> float:
            """Accuracy on the reward graphs, plus the penalty for the episode's edits."""
            train = GraphPoison(episode.edits).applied_to(view.train)
            poisoned_view = GraphDefenderView(train, view.device)
            models = (victim.fit_copy(poisoned_view, np.random.default_rng(seed)) for seed in seeds)
            hits = [model.predict(view.reward.graphs) == view.reward.labels for model in models]
            return float(np.mean(hits)) + episode.accuracy_drop - episode.reward

        return min(ranked[:CANDIDATES], key=cost)


class GraphRandom(EpisodicAttack):
    """Edit random training graphs: the baseline of Dineen et al. (2021).

    Attributes
    ----------
    keep : str
        Which episode's edits become the poison. The default, ``last``, ignores the rewards;
        ``best`` and ``retrained`` turn the attack into a random search.
    """

    name = "graph-random"
    keep: Keep = "last"

    def agent(self, env: PoisonEnv, rng: Generator) -> Agent:
        from labpoison_rl.agents import RandomAgent

        return RandomAgent(env, rng)


class Reinforce(EpisodicAttack):
    """Learn which training graphs to edit, with REINFORCE (Dineen et al. 2021).

    Attributes
    ----------
    learning_rate : float
        Adam's learning rate for the policy. With 0, the policy does not learn.
    """

    name = "reinforce"
    learning_rate: NonNegative = 1e-3

    def agent(self, env: PoisonEnv, rng: Generator) -> Agent:
        from labpoison_rl.agents import ReinforceAgent

        return ReinforceAgent(env, self.learning_rate)


class Hierarchical(EpisodicAttack):
    """Learn which graph to edit, and then how, with an actor-critic on graph features.

    Attributes
    ----------
    learning_rate : float
        Adam's learning rate for the actor and the critic. With 0, they do not learn.
    """

    name = "rl-hierarchical"
    actions: Action | Literal["all"] = "all"
    keep: Keep = "retrained"
    learning_rate: NonNegative = 1e-2

    def agent(self, env: PoisonEnv, rng: Generator) -> Agent:
        from labpoison_rl.agents import HierarchicalAgent

        return HierarchicalAgent(env, self.learning_rate)


class GraphLabelFlip(GraphAttack):
    """Give random training graphs a random wrong class.

    It has no settings, and changes no node or edge.

    Examples
    --------
    >>> from labpoison_core import poison
    >>> poison("minigc:graphs=80", attack="graph-label-flip", flips=3).flips
    3
    """

    name = "graph-label-flip"

    def propose(self, view: GraphAttackerView, flips: int, rng: Generator) -> GraphPoison:
        train = view.train
        rows = rng.choice(len(train), flips, replace=False)
        labels = (
            train.labels[rows] + rng.integers(1, train.num_classes, flips)
        ) % train.num_classes
        pairs = zip(rows.tolist(), labels.tolist(), strict=True)
        return GraphPoison(tuple(Edit(graph=row, label=label) for row, label in pairs))


class SubgraphBackdoor(GraphAttack):
    """Insert a random subgraph as a backdoor trigger for one class (Zhang et al. 2021).

    Attributes
    ----------
    nodes : int
        Number of nodes of the trigger, which is a G(n, p) graph.
    density : float
        Edge probability of the trigger.
    target : int or None
        Index of the class that the trigger should cause. By default, the class with the fewest
        training graphs.
    """

    name = "subgraph-backdoor"
    nodes: Count = 6
    density: Density = 0.8
    target: int | None = None

    @property
    def edit_size(self) -> int:
        return self.nodes

    def check(self, problem: ProblemSize) -> None:
        if self.target is not None and not 0 <= self.target < problem.classes:
            raise LabpoisonError(f"The backdoor's target must be from 0 to {problem.classes - 1}.")

    def propose(self, view: GraphAttackerView, flips: int, rng: Generator) -> GraphPoison:
        train = view.train
        smallest = int(np.bincount(train.labels, minlength=train.num_classes).argmin())
        target = smallest if self.target is None else self.target
        trigger = Trigger(
            self.nodes, random_pairs(list(range(self.nodes)), self.density, rng), target
        )
        rows = rng.permutation(np.flatnonzero(train.labels != target))[:flips].tolist()
        return GraphPoison(tuple(trigger.planting(train.graphs[r], r, rng) for r in rows), trigger)
