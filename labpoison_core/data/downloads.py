"""Where named datasets are kept."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile

from labpoison_core.errors import DataError


def data_path(entry: str) -> Path:
    """Return a file or folder in ``LABPOISON_DATA`` if it is there, else its place in the cache."""
    own = os.environ.get("LABPOISON_DATA")
    return Path(own, entry) if own and Path(own, entry).exists() else cache_path(entry)


def cache_path(entry: str) -> Path:
    """Return the place of a file or folder in the user's cache, the only place for downloads."""
    import pooch

    return Path(pooch.os_cache("labpoison"), entry)


def download_folder(url: str, folder: str, path: Path) -> None:
    """Unless `path` exists, make it the `folder` of the zip file at `url`, whole or not at all."""
    import pooch

    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with TemporaryDirectory(dir=path.parent) as scratch:
            pooch.retrieve(url, None, path=scratch, processor=pooch.Unzip(extract_dir="."))
            Path(scratch, folder).rename(path)
    except (OSError, BadZipFile) as error:
        raise DataError(
            f"Could not download {url} ({type(error).__name__}). Put its folder {folder} at {path}."
        ) from None
