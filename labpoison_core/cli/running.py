"""The ``eval`` and ``poison`` commands."""

import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

import labpoison_core
from labpoison_core.cli.listing import plugin_option
from labpoison_core.contracts import Knowledge
from labpoison_core.study import PITFALLS, QUICK, Protocol

METHOD = "NAME[:key=value,...]"


class SeveralValues(click.Command):
    """Lets a repeatable option take several values at once: ``--budget 5% 10%``."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        repeatable = {name for param in self.params if param.multiple for name in param.opts}
        spread: list[str] = []
        option = None
        for arg in args:
            if arg.startswith("-") and not arg[1:2].isdigit():
                option = arg.partition("=")[0]
            elif option in repeatable and spread[-1] != option:
                spread.append(option)
            spread.append(arg)
        return super().parse_args(ctx, spread)


def _shared_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option("--attack", multiple=True, required=True, metavar=METHOD,
                     help="See list-attacks; 'none' runs clean only, 'paper' the main attacks."),
        click.option("--dataset", multiple=True, default=["demo"], metavar="NAME|PATH",
                     help="See list-datasets.  [default: demo]"),
        click.option("--budget", multiple=True, metavar="SHARE",
                     help="The share of labels to flip, as 10% or 0.1.  [default: 10%]"),
        click.option("--flips", multiple=True, type=int, help="A count, in place of --budget."),
        click.option("--knowledge", type=click.Choice(get_args(Knowledge)),
                     help="What the attacker sees.  [default: full]"),
        click.option("--victim", metavar=METHOD,
                     help="What adaptive attacks aim at.  [default: the evaluated defence]"),
        click.option("--evaluator", metavar=METHOD, help="[default: the one for the dataset]"),
        click.option("--labeled", type=int, help="Labelled nodes or training graphs."),
        click.option("--largest-component", is_flag=True, help="Drop the rest of your graph."),
        click.option("--pitfall", "pitfalls", multiple=True, metavar="p1..p6|all",
                     help="Commit a flaw of earlier evaluations: "
                     + "; ".join(f"{key} {text}" for key, text in PITFALLS.items()) + "."),
        plugin_option,
        click.option("--seed", type=int, help=f"[default: {Protocol.seed}]"),
        click.option("--device", metavar="DEVICE", help=f"[default: {Protocol.device}]"),
    ]  # fmt: skip
    for option in reversed(options):
        command = option(command)
    return command


@click.command("eval", cls=SeveralValues)
@_shared_options
@click.option(
    "--defense",
    multiple=True,
    metavar=METHOD,
    help="See list-defenses.  [default: gcn, or graph-gcn]",
)
@click.option("--splits", type=int, help=f"[default: {Protocol.splits}]")
@click.option("--trials", type=int, help=f"Tuning trials.  [default: {Protocol.trials}]")
@click.option("--folds", type=int, help=f"Fits for each setting.  [default: {Protocol.folds}]")
@click.option(
    "--quick", is_flag=True, help="{splits} splits, {trials} trials, {folds} folds.".format(**QUICK)
)
@click.option("--jobs", type=int, help="Worker processes.  [default: one a core]")
@click.option("--out", type=Path, metavar="DIR", help="Run folder.  [default: a new one in runs/]")
@click.option("--json", "as_json", is_flag=True, help="Print the rows and their summary as JSON.")
def eval_command(as_json: bool, out: Path | None, **options: Any) -> None:
    """Measure the accuracy that attacks cost.

    --dataset, --attack, --defense and --budget take several values; every combination runs.
    """
    from labpoison_core.cli.tables import print_report, progress_bar

    with progress_bar() as progress:
        report = labpoison_core.evaluate(out=out or True, progress=progress, **options)
    if as_json:
        click.echo(json.dumps(report.to_dict(), indent=1))
    else:
        print_report(report)
    causes = Counter(f"{row.attack} against {row.defense}: {row.error}" for row in report.failures)
    if causes:
        lines = (f"{count} of the cells failed, {cause}" for cause, count in causes.items())
        raise click.ClickException("\n".join(lines))


@click.command("poison", cls=SeveralValues)
@_shared_options
@click.option("--split", type=int, default=0, show_default=True, help="Which split, from 0.")
@click.option("--out", type=Path, required=True, metavar="PATH", help="What to write.")
@click.option("--force", is_flag=True, help="Replace it if it exists.")
def poison_command(out: Path, force: bool, **options: Any) -> None:
    """Write the poisoned labels of one split as CSV, or its poisoned graphs as a TU folder."""
    if out.exists() and not force:
        raise click.ClickException(f"{out} exists. Give another path, or --force to replace it.")
    if not out.parent.is_dir():
        raise click.ClickException(f"Cannot write {out}: there is no folder {out.parent}.")
    poisoned = labpoison_core.poison(**options)
    poisoned.save(out)
    click.echo(f"Wrote {out} with {poisoned.flips} flips.")
