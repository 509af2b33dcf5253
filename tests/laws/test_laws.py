"""Random worlds obey the laws that need no reference, or are invalid."""

import numpy as np
import pytest

from tests.laws import errors

BOUNDS = {
    errors.momentum_in_collisions: 1e-5,
    errors.angular_momentum_in_collisions: 0.02,
    errors.momentum_of_a_free_chain: 0.01,
    errors.angular_momentum_of_a_free_chain: 0.02,
    errors.energy_gained_in_collisions: 0.02,
    errors.energy_gained_in_a_heap: 0.02,
    errors.energy_of_a_swinging_chain: 0.05,
    errors.energy_of_a_free_chain: 0.05,
    errors.depth_in_the_table: 1e-3,
    errors.turning_and_shifting_the_world: 0.02,
    errors.scaling_all_masses: 0.02,
    errors.reordering_the_bodies: 0.02,
    errors.cutting_the_table_in_two: 0.02,
    errors.four_times_the_substeps: 1.0,
}


@pytest.mark.parametrize("law", errors.LAWS, ids=lambda law: law.__name__)
def test_the_default_engine_obeys_a_law(law):
    found = np.array([law(seed, "mujoco") for seed in range(12)])
    assert (found <= BOUNDS[law]).all(), found
