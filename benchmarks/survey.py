"""Time every attack, defence, evaluator and command, through Python and the command line.

Each runs in a process of its own, on one core; a cell is seconds / peak gigabytes. An attack
poisons one split at 10%, and a defence is fitted once, untuned. Python's time leaves out the
imports, and the command line's nothing. A route may also be a git revision, whose command line
is then timed.
"""

import importlib
import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
from against_revision import install
from shapes import SHAPES

import labpoison_core
from labpoison_core import LabpoisonError, list_methods, resolve
from labpoison_core.cli import SeveralValues
from labpoison_core.methods import one_core

ROUTES = ("python", "cli")
ONCE = {"splits": 1, "jobs": 1}
BRIEF = ONCE | {"trials": 2, "folds": 2}
FUNCTIONS = {
    "eval": "labpoison_core.evaluate",
    "poison": "labpoison_core.poison",
    "certify": "labpoison_certify.certify",
    "target": "labpoison_linear.targeted.study.target",
    "audit": "labpoison_audit.audit",
    "report": "labpoison_report.write_report",
    "reproduce": "labpoison_reproduce.reproduce",
    "new-plugin": "labpoison_devkit.new_plugin",
    "list-attacks": "labpoison_core.list_methods",
}
PRELOADED = [
    *(name.rpartition(".")[0] for name in FUNCTIONS.values()),
    *("labpoison_core.study.api", "labpoison_core.node.steps", "sklearn.ensemble", "numba"),
]


@dataclass(frozen=True)
class Case:
    """A command, its first argument, and its other options."""

    name: str
    command: str
    first: str
    options: dict[str, Any]

    def run_python(self) -> None:
        module, _, name = FUNCTIONS[self.command].rpartition(".")
        found = getattr(importlib.import_module(module), name)(self.first, **self.options)
        getattr(found, "raise_failures", list)()

    def run_command(self, site: str) -> None:
        takes_dataset = self.command in ("eval", "poison", "certify", "target")
        words = ["--dataset"] * takes_dataset + [self.first] * (self.command != "list-attacks")
        for key, value in self.options.items():
            words += [{"pitfalls": "--pitfall", "nodes": "--node"}.get(key, f"--{key}"), str(value)]
        words += ["--out", "poison"] * (self.command == "poison")
        line = [sys.executable, "-m", "labpoison_core", self.command, *words]
        environment = {**os.environ, "PYTHONPATH": site}
        if (
            run := subprocess.run(line, capture_output=True, text=True, env=environment)
        ).returncode:
            raise LabpoisonError(run.stderr.splitlines()[-1])


def cases(dataset: str) -> Iterator[Case]:
    task = labpoison_core.load_dataset(dataset).task
    names = {
        kind: [
            item["name"] for item in list_methods(kind) if resolve(kind, item["name"]).task == task
        ]
        for kind in ("attack", "defense", "evaluator")
    }
    for name in names["attack"]:
        yield Case(f"attack {name}", "poison", dataset, {"attack": name})
    untuned = ONCE | {"attack": "none", "folds": 1} | ({"pitfalls": "p5"} if task == "node" else {})
    for name in names["defense"]:
        yield Case(f"defense {name}", "eval", dataset, untuned | {"defense": name})
    for name in names["evaluator"]:
        yield Case(
            f"evaluator {name}", "eval", dataset, BRIEF | {"attack": "none", "evaluator": name}
        )
    if task == "node":
        split: Any = labpoison_core.poison(dataset, attack="none")
        aim = {"nodes": split.test_nodes[0], "trials": 2, "folds": 2, "jobs": 1}
        yield Case("command target", "target", dataset, aim)
        yield Case("command certify", "certify", dataset, ONCE | {"attack": "none"})
        yield Case("command audit", "audit", dataset, ONCE)
    yield Case("command report", "report", dataset, {})
    yield Case("command reproduce", "reproduce", "table-2", BRIEF | {"budget": "10%"})
    yield Case("command new-plugin", "new-plugin", "mine", {})
    yield Case("command list-attacks", "list-attacks", "attack", {})


def _measure(case: Case, route: str, site: str, answer: Any) -> None:
    os.setsid()
    with TemporaryDirectory() as scratch, chdir(scratch), one_core():
        if case.command == "report":
            data = labpoison_core.load_dataset(case.first)
            attack = "random" if data.task == "node" else "graph-random"
            labpoison_core.evaluate(data, attack=attack, out="run", **BRIEF)  # type: ignore[arg-type]
            case = Case(case.name, "report", "run", {})
        start = time.perf_counter()
        try:
            if route == "python":
                case.run_python()
            else:
                case.run_command(site)
        except LabpoisonError as error:
            answer.send(f"({str(error)[:40]}...)")
            return
        who = resource.RUSAGE_SELF if route == "python" else resource.RUSAGE_CHILDREN
        gigabytes = resource.getrusage(who).ru_maxrss / 1e6
        answer.send(f"{time.perf_counter() - start:.2f} / {gigabytes:.1f}")


def measure(case: Case, route: str, site: str, limit: float) -> str:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    question, answer = context.Pipe(duplex=False)
    child = context.Process(target=_measure, args=(case, route, site, answer))
    child.start()
    child.join(limit)
    if child.pid and child.is_alive():
        os.killpg(child.pid, signal.SIGKILL)
        return f"over {limit:g}"
    return question.recv() if question.poll() else "crashed"


@click.command(cls=SeveralValues, help=__doc__, context_settings={"show_default": True})
@click.option(
    "--input",
    "inputs",
    multiple=True,
    default=["polblogs", "plain", "plain*10", "dense", "classes", "half", "hubs", "minigc"],
    help=f"Datasets, or the shapes {', '.join(SHAPES)}; plain*10 is ten times as large.",
)
@click.option(
    "--only", multiple=True, help="Names of methods or commands, or kinds such as attack."
)
@click.option("--route", "routes", multiple=True, default=ROUTES)
@click.option("--limit", default=600.0, help="Seconds for each.")
def main(inputs: list[str], only: list[str], routes: list[str], limit: float) -> None:
    with TemporaryDirectory() as folder:
        sites = {x: "" if x in ROUTES else str(install(x, Path(folder, x))) for x in routes}
        for name in inputs:
            shape, _, scale = name.partition("*")
            dataset = str(Path(name).absolute()) if Path(name).exists() else name
            if shape in SHAPES:
                dataset = str(Path(folder, f"{shape}.npz"))
                SHAPES[shape].save(Path(dataset), int(scale or 1))
            print(f"\n{name:30}", *(f"{route:16}" for route in routes))
            for case in cases(dataset):
                if not only or set(only) & set(case.name.split()):
                    cells = (f"{measure(case, x, sites[x], limit):16}" for x in routes)
                    print(f"{case.name:30}", *cells, flush=True)


if __name__ == "__main__":
    main()
