"""The fits on real runs: how often intervals cover, what cuts change, and what reducing costs."""

import time

import numpy as np
import xarray as xr

import gibbsga
from gibbsga.generations import recorded_generations

ESTIMATES = (
    "xi",
    "residual_exponent",
    "t_plateau",
    "temperature_plateau",
    "temperature_final",
    "temperature_window_end",
    "t_gibbs",
)
FITS = ["xi", "xi_low", "xi_high", "t_min", "t_max", "verdict", "residual_exponent"]


def coverage(pool=128, trials=100):
    """How often the intervals of 16 and 4 instances hold the value of a large pool.

    SK at n = 64 has a shoulder at p_c = 1 and p_m = 0.0001.
    """
    sweep = {
        "generations": 10_000,
        "disorders": pool,
        "seeds": 1,
        "ga": {"sigma": [2, 4], "p_c": [0.1, 1.0], "p_m": [0.0001, 0.002]},
        "models": {"sk": {"kind": "sk", "n": 64}, "chain": {"kind": "chain", "n": 200}},
    }
    print_coverage(gibbsga.run(sweep), trials)


def print_coverage(runs, trials):
    truth, rng = gibbsga.reduce(runs), np.random.default_rng(1)
    print("| samples | estimate | all settings | worst setting | given in |\n" + "|---" * 5 + "|")
    for samples in (16, 4):
        drawn = rng.integers(runs.sizes["disorder"], size=(trials, samples))
        chosen = xr.DataArray(drawn, dims=("trial", "disorder"))
        summary = gibbsga.reduce(runs.drop_vars("disorder").isel(disorder=chosen))
        for name in ESTIMATES:
            held = (summary[f"{name}_low"] <= truth[name]) & (
                truth[name] <= summary[f"{name}_high"]
            )
            given = summary[name].notnull()
            held = held.where(given & truth[name].notnull())
            print(
                f"| {samples} | {name} | {held.mean():.0%} | {held.mean('trial').min():.0%} "
                f"| {given.mean():.0%} |"
            )


def cuts(runs=None):
    """Rows of the paper's sweep that change when it is cut after they have levelled off."""
    runs = gibbsga.run("sweeps/paper.toml") if runs is None else runs
    whole, levelled, changed = gibbsga.reduce(runs)[FITS], 0, 0
    lasts = [last for last in runs["generation"].values if last >= 100]
    for last in lasts:
        cut = gibbsga.reduce(runs.sel(generation=slice(last)))
        differs = ((cut[FITS] != whole) & (cut[FITS].notnull() | whole.notnull())).to_dataarray()
        levelled += cut["plateau"].sum().item()
        changed += (differs.any("variable") & cut["plateau"]).sum().item()
    print(f"{len(lasts)} cuts, {levelled} rows that had levelled off, {changed} changed")


def long_and_short(longest=2_000_000):
    """A GA with rare mutation cools again long after its plateau, which must not move ξ."""
    ga, chain = {"sigma": 4, "p_c": 0.1, "p_m": 0.0001}, {"kind": "chain", "n": 500}
    sweep = {
        "generations": longest,
        "disorders": 4,
        "seeds": 1,
        "ga": ga,
        "models": {"chain": chain},
    }
    runs = gibbsga.run(sweep)
    for last in (longest // 200, longest // 20, longest):
        row = gibbsga.reduce(runs.sel(generation=slice(last))).squeeze()
        names = (
            "xi",
            "t_max",
            "residual_exponent",
            "temperature_plateau",
            "temperature_final",
            "cools_on",
        )
        print(f"{last:,}:", ", ".join(f"{name} {row[name].item():.4g}" for name in names))


def many_settings(settings=2000):
    """Reducing 2,000 settings of 16 instances and 2 seeds, held in memory."""
    t, rng = recorded_generations(10_000), np.random.default_rng(0)
    beta = np.tanh((t / 500) ** 0.6) * rng.lognormal(0, 0.05, (settings, 16, 2, len(t)))
    curves = dict.fromkeys(("beta", "beta_matched", "beta_local"), beta)
    curves |= dict.fromkeys(("energy_mean", "energy_min"), -np.tanh(beta))
    curves |= dict.fromkeys(("energy_variance", "variance_ratio", "diversity"), beta / 10)
    dimensions = ("p_m", "disorder", "seed", "generation")
    variables = {name: (dimensions, values) for name, values in curves.items()}
    runs = xr.Dataset(variables | {"ground_energy": -1.0}, {"generation": t, "n": 500})
    start = time.process_time()
    gibbsga.reduce(runs)
    print(f"{settings:,} settings: {time.process_time() - start:.1f} CPU seconds")
