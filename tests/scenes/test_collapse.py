import numpy as np

from butfor import find_scene
from tests.running import run


def test_a_table_falls_if_it_loses_the_leg_and_its_load_lies_beyond_the_other_legs():
    groups = run(find_scene("collapse"), "leg0.present=True", groups=40)
    names = ["top", "box0", "box1", "box2"]
    mass = np.array([groups[f"observational/variables/{name}.mass"] for name in names])
    place = np.array([groups.body("observational/position", name)[:, 0] for name in names])
    x, y, _ = ((mass[..., None] * place).sum(axis=0) / mass.sum(axis=0)[:, None]).T
    # The line through the outer corners of the two neighbouring legs is x - y = 0.06.
    beyond = x - y - 0.06
    rotten = groups["observational/variables/rotten"] == 1
    collapsed = groups["observational/variables/collapsed"] == 1
    clear = abs(beyond) > 0.01
    assert (collapsed == (rotten & (beyond > 0)))[clear].all()
    assert collapsed.any() and (rotten & ~collapsed).any()
    assert (groups["observational/variables/fallen"][collapsed & clear] > 0).all()
    assert not groups["counterfactual/variables/fallen"].any()
