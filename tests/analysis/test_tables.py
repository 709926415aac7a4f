"""Tables and sentences for several optimisers at once."""

import io

import numpy as np
import pandas as pd
import xarray as xr

import gibbsga
from gibbsga.analysis import findings, tables
from gibbsga.cli.summary import show_summary
from gibbsga.generations import recorded_generations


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
            "model,sigma,xi_setting,resample,population,'=rule,optimiser,n",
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
    assert all(f"=glass, {name}\n" in shown for name in ("ga", "sa", "@mine", "plain"))
    assert max(map(len, shown.splitlines())) <= 80
