"""The report: one page that holds its own figures and needs no network."""

import base64
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jinja2
import pandas as pd
import xarray as xr

from gibbsga.analysis import findings, tables
from gibbsga.analysis.cooling import VERDICTS
from gibbsga.analysis.figures import curves
from gibbsga.analysis.figures.bonds import draw_bonds
from gibbsga.analysis.figures.canvas import Drawing, house_style
from gibbsga.analysis.figures.dependence import draw_dependence

_MOST_ROWS = 2000


class Section(NamedTuple):
    heading: str
    text: str
    drawings: list[Drawing]


class Report(NamedTuple):
    html: str
    figures: dict[str, str]  # SVG text by file name


def compose(
    title: str,
    summaries: Sequence[xr.Dataset],
    race: xr.Dataset | None,
    annealings: Mapping[str, xr.Dataset],
) -> Report:
    """`annealings` are comparisons by file stem."""
    parts = sections(summaries[0], None, dict(annealings))
    figures = {f"{drawing.name}.svg": drawing.svg for part in parts for drawing in part.drawings}
    return Report(render(title, summaries[0], parts), figures)


def sections(
    summary: xr.Dataset, bonds: xr.Dataset | None, annealings: dict[str, xr.Dataset]
) -> list[Section]:
    """Every figure, with the words that go with it. `annealings` are comparisons by file stem."""
    with house_style():
        return [section for section in _sections(summary, bonds, annealings) if section.drawings]


def _sections(
    summary: xr.Dataset, bonds: xr.Dataset | None, annealings: dict[str, xr.Dataset]
) -> Iterator[Section]:
    def draw(*kinds: curves.Kind) -> list[Drawing]:
        return [drawing for kind in kinds for drawing in curves.draw_curves(summary, kind)]

    yield Section(
        "Temperature",
        "T is one over the mean learned β; bands are 95% intervals. A power law is a straight "
        "line here. Curves break off where β is not positive. "
        "The first generations show the learner forgetting its start, t0.",
        draw(curves.TEMPERATURE),
    )
    yield Section(
        "Local exponent",
        "The slope of ln β on ln t through neighbouring points. It is level where a power "
        "law holds, and zero on a plateau.",
        draw(curves.LOCAL_EXPONENT),
    )
    yield Section(
        "Residual energy",
        "The population's mean energy above each instance's ground state. The fit covers the "
        "middle half of the fall. A curve ends where it reaches zero.",
        draw(curves.RESIDUAL),
    )
    yield Section(
        "Dependence on the settings",
        "Each setting is a point, with its 95% interval. Lines join settings that differ only "
        "along the horizontal axis, whose values are evenly spaced.",
        list(draw_dependence(summary)),
    )
    yield Section(
        "Is the population Gibbsian?",
        findings.gibbsianity(summary),
        draw(curves.VARIANCE_RATIO, curves.DIVERSITY),
    )
    yield Section(
        "Bonds",
        "A Gibbs sample of the chain satisfies every bond with probability 1/(1 + exp(−2β|J|)). "
        "Single bonds at 0 or 1 mean that all members agree on them.",
        [draw_bonds(bonds)] if bonds else [],
    )
    for stem, comparison in annealings.items():
        yield Section(
            "Annealing",
            f"{findings.annealing(comparison)} An annealer in equilibrium on the learned schedule "
            "has the GA's energy by construction, so there the difference measures its lag.",
            list(curves.draw_curves(comparison, curves.ANNEALING._replace(name=stem))),
        )


def render(title: str, summary: xr.Dataset, parts: Sequence[Section]) -> str:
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
    keys = [str(name) for name in summary["xi"].dims]
    return environment.get_template("report.html").render(
        title=title,
        finding=findings.cooling(summary),
        warnings=findings.warnings(summary),
        sections=parts,
        verdicts=VERDICTS,
        settings=summary["xi"].size,
        runs=int(summary["runs"].sum()),
        generations=int(summary["generation"][-1]),
        window=json.loads(summary.attrs["window"]),
        most_panels=curves.MOST_PANELS,
        xi=[_xi_row(keys, row) for row in _rows(tables.xi_table(summary))],
        residual=[_residual_row(keys, row) for row in _rows(tables.residual_table(summary))],
        sweep=json.dumps(json.loads(summary.attrs["sweep"]), indent=2, ensure_ascii=False),
        versions=json.loads(summary.attrs["versions"]),
    )


def _rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    return table.head(_MOST_ROWS).to_dict("records")


def _xi_row(keys: list[str], row: dict[str, Any]) -> dict[str, Any]:
    return {key: row[key] for key in keys} | {
        "ξ": tables.with_margin(row, "xi"),
        "ξ matched": tables.with_margin(row, "xi_matched"),
        "window": tables.window(row),
        "verdict": row["verdict"],
        "halves": f"{row['xi_first_half']:.2f}, {row['xi_second_half']:.2f}"
        if math.isfinite(row["xi"])
        else "–",
        "tail": tables.with_margin(row, "xi_tail"),
        "final T": tables.with_margin(row, "temperature_final", ".3g"),
        "runs": row["runs"],
        "note": row["note"],
    }


def _residual_row(keys: list[str], row: dict[str, Any]) -> dict[str, Any]:
    return {key: row[key] for key in keys} | {
        "residual": tables.with_margin(row, "residual", ".3g"),
        "best member": tables.with_margin(row, "residual_best", ".3g"),
        "exponent": tables.with_margin(row, "residual_exponent"),
        "window": tables.window(row, "residual_"),
        "ground": row["ground"],
        "runs": row["runs"],
        "note": row["note"],
    }
