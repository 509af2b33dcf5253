"""The same recipe gives the same motion until the physics version changes."""

import numpy as np
import pytest

from butfor import scene_names
from tests.pinned.trajectories import RECORD, simulate
from tests.running import ENGINES

TOLERANCE = 1e-5
"""Another C library may round a sine differently. A change to the physics moves things much further."""


@pytest.fixture(scope="module")
def record():
    with np.load(RECORD) as arrays:
        return dict(arrays)


@pytest.mark.parametrize("name", scene_names())
@pytest.mark.parametrize("engine", ENGINES)
def test_a_scene_moves_as_recorded_under_each_kind_of_arm(record, engine, name):
    for key, array in simulate(name, engine).items():
        np.testing.assert_allclose(array, record[key], rtol=0, atol=TOLERANCE, err_msg=key)
