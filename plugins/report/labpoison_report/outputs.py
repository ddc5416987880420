"""Write output files without overwriting files that the user made or edited."""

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
    """An output folder in which a command replaces only its own, unedited files.

    The hidden manifest ``.labpoison-COMMAND.json`` stores the hash of each file that the command
    wrote. A file that is not listed, or whose hash has changed, is never replaced or removed.

    Parameters
    ----------
    path
        The folder. It is created when first written to.
    command
        The command's name, used in the name of the manifest.
    """

    def __init__(self, path: Path, command: str) -> None:
        self.path, self._manifest = path, path / f".labpoison-{command}.json"

    def check(self, names: Iterable[str]) -> None:
        """Raise `LabpoisonError` if writing these file names would replace a file of the user."""
        ours = self._unchanged()
        if conflicts := [
            name for name in names if (self.path / name).exists() and name not in ours
        ]:
            raise LabpoisonError(
                f"This would replace your own or edited files in {self.path}: "
                f"{', '.join(sorted(conflicts))}. Move them, or give another --out."
            )

    def set_aside(self, files: Iterable[Path]) -> None:
        """Move `files` to a backup subfolder if there is no manifest to show they are unedited."""
        if not self._manifest.exists() and (files := [file for file in files if file.is_file()]):
            backup = Path(tempfile.mkdtemp(prefix="earlier-", dir=self.path))
            for file in files:
                file.rename(backup / file.name)
            log.warning("The earlier files of %s are now in %s.", self.path, backup)

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yield an empty temporary folder. On success, its files replace the earlier output."""
        self.path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=self.path) as scratch:
            yield Path(scratch)
            new = {file.name: _hash(file) for file in Path(scratch).iterdir()}
            self.check(new)
            for name in self._unchanged():
                (self.path / name).unlink()
            self._manifest.write_text(json.dumps(new, indent=1), "utf-8")
            for name in new:
                Path(scratch, name).replace(self.path / name)

    def _unchanged(self) -> set[str]:
        try:
            listed = json.loads(self._manifest.read_bytes())
        except FileNotFoundError, ValueError:
            return set()
        files = (file for file in self.path.iterdir() if file.name in listed and file.is_file())
        return {file.name for file in files if _hash(file) == listed[file.name]}


def _hash(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
