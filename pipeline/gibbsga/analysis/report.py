"""The report: one page that holds its own figures and needs no network.

It shows a bounded part of any sweep. The tables' files and `gibbsga.plot` have the rest.
"""

import base64
import json
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jinja2
import pandas as pd
import xarray as xr

from gibbsga.analysis import findings, race_findings, tables
from gibbsga.analysis.cooling import VERDICTS
from gibbsga.analysis.figures.overview import annealing_figures, overview, race_figure
from gibbsga.analysis.figures.rows import value_text
from gibbsga.analysis.race import race_keys

_MOST_ROWS, _MOST_MODELS, _MOST_ANNEALINGS = 300, 6, 4
_CURVES = {"limit": "that of infinite size", "instance": "each instance's own"}

Cells = dict[str, str]


class Report(NamedTuple):
    html: str
    figures: dict[str, str]  # SVG text by file name


class _Table(NamedTuple):
    rows: list[Cells]
    total: int


def compose(
    title: str,
    summaries: Sequence[xr.Dataset],
    race: xr.Dataset | None,
    annealings: Mapping[str, xr.Dataset],
) -> Report:
    """`summaries` has one for each optimiser, and `annealings` are comparisons by file stem."""
    figures = overview(summaries)
    keys = ["model", *["optimiser"] * (len(summaries) > 1), *tables.setting_keys(*summaries)]
    xi = tables.xi_table(*summaries)
    standings, winners = None, []
    if race is not None and race.sizes["entrant"] > 1 and race["work_curve"].notnull().any():
        figures["race.svg"] = race_figure(race)
        some = race.isel(model=slice(None, None, -(-race.sizes["model"] // _MOST_MODELS)))
        winners = race_findings.winners(some)
        leaders = [
            race_findings.leaders(rows, _MOST_ROWS // _MOST_MODELS)
            for _, rows in race_findings.standings(some)
        ]
        standings = _table(pd.concat(leaders), ["model", "optimiser", *race_keys(race)], _race_row)
        standings = standings._replace(total=race["budget"].size)
    annealed = []
    for stem, comparison in list(annealings.items())[:_MOST_ANNEALINGS]:
        drawn = annealing_figures(stem, comparison)
        figures |= drawn
        annealed.append((findings.annealing(comparison), list(drawn)))
    attributes = summaries[0].attrs
    html = _template().render(
        title=title,
        cooling=findings.cooling(*summaries),
        gibbsianity=findings.gibbsianity(*summaries),
        winners=winners,
        warnings=findings.warnings(*summaries),
        figures=figures,
        models=_models(summaries[0]),
        optimisers=_sampled(list(map(_optimiser_row, summaries))),
        window=json.loads(attributes.get("window", "null")),
        verdicts={name: VERDICTS[name] for name in VERDICTS if (xi["verdict"] == name).any()},
        xi=_table(xi, keys, _xi_row),
        plateau=_table(xi, keys, _plateau_row),
        residual=_table(tables.residual_table(*summaries), keys, _residual_row),
        race=standings,
        annealings=annealed,
        sweep=json.dumps(json.loads(attributes.get("sweep", "{}")), indent=2, ensure_ascii=False),
        versions=json.loads(attributes.get("versions", "[]")),
    )
    return Report(html, figures)


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gibbsga.analysis", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    # As an image, an SVG can run no script, and its ids cannot clash with another's.
    environment.filters["data_url"] = lambda svg: (
        "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
    )
    return environment.get_template("report.html")


def _stride(count: int) -> int:
    """An odd step is less likely to keep meeting the same value of the last key."""
    return -(-count // _MOST_ROWS) | 1


def _sampled(rows: list[Cells]) -> _Table:
    return _Table(rows[:: _stride(len(rows))], len(rows))


def _table(frame: pd.DataFrame, keys: list[str], cells: Callable[[Any], Cells]) -> _Table:
    rows = frame.iloc[:: _stride(len(frame))].to_dict("records")
    return _Table(
        [{key: value_text(row[key]) for key in keys} | cells(row) for row in rows], len(frame)
    )


def _models(summary: xr.Dataset) -> _Table:
    models = summary["disorders"].max(set(summary["disorders"].dims) - {"model"})
    rows = models.to_dataframe().reset_index().to_dict("records")
    return _sampled(
        [
            {
                "model": row["model"],
                "spins, n": value_text(row.get("n")),
                "instances": str(row["disorders"]),
                "Gibbs curve used": _CURVES.get(row.get("gibbs"), "–"),
            }
            for row in rows
        ]
    )


def _optimiser_row(summary: xr.Dataset) -> Cells:
    def values(name: str, default: str) -> str:
        found = summary[name].to_numpy().ravel().tolist() if name in summary.coords else [default]
        return ", ".join(map(value_text, found))

    return {
        "optimiser": values("optimiser", "ga"),
        "population": values("population", "–"),
        "generations": f"{int(summary['generation'][-1]):,}",
        "settings": f"{summary['runs'].size // summary.sizes['model']:,}",
        "runs": f"{int(summary['runs'].sum()):,}",
    }


def _span(row: Mapping[str, Any], name: str, style: str) -> str:
    """A value with an interval that may be lopsided."""
    low, high = row[f"{name}_low"], row[f"{name}_high"]
    if pd.isna(row[name]):
        return "–"
    end = "∞" if high == math.inf else format(high, style)
    return format(row[name], style) + ("" if pd.isna(low) else f" ({low:{style}} to {end})")


def _xi_row(row: Mapping[str, Any]) -> Cells:
    slopes = f"{row['xi_min']:z.2f} to {row['xi_max']:z.2f}"
    return {
        "ξ": tables.with_margin(row, "xi"),
        "slope's range": "–" if pd.isna(row["xi_min"]) else slopes,
        "window": tables.window(row),
        "verdict": row["verdict"],
        "ξ matched": tables.with_margin(row, "xi_matched"),
        "note": row["note"],
    }


def _plateau_row(row: Mapping[str, Any]) -> Cells:
    start = "still cooling" if row["still_cooling"] else _span(row, "t_plateau", ",.0f")
    return {
        "plateau from t": start,
        "its T": tables.with_margin(row, "temperature_plateau", ".3g"),
        "T at the window's end": tables.with_margin(row, "temperature_window_end", ".3g"),
        "final T": tables.with_margin(row, "temperature_final", ".3g"),
        "Gibbsian up to t": _span(row, "t_gibbs", ",.0f"),
    }


def _residual_row(row: Mapping[str, Any]) -> Cells:
    return {
        "residual": tables.with_margin(row, "residual", ".3g"),
        "best member": tables.with_margin(row, "residual_best", ".3g"),
        "one quench": tables.with_margin(row, "residual_quench", ".3g"),
        "exponent": tables.with_margin(row, "residual_exponent"),
        "window": tables.window(row, "residual_"),
        "ground": row["ground"],
        "note": row["note"],
    }


def _race_row(row: Mapping[str, Any]) -> Cells:
    return {
        "residual at the budget": tables.with_margin(row, "residual_at_budget", ".3g"),
        "behind the best": _span(row, "behind_best", ".2g"),
        "success": _span(row, "success", ".0%"),
        "evaluations to the target": _span(row, "evaluations_to_target", ".2g"),
        "note": row["note"],
    }
