"""The run folder: every result, in JSON and pickle-free .npz."""

import io
import json
import logging
import os
import tempfile
import time
import uuid
import zipfile
import zlib
from contextlib import suppress
from datetime import datetime
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from labpoison_core.arrays import Arrays
from labpoison_core.data.dataset import Dataset
from labpoison_core.errors import LabpoisonError
from labpoison_core.hashing.keys import digest
from labpoison_core.run.jobs import Job, Result

log = logging.getLogger("labpoison")

FORMAT = 1
MARKER = "run.json"


class RunFolder:
    """A folder of results: ``run.json``, ``data/``, ``jobs/``, ``cells/`` and ``results.json``.

    Files appear completely or not at all, and are named by their content, so a second study in the
    same folder adds to the first.

    Parameters
    ----------
    path
        A run folder, or a new or empty folder.
    create
        If False, it must be a run folder already.
    """

    def __init__(self, path: str | os.PathLike[str], *, create: bool = True) -> None:
        self.path = Path(path)
        marker = self.path / MARKER
        # Looked at first: a run that starts beside this one writes its marker before all else.
        is_used = self.path.is_file() or any(f.suffix != ".partial" for f in self.path.glob("*"))
        if marker.exists():
            _check_format(marker)
        elif not create:
            raise LabpoisonError(f"{self.path} is not a run folder: it has no {MARKER}.")
        elif is_used:
            raise LabpoisonError(f"{self.path} is not a run folder. Give a new or empty folder.")
        else:
            self.write_json(MARKER, {"format": FORMAT, "tool": "labpoison"})

    def load(self, key: str) -> Result | None:
        """Return the result of the job `key`, or None if it is missing, damaged or failed."""
        arrays = self._read_arrays(f"jobs/{key}.npz")
        about = json.loads(arrays.pop("about.json").tobytes()) if arrays else None
        if not about or about["error"]:
            return None
        return Result(
            about["values"], arrays, about["record"], about["seconds"], None, about["versions"]
        )

    def load_about(self, key: str) -> dict[str, Any] | None:
        """Return all that was kept of a job, failed or not, but for its arrays."""
        arrays = self._read_arrays(f"jobs/{key}.npz")
        return json.loads(arrays["about.json"].tobytes()) if arrays else None

    def job_keys(self) -> list[str]:
        """Return the key of every stored job, the latest first."""
        files = sorted(self.path.glob("jobs/*.npz"), key=lambda file: -file.stat().st_mtime)
        return [file.stem for file in files]

    def save(self, job: Job, result: Result) -> None:
        """Store the `result` of a `job`, with what it was computed from."""
        if result.error and self.load(job.key):
            return  # A concurrent run has succeeded.
        about = {name: value for name, value in vars(result).items() if name != "arrays"}
        arguments = {"dataset": job.dataset.name} | {k: repr(v) for k, v in job.arguments.items()}
        about |= {"arguments": arguments, "data_hash": job.dataset.fingerprint}
        about |= {"code": job.version.parts, "needs": {k: x.key for k, x in job.needs.items()}}
        text = json.dumps(about).encode()
        arrays = {**result.arrays, "about.json": np.frombuffer(text, np.uint8)}
        self._write_arrays(f"jobs/{job.key}.npz", arrays)

    def load_dataset(self, name: str, data_hash: str | None) -> Arrays:
        """Return the `Dataset.stored_arrays` for a row's dataset `name` and `data_hash`, if any."""
        return self._read_arrays(f"data/{digest([name, data_hash])}.npz")

    def save_dataset(self, dataset: Dataset) -> None:
        """Store the `Dataset.stored_arrays` of `dataset`."""
        key = digest([dataset.name, dataset.fingerprint])
        self._write_arrays(f"data/{key}.npz", dataset.stored_arrays())

    def load_rows(self) -> list[dict[str, Any]]:
        """Return every row, in the order in which commands last asked for them."""
        timed = []
        for path in self.path.glob("cells/*.json"):
            try:
                row = json.loads(path.read_bytes())
                timed.append((row.pop("written", None) or path.stat().st_mtime, row))
            except ValueError:
                log.warning("%s is damaged. Repeat its study with this folder as --out.", path)
        return [row for _, row in sorted(timed, key=itemgetter(0))]

    def save_row(self, key: str, row: dict[str, Any]) -> None:
        """Store the fields of a `row` under its cell's `key`."""
        name = key if row["status"] == "ok" else f"{key}-failed"
        self.write_json(f"cells/{name}.json", row | {"written": time.time()}, durable=False)

    def write_json(self, name: str, content: Any, *, durable: bool = True) -> None:
        """Write `content` to the file `name`. If `durable`, it survives a power failure."""
        self._write(name, json.dumps(content, indent=1).encode(), durable=durable)

    def _read_arrays(self, name: str) -> dict[str, Any]:
        path = self.path / name
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                return dict(stored)
        except FileNotFoundError:
            return {}
        except ValueError, EOFError, zipfile.BadZipFile, zlib.error:
            log.warning("%s is damaged, and counts as missing.", path)
            return {}

    def _write_arrays(self, name: str, arrays: Arrays) -> None:
        content = io.BytesIO()
        np.savez_compressed(content, allow_pickle=False, **arrays)
        self._write(name, content.getvalue())

    def _write(self, name: str, content: bytes, *, durable: bool = True) -> None:
        """A row need not be `durable`, because it can be made again from its jobs."""
        path = self.path / name
        partial = path.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                if durable:
                    os.fsync(file.fileno())
            partial.replace(path)
        except OSError as error:
            raise LabpoisonError(
                f"Cannot write to {self.path}: {error.strerror}. What was finished is kept; once "
                "that is corrected, the same command with this folder as --out resumes."
            ) from None
        finally:
            with suppress(OSError):
                partial.unlink()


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
    except ValueError, KeyError, TypeError:
        tool = found = None
    if tool != "labpoison":
        raise LabpoisonError(f"{marker} is damaged or another program's. Give a new folder.")
    if found != FORMAT:
        raise LabpoisonError(f"{marker.parent} has format {found}. Upgrade labpoison to use it.")
