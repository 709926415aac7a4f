"""The race, on made-up runs whose truth is known."""

import numpy as np
import xarray as xr

import gibbsga
from gibbsga.analysis.race import COLUMNS, race_table
from gibbsga.cli.race import show_race
from gibbsga.store.building import write_summary

GROUND = -0.7


def made_up(residual, work, **axes):
    """Runs on one model, from the best-so-far residual as (*axes, disorder, seed, generation)."""
    residual = np.array(residual, float)[None]
    dims = ("model", *axes, "disorder", "seed", "generation")
    sizes = dict(zip(dims, residual.shape, strict=True))
    return xr.Dataset(
        {
            "energy_min_so_far": (dims, GROUND + residual),
            "evaluations": (dims, np.broadcast_to(work, residual.shape).astype(float)),
            "done": (dims[:-1], np.ones(residual.shape[:-1], bool)),
            "ground_energy": (("model", "disorder"), np.full((1, sizes["disorder"]), GROUND)),
        },
        {name: np.arange(size) for name, size in sizes.items()}
        | {"model": ["glass"], "n": ("model", [50]), **axes},
    )


def solved_at(hits, records):
    """Residuals that fall from 1 to 0 at the given record."""
    return 1.0 * (np.arange(records) < np.array(hits)[..., None])


def raced(runs, **choices):
    """The table, which must explain every empty cell."""
    table = race_table(gibbsga.race(runs, **choices))
    assert (table["note"][table[list(COLUMNS)].isna().any(axis=1)] != "").all()
    return table


def test_a_race_of_optimisers_with_different_axes_survives_zarr(tmp_path, capsys):
    rng = np.random.default_rng(0)
    falling = np.sort(rng.random((2, 2, 8, 3, 4)))[..., ::-1]
    runs = {
        "ga": made_up(falling + 1, [10, 20, 30, 40], sigma=[2, 3], p_m=[0.1, 0.2]),
        "[sa]": made_up(falling[..., :3], [5, 25, 50], resample=[False, True], budget=["a", "b"]),
        "plain": made_up(falling[0, 0] + 2, [10, 20, 30, 40]),
    }
    race = gibbsga.race(runs)
    table = race_table(race)
    keys = ["sigma", "p_m", "resample", "budget_setting"]
    assert list(table)[:8] == ["model", *keys, "optimiser", "n", "budget"]
    assert table["optimiser"].tolist() == ["ga"] * 4 + ["[sa]"] * 4 + ["plain"]
    assert table["sigma"].tolist()[:4] == [2, 2, 3, 3]
    assert table["resample"].tolist()[3:7] == ["", "false", "false", "true"]
    np.testing.assert_allclose(
        table["residual_at_budget"][:8],
        np.ravel([(falling[..., 3] + 1).mean((2, 3)), falling[..., 1].mean((2, 3))]),
    )
    write_summary(tmp_path / "race.zarr", race)
    assert race_table(xr.open_zarr(tmp_path / "race.zarr")).to_csv() == table.to_csv()
    assert race_table(race.sel(model="glass")).to_csv() == table.to_csv()
    show_race(race)
    shown = capsys.readouterr().out
    assert max(map(len, shown.splitlines())) <= 80
    assert all(name in shown for name in runs)
