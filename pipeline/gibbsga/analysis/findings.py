"""What a summary shows, in plain sentences for the terminal and the report."""

import numpy as np
import xarray as xr

from gibbsga.analysis import tables
from gibbsga.analysis.cooling import VERDICTS

_GIBBSIAN = 0.8, 1.25  # the range of variance_ratio that passes for 1


def _range(values: xr.DataArray, style: str = ".2f") -> str:
    low, high = (format(float(end), style) for end in (values.min(), values.max()))
    return low if low == high else f"{low} to {high}"


def _pooled(summaries: tuple[xr.Dataset, ...], *columns: str) -> xr.Dataset:
    return tables.joined(summaries, columns).to_xarray()


def cooling(*summaries: xr.Dataset) -> str:
    summary = _pooled(summaries, "verdict", "runs", "xi", "plateau")
    verdict, total = summary["verdict"], int((summary["runs"] > 0).sum())
    if verdict.size == 1:
        xi, name = summary["xi"].item(), verdict.item()
        exponent = "" if np.isnan(xi) else f", with ξ = {xi:.2f}"
        return f"The verdict is {name}{exponent}: {VERDICTS[name]}."
    counts = {name: int((verdict == name).sum()) for name in VERDICTS}
    lawful = counts.pop("power-law")
    sentence = f"β ∝ t^ξ holds for a decade or more in {lawful} of {total} settings"
    if lawful:
        sentence += f", with ξ = {_range(summary['xi'].where(verdict == 'power-law'))}"
    if others := ", ".join(f"{count} {name}" for name, count in counts.items() if count):
        sentence += f" ({'the rest: ' * bool(lawful)}{others})"
    return f"{sentence}; β levels off before the end in {int(summary['plateau'].sum())}."


def gibbsianity(*summaries: xr.Dataset) -> str:
    lasts = tuple(summary.isel(generation=-1, drop=True) for summary in summaries)
    ratio = _pooled(lasts, "variance_ratio")["variance_ratio"]
    defined = int(ratio.notnull().sum())
    if not defined:
        return "At the last generation every population lies outside its Gibbs curve's range."
    passing = int(((ratio >= _GIBBSIAN[0]) & (ratio <= _GIBBSIAN[1])).sum())
    judgement = (
        "By this test the population is not Gibbsian in any setting."
        if not passing
        else f"It lies between {_GIBBSIAN[0]} and {_GIBBSIAN[1]}, as a Gibbs sample's would, in "
        f"{passing} of {defined} settings."
    )
    return (
        f"At the last generation, the population's energy variance is {_range(ratio, '.2g')} times "
        f"that of a Gibbs sample of the same mean energy. {judgement}"
    )


def annealing(comparison: xr.Dataset) -> str:
    last = comparison.isel(generation=-1)
    sentence = f"Under {comparison.attrs['schedule']}, annealing ends "
    if last["difference_low"].isnull().all():
        below = int((last["difference"] < 0).sum())
        return f"{sentence}below the GA in {below} of {last['difference'].size} single runs."
    below, above = int((last["difference_high"] < 0).sum()), int((last["difference_low"] > 0).sum())
    return (
        f"{sentence}significantly below the GA's energy in {below} of {last['difference'].size} "
        f"settings, and above it in {above}."
    )


def warnings(*summaries: xr.Dataset) -> list[str]:
    """What a user must know before quoting the tables."""
    texts = {
        "given_refuted": "The ground_energy given for {} is wrong: the search or a run contradicts "
        "it. Residuals use the lowest energy found.",
        "given_unreached": "Nothing reached the ground_energy given for {}, and residuals are "
        "measured from it; check that it is the total energy, and not a cut.",
        "undecided": "In some no-growth rows of {}, β rises, but the samples are too few to be "
        "sure; add disorders.",
        "disagreed": "Independent searches disagreed on some instances of {}; their ground "
        "energies or curves may be too high. Raise that model's effort, with another --out.",
        "unresolved": "Some runs on {} got colder than the tempered curve resolves.",
    }
    found, summary = [], tables.joined(summaries, [*texts, "resampled", "runs"])
    for flag, text in texts.items():
        if summary[flag].any():
            found.append(text.format(", ".join(summary["model"][summary[flag]].unique())))
    if np.any(summary["resampled"] == "seeds"):
        found.append("With a single instance, intervals resample seeds and hold for it alone.")
    if summary.groupby(["model", "optimiser"])["runs"].nunique().max() > 1:
        found.append("The sweep is unfinished, so rows differ in their numbers of runs.")
    return found
