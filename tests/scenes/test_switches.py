import numpy as np
import pytest

from butfor import find_scene
from butfor.scenes.switches import WIRINGS
from tests.running import run


@pytest.mark.parametrize("wiring", WIRINGS)
def test_lamps_follow_the_hidden_wiring_and_move_no_switch(wiring):
    groups = run(find_scene("switches")(wiring=wiring), "lamp0=1", groups=60)
    scene = groups.experiment.scene
    lamps = range(4)
    wires = np.array([[groups[f"observational/variables/wire{i}_{j}"] for j in lamps] for i in lamps]) == 1
    assert scene.variables["wire0_1"].hidden
    assert wires.mean(axis=2).min() > 0.1
    assert (wires.sum(axis=0) == 1).all() == (wiring != "many_to_one")
    assert (wires.sum(axis=1) == 1).all() == (wiring != "one_to_many")

    pressed = np.array([groups[f"observational/variables/pressed{i}"] for i in lamps]) == 1
    expected = (wires & pressed[:, None]).any(axis=0)
    if wiring == "master":
        expected &= pressed[groups["observational/variables/master"].astype(int), np.arange(60)]
    assert (np.array([groups[f"observational/series/lamp{j}"][:, -1] for j in lamps]) == expected).all()
    assert (groups["counterfactual/affected_from"] == -1).all()

    edges = [(edge.source, edge.target) for edge in groups.experiment.edges]
    assert (groups["observational/active_edges"][:, edges.index(("on1", "lamp2"))] == wires[1, 2]).all()
