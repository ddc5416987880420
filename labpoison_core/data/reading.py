"""How a user's data is to be read."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from os import PathLike
from typing import Any

from labpoison_core.errors import DataError


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The options of `load_dataset`.

    Attributes
    ----------
    edges, labels, features
        Tables, as paths or DataFrames. Beside a SciPy adjacency matrix, the last two are arrays.
    id_column, label_column, ignore_column
        Columns of those tables, or attributes of a graph's nodes.
    directed
        Pass messages along each edge's direction only. By default edges go both ways.
    unweighted
        Ignore the edges' weights.
    largest_component
        Drop the rest of the graph.
    """

    edges: Any = None
    labels: Any = None
    features: Any = None
    id_column: str | None = None
    label_column: str | None = None
    ignore_column: Sequence[str] = ()
    directed: bool = False
    unweighted: bool = False
    largest_component: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.ignore_column, list | tuple):
            object.__setattr__(self, "ignore_column", [self.ignore_column])
        for field in fields(self):
            if field.type is bool and getattr(self, field.name) not in (True, False):
                raise DataError(f"{field.name} must be true or false, without quotes.")

    @property
    def marks(self) -> list[str]:
        """What tells the dataset from another reading of the same source."""
        marks = [str(self.label_column)] if self.label_column else []
        marks += [f"ids in {self.id_column}"] if self.id_column else []
        for role in ("edges", "labels", "features"):
            if isinstance(table := getattr(self, role), str | PathLike):
                marks.append(f"{role} {table}")
            elif table is not None and role == "features":
                marks.append("with features")
        marks += [f"without {column}" for column in self.ignore_column]
        return marks + [rule for rule in ("directed", "unweighted") if getattr(self, rule)]

    @property
    def edge_rules(self) -> dict[str, Any]:
        """The arguments for `NodeDataset.from_arrays`."""
        return {"directed": self.directed, "weighted": not self.unweighted}

    def allow(self, names: str, source: object) -> None:
        """Refuse the options of tables and columns, but for these `names`."""
        for field in fields(self):
            value = getattr(self, field.name)
            is_given = value is not None and not (isinstance(value, list | tuple) and not value)
            if is_given and field.type is not bool and field.name not in names.split():
                raise DataError(f"--{field.name.replace('_', '-')} does not apply to {source}.")


READING = tuple(field.name for field in fields(Reading))
