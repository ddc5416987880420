"""Results from a run folder."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

from labpoison_core import LabpoisonError, Report, Result, Row
from labpoison_core.arrays import Arrays
from labpoison_core.run import RunFolder
from labpoison_report.versions import current_rows

if TYPE_CHECKING:
    from pandas import DataFrame


class _StoredResults(Mapping[str, Result]):
    """The folder's finished jobs, read when asked for."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder

    def __getitem__(self, key: str) -> Result:
        if (result := self.folder.load(key)) is None:
            raise KeyError(key)
        return result

    def __iter__(self) -> Iterator[str]:
        return (path.stem for path in self.folder.path.glob("jobs/*.npz"))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def read_run(path: str | PathLike[str]) -> Report:
    """Read the results of every study in a run folder, even if the run is not finished.

    If a dataset or a method's code changed between runs, only the rows of its latest version
    are returned.

    Parameters
    ----------
    path
        The run folder: the ``out`` of `evaluate`, or the ``--out`` of a command.

    Returns
    -------
    Report
        One row per condition and split, with their summary.

    Raises
    ------
    LabpoisonError
        If the folder has no results.
    """
    folder = RunFolder(path, create=False)
    stored = [Row(**fields) for fields in folder.load_rows()]
    if not stored:
        raise LabpoisonError(f"{path} has no finished results yet.")
    cells: dict[tuple[str, int], Row] = {}
    for row in current_rows(stored):
        if row.status == "ok" or (row.group, row.split) not in cells:
            cells[row.group, row.split] = row
    return Report(sorted(cells.values(), key=_sort_key), folder.path, _StoredResults(folder))


def _sort_key(row: Row) -> tuple[Any, ...]:
    methods = row.defense, row.attack != "none", row.attack, row.victim or ""
    return row.dataset, row.evaluator, repr(row.protocol), methods, row.budget, row.split


def stored_data(report: Report, row: Row) -> Arrays:
    """Return the labels and edges of a row's data, or nothing if the folder lacks them."""
    if report.folder is None:
        return {}
    return RunFolder(report.folder, create=False).load_dataset(row.dataset, row.data_hash)


def record(item: Any) -> dict[str, Any]:
    """Flatten a `Row` or a `Summary` to named numbers and text."""
    flat = dict(vars(item)) | item.protocol | item.metrics
    flat |= item.scores | {f"clean_{name}": x for name, x in item.clean_scores.items()}
    flat |= {f"chosen_{key}": x for key, x in flat.get("details", {}).get("chosen", {}).items()}
    if "drop_interval" in flat:
        flat["drop_low"], flat["drop_high"] = flat.pop("drop_interval") or (None, None)
    for key, bounds in flat.get("metric_intervals", {}).items():
        flat[f"{key}_low"], flat[f"{key}_high"] = bounds or (None, None)
    flat["pitfalls"] = " ".join(item.pitfalls)
    return {key: value for key, value in flat.items() if not isinstance(value, dict)}


def to_frame(results: Report | str | PathLike[str], *, summary: bool = False) -> DataFrame:
    """Convert results to a pandas DataFrame.

    Parameters
    ----------
    results
        What `evaluate` returned, or the path of a run folder.
    summary
        If true, return one row per condition, averaged over the splits. By default, return one
        row per condition and split.

    Returns
    -------
    DataFrame
        The fields of `Row` or `Summary`, with a column for each protocol option and metric.

    Examples
    --------
    >>> from labpoison_core import evaluate
    >>> data = "demo:nodes=120,classes=3,features=30"
    >>> report = evaluate(data, attack="random", defense="ridge-sgc", splits=2, trials=1, jobs=1)
    >>> to_frame(report)["split"].tolist()
    [0, 1]
    """
    from pandas import DataFrame

    report = results if isinstance(results, Report) else read_run(results)
    return DataFrame(map(record, report.summary if summary else report.rows))
