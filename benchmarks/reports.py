"""What the report costs, beyond the runs and their reduction."""

import time

import numpy as np

import gibbsga
from gibbsga.analysis.report import compose


def report_cost():
    """Seconds and megabytes of the report with its race, for 72 rows and for 2,000."""
    costs = {}
    for values in ((3, 3, 4), (10, 10, 10)):
        ga = {
            "population": 20,
            "sigma": list(range(2, 2 + values[0])),
            "p_c": np.linspace(0.1, 1, values[1]).round(3).tolist(),
            "p_m": np.geomspace(0.001, 0.05, values[2]).round(4).tolist(),
        }
        models = {"chain": {"kind": "chain", "n": 100}, "sk": {"kind": "sk", "n": 20}}
        runs = gibbsga.run({"generations": 1000, "disorders": 4, "ga": ga, "models": models})
        summary, race = gibbsga.reduce(runs), gibbsga.race({"ga": runs})
        start = time.perf_counter()
        report = compose("benchmark", [summary], race, {})
        costs[summary["xi"].size] = time.perf_counter() - start, len(report.html.encode()) / 1e6
    return costs


if __name__ == "__main__":
    for rows, (seconds, megabytes) in report_cost().items():
        print(f"{rows:,} rows: {seconds:.2f} s, {megabytes:.2f} MB")
