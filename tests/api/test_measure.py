"""The temperature of samples, on samples that are drawn exactly from a Gibbs distribution."""

import dimod
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import gibbsga
from gibbsga.api import measuring
from support import every_configuration, gibbs_weights

STATES = every_configuration(12).astype(np.float64)


class Glass:
    """Twelve spins, as a matrix in the format "ising", with the fields on its diagonal."""

    def __init__(self, bimodal=False):
        rng = np.random.default_rng(0)
        values = rng.normal(size=(12, 12))
        self.matrix = np.triu(np.sign(values) * (rng.random((12, 12)) < 0.4) if bimodal else values)
        self.fields, upper = np.diag(self.matrix), np.triu(self.matrix, 1)
        self.couplings = upper + upper.T
        self.energies = self.energy(STATES)

    def energy(self, spins):
        return -(spins * (spins @ self.couplings / 2 + self.fields)).sum(axis=1)

    def draw(self, beta, size, rng):
        return STATES[rng.choice(len(STATES), size, p=gibbs_weights(self.energies, beta))]

    def measure(self, spins):
        return gibbsga.measure(spins, self.matrix, format="ising")

    def model(self):
        return dimod.BinaryQuadraticModel(-self.fields, -np.triu(self.couplings), 0, "SPIN")


def chain_samples(bonds, beta, size, rng):
    aligned = rng.random((size, len(bonds))) < 1 / (1 + np.exp(-2 * beta * bonds))
    return np.cumprod(np.c_[rng.choice([-1, 1], size), np.where(aligned, 1, -1)], axis=1)


def covers(found, name, truth):
    return bool(found[f"{name}_low"] <= truth <= found[f"{name}_high"])


@pytest.mark.parametrize("beta", [0.4, -0.2])
def test_the_readings_solve_their_equations(beta):
    glass = Glass()
    spins = glass.draw(beta, 300, np.random.default_rng(1))
    found, energies = glass.measure(spins), glass.energy(spins)
    matched = optimize.brentq(
        lambda beta: gibbs_weights(glass.energies, beta) @ glass.energies - energies.mean(), -5, 5
    )
    x = (spins * (spins @ glass.couplings + glass.fields)).ravel()
    variance = gibbs_weights(glass.energies, matched) @ (glass.energies - energies.mean()) ** 2
    expected = {
        "temperature_matched": 1 / matched,
        "beta_local": optimize.brentq(lambda beta: x @ (1 - np.tanh(beta * x)), -5, 5),
        "variance_ratio": energies.var(ddof=1) / variance,
        "energy_mean": energies.mean() / 12,
        "energy_min": energies.min() / 12,
        "ground_energy": glass.energies.min() / 12,
    }
    assert {name: found[name].item() for name in expected} == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("bimodal", "beta", "size"), [(False, 0.05, 30), (False, 0.3, 100), (True, 0.8, 10)]
)
def test_intervals_cover_the_truth_and_are_no_wider_than_the_scatter(bimodal, beta, size):
    glass, rng, trials = Glass(bimodal), np.random.default_rng(2), 150
    every = [glass.measure(glass.draw(beta, size, rng)) for _ in range(trials)]
    for name, truth in (("beta_matched", beta), ("beta_local", beta), ("variance_ratio", 1)):
        covered = sum(covers(found, name, truth) for found in every)
        assert covered >= stats.binom.ppf(1e-3, trials, 0.95), name
    for name in ("beta_matched", "beta_local"):
        table = np.array([[found[name + end] for end in ("", "_low", "_high")] for found in every])
        scatter = np.ptp(np.quantile(table[:, 0], [0.16, 0.84])) / 2
        assert np.median(table[:, 2] - table[:, 1]) == pytest.approx(3.92 * scatter, rel=0.3)


def test_local_minima_part_the_thermometers():
    glass = Glass()
    minima = STATES[(STATES * (STATES @ glass.couplings + glass.fields) > 0).all(axis=1)]
    found = glass.measure(np.tile(minima, (50, 1)))
    assert (found["beta_local"], found["temperature_local"]) == (np.inf, 0)
    assert 0 < found["beta_matched_high"] < found["beta_local_low"] < np.inf


def test_clones_count_as_one_sample():
    rng = np.random.default_rng(3)
    bonds = rng.normal(size=199)
    one = chain_samples(bonds, 0.7, 1, rng)
    alone, clones = (
        gibbsga.measure(spins, np.diag(bonds, 1), format="ising")
        for spins in (one[0], np.repeat(one, 1000, axis=0))
    )
    assert (clones["samples"], clones["effective_samples"], clones["variance_ratio"]) == (
        1000,
        1,
        0,
    )
    for name in ("beta_matched_low", "beta_matched_high", "beta_local_low", "beta_local_high"):
        assert clones[name].item() == pytest.approx(alone[name].item(), rel=1e-5)


def test_ground_states_give_only_a_bound():
    glass = Glass()
    found = glass.measure(np.repeat(STATES[[glass.energies.argmin()]], 20, axis=0))
    assert (found["beta_matched"], found["beta_matched_high"]) == (np.inf, np.inf)
    chance = gibbs_weights(glass.energies, found["beta_matched_low"].item()).max() ** 20
    assert -2 * np.log(chance) == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-3)


def test_a_temperature_that_the_curve_cannot_support_is_left_out(monkeypatch):
    glass, prepare = Glass(), measuring.prepare_once

    def unresolved(*arguments):
        prepared = prepare(*arguments)
        known = vars(prepared.record) | {"curve_beta_max": 0.2}
        return prepared._replace(record=type(prepared.record)(**known))

    monkeypatch.setattr(measuring, "prepare_once", unresolved)
    found = glass.measure(glass.draw(0.5, 200, np.random.default_rng(4)))
    assert np.isnan([found["temperature_matched"], found["variance_ratio"]]).all()
    assert (found["temperature_matched_low"], found["temperature_matched_high"]) == (0, 5)
    assert found["beta_local"].item() == pytest.approx(0.5, rel=0.2)


def test_samples_and_problems_read_alike_in_every_form(tmp_path):
    glass, rng = Glass(), np.random.default_rng(5)
    spins, order = glass.draw(0.6, 400, rng).astype(np.int8), rng.permutation(12)
    names = dict(enumerate("abcdefghijkl"))
    model = glass.model().relabel_variables(names, inplace=False)
    shuffled = pd.DataFrame(spins, columns=list(names.values())).iloc[:, order]
    reads = dimod.SampleSet.from_samples_bqm((shuffled.to_numpy(), list(shuffled)), model)
    assert len(reads.aggregate()) < len(reads)
    np.save(tmp_path / "glass.npy", glass.matrix)
    expected = glass.measure(spins).to_dataarray()
    for found in (
        glass.measure(spins > 0),
        gibbsga.measure(spins.tolist(), tmp_path / "glass.npy", format="ising"),
        gibbsga.measure(spins, nx.from_numpy_array(glass.matrix), format="ising"),
        gibbsga.measure(shuffled, model),
        gibbsga.measure(reads.aggregate(), model),
        gibbsga.measure(reads.aggregate().to_pandas_dataframe(), model),
        gibbsga.measure(reads.change_vartype("BINARY", inplace=False), model.binary.copy()),
    ):
        np.testing.assert_allclose(found.to_dataarray(), expected, rtol=1e-4)


def test_a_format_with_the_wrong_sign_is_pointed_out(caplog):
    glass = Glass()
    spins = glass.draw(1.0, 200, np.random.default_rng(0))
    gibbsga.measure(spins, glass.matrix, format="ising")
    assert not caplog.text
    gibbsga.measure(spins, glass.matrix, format="ising-plus")
    assert "check the sign" in caplog.text


def test_the_local_temperature_is_dwave_systems():
    peer = pytest.importorskip("dwave.system.temperatures")
    glass, rng = Glass(), np.random.default_rng(6)
    for beta in (0.1, 0.5, 1.0):
        reads = dimod.SampleSet.from_samples_bqm(glass.draw(beta, 500, rng), glass.model())
        theirs, _ = peer.maximum_pseudolikelihood_temperature(glass.model(), reads)
        ours = gibbsga.measure(reads.aggregate(), glass.model())["temperature_local"].item()
        assert ours == pytest.approx(theirs, rel=1e-4)


@pytest.mark.parametrize(
    ("spins", "message"),
    [
        (np.ones((12, 5)), r"shape \(12, 5\), and the problem has 12 spins"),
        (np.ones((0, 12)), "no samples"),
        ([[1] * 12, [1]], "differ in length"),
        ([-1, 0, 1] * 4, "holds -1, 0, 1"),
        ([np.nan] * 12, "holds nan"),
        ("samples.csv", "not an array of numbers"),
        (pd.DataFrame(np.ones((2, 12)), columns=list(range(1, 13))), "lacks the .* variable 0"),
        (pd.DataFrame(np.ones((2, 13)), columns=[*range(12), "energy"]), "variable 'energy'"),
    ],
)
def test_wrong_samples_are_refused(spins, message):
    with pytest.raises(gibbsga.InputError, match=f"spins: .*{message}"):
        Glass().measure(spins)


def test_wrong_problems_are_refused():
    matrix = Glass().matrix
    for problem, keys, message in (
        ([matrix, matrix], {"format": "ising"}, "takes one problem"),
        (matrix, {}, "^measure: data: does not say what its numbers mean"),
        (matrix, {"n": 12}, "n does not go with an instance"),
    ):
        with pytest.raises(gibbsga.InputError, match=message):
            gibbsga.measure(STATES[:2], problem, **keys)
