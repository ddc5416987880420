"""The options that say how a user's data is to be read."""

from collections.abc import Sequence
from dataclasses import fields
from os import PathLike
from typing import Any

from labpoison_core.errors import DataError
from labpoison_core.methods.settings import Settings, option

FILES = ("edges", "labels", "features")


def _column(help: str) -> Any:
    return option(default=None, raw=True, metavar="NAME", help=help)


def _repeatable(help: str, metavar: str = "NAME") -> Any:
    return option(default=(), raw=True, multiple=True, metavar=metavar, help=help)


class ReadOptions(Settings):
    """The options of `load_dataset`, as the hook ``labpoison_read`` receives them.

    ``edges``, ``labels`` and ``features`` are paths, DataFrames or arrays; ``edges`` and
    ``features`` may be lists of them. A ``graph.toml`` beside the data can hold every option.
    """

    edges: Any = _repeatable("Your table of edges, in place of a dataset. Repeatable.", "FILE")
    labels: Any = _repeatable("Your table of nodes and their labels.", "FILE")
    features: Any = _repeatable("A further table of nodes. Repeatable.", "FILE")
    id_column: str | None = _column("The column of node ids.")
    label_column: str | None = _column("The column of labels.")
    edge_columns: Sequence[str] = option(
        default=(), raw=True, nargs=2, metavar="FROM TO", help="The columns of each edge's ends."
    )
    weight_column: str | None = _column("The column of edge weights.")
    feature_column: Sequence[str] = _repeatable("A column to keep as a feature in any case.")
    ignore_column: Sequence[str] = _repeatable("A column not to read.")
    split_column: Sequence[str] = _repeatable("A column of train, val or test; one for each split.")
    annotator_column: str | None = _column("The column that says who gave each label.")
    time_column: str | None = _column("The column that says when each label was given.")
    graph_column: str | None = _column("The column of graph ids, to classify whole graphs.")
    missing_label: Sequence[str] = _repeatable(
        "What stands for no label, in place of NA, null, -1 and the like.", "TEXT"
    )
    ignore_file: Sequence[str] = _repeatable("A file in the folder not to read.")
    directed: bool = option(default=False, help="Pass messages only in each edge's direction.")
    unweighted: bool = option(default=False, help="Ignore the edges' weights.")
    largest_component: bool = option(
        default=False, help="Keep only the largest connected component."
    )

    def __post_init__(self) -> None:
        for field in fields(ReadOptions):
            value = getattr(self, field.name)
            is_list = isinstance(value, list | tuple)
            if field.name in FILES:  # The command line gives a tuple, of any length.
                value = next(iter(value), None) if is_list and len(value) < 2 else value
            elif field.default == ():
                value = tuple(map(str, value if is_list else [value]))
            elif field.default is None and value is not None:
                value = str(value)
            object.__setattr__(self, field.name, value)
        if self.edge_columns and (len(self.edge_columns), len({*self.edge_columns})) != (2, 2):
            raise DataError("--edge-columns takes two different columns: FROM and TO.")
        if self.weight_column and self.unweighted:
            raise DataError("Give --weight-column or --unweighted, not both.")

    @staticmethod
    def pop_from(options: dict[str, Any]) -> dict[str, Any]:
        """Remove the options of `load_dataset` from a function's `options`, and return them."""
        return {f.name: options.pop(f.name) for f in fields(ReadOptions) if f.name in options}

    @property
    def qualifiers(self) -> list[str]:
        """What to add to the dataset's name, to tell it from the same source read otherwise."""
        found = [str(self.label_column)] if self.label_column else []
        found += [f"ids in {self.id_column}"] if self.id_column else []
        for role in FILES:
            given = getattr(self, role)
            tables = given if isinstance(given, list | tuple) else [given]
            paths = [f"{role} {table}" for table in tables if isinstance(table, str | PathLike)]
            found += paths or (
                ["with features"] if given is not None and role == "features" else []
            )
        found += ["edges {} to {}".format(*self.edge_columns)] if self.edge_columns else []
        found += [f"weights in {self.weight_column}"] if self.weight_column else []
        found += [f"with {column}" for column in self.feature_column]
        others = (*self.ignore_column, self.annotator_column, self.time_column, *self.ignore_file)
        found += [f"without {name}" for name in others if name]
        found += [f"split in {column}" for column in self.split_column]
        found += [f"'{text}' for no label" for text in self.missing_label]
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
            is_given = value is not None and not (isinstance(value, tuple) and not value)
            if is_given and field.type is not bool and field.name not in names.split():
                raise DataError(f"--{field.name.replace('_', '-')} does not apply to {source}.")
