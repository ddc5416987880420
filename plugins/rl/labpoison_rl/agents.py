"""Policies that learn which graphs to poison."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.distributions import Categorical

from labpoison_core.nn import Adam
from labpoison_rl.edits import Edit
from labpoison_rl.env import Observation, PoisonEnv

DISCOUNT = 0.99
UPDATES = 5  # Gradient steps of the critic and of the actor after each episode.
CRITIC_DECAY = 0.2
EXPLORATION_STD = 3.0  # Initial standard deviation of the noise on the logits.
DECAY_EPISODES = 50  # Episodes until the temperature and the noise are halved.


class Agent(Protocol):
    """A policy that chooses actions in a `PoisonEnv` and learns after each episode."""

    def act(self, observation: Observation) -> int: ...

    def learn(self, rewards: list[float]) -> None:
        """Update from the rewards of the actions since the last call."""


@dataclass(frozen=True)
class Episode:
    """The edits of one episode, the accuracy drop they caused, and that drop minus any penalty."""

    edits: tuple[Edit, ...]
    accuracy_drop: float
    reward: float


def run_episode(env: PoisonEnv, agent: Agent) -> Episode:
    """Run one episode and let the agent learn from it."""
    observation, _ = env.reset()
    start, rewards = env.accuracy, []
    for _ in range(env.points):
        observation, reward, *_ = env.step(np.int64(agent.act(observation)))
        rewards.append(reward)
    agent.learn(rewards)
    return Episode(tuple(env.edits), start - env.accuracy, sum(rewards))


def discounted_returns(rewards: list[float]) -> Tensor:
    """Return the discounted sum of the rewards from each step to the end."""
    weights = DISCOUNT ** torch.arange(len(rewards))
    return (torch.tensor(rewards) * weights).flip(0).cumsum(0).flip(0) / weights


class RandomAgent:
    """Chooses actions uniformly at random."""

    def __init__(self, env: PoisonEnv, rng: Generator) -> None:
        self.count, self.rng = len(env.clean) * len(env.actions), rng

    def act(self, observation: Observation) -> int:
        return int(self.rng.integers(self.count))

    def learn(self, rewards: list[float]) -> None:
        """Do nothing: this agent does not learn."""


class ReinforceAgent:
    """The paper's policy: one hidden layer, and returns standardised within the episode."""

    def __init__(self, env: PoisonEnv, learning_rate: float) -> None:
        inputs, outputs = len(env.reset()[0]), len(env.clean) * len(env.actions)
        self.policy = nn.Sequential(
            nn.Linear(inputs, 156), nn.Dropout(0.6), nn.ReLU(), nn.Linear(156, outputs)
        )
        self.optimizer = Adam(self.policy.parameters(), learning_rate)
        self.log_probs: list[Tensor] = []

    def act(self, observation: Observation) -> int:
        action, log_prob = _draw(self.policy(torch.from_numpy(observation)))
        self.log_probs.append(log_prob)
        return action

    def learn(self, rewards: list[float]) -> None:
        returns = discounted_returns(rewards)
        if len(returns) > 1:
            returns = (returns - returns.mean()) / (returns.std() + 1e-8)
        self.optimizer.minimize(-torch.stack(self.log_probs) @ returns)
        self.log_probs = []


class HierarchicalAgent:
    """An actor-critic that picks a graph by its features, and then an edit for that graph.

    A graph's features are its state, its class, and how often it has been edited. The same
    small networks score every graph, so their size does not depend on the training set, and
    what is learnt about one graph carries over to similar graphs.

    The critic values each edit of each graph. It is fitted, on every episode so far, so that the
    values of an episode's edits add up to its rewards; running sums cancel most of the noise of
    single steps. The actor is moved towards a softmax of the critic's values, which sharpens as
    episodes pass.

    Lowering accuracy often takes several similar edits, which independent draws rarely give. So
    each episode adds fixed random noise to the logits of each class and each kind of edit. This
    noise also decays over the episodes.
    """

    def __init__(self, env: PoisonEnv, learning_rate: float) -> None:
        self.env = env
        state = self._by_graph(env.reset()[0])
        self.mean, self.std = state.mean(0), state.std(0, correction=0) + 0.1
        self.classes = torch.eye(env.clean.num_classes)[env.clean.labels]
        width = state.shape[1] + env.clean.num_classes + 1
        self.actor = _mlp(width, 1 + len(env.actions))  # A graph's logit, then those of its edits.
        self.critic = _mlp(width, len(env.actions))
        self.actor_optimizer = Adam(self.actor.parameters(), learning_rate)
        self.critic_optimizer = Adam(self.critic.parameters(), learning_rate, CRITIC_DECAY)
        self.steps: list[tuple[Tensor, int, int]] = []
        self.memory: list[tuple[Tensor, Tensor, Tensor]] = []

    def _by_graph(self, observation: Observation) -> Tensor:
        return torch.from_numpy(observation).view(-1, len(self.env.clean)).T

    def _decay(self) -> float:
        return 1 / (1 + len(self.memory) / DECAY_EPISODES)

    @torch.no_grad()
    def act(self, observation: Observation) -> int:
        edited = torch.tensor([graph for _, graph, _ in self.steps], dtype=torch.long)
        counts = edited.bincount(minlength=len(self.classes))[:, None]
        state = (self._by_graph(observation) - self.mean) / self.std
        features = torch.cat([state, self.classes, counts], 1)
        if not self.steps:
            std = EXPLORATION_STD * self._decay()
            self.graph_noise = self.classes @ torch.randn(self.classes.shape[1]) * std
            self.edit_noise = torch.randn(len(self.env.actions)) * std
        logits = self.actor(features)
        graph, _ = _draw(logits[:, 0] + self.graph_noise)
        kind, _ = _draw(logits[graph, 1:] + self.edit_noise)
        self.steps.append((features, graph, kind))
        return graph * len(self.env.actions) + kind

    def learn(self, rewards: list[float]) -> None:
        seen, graphs, kinds = zip(*self.steps, strict=True)
        states, self.steps = torch.stack(seen), []
        picked = states[range(len(graphs)), graphs]
        self.memory.append((picked, torch.tensor(kinds), torch.tensor(rewards).cumsum(0)))
        self._fit_critic()
        self._fit_actor(states)

    def _fit_critic(self) -> None:
        features, kinds, totals = map(torch.stack, zip(*self.memory, strict=True))
        scale = totals.std(correction=0) + 1e-8
        for _ in range(UPDATES):
            values = self.critic(features).gather(2, kinds[..., None])[..., 0]
            errors = values.cumsum(1) - totals / scale
            # Subtract the mean over episodes: it comes from retraining, not from the edits.
            self.critic_optimizer.minimize((errors - errors.mean(0)).square().mean())

    def _fit_actor(self, states: Tensor) -> None:
        values = self.critic(states).detach()
        values = (values - values.mean()) / (values.std(correction=0) + 1e-8)
        temperature = 2 * self._decay()
        for _ in range(UPDATES):
            logits = self.actor(states)
            log_probs = logits[..., :1].log_softmax(1) + logits[..., 1:].log_softmax(2)
            target = (values / temperature).flatten(1).softmax(1).view_as(log_probs)
            self.actor_optimizer.minimize(-(target * log_probs).sum() / len(states))


def _mlp(inputs: int, outputs: int) -> nn.Module:
    last = nn.Linear(32, outputs)
    nn.init.zeros_(last.weight)  # The first policy is uniform.
    nn.init.zeros_(last.bias)
    return nn.Sequential(nn.Linear(inputs, 32), nn.Tanh(), last)


def _draw(logits: Tensor) -> tuple[int, Tensor]:
    distribution = Categorical(logits=logits, validate_args=False)
    choice = int(distribution.sample())
    return choice, distribution.logits[choice]
