"""The search for ground states and curves, beside dwave-samplers' tabu search."""

import time

import dimod
import numpy as np
from dwave.samplers import TabuSampler

from gibbsga.models.generators import generate_instance
from gibbsga.thermometer.survey import survey


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def against_tabu():
    """Ten fresh SK instances, n = 500; tabu search gets the time of our curve and ground state."""
    survey(generate_instance("sk", (30,)), with_curve=True)
    root_seed = int(np.random.default_rng().integers(2**32))
    print(f"root seed {root_seed}\n")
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
