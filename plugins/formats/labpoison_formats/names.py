"""The conventional names of columns and files."""

import re

ENDS = (
    ("source", "target"),
    ("src", "dst"),
    ("src", "dest"),
    ("from", "to"),
    ("start_id", "end_id"),
    ("citing", "cited"),
)
SOURCES, TARGETS = zip(*ENDS, strict=True)
WEIGHTS = ("weight", "weights", "edge_weight", "w", "value")
LABELS = ("label", "labels", "class", "target", "y", "category")
LABELS += ("class_label", "class_name", "class_id", "label_id")  # type: ignore[assignment]
ANNOTATORS = r"(^|_)by$|annotator|review|labell?er|rater|moderator|analyst"
TIMES = r"date|time|year|_ts$"
GRAPHS = ("graph_id", "graph", "graph_idx", "graph_index")
INDEX = "__index_level_0__"
ROW_NUMBERS = ("unnamed_1", "unnamed:_0", INDEX)
EDGE_IDS = ("id", "index", "edge", "edge_id")
ID = re.compile(r"(.*_)?(id|idx|node|nodeid|vertex|name)|(node_)?index|node_?[12]")
MASK = re.compile(r"(?:is_)?(train|val|valid|validation|test)(?:ing)?(_?mask)?_?(\d*)")

GAPS = ("nan", "null", "n/a", "#n/a", "<na>", "?", "\\n")  # In lower case. Never a class.

FILES = {  # A file takes the first role that its name fits.
    "edges": r"edge|link|cites|adjacen",
    "features": r"feat|attr",
    "labels": r"label|target|class|^graphs\.",
    "nodes": r"node|vert|content",
    "split": r"split|mask",
}
OTHERWISE = {"edges": r"transaction|payment", "labels": r"account|user"}  # If no name above fits.
PART_OF_THE_DATA = r"emb|vec|train|test|valid|^(x|y|val|adj)\b"  # A file that is never skipped.


def plain(name: object) -> str:
    """Return a column's name without regard to case and spacing."""
    return re.sub(r"[\s-]+", "_", re.sub(r"^[#:]\s*(?=\w)", "", str(name).strip().lower()))


def is_column_name(cell: str) -> bool:
    """Return whether a cell is the conventional name of a column of edges or nodes."""
    name = plain(cell)
    is_listed = name in (*SOURCES, *TARGETS, *WEIGHTS, *LABELS, *GRAPHS)
    return (is_listed and len(name) > 1) or bool(ID.fullmatch(name))
