"""The manual's examples run, and its links lead somewhere."""

import inspect
import re
import tomllib
from pathlib import Path

import pytest

import gibbsga
from gibbsga import optimisers
from gibbsga.execution.job_scripts import JobTemplate
from gibbsga.optimisers import kinds
from gibbsga.sweep.reading import read_sweep
from support import ROOT, cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ARCHITECTURE = ROOT / "docs" / "architecture.md"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.slow
@pytest.mark.usefixtures("no_report")
def test_python_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("run", ROOT / "sweeps" / "quick.toml").exit_code == 0
    for page in (page for page in PAGES if page != ARCHITECTURE):
        exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {})


def test_an_optimiser_takes_one_module_and_one_line(tmp_path, monkeypatch):
    (tmp_path / "guessing.py").write_text(blocks(ARCHITECTURE, "python")[0])
    monkeypatch.setattr(optimisers, "__path__", [*optimisers.__path__, str(tmp_path)])
    for table in (kinds.KINDS, kinds._STORED_KINDS):  # the second is made from the first
        monkeypatch.setitem(table, "guessing", "gibbsga.optimisers.guessing:Guessing")
    guessing = {"kind": "guessing", "population": [3, 30]}
    sweep = {"generations": 200, "disorders": 2, "optimisers": {"guess": guessing}}
    runs = gibbsga.run(sweep | {"models": {"c": {"kind": "chain", "n": 8}}}, tmp_path / "out")
    last = runs.isel(generation=-1).sel(population=30)
    assert (last["energy_min_so_far"] == last["ground_energy"]).all()
    assert (last["evaluations"] == 30 * 201).all()
    assert "guess" in (tmp_path / "out" / "race.csv").read_text()


@pytest.mark.parametrize("text", [text for page in PAGES for text in blocks(page, "toml")])
def test_toml_examples(tmp_path, text):
    (tmp_path / "graph.txt").write_text("3 2\n1 2 1\n2 3 -1\n")
    (tmp_path / "umda.py").write_text(blocks(ROOT / "docs" / "optimisers.md", "python")[0])
    (tmp_path / "example.toml").write_text(text)
    if "system" in tomllib.loads(text):
        assert "dask_worker" in JobTemplate(tmp_path / "example.toml", tmp_path).script()
    else:
        assert read_sweep(tmp_path / "example.toml").models


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = Path(page.parent, name) if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w-]", "", text.lower().replace(" ", "-")) for text in headings
            ]


def test_a_notebook_can_show_the_signature_of_each_public_function():
    public = (getattr(gibbsga, name) for name in gibbsga.__all__)
    assert all(inspect.signature(each).parameters for each in public if inspect.isfunction(each))
