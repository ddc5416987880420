"""The options that say how a user's data is to be read."""

from collections.abc import Sequence
from dataclasses import fields
from os import PathLike
from typing import Any

from labpoison_core.errors import DataError
from labpoison_core.methods.settings import Settings, option


class ReadOptions(Settings):
    """The options of `load_dataset`, as the hook ``labpoison_read`` receives them.

    ``edges``, ``labels`` and ``features`` are paths or DataFrames. Beside a SciPy adjacency
    matrix, the last two are arrays.
    """

    edges: Any = option(
        default=None, raw=True, metavar="FILE", help="Your table of edges, in place of a dataset."
    )
    labels: Any = option(
        default=None, raw=True, metavar="FILE", help="Your table of nodes and their labels."
    )
    features: Any = option(default=None, raw=True, metavar="FILE", help="Your table of features.")
    id_column: str | None = option(
        default=None, raw=True, metavar="NAME", help="The column of node ids."
    )
    label_column: str | None = option(
        default=None, raw=True, metavar="NAME", help="The column of labels."
    )
    ignore_column: Sequence[str] = option(
        default=(), raw=True, multiple=True, metavar="NAME", help="A column that is not a feature."
    )
    directed: bool = option(default=False, help="Pass messages only in each edge's direction.")
    unweighted: bool = option(default=False, help="Ignore the edges' weights.")
    largest_component: bool = option(
        default=False, help="Keep only the largest connected component."
    )

    def __post_init__(self) -> None:
        if not isinstance(self.ignore_column, list | tuple):
            object.__setattr__(self, "ignore_column", [self.ignore_column])

    @staticmethod
    def pop_from(options: dict[str, Any]) -> dict[str, Any]:
        """Remove the options of `load_dataset` from a function's `options`, and return them."""
        return {f.name: options.pop(f.name) for f in fields(ReadOptions) if f.name in options}

    @property
    def qualifiers(self) -> list[str]:
        """What to add to the dataset's name, to tell it from the same source read otherwise."""
        found = [str(self.label_column)] if self.label_column else []
        found += [f"ids in {self.id_column}"] if self.id_column else []
        for role in ("edges", "labels", "features"):
            if isinstance(table := getattr(self, role), str | PathLike):
                found.append(f"{role} {table}")
            elif table is not None and role == "features":
                found.append("with features")
        found += [f"without {column}" for column in self.ignore_column]
        return found + [rule for rule in ("directed", "unweighted") if getattr(self, rule)]

    @property
    def edge_rules(self) -> dict[str, Any]:
        """The arguments ``directed`` and ``weighted`` of `NodeDataset.from_arrays`."""
        return {"directed": self.directed, "weighted": not self.unweighted}

    def allow(self, names: str, source: object) -> None:
        """Raise `DataError` if an option about tables or columns was given that cannot apply.

        Parameters
        ----------
        names
            The options that do apply, separated by spaces.
        source
            What the message calls the data.
        """
        for field in fields(ReadOptions):
            value = getattr(self, field.name)
            is_given = value is not None and not (isinstance(value, list | tuple) and not value)
            if is_given and field.type is not bool and field.name not in names.split():
                raise DataError(f"--{field.name.replace('_', '-')} does not apply to {source}.")
