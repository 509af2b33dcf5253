import numpy as np

from butfor import find_scene
from tests.running import run

rebound = find_scene("rebound")


def test_independent_causes_look_related_among_the_balls_that_return():
    groups = run(rebound, groups=1000, contacts=False)
    speed, bounce, returned = (groups[f"observational/variables/{name}"] for name in ("speed", "bounce", "returned"))
    assert 0.3 < returned.mean() < 0.7
    assert abs(np.corrcoef(speed, bounce)[0, 1]) < 0.1
    assert np.corrcoef(speed[returned == 1], bounce[returned == 1])[0, 1] < -0.25


def test_the_retreat_is_the_bounce_times_the_speed_at_the_wall():
    groups = run(rebound, "bumps=0", groups=20)
    speed, bounce = (groups[f"observational/variables/{name}"] for name in ("speed", "bounce"))
    # A drag of one a second takes 1 m/s for each metre.
    impact = -np.log(1 - 1 / speed)
    expected = bounce * (speed - 1) * (1 - np.exp(impact - 3))
    np.testing.assert_allclose(groups["counterfactual/variables/retreat"][:, 0], expected, rtol=0.02)


def test_the_default_arms_act_three_frames_before_the_impact():
    scene = rebound()
    groups = run(scene, *scene.default_arms[:2], groups=20)
    turn = (groups.body("observational/velocity", "ball")[..., 0] < 0).argmax(axis=1)
    assert (groups["arms/start"] == turn[:, None] - 3).all()
    change = groups["counterfactual/variables/retreat"] - groups["observational/variables/retreat"][:, None]
    assert (np.sign(change) == (1, -1)).all()
