"""The few figures that stand for a whole sweep."""

from collections.abc import Sequence

import xarray as xr

from gibbsga.analysis.figures import curves
from gibbsga.analysis.figures.canvas import house_style


def overview(summaries: Sequence[xr.Dataset]) -> dict[str, str]:
    """SVG text by file name."""
    with house_style():
        return {
            f"{drawing.name}.svg": drawing.svg
            for summary in summaries
            for kind in (curves.TEMPERATURE, curves.LOCAL_EXPONENT, curves.RESIDUAL)
            for drawing in curves.draw_curves(summary, kind)
        }
