"""Each operator draws from the distribution that defines it."""

import itertools
import math
from decimal import Decimal

import numba
import numpy as np
import pytest
from scipy import stats

from gibbsga.compiled.random import draw_word
from gibbsga.models.energy import chain
from gibbsga.models.generators import generate_instance
from gibbsga.models.genomes import blank_genomes, unpack
from gibbsga.optimisers.ga.crossover import cross, plan_crossover
from gibbsga.optimisers.ga.distributions import binomial, poisson, room_for
from gibbsga.optimisers.ga.mutation import mutate, mutation_scratch, plan_mutation
from gibbsga.optimisers.ga.parameters import Parameters
from gibbsga.optimisers.ga.selection import _BY_RANK, plan_selection, select
from support import assert_distributed


@numba.njit
def selected(plan, genomes, energies, trials):
    """Who stands in each place after selection: the elite, then the parents in order."""
    size, state, sound = len(energies), 1, True
    chosen, parents = np.empty((trials, size), np.int64), np.zeros(size - plan.elite, np.uint32)
    for trial in range(trials):
        genomes[:, 0], after = np.arange(size), energies.copy()
        state = select(plan, 1.0, genomes, after, parents, state)
        for place in range(size):
            row = place if place < plan.elite else parents[place - plan.elite]
            chosen[trial, place] = genomes[row, 0]
            sound &= after[row] == energies[genomes[row, 0]]
        sound &= len(set(parents)) == len(parents) and parents.min() >= plan.elite
    return chosen, sound


def choices(energies, trials=20_000, by_rank=False, **keys):
    setting = Parameters(p_c=0, p_m=0, population=len(energies), **keys)
    genomes = blank_genomes(len(energies), 64)
    plan = plan_selection(setting, 0.1)
    plan = plan._replace(method=_BY_RANK) if by_rank else plan  # as larger tournaments are held
    chosen, sound = selected(plan, genomes, np.array(energies), trials)
    assert sound, "each child needs a row of its own, with its parent's energy"
    return chosen


def winning_chances(energies, sigma, distinct):
    """By listing every tournament."""
    members = range(len(energies))
    draws = (
        itertools.combinations(members, sigma)
        if distinct
        else itertools.product(members, repeat=sigma)
    )
    chances = np.zeros(len(energies))
    for entrants in draws:
        lowest = min(energies[member] for member in entrants)
        winners = [member for member in entrants if energies[member] == lowest]
        np.add.at(chances, winners, 1 / len(winners))
    return chances / chances.sum()


@pytest.mark.parametrize("selection", ["tournament", "tournament-with-replacement"])
@pytest.mark.parametrize("sigma", [1, 2, 3, 4, 5, 6])
@pytest.mark.parametrize("energies", [[30, -(10**12), 70_000, 0, 5, -3], [1, 0, 1, 0, 2, 1]])
@pytest.mark.parametrize("by_rank", [False, True])
def test_tournament_winners_are_independent_with_the_right_chances(
    energies, sigma, selection, by_rank
):
    chosen = choices(energies, by_rank=by_rank, sigma=sigma, selection=selection)
    chances = winning_chances(energies, sigma, selection == "tournament")
    pairs = np.bincount((6 * chosen[:, ::2] + chosen[:, 1::2]).ravel(), minlength=36)
    assert_distributed(pairs, np.outer(chances, chances))


@pytest.mark.parametrize(
    ("size", "sigma"), [(100, 2), (100, 4), (101, 7), (24, 24), (50, 23), (300, 40), (2000, 4)]
)
def test_tournament_ranks_in_large_populations(size, sigma):
    ranks = np.random.default_rng(0).permutation(size)
    chosen = choices(ranks * 1000, trials=200_000 // size, sigma=sigma)
    chances = [
        math.comb(size - 1 - rank, sigma - 1) / math.comb(size, sigma) for rank in range(size)
    ]
    assert_distributed(np.bincount(ranks[chosen].ravel(), minlength=size), chances)


@pytest.mark.parametrize("beta_s", [0.0, 0.7, 1e6])
def test_boltzmann_selection_follows_its_weights(beta_s):
    energies = np.array([3, -20, 15, -20, 0, 8, 40]) - 10**9
    chosen = choices(energies, selection="boltzmann", beta_s=beta_s)
    weights = np.exp(-beta_s * 0.1 * (energies - energies.min()))
    assert_distributed(np.bincount(chosen.ravel(), minlength=7), weights / weights.sum())


def test_the_elite_are_the_best_with_ties_at_random_and_may_still_be_parents():
    energies = [5, 2, 9, 2, -1, 2, 7]
    chosen = choices(energies, sigma=2, elite=2)
    assert ((chosen[:, :2] == 4).sum(axis=1) == 1).all()
    assert_distributed(
        np.bincount(chosen[:, :2].sum(axis=1) - 4, minlength=7), np.equal(energies, 2) / 3
    )
    assert_distributed(
        np.bincount(chosen[:, 2:].ravel(), minlength=7), winning_chances(energies, 2, True)
    )


@numba.njit
def crossed(plan, model, genomes, trials):
    start, state = genomes.copy(), 1
    children = np.empty((trials, *genomes.shape), np.int64)
    energies = np.zeros(len(genomes), np.int64)
    for trial in range(trials):
        genomes[:] = start
        parents = np.arange(len(genomes)).astype(np.uint32)
        state, _ = cross(plan, model, genomes, energies, parents, False, state)
        children[trial] = genomes
    return children


def children_of_opposites(n, kind, p_c=1.0, size=2, trials=40_000):
    """Even members are all up and odd ones all down, so each spin shows whose it was."""
    genomes = blank_genomes(size, n)
    genomes.view(np.uint8)[1::2, : -(-n // 8)] = np.packbits(np.ones(n, bool), bitorder="little")
    plan = plan_crossover(Parameters(p_c=p_c, p_m=0, population=size, crossover=kind), n)
    children = unpack(
        crossed(plan, chain.build(generate_instance("chain", (n,))), genomes, trials), n
    )
    np.testing.assert_array_equal(children[:, 0], -children[:, 1])
    return children


@pytest.mark.parametrize("n", [2, 3, 64, 65, 130])
def test_one_cut_is_uniform_between_the_spins(n):
    cuts = np.diff(children_of_opposites(n, "one-point")[:, 0]) != 0
    assert (cuts.sum(axis=1) == 1).all()
    assert_distributed(cuts.sum(axis=0), np.full(n - 1, 1 / (n - 1)))


@pytest.mark.parametrize("n", [3, 8, 67])
def test_two_cuts_are_a_uniform_pair(n):
    cuts = np.diff(children_of_opposites(n, "two-point")[:, 0]) != 0
    assert (cuts.sum(axis=1) == 2).all()
    first, second = np.nonzero(cuts)[1].reshape(-1, 2).T
    pairs = np.bincount(first * (n - 1) + second, minlength=(n - 1) ** 2)
    assert_distributed(pairs, np.triu(np.ones((n - 1, n - 1)), 1) / math.comb(n - 1, 2))


def test_uniform_crossover_swaps_each_spin_by_its_own_coin():
    swapped = children_of_opposites(130, "uniform")[:, 0] < 0
    assert_distributed(
        np.bincount(swapped.sum(axis=1), minlength=131), stats.binom.pmf(range(131), 130, 0.5)
    )
    patterns = swapped[:, [0, 1, 63, 64, 65, 129]] @ 2 ** np.arange(6)
    assert_distributed(np.bincount(patterns, minlength=64), np.full(64, 1 / 64))


@pytest.mark.parametrize("p_c", [0.0, 0.3, 1.0])
def test_pairs_cross_with_probability_p_c_and_an_odd_member_never(p_c):
    mixed = np.ptp(children_of_opposites(10, "one-point", p_c, size=11), axis=2) > 0
    assert not mixed[:, -1].any()
    assert_distributed(
        np.bincount(mixed.sum(axis=1) // 2, minlength=6), stats.binom.pmf(range(6), 5, p_c)
    )


@numba.njit
def mutated(plan, model, genomes, elite, trials):
    flips, state = np.empty((trials, *genomes.shape), np.int64), 1
    for trial in range(trials):
        genomes[:] = 0
        state = mutate(plan, model, genomes, np.zeros(len(genomes), np.int64), elite, False, state)
        flips[trial] = genomes
    return flips


@pytest.mark.parametrize("p_m", [0.0, 0.001, 1 / 32, 0.033, 0.3, 0.499, 0.5, 0.77, 0.999, 1.0])
@pytest.mark.parametrize("elite", [0, 1])
def test_spins_flip_independently_with_probability_p_m(p_m, elite):
    n, trials = 70, 40_000
    plan = plan_mutation(p_m, 3, n, mutation_scratch(3, n))
    words = mutated(
        plan,
        chain.build(generate_instance("chain", (n,))),
        blank_genomes(3 + elite, n),
        elite,
        trials,
    )
    assert not words[:, :elite].any()
    assert (unpack(words, 512)[..., n:] == 1).all()
    flips = (unpack(words[:, elite:], n) < 0).reshape(trials, -1)
    assert_distributed(
        np.bincount(flips.sum(axis=1), minlength=211), stats.binom.pmf(range(211), 210, p_m)
    )
    if 0 < p_m < 1:
        scores = (flips.sum(axis=0) - trials * p_m) / math.sqrt(trials * p_m * (1 - p_m))
        assert stats.chi2.sf(np.square(scores).sum(), 210) > 1e-5
        chances = np.array([1 - p_m, p_m])
        assert_distributed(
            np.bincount(2 * flips[:, 63] + flips[:, 64], minlength=4), np.outer(chances, chances)
        )


@pytest.mark.parametrize(
    ("table", "exact"),
    [(poisson(mean, room_for(mean)), stats.poisson(mean)) for mean in (1e-9, 0.5, 200.0, 1e4)]
    + [(binomial(n, p), stats.binom(n, p)) for n, p in ((1, 0.5), (50, 0.1), (30_000, 0.9999))],
)
def test_tables_are_the_exact_distributions(table, exact):
    values = table.lowest + np.arange(len(table.cumulative))
    np.testing.assert_allclose(table.cumulative, exact.cdf(values), rtol=0, atol=1e-12)


def test_a_large_poisson_table_against_exact_arithmetic():
    """SciPy's own distribution is off by 4e-11 at this mean."""
    table, term, total, exact = poisson(1e6, room_for(1e6)), Decimal(-(10**6)).exp(), 0, []
    for count in range(table.lowest + len(table.cumulative)):
        total, term = total + term, term * 10**6 / (count + 1)
        exact += [float(total)] * (count >= table.lowest)
    np.testing.assert_allclose(table.cumulative, exact, rtol=0, atol=1e-12)


def test_the_generator_is_splitmix64():
    draw, state, words = numba.njit(lambda state: draw_word(state)), 1234567, []
    for _ in range(3):
        state, word = draw(state)
        words.append(word % 2**64)
    assert words == [6457827717110365317, 3203168211198807973, 9817491932198370423]
