"""Drop rows from older versions of a method or dataset, so that tables do not mix versions."""

import logging
from collections import Counter
from collections.abc import Iterator

from labpoison_core import Row

log = logging.getLogger("labpoison")


def current_rows(rows: list[Row]) -> list[Row]:
    """Return the `rows`, given oldest first, that agree with the versions in all later rows."""
    latest: dict[object, object] = {}
    kept, outdated = [], Counter[str]()
    for row in reversed(rows):
        facts = list(_facts(row))
        changed = [what for what, key, value in facts if latest.get(key, value) != value]
        if changed:
            outdated[changed[0]] += 1
        else:
            latest |= {key: value for _, key, value in facts}
            kept.append(row)
    for what, count in outdated.items():
        log.warning(
            "%d rows are left out: %s has changed since they were run. Run them again.", count, what
        )
    return kept[::-1]


def _facts(row: Row) -> Iterator[tuple[str, object, object]]:
    """Yield a description, a key, and a value that all the rows with that key must share."""
    if row.data_hash:
        yield f"the dataset {row.dataset}", row.dataset, row.data_hash
    for method, code in row.code.items():
        yield f"the code of the {method}", ("code", method), code
    yield f"the code of {row.attack} or {row.defense}", row.group, row.revision
    if row.clean_accuracy is not None:  # This also detects a new labpoison or library version.
        baseline = row.without_attack().group, row.split
        yield f"the clean accuracy of {row.defense}", baseline, row.clean_accuracy
