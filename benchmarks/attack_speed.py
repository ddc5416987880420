"""Time each attack on one split, in a fresh process, and note its peak memory."""

import resource
import time

import click
import loky

from labpoison_core import SeveralValues, load_dataset, poison

ATTACKS = ["sgc", "sgc-fix", "sgc-bin", "ntk", "ntk-fix", "ntk-bin", "lp", "lfk", "mg"]
ATTACKS += ["meta", "meta-fix", "meta-bin", "meta-expanded"]


def measure(dataset: str, attack: str, budget: str) -> tuple[float, float]:
    poison("demo:nodes=60", attack=attack, flips=1)  # Imports are not part of the time.
    data = load_dataset(dataset)
    start = time.perf_counter()
    poison(data, attack=attack, budget=budget)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


@click.command(cls=SeveralValues, help=__doc__)
@click.option("--dataset", default="cora-ml", show_default=True)
@click.option("--attack", "attacks", multiple=True, default=ATTACKS)
@click.option("--budget", default="10%", show_default=True)
def main(dataset: str, attacks: list[str], budget: str) -> None:
    for attack in attacks:
        with loky.ProcessPoolExecutor(1) as fresh:
            seconds, gigabytes = fresh.submit(measure, dataset, attack, budget).result()
        print(f"{attack:32} {seconds:7.2f} s {gigabytes:6.2f} GB", flush=True)


if __name__ == "__main__":
    main()
