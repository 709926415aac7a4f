"""Exponents, intervals and verdicts, on ensembles whose truth is known."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import gibbsga
from gibbsga.analysis import findings
from gibbsga.generations import recorded_generations

T = recorded_generations(100_000)[1:].astype(float)
POWER, SATURATING = 0.01 * T**0.6, np.tanh((T / 1000) ** 0.6)


def with_slopes(*pieces):
    """A curve from pairs of a generation and the slope from there on."""
    starts, slopes = zip(*pieces, strict=True)
    local = np.take(slopes, np.searchsorted(starts, T[:-1], "right") - 1)
    return 0.01 * np.exp(np.append(0, np.cumsum(local * np.diff(np.log(T)))))


BENT = with_slopes((1, 0.4), (1000, 0.7))
S_SHAPED = with_slopes((1, 0.65), (100, 0.4), (10_000, 0.65))  # its halves have the same slope
SHOULDER = with_slopes((1, 0.9), (20, 0.1), (100, 0.3), (3000, 0))


def ensemble(beta, matched=None, residual=T**-0.5, noise=0.05, trials=1, disorders=16, seeds=2):
    """Noise that wanders slowly along each curve, most of it shared by an instance's seeds."""
    rng = np.random.default_rng(0)
    kernel = np.linalg.cholesky(np.exp(-np.abs(np.log(T[:, None] / T)) / 2))
    shared, own = (
        rng.normal(size=(trials, disorders, count, len(T))) @ kernel.T for count in (1, seeds)
    )
    factor = np.exp(noise * (shared + 0.3 * own))
    curves = {
        "beta": beta * factor,
        "beta_matched": (beta if matched is None else matched) * factor,
        "energy_mean": residual / factor,
    }
    variables = {
        name: (("trial", "disorder", "seed", "generation"), curve) for name, curve in curves.items()
    }
    return xr.Dataset(variables | {"ground_energy": 0.0}, {"generation": T.astype(int)})


def row_of(*arguments, **options):
    return gibbsga.reduce(ensemble(*arguments, **options)).squeeze()


def share(runs, verdict):
    return (gibbsga.reduce(runs)["verdict"] == verdict).mean().item()


@pytest.mark.parametrize(("beta", "plateau"), [(POWER, False), (SATURATING, True)])
def test_xi_is_recovered_and_its_interval_covers(beta, plateau):
    truth = row_of(beta, noise=0)["xi"]
    summary = gibbsga.reduce(ensemble(beta, trials=400))
    assert (abs(summary["xi"] - 0.6) < 0.05).all()
    assert (summary["plateau"] == plateau).all()
    assert (summary["still_cooling"] != plateau).all()
    assert ((summary["xi_low"] <= truth) & (truth <= summary["xi_high"])).mean() >= 0.92
    assert (summary["xi_high"] - summary["xi_low"]).mean() < 1.5 * 2 * 1.96 * summary["xi"].std()


@pytest.mark.parametrize("beta", [POWER, 0.1 * T**0.2, SATURATING])
def test_a_true_power_law_is_recognised(beta):
    assert share(ensemble(beta, trials=100), "power-law") >= 0.9


@pytest.mark.parametrize("disorders", [2, 3, 5, 16])
def test_shapes_are_not_misjudged_for_want_of_samples(disorders):
    noise = xr.DataArray([0.02, 0.1, 0.3], dims="noise")
    for beta, wrong in ((BENT, "power-law"), (S_SHAPED, "power-law"), (POWER, "curved")):
        runs = [ensemble(beta, noise=size, trials=40, disorders=disorders) for size in noise.values]
        verdicts = gibbsga.reduce(xr.concat(runs, noise, data_vars="all"))["verdict"]
        assert ((verdicts == wrong).mean("trial") <= 0.05).all()


@pytest.mark.parametrize("disorders", [1, 2, 16])
def test_growth_is_never_no_growth(disorders):
    fivefold, late = 5 ** (np.log(T) / np.log(T[-1])), np.maximum(T / 20_000, 1)
    for beta in (0.001 * fivefold, fivefold, 0.05 * late, np.minimum(T, 5) / 20):
        assert share(ensemble(beta, noise=0.3, trials=50, disorders=disorders), "no-growth") == 0


@pytest.mark.parametrize("level", [1.0, 0.0])
def test_flat_noise_is_no_growth(level):
    runs = ensemble(np.ones_like(T), trials=200)
    beta = runs["beta"] - 1 + level
    summary = gibbsga.reduce(runs.assign(beta=beta, beta_matched=beta))
    flat = summary["verdict"] == "no-growth"
    assert flat.mean() >= 0.95
    assert summary["xi"].where(flat).isnull().all()
    assert not ((summary["still_cooling"] | summary["plateau"]) & flat).any()
    assert not (summary["verdict"] == "power-law").any()


@pytest.mark.parametrize(
    ("verdict", "beta", "matched"),
    [
        ("no-growth", T**-0.2, None),
        ("short", np.tanh((T / 150) ** 0.6), None),
        ("curved", BENT, None),
        ("curved", S_SHAPED, None),
        ("curved", 0.3 * np.log(1 + T), None),
        ("learner-limited", T ** (1 / 3), T**0.6),
        ("learner-limited", T ** (1 / 3), np.full_like(T, np.inf)),
        ("learner-limited", BENT, 0.01 * T**0.8),
        ("power-law", POWER * T**0.06, POWER),  # a lag that moves ξ by a tenth
        ("curved", BENT, BENT * T**0.2),  # a lag does not hide the optimiser's own bend
    ],
)
def test_each_verdict_is_reached(verdict, beta, matched):
    assert row_of(beta, matched)["verdict"] == verdict


def test_the_window_rule_step_by_step():
    beta = 0.01 * np.minimum(T, 1000) ** 0.5
    row = row_of(np.where(T < 30, beta / 2, beta), beta, residual=1 - beta, noise=0)
    # Ahead of 631 the slope is 0.21, ahead of 708 it is 0.14, and the limit is 0.5 / 4.
    expected = {
        "t_min": 32,
        "t_max": 251,
        "t_plateau": 794,
        **dict.fromkeys(["xi", "xi_min", "xi_max", "xi_matched", "xi_first_half"], 0.5),
        "temperature_window_end": 100 / 251**0.5,
        **dict.fromkeys(["temperature_plateau", "temperature_final"], 100 / 1000**0.5),
    }
    assert {name: row[name].item() for name in expected} == pytest.approx(expected, abs=1e-9)
    np.testing.assert_allclose(
        row["local_exponent"].sel(generation=[1, 100, 10_000]), [0.5, 0.5, 0], atol=1e-9
    )


def test_the_slope_range_is_that_of_the_windows_quarters():
    row = row_of(S_SHAPED, noise=0)
    assert (row["xi_min"].item(), row["xi_max"].item()) == pytest.approx((0.4, 0.65))
    assert row["xi_first_half"].item() == pytest.approx(row["xi_second_half"].item(), abs=0.01)


@pytest.mark.parametrize("disorders", [1, 3, 16])
def test_nothing_after_the_plateau_moves_a_fit(disorders):
    beta = with_slopes((1, 0.6), (200, 0.02), (10_000, 0.5))
    runs = ensemble(beta, residual=1 / (1 + 30 * beta), trials=10, disorders=disorders, noise=0.03)
    whole = gibbsga.reduce(runs)
    assert "β cools on after a plateau in 10." in findings.cooling(whole)
    np.testing.assert_allclose(whole["temperature_plateau"], 1 / beta[T == 3162].item(), rtol=0.1)
    fits = [
        "xi",
        "xi_low",
        "xi_high",
        "t_min",
        "t_max",
        "verdict",
        "t_plateau",
        "residual_exponent",
    ]
    for last in (5000, 30_000):
        cut = gibbsga.reduce(runs.sel(generation=slice(last)))
        xr.testing.assert_equal(cut[fits], whole[fits])
    early = gibbsga.reduce(runs.sel(generation=slice(300)))
    assert early["still_cooling"].all()
    assert early["temperature_plateau"].isnull().all()
    assert all("raise generations" in note for note in early["xi_note"].values)
    assert "β shows no plateau yet in 10." in findings.cooling(early)


def test_a_shoulder_that_may_be_the_plateau_widens_the_interval():
    """Its slope is on the very threshold, so either window is right."""
    summary = gibbsga.reduce(ensemble(SHOULDER * np.maximum(T, 100) ** 0.2, trials=50))
    plain = gibbsga.reduce(ensemble(with_slopes((1, 0.9), (20, 0.3), (3000, 0)), trials=50))
    assert (summary["xi_high"] - summary["xi"]).median() > 0.3
    assert (plain["xi_high"] - plain["xi"]).median() < 0.1


def test_a_noisy_plateau_is_found_and_noise_makes_none():
    rough = np.random.default_rng(1).lognormal(0, 0.4, (100, 8, 1, len(T)))
    for beta, expected in ((np.tanh((T / 100) ** 0.6), 1), (0.01 * T**0.4, 0)):
        runs = ensemble(beta, trials=100, disorders=8, seeds=1)
        summary = gibbsga.reduce(runs.assign(beta_matched=runs["beta"] * rough))
        assert summary["plateau"].mean().item() == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(
    ("coordinates", "advice"),
    [({"kind": "sk"}, "add disorders"), ({"kind": "file"}, "add seeds, or more instances")],
)
def test_too_few_samples_are_undecided_with_advice_that_suits_the_model(coordinates, advice):
    for seeds in (1, 2):
        runs = ensemble(POWER, noise=0.1, disorders=1, seeds=seeds).assign_coords(coordinates)
        summary = gibbsga.reduce(runs)
        assert summary["verdict"].item() == "undecided"
        assert advice in summary["xi_note"].item()
        assert any(advice in warning for warning in findings.warnings(summary))


def test_a_rise_too_brief_to_fit_is_short_and_has_no_xi():
    row = row_of(np.tanh((T / 15) ** 0.6))
    assert (row["verdict"], np.isnan(row["xi"]), row["plateau"]) == ("short", True, True)
    assert "under 5 points" in row["xi_note"].item()


def test_a_schedule_that_starts_slowly_has_no_plateau_at_its_start():
    geometric = 0.3 * 10 ** (T / T[-1]) * (1 - 0.3 / T**2)
    row = row_of(geometric)
    assert (row["verdict"], row["plateau"], row["t_max"]) == ("curved", False, T[-1])


def test_temperatures_that_the_curve_cannot_support_enter_no_fit_and_no_cell():
    runs = ensemble(POWER, residual=1 / POWER, noise=0).assign(curve_beta_max=1.0)
    # Beyond the limit the readings are far too cold.
    wrong = runs["beta"].where(runs["beta"] <= 1, runs["beta"] ** 2)
    row = gibbsga.reduce(runs.assign(beta=wrong, beta_matched=wrong)).squeeze()
    assert (row["t_max"], row["xi"].item()) == (1995, pytest.approx(0.6))
    for name in ("temperature_final", "xi_tail"):
        assert row[name].isnull()
    for name in ("beta", "beta_matched", "temperature"):
        np.testing.assert_array_equal(row[name].isnull(), T > 1995)
    assert "from generation 2239 a run is colder than its Gibbs curve" in row["xi_note"].item()
    chosen = gibbsga.reduce(runs.assign(beta=wrong, beta_matched=wrong), window=(10, 1e5))
    assert chosen["xi"].item() == pytest.approx(0.6)


def test_the_residual_exponent_leaves_out_the_flat_start_and_the_floor():
    residual = np.clip(T, 20, 20_000) ** -0.4
    row = row_of(POWER, residual=residual)
    assert row["residual_exponent"].item() == pytest.approx(0.4, abs=0.02)
    assert 20 < row["residual_t_min"] < row["residual_t_max"] < 20_000
    assert "not levelled off" not in row["residual_note"].item()
    assert "not levelled off" in row_of(POWER)["residual_note"].item()
    zero = row_of(POWER, residual=np.where(T < 5000, residual, 0))
    assert (zero["residual"], zero["residual_exponent"].item()) == (0, pytest.approx(0.4, abs=0.03))
    assert "zero at generation 5012" in zero["residual_note"].item()


def test_fits_keep_to_the_generations_that_were_logged():
    runs = ensemble(POWER, noise=0)

    def logged_every(step):
        return gibbsga.reduce(runs.assign(logged=runs["generation"] // step)).squeeze()

    assert [logged_every(step)["t_min"] for step in (1, 5, 100)] == [10, 10, 1000]
    sparse = gibbsga.reduce(runs.assign(logged=runs["generation"] // 100), window=(1, 450))
    assert (sparse["t_min"], sparse["verdict"], sparse["xi"].isnull()) == (100, "short", True)
    assert "under 5 generations are logged" in sparse["xi_note"].item()
    assert logged_every(30_000)["residual_exponent"].isnull()


@pytest.mark.parametrize(("disorders", "seeds"), [(5, 30), (1, 12), (1000, 1), (1, 10_000)])
def test_bands_are_students_intervals_over_whole_samples(disorders, seeds):
    runs = ensemble(POWER, disorders=disorders, seeds=seeds).squeeze("trial")
    samples = (
        runs["beta"].isel(generation=-1).mean("seed" if disorders > 1 else "disorder").to_numpy()
    )
    summary = gibbsga.reduce(runs).isel(generation=-1)
    assert summary["beta"].item() == pytest.approx(samples.mean(), rel=1e-12)
    margin = stats.t.ppf(0.975, len(samples) - 1) * stats.sem(samples)
    # Pooling into 256 samples leaves a scatter of 5%.
    scatter = 0.15 if len(samples) > 256 else 1e-9
    assert (summary["beta_high"] - summary["beta"]).item() == pytest.approx(margin, rel=scatter)


def test_the_interval_of_xi_is_the_jackknifes():
    runs = ensemble(POWER).squeeze("trial")
    beta = runs["beta"].mean("seed").sel(generation=slice(10, 1000))
    left_out = (beta.sum("disorder") - beta).transpose("generation", ...)
    slopes = np.polyfit(np.log(beta["generation"]), np.log(left_out), 1)[0]
    row = gibbsga.reduce(runs, window=(10, 1000))
    margin = stats.t.ppf(0.975, 15) * np.sqrt(15) * slopes.std()
    assert (row["xi_high"] - row["xi"]).item() == pytest.approx(margin, rel=0.01)
