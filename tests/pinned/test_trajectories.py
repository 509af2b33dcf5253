"""The same recipe gives the same motion until the physics version changes."""

import numpy as np
import pytest

from butfor import scene_names
from butfor.jobs.planning.physics_version import PHYSICS_VERSION
from tests.pinned.trajectories import TOLERANCE, VERSION_KEY, next_record, read_record, simulate
from tests.running import ENGINES

SMALL_RECORD = {VERSION_KEY: np.array(3), "fall": np.array([1.0, np.nan])}


@pytest.fixture(scope="module")
def record():
    return read_record()


def test_the_record_is_of_this_physics_version(record):
    assert record[VERSION_KEY] == PHYSICS_VERSION, "record them again: python -m tests.pinned.trajectories"


@pytest.mark.parametrize("name", scene_names())
@pytest.mark.parametrize("engine", ENGINES)
def test_a_scene_moves_as_recorded_under_each_kind_of_arm(record, engine, name):
    for key, array in simulate(name, engine).items():
        np.testing.assert_allclose(array, record[key], rtol=0, atol=TOLERANCE, err_msg=key)


@pytest.mark.parametrize("fall", [[1.001, np.nan], [1.0, 0.0], [1.0]])
def test_a_trajectory_is_recorded_anew_only_under_a_higher_version(fall):
    moved = {"fall": np.array(fall)}
    for version in (2, 3):
        with pytest.raises(SystemExit, match="PHYSICS_VERSION"):
            next_record(SMALL_RECORD, moved, version)
    np.testing.assert_equal(next_record(SMALL_RECORD, moved, 4), {VERSION_KEY: 4, "fall": fall})


def test_a_new_scene_joins_the_record_and_leaves_the_rest_to_the_bit():
    trajectories = {"fall": np.array([1 + 1e-9, np.nan]), "roll": np.array([2.0])}
    np.testing.assert_equal(next_record(SMALL_RECORD, trajectories, 3), SMALL_RECORD | {"roll": [2.0]})
