import json
import os
import runpy
import subprocess
import sys
import sysconfig
import tomllib
import zipfile
from pathlib import Path

from helpers import BRIEF_OPTIONS, ROOT, SMALL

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
        assert (
            part.get("optional-dependencies", {}).items() <= whole["optional-dependencies"].items()
        )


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
