"""Time the clean faithful protocol, ours and as a plain PyG loop, in one run."""

import tempfile
import time
from dataclasses import replace
from typing import Any

import click
import numpy as np
import torch
from pyg_loop import PlainLoop

from labpoison_core import NodeDataset, Protocol, SeveralValues, evaluate, load_dataset
from labpoison_core.registry import registry
from labpoison_core.run.folder import RunFolder


@click.command(cls=SeveralValues, help=__doc__, context_settings={"show_default": True})
@click.option("--dataset", default="cora-ml")
@click.option("--defense", "defenses", multiple=True, default=["gcn"])
@click.option("--splits", default=10)
@click.option("--sample", default=10, help="How many of the baseline's fits to time.")
@click.option("--whole-cell", is_flag=True, help="Run all of split 0, and compare accuracies.")
@click.option("--device", default="cpu")
def main(dataset: str, defenses: list[str], sample: int, whole_cell: bool, **options: Any) -> None:
    data, protocol = load_dataset(dataset), Protocol(**options)
    assert isinstance(data, NodeDataset)
    torch.manual_seed(0)
    for name in defenses:
        defense = registry().resolve("defense", name)
        with tempfile.TemporaryDirectory() as out:
            start = time.perf_counter()
            rows = evaluate(dataset, attack="none", defense=defense, out=out, **options).rows
            ours = time.perf_counter() - start
            stored: list[Any] = [RunFolder(out).load(row.jobs["fit"]) for row in rows]
        trials = [(i, t["settings"]) for i, job in enumerate(stored) for t in job.record["trials"]]
        repeats = len(trials) / len(set(map(str, trials)))

        rng = np.random.default_rng(0)
        prepared = defense.prepare(data.graph, data.num_classes, rng)  # Not in the baseline's time.
        loops = [PlainLoop(data, protocol, split, prepared) for split in range(protocol.splits)]
        start = time.perf_counter()
        if whole_cell:
            timed, accuracy = (
                len(trials) // protocol.splits * protocol.folds,
                loops[0].cell(defense),
            )
            print(f"{name}: accuracy on split 0, ours {rows[0].accuracy:.2%}, PyG {accuracy:.2%}")
        else:
            timed = sample
            for split, settings in (trials[i] for i in rng.integers(len(trials), size=sample)):
                loops[split].fit(replace(defense, **settings), int(rng.integers(protocol.folds)))
        fits = len(trials) * protocol.folds
        theirs = (time.perf_counter() - start) / timed * fits
        print(
            f"{name}: ours {ours:.1f} s end to end; PyG {theirs:.0f} s, projected from {timed} of "
            f"its {fits} fits; {theirs / ours:.0f}x, of which {repeats:.2f}x from skipping "
            f"repeated trials; our mean accuracy {np.mean([r.accuracy or 0 for r in rows]):.2%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
