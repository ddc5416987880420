"""Time one fit of each defence, untuned, in a fresh process, and note its peak memory."""

import resource
from typing import Any

import click
import loky

from labpoison_core import SeveralValues, evaluate


def measure(dataset: str, defense: str) -> str:
    once: dict[str, Any] = {
        "attack": "none",
        "defense": defense,
        "pitfalls": "p5",
        "folds": 1,
        "splits": 1,
    }
    evaluate("demo:nodes=60", jobs=1, **once)  # Imports are not part of the time.
    [row] = evaluate(dataset, jobs=1, **once).rows
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return f"{row.defense_seconds:7.2f} s {gigabytes:6.2f} GB  {row.error or row.accuracy}"


@click.command(cls=SeveralValues, help=__doc__)
@click.option("--dataset", default="cora-ml", show_default=True)
@click.option("--defense", "defenses", multiple=True, default=["rtgnn", "nrgnn"])
def main(dataset: str, defenses: list[str]) -> None:
    for defense in defenses:
        with loky.ProcessPoolExecutor(1) as fresh:
            print(f"{defense:24} {fresh.submit(measure, dataset, defense).result()}", flush=True)


if __name__ == "__main__":
    main()
