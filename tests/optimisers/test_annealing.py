import numpy as np
import pytest

from gibbsga.models.generators import generate_instance
from gibbsga.optimisers.annealing import LearnedSchedule, PowerSchedule, anneal
from support import every_configuration, gibbs_weights, total_energy


@pytest.mark.parametrize("kind", ["chain", "sk"])
@pytest.mark.parametrize("beta", [-0.4, 1.2])
def test_at_a_fixed_temperature_annealing_samples_gibbs(kind, beta):
    instance = generate_instance(kind, (10,), j=2.0)
    levels = total_energy(instance, every_configuration(10))
    records = instance.total(
        anneal(instance, PowerSchedule(beta / 2, 0), 20_000, np.arange(1, 101), 1)
    )
    means = records[:, 0]
    assert abs(means.mean() - gibbs_weights(levels, beta / 2) @ levels) < 4 * means.std() / 10
    assert records[:, 1].min() >= levels.min() - 1e-9


def test_a_generation_is_m_proposals_at_random_sites():
    """At β = 0 every proposal is taken, and a bond keeps its sign with probability 1 − 2/n."""
    instance = generate_instance("chain", (50,))
    hot = PowerSchedule(0, 0)
    start, after = np.transpose(
        [anneal(instance, hot, 20, np.array([0, 2]), seed)[:, 0] for seed in range(4000)]
    )
    expected = np.mean((1 - 4 / 50) ** np.arange(21, 41))
    assert start @ after / (start @ start) == pytest.approx(expected, abs=4 / 4000**0.5)


def test_a_learned_schedule_is_linear_in_log_time():
    schedule = LearnedSchedule(np.array([1, 100]), np.array([1.0, 3.0]))
    np.testing.assert_allclose(schedule(np.array([1, 10, 100])), [1, 2, 3])
