"""Chaos does not turn a rounding difference into a false effect."""

import pytest

from butfor import Body, Box, Normal, Plane, Uniform, scene
from tests.contract import promises
from tests.running import run


@scene(duration=1.5)
def heap(s):
    s.floor = Body(Plane())
    s.far = Body(Box(0.2, 0.2, 0.2), position=(10, 0, 0.1))
    for i in range(6):
        place = (Uniform(-0.05, 0.05), Uniform(-0.05, 0.05), 0.2 + 0.36 * i)
        s[f"box{i}"] = Body(Box(0.2, 0.2, 0.2), position=place, orientation=Normal(shape=4), restitution=0.3)


@pytest.mark.parametrize(("engine", "count"), [("mujoco", 12), ("pybullet", 2)])
def test_nothing_done_to_a_far_bystander_changes_a_falling_heap(engine, count):
    arms = (
        "far.force=(30,0,0)@0.4:0.6",
        "far.mass=9",
        "far.position.z=1@0.5",
        "far.size*=0.5@0.5",
        "far.present=False@0.3",
    )
    groups = run(heap, *arms, "box5.initial_position.x+=1e-4", groups=count, engine=engine)
    assert groups["counterfactual/valid"].all()
    assert (groups["counterfactual/affected_from"][:, :-1, 2:] == -1).all()
    assert (groups["counterfactual/affected_from"][:, [0, 2, 3, 4], 1] >= 0).all()
    assert groups["counterfactual/displacement"][:, -1].max() > 1e-3, "the heap should be chaotic"
    promises.every_promise(groups)
