import numpy as np

from butfor import find_scene
from tests.running import run

arm = find_scene("arm")


def test_a_free_finger_follows_its_line():
    groups = run(arm(blocks=1), "block0.present=False", groups=4)
    x, y, _ = np.moveaxis(groups.body("counterfactual/position", "finger")[:, 0], -1, 0)
    np.testing.assert_allclose(np.hypot(x, y)[:, [0, -1]], [[0.25, 0.8]] * 4, atol=0.01)
    assert (abs(np.arctan2(y, x) - groups["observational/variables/heading"][:, None]) < 0.05).all()


def test_the_block_stays_if_mass_or_gravity_stalls_the_arm_or_its_target_turns_away():
    groups = run(arm(blocks=1), "block0.mass*=20", "gravity*=20", "shoulder.target+=1", groups=6)
    pushed = groups["observational/variables/pushed"]
    twins = groups["counterfactual/variables/pushed"]
    assert (pushed > 0.15).all()
    assert (twins < 0.01).all()
