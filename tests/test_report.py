import csv
import json
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import BRIEF, ROOT, SMALL
from markdown_it import MarkdownIt
from scipy import stats
from torch_geometric.utils import homophily as pyg_homophily

from labpoison_core import Attack, LabpoisonError, Report, evaluate, load_dataset, resolve
from labpoison_core.study.planning import plan
from labpoison_report import read_run, to_frame, write_report
from labpoison_report.comparison import all_series, wins
from labpoison_report.homophily import homophily
from labpoison_reproduce.published import MEASURES
from labpoison_reproduce.reproduction import experiment_study, experiments, reproduce

DEFENSES = ["gcn:epochs=15", "ridge-sgc"]
HOSTILE = r"=<script>a_b</script> $\x{%$ & | *c* [d](e) #~^ --"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    options = BRIEF | {"defense": DEFENSES, "splits": 3, "out": tmp_path_factory.mktemp("run")}
    return evaluate(SMALL, attack=["random", "sgc-bin"], budget=[0.1, 0.3], **options)


def records(path):
    with Path(path).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


def test_a_folder_reads_back_as_its_rows(study):
    assert sorted(map(repr, read_run(study.folder).rows)) == sorted(map(repr, study.rows))
    frame = to_frame(study.folder)
    assert frame.accuracy.mean() == pytest.approx(np.mean([row.accuracy for row in study.rows]))
    assert len(to_frame(study, summary=True)) == 8


def test_leads_and_worst_cases_agree_with_pandas_and_scipy(study, cli):
    assert cli(f"report {study.folder} --against {DEFENSES[0]} --no-figures --out o").exit_code == 0
    frame = to_frame(study)
    wide = frame.pivot_table("accuracy", ["attack", "budget", "split"], "defense")
    clean, *attacked = records("o/against.csv")
    assert (clean["attack"], len(attacked)) == ("none", 4)
    for line in attacked:
        pairs = wide.loc[line["attack"], float(line["budget"])]
        test = stats.ttest_rel(pairs[DEFENSES[1]], pairs[DEFENSES[0]])
        found = float(line["lead_low"]), float(line["lead_high"])
        assert found == pytest.approx(tuple(test.confidence_interval()))
    lowest = frame.groupby(["defense", "budget", "split"]).accuracy.min()
    worst = [float(line["accuracy"]) for line in records("o/worst.csv")]
    assert worst == pytest.approx(lowest.groupby(["defense", "budget"]).mean().tolist())
    assert "Did you mean" in cli(f"report {study.folder} --against ridge_sgc").stderr


def test_wins_are_shared_on_ties(study):
    rows = [replace(row, accuracy=0.5) if row.split else row for row in study.rows]
    rows = [replace(r, accuracy=float(r.attack == "random")) if not r.split else r for r in rows]
    assert wins(all_series(Report(rows))) == {"random": (4, 12), "sgc-bin": (8, 12)}


def test_homophily_is_pygs():
    dataset = load_dataset(SMALL, largest_component=True)
    edges, labels = torch.tensor(np.stack(dataset.graph.adjacency.nonzero())), dataset.labels
    expected = [
        pyg_homophily(edges.long(), torch.tensor(labels), method=m) for m in ("edge", "node")
    ]
    assert homophily(dataset.stored_arrays(), labels) == pytest.approx(expected)


def test_rows_of_changed_data_and_of_other_protocols_are_never_averaged(small):
    evaluate(small, attack="random", out="run", **BRIEF)
    changed = replace(small, labels=np.roll(small.labels, 1))
    latest = evaluate(changed, attack="random", out="run", **BRIEF | {"splits": 1})
    assert read_run("run").rows == latest.rows
    evaluate(changed, attack="random", out="run", seed=1, **BRIEF)
    assert [line.splits for line in read_run("run").summary] == [1, 2]


def test_a_failure_is_reported_until_it_is_mended(small):
    class Flaky(Attack):
        name = "flaky"

        def propose(self, view, flips, rng):
            Path("needed").read_text()
            return resolve("attack", "random").propose(view, flips, rng)

    attack = Flaky()
    evaluate(small, attack=attack, out="run", **BRIEF)
    assert "FileNotFoundError" in write_report("run").page.read_text()
    Path("needed").touch()
    evaluate(small, attack=attack, out="run", **BRIEF)
    assert [(line.splits, line.failed) for line in read_run("run").summary] == [(2, 0)]


def test_a_folder_of_the_first_release_opens_whole_and_can_be_added_to():
    shutil.copytree(ROOT / "tests/stored/format-1", "run")
    [stored] = json.loads(Path("run/results.json").read_text())["summary"]
    [summary] = read_run("run").summary
    assert (summary.accuracy, summary.splits) == (stored["accuracy"], 2)
    assert (
        write_report("run").page.parent / "drop-demo-nodes-120-classes-3-features-30.pdf"
    ).exists()
    evaluate(SMALL, attack="degree", out="run", **BRIEF)
    assert [line.attack for line in read_run("run").summary] == ["degree", "random"]


def test_names_stay_text_in_every_output(small, cli):
    class Named(type(resolve("attack", "random"))):
        name = HOSTILE

    data = replace(small, name=HOSTILE, class_names=(HOSTILE, "_b", "$"))
    evaluate(data, attack=[Named(), "degree"], budget=[0.1, 0.2], out="run", quick=True, **BRIEF)
    assert cli("report run --out o").stdout.count(HOSTILE) == 3
    assert (
        records("o/rows.csv")[0]["attack"]
        == records("o/summary.csv")[0]["dataset"]
        == "'" + HOSTILE
    )
    markdown = MarkdownIt("gfm-like", {"linkify": False}).render(
        Path("o/tables.md").read_text("utf-8")
    )
    html = Page(Path("o/index.html").read_text("utf-8"))
    for page in (html, Page(markdown)):
        assert page.texts.count(HOSTILE) >= 2
        assert any("QUICK" in text for text in page.texts)
        assert not {"script", "a", "em", "link"} & {tag for tag, _ in page.tags}
    images = [attributes["src"] for tag, attributes in html.tags if tag == "img"]
    assert len(images) == len(list(Path("o").glob("*.pdf"))) == 6
    assert all(source.startswith("data:") for source in images)
    assert r"a\_b\textless{}/script\textgreater{} \$\textbackslash{}x\{\%\$ \&" in Path(
        "o/tables.tex"
    ).read_text("utf-8")
    if shutil.which("pdflatex"):
        head = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        Path("paper.tex").write_text(head + r"\input{o/tables}\end{document}")
        subprocess.run(["pdflatex", "-halt-on-error", "paper"], check=True, capture_output=True)


def test_an_agents_run_gets_the_second_papers_figures():
    study = {"defense": "graph-gcn:epochs=3", "splits": 1, "folds": 1, "jobs": 1, "out": "run"}
    evaluate("minigc", attack="reinforce:episodes=4,controls=2", flips=2, **study)
    drawn = {path.stem for path in write_report("run").page.parent.glob("*.png")}
    assert drawn >= {"rewards-minigc", "regression-minigc", "confusion-minigc"}


@pytest.mark.parametrize("name", experiments())
def test_an_experiment_names_real_methods_and_each_published_figure_has_a_cell(name):
    parts = experiment_study(name, {}).config
    dataset = "minigc" if name.startswith("rl") else SMALL
    plans = plan([part.updated(dataset=dataset) for part in parts])
    attacks = {attack.label for each in plans for attack in each.grid.attacks if attack}
    datasets = {resolve("dataset", one).label for part in parts for one in part.dataset}
    for claim in experiments()[name].published:
        assert claim.measure in MEASURES
        assert claim.where.get("attack", "none") in {*attacks, "none"}
        assert "dataset" not in claim.where or claim.where["dataset"] in datasets


def test_reproduce_sets_our_figure_beside_the_papers(real_data, cli):
    found = reproduce(
        "table-2", attack="sgc-greedy", budget="10%", splits=1, folds=1, jobs=1, figures=False
    )
    [line] = records(found.written.page.with_name("published.csv"))
    assert (float(line["ours"]), line["paper"]) == (100 * found.report.rows[0].accuracy, "67.02")
    assert "table-2" in cli("reproduce").stdout
    with pytest.raises(LabpoisonError, match="no attack 'lp'"):
        reproduce("table-2", attack="lp")


def test_the_worst_case_takes_the_lowest_of_each_split(study):
    def accuracy(row):
        return 0.5 if (row.attack == "random") == (row.split == 0) else 0.9

    rows = [replace(row, accuracy=accuracy(row)) for row in study.rows]
    write_report(Report(rows), "o", against=DEFENSES[0], figures=False)
    assert {(line["accuracy"], line["attack"]) for line in records("o/worst.csv")} == {
        ("0.5", "sgc-bin")
    }


def test_studies_that_read_the_same_files_differently_are_all_reported(small):
    sources, targets = small.graph.adjacency[:100][:, :100].nonzero()
    pd.DataFrame({"source": sources, "target": targets}).to_csv("edges.csv", index=False)
    pd.DataFrame({"label": small.labels}).to_csv("labels.csv", index_label="id")
    pd.DataFrame({"size": np.arange(120) % 7}).to_csv("more.csv", index_label="id")
    for reading in ({}, {"features": "more.csv"}, {"largest_component": True}):
        evaluate(
            edges="edges.csv", labels="labels.csv", attack="none", out="run", **BRIEF, **reading
        )
    assert len(read_run("run").summary) == 3


def test_a_report_replaces_only_its_own_unedited_files(study):
    Path("o").mkdir()
    Path("o/notes.md").write_text("mine")
    write_report(study, "o", against=DEFENSES[0], figures=False)
    Path("o/against.csv").write_text("edited")
    write_report(study, "o", figures=False)
    kept = {
        "notes.md",
        "against.csv",
        "index.html",
        "classes.csv",
        "rows.csv",
        "summary.csv",
        "tables.md",
        "tables.tex",
    }
    assert {path.name for path in Path("o").glob("[!.]*")} == kept
    Path("paper").mkdir()
    Path("paper/tables.tex").write_text("mine")
    for out, name in (("o", "against.csv"), ("paper", "tables.tex")):
        before = {path: path.read_bytes() for path in Path(out).iterdir()}
        with pytest.raises(LabpoisonError, match=f"edited files in {out}: {name}"):
            write_report(study, out, against=DEFENSES[0], figures=False)
        assert {path: path.read_bytes() for path in Path(out).iterdir()} == before


def test_a_report_without_a_list_of_its_files_is_set_aside():
    shutil.copytree(ROOT / "tests/stored/format-1", "run")
    Path("run/report").mkdir()
    for name in ("rows.csv", "stale.png"):
        Path("run/report", name).write_text("earlier")
    write_report("run", figures=False)
    assert not Path("run/report/stale.png").exists()
    assert [path.read_text() for path in Path().glob("run/report/earlier-*/*")] == ["earlier"] * 2


def test_a_backdoor_is_shown_beside_a_model_that_never_saw_it():
    class Gullible(type(resolve("defense", "gin"))):
        """Names class 0 for large graphs, whatever it was trained on."""

        name = "gullible"

        def fit(self, view, rng):
            return self

        def predict(self, graphs):
            return np.array([int(graph.size < 13) for graph in graphs])

    study = {
        "attack": "subgraph-backdoor:target=0",
        "flips": 30,
        "splits": 3,
        "folds": 1,
        "jobs": 1,
    }
    blind, learns = evaluate(
        "minigc", defense=[Gullible(), "gin:epochs=15"], out="run", **study
    ).summary
    assert 0 < blind.metrics["success_rate"] == blind.metrics["clean_success_rate"]
    assert learns.metrics["success_rate"] > learns.metrics["clean_success_rate"] + 0.2
    [_, line] = write_report("run", figures=False).tables[0].lines
    assert "[" in line["success rate %"]
    assert "[" in line["clean success rate %"]
