"""A poison in the user's own terms."""

import csv
import re
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from labpoison_core.arrays import Ints


@dataclass(frozen=True, kw_only=True)
class PoisonedLabels:
    """Every labelled node of one split, by its own id, with indices into `class_names`."""

    nodes: NDArray[Any]
    labels: Ints
    poisoned_labels: Ints
    test_nodes: NDArray[Any]
    class_names: tuple[str, ...]
    pitfalls: tuple[str, ...] = ()

    @property
    def flips(self) -> int:
        return int((self.labels != self.poisoned_labels).sum())

    def save(self, path: str | PathLike[str]) -> None:
        """Write a CSV file with the columns ``node,label,poisoned_label``.

        Under pitfalls, a further column names them.
        """
        mark = {"pitfalls": " ".join(self.pitfalls)} if self.pitfalls else {}
        names = [_as_text(name) for name in self.class_names]
        with Path(path).open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["node", "label", "poisoned_label", *mark])
            for node, old, new in zip(self.nodes, self.labels, self.poisoned_labels, strict=True):
                writer.writerow([_as_text(str(node)), names[old], names[new], *mark.values()])


def _as_text(value: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    is_formula = value.startswith(tuple("=+-@\t\r")) and not re.fullmatch(r"[+-][\d.]+", value)
    return f"'{value}" if is_formula else value
