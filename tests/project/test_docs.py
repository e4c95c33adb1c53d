"""The docs' examples run, on smaller budgets, and their tables match the code."""

import io
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from paths import ROOT

from chupate.envs.core.observation import LAYOUT
from chupate.train import Settings

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
SMALLER = {
    "train": "--steps 3000 --tables 64 --eval-games 10",
    "exploit": "--games 4",
    "rate": "--games 4",
    "eval": "--games 100",
    "compare": "--games 100",
    "dataset": "--games 100",
    "tournament": "--games 20 --workers 1",
}


def blocks(page, kind):
    return re.findall(rf"^```{kind}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    for line in "".join(blocks(page, "sh")).replace("python train/ppo.py", "chupate train").splitlines():
        words = shlex.split(re.sub(r" --(minutes|games|matches|steps) \S+| --web", "", line), comments=True)
        if words[:1] == ["chupate"]:
            smaller = "--matches 8" if "--matches" in line else SMALLER.get(words[1], "")
            if any(word.startswith("search") for word in words):
                smaller = "--games 4"
            if words[1] == "exploit" and "train" in words:
                smaller = "--steps 3000 --games 100"
            if {"--resume", "--config", "--tables"} & set(words):
                smaller = smaller.replace("--tables 64", "")
            if "--name" in words or {"exploit", "--deck"} <= set(words):
                smaller = ""
            yield [*words[1:], *smaller.replace("3000", "9000" if "--resume" in line else "3000").split()]


def shrunk(text):
    """A sweep or some Python, on a small budget."""
    text = re.sub(r"(?m)^(steps|games) = \S+", r"\1 = 100", text).replace("seeds = [1, 2, 3]", "seeds = [1]")
    return re.sub(r"(?<=[( ])steps=\d+_000\b", "steps=6000", text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_work(page, chupate, short_run, monkeypatch):
    shutil.copytree(short_run, "runs/mine")
    for folder in ("examples", "checkpoints"):
        shutil.copytree(ROOT / folder, folder)
    Path("examples/sweep.toml").write_text(shrunk(Path("examples/sweep.toml").read_text()))
    monkeypatch.setattr("sys.stdin", io.StringIO())
    for code in blocks(page, "python"):
        exec(shrunk(code), {"__name__": "example"})
        if saved_as := re.match(r"# (\w+\.py)\n", code):
            Path(saved_as[1]).write_text(code)
    for sweep in blocks(page, "toml"):
        Path("own.toml").write_text(shrunk(sweep))
        assert chupate("sweep", "own.toml").status == 0
    for words in commands(page):
        outcome = chupate(*words)
        assert outcome.status == 0, (words, outcome.err)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), (file, anchor)


@pytest.mark.parametrize(
    ("name", "printed"), [("aec_loop", "gets +1.0"), ("my_bot", "of 2000 games"), ("own_loop", " de ")]
)
def test_an_example_runs(name, printed, capsys):
    runpy.run_path(ROOT / "examples" / f"{name}.py", run_name="__main__")
    assert printed in capsys.readouterr().out


def test_the_stock_example_beats_random_and_enters_a_tournament(chupate):
    code = (ROOT / "examples" / "stock_maskable_ppo.py").read_text()
    exec(code.replace("250_000", "40_000").replace('"random")', '"random", games=2000)'), made := {})
    assert made["result"].ci95[0] > 0.52
    table = chupate("tournament", "sb3:stock.zip", "random", "--games", 1000).out
    assert "1. sb3:stock.zip" in table


def test_the_observations_table_is_the_layout():
    rows = re.findall(r"^\| (\d+) \| `(\w+)` \|", (ROOT / "docs/environment.md").read_text("utf-8"), re.MULTILINE)
    assert [(name, int(offset)) for offset, name in rows] == [(name, at) for name, (_, at) in LAYOUT.fields.items()]


def test_every_setting_and_metric_is_explained(short_run):
    metrics = (short_run / "metrics.csv").read_text().splitlines()[0].split(",")
    page = (ROOT / "docs/training.md").read_text("utf-8")
    assert [name for name in (*vars(Settings()), *metrics) if f"`{name}`" not in page] == []


def test_the_architecture_names_only_files_that_exist():
    packages = ("support", "envs", "agents", "arena", "train", "play", "cli")
    files = [path.as_posix() for package in packages for path in (ROOT / package).rglob("*.py")]
    named = re.findall(r"`([\w/]+\.py)`", (ROOT / "docs/architecture.md").read_text("utf-8"))
    assert named
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []
