"""Compare one attack with all the others in a run folder, on the same splits.

A lead is the accuracy that a rival leaves minus that which the attack leaves, in points. Each line
gives the lead over the strongest rival with its paired 95% interval, and the lowest upper end of
any rival's interval.
"""

from collections import defaultdict
from statistics import fmean
from typing import Any

import click
import numpy as np

from labpoison_core.study import interval, text_table
from labpoison_report.reading import read_run


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("folder")
@click.option("--attack", default="auto")
def main(folder: str, attack: str) -> None:
    conditions: dict[tuple[str, float, str], dict[str, dict[int, float]]] = defaultdict(dict)
    clean = {}
    for rows in read_run(folder).groups:
        done: list[Any] = [row for row in rows if row.status == "ok"]
        if done and done[0].flips:
            key = done[0].defense, done[0].budget, done[0].dataset
            conditions[key][done[0].attack] = {row.split: 100 * row.score for row in done}
            clean[key] = 100 * fmean(row.clean_score for row in done)

    names = list(dict.fromkeys([attack, *sorted({x for own in conditions.values() for x in own})]))
    lines, means = [], defaultdict(list)
    for key, scores in sorted(conditions.items()):
        splits = sorted(set.intersection(*map(set, scores.values())))
        if len(scores) < len(names) or len(splits) < 2:
            continue
        table = np.array([[scores[name][split] for split in splits] for name in names])
        leads = table[1:] - table[0]
        best, ends = leads.mean(1).argmin(), np.array([interval(x.tolist()) for x in leads])
        lead, (low, high) = leads[best].mean(), ends[best]
        lines.append(
            [
                *(key[0], f"{key[1]:.0%}", key[2], str(len(splits))),
                *(f"{x:.1f}" for x in (clean[key], *table.mean(1))),
                f"{lead:+.1f} ({low:+.1f} to {high:+.1f})",
                f"{ends[:, 1].min():+.1f}",
            ]
        )
        means[key[:2]].append(lead)
    columns = ["victim", "budget", "dataset", "splits", "clean", *names, "lead", "at most"]
    print(*text_table(columns, lines), sep="\n")
    for (victim, budget), leads in means.items():
        print(f"{victim} at {budget:.0%}: {fmean(leads):+.1f}, over {len(leads)} datasets")


if __name__ == "__main__":
    main()
