"""Time the clean faithful protocol, ours and as two PyG loops, in one run."""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click
import numpy as np
import torch
from pyg_loop import BestLoop, PlainLoop

from labpoison_core import DefenderView, NodeDataset, Protocol, evaluate, load_dataset, resolve
from labpoison_core.cli import SeveralValues
from labpoison_core.contracts import prepare_view
from labpoison_core.run import RunFolder


@click.command(cls=SeveralValues, help=__doc__, context_settings={"show_default": True})
@click.option("--dataset", default="cora-ml")
@click.option("--defense", "defenses", multiple=True, default=["gcn"])
@click.option("--splits", default=10)
@click.option("--sample", default=20, help="How many of the baseline's fits to time.")
@click.option("--whole-cell", is_flag=True, help="Run all of split 0, and compare accuracies.")
@click.option("--device", default="cpu")
def main(dataset: str, defenses: list[str], sample: int, whole_cell: bool, **options: Any) -> None:
    data, protocol = load_dataset(dataset), Protocol(**options)
    assert isinstance(data, NodeDataset)
    torch.manual_seed(0)
    for name in defenses:
        defense = resolve("defense", name)
        with tempfile.TemporaryDirectory() as out:
            start = time.perf_counter()
            rows = evaluate(dataset, attack="none", defense=defense, out=out, **options).rows
            ours = time.perf_counter() - start
            stored: list[Any] = [RunFolder(out).load(row.jobs["fit"]) for row in rows]
        trials = [(i, t["settings"]) for i, job in enumerate(stored) for t in job.record["trials"]]
        repeats = len(trials) / len(set(map(str, trials)))

        fits = len(trials) * protocol.folds
        print(
            f"{name}: ours {ours:.1f} s end to end, {repeats:.2f}x of it from skipping repeated "
            f"trials; accuracy {np.mean([row.accuracy or 0 for row in rows]):.2%}"
        )

        prepared = prepare_view(
            defense, DefenderView.of_all_labels(data), np.random.default_rng(0)
        ).prepared
        splits = [(data, protocol, split, prepared) for split in range(protocol.splits)]
        baselines: dict[str, Sequence[PlainLoop]] = {"plain PyG": [PlainLoop(*s) for s in splits]}
        if name == "gcn":
            layout = BestLoop(*splits[0]).quickest_layout(defense)
            baselines["PyG at its best"] = [BestLoop(*s).laid_out(*layout) for s in splits]
        for title, loops in baselines.items():
            rng, start = np.random.default_rng(0), time.perf_counter()
            for split, settings in (trials[i] for i in rng.integers(len(trials), size=sample)):
                loops[split].fit(replace(defense, **settings), int(rng.integers(protocol.folds)))
            theirs = (time.perf_counter() - start) / sample * fits
            print(f"  {title}: {theirs:.0f} s from {sample} of {fits} fits; {theirs / ours:.0f}x")
        if whole_cell:
            accuracy = baselines["plain PyG"][0].cell(defense)
            print(f"  accuracy on split 0: ours {rows[0].accuracy:.2%}, PyG {accuracy:.2%}")


if __name__ == "__main__":
    main()
