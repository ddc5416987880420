"""The run folder: every result, in JSON and pickle-free .npz."""

import io
import json
import logging
import os
import tempfile
import uuid
import zipfile
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from labpoison_core.errors import LabpoisonError
from labpoison_core.run.jobs import Job, Result

log = logging.getLogger("labpoison")

FORMAT = 1
MARKER = "run.json"
_PACKAGES = ("labpoison", "torch", "numpy", "scipy", "optuna")


class RunFolder:
    """``run.json``, ``jobs/KEY.npz``, ``cells/KEY.json`` and the latest ``results.json``.

    Files appear whole or not at all, and are named by their content, so a second study in the
    same folder adds to the first.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        marker = self.path / MARKER
        # Looked at first: a run that starts beside this one writes its marker before all else.
        is_used = self.path.is_file() or any(f.suffix != ".partial" for f in self.path.glob("*"))
        if marker.exists():
            _check_format(marker)
        elif is_used:
            raise LabpoisonError(f"{self.path} is not a run folder. Give a new or empty folder.")
        else:
            self.write_json(MARKER, {"format": FORMAT, "tool": "labpoison"})
        self.versions = {package: version(package) for package in _PACKAGES}

    def load(self, key: str) -> Result | None:
        """Return a finished job's result. A failed or unreadable one is to be run again."""
        path = self.path / "jobs" / f"{key}.npz"
        if not path.exists():
            return None
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                arrays = dict(stored)
            about = json.loads(arrays.pop("about.json").tobytes())
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            log.warning("%s is damaged; its job runs again.", path)
            return None
        if about["error"]:
            return None
        return Result(about["values"], arrays, about["record"], about["seconds"])

    def save(self, job: Job, result: Result) -> None:
        about = {name: value for name, value in vars(result).items() if name != "arrays"}
        arguments = {"dataset": job.dataset.name} | {k: repr(v) for k, v in job.arguments.items()}
        origin = {"data_hash": job.dataset.fingerprint, "versions": self.versions}
        text = json.dumps(about | {"arguments": arguments} | origin)
        arrays = {**result.arrays, "about.json": np.frombuffer(text.encode(), np.uint8)}
        content = io.BytesIO()
        np.savez_compressed(content, allow_pickle=False, **arrays)
        self._write(f"jobs/{job.key}.npz", content.getvalue())

    def write_json(self, name: str, content: Any) -> None:
        self._write(name, json.dumps(content, indent=1).encode())

    def _write(self, name: str, content: bytes) -> None:
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def new_run_path(parent: Path = Path("runs")) -> Path:
    """Create a folder named by the time."""
    parent.mkdir(exist_ok=True)
    return (
        parent / Path(tempfile.mkdtemp(prefix=f"{datetime.now():%Y%m%d-%H%M%S}-", dir=parent)).name
    )


def _check_format(marker: Path) -> None:
    try:
        about = json.loads(marker.read_bytes())
        tool, found = about["tool"], about["format"]
    except (ValueError, KeyError, TypeError):
        tool = found = None
    if tool != "labpoison":
        raise LabpoisonError(f"{marker} is damaged or another program's. Give a new folder.")
    if found != FORMAT:
        raise LabpoisonError(f"{marker.parent} has format {found}. Upgrade labpoison to use it.")
