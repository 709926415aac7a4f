"""The search for ground states and curves, against exact answers and beside its peers."""

import json
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pymatching
from scipy import sparse

from gibbsga.models.generators import generate_instance
from gibbsga.models.instance import make_instance
from gibbsga.thermometer import costs
from gibbsga.thermometer.curve import matched_beta
from gibbsga.thermometer.reweighting import estimate_curve
from gibbsga.thermometer.survey import search, survey
from gibbsga.thermometer.tempering import Tempering, design_ladder
from printing import heading, row

ROOT = Path(__file__).parent.parent
sys.path.append(str(ROOT / "tests"))

import solvable  # noqa: E402

RELEASED = "4e18ede"


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def compile_kernels():
    for kind, shape in (("sk", (30,)), ("sk", (160,)), ("lattice", (10, 10))):
        search(generate_instance(kind, shape), True, effort=0.1)


def fresh_seed():
    seed = int(os.environ.get("GIBBSGA_BENCH_SEED") or np.random.default_rng().integers(2**32))
    print(f"root seed {seed}\n")
    return seed


def matched_torus(side, couplings, root_seed, disorder):
    """A torus and its exact ground energy, by a minimum-weight matching of frustrated plaquettes.

    The matching solves the best of the four ways to close the lattice, periodic or antiperiodic
    along each axis, so that one is returned.
    """
    drawn = generate_instance(
        "lattice", (side, side), couplings=couplings, root_seed=root_seed, disorder=disorder
    )
    sites = np.arange(side * side).reshape(side, side)
    right, below, above, left = (
        np.roll(sites, shift, axis).ravel() for shift, axis in ((-1, 1), (-1, 0), (1, 0), (1, 1))
    )
    first, second = np.tile(sites.ravel(), 2), np.append(right, below)
    weights = drawn.matrix[first, second].astype(float)
    bonds = np.tile(np.arange(len(first)), 2)
    plaquettes = sparse.csc_matrix(
        (np.ones(len(bonds), np.uint8), (np.concatenate([first, above, left]), bonds))
    )
    matching = pymatching.Matching(plaquettes, weights=np.abs(weights))
    broken = matching.decode(plaquettes @ (weights < 0) % 2)
    products = (np.sign(weights) * (1 - 2.0 * broken)).reshape(2, side, side)
    closed = weights.reshape(2, side, side).copy()
    closed[0, :, -1] *= products[0, 0].prod()
    closed[1, -1] *= products[1, :, 0].prod()
    instance = make_instance(
        first, second, closed.ravel() * drawn.unit, np.zeros(side * side), energy_scale=1
    )
    return instance, drawn.unit * np.abs(weights) @ (2.0 * broken - 1)


def tori():
    """32 × 32 lattices with shuffled labels, against Pfaffians and Kaufman's ferromagnet."""
    compile_kernels()
    rng = np.random.default_rng(fresh_seed())
    heading("instance", "s", "above ground", "error to T = 0.3", "stated", "T resolved", "agreed")
    beta = np.arange(0.01, 1, 0.005)
    ferromagnet = generate_instance("lattice", (32, 32), j0=1, j=0)
    cases = [("ferromagnet", ferromagnet, -2, beta, solvable.kaufman_energy(32, beta))]
    for name, instance, ground, beta, energy in [*cases, *solvable.pfaffian_tori(32)]:
        found, seconds = timed(survey, solvable.shuffled(instance, rng), True)
        errors = np.abs(solvable.energy_at(found.curve, beta) - energy)
        row(
            name,
            f"{seconds:.1f}",
            f"{instance.per_spin(found.energy) - ground:.6f}",
            f"{errors[beta < 4].max():.5f}",
            f"{found.curve_error:.5f}",
            f"{1 / found.curve_beta_max:.2f}",
            found.agreed,
        )


def large_lattices():
    """Ground states of fresh square lattices with shuffled labels, against exact matchings."""
    compile_kernels()
    root_seed = fresh_seed()
    rng = np.random.default_rng(root_seed)
    heading(
        "couplings", "side", "curve", "instances", "most s", "exact", "worst per spin", "agreed"
    )
    for couplings in ("gaussian", "bimodal"):
        for side, count, with_curve in ((32, 8, False), (80, 1, True)):
            results = []
            for disorder in range(count):
                instance, ground = matched_torus(side, couplings, root_seed, disorder)
                found, seconds = timed(survey, solvable.shuffled(instance, rng), with_curve)
                results.append((seconds, instance.total(found.energy) - ground, found.agreed))
            seconds, excess, agreed = np.transpose(results)
            worst = f"{excess.max() / side**2:.6f}"
            exact, most = (excess < 1e-4).sum(), f"{seconds.max():.1f}"
            row(couplings, side, with_curve, count, most, exact, worst, int(agreed.sum()))


def agreement():
    """How often a search without a curve claims agreement on a wrong ground state."""
    root_seed = fresh_seed()
    heading("side", "effort", "searches", "wrong", "agreed", "wrong and agreed")
    for side, effort in ((16, 0.015), (24, 0.03), (32, 0.06), (48, 0.002)):
        results = []
        for disorder in range(24):
            couplings = "bimodal" if disorder % 3 else "gaussian"
            instance, ground = matched_torus(side, couplings, root_seed, disorder)
            found = survey(instance, False, effort)
            wrong = instance.total(found.energy) > ground + 1e-4
            results.append((wrong, found.agreed, wrong and found.agreed))
        row(side, effort, len(results), *np.sum(results, axis=0))


def g22():
    """Gset's G22, whose best known cut is 13359, as published and with shuffled labels."""
    folder = os.environ.get("GIBBSGA_TEST_DATA")
    if not folder:
        print("skipped: set GIBBSGA_TEST_DATA to a folder with instances/G22.txt")
        return
    compile_kernels()
    first, second, weights = np.loadtxt(Path(folder, "instances", "G22.txt"), int, skiprows=1).T
    published = make_instance(first - 1, second - 1, -1.0 * weights, np.zeros(2000))
    rng = np.random.default_rng(fresh_seed())
    heading("labels", "s", "cut", "agreed")
    for at in range(2):
        found, seconds = timed(
            survey, solvable.shuffled(published, rng) if at else published, False
        )
        cut = (weights.sum() - found.energy) // 2
        row("shuffled" if at else "published", f"{seconds:.1f}", cut, found.agreed)


def solved_cases(root_seed):
    """Instances with their ground energy per spin and exact energies at some β, and efforts."""
    rng, beta = np.random.default_rng(root_seed), np.geomspace(0.05, 5, 40)
    for _, *case in solvable.pfaffian_tori(16):
        yield *case, (0.004, 0.04, 1)
    for _, *case in solvable.pfaffian_tori(32):
        yield *case, (0.002, 0.02, 0.12)
    for side in (12, 16, 24):
        ferromagnet = generate_instance("lattice", (side, side), j0=1, j=0)
        energy = solvable.kaufman_energy(side, beta / 5)
        yield solvable.shuffled(ferromagnet, rng), -2, beta / 5, energy, (0.006, 0.06, 0.6)
    for disorder in range(48):
        parts = [generate_instance("sk", (18,), root_seed=root_seed, disorder=disorder)]
        parts.append(solvable.strip(3 + disorder % 4, 60, rng, field=0.3 * (disorder % 3)))
        for instance in parts:
            ground, energy = solvable.exact_answers(instance, beta)
            yield instance, ground, beta, energy, [(0.002, 0.04, 1)[disorder // 4 % 3]]


def calibration():
    """Stated errors and agreement on instances with exact answers, at full and at low effort."""
    results = []
    for instance, ground, beta, energy, efforts in solved_cases(fresh_seed()):
        for effort in efforts:
            found = search(instance, True, effort)
            error = np.abs(solvable.energy_at(found.curve, beta) - energy).max()
            read = matched_beta(found.curve, energy)[0]
            shown = (read <= found.curve_beta_max) & (beta > 0.1)
            misread = np.abs(beta / read - 1)[shown].max(initial=0) > 0.1
            # The Pfaffians' ground energies are lower bounds, or missing.
            wrong = instance.per_spin(found.energy) > ground + 1e-4
            covered = error < 2 * found.curve_error
            results.append((effort == 1, 1, covered, misread, wrong, wrong and found.agreed))
    names = ["default effort", "searches", "error under twice the stated", "a shown T off by 10%"]
    names += ["wrong ground state", "and agreed"]
    heading(*names)
    for totals in pd.DataFrame(results, columns=names).groupby(names[0]).sum().itertuples():
        row(*totals)


def predictions():
    """The CPU time and memory of a survey, beside what `plan` expects."""
    compile_kernels()
    survey(generate_instance("sk", (10,)), True)
    heading("model", "curve", "s", "expected", "MB", "expected")
    models = [("chain", (2000,), None), *(("sk", (n,), None) for n in (20, 50, 150, 500))]
    models += [("lattice", shape, None) for shape in ((16, 16), (6, 6, 6), (10, 10, 10))]
    models += [("regular", (500,), 3), ("diluted", (400,), 10), ("sk", (2000,), None)]
    for kind, shape, degree in models:
        for with_curve in (False, True):
            instance = generate_instance(kind, shape, degree=degree)
            seconds = timed(survey, instance, with_curve)[1]
            # Tracing slows the survey, so it gets a run of its own, on a copy with nothing cached.
            tracemalloc.start()
            survey(replace(instance), with_curve)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            expected = costs.survey_seconds(instance.size, with_curve, 1)
            times = f"{seconds:.3g}", f"{expected:.3g}"
            memory = (
                f"{peak / 1e6:.1f}",
                f"{costs.survey_bytes(instance.size, with_curve, 1) / 1e6:.1f}",
            )
            row(f"{kind} {shape}", with_curve, *times, *memory)


_SURVEY_SK = """
import json, sys, time
import numpy as np
from scipy.interpolate import CubicHermiteSpline
from gibbsga.{models} import generate_instance
from gibbsga.{survey} import survey
root_seed, cases = json.loads(sys.argv[1])
for n in (30, 200, 500):
    survey(generate_instance("sk", (n,)), n == 200, 0.02)
results = []
for disorder, with_curve in cases:
    instance = generate_instance("sk", (500,), root_seed=root_seed, disorder=disorder)
    start = time.process_time()
    found = survey(instance, with_curve)
    seconds = time.process_time() - start
    curve = CubicHermiteSpline(*found.curve)(np.linspace(0, 5, 51)) if with_curve else [0] * 51
    results.append([seconds, found.energy, found.curve_error, *curve])
print(json.dumps(results))
"""


def _survey_sk(root_seed, cases):
    """For the release, then our code: the seconds, energy, stated error and curve of each case."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASED, "pipeline"])
        subprocess.run(["tar", "-xC", folder], input=archive, check=True)
        for source, models, module in (
            (Path(folder), "physics.models", "physics.survey"),
            (ROOT, "models.generators", "thermometer.survey"),
        ):
            script = _SURVEY_SK.format(models=models, survey=module)
            command = [sys.executable, "-c", script, json.dumps([root_seed, cases])]
            environment = os.environ | {"PYTHONPATH": str(source / "pipeline")}
            yield np.array(json.loads(subprocess.check_output(command, env=environment)))


def against_released():
    """One SK search at n = 500, beside 4e18ede. The paper's sweep needs only the ground state."""
    root_seed = fresh_seed()
    cases = [(disorder, False) for disorder in range(16)] + [(16, True), (17, True)]
    released, ours = _survey_sk(root_seed, cases)
    heading("search", f"{RELEASED}: s", "ours: s", "times as fast", "lower, equal, higher")
    for work, part in (("ground state", slice(16)), ("with its curve", slice(16, None))):
        before, after = released[part, 0].mean(), ours[part, 0].mean()
        order = np.sign(ours[part, 1] - released[part, 1])
        energies = ", ".join(str((order == sign).sum()) for sign in (-1, 0, 1))
        row(work, f"{before:.2f}", f"{after:.2f}", f"{before / after:.1f}", energies)


def _long_curve(root_seed, disorder):
    """The labels are shuffled, so that this run shares no random numbers with another."""
    instance = generate_instance("sk", (500,), root_seed=root_seed, disorder=disorder)
    instance = solvable.shuffled(instance, np.random.default_rng(root_seed))
    best = survey(instance, False).spins
    ladder = design_ladder(instance, best, 512, lambda: None)
    tempering = Tempering(instance, ladder, best, lambda: None)
    samples = tempering.run_until(32_768)
    lowest = int(instance.integer_energy(tempering.best))
    curve = estimate_curve(instance, ladder, samples, lowest).curve
    return solvable.energy_at(curve, np.linspace(0, 5, 51))


def sk_curves():
    """The curves of three SK instances, n = 500, beside 4e18ede's and those of far longer runs."""
    root_seed, disorders = fresh_seed(), range(3)
    long = np.array([_long_curve(root_seed, disorder) for disorder in disorders])
    heading("code", "s", "mean worst error", "stated")
    both = _survey_sk(root_seed, [(disorder, True) for disorder in disorders])
    for code, results in zip((RELEASED, "ours"), both, strict=True):
        seconds, _, stated = results[:, :3].mean(axis=0)
        error = np.abs(results[:, 3:] - long).max(axis=1).mean()
        row(code, f"{seconds:.2f}", f"{error:.5f}", f"{stated:.5f}")


def against_tabu():
    """Ten fresh SK instances, n = 500; tabu search gets the time of our curve and ground state."""
    import dimod
    from dwave.samplers import TabuSampler

    compile_kernels()
    root_seed = fresh_seed()
    print(
        "| with curve: s | energy | curve error | ground state only: s | energy | tabu: s "
        "| energy | ours |"
    )
    print("|---" * 8 + "|")
    for disorder in range(10):
        instance = generate_instance("sk", (500,), root_seed=root_seed, disorder=disorder)
        full, seconds = timed(survey, instance, with_curve=True)
        quick, quick_seconds = timed(survey, instance, with_curve=False)
        couplings = instance.first, instance.second, -instance.weights * instance.unit
        problem = dimod.BQM.from_numpy_vectors(np.zeros(500), couplings, 0, "SPIN")
        samples, their_seconds = timed(TabuSampler().sample, problem, timeout=round(1000 * seconds))
        theirs = instance.integer_energy(
            np.array([samples.first.sample[site] for site in range(500)])
        )
        highest = max(full.energy, quick.energy)
        print(
            f"| {seconds:.2f} | {instance.total(full.energy):.4f} | {full.curve_error:.4f} "
            f"| {quick_seconds:.2f} | {instance.total(quick.energy):.4f} "
            f"| {their_seconds:.2f} | {instance.total(theirs):.4f} "
            f"| {'ABOVE' if highest > theirs else 'equal' if highest == theirs else 'below'} |",
            flush=True,
        )


if __name__ == "__main__":
    checks = tori, large_lattices, g22, calibration, agreement, sk_curves, predictions
    named = {check.__name__: check for check in checks}
    if unknown := set(sys.argv[1:]) - set(named):
        sys.exit(f"no check {unknown.pop()!r}; choose from {', '.join(named)}")
    for name in sys.argv[1:] or named:
        print(f"\n## {name}: {named[name].__doc__}\n", flush=True)
        named[name]()
