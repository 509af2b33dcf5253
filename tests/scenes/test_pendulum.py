import numpy as np
import pytest
from scipy import stats

from butfor import find_scene
from tests.running import run


@pytest.fixture(scope="module")
def groups():
    return run(find_scene("pendulum"), "damping=0.5", groups=500, contacts=False)


def height_and_speed(groups, kind):
    place, velocity = (groups.body(f"{kind}/{name}", "bob").squeeze() for name in ("position", "velocity"))
    return place[..., 2] - 1.2 + groups["observational/variables/length"][:, None], np.linalg.norm(velocity, axis=-1)


def test_the_noise_takes_no_energy_and_damping_does(groups):
    height, speed = height_and_speed(groups, "observational")
    kept = (height + speed**2 / (2 * 9.81)) / groups["observational/variables/peak"][:, None]
    np.testing.assert_allclose(kept, 1, atol=0.03)
    np.testing.assert_allclose(groups["observational/variables/energy_kept"], kept[:, -1], rtol=1e-4)
    assert np.median(groups["counterfactual/variables/energy_kept"]) == pytest.approx(np.exp(-0.5 * 3), rel=0.1)


@pytest.mark.parametrize(("kind", "symmetric"), [("observational", True), ("counterfactual", False)])
def test_only_damping_tells_the_start_from_the_end(groups, kind, symmetric):
    for series in height_and_speed(groups, kind):
        for frame in (0, 5, 10):
            assert (stats.ks_2samp(series[:, frame], series[:, -1 - frame]).pvalue > 0.01) == symmetric
