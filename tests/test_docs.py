"""The manual's Python and commands run, and its links lead somewhere."""

import re
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from helpers import BRIEF, ROOT, SMALL

from labpoison_core import Attack, Defense, Filter, Model, Study, evaluate, load_plugin
from labpoison_core.cli.main import main
from labpoison_core.data.sources import Benchmark
from labpoison_core.methods.plugins import registry

PAGES = {page.stem: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
SHORTER = {"splits": "1", "trials": "1", "folds": "1", "jobs": "1"}
QUICKER = {  # The same methods and data, with less to do.
    "meta-bin": "meta-bin:steps=2",
    "rl-hierarchical": "rl-hierarchical:episodes=2,controls=1,keep=last",
    "graph-random": "graph-random:episodes=2,controls=1",
    "demo": SMALL,
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text("utf-8"), re.S)


def commands(page):
    lines = (part for block in blocks(page, "sh") for part in re.split(r"\n|&&", block))
    words = (shlex.split(line, comments=True) for line in lines)
    return [line[1:] for line in words if line[:1] == ["labpoison"]]


def command_named(name):
    return {**main.commands, **{command.name: command for command in registry().commands}}[name]


SNIPPETS = {f"{page}-{i}": code for page in PAGES for i, code in enumerate(blocks(page, "python"))}


DEFINING = [name for name, code in SNIPPETS.items() if re.search("^class ", code, re.M)]


def run_snippet(name):
    """Return the classes that it defines, but for models."""
    names = {"__name__": __name__}
    exec(SNIPPETS[name], names)
    own = (x for x in names.values() if isinstance(x, type) and x.__module__ == __name__)
    return [kind for kind in own if kind.__base__ is not Model]


@pytest.mark.parametrize("name", [name for name in SNIPPETS if name not in DEFINING])
def test_a_snippet_without_classes_runs(name):
    assert not run_snippet(name)


def test_the_snippets_methods_run_on_workers(small):
    """They share one study, since starting the workers takes most of the time."""
    parts = []
    for kind in (kind for name in DEFINING for kind in run_snippet(name)):
        role = "attack" if issubclass(kind, Attack) else "defense"
        assert issubclass(kind, Attack | Defense)
        method = kind().then("ridge-sgc") if issubclass(kind, Filter) else kind()
        parts.append(Study(small, **BRIEF | {"attack": "random", "jobs": 2, role: method}))
    report = evaluate(config=parts, jobs=2)
    assert not report.failures
    assert len(report.summary) == len(parts) >= len(DEFINING)


@pytest.fixture
def surroundings(small, monkeypatch):
    """A small graph stands in for each download, and for the reader's own files."""
    monkeypatch.setattr(Benchmark, "load", lambda self: replace(small, name=self.name))
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("examples").symlink_to(ROOT / "examples")
    Path("my-graph").mkdir()
    edges = dict(zip(("source", "target"), small.graph.adjacency.nonzero(), strict=True))
    pd.DataFrame(edges).to_csv("my-graph/edges.csv", index=False)
    labels = pd.DataFrame({"label": pd.array(["legit", "fraud", "spam"])[small.labels]})
    labels["labelled_by"] = labels.index % 3
    labels.to_csv("my-graph/labels.csv", index_label="id")
    Path("sure.txt").write_text("3\n4\n")
    yield
    for plugin in Path().glob("labpoison_*.py"):
        del sys.modules[plugin.stem]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
@pytest.mark.usefixtures("surroundings", "brief_audit")
def test_commands(page, cli):
    for text in blocks(page, "toml"):
        Path(text.partition("\n")[0].removeprefix("# ")).write_text(text)
    for name, *words in commands(page):
        takes = {param.name for param in command_named(name).params}
        words = [QUICKER.get(word, word) for word in words]
        words += [f"--{key}={value}" for key, value in SHORTER.items() if key in takes]
        if "--scheduler" in words:  # The test of clusters starts one.
            at = words.index("--scheduler")
            del words[at : at + 2]
        run = cli([name, *words])
        assert run.exit_code == 0, (name, words, run.stderr)
        for source in Path().glob(f"{words[0]}/*/__init__.py") if name == "new-plugin" else ():
            load_plugin(source.rename(f"{source.parent.name}.py"))  # In place of pip.


@pytest.mark.parametrize("page", PAGES)
def test_commands_in_the_text_parse_and_links_lead_somewhere(page):
    text = PAGES[page].read_text("utf-8")
    for line in re.findall(r"`labpoison ([a-z-]+ [^`]*)`", text):
        name, *words = shlex.split(line)
        known = {option for param in command_named(name).params for option in param.opts}
        assert {word for word in words if word.startswith("--")} <= known
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
        if target.startswith(("https://", "reference/")):  # The site's build checks the latter.
            continue
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", title).replace(" ", "-").lower() for title in titles
            ]
