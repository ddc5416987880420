"""A poison in the user's own terms."""

from dataclasses import dataclass
from os import PathLike
from typing import Any

from numpy.typing import NDArray

from labpoison_core.arrays import Ints
from labpoison_core.spreadsheet import write_csv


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
        names = self.class_names
        rows = zip(self.nodes, self.labels, self.poisoned_labels, strict=True)
        write_csv(
            path,
            ["node", "label", "poisoned_label", *mark],
            ([node, names[old], names[new], *mark.values()] for node, old, new in rows),
        )
