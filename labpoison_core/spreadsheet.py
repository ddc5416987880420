"""CSV files in which text stays text."""

import csv
import re
from collections.abc import Iterable
from itertools import chain
from os import PathLike
from pathlib import Path


def write_csv(
    path: str | PathLike[str], columns: Iterable[str], rows: Iterable[Iterable[object]]
) -> None:
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerows(map(as_text, row) for row in chain([columns], rows))


def as_text(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(value, str) and re.match(r"[=@\t\r]|[+-](?![\d.]+\Z)", value)
    return f"'{value}" if is_formula else value
