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
FINALISTS, RETRAININGS = 8, 2


class EpisodicAttack(Editor, GraphAttack):
    """An agent that plays `episodes` of the `PoisonEnv`, one poison point for each flip.

    Attributes
    ----------
    actions, state, penalty
        As for `PoisonEnv`.
    keep
        Whose edits become the poison: the last episode's, those of the one with the best reward,
        or, of the best few, those that do most harm to a victim ``retrained`` from scratch.
    controls
        How many episodes of retraining without poison to run beside them.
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
        """Return an untrained agent. Torch's random state is seeded for its whole life."""

    @property
    def edit_size(self) -> int:
        inserts = self.actions in ("subgraph", "all")
        return self.nodes + (self.insertion == "attach") if inserts else 0

    def check(self, problem: ProblemSize) -> None:
        self._network(problem.victim)

    def _network(self, victim: object) -> GraphNetwork:
        if not isinstance(victim, GraphNetwork):
            raise LabpoisonError(f"'{self.name}' retrains its victim. Aim it: --victim graph-gcn.")
        return victim

    def propose(self, view: GraphAttackerView, flips: int, rng: Generator) -> GraphPoison:
        from labpoison_core.methods import seeded
        from labpoison_rl.agents import play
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
            episodes = [play(env, agent) for _ in range(self.episodes)]
        kept = self._kept(episodes, view, rng)
        metrics = {
            "episode_reward": fmean(episode.fall for episode in episodes),
            "control_reward": fmean(controls),
        }
        return GraphPoison(kept.edits, None, metrics, analyse(episodes, controls, view.train))

    def _kept(self, episodes: list[Episode], view: GraphAttackerView, rng: Generator) -> Episode:
        ranked = sorted(episodes, key=lambda episode: -episode.reward)
        if self.keep != "retrained":
            return episodes[-1] if self.keep == "last" else ranked[0]
        victim, seeds = self._network(view.victim), rng.integers(2**62, size=RETRAININGS)

        def cost(episode: Episode) -> float:
            """Accuracy on the reward graphs, plus the penalty for the episode's edits."""
            train = GraphPoison(episode.edits).applied_to(view.train)
            given = GraphDefenderView(train, view.device)
            models = (victim.fit_copy(given, np.random.default_rng(seed)) for seed in seeds)
            hits = [model.predict(view.reward.graphs) == view.reward.labels for model in models]
            return float(np.mean(hits)) + episode.fall - episode.reward

        return min(ranked[:FINALISTS], key=cost)


class GraphRandom(EpisodicAttack):
    """Edit random training graphs: the paper's baseline."""

    name = "graph-random"
    keep: Keep = "last"

    def agent(self, env: PoisonEnv, rng: Generator) -> Agent:
        from labpoison_rl.agents import RandomAgent

        return RandomAgent(env, rng)


class Reinforce(EpisodicAttack):
    """Learn which training graphs to edit, with REINFORCE (Dineen et al. 2021)."""

    name = "reinforce"
    learning_rate: NonNegative = 1e-3

    def agent(self, env: PoisonEnv, rng: Generator) -> Agent:
        from labpoison_rl.agents import ReinforceAgent

        return ReinforceAgent(env, self.learning_rate)


class Hierarchical(EpisodicAttack):
    """Learn which graph to edit, and then how, with an actor-critic on graph features."""

    name = "rl-hierarchical"
    actions: Action | Literal["all"] = "all"
    keep: Keep = "retrained"
    learning_rate: NonNegative = 1e-2

    def agent(self, env: PoisonEnv, rng: Generator) -> Agent:
        from labpoison_rl.agents import HierarchicalAgent

        return HierarchicalAgent(env, self.learning_rate)


class GraphLabelFlip(GraphAttack):
    """Give random training graphs a random wrong class."""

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
    """Plant a random subgraph as a trigger for one class (Zhang et al. 2021).

    Attributes
    ----------
    nodes, density
        The trigger is a G(n, p) graph.
    target
        The class to be triggered, by its index; by default the smallest in the training set.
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
