"""Run the bundled sweeps behind findings.md, and write its tables and pictures.

Each function checks the sentences that stand beside its table, so that new runs cannot leave
them untrue. The sweeps resume in results/.
"""

import re
from pathlib import Path

import matplotlib
import pandas as pd

import gibbsga

DOCS = Path(__file__).resolve().parents[1]
ROOT = DOCS.parent
VERDICTS = ["power-law", "curved", "undecided", "short"]


def table(sweep, name):
    return pd.read_csv(ROOT / "results" / sweep / f"{name}.csv")


def fits_and_residuals(sweep):
    fits, residuals = table(sweep, "xi"), table(sweep, "residual")
    return fits.join(residuals[residuals.columns.difference(fits.columns)])


def draw(name, sweep, kind, **options):
    figure = gibbsga.plot(ROOT / "results" / sweep, kind, **options)
    with matplotlib.rc_context({"svg.hashsalt": "gibbsga"}):  # the same data give the same file
        figure.savefig(DOCS / "figures" / f"{name}.svg", metadata={"Date": None})


def span(digits):
    def between(values):
        ends = dict.fromkeys(f"{value:.{digits}f}" for value in (values.min(), values.max()))
        return "–".join(ends) if values.notna().any() else "–"

    return between


def with_interval(rows, name, digits):
    def text(value, low, high):
        return f"{value:.{digits}f} ({low:.{digits}f}–{high:.{digits}f})"

    return list(map(text, rows[name], rows[f"{name}_low"], rows[f"{name}_high"], strict=True))


def power_law():
    rows = table("paper", "xi")
    groups, laws = rows.groupby(["model", "p_m"]), rows[rows["verdict"] == "power-law"]
    assert 0 < len(laws) < len(rows) / 4
    assert laws["xi"].between(0.4, 0.65).all()
    assert (rows["t_max"] <= 1000).all()
    assert rows["plateau"].all()
    assert (rows["temperature_window_end"] > 1).all()
    assert (rows.query("p_m == 0.005")["verdict"] == "short").all()
    assert (rows.query("p_m == 0.0001 and model == 'chain'")["verdict"] == "curved").all()
    draw("temperature-chain", "paper", "temperature", model="chain", sigma=2, p_c=0.1)
    counts = pd.crosstab([rows["model"], rows["p_m"]], rows["verdict"])[VERDICTS]
    return counts.assign(
        **{"ξ": groups["xi"].agg(span(2)), "window ends at": groups["t_max"].agg(span(0))}
    ).reset_index()


def gibbs():
    rows = table("paper", "xi")
    rows["parted"] = rows["t_gibbs"].where(rows["t_gibbs"] < 10_000)
    rows["failed"] = rows["gibbs_variance_ratio_high"] < 0.8
    assert rows.query("p_m <= 0.0005")["parted"].notna().all()
    assert rows.query("p_m == 0.005 and model == 'chain'")["parted"].isna().all()
    assert rows["failed"].mean() > 0.8
    assert (rows["gibbs_variance_ratio"] < 0.8).all()
    draw("thermometers", "paper", "thermometers", sigma=2, p_c=0.1, p_m=0.0005)
    columns = {
        "thermometers part in": ("parted", "count"),
        "after generation": ("parted", span(0)),
        "variance ratio before": ("gibbs_variance_ratio", span(2)),
        "clearly below 0.8 in": ("failed", "sum"),
    }
    return rows.groupby(["model", "p_m"]).agg(**columns).reset_index()


def plateau():
    rows = fits_and_residuals("plateaus")
    levels = rows.pivot(index="model", columns="mutations", values="temperature_plateau")
    assert levels.loc[:, :0.5].stack().between(0.5, 0.62).all()
    assert levels[1.0].between(0.7, 0.9).all()
    assert (levels.loc[:, 1:].diff(axis=1).iloc[:, 1:] > 0).all(axis=None)
    weakest = rows.query("mutations == 0.125")
    assert (weakest["residual"] / weakest["residual_quench"]).between(0.7, 1.1).all()
    draw("plateaus", "plateaus", "plateau", x="mutations")
    levels = levels.loc[rows["model"].unique()].map("{:.2f}".format)
    return levels.rename(columns="{:g}".format).reset_index()


def schedules():
    rows = fits_and_residuals("schedules")
    for _, model in rows.groupby("model"):
        by_schedule = model.set_index(["mutations", "p_m_exponent"])
        best, slow = by_schedule.loc[32, -0.5], by_schedule.loc[32, -0.25]
        assert best["residual"] == model["residual"].min() < best["residual_quench"] / 2.5
        assert best["plateau"]
        assert slow["still_cooling"]
        assert slow["residual_low"] > slow["residual_quench"]
    draw("schedules", "schedules", "temperature", mutations=32)
    return pd.DataFrame(
        {
            "model": rows["model"],
            "n·p_m at first": rows["mutations"].map("{:g}".format),
            "exponent": rows["p_m_exponent"].map("{:g}".format),
            "levels off at": rows["t_plateau"].map("{:.0f}".format).replace("nan", "not yet"),
            "final T": rows["temperature_final"].map("{:.2f}".format),
            "final residual": with_interval(rows, "residual", 3),
            "one quench": rows["residual_quench"].map("{:.3f}".format),
        }
    )


def race():
    rows = table("sizes", "race").dropna(subset="residual_at_budget")
    rows["family"] = rows["optimiser"].str.replace(r"-\d+$", "", regex=True)
    # Each size has annealers of its own. Of the GAs' settings, the best stands for them all.
    own = rows["optimiser"].str.extract(r"-(\d+)$")[0].astype(float).fillna(rows["n"]) == rows["n"]
    best = rows[own].sort_values("residual_at_budget").groupby(["model", "family"]).head(1)
    behind = (best["behind_best_low"] > 0).map({True: " *", False: ""})
    best["cell"] = [
        f"{residual:.4f}, {success:.0%}{mark}"
        for residual, success, mark in zip(
            best["residual_at_budget"], best["success"], behind, strict=True
        )
    ]
    cells = best.pivot(index="model", columns="family", values="cell")
    lost = best[best["behind_best_low"] > 0].groupby("family")["model"].agg(set).to_dict()
    lattices = {"square-shape=16x16", "square-shape=24x24"}
    assert lost == {"ga": set(rows["model"]), "memetic": lattices}
    for _, ga in best.query("family == 'ga'").groupby(best["model"].str[:2]):
        assert ga.sort_values("n")["behind_best"].is_monotonic_increasing
    families = ["ga", "memetic", "annealing", "population-annealing"]
    return cells.loc[rows["model"].unique(), families].reset_index()


def markdown(frame):
    lines = [frame.columns, ["---"] * len(frame.columns), *frame.astype(str).to_numpy()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main():
    for sweep in ("paper", "plateaus", "schedules", "sizes"):
        print(f"sweeps/{sweep}.toml", flush=True)
        gibbsga.run(ROOT / "sweeps" / f"{sweep}.toml", ROOT / "results" / sweep)
    page = DOCS / "findings.md"
    text = page.read_text("utf-8")
    for make in (power_law, gibbs, plateau, schedules, race):
        marker = f"<!-- {make.__name__} -->\n\n"
        text, count = re.subn(rf"{marker}(\|.*\n)*", marker + markdown(make()), text)
        assert count == 1
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
