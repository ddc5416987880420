"""Time a study on one worker, on two and on Dask, and the report of 10,000 cells."""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, replace
from typing import Any

import click
from distributed import LocalCluster

from labpoison_core import Report, evaluate
from labpoison_core.run import RunFolder


def run(*words: object) -> tuple[float, str]:
    start, command = time.perf_counter(), [sys.executable, "-m", "labpoison_core", *map(str, words)]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return time.perf_counter() - start, output


def timed_study(name: str, **study: Any) -> tuple[float, list[float]]:
    options = [f"--{key}={value}" for key, value in study.items()]
    with tempfile.TemporaryDirectory() as out:
        seconds, output = run(
            "eval", "--attack=sgc-bin", "--trials=5", "--json", "--out", out, *options
        )
    rows = json.loads(output)["rows"]
    fits = sum(row["defense_seconds"] for row in rows)
    print(f"{name}: {seconds:.1f} s; its poisoned fits took {fits:.1f} s in all", flush=True)
    return seconds, [row["accuracy"] for row in rows]


def timed_report(example: Report, cells: int, splits: int) -> None:
    with tempfile.TemporaryDirectory() as path:
        folder = RunFolder(path)
        for index in range(cells):
            line, split = divmod(index, splits)
            row = replace(
                example.rows[0],
                split=split,
                defense=f"defence-{line % 10}",
                budget=(1 + line // 10 % 5) / 20,
                attack=f"attack-{line // 50}",
                accuracy=index % 97 / 97,
            )
            folder.save_row(str(index), asdict(row))
        seconds, _ = run("report", path, "--against", "defence-0", "--no-figures")
        print(f"report, {cells} cells, {splits} a line: {seconds:.1f} s")


@click.command()
@click.option("--dataset", default="citeseer")
@click.option("--splits", default=16, help="0 times only the report.")
def main(dataset: str, splits: int) -> None:
    example = evaluate(attack="random", defense="ridge-sgc", quick=True, jobs=1)
    for each in (10, 1):
        timed_report(example, 10_000, each)
    if not splits:
        return
    one, rows = timed_study("one worker", dataset=dataset, splits=splits, jobs=1)
    two, parallel = timed_study("two workers", dataset=dataset, splits=splits, jobs=2)
    workers = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**workers) as cluster:
        address = cluster.scheduler_address
        dask, spread = timed_study("Dask", dataset=dataset, splits=splits, scheduler=address)
    print(f"two workers {one / two:.2f}x, Dask {one / dask:.2f}x")
    print("the same rows:", rows == parallel == spread)


if __name__ == "__main__":
    main()
