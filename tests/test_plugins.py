import json
from pathlib import Path

import pytest
from helpers import BRIEF_OPTIONS, SMALL

from labpoison_core.methods.plugins import registry

PLUGIN = """
import click
from labpoison_core import Attack, hookimpl

class Mine(Attack):
    name = "{name}"
    def propose(self, view, flips, rng):
        raise ValueError("no idea")

@hookimpl
def labpoison_attacks():
    return [Mine]

@hookimpl
def labpoison_commands():
    return [click.Command("greet", callback=lambda: print("hello"))]
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(module, source):
        Path(f"{module}.py").write_text(source)
        info = Path(f"{module}-1.dist-info")
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {module}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[labpoison]\n{module} = {module}\n")
        monkeypatch.syspath_prepend(tmp_path)
        registry.cache_clear()

    return install


@pytest.mark.parametrize(
    ("module", "source"),
    [
        ("cannot_import", "import no_such_module"),
        ("bad_syntax", "def"),
        ("bad_hook", PLUGIN.replace("return [Mine]", "return 1 / 0")),
        ("not_a_class", PLUGIN.replace("[Mine]", "[Mine()]")),
        ("no_method", PLUGIN.replace("def propose", "def porpose")),
        ("mistyped_hook", PLUGIN.replace("labpoison_attacks", "labpoison_atacks")),
    ],
)
def test_a_broken_plugin_is_named_and_the_others_work(cli, install, module, source):
    install(module, source)
    result = cli("list-attacks --json")
    assert result.exit_code == 0
    assert f"Warning: Plugin '{module}'" in result.stderr
    assert {"meta", "linear", "baselines"} <= {item["plugin"] for item in json.loads(result.stdout)}
    assert module not in result.stdout


def test_one_name_twice_is_an_error_that_names_both(cli, install):
    install("rival", PLUGIN.format(name="sgc-bin"))
    result = cli("list-attacks")
    assert result.exit_code == 1
    assert "rival.Mine" in result.stderr
    assert "labpoison_linear.attacks.SGCBin" in result.stderr


def test_a_plugin_adds_commands_and_its_failures_set_the_exit_code(cli, install):
    install("failing", PLUGIN.format(name="mine"))
    assert cli("greet").stdout == "hello\n"
    result = cli(f"eval --dataset {SMALL} --attack mine random {BRIEF_OPTIONS}")
    assert result.exit_code == 1
    assert "2 of the cells failed, mine against" in result.stderr
    assert "ValueError: no idea" in result.stderr
    assert "0 (2 failed)" in result.stdout
