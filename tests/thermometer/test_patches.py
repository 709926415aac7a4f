"""Matchings against networkx's, and planar patches against elimination on the same spins."""

import networkx as nx
import numpy as np
import pytest

from gibbsga.models.generators import generate_instance
from gibbsga.models.instance import make_instance
from gibbsga.thermometer import patches
from gibbsga.thermometer.blossom import cheapest_matching
from gibbsga.thermometer.faces import bonds_between_faces
from gibbsga.thermometer.renormalisation import contract
from gibbsga.thermometer.survey import survey
from solvable import shuffled, strip


def carry_on():
    pass


@pytest.mark.parametrize("steps", [3, 8, 10**9])
def test_matchings_are_perfect_and_as_cheap_as_those_of_networkx(steps):
    """Distances in the plane nest many blossoms, and few steps make many ties."""
    rng = np.random.default_rng(steps)
    for count in 2 * rng.integers(1, 25, 120):
        pairs = np.vstack(
            [np.arange(count).reshape(-1, 2), rng.integers(count, size=(4 * count, 2))]
        )
        ends = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]]), axis=0)
        places = rng.random(count) + 1j * rng.random(count)
        costs = (steps * abs(places[ends[:, 0]] - places[ends[:, 1]])).astype(int)
        graph = nx.Graph()
        graph.add_weighted_edges_from(np.column_stack([ends, costs]).tolist())
        least = sum(graph.edges[edge]["weight"] for edge in nx.min_weight_matching(graph))
        matched = cheapest_matching(ends, costs, count, given=0)
        assert sorted(ends[matched].ravel()) == list(range(count))
        assert costs[matched].sum() == least


def lattice(*shape, couplings="gaussian", kept=1.0):
    whole, rng = generate_instance("lattice", shape, couplings=couplings), np.random.default_rng(0)
    bonds = rng.random(len(whole.weights)) < kept
    terms = whole.first[bonds], whole.second[bonds], 1.0 * whole.weights[bonds], np.zeros(whole.n)
    return shuffled(make_instance(*terms), rng)


def on(graph):
    rng = np.random.default_rng(0)
    first, second = np.transpose(nx.convert_node_labels_to_integers(graph).edges)
    weights = rng.normal(size=len(first))
    return shuffled(make_instance(first, second, weights, np.zeros(len(graph))), rng)


WHOLE = {
    "square": (lattice(14, 14), 14 * 14),
    "bimodal": (lattice(14, 14, couplings="bimodal"), 14 * 14),
    "open": (strip(6, 40, np.random.default_rng(0)), 5 * 39 + 1),
    "triangular": (on(nx.triangular_lattice_graph(12, 24, periodic=True)), 12 * 24),
    "honeycomb": (on(nx.hexagonal_lattice_graph(12, 12, periodic=True)), 12 * 12),
    "kagome": (on(nx.line_graph(nx.hexagonal_lattice_graph(8, 8, periodic=True))), 3 * 8 * 8),
}


@pytest.mark.parametrize(("instance", "count"), WHOLE.values(), ids=WHOLE)
def test_every_face_of_a_lattice_is_found(instance, count):
    bonds, faces = bonds_between_faces(instance)
    assert bonds.tolist() == list(range(len(instance.weights)))
    assert len(np.unique(faces)) == count


@pytest.mark.parametrize(
    "instance", [instance for instance, _ in WHOLE.values()] + [lattice(14, 14, kept=0.9)]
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


@pytest.mark.parametrize(
    "instance",
    [
        lattice(6, 6, 6),
        lattice(5, 60),  # a ball closes around it
        lattice(14, 14, kept=0.2),
        on(nx.random_regular_graph(3, 200, seed=0)),
        on(nx.star_graph(200)),
    ],
)
def test_other_graphs_have_none(instance):
    assert not patches.planar_patches(instance, carry_on)
