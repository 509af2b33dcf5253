import numpy as np

from butfor import find_scene
from tests.running import run

collision = find_scene("collision")


def test_the_shove_decides_many_hits_and_the_cup_s_mass_matters_only_after_one():
    groups = run(collision, "shove=0", "cup.mass*=4", groups=40)
    hit = groups["observational/variables/hit"] == 1
    twin_hit = groups["counterfactual/variables/hit"] == 1
    assert 0.3 < hit.mean() < 0.8
    assert (twin_hit[:, 0] != hit).mean() > 0.2
    assert (twin_hit[:, 1] == hit).all()
    block = groups.experiment.scene.body_index["block"]
    assert ((groups["counterfactual/affected_from"][:, 1, block] >= 0) == hit).all()
    assert ((groups["observational/variables/cup_moved"] > 1e-6) == hit).all()


def test_the_hidden_mass_turns_the_shove_into_a_sideways_speed():
    groups = run(collision(duration=0.4), "block.friction=0;bumps=-0.05", groups=10)
    mass, shove = (groups[f"observational/variables/{name}"] for name in ("block.mass", "shove"))
    assert groups.experiment.scene.variables["block.mass"].hidden
    np.testing.assert_allclose(groups.body("counterfactual/velocity", "block")[:, 0, 9, 1], shove * 0.2 / mass, 1e-4)
