"""Where named datasets are kept."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile

from labpoison_core.errors import DataError


def data_path(entry: str) -> Path:
    """Return the path of `entry` in ``LABPOISON_DATA`` if it is there, and else in the cache."""
    own = os.environ.get("LABPOISON_DATA")
    return Path(own, entry) if own and Path(own, entry).exists() else cache_path(entry)


def cache_path(entry: str) -> Path:
    """Return the path of `entry` in the user's cache, where all downloads go."""
    import pooch

    return Path(pooch.os_cache("labpoison"), entry)


def download_folder(url: str, folder: str, path: Path) -> None:
    """Download a folder, completely or not at all, unless it is already there.

    Parameters
    ----------
    url
        The address of a zip file.
    folder
        The name of the folder in that file.
    path
        Where the folder is to be.
    """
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
