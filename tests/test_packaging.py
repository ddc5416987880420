import ast
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import zipfile
from itertools import chain
from pathlib import Path

import pytest
from helpers import BRIEF_OPTIONS, ROOT, SMALL

import labpoison_core
from labpoison_core import list_methods
from labpoison_devkit import new_plugin


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


def test_the_full_distribution_is_the_sum_of_its_parts():
    whole = project(ROOT)
    parts = [project(folder) for folder in (ROOT / "labpoison_core", *ROOT.glob("plugins/*"))]
    assert {part["version"] for part in parts} == {whole["version"]}
    assert {part["requires-python"] for part in parts} == {whole["requires-python"]}
    assert parts[0]["scripts"] == whole["scripts"]
    series = whole["version"].rpartition(".")[0]
    needs = {need for part in parts for need in part["dependencies"]}
    assert needs - {f"{part['name']}=={series}.*" for part in parts} == set(whole["dependencies"])
    points = {k: v for part in parts for k, v in part["entry-points"]["labpoison"].items()}
    assert points == whole["entry-points"]["labpoison"]
    for part in parts:
        for extra, needs in part.get("optional-dependencies", {}).items():
            assert needs == whole["optional-dependencies"].get(extra, needs)
            assert extra in whole["optional-dependencies"] or needs[0].startswith("labpoison-")


def undeclared(folder):
    """Return the packages that a distribution's code imports and its metadata does not name."""
    about = project(folder)
    needs = chain(about["dependencies"], *about.get("optional-dependencies", {}).values())
    declared = {about["name"], *(re.match(r"[\w-]+", need)[0] for need in needs)}
    nodes = [
        node for file in folder.rglob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))
    ]
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [
        alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names
    ]
    packages = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names
    renamed = {"labpoison_core": "labpoison", "sklearn": "scikit-learn"}
    return {renamed.get(name, name.replace("_", "-")) for name in packages} - declared


@pytest.mark.parametrize(
    "folder",
    [ROOT / "labpoison_core", *sorted(ROOT.glob("plugins/*"))],
    ids=lambda folder: folder.name,
)
def test_each_distribution_declares_what_it_imports(folder):
    assert not undeclared(folder)


def test_an_undeclared_import_is_noticed():
    copy = shutil.copytree(ROOT / "plugins/meta", Path("meta"))
    (copy / "labpoison_meta/more.py").write_text("def f():\n    import labpoison_rl.env, pandas")
    assert undeclared(copy) == {"labpoison-rl", "pandas"}


def test_the_core_has_few_names_and_names_no_plugins_method():
    assert len(labpoison_core.__all__) <= 45
    kinds = ("attack", "defense", "evaluator", "dataset")
    names = {x["name"] for kind in kinds for x in list_methods(kind) if x["plugin"] != "core"}
    names -= {"auto", "random", "degree", "meta", "pyg", "retrain"}  # Ordinary words too.
    for file in (ROOT / "labpoison_core").rglob("*.py"):
        assert not names & set(re.findall(r"[\w-]+", file.read_text("utf-8"))), file


def installed(*folders):
    """Unpack the folders' wheels beside our dependencies; return a way to run the command."""
    for folder in folders:
        build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd()]
        subprocess.run(build, cwd=ROOT / folder, check=True, capture_output=True)
    for wheel in Path().glob("*.whl"):
        zipfile.ZipFile(wheel).extractall("site")
    Path("dependencies").mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "labpoison" not in entry.name:
            Path("dependencies", entry.name).symlink_to(entry)
    env = os.environ | {"PYTHONPATH": os.pathsep.join(["site", "dependencies"])}
    command = [sys.executable, "-S", "-m", "labpoison_core"]
    return lambda line: json.loads(subprocess.check_output(command + line.split(), env=env))


def test_the_wheel_and_third_party_plugins_run_outside_the_checkout():
    run = installed(".", "examples/labpoison-rare", new_plugin("hubs").parents[1].absolute())
    plugins = {folder.name for folder in ROOT.glob("plugins/*")}
    assert {item["name"] for item in run("list-plugins --json")} == {
        "core",
        "rare",
        "hubs",
        *plugins,
    }
    rows = run(f"eval --dataset {SMALL} --attack rare-to-common hubs sgc {BRIEF_OPTIONS} --json")[
        "rows"
    ]
    assert {(row["status"], row["flips"]) for row in rows} == {("ok", 6)}


def test_the_core_with_one_plugin_has_only_its_attacks():
    run = installed("labpoison_core", "plugins/meta")
    assert {item["plugin"] for item in run("list-attacks --json")} == {"meta"}


def test_the_python_example_runs(capsys):
    runpy.run_path(str(ROOT / "examples/compare_attacks.py"))
    assert "sgc-bin:ridge=1.0" in capsys.readouterr().out
