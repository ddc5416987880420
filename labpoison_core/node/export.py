"""A poison in the user's own terms."""

from dataclasses import dataclass
from os import PathLike
from typing import Any

from numpy.typing import NDArray

from labpoison_core.arrays import Ints
from labpoison_core.data.spreadsheet import write_csv


@dataclass(frozen=True, kw_only=True)
class PoisonedLabels:
    """The labels of one split before and after an attack, as `poison` returns them.

    Attributes
    ----------
    nodes : shape (n_labeled,)
        The labelled nodes, by the dataset's own ids.
    labels, poisoned_labels : shape (n_labeled,)
        Indices into `class_names`.
    test_nodes : shape (n_test,)
        By the dataset's own ids.
    class_names
        The name of each class.
    pitfalls
        Those under which the poison was made.
    """

    nodes: NDArray[Any]
    labels: Ints
    poisoned_labels: Ints
    test_nodes: NDArray[Any]
    class_names: tuple[str, ...]
    pitfalls: tuple[str, ...] = ()

    @property
    def flips(self) -> int:
        """The number of labels that were changed."""
        return int((self.labels != self.poisoned_labels).sum())

    def save(self, path: str | PathLike[str]) -> None:
        """Write the CSV file `path`, with the columns ``node,label,poisoned_label``.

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
