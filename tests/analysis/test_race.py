"""The race, on made-up runs whose truth is known."""

import math
import tracemalloc

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import gibbsga
from gibbsga.analysis import race_statistics
from gibbsga.analysis.race import COLUMNS, race_table
from gibbsga.analysis.race_findings import winners
from gibbsga.cli.race import show_race
from gibbsga.store.outputs import Outputs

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
    keys = ["sigma", "p_m", "resample", "set_budget"]
    assert list(table)[:8] == ["model", *keys, "optimiser", "n", "budget"]
    assert table["optimiser"].tolist() == ["ga"] * 4 + ["[sa]"] * 4 + ["plain"]
    assert table["sigma"].tolist()[:4] == [2, 2, 3, 3]
    assert table["resample"].tolist()[3:7] == ["", "false", "false", "true"]
    np.testing.assert_allclose(
        table["residual_at_budget"][:8],
        np.ravel([(falling[..., 3] + 1).mean((2, 3)), falling[..., 1].mean((2, 3))]),
    )
    Outputs(tmp_path / "marker").write_summary({"": race})
    assert race_table(xr.open_zarr(tmp_path / "summary.zarr")).to_csv() == table.to_csv()
    assert race_table(race.sel(model="glass")).to_csv() == table.to_csv()
    show_race(race)
    shown = capsys.readouterr().out
    assert max(map(len, shown.splitlines())) <= 80
    assert all(name in shown for name in runs)


def test_no_work_past_the_budget_is_credited():
    # The second instance's runs cost twice as much, so they get one generation fewer.
    steady = made_up([[[9, 5, 3, 1]], [[9, 7, 4, 2]]], [[[10, 20, 30, 40]], [[20, 40, 60, 80]]])
    late = made_up([[[9, 8, 0]], [[9, 8, 0]]], [1, 39, 41])
    table = raced({"steady": steady, "late": late})
    assert table["budget"].tolist() == [40, 40]
    np.testing.assert_allclose(table["residual_at_budget"], [(1 + 7) / 2, 8])
    np.testing.assert_allclose(table["behind_best"], [0, 4])
    assert table["evaluations_used"].tolist() == [40, 39]
    assert table["success"].tolist() == [0, 0]

    beyond = raced({"steady": steady, "late": late}, budget=43)
    assert "ends at 40 evaluations" in beyond["note"][0]
    assert beyond["residual_at_budget"].isna().tolist() == [True, False]
    assert beyond["success"][1] == 1
    # Runs that end just short of the budget have spent it, and are scored at their ends.
    nearly = raced({"steady": steady, "late": late}, budget=42)
    np.testing.assert_allclose(nearly["residual_at_budget"], [(1 + 7) / 2, 0], atol=1e-15)
    assert nearly["residual_at_budget_low"].notna().all()
    assert "costs more than the budget" in raced({"steady": steady}, budget=15)["note"][0]


def test_one_optimiser_recorded_at_other_times_does_not_beat_itself():
    scale = np.random.default_rng(0).uniform(1, 2, (30, 1, 1))
    fine, coarse = np.array([1, 50, 100]), np.array([1, 90, 101])
    runs = {"fine": made_up(scale / fine, fine), "coarse": made_up(scale / coarse, coarse)}
    table = raced(runs)
    assert table["behind_best"][1] > 0
    assert table["behind_best_low"][1] == 0
    assert "not significant" in winners(gibbsga.race(runs))[0]


def test_an_entrant_that_is_scored_far_short_of_the_budget_is_named():
    runs = {"ga": made_up([[[9, 5]]], [10, 100]), "memetic": made_up([[[9, 0]]], [10, 101])}
    assert ["scored at 10 evaluations" in note for note in raced(runs)["note"]] == [False, True]
    assert "too small for memetic" in winners(gibbsga.race(runs))[0]


def test_a_key_that_a_rival_sweeps_is_shown_as_in_the_other_tables():
    fixed = made_up([[[9, 5]]], [1, 2]).assign_coords(population=100, elite=0)
    table = raced({"ga": fixed, "own": made_up([[[[9, 5]]]] * 2, [1, 2], population=[20, 40])})
    assert (table["population"].tolist(), "elite" in table) == ([100, 20, 40], False)


def test_work_to_target_by_hand():
    work, never = [10, 20, 100, 1000], 4

    def needed(hits):
        runs = {"a": made_up(solved_at(hits, 4), work)}
        return raced(runs)["evaluations_to_target"].item()

    assert needed([[2, 2, 2, 2]]) == 100
    # Half succeed by 20, and it takes log 0.01 / log 0.5 such runs. Failures are not dropped.
    assert needed([[1, 1, 3, never]]) == pytest.approx(20 * 6.643856)
    assert needed([[1, 1, 2, 2]]) == 100
    assert needed([[3, never, never, never]]) == pytest.approx(1000 * 16.007846)
    # The median instance is solved in half of its runs.
    assert needed([[2, 2], [2, never], [never, never]]) == pytest.approx(100 * 6.643856)
    assert math.isnan(needed([[0, 0], [never, never], [never, never]]))


def test_the_target_allows_for_rounding_only():
    def success(residual, **choices):
        return raced({"a": made_up([[[1, residual]]], [1, 2])}, **choices)["success"].item()

    assert [success(2e-16), success(1e-12), success(-1e-3)] == [1, 0, 1]
    assert [success(0.01, target=0.01), success(0.010001, target=0.01)] == [1, 0]


def noisy(rng, means, instances, seeds=2):
    """Entrants whose instances differ ten times as much as their runs do."""
    shape = len(means), instances, seeds, 1
    hardness = rng.normal(0, 10, (instances, 1, 1))
    return 100 + np.reshape(means, (-1, 1, 1, 1)) + hardness + rng.normal(0, 1, shape)


@pytest.mark.parametrize("instances", [2, 4, 16])
@pytest.mark.parametrize("means", [[0, 0], [0] * 20, [0, 0.2, 0.2, 0.5, 3]])
def test_all_gaps_are_covered_at_once_however_lucky_the_leader(means, instances):
    rng, covered = np.random.default_rng(instances), []
    for _ in range(200):
        samples = noisy(rng, means, instances).mean(axis=(2, 3))
        _, low, high = race_statistics.behind_best(samples, samples, paired=True).T
        covered.append(((low <= means) & (means <= high)).all())
    assert np.mean(covered) >= 0.91  # 0.95, less 2.6 standard errors


def test_pairing_finds_a_gap_that_the_instances_spread_hides():
    rng = np.random.default_rng(0)
    behind, ahead = noisy(rng, [2, 0], 16)
    runs = {"behind": made_up(behind, [5]), "ahead": made_up(ahead, [5])}
    table = raced(runs)
    assert table["residual_at_budget_low"][0] < table["residual_at_budget"][1]
    gaps = (behind - ahead).mean(axis=(1, 2))
    expected = stats.ttest_1samp(gaps, 0).confidence_interval()
    np.testing.assert_allclose(
        table.loc[0, ["behind_best_low", "behind_best_high"]].tolist(), expected
    )
    [sentences] = winners(gibbsga.race(runs))
    assert "ahead leaves the least" in sentences
    assert f"leads behind by {gaps.mean():.2g}" in sentences
    assert "which is significant" in sentences


def test_two_instances_that_agree_by_chance_prove_nothing():
    def low(instances):
        worse, better = (made_up(np.full((instances, 1, 1), at), [1]) for at in (0.04, 0))
        return raced({"worse": worse, "better": better})["behind_best_low"][0]

    assert (low(2), low(6)) == (0, pytest.approx(0.04))


def test_seeds_of_a_single_instance_are_not_paired():
    values = np.random.default_rng(0).uniform(1, 2, (1, 8, 1))
    table = raced({"a": made_up(values, [1]), "b": made_up(values + 0.01, [1])})
    assert table["resampled"].tolist() == ["seeds"] * 2
    margin = stats.t.ppf(0.975, 7) * math.sqrt(2) * stats.sem(values.ravel())
    np.testing.assert_allclose(table["behind_best_high"][1], 0.01 + margin)
    assert table["behind_best_low"][1] == 0
    single = gibbsga.race({"a": made_up([[[1]]], [1]), "b": made_up([[[2]]], [1])})
    assert "one sample cannot show" in winners(single)[0]


@pytest.mark.parametrize(("instances", "seeds"), [(1, 20), (8, 1), (16, 4), (40, 16)])
def test_success_and_work_to_target_are_covered(instances, seeds):
    """Each run finds the target at a constant rate, so restarts need ln 100 times the mean wait."""
    rng, work, covered = np.random.default_rng(seeds), np.geomspace(0.01, 30, 70), []
    spread = 1.0 * (instances > 1)
    waits = np.exp(spread * stats.norm.ppf(np.linspace(0.0005, 0.9995, 1000)))
    truth = np.mean(1 - np.exp(-0.5 / waits)), math.log(100)
    for _ in range(200):
        times = rng.exponential(rng.choice(waits, (instances, 1)), (instances, seeds))
        shares = (times <= 0.5).mean(axis=1 if instances > 1 else 0)
        hit = np.searchsorted(work, times)
        found = (
            race_statistics.success_rate(shares, shares, times.size),
            race_statistics.work_to_target(hit, np.ones(hit.shape, bool), work),
        )
        covered.append([low <= x <= high for x, (_, low, high) in zip(truth, found, strict=True)])
    assert (np.mean(covered, axis=0) >= 0.91).all()


def test_runs_without_work_are_left_out_and_do_not_set_the_budget():
    values = np.arange(24.0).reshape(4, 2, 3)[..., ::-1]
    whole, mixed = made_up(values, [1, 2, 3]), made_up(values + 1, [1, 2, 3])
    for name in ("evaluations", "energy_min_so_far"):
        mixed[name][:, :2] = np.nan
    runs = {
        "whole": whole,
        "mixed": mixed,
        "idle": made_up(0 * values, 0),
        "old": whole.drop_vars(["evaluations", "energy_min_so_far"]),
    }
    table = raced(runs)
    assert table["runs"].tolist() == [8, 4, 0, 0]
    assert set(table["budget"]) == {3}
    np.testing.assert_allclose(table["behind_best"], [0, 1, np.nan, np.nan])
    reasons = ["2 instances that all", "before work was", "counted no work", "before work was"]
    assert all(reason in note for reason, note in zip(reasons, table["note"], strict=True))
    assert "no race" in winners(gibbsga.race({"old": runs["old"]}))[0]


def test_missing_runs_need_partial_but_absent_samples_do_not():
    runs = made_up([[[1], [3]], [[5], [7]]], [1])
    runs["done"][0, 1, 1] = False
    with pytest.raises(gibbsga.InputError, match=r"a: 1 of \d+ runs are not done"):
        gibbsga.race({"a": runs})
    assert raced({"a": runs}, partial=True)["residual_at_budget"].item() == pytest.approx(3.5)
    runs["done"][0, 1] = False
    row = raced({"a": runs.assign_coords(samples=("model", [1]))}).iloc[0]
    assert (row["residual_at_budget"], row["resampled"]) == (pytest.approx(2), "seeds")


def test_bad_input_is_refused():
    runs = made_up(np.ones((3, 1, 1)), [1])
    other = runs.assign(checksum=runs["ground_energy"] * 0 + 2)
    for arguments, message in [
        ((runs,), "by name"),
        (({"a": runs}, -1), "target = -1"),
        (({"a": runs}, 0, 0), "budget = 0"),
        (({"a": runs, "b": runs.isel(disorder=[0, 1])},), "different instances"),
        (({"a": other, "b": other.assign(checksum=other["checksum"] + 1)},), "different instances"),
    ]:
        with pytest.raises(gibbsga.InputError, match=message):
            gibbsga.race(*arguments)


def test_blocks_bound_the_memory_and_do_not_change_the_result(monkeypatch):
    rng = np.random.default_rng(0)
    values = np.sort(rng.random((3, 50, 70, 200)))[..., ::-1]
    runs = made_up(values, np.cumsum(rng.uniform(1, 2, values.shape), axis=-1), p=[1, 2, 3])
    whole = gibbsga.race({"a": runs}, target=0.1)
    monkeypatch.setattr("gibbsga.analysis.race_runs._RUNS_AT_ONCE", 64)
    tracemalloc.start()
    pieces = gibbsga.race({"a": runs}, target=0.1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    xr.testing.assert_allclose(pieces, whole)
    assert peak < values.nbytes / 8
