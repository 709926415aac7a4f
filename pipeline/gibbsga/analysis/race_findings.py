"""Who is ahead in a race, in plain sentences for the terminal and the report."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gibbsga.analysis.race import MOST_OF, in_race_form, race_table

# Among those that tie, as when all solve every instance, the quickest comes first.
RANKING = ("behind_best", "residual_at_budget", "evaluations_to_target")


def entrant(optimiser: str, setting: str) -> str:
    return f"{optimiser} ({setting})" if setting else optimiser


def standings(race: xr.Dataset) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each model's rows of the table, the leader first, with each entrant's `name` and quench."""
    race = in_race_form(race)
    pairs = zip(*(race[key].to_numpy().ravel() for key in ("optimiser", "setting")), strict=True)
    names = [entrant(*pair) for pair in pairs]
    quench = race["residual_quench"].broadcast_like(race["budget"]).to_numpy().ravel()
    table = race_table(race).assign(name=names * race.sizes["model"], residual_quench=quench)
    for model, rows in table.groupby("model", sort=False):
        yield str(model), rows.sort_values(list(RANKING), kind="stable")


def leaders(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    """The first rows of a model's standings, and the best of every optimiser."""
    return rows[(np.arange(len(rows)) < count) | ~rows["optimiser"].duplicated()]


def winners(race: xr.Dataset) -> list[str]:
    """A few sentences for each model."""
    return [verdict(model, rows) for model, rows in standings(race)]


def verdict(model: str, rows: pd.DataFrame) -> str:
    racing = rows[rows["behind_best"].notna()].to_dict("records")
    if not racing:
        return f"On {model} there is no race: {rows['note'].iloc[0]}."
    leader, *rest = racing
    text = (
        f"On {model}, after {leader['budget']:,.0f} evaluations, {leader['name']} leaves "
        f"{'the least energy, ' * (bool(rest) and leader['behind_best'] == 0)}"
        f"{leader['residual_at_budget']:.2g} per spin"
    )
    quench = leader["residual_quench"]
    text += "." if pd.isna(quench) else f", where one quench leaves {quench:.2g}."
    # The best of another optimiser says more than a neighbouring setting does.
    rivals = [row for row in rest if row["optimiser"] != leader["optimiser"]] or rest
    if rivals:
        text += f" {_gap(rivals[0])}"
    if len(rest) > 1 and pd.notna(leader["behind_best_low"]):
        beaten = sum(row["behind_best_low"] > 0 for row in rest)
        text += f" It is significantly ahead of {beaten or 'none'} of the {len(rest)} others."
    if early := [row for row in racing if row["evaluations_used"] < MOST_OF * row["budget"]]:
        name, used = early[0]["name"], early[0]["evaluations_used"]
        text += f" The budget is too small for {name}, last recorded within it at {used:,.0f}"
        text += f", and for {len(early) - 1} more." if len(early) > 1 else "."
    if missing := len(rows) - len(racing):
        text += f" {missing} of {len(rows)} entrants are left out; see the notes in race.csv."
    return text


def _gap(row: dict[str, Any]) -> str:
    name, gap = row["name"], row["behind_best"]
    if gap == 0:
        return f"It ties with {name}."
    text = f"It leads {name} by {gap:.2g}"
    if pd.isna(row["behind_best_low"]):
        return f"{text}, but one sample cannot show whether that is chance."
    interval = f"(95%: {row['behind_best_low']:.2g} to {row['behind_best_high']:.2g})"
    return f"{text} {interval}, which is {'not ' * (row['behind_best_low'] == 0)}significant."
