"""Exponents, intervals and verdicts, on ensembles whose truth is known."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import gibbsga
from gibbsga.generations import recorded_generations

T = recorded_generations(100_000)[1:].astype(float)
POWER, SATURATING = T**0.6, np.tanh((T / 1000) ** 0.6)


def ensemble(beta, matched=None, residual=T**-0.5, noise=0.05, trials=1, disorders=16, seeds=2):
    """Noise that wanders slowly along each curve, most of it shared by an instance's seeds."""
    rng = np.random.default_rng(0)
    kernel = np.linalg.cholesky(np.exp(-np.abs(np.log(T[:, None] / T)) / 2))
    shared, own = (
        rng.normal(size=(trials, disorders, count, len(T))) @ kernel.T for count in (1, seeds)
    )
    factor = 1 + noise * (shared + 0.3 * own)
    curves = {
        "beta": beta,
        "beta_matched": beta if matched is None else matched,
        "energy_mean": residual,
    }
    variables = {
        name: (("trial", "disorder", "seed", "generation"), curve * factor)
        for name, curve in curves.items()
    }
    return xr.Dataset(variables | {"ground_energy": 0.0}, {"generation": T.astype(int)})


@pytest.mark.parametrize(
    ("beta", "tolerance", "plateau"), [(POWER, 0.02, False), (SATURATING, 0.05, True)]
)
def test_xi_is_recovered_and_its_interval_covers(beta, tolerance, plateau):
    truth = gibbsga.reduce(ensemble(beta, noise=0))["xi"].item()
    summary = gibbsga.reduce(ensemble(beta, trials=600))
    assert abs(summary["xi"].mean() - 0.6) < tolerance
    assert (abs(summary["xi"] - 0.6) < tolerance).mean() > 0.99
    assert (summary["plateau"] == plateau).all()
    assert 0.92 <= ((summary["xi_low"] <= truth) & (truth <= summary["xi_high"])).mean() <= 0.98


@pytest.mark.parametrize("level", [1.0, 0.0])
def test_flat_noise_is_no_growth(level):
    runs = ensemble(np.ones_like(T), trials=200)
    summary = gibbsga.reduce(runs.assign(beta=runs["beta"] - 1 + level))
    flat = summary["verdict"] == "no-growth"
    assert flat.mean() >= 0.975  # a 95% interval lies above the truth once in forty
    assert summary["xi"].where(flat).isnull().all()


@pytest.mark.parametrize(
    ("verdict", "beta", "matched"),
    [
        ("power-law", POWER, None),
        ("no-growth", T**-0.2, None),
        ("short", np.tanh((T / 150) ** 0.6), None),
        ("learner-limited", T ** (1 / 3), T**0.6),
        ("learner-limited", T ** (1 / 3), np.full_like(T, np.inf)),
        ("curved", np.where(T < 1000, T**0.3, 1000**0.3 * (T / 1000) ** 0.7), None),
    ],
)
def test_each_verdict_is_reached(verdict, beta, matched):
    assert gibbsga.reduce(ensemble(beta, matched))["verdict"].item() == verdict


def test_the_window_rule_step_by_step():
    beta = np.minimum(T, 1000) ** 0.5
    matched = np.where(T < 30, 2 * beta, np.where(T < 150, 1.2 * beta, np.inf))
    row = gibbsga.reduce(ensemble(beta, matched, noise=0)).squeeze()
    assert (row["t_min"], row["t_max"], row["plateau"]) == (32, 251, True)
    expected = {
        "xi": 0.5,
        "xi_matched": 0.5,
        "xi_first_half": 0.5,
        "xi_tail": 0,
        "temperature_final": 1000**-0.5,
    }
    assert {name: row[name].item() for name in expected} == pytest.approx(expected, abs=1e-9)
    assert "infinite at generation 158" in row["xi_note"].item()
    np.testing.assert_allclose(
        row["local_exponent"].sel(generation=[1, 100, 10_000]), [0.5, 0.5, 0], atol=1e-9
    )


def test_an_uncertain_plateau_widens_one_side_and_hides_no_curvature():
    beta = np.where(T < 50, T**0.3, 50**0.3 * (np.minimum(T, 2000) / 50) ** 0.8)
    runs = ensemble(beta, noise=0.01, disorders=8)
    # Two samples rise again at the end, so resamples that favour them find no plateau.
    late = xr.DataArray(np.maximum(T / 30_000, 1) ** 0.25, dims="generation")
    rising = runs["beta"] * late.where(runs["disorder"] < 2, 1)
    row = gibbsga.reduce(runs.assign(beta=rising, beta_matched=rising)).squeeze()
    assert (row["verdict"], row["plateau"]) == ("curved", True)
    assert row["xi"] - row["xi_low"] > 3 * (row["xi_high"] - row["xi"])


def test_a_rise_that_two_samples_cannot_confirm_says_so():
    runs = ensemble(POWER, noise=0, disorders=2)
    unequal = runs["beta"] ** xr.DataArray([0.5, 1.0], dims="disorder")
    row = gibbsga.reduce(runs.assign(beta=unequal), window=(1, 10)).squeeze()
    assert row["verdict"] == "no-growth"
    assert "too few to be sure" in row["xi_note"].item()


def test_a_rise_too_brief_to_fit_is_short_and_has_no_xi():
    row = gibbsga.reduce(ensemble(np.tanh((T / 15) ** 0.6))).squeeze()
    assert (row["verdict"], np.isnan(row["xi"])) == ("short", True)
    assert "under 5 points" in row["xi_note"].item()


def test_the_residual_exponent_leaves_out_the_flat_start_and_the_floor():
    residual = np.clip(T, 20, 20_000) ** -0.4
    row = gibbsga.reduce(ensemble(POWER, residual=residual)).squeeze()
    assert row["residual_exponent"].item() == pytest.approx(0.4, abs=0.02)
    assert 20 < row["residual_t_min"] < row["residual_t_max"] < 20_000
    zero = gibbsga.reduce(ensemble(POWER, residual=np.where(T < 5000, residual, 0))).squeeze()
    assert (zero["residual"], zero["residual_exponent"].item()) == (0, pytest.approx(0.4, abs=0.03))
    assert "zero at generation 5012" in zero["residual_note"].item()


@pytest.mark.parametrize(("disorders", "seeds"), [(5, 30), (1, 12), (1000, 1), (1, 20_000)])
def test_bands_are_students_intervals_over_whole_samples(disorders, seeds):
    runs = ensemble(POWER, disorders=disorders, seeds=seeds).squeeze("trial")
    samples = (
        runs["beta"].isel(generation=-1).mean("seed" if disorders > 1 else "disorder").to_numpy()
    )
    summary = gibbsga.reduce(runs).isel(generation=-1)
    assert summary["beta"].item() == pytest.approx(samples.mean(), rel=1e-12)
    margin = stats.t.ppf(0.975, len(samples) - 1) * stats.sem(samples)
    # Pooling into 256 samples, and 1000 resamples, leave a scatter of 5%.
    assert (summary["beta_high"] - summary["beta"]).item() == pytest.approx(margin, rel=0.15)
