"""What was understood of a user's data."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import labpoison_core
from labpoison_core.data import TEST, TRAIN, VALIDATION, Dataset
from labpoison_core.study import html_table, percent, several, text_table

_ROLES_SHOWN = 8  # Of the features of one table.


@dataclass(frozen=True, kw_only=True, repr=False)
class Inspection:
    """The result of `inspect`. It prints and displays as a table.

    Attributes
    ----------
    dataset
        The data itself, which `evaluate` and the other functions take.
    graphs
        The number of graphs in a collection, and None for one graph.
    nodes, edges, features
        Their numbers. An undirected edge counts once, and no features count as 0.
    classes, unlabeled
        The number of labels of each class, and the number of nodes without one.
    weighted, directed
        Whether the edges' weights, and their directions, are used.
    split
        None if splits are drawn. Otherwise the number of the data's own ``splits``, and of the
        labelled ``train``, ``validation`` and ``test`` nodes in the first.
    homophily, chance_homophily
        The share of the edges between labelled nodes that stay within a class, and the share that
        would do so if edges ignored the classes. None if there is no such edge.
    """

    dataset: Dataset
    graphs: int | None = None
    nodes: int
    edges: int
    features: int
    classes: dict[str, int]
    unlabeled: int = 0
    weighted: bool = False
    directed: bool = False
    split: dict[str, int] | None = None
    homophily: float | None = None
    chance_homophily: float | None = None

    @property
    def columns(self) -> dict[str, str]:
        """Each column's role. A name with a second role elsewhere follows that file's name."""
        roles: dict[str, str] = {}
        for column in self.dataset.columns:
            if roles.setdefault(column.name, column.role) != column.role:
                roles[f"{Path(column.file).name}: {column.name}"] = column.role
        return roles

    def to_dict(self) -> dict[str, Any]:
        """Return what ``inspect --json`` prints."""
        data = self.dataset
        facts = {key: x for key, x in vars(self).items() if key != "graphs" or x}
        remarks = {"notes": list(data.notes), "left_out": list(data.left_out)}
        return facts | {"dataset": data.name, "columns": self.columns} | remarks

    def facts(self) -> list[list[str]]:
        """Return a heading and a text for each line of the table that ``inspect`` prints."""
        kind = f"{'' if self.directed else 'un'}directed, {'' if self.weighted else 'un'}weighted"
        total = sum(self.classes.values())
        lines = [["graphs", str(self.graphs)]] if self.graphs else []
        lines += [
            [
                "nodes",
                f"{self.nodes}, {self.unlabeled} of them without a label"
                if self.unlabeled
                else str(self.nodes),
            ],
            ["edges", f"{self.edges}, {kind}"],
            ["features", str(self.features or "none")],
            *([f"class {name}", f"{n} ({percent(n / total)})"] for name, n in self.classes.items()),
            ["split", ", ".join(f"{n} {x}" for x, n in (self.split or {}).items()) or "drawn"],
        ]
        if self.homophily is not None and self.chance_homophily is not None:
            by_chance = f"by chance {self.chance_homophily:.2f}"
            lines.append(["homophily", f"{self.homophily:.2f} of the edges, {by_chance}"])
        grouped = defaultdict(list)
        for column in self.dataset.columns:
            grouped[Path(column.file).name, column.role].append(column.name)
        for (file, role), names in grouped.items():
            more = f" and {len(names) - _ROLES_SHOWN} more" if len(names) > _ROLES_SHOWN else ""
            lines.append([file, f"{role}: {', '.join(names[:_ROLES_SHOWN])}{more}"])
        return lines + [["left out", part] for part in self.dataset.left_out]

    def __repr__(self) -> str:
        return "\n".join(text_table(["dataset", self.dataset.name], self.facts()))

    def _repr_html_(self) -> str:
        return html_table([], ["dataset", self.dataset.name], self.facts())


def inspect(dataset: object = None, *, save: bool = False, **options: Any) -> Inspection:
    """Load data, and return what was understood of it.

    Parameters
    ----------
    dataset, **options
        As for `load_dataset`.
    save
        Whether to write the files, the columns' roles and the `options` to a ``graph.toml`` beside
        the data. Every later load follows it.

    Examples
    --------
    >>> inspect("demo:nodes=200").nodes
    200
    """
    data = labpoison_core.load_dataset(dataset, **options)
    if save:
        from labpoison_formats.saving import save_declaration

        source = several(options["edges"])[0] if dataset is None and "edges" in options else dataset
        save_declaration(source, data, options)
    if isinstance(data, labpoison_core.NodeDataset):
        return _of_nodes(data)
    graphs = data.items.graphs  # type: ignore[attr-defined]
    return Inspection(
        dataset=data,
        graphs=data.size,
        nodes=sum(graph.size for graph in graphs),
        edges=sum(int(graph.degree.sum()) for graph in graphs) // 2,
        features=0 if graphs[0].features is None else graphs[0].features.shape[1],
        classes=data.class_counts,
    )


def _of_nodes(data: labpoison_core.NodeDataset) -> Inspection:
    graph, split = data.graph, None
    if data.roles is not None:
        roles = np.atleast_2d(data.roles)[0, data.labels >= 0]
        parts = {"train": TRAIN, "validation": VALIDATION, "test": TEST}
        split = {part: int((roles == role).sum()) for part, role in parts.items()}
        split["splits"] = len(np.atleast_2d(data.roles))
    ends = data.labels[np.stack(graph.adjacency.nonzero())]
    ends = ends[:, (ends >= 0).all(axis=0)]
    shares = np.bincount(ends.ravel()) / max(ends.size, 1)
    return Inspection(
        dataset=data,
        nodes=graph.num_nodes,
        edges=graph.num_edges,
        features=graph.num_features if graph.has_features else 0,
        classes=data.class_counts,
        unlabeled=int((data.labels < 0).sum()),
        weighted=bool((graph.adjacency.data != 1).any()),
        directed=graph.is_directed,
        split=split,
        homophily=float((ends[0] == ends[1]).mean()) if ends.size else None,
        chance_homophily=float(shares @ shares) if ends.size else None,
    )
