"""The report: one page that holds its own figures and needs no network.

It shows a bounded part of any sweep. The tables' files and `gibbsga.plot` have the rest.
"""

import base64
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jinja2
import xarray as xr

from gibbsga.analysis import findings, race_findings, report_tables
from gibbsga.analysis.cooling import VERDICTS
from gibbsga.analysis.figures.overview import annealing_figures, overview, race_figure

_MOST_MODELS, _MOST_OPTIMISERS, _MOST_ANNEALINGS = 6, 8, 4


class Report(NamedTuple):
    html: str
    figures: dict[str, str]  # SVG text by file name


def compose(
    title: str,
    summaries: Sequence[xr.Dataset],
    race: xr.Dataset | None,
    annealings: Mapping[str, xr.Dataset],
) -> Report:
    """`summaries` has one for each optimiser, and `annealings` are comparisons by file stem."""
    figures, tables = overview(summaries), report_tables.summary_tables(summaries)
    winners, target = [], 0.0
    if race is not None and race.sizes["entrant"] > 1 and race["work_curve"].notnull().any():
        figures["race.svg"] = race_figure(race)
        some = race.isel(model=slice(None, None, -(-race.sizes["model"] // _MOST_MODELS)))
        winners, target = race_findings.winners(some), float(race["target"].max())
        tables["race"] = report_tables.race_table(some, race["budget"].size)
    annealed = []
    for stem, comparison in list(annealings.items())[:_MOST_ANNEALINGS]:
        drawn = annealing_figures(stem, comparison)
        figures |= drawn
        annealed.append((findings.annealing(comparison), list(drawn)))
    named = {_name(summary): summary for summary in summaries[:_MOST_OPTIMISERS]}
    several = len(summaries) > 1
    verdicts = {row["verdict"] for row in tables["xi"].rows if "verdict" in row}
    html = _template().render(
        title=title,
        race_leads=several and bool(winners),
        cooling=findings.cooling(*summaries),
        stopping=findings.stopping(*summaries),
        gibbsianity=findings.gibbsianity(*summaries),
        gibbsianities={name: findings.gibbsianity(named[name]) for name in named if several},
        winners=winners,
        target=target,
        warnings=findings.warnings(*summaries),
        figures=figures,
        tables=tables,
        window=next(filter(None, (_attribute(summary, "window") for summary in summaries)), None),
        verdicts={name: VERDICTS[name] for name in VERDICTS if name in verdicts},
        annealings=annealed,
        sweeps={
            name: json.dumps(_attribute(summary, "sweep"), indent=2, ensure_ascii=False)
            for name, summary in named.items()
        },
        versions=list(
            dict.fromkeys(
                ", ".join(f"{library} {version}" for library, version in libraries.items())
                for summary in summaries
                for libraries in _attribute(summary, "versions") or ()
            )
        ),
    )
    return Report(html, figures)


def _name(summary: xr.Dataset) -> str:
    return str(summary["optimiser"].item()) if "optimiser" in summary.coords else "ga"


def _attribute(summary: xr.Dataset, name: str) -> Any:
    return json.loads(summary.attrs.get(name, "null"))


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
