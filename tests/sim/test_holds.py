"""What touches a held body, or hangs from it, feels it as held."""

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from butfor import Body, Box, Choice, Cylinder, Hinge, InputError, Mesh, Plane, Sphere, Weld, scene
from butfor.model.arms.resolving import read_arms
from tests.contract import promises
from tests.running import ENGINES, run


@pytest.mark.parametrize("engine", ENGINES)
def test_a_cup_rests_on_a_held_table_until_the_hold_ends(engine):
    @scene(duration=0.6)
    def tray(s):
        s.table = Body(Box(1, 1, 0.1), position=(0, 0, 1))
        s.cup = Body(Box(0.1, 0.1, 0.1), position=(0.3, 0, 1.1))

    holds = (
        "table.position=(0,0,1)@0:0.5;table.orientation=(1,0,0,0)@0:0.5",
        "table.velocity=0@0:0.5;table.angular_velocity=0@0:0.5",
    )
    groups = run(tray, *holds, groups=1, engine=engine)
    assert_allclose(groups.body("counterfactual/position", "cup")[0, :, :16, 2], 1.1, atol=2e-3)
    assert_allclose(groups["counterfactual/velocity"][0, :, -1, :, 2], -9.81 * 0.1, atol=0.01)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_held_mesh_bears_a_cup_too(engine, tmp_path):
    trimesh.creation.box((1, 1, 0.1)).export(tmp_path / "table.stl")

    @scene(duration=0.5)
    def tray(s):
        s.table = Body(Mesh(tmp_path / "table.stl"), position=(0, 0, 1))
        s.cup = Body(Box(0.1, 0.1, 0.1), position=(0.3, 0, 1.1))

    groups = run(tray, "table.position=(0,0,1)@0:0.5;table.orientation=(1,0,0,0)@0:0.5", groups=1, engine=engine)
    assert_allclose(groups.body("counterfactual/position", "cup")[0, 0, :, 2], 1.1, atol=2e-3)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_pendulum_swings_from_a_held_body_as_from_a_fixed_one(engine):
    @scene(duration=0.6)
    def hanging(s, fixed: bool = False):
        s.hook = Body(Sphere(0.1), position=(0, 0, 2), fixed=fixed)
        s.bob = Body(Sphere(0.05), position=(0, 0, 1))
        s.rod = Hinge(s.bob, s.hook, axis=(0, 1, 0), anchor=(0, 0, 2), angle=0.5)

    held = run(hanging, "hook.position=(0,0,2)@0:0.6", groups=1, engine=engine)["counterfactual/joint_angle"][:, 0]
    assert_allclose(held, run(hanging(fixed=True), groups=1, engine=engine)["observational/joint_angle"], atol=0.025)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_floor_still_bears_a_body_that_is_held_on_it_whatever_is_recorded(engine):
    @scene(duration=0.5)
    def sliding(s):
        s.floor = Body(Plane())
        s.puck = Body(Box(0.2, 0.2, 0.1), position=(0, 0, 0.05), velocity=(4, 0, 0))

    holds = ("puck.position.z=0.04999@0:0.5", "puck.position.z=0.0495@0:0.5")
    groups = run(sliding, *holds, groups=1, engine=engine)
    assert_allclose(4 - groups.body("counterfactual/velocity", "puck")[0, :, -1, 0], 0.5 * 9.81 * 0.5, rtol=0.07)
    promises.same_group(groups, 0, run(sliding, *holds, groups=1, engine=engine, contacts=False), 0)


def test_a_joint_of_a_moving_chain_is_held_only_to_what_it_does_anyway():
    @scene(duration=0.2)
    def chain(s):
        for place, name in enumerate(("upper", "cuff", "lower")):
            s[name] = Body(Sphere(0.05), position=(1 + place, 0, 0))
        s.shoulder = Hinge(s.upper, axis=(0, 1, 0), anchor=(0, 0, 0))
        s.seam = Weld(s.cuff, s.upper)
        s.elbow = Hinge(s.lower, s.cuff, axis=(0, 1, 0), anchor=(2, 0, 0))

    for arm in ("shoulder.angle=0@0:0.1", "elbow.velocity=1@0:0.1", "cuff.mass=2;elbow.angle=factual(elbow.angle)@0:"):
        with pytest.raises(InputError, match="use its motor"):
            read_arms([arm], chain())
    promises.nothing_changed(run(chain, "elbow.angle=factual(elbow.angle)@0:0.2", groups=1))
    alone = run(chain, "elbow.attached=False;shoulder.angle=0@0:0.2", groups=1)
    assert_array_equal(alone["counterfactual/joint_angle"][0, 0, :, 0], np.zeros(7))


TRAYS = {
    "box": lambda folder: Box(0.4, 0.4, 0.1),
    "cylinder": lambda folder: Cylinder(0.25, 0.1),
    "mesh": lambda folder: trimesh.creation.box((0.4, 0.4, 0.1)).export(folder / "a.stl") and Mesh(folder / "a.stl"),
}


@pytest.mark.parametrize("shape", TRAYS)
def test_a_held_tray_carries_any_load_and_lifts_it(shape, tmp_path):
    @scene(duration=1.0)
    def loaded(s):
        s.tray = Body(TRAYS[shape](tmp_path), position=(0, 0, 1))
        s.load = Body(Box(0.1, 0.1, 0.1), mass=8 * 10 ** Choice([0, 1, 2, 3]), position=(0.1, 0, 1.1))

    still = "tray.position=(0,0,1)@0:1;tray.orientation=(1,0,0,0)@0:1"
    rising = "tray.velocity=(0,0,0.2)@0:1;tray.angular_velocity=0@0:1"
    groups = run(loaded, still, rising, groups=24)
    assert groups["counterfactual/valid"].all()
    assert groups["observational/variables/load.mass"].max() == 8000
    ends = groups.body("counterfactual/position", "load")[:, :, -1]
    assert_allclose(ends, np.broadcast_to([(0.1, 0, 1.1), (0.1, 0, 1.3)], ends.shape), atol=1e-3)
    promises.same_group(groups, 7, run(loaded, still, rising, groups=[7], share=False), 0)


def test_a_ball_bounces_off_a_light_held_body_as_off_a_wall():
    @scene(duration=0.5)
    def struck(s):
        s.card = Body(Box(0.4, 0.4, 0.1), mass=0.01, restitution=0.5, position=(0, 0, 1))
        s.ball = Body(Sphere(0.05), mass=5, restitution=0.5, position=(0, 0, 1.1 + 9.81 * 0.3**2 / 2))

    groups = run(struck, "card.position=(0,0,1)@0:0.5", groups=1)
    speed = groups.body("counterfactual/velocity", "ball")[0, 0, -1, 2]
    assert speed == pytest.approx(0.5 * 9.81 * 0.3 - 9.81 * 0.2, abs=0.06)


def test_a_light_held_hook_takes_nothing_from_a_heavy_pendulum():
    @scene(duration=3.0)
    def hanging(s, fixed: bool = False):
        s.hook = Body(Sphere(0.1), position=(0, 0, 2), **({"fixed": True} if fixed else {"mass": 0.1}))
        s.bob = Body(Sphere(0.05), mass=100, position=(0, 0, 1))
        s.rod = Hinge(s.bob, s.hook, axis=(0, 1, 0), anchor=(0, 0, 2), angle=0.5)

    held = run(hanging, "hook.position=(0,0,2)@0:3;hook.orientation=(1,0,0,0)@0:3", groups=1)
    fixed = run(hanging(fixed=True), groups=1)
    assert_allclose(held["counterfactual/joint_angle"][:, 0], fixed["observational/joint_angle"], atol=0.01)


def test_a_held_joint_carries_any_load():
    @scene(duration=1.0)
    def shelf(s):
        s.flap = Body(Box(0.4, 0.4, 0.1), position=(0.2, 0, 1))
        s.hinge = Hinge(s.flap, axis=(0, 1, 0), anchor=(0, 0, 1))
        s.load = Body(Box(0.1, 0.1, 0.1), mass=500, position=(0.3, 0, 1.1))

    groups = run(shelf, "hinge.angle=0@0:1", groups=1)
    assert_allclose(groups.body("counterfactual/position", "load")[0, 0, -1], (0.3, 0, 1.1), atol=1e-3)
