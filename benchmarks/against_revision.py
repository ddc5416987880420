"""Time the same commands here and at an earlier git revision, one after the other.

A case is a name from the list below, or after `--` the options of an `eval` in quotes. The earlier
revision runs on this environment's libraries, so install any others that it needs.
"""

import json
import os
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import click

HERE = Path(__file__).resolve().parent
CLEAN = "--dataset cora-ml --attack none"
BRIEF = f"{CLEAN} --splits 2 --trials 2 --folds 2"
MODULES = f"{CLEAN} --splits 2 --plugin {HERE / 'user_modules.py'}"
CASES = {
    "gcn": f"{CLEAN} --splits 4",
    "gcn-citeseer": "--dataset citeseer --attack none --splits 4",
    "meta-bin": "--attack meta-bin",
    "gat": f"{CLEAN} --defense gat --splits 2 --trials 10 --folds 3",
    "robust": f"{BRIEF} --defense rtgnn nrgnn cpgcn",
    "modules": f"{MODULES} --trials 5 --folds 2 --defense user-gcn user-gat user-layer",
    "slow-modules": f"{MODULES} --trials 1 --folds 1 --defense user-sage user-gin user-norm",
}


def install(revision: str, folder: Path) -> Path:
    source, site = folder / "source", folder / "site"
    subprocess.run(["git", "clone", "-q", "--no-checkout", HERE.parent, source], check=True)
    subprocess.run(["git", "-C", source, "checkout", "-q", revision], check=True)
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", str(site)]
    subprocess.run([*pip, source], check=True)
    return site


def run(options: str, site: Path | None) -> dict[str, tuple[float, float]]:
    """Return seconds and mean accuracy: of the whole command, and of each method's jobs."""
    command = [sys.executable, "-m", "labpoison_core", "eval", "--json", *shlex.split(options)]
    environment = {**os.environ, "PYTHONPATH": str(site or "")}
    with TemporaryDirectory() as scratch:
        start = time.perf_counter()
        done = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, text=True)
        seconds = time.perf_counter() - start
    if done.returncode:
        raise click.ClickException(done.stderr)
    rows, parts = json.loads(done.stdout)["rows"], defaultdict(list)
    for row in rows:
        parts[row["defense"]].append((row["defense_seconds"], row["accuracy"]))
        if row["flips"]:
            parts[row["attack"]].append((row["attack_seconds"], row["accuracy"]))
    found = {
        name: (sum(x for x, _ in own), fmean(x for _, x in own)) for name, own in parts.items()
    }
    return {"whole command": (seconds, fmean(row["accuracy"] for row in rows)), **found}


@click.command(help=__doc__, epilog=f"Cases: {', '.join(CASES)}.")
@click.argument("revision")
@click.argument("cases", nargs=-1)
@click.option("--seed", default=0)
@click.option("--repeats", default=1, help="Take turns this many times, and keep the least times.")
def main(revision: str, cases: list[str], seed: int, repeats: int) -> None:
    with TemporaryDirectory() as folder:
        site = install(revision, Path(folder))
        for case in cases or CASES:
            options = f"{CASES.get(case, case)} --seed {seed}"
            turns = [(run(options, site), run(options, None)) for _ in range(repeats)]
            print(f"eval {options}")
            for name in turns[0][1]:
                old, old_accuracy = min(before[name] for before, _ in turns)
                new, accuracy = min(now[name] for _, now in turns)
                print(
                    f"  {name:16}{old:7.1f} s ->{new:7.1f} s{old / new:7.2f}x; "
                    f"accuracy {old_accuracy:.1%} -> {accuracy:.1%}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
