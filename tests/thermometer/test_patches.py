"""Planar patches, against elimination, which is exact on the same spins."""

import numpy as np
import pytest

from gibbsga.models.generators import generate_instance
from gibbsga.models.instance import make_instance
from gibbsga.thermometer import patches
from gibbsga.thermometer.renormalisation import contract
from gibbsga.thermometer.survey import survey
from solvable import shuffled, strip


def carry_on():
    pass


def lattice(*shape, couplings="gaussian", kept=1.0):
    """With few bonds `kept`, it has bridges, trees and loose spins."""
    whole, rng = generate_instance("lattice", shape, couplings=couplings), np.random.default_rng(0)
    bonds = rng.random(len(whole.weights)) < kept
    terms = whole.first[bonds], whole.second[bonds], 1.0 * whole.weights[bonds], np.zeros(whole.n)
    return shuffled(make_instance(*terms), rng)


@pytest.mark.parametrize(
    "instance",
    [
        lattice(14, 14),
        lattice(14, 14, couplings="bimodal"),
        strip(6, 40, np.random.default_rng(0)),
        lattice(14, 14, couplings="bimodal", kept=0.6),
        lattice(14, 14, kept=0.2),
    ],
)
def test_a_patch_is_solved_exactly(instance):
    rng, found = np.random.default_rng(1), patches.planar_patches(instance, carry_on)
    assert found
    for patch in found:
        spins = rng.choice([-1, 1], instance.n).astype(np.int8)
        smaller, flips = contract(instance, spins, patch.nodes)
        exact = survey(smaller, with_curve=False)
        assert exact.exact
        flips[flips == 0] = exact.spins
        lowest = instance.integer_energy(spins * flips[patch.nodes])
        assert instance.integer_energy(patches._solve(instance, patch, spins)) == lowest


def test_a_cubic_lattice_has_none():
    assert not patches.planar_patches(lattice(6, 6, 6), carry_on)
