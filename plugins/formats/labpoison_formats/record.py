"""What a reader changed and left out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from labpoison_core.data import ColumnRole, Dataset
from labpoison_formats.names import ROW_NUMBERS
from labpoison_formats.table import Table

NAMED = 6  # Columns that one remark lists.


@dataclass
class Record:
    """Remarks, each with the columns that it is about. Those in `warnings` are of things unread.

    `sheets` has the unread sheets of each workbook.
    """

    notes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    warnings: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    sheets: dict[Path, set[str]] = field(default_factory=dict)

    def note(self, what: str, *names: str) -> None:
        self.notes[what] += names

    def warn(self, what: str, *names: str) -> None:
        self.warnings[what] += names

    def attached_to[DatasetT: Dataset](
        self, dataset: DatasetT, tables: Sequence[Table]
    ) -> DatasetT:
        """Return the dataset with the remarks, and with the role of each column of the `tables`."""
        for path, unread in self.sheets.items():
            if unread:
                self.warn(f"sheets of {path.name} that are not read", *sorted(unread))
        for table in tables:
            if table.skipped:
                self.warn(
                    f"not read, above the table in {table.path}",
                    *(repr(x[:40]) for x in table.skipped),
                )
        columns = tuple(
            ColumnRole(table.content, str(table.path), title, table.roles.get(name, "ignored"))
            for table in tables
            for name, title in table.titles.items()
            if name in table.roles or name not in ROW_NUMBERS
        )
        dataset = replace(dataset, columns=columns)  # type: ignore[type-var]
        return dataset.annotated(*_lines(self.notes)).omitting(*_lines(self.warnings))


def _lines(remarks: dict[str, list[str]]) -> Iterator[str]:
    for what, names in remarks.items():
        more = f" and {len(names) - NAMED} more" if len(names) > NAMED else ""
        yield f"{what}: {', '.join(names[:NAMED])}{more}" if names else what
