"""What the figures plot, and what the report says."""

import base64
import io
import math
import re
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg

import gibbsga
from gibbsga.analysis.figures.laws import selection_intensity
from gibbsga.analysis.figures.overview import overview
from gibbsga.analysis.report import compose
from support import cli

SIZES = [100, 200, 400, 800]
TEAMS = {"weak": 2, "strong": 3}


@pytest.fixture(scope="module")
def runs():
    ga = {"population": 50, "sigma": [2, 3], "p_c": 0.5, "p_m": [0.001, 0.005, 0.02]}
    models = {"chain": {"kind": "chain", "n": SIZES}}
    sweep = {"generations": 1000, "disorders": 4, "seeds": 4, "ga": ga, "models": models}
    return gibbsga.run(sweep, workers=1)


@pytest.fixture(scope="module")
def summary(runs):
    return gibbsga.reduce(runs)


@pytest.fixture(scope="module")
def race(runs):
    return gibbsga.race({name: runs.sel(sigma=sigma) for name, sigma in TEAMS.items()}, target=0.2)


def drawn(panel, label):
    """The (x, y) of each line that has this label."""
    return [line.get_data() for line in panel.lines if line.get_label() == label]


def legend(figure):
    return [text.get_text().replace("$", "") for text in figure.legends[0].get_texts()]


def assert_fits(figure):
    """Nothing is cut off, and the legend covers no panel."""
    renderer = FigureCanvasAgg(figure).get_renderer()
    box, (width, height) = figure.get_tightbbox(renderer), figure.get_size_inches()
    assert 0 <= box.x0 < box.x1 <= width
    assert 0 <= box.y0 < box.y1 <= height
    keys = figure.legends[0].get_window_extent(renderer)
    assert not any(keys.overlaps(panel.get_tightbbox(renderer)) for panel in figure.axes)


@pytest.mark.parametrize(
    ("kind", "curve"),
    [
        ("temperature", "temperature"),
        ("local_exponent", "local_exponent"),
        ("residual", "residual_curve"),
        ("thermometers", "beta_matched"),
        ("ensemble_variance_ratio", "ensemble_variance_ratio"),
        ("variance_ratio", "variance_ratio"),
        ("diversity", "diversity"),
    ],
)
def test_each_line_is_the_curve_of_the_row_that_it_names(summary, kind, curve):
    [panel] = gibbsga.plot(summary.transpose(), kind, n=[200, 800], sigma=3, p_m=0.005).axes
    for n in (200, 800):
        row = summary.sel(model=f"chain-n{n}", sigma=3, p_m=0.005).squeeze()
        [(t, y)] = drawn(panel, f"n = {n}")
        np.testing.assert_array_equal(t, row["generation"][1:])
        np.testing.assert_array_equal(y, row[curve][1:])


def test_fits_marks_and_the_quench_stand_where_the_tables_say(summary, runs):
    place = {"model": "chain-n800", "sigma": 2, "p_c": 0.5, "p_m": 0.005}
    row = summary.sel(place)
    [panel] = gibbsga.plot(row).axes
    [(t, y)], [(window, _)] = drawn(panel, "fit"), drawn(panel, "window")
    assert np.diff(np.log(y)) / np.diff(np.log(t)) == pytest.approx(-row["xi"].item())
    assert [window[0], window[-1]] == [row["t_min"], row["t_max"]]
    assert drawn(panel, "plateau starts")[0][0] == row["t_plateau"].item()
    band = panel.collections[0].get_paths()[-1].vertices
    ends = [row[f"temperature_{end}"][-1] for end in ("low", "high")]
    np.testing.assert_array_equal(np.unique(band[band[:, 0] == 1000, 1]), ends)

    [panel] = gibbsga.plot(row, "thermometers").axes
    np.testing.assert_array_equal(drawn(panel, "local β")[0][1][9:], row["beta_local"][10:])
    assert drawn(panel, "agree up to here")[0][0] == row["t_gibbs"].item()

    quench = (runs["quench_energy"] - runs["ground_energy"]).mean("disorder")
    [panel] = gibbsga.plot(summary, "residual", n=800).axes
    [(_, level)] = drawn(panel, "one quench")
    np.testing.assert_allclose(level, quench[-1])
    [panel] = gibbsga.plot(summary, "residual", x="n").axes
    np.testing.assert_allclose(drawn(panel, "one quench"), [[SIZES, quench]])


def test_the_plateau_of_four_sizes_against_mutations_fits_a_column(summary):
    figure = gibbsga.plot(summary, "plateau", x="mutations", sigma=2)
    [panel] = figure.axes
    assert legend(figure) == [*(f"n = {n}" for n in SIZES), "law"]
    for n in SIZES:
        row = summary.sel(model=f"chain-n{n}", sigma=2).squeeze()
        expected = [n * row["p_m"], row["temperature_plateau"]]
        np.testing.assert_allclose(drawn(panel, f"n = {n}"), [expected])
    assert (panel.get_xscale(), figure.get_figwidth()) == ("log", 3.4)
    assert_fits(figure)
    assert figure._repr_png_().startswith(b"\x89PNG")
    file = io.BytesIO()
    figure.savefig(file, format="pdf")
    assert re.search(rb"/MediaBox \[ 0 0 244.8 ", file.getvalue())


def test_the_laws_follow_from_the_runs_own_spread_and_only_where_they_apply(summary, runs):
    assert [round(selection_intensity(sigma), 3) for sigma in (2, 3, 4)] == [0.564, 0.846, 1.029]
    mean = runs.sel(model="chain-n400", sigma=2).mean(["disorder", "seed"]).squeeze()
    gain = np.sqrt(mean["energy_variance"] / 400 / math.pi)
    kept = (1 - 2 * mean["p_m"]) ** 2

    def law(kind, results=summary):
        return drawn(gibbsga.plot(results, kind, x="p_m", n=400, sigma=2).axes[0], "law")

    np.testing.assert_allclose(law("first_step")[0][1], gain[:, 0] * kept, rtol=0.03)
    depth = (gain[:, -1] / (1 / kept - 1)).where(mean["p_m"] * 400 >= 2)
    np.testing.assert_allclose(-law("residual")[0][1] - mean["ground_energy"].item(), depth, 0.03)
    row = summary.sel(model="chain-n400", sigma=2, p_m=0.02)
    assert law("plateau")[0][1][-1] == pytest.approx(row["temperature_plateau"].item(), rel=0.15)
    beta = 1 / law("plateau")[0][1][-1]
    bonds = abs(
        np.array([gibbsga.couplings(runs, "chain-n400", at).diagonal(1) for at in range(4)])
    )
    assert (bonds * np.tanh(beta * bonds)).sum() / 1600 == pytest.approx(depth[-1].item(), rel=0.03)
    for change in ({"elite": 1}, {"local_search": True}, {"optimiser_kind": "python"}):
        assert not law("plateau", summary.assign_coords(change))


def test_numeric_axes_keep_their_spacing_and_their_zero(summary):
    def panel(values):
        changed = summary.assign_coords(p_m=values)
        return gibbsga.plot(changed, "xi", x="p_m", n=800).axes[0]

    assert drawn(panel([0.2, 0.1, 0.5]), "σ = 2")[0][0].tolist() == [0.1, 0.2, 0.5]
    assert panel([0.2, 0.1, 0.5]).get_xscale() == "linear"
    assert panel([0, 1e-4, 0.1]).get_xscale() == "symlog"
    assert panel([0, 1e-4, 0.1]).get_xlim()[0] < 0


def test_xi_is_drawn_with_its_interval_and_its_range(summary):
    rows = summary.sel(sigma=2, p_m=0.001).squeeze()
    [panel] = gibbsga.plot(rows, "xi").axes
    line, bars = panel.lines[:2]
    np.testing.assert_array_equal(line.get_data(), [SIZES, rows["xi"]])
    for strokes, ends in (
        (bars.get_ydata(), ["xi_low", "xi_high"]),
        (drawn(panel, "range of the slope")[0][1], ["xi_min", "xi_max"]),
    ):
        np.testing.assert_array_equal(strokes.reshape(-1, 3).T[:2], rows[ends].to_dataarray())


def test_the_legend_names_only_lines_that_have_a_point(summary):
    rows = summary.sel(sigma=2)
    rows["xi"] = rows["xi"].where(rows["n"] > 100)
    named = [text for text in legend(gibbsga.plot(rows, "xi", x="p_m")) if text.startswith("n =")]
    assert named == ["n = 200", "n = 400", "n = 800"]


def test_no_two_lines_look_alike_and_many_are_shared_among_panels(summary):
    figure = gibbsga.plot(summary, "diversity", panels=[], width="page")
    looks = {(line.get_color(), line.get_marker()) for line in figure.axes[0].lines}
    assert len(looks) == len(set(legend(figure))) == 24
    assert_fits(figure)
    figure = gibbsga.plot(summary, "diversity", panels="n")
    assert [panel.get_title() for panel in figure.axes] == [f"n = {n}" for n in SIZES]
    assert len({panel.get_ylim() for panel in figure.axes}) == 1
    figure = gibbsga.plot(summary, "diversity")
    assert len(legend(figure)) <= 8 < sum(len(panel.lines) for panel in figure.axes) == 24
    assert_fits(figure)


def test_optimisers_with_their_own_axes_and_lengths_share_a_figure(summary):
    one = summary.sel(model="chain-n100", p_c=0.5)
    other = one.isel(generation=slice(20), p_m=0, drop=True).rename(sigma="set_xi")
    figure = gibbsga.plot({"ga": one, "sa": other}, "diversity", sigma=2, p_m=[0.001, 0.02])
    assert legend(figure) == ["ga, p_m = 0.001", "ga, p_m = 0.02", "sa, xi = 2", "sa, xi = 3"]
    [(_, y)] = drawn(figure.axes[0], "sa, xi = 3")
    np.testing.assert_array_equal(y, other["diversity"][1, 1:])
    figure = gibbsga.plot(other, "diversity", xi=3, panels="xi")  # as the sweep and legend name it
    np.testing.assert_array_equal(figure.axes[0].lines[0].get_ydata(), y)
    halves = [one.sel(sigma=sigma, p_m=0.02) for sigma in (2, 3)]
    assert legend(gibbsga.plot(halves, "diversity")) == ["σ = 2", "σ = 3"]


def test_a_models_parameters_are_axes_lines_and_selections():
    models = {
        "chain": {"kind": "chain", "n": 12, "j0": [-0.5, 0], "h": [0, 1e-5, 0.5]},
        "square": {"kind": "lattice", "shape": [[3, 3], [3, 4]]},
        "graph": {"kind": "regular", "n": 10, "degree": [3, 4]},
    }
    ga = {"population": 10, "sigma": 2, "p_c": 0.5, "p_m": 0.02}
    runs = gibbsga.run({"generations": 20, "disorders": 2, "ga": ga, "models": models}, workers=1)
    summary = gibbsga.reduce(runs)
    residual = summary["residual"].squeeze()
    [panel] = gibbsga.plot(summary, "residual", x="h", model="chain").axes
    for j0 in (-0.5, 0):
        own = residual[(summary["kind"] == "chain") & (summary["j0"] == j0)]
        np.testing.assert_array_equal(drawn(panel, f"j0 = {j0}"), [[[0, 1e-5, 0.5], own]])
    [panel] = gibbsga.plot(runs, "residual_at_budget", x="degree").axes
    assert panel.lines[0].get_xdata().tolist() == [3, 4]
    [panel] = gibbsga.plot(summary, "residual", x="shape").axes
    assert [label.get_text() for label in panel.get_xticklabels()] == ["3x3", "3x4"]
    assert legend(gibbsga.plot(summary, "diversity", degree=[3, 4])) == ["degree = 3", "degree = 4"]
    figure = gibbsga.plot(summary, "diversity", j0=0, h=0)
    assert [panel.get_title() for panel in figure.axes] == list(models)
    report = compose("parameters", [summary], gibbsga.race({"ga": runs}), {})
    assert "chain" in texts(report.figures["temperature.svg"])


def test_sweeps_of_one_size_each_share_an_axis(runs):
    races = [
        gibbsga.race({"ga": runs.sel(model=[f"chain-n{n}"]).assign_coords(model=["chain"])})
        for n in SIZES[:2]
    ]
    [panel] = gibbsga.plot(races, "residual_at_budget", x="n", best=True).axes
    least = [race["residual_at_budget"].min() for race in races]
    np.testing.assert_allclose(panel.lines[0].get_data(), [SIZES[:2], least])


def test_the_race_is_drawn_against_work(race, runs):
    [panel] = gibbsga.plot(race, "race", n=800, best=True).axes
    own = runs.sel(model="chain-n800", sigma=3).squeeze()
    residual = (own["energy_min_so_far"] - own["ground_energy"]).mean(["disorder", "seed"])
    best = residual.isel(generation=-1).argmin("p_m").item()
    work = own["evaluations"].mean(["disorder", "seed"])
    np.testing.assert_allclose(drawn(panel, "strong"), [[work[best, 1:], residual[best, 1:]]])
    row = race.sel(model="chain-n800").isel(entrant=3 + best)
    ends = [row[f"residual_at_budget_{end}"] for end in ("low", "high")]
    np.testing.assert_allclose(drawn(panel, "95% at the budget")[1][1], ends)
    assert drawn(panel, "budget")[0][0][0] == work[0, -1]
    assert len(drawn(panel, "one quench")) == 1
    [panel] = gibbsga.plot(race, "evaluations_to_target", x="n", best=True).axes
    least = race["evaluations_to_target"].where(race["optimiser"] == "weak").min("entrant")
    np.testing.assert_allclose(drawn(panel, "weak"), [[SIZES, least]])


def test_the_bonds_are_those_of_the_run():
    keys = {"n": 60, "generations": 30, "sigma": 2, "p_c": 0.1, "p_m": 0.01, "disorder": 2}
    run = gibbsga.simulate("chain", keep_populations=True, **keys)
    dots, _, gibbs = gibbsga.plot(run, "bonds").axes[-1].lines
    bonds, spins = gibbsga.couplings(run, "chain", 2).diagonal(1), run["spins"][-1].to_numpy()
    shares = [np.mean(bond * spins[:, at] * spins[:, at + 1] > 0) for at, bond in enumerate(bonds)]
    np.testing.assert_allclose(dots.get_data(), [abs(bonds), shares])
    strength, share = gibbs.get_data()
    np.testing.assert_allclose(2 * share - 1, np.tanh(run["beta_matched"][-1].item() * strength))
    with pytest.raises(gibbsga.InputError, match="keep_populations"):
        gibbsga.plot(run.drop_vars("spins"), "bonds")


def test_bad_requests_say_what_there_is(summary, runs, race):
    for results, choices, message in [
        (summary, {"kind": "heat"}, "curves are temperature.*columns are xi"),
        (race, {}, "curves are race;"),
        (summary, {"p_m": 0.3}, "there are 0.001, 0.005, 0.02"),
        (summary, {"kind": "xi", "x": "size"}, "use model, optimiser, n"),
        (summary, {"width": "wide"}, "'column'"),
        (summary, {"best": True}, "needs a race"),
        ([summary, summary], {}, "name them"),
        (summary, {"kind": "success"}, "needs a race"),
        ([runs, runs], {"kind": "race"}, "in a dict"),
        ("no-such-folder", {}, "no readable summary.zarr"),
        (runs.drop_vars("evaluations"), {"kind": "race"}, "before work was recorded"),
        (3, {}, "results folder"),
        (widened(summary), {}, "select values of n, sigma"),
    ]:
        with pytest.raises(gibbsga.InputError, match=message):
            gibbsga.plot(results, **choices)


def test_threads_leave_the_settings_alone_and_a_figure_keeps_its_look(summary):
    def pixels(figure):
        file = io.BytesIO()
        figure.savefig(file, format="raw")
        return file.getvalue()

    row = summary.isel(model=[0], sigma=[0], p_m=[0])
    before, expected = dict(matplotlib.rcParams), overview([row])
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(overview, [[row]] * 3)) == [expected] * 3
    assert dict(matplotlib.rcParams) == before
    first, second = gibbsga.plot(row), gibbsga.plot(row)
    with matplotlib.rc_context({"font.size": 30, "xtick.labelsize": 30, "lines.linewidth": 9}):
        later = pixels(second)
    assert later == pixels(first)


def widened(summary, count=84):
    """24 rows become 2,016."""
    more = summary.isel(p_c=[0] * count)
    return more.assign_coords(p_c=np.arange(1, count + 1) / count)


def texts(svg):
    return "".join(ElementTree.fromstring(svg).itertext())


def test_the_report_leads_with_the_findings_and_one_figure(summary, race):
    report = compose("sizes", [summary], race, {})
    lead = report.html[: report.html.index("<nav>")]
    assert lead.count("<img") == 1
    for words in ("ξ", "Gibbs", "leaves the least energy", "<td>800</td>", "<td>50</td>", "own"):
        assert words in lead
    names = "temperature", "local-exponent", "residual", "thermometers", "xi", "plateau", "race"
    assert set(report.figures) == {f"{name}.svg" for name in names}
    shown = {base64.b64decode(data).decode() for data in re.findall('base64,([^"]*)', report.html)}
    assert shown == set(report.figures.values())
    assert all(f"n = {n}" in texts(report.figures["plateau.svg"]) for n in SIZES)
    row = summary.sel(model="chain-n800", sigma=2, p_m=0.005).squeeze()
    assert f"<td>{row['xi_min']:.2f}–{row['xi_max']:.2f}</td>" in report.html
    assert f"<td>{row['temperature_plateau']:.3g} (" in report.html
    assert f"with T = {summary['temperature_plateau'][0].min():.3g} to " in lead
    gibbs = report.html[report.html.index('id="gibbs"') : report.html.index('id="residual"')]
    parted = summary["t_gibbs"].where(summary["parted"]).max()
    assert f"<td>{parted:,.0f} (" in gibbs
    assert f"<td>{row['gibbs_variance_ratio']:.2f} (" in gibbs
    assert report.html.count("<td>still cooling</td>") == summary["still_cooling"].sum() > 0


def test_the_report_of_several_optimisers_leads_with_their_race(summary, race):
    named = [
        summary.sel(sigma=sigma).assign_coords(optimiser=name) for name, sigma in TEAMS.items()
    ]
    report = compose("race", named, race, {})
    lead = report.html[: report.html.index("<nav>")]
    assert base64.b64encode(report.figures["race.svg"].encode()).decode() in lead
    assert lead.index("Race.") < lead.index("Cooling.")
    first = race.isel(model=0)
    assert f"one quench leaves {first['residual_quench']:.2g}." in lead
    assert "a residual of 0.2 per spin" in report.html
    assert "<td>weak (p_m = 0.02)</td>" in report.html


def test_the_report_of_2000_settings_shows_a_cross_section(summary):
    report = compose("many", [widened(summary)], None, {})
    assert len(report.html.encode()) < 2e6
    assert "of 2,016 rows" in report.html
    assert sum(svg.count('id="axes_') for svg in report.figures.values()) <= 24
    assert "σ = 2, p_m = 0.005" in texts(report.figures["temperature.svg"])


def test_a_name_stays_text_in_the_report_and_in_a_figure(summary):
    name = "../<script>alert(1)</script> $\\frac{$ p_m 链"
    two = summary.isel(model=[0, 1], sigma=[0], p_m=[0]).assign_coords(model=[name, "_b"])
    report = compose(name, [two.assign_coords(optimiser=name), two], None, {})
    assert "<script" not in report.html
    assert not re.findall(r'(?:src|href)="(?!data:|#)', report.html)
    assert "$\\frac{$" in texts(report.figures["temperature.svg"])
    figure = gibbsga.plot(two.assign_coords(model=[name[:-2], "_b"]), panels=[])
    assert [text.get_text() for text in figure.legends[0].get_texts()][:2] == [name[:-2], "_b"]
    figure.savefig(io.BytesIO(), format="pdf")


def test_a_folder_its_runs_and_its_summary_give_the_same_figure(finished):
    stored, runs = xr.open_zarr(finished / "summary.zarr"), gibbsga.open(finished)
    expected = stored["residual_curve"].sel(model="sk", sigma=2, p_m=0.02).squeeze()[1:]
    for results in (stored, str(finished), runs):
        figure = gibbsga.plot(results, "residual", sigma=2)
        assert [panel.get_title() for panel in figure.axes] == ["chain", "sk"]
        np.testing.assert_allclose(drawn(figure.axes[1], "p_m = 0.02")[0][1], expected)
    table = pd.read_csv(finished / "race.csv").query("model == 'sk' and sigma == 3")
    for results in (finished, runs):
        [panel] = gibbsga.plot(results, "residual_at_budget", model="sk", sigma=3).axes
        np.testing.assert_allclose(
            panel.lines[0].get_data(), table[["p_m", "residual_at_budget"]].T
        )


def test_the_theory_figures_show_the_corrected_ground_state(tmp_path):
    assert cli("theory", "--out", tmp_path).exit_code == 0
    assert len([ElementTree.parse(path) for path in tmp_path.glob("*.svg")]) == 4
    assert "as printed" in texts((tmp_path / "sk-ground-state.svg").read_text("utf-8"))
