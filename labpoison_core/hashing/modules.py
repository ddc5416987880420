"""Tell labpoison's modules, libraries and a user's code apart, and hash source files."""

import ast
import hashlib
import importlib.util
import logging
import os
import sys
import sysconfig
import uuid
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Literal

log = logging.getLogger("labpoison")

Origin = Literal["labpoison", "library", "python", "user", "missing"]

# These move, check or show data. No version of them changes a result.
_PLUMBING = {"click", "cloudpickle", "distributed", "lazy_loader", "loky", "msgspec", "pluggy"}
_PLUMBING |= {"pooch", "psutil", "rich", "threadpoolctl", "typing_extensions"}
_first_hashes: dict[str, str] = {}


def short_hash(content: str | bytes) -> str:
    data = content.encode() if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:24]


def forget_files() -> None:
    """Look at the files again when next asked."""
    for cached in (_origin, library_version, imported_code, _own_module, folder_hash):
        cached.cache_clear()


def origin(module: str | None) -> Origin:
    """Say whose a module is. An installed plugin that is not ours counts as the user's code."""
    return _origin((module or "builtins").partition(".")[0])


@cache
def _origin(package: str) -> Origin:
    if package in _plugin_packages():
        return _plugin_packages()[package]
    if package in _PLUMBING or package in sys.builtin_module_names:
        return "python"
    if (path := _location(package)) is None:
        if package in sys.stdlib_module_names:
            return "python"
        return "user" if package in sys.modules else "missing"
    if {"site-packages", "dist-packages"} & set(path.resolve().parts) or _distribution(package):
        return "library"
    is_standard = path.is_relative_to(sysconfig.get_path("stdlib"))
    return "python" if is_standard or path.parent.name == "DLLs" else "user"


@cache
def _plugin_packages() -> dict[str, Origin]:
    found: dict[str, Origin] = {}
    for point in metadata.entry_points(group="labpoison"):
        is_ours = point.dist and point.dist.name == "labpoison"
        found[point.module.partition(".")[0]] = "labpoison" if is_ours else "user"
    return found


def _location(package: str) -> Path | None:
    """Return the file or folder of a top-level module, without importing it."""
    try:
        spec = importlib.util.find_spec(package)
    except ImportError, ValueError:  # A script, or a module that was made by hand.
        return None
    if spec and spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations)))
    return Path(spec.origin) if spec and spec.has_location and spec.origin else None


@cache
def _distribution(package: str) -> str | None:
    """Name the installed distribution whose files include a package."""
    if path := _location(package):
        for name in (package, None):  # Most have the name of their package.
            for found in metadata.distributions(name=name, path=[str(path.parent)]):
                record = "\n" + (found.read_text("RECORD") or "")
                if f"\n{path.name}/" in record or f"\n{path.name}," in record:
                    return str(found.name)
    return None


@cache
def library_version(package: str) -> dict[str, str]:
    """Return the name and version of the library that holds a top-level module."""
    name = _distribution(package) or package
    try:
        found = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        return {f"library {name}": "unknown"}
    version = found.version.partition("+")[0]  # A build for CPUs and one for GPUs are one version.
    if found.read_text("direct_url.json"):  # From a folder or git: it changes under one version.
        version += f" ({short_hash(found.read_text('RECORD') or '')[:8]})"
    return {f"library {name}": version}


@cache
def imported_code(module: str, names: tuple[str, ...] = ()) -> dict[str, str]:
    """Hash what ``from module import names`` uses of labpoison, with the libraries' versions."""
    parts: dict[str, str] = {}
    waiting = list(_modules_for(module, names))
    while waiting:
        if (kind := origin(name := waiting.pop())) == "library":
            parts |= library_version(name.partition(".")[0])
        elif kind == "labpoison" and name not in parts:
            parts[name], imports = _own_module(name)
            waiting += imports
    return parts


def _modules_for(module: str, names: Iterable[str]) -> Iterator[str]:
    """Yield the modules that define `names`. Those of a lazy package are found in its stub."""
    if origin(module) != "labpoison" or not (file := _source_file(module)):
        yield module
        return
    homes = _stub(file.with_suffix(".pyi"), module)
    if not (names := list(names) or list(homes)):
        yield module
    for name in names:
        yield f"{module}.{name}" if _source_file(f"{module}.{name}") else homes.get(name, module)


@cache
def _stub(file: Path, package: str) -> dict[str, str]:
    statements = ast.parse(file.read_bytes()).body if file.exists() else []
    imports = (node for node in statements if isinstance(node, ast.ImportFrom))
    return {alias.name: f"{package}.{node.module}" for node in imports for alias in node.names}


@cache
def _source_file(module: str) -> Path | None:
    package, *rest = module.split(".")
    path = Path(_location(package) or "", *rest)
    files = (path / "__init__.py", path.with_suffix(".py"))
    # Listed by name, for file systems on which `GCN` would find `gcn.py`.
    return next((f for f in files if f.is_file() and path.stem in _stems(path.parent)), None)


def _stems(folder: Path) -> set[str]:
    return {entry.stem for entry in folder.iterdir()}


@cache
def _own_module(name: str) -> tuple[str, tuple[str, ...]]:
    file = _source_file(name)
    found, imports = _parse(file.read_bytes() if file else b"")
    if _first_hashes.setdefault(name, found) != found:  # Which one this process runs is unknown.
        log.warning("%s was edited: until Python restarts, none of its results is reused.", name)
        found = uuid.uuid4().hex
    return found, imports


@cache
def _parse(source: bytes) -> tuple[str, tuple[str, ...]]:
    """Return a hash that ignores comments, docstrings and layout, and the modules imported."""
    tree, imports = ast.parse(source), list[str]()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [one for alias in node.names for one in _modules_for(alias.name, ())]
        elif isinstance(node, ast.ImportFrom) and node.module:
            imports += _modules_for(node.module, [alias.name for alias in node.names])
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = None
    return short_hash(ast.dump(tree)), tuple(imports)


@cache
def folder_hash(folder: Path) -> str:
    """Hash every Python file below a folder, but for hidden folders and virtual environments."""
    hashes = []
    for parent, folders, files in os.walk(folder):
        is_environment = "pyvenv.cfg" in files or "conda-meta" in folders
        folders[:] = [] if is_environment else sorted(f for f in folders if f[0] != ".")
        sources = (Path(parent, file) for file in sorted(files) if file.endswith(".py"))
        hashes += [short_hash(source.read_bytes()) for source in sources if source.is_file()]
    return short_hash(" ".join(hashes))
