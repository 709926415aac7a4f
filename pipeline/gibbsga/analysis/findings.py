"""What summaries show, in plain sentences for the terminal and the report."""

import pandas as pd
import xarray as xr

from gibbsga.analysis import tables
from gibbsga.analysis.agreement import AGREEMENT
from gibbsga.analysis.cooling import VERDICTS
from gibbsga.analysis.uncertainty import with_bounds

# A variance ratio passes for 1 if its interval meets the first range and lies within the second.
_NEAR_ONE = 0.8, 1.25
_KNOWN_WELL = 0.5, 2
_MOST_NAMES = 6

_WARNINGS = {
    "given_refuted": "The ground_energy given for {models} is wrong: the search or a run "
    "contradicts it. Residuals use the lowest energy found.",
    "given_unreached": "Nothing reached the ground_energy given for {models}, and residuals are "
    "measured from it; check that it is the total energy, and not a cut.",
    "undecided": "Some rows of {models} are undecided; {to_decide}.",
    "still_cooling": "Some rows of {models} are still cooling, or too noisy to show a plateau. "
    "Their ξ is fitted up to the last generation, and may move; {more_generations}.",
    "cools_on": "Some rows of {models} cool on after their plateau. A longer run may end "
    "colder, but will give the same ξ.",
    "disagreed": "Independent searches disagreed on some instances of {models}; their ground "
    "energies or curves may be too high. Raise that model's effort, with another --out.",
    "unresolved": "Some runs on {models} got colder than their Gibbs curve supports. Those "
    "temperatures enter no fit and no table.",
}


def _rows(summaries: tuple[xr.Dataset, ...], *columns: str) -> pd.DataFrame:
    """The rows that have runs."""
    rows = tables.joined(summaries, ("runs", *columns))
    return rows[rows["runs"] > 0]


def _listed(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more:,} more" if more > 0 else "")


def _range(values: pd.Series, style: str = ".2f") -> str:
    low, high = (format(end, style) for end in (values.min(), values.max()))
    return low if low == high else f"{low} to {high}"


def cooling(*summaries: xr.Dataset) -> str:
    flags = "plateau", "cools_on", "still_cooling"
    rows = _rows(summaries, "verdict", "xi", "xi_min", "xi_max", *flags)
    states = {
        "levels off": rows["plateau"] & ~rows["cools_on"],
        "cools on after a plateau": rows["cools_on"],
        "shows no plateau yet": rows["still_cooling"],
    }
    if len(rows) == 1:
        row = rows.iloc[0]
        exponent = f", with ξ = {row['xi']:.2f} and slopes of {_range(row[['xi_min', 'xi_max']])}"
        state = "".join(f" β {text}." for text, chosen in states.items() if chosen.any())
        verdict = row["verdict"] + ("" if pd.isna(row["xi"]) else exponent)
        return f"The verdict is {verdict}: {VERDICTS[row['verdict']]}.{state}"
    counts = {name: int((rows["verdict"] == name).sum()) for name in VERDICTS}
    lawful = counts.pop("power-law")
    sentence = (
        f"β ∝ t^ξ is shown to hold for a decade or more in {lawful:,} of {len(rows):,} settings"
    )
    if lawful:
        sentence += f", with ξ = {_range(rows['xi'][rows['verdict'] == 'power-law'])}"
    if others := ", ".join(f"{count:,} {name}" for name, count in counts.items() if count):
        sentence += f" ({'the rest: ' * bool(lawful)}{others})"
    told = [f"{text} in {chosen.sum():,}" for text, chosen in states.items() if chosen.any()]
    return f"{sentence}. β {'; it '.join(told)}." if told else f"{sentence}."


def stopping(*summaries: xr.Dataset) -> str:
    """When the plateaus start, and their temperatures on the first few models."""
    rows = _rows(summaries, "t_plateau", "temperature_plateau")
    rows = rows[rows["temperature_plateau"].notna()]
    if rows.empty:
        return ""
    models = rows.groupby("model", sort=False)["temperature_plateau"]
    places = [f"{_range(values, '.3g')} on {model}" for model, values in list(models)[:4]]
    return (
        f"The plateau starts at generation {_range(rows['t_plateau'], ',.0f')}, with T = "
        f"{', '.join(places)}{', and so on' * (len(models) > len(places))}."
    )


def gibbsianity(*summaries: xr.Dataset) -> str:
    """Over which generations the runs pass both tests of a Gibbs sample."""
    rows = _rows(summaries, "parted", *with_bounds("t_gibbs", "gibbs_variance_ratio"))
    parted = rows["parted"]
    if not (parted | rows["t_gibbs"].notna()).any():
        return (
            "These runs cannot show whether the population is a Gibbs sample. That takes "
            "beta_local, from enough samples to compare it with beta_matched."
        )

    # Noise alone may keep the thermometers from parting, so agreement must be shown, and late.
    rows["shown"] = (rows["t_gibbs"] > 0) & (10 * rows["t_gibbs_low"] >= rows["t_gibbs"])

    def share(chosen: pd.Series) -> str:
        return f"{chosen.sum():,} of {len(rows):,} settings" if len(rows) > 1 else "this setting"

    sentences = []
    if (chosen := parted & (rows["t_gibbs"] > 0)).any():
        sentences.append(
            f"In {share(chosen)} the two thermometers agree within {AGREEMENT:.0%} up to "
            f"generation {_range(rows['t_gibbs'][chosen], ',.0f')}, and then part. After that the "
            "population is no Gibbs sample, and its temperature only restates its mean energy."
        )
    if (chosen := parted & ~(rows["t_gibbs"] > 0)).any():
        sentences.append(
            f"In {share(chosen)} the two thermometers disagree from the first generation, so the "
            "population is no Gibbs sample."
        )
    if (chosen := rows["shown"] & ~parted).any():
        sentences.append(
            f"In {share(chosen)} the two thermometers are not seen to part, and they agree within "
            f"{AGREEMENT:.0%} as late as generation {_range(rows['t_gibbs_low'][chosen], ',.0f')}."
        )
    if (chosen := ~rows["shown"] & ~parted).any():
        sentences.append(f"In {share(chosen)} the data cannot show whether the thermometers agree.")
    return " ".join(sentences + _variance_test(rows[rows["t_gibbs"] > 0]))


def _variance_test(agreeing: pd.DataFrame) -> list[str]:
    ratio, low, high = (agreeing[name] for name in with_bounds("gibbs_variance_ratio"))
    if low.isna().all():
        return ["The test of the energy's variance needs more seeds."] if len(agreeing) else []
    fails = (high < _NEAR_ONE[0]) | (low > _NEAR_ONE[1])
    passes = agreeing["shown"] & ~fails & (low > _KNOWN_WELL[0]) & (high < _KNOWN_WELL[1])
    outcomes = {
        "the runs behave there as a Gibbs sample": passes.sum(),
        "the runs are no Gibbs sample even there": fails.sum(),
        "the samples are too few to tell": (~passes & ~fails).sum(),
    }
    if len(agreeing) == 1:
        told = f"So {max(outcomes, key=outcomes.__getitem__)}."
    else:
        told = " ".join(
            f"In {count:,} of the {len(agreeing):,} settings tested, {text}."
            for text, count in outcomes.items()
            if count
        )
    return [
        "Over the last decade of agreement, the energy's variance over all runs is "
        f"{_range(ratio)} times a Gibbs sample's. {told}"
    ]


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
    flags = [name for name in _WARNINGS if name != "undecided"]
    remedies = ["to_decide", "more_generations"]
    rows = tables.joined(summaries, [*flags, *remedies, "verdict", "resampled", "runs"])
    rows["undecided"] = rows["verdict"] == "undecided"
    rows["still_cooling"] &= rows["more_generations"] != ""
    found = []
    for flag, text in _WARNINGS.items():
        # Models that need the same advice share a sentence.
        models: dict[str, list[str]] = {}
        for row in rows[rows[flag]].drop_duplicates(["model", *remedies]).to_dict("records"):
            models.setdefault(text.format_map(row | {"models": "{}"}), []).append(row["model"])
        found += [told.format(_listed(names)) for told, names in models.items()]
    if (rows["resampled"] == "seeds").any():
        found.append("With a single instance, intervals come from its seeds and hold for it alone.")
    if rows.groupby(["model", "optimiser"])["runs"].nunique().max() > 1:
        found.append("The sweep is unfinished, so rows differ in their numbers of runs.")
    return found
