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
    """Write a CSV file in UTF-8, with `as_text` applied to every cell.

    Parameters
    ----------
    path
        The file, which is replaced if it exists.
    columns
        The header.
    rows
        For each row, a value for each column.
    """
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerows(map(as_text, row) for row in chain([columns], rows))


def as_text(value: object) -> object:
    """Put an apostrophe before a `value` that a spreadsheet would run as a formula.

    Examples
    --------
    >>> as_text("=1+1"), as_text("-2")
    ("'=1+1", '-2')
    """
    is_formula = isinstance(value, str) and re.match(r"[=@\t\r]|[+-](?![\d.]+\Z)", value)
    return f"'{value}" if is_formula else value
