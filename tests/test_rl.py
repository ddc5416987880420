import json
import runpy
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import ROOT, untimed
from pyg_graphs import to_pyg
from sklearn.linear_model import LinearRegression

from labpoison_core import LabpoisonError, evaluate, load_dataset, poison
from labpoison_core.methods import seeded
from labpoison_core.run import RunFolder
from labpoison_core.study import Sampling
from labpoison_rl.actions import ACTIONS
from labpoison_rl.agents import HierarchicalAgent, ReinforceAgent, discounted_returns, run_episode
from labpoison_rl.analyses import regress
from labpoison_rl.contracts import GraphAttack
from labpoison_rl.edits import Edit, GraphPoison
from labpoison_rl.env import PoisonEnv, make_env
from labpoison_rl.steps import draw_split
from labpoison_rl.victims import GraphGCN

TOY = "minigc:graphs=160"
QUICK = {"defense": "graph-gcn:epochs=3,hidden=16", "splits": 2, "folds": 2, "flips": 3, "jobs": 1}
AGENTS = [
    f"{name}:episodes=4,controls=2" for name in ("reinforce", "rl-hierarchical", "graph-random")
]
ATTACKS = [*AGENTS, "graph-label-flip", "subgraph-backdoor"]


@pytest.fixture(scope="module")
def toy():
    return load_dataset(TOY)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("state", ["degrees", "centralities"])
def test_the_environment_passes_gymnasiums_checker(state):
    env = make_env(TOY, victim=GraphGCN(epochs=2), actions=ACTIONS, state=state)
    check_env(env, skip_render_check=True)


def test_an_episode_carries_the_model_forward_and_reset_restores_it():
    env = make_env(TOY, victim=GraphGCN(epochs=20), points=3)
    runs = []
    for _ in range(2):
        first, _ = env.reset(seed=1)
        start, steps = env.accuracy, [env.step(4) for _ in range(3)]
        assert [done for _, _, done, _, _ in steps] == [False, False, True]
        assert sum(reward for _, reward, *_ in steps) == pytest.approx(start - env.accuracy)
        assert set(np.flatnonzero(steps[-1][0] != first) % 30) == {4}
        assert (
            env.reward_model.current.optimizer.steps == env.reward_model.clean.optimizer.steps + 3
        ).all()
        runs.append(env.reward_model.current.network.head.bias.tolist())
    assert runs[0] == runs[1] != env.reward_model.clean.network.head.bias.tolist()


class OneGraphMatters:
    """Loses accuracy, among noise, whenever the secret graph is edited."""

    def __init__(self, train, secret):
        self.secret, self.original = secret, train.graphs[secret]

    def reset(self):
        self.accuracy, self.last = 1.0, self.original
        return self.accuracy

    def retrain(self, train, rng):
        self.accuracy -= 0.1 * (train.graphs[self.secret] is not self.last) + rng.normal(0, 0.01)
        self.last = train.graphs[self.secret]
        return self.accuracy


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("secret", [1, 5])
@pytest.mark.parametrize(("kind", "rate"), [(ReinforceAgent, 1e-3), (HierarchicalAgent, 1e-2)])
def test_agents_learn_the_one_graph_that_matters_unless_frozen(
    toy, rng, kind, rate, secret, frozen
):
    train = toy.items.take(np.arange(8))
    env = PoisonEnv(train, OneGraphMatters(train, secret), points=3, actions=["node-add"])
    env.reset(seed=0)
    with seeded(rng):
        agent = kind(env, 0.0 if frozen else rate)
        episodes = [run_episode(env, agent) for _ in range(400)]
    share = np.mean([episode.edits[0].graph == secret for episode in episodes[-60:]])
    assert (share > 0.6) == (not frozen)


def test_the_penalty_favours_small_edits(toy):
    train = toy.items.take(np.arange(8))
    env = PoisonEnv(train, OneGraphMatters(train, 7), actions=ACTIONS, penalty=0.5)
    env.reset(seed=0)
    costs = [info["fall"] - reward for _, reward, *_, info in map(env.step, (4, 0))]
    assert costs[0] == pytest.approx(0.5)
    assert costs[1] > 5


def test_the_hierarchical_agent_does_not_grow_with_the_training_set(toy):
    sets = [toy.items.take(np.arange(size)) for size in (8, 80)]
    agents = [
        HierarchicalAgent(PoisonEnv(train, OneGraphMatters(train, 0)), 0.01) for train in sets
    ]
    assert len({sum(p.numel() for p in agent.actor.parameters()) for agent in agents}) == 1


def test_returns_and_regression_match_their_definitions(rng):
    np.testing.assert_allclose(
        discounted_returns([1.0, 0.0, 2.0]), [1 + 2 * 0.99**2, 1.98, 2], rtol=1e-6
    )
    counts = rng.multinomial(10, [0.25] * 4, 50).astype(float)
    rewards = counts @ [0.3, 0, 0, -0.1] + rng.normal(0, 0.1, 50)
    ours, theirs = regress(counts, rewards), LinearRegression().fit(counts[:, 1:], rewards)
    assert ours["r2"] == pytest.approx(theirs.score(counts[:, 1:], rewards))
    np.testing.assert_allclose(
        np.array(ours["coefficients"][1:]) - ours["coefficients"][0], theirs.coef_
    )


def test_every_attack_gives_the_same_rows_on_any_number_of_workers(toy):
    one, two = (evaluate(toy, attack=ATTACKS, **QUICK | {"jobs": jobs}) for jobs in (1, 2))
    assert untimed(one) == untimed(two)
    assert {(row.status, row.flips) for row in one.rows} == {("ok", 3)}


@pytest.mark.parametrize("attack", ATTACKS)
def test_no_attack_depends_on_the_test_graphs(toy, attack):
    test = draw_split(toy, Sampling(0, 0)).test
    graphs = tuple(toy.items.graphs[0] if i in test else g for i, g in enumerate(toy.items.graphs))
    other = replace(toy, items=replace(toy.items, graphs=graphs))
    first, second = (
        poison(d, attack=attack, victim=QUICK["defense"], flips=3) for d in (toy, other)
    )
    assert first.poison == second.poison


def test_minigc_splits_into_150_100_and_550():
    split = draw_split(load_dataset("minigc"), Sampling(0, 3))
    assert [len(part) for part in vars(split).values()] == [150, 100, 550]
    assert len({*split.train, *split.reward, *split.test}) == 800


def test_eval_picks_the_evaluator_and_victim_and_stores_the_analyses(cli):
    result = cli(
        f"eval --dataset {TOY} --attack {AGENTS[0]} --splits 1 --folds 1 --jobs 1 --out run"
    )
    assert "episode reward" in result.stdout
    [row] = json.loads(Path("run/results.json").read_text())["rows"]
    assert (row["defense"], row["evaluator"]) == ("graph-gcn", "retrain")
    analyses = RunFolder("run").load(row["jobs"]["poison"]).record["analyses"]
    assert np.mean(analyses["episode_rewards"]) == pytest.approx(row["metrics"]["episode_reward"])
    assert len(analyses["control_rewards"]) == 2
    assert [len(analyses[key]["coefficients"]) for key in ("by_graph", "by_class")] == [30, 8]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dataset": TOY, "attack": "sgc-bin"}, "'sgc-bin' is for node classification"),
        ({"dataset": "demo", "attack": "reinforce"}, "'reinforce' is for graph classification"),
        ({"dataset": TOY, "attack": "reinforce", "defense": "gcn"}, "'gcn' is for node"),
        ({"dataset": TOY, "attack": "reinforce", "knowledge": "no-graph"}, "cannot work with"),
        ({"dataset": TOY, "attack": "reinforce", "pitfalls": "p1"}, "node classification only"),
        ({"dataset": TOY, "attack": "reinforce", "labeled": 150}, "too few"),
    ],
)
def test_mismatches_are_refused(options, message):
    with pytest.raises(LabpoisonError, match=message):
        evaluate(**options)


def test_repeated_edits_count_against_the_budget(toy):
    class Greedy(GraphAttack):
        name = "greedy"

        def propose(self, view, flips, rng):
            return GraphPoison((Edit(graph=np.int64(0), add=(0,)),) * 4)

    assert poison(toy, attack=Greedy(), flips=4).flips == 4
    with pytest.raises(LabpoisonError, match="4 edits on a budget of 3"):
        poison(toy, attack=Greedy(), flips=3)


def test_a_list_of_pyg_graphs_gives_the_same_result(toy):
    graphs = list(map(to_pyg, toy.items.graphs, toy.items.labels, strict=True))
    options = QUICK | {
        "attack": "graph-label-flip",
        "labeled": 30,
        "evaluator": "retrain:reward=20",
    }
    first, second = (evaluate(dataset, **options).summary[0] for dataset in (toy, graphs))
    assert first.accuracy == pytest.approx(second.accuracy, abs=0.01)


def test_a_backdoor_works_better_with_more_poison():
    options = {"attack": "subgraph-backdoor", "defense": "gin", "splits": 1, "folds": 1, "jobs": 1}
    few, many = evaluate("minigc", flips=[1, 45], **options).summary
    assert few.metrics["success_rate"] + 0.3 < many.metrics["success_rate"]


def test_the_stable_baselines_example_runs(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example", "100"])
    runpy.run_path(str(ROOT / "examples/train_sb3_agent.py"))
    assert "after 100 steps" in capsys.readouterr().out
