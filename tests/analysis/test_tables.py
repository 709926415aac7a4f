"""Tables and sentences for several optimisers at once."""

import csv
import io
import itertools
import json
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gibbsga
from gibbsga.analysis import findings, tables
from gibbsga.analysis.race import race, race_table
from gibbsga.analysis.summary import CURVES, RESIDUAL_COLUMNS, XI_COLUMNS
from gibbsga.cli.summary import show_summary
from gibbsga.generations import recorded_generations
from gibbsga.schema import TAKEN_NAMES
from support import ROOT


def optimiser(name, last, axes, **scalars):
    t = xr.DataArray(recorded_generations(last), dims="generation")
    beta = (0.01 * t**0.5).expand_dims(model=["=glass"], **axes, disorder=[0, 1], seed=[0])
    variables = {"beta": beta, "beta_matched": beta, "energy_mean": -np.tanh(beta)}
    coordinates = {"generation": t, "n": ("model", [64]), "optimiser": name} | scalars
    return gibbsga.reduce(xr.Dataset(variables | {"ground_energy": -1.0}, coordinates))


def test_optimisers_with_different_axes_share_one_table(capsys):
    summaries = [
        optimiser("ga", 1000, {"sigma": [2, 3]}, population=100),
        optimiser("sa", 200, {"xi": [0.5], "resample": [False, True]}),
        optimiser("@mine", 50, {"population": [10], "=rule": ["+x"]}),
        optimiser("plain", 50, {}, xi=0.25),
    ]
    for make in (tables.xi_table, tables.residual_table):
        text = tables.as_csv(make(*summaries))
        labels = pd.read_csv(io.StringIO(text), dtype=str).iloc[:, :8].to_csv(index=False)
        assert labels.splitlines() == [
            "model,sigma,set_xi,resample,population,'=rule,optimiser,n",
            "'=glass,2,,,100,,ga,64",
            "'=glass,3,,,100,,ga,64",
            "'=glass,,0.5,false,,,sa,64",
            "'=glass,,0.5,true,,,sa,64",
            "'=glass,,,,10,'+x,'@mine,64",
            "'=glass,,0.25,,,,plain,64",
        ]
    assert "of 6 settings" in findings.cooling(*summaries)
    assert not any("unfinished" in warning for warning in findings.warnings(*summaries))
    show_summary(*summaries)
    shown = capsys.readouterr().out
    assert all(
        f"\n{name} " in shown for name in ("ga (σ = 3)", "sa (resample = true)", "@mine", "plain")
    )
    assert max(map(len, shown.splitlines())) <= 80


def test_many_settings_get_a_line_for_each_model(capsys):
    summary = optimiser("ga", 1000, {"sigma": [2, 3]}).squeeze("model", drop=True)
    show_summary(summary.expand_dims(model=[f"glass-{number}" for number in range(1000)]))
    lines = capsys.readouterr().out.splitlines()
    assert lines[3].split()[:5] == ["glass-0", "ga", "2", "2", "0.50–0.50"]
    assert "and 970 more" in lines
    assert len(lines) < 45


def test_no_text_begins_a_formula_however_a_spreadsheet_splits_it():
    texts = ["=1", " +1", "\t-1", "\r@x", "a;=1", 'a;"=1"', "a\r=1", "a\t=1", "a\n=1"]
    frame = pd.DataFrame({"text": texts, "mixed": [-1.5, *texts[1:]], "=number": -2.0})
    text = tables.as_csv(frame)
    for delimiter in ",;\t":
        rows = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter)
        risky = {cell for row in rows for cell in row if cell.strip().startswith(tuple("=+-@"))}
        assert risky <= {"-1.5", "-2.0"}
    assert text.splitlines()[1] == "'=1,-1.5,-2.0"


def test_no_optimisers_key_can_shadow_a_result(finished):
    runs = gibbsga.open(finished)
    summary, raced = gibbsga.reduce(runs), race({"ga": runs})
    frames = tables.xi_table(summary), tables.residual_table(summary), race_table(raced)
    names = {*summary.variables, *raced.variables, *raced.dims, *itertools.chain(*frames)}
    keys = json.loads(runs.attrs["sweep"])["ga"].keys()
    assert not {name for name in names - keys if not TAKEN_NAMES.fullmatch(name)}


def test_a_summary_carries_nothing_of_the_stores_own(finished):
    own = {"best_spins", "instance_files", "gibbsga_layout", "gibbsga_digest"}
    summary = gibbsga.reduce(gibbsga.open(finished).assign_attrs(dict.fromkeys(own, "{}")))
    assert summary.attrs.keys() & (own | {"sweep"}) == {"sweep"}


def test_the_quench_is_measured_from_each_instances_ground_state(finished):
    runs = gibbsga.open(finished)
    expected = (runs["quench_energy"] - runs["ground_energy"]).mean("disorder")
    assert (expected > 0).all()
    assert abs(gibbsga.reduce(runs)["residual_quench"] - expected).max() < 1e-12


def test_runs_that_cannot_be_read_name_both_causes(finished):
    runs = gibbsga.open(finished)
    runs["beta"] = runs["beta"].where(runs["generation"] != 10)
    with pytest.raises(gibbsga.WorkError, match=r"extended .* reopen it.*gibbsga verify"):
        gibbsga.reduce(runs)


def test_the_manual_explains_every_column():
    page = (ROOT / "docs" / "tables.md").read_text()
    columns = {
        re.sub(r"_(low|high)$|.*_(?=note)", "", name)
        for name in XI_COLUMNS + RESIDUAL_COLUMNS + CURVES
    }
    assert not {name for name in columns if f"`{name}`" not in page}
