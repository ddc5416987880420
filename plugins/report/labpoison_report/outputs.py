"""Write files that people read and edit, without ever replacing their work."""

import hashlib
import json
import logging
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from labpoison_core import LabpoisonError

log = logging.getLogger("labpoison")


class OutputFolder:
    """A folder whose hidden file ``.labpoison-COMMAND.json`` lists what a command wrote there.

    A listed file with its listed hash may be replaced or removed. Any other is the user's.
    """

    def __init__(self, path: Path, command: str) -> None:
        self.path, self._list = path, path / f".labpoison-{command}.json"

    def check(self, names: Iterable[str]) -> None:
        """Refuse if writing files with these names would replace any of the user's."""
        ours = self._unchanged()
        if taken := [name for name in names if (self.path / name).exists() and name not in ours]:
            raise LabpoisonError(
                f"This would replace your own or edited files in {self.path}: "
                f"{', '.join(sorted(taken))}. Move them, or give another --out."
            )

    def set_aside(self, files: Iterable[Path]) -> None:
        """If the folder has no list, nothing tells whether `files` were edited: move them."""
        if not self._list.exists() and (files := [file for file in files if file.is_file()]):
            aside = Path(tempfile.mkdtemp(prefix="earlier-", dir=self.path))
            for file in files:
                file.rename(aside / file.name)
            log.warning("The earlier files of %s are now in %s.", self.path, aside)

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yield an empty folder, whose files then take the place of all the earlier ones."""
        self.path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=self.path) as scratch:
            yield Path(scratch)
            new = {file.name: _hash(file) for file in Path(scratch).iterdir()}
            self.check(new)
            for name in self._unchanged():
                (self.path / name).unlink()
            self._list.write_text(json.dumps(new, indent=1), "utf-8")
            for name in new:
                Path(scratch, name).replace(self.path / name)

    def _unchanged(self) -> set[str]:
        try:
            listed = json.loads(self._list.read_bytes())
        except (FileNotFoundError, ValueError):
            return set()
        files = (file for file in self.path.iterdir() if file.name in listed and file.is_file())
        return {file.name for file in files if _hash(file) == listed[file.name]}


def _hash(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
