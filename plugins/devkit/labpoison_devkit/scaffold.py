"""Write the files of a new plugin."""

import re
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from string import Template

from labpoison_core import LabpoisonError, list_methods
from labpoison_core.study import attack_groups

KINDS = ("attack", "defense", "evaluator")
_TEMPLATES = Path(__file__).parent / "templates"


def new_plugin(name: str, kind: str = "attack", parent: str | PathLike[str] = ".") -> Path:
    """Create an installable plugin package, with a working example method and its tests.

    Parameters
    ----------
    name
        The name of the new folder, in lower case, such as ``"my-attack"``. It is also the name of
        the method, without any prefix ``labpoison-``.
    kind
        ``"attack"``, ``"defense"`` or ``"evaluator"``.
    parent
        The folder in which to create it.

    Returns
    -------
    Path
        The Python file that defines the method.

    Raises
    ------
    LabpoisonError
        If the kind or the name is invalid, the name is in use, or the folder exists.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as parent:
    ...     new_plugin("my-example", parent=parent).relative_to(parent).as_posix()
    'my-example/labpoison_my_example/__init__.py'
    """
    method, folder = name.removeprefix("labpoison-"), Path(parent, name)
    module = "labpoison_" + method.replace("-", "_")
    if kind not in KINDS:
        raise LabpoisonError(f"A plugin's kind is one of {', '.join(KINDS)}, not '{kind}'.")
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", method):
        raise LabpoisonError(f"Write the name like my-{kind}, in lower case, not '{name}'.")
    taken = {"none", *attack_groups(), *(item["name"] for item in list_methods(kind))}
    if method in taken or find_spec(module):
        raise LabpoisonError(f"The name '{method}' is taken. Choose another.")
    if folder.exists():
        raise LabpoisonError(f"{folder} exists. Choose another name, or remove it.")
    title = re.sub("[-_]", "", method.title()).removesuffix(kind.title()) + kind.title()
    if title in ("Attack", "Defense", "Evaluator"):
        title = "My" + title
    words = {"name": method, "module": module, "Class": title, "Kind": kind.title()}
    source = folder / module / "__init__.py"
    files = {
        source: kind,
        folder / "pyproject.toml": "pyproject",
        folder / f"test_{module}.py": "test",
    }
    for path, template in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        text = (_TEMPLATES / f"{template}.txt").read_text("utf-8")
        path.write_text(Template(text).substitute(words), "utf-8")
    return source
