"""Time an environment step against a plain PyG loop, and the paper's whole experiment."""

import resource
import time

import click
import numpy as np
import torch
from pyg_graphs import PlainClassifier, to_pyg
from torch_geometric.loader import DataLoader

from labpoison_core import evaluate, load_dataset
from labpoison_core.methods import one_core
from labpoison_core.study import Sampling
from labpoison_rl.actions import Editor
from labpoison_rl.data import GraphDataset
from labpoison_rl.env import make_env
from labpoison_rl.steps import attacker_view

STEPS = 300


def our_step() -> float:
    with one_core():
        env = make_env("minigc")
        start = time.perf_counter()
        for step in range(STEPS):
            if not step % env.points:
                env.reset()
            env.step(env.action_space.sample())
        return (time.perf_counter() - start) / STEPS


def plain_step() -> float:
    """Edit a graph, train for an epoch and score the reward graphs, on all cores."""
    dataset, rng = load_dataset("minigc"), np.random.default_rng(0)
    assert isinstance(dataset, GraphDataset)
    view = attacker_view(dataset, Sampling(0, 0), None)
    clean, held_out = (
        list(map(to_pyg, s.graphs, s.labels, strict=True)) for s in (view.train, view.reward)
    )
    [reward] = DataLoader(held_out, len(held_out))
    model = PlainClassifier("graph-gcn", 1, 256, dataset.num_classes)
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)
    start = time.perf_counter()
    for step in range(STEPS):
        if not step % 10:
            train = list(clean)
        row = int(rng.integers(len(train)))
        graph = view.train.graphs[row]
        edited = Editor().edit("subgraph", graph, row, rng).applied_to(graph)
        train[row] = to_pyg(edited, view.train.labels[row])
        for batch in DataLoader(train, 32, shuffle=True):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(batch), batch.y).backward()
            optimizer.step()
        with torch.no_grad():
            float((model(reward).argmax(1) == reward.y).float().mean())
    return (time.perf_counter() - start) / STEPS


@click.command(help=__doc__)
@click.option("--step-only", is_flag=True)
def main(step_only: bool) -> None:
    theirs, ours = plain_step(), our_step()
    print(f"step: ours {ours * 1e3:.1f} ms, PyG {theirs * 1e3:.1f} ms, {theirs / ours:.1f}x")
    if step_only:
        return
    for dataset in ("minigc", "minigc-large"):
        start = time.perf_counter()
        attacks = ["reinforce", "graph-random"]
        report = evaluate(dataset, attack=attacks, flips=10, evaluator="retrain:reward=30")
        seconds = time.perf_counter() - start
        own, worker = (
            resource.getrusage(who).ru_maxrss / 1e6
            for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        )
        print(f"{dataset}: {seconds:.0f} s; peak {own:.2f} GB here and {worker:.2f} GB in a worker")
        for line in report.summary:
            print(f"  {line.attack}: {line.clean_accuracy} -> {line.accuracy}, {line.metrics}")


if __name__ == "__main__":
    main()
