"""What is particular to the PyBullet engine: replay, the corrections to Bullet, its limits, and life beside it."""

import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from benchmarks.accuracy.rig import GRAVITY, STEP, WEIGHTLESS, Body, Joint, Rig, Setup, ball, box, floor, heap, turn
from butfor.errors import InputError
from butfor.model.world import Part
from butfor.sim.engines.pybullet.bullet_world import STARTS_PER_RESET
from tests.sim.engines.test_bodies import compound

RUN = """
from benchmarks.accuracy.rig import Rig, heap
rig = Rig("pybullet", heap(0))
rig.advance(120)
"""


def python(script: str) -> subprocess.CompletedProcess:
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)


def test_a_run_prints_nothing():
    result = python(RUN)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_a_missing_pybullet_names_its_extra():
    assert "pip install '.[pybullet]'" in python(f"import sys; sys.modules['pybullet'] = None\n{RUN}").stderr


def test_the_engine_and_a_users_own_client_do_not_feel_each_other():
    import pybullet

    def users_run(between):
        assert pybullet.connect(pybullet.DIRECT) == 0
        pybullet.setGravity(0, 0, -3)
        pybullet.createMultiBody(0, pybullet.createCollisionShape(pybullet.GEOM_PLANE))
        sphere = pybullet.createMultiBody(1, pybullet.createCollisionShape(pybullet.GEOM_SPHERE), -1, (0, 0, 0.7))
        for _ in range(150):
            pybullet.stepSimulation()
            between()
        pose = pybullet.getBasePositionAndOrientation(sphere)
        pybullet.disconnect()
        return pose

    alone, rig = Rig("pybullet", heap(0)).advance(150), Rig("pybullet", heap(0))
    assert users_run(lambda: rig.advance(1)) == users_run(lambda: None)
    assert rig.engine.state.tobytes() == alone.tobytes()


def test_a_fork_replays_loads_and_edits_that_change_at_every_step():
    rig, random = Rig("pybullet", heap(0, count=3), spare=1), np.random.default_rng(0)
    for step in range(300):
        rig.loads[:] = random.normal(0, 0.05, rig.loads.shape[1:])
        if step % 7 == 0:
            rig.change(0, heap(0, count=3).with_body(1, mass=1 + step / 300), state=((2, 7), 0.1))
        rig.advance(1)
    rig.fork(0, 1)
    rig.advance(40)
    assert not rig.engine.failure.any()
    assert rig.snapshot(0) == rig.snapshot(1)


def test_a_client_that_is_emptied_behaves_like_one_that_is_reset():
    first, rig = Rig("pybullet", heap(0, count=3)), Rig("pybullet", heap(1, count=3))
    first.advance(100)
    for seed in range(STARTS_PER_RESET // 2 + 1):
        rig.start([0], [heap(seed, count=3).with_body(1 + seed % 3, present=0)])
        rig.advance(80)
        rig.start([0], [heap(0, count=3)])
        rig.advance(100)
        assert rig.snapshot(0) == first.snapshot(0)


@pytest.mark.parametrize("speed", [0.1, 2])
def test_a_corner_that_meets_a_sleeping_box_shares_its_momentum(speed):
    corner = turn((0, 1, -1), math.acos(3**-0.5))
    bodies = [box((0.1,) * 3, (0, 0, 0)), box((0.1,) * 3, (-0.14 - speed / 4, 0, 0), orientation=corner)]
    rig = Rig("pybullet", Setup(bodies, gravity=WEIGHTLESS).with_body(1, velocity=(speed, 0, 0)))
    assert rig.advance(120)[0, :, 7] == approx([speed / 2] * 2, rel=1e-3)


def test_a_crate_under_drag_comes_to_exact_rest_and_a_slight_force_still_moves_a_ball():
    def push(rig):
        rig.loads[0, 1, :3], rig.loads[0, 2, 0] = -0.2 * rig.engine.state[0, 1, 7:10], 1e-4

    crate = box((0.2, 0.2, 0.1), (0, 0, 0.05), velocity=(0.5, 0, 0))
    rig = Rig("pybullet", Setup([floor(), crate, ball(0.05, (0, 1, 0.05))]))
    rig.advance(10)
    states = rig.trace(240, before=push)[:, 0]
    assert not states[120:, 1, 7:].any()
    assert states[-1, 2, 7] == approx(5 / 7 * 1e-4, rel=0.02)


def test_a_tree_bounces_by_its_restitution_and_comes_to_rest():
    bodies = [floor(restitution=0.5), ball(0.05, (0, 0, 0.55), restitution=0.5)]
    heights = Rig("pybullet", Setup(bodies, [Joint("slider", -1, 1, axis=(0, 0, 1))])).trace(480)[:, 0, 1, 2] - 0.05
    assert heights[np.argmax(heights < 0) :].max() == approx(0.5**2 * 0.5, abs=math.sqrt(GRAVITY) * STEP)
    assert heights[-60:] == approx(0, abs=1e-5)


def test_a_compound_stays_still_on_a_lively_floor():
    feet = compound(*(Part("box", (0.1, 0.2, 0.1), (x, 0, 0)) for x in (-0.05, 0.05)), position=(0, 0, 0.05))
    rig = Rig("pybullet", Setup([floor(restitution=0.95), replace(feet, restitution=0.95)]))
    assert rig.trace(240)[:, 0, 1, 2] == approx(0.05, abs=1e-5)


@pytest.mark.parametrize("kind", ["cylinder", "capsule"])
def test_a_round_body_slides_the_closed_form_distance(kind):
    lying = turn((0, 1, 0), math.pi / 2 * (kind == "capsule"))
    body = Body(kind, (0.05, 0.1, 0), (0, 0, 0.05), lying, velocity=(2, 0, 0), friction=0.3)
    state = Rig("pybullet", Setup([floor(friction=0.3), body])).advance(240)[0, 1]
    assert math.hypot(*state[:2]) == approx(2**2 / (2 * 0.3 * GRAVITY), rel=0.02)


def test_a_spin_beyond_bullets_cap_still_turns_the_body():
    rig = Rig("pybullet", Setup([ball(0.01, (0, 0, 0), angular_velocity=(0, 0, 500))], gravity=WEIGHTLESS))
    assert rig.advance(3)[0, 0, 3:] == approx([*turn((0, 0, 1), 1500 * STEP), 0, 0, 0, 0, 0, 500], abs=1e-9)


def test_a_scene_that_bullet_has_no_room_for_is_refused():
    balls, posts = ([ball(0.1, (k, 0, 0), fixed=fixed) for k in range(121)] for fixed in (False, True))
    for setup, reason in (
        (Setup(balls, [Joint("hinge", -1, k) for k in range(121)]), "121 hinges"),
        (Setup([compound(*[Part("sphere", (0.1, 0, 0))] * 120)]), "'body0' and its jointed bodies"),
        (Setup([*posts[:32], *balls[:32]], [Joint("fixed", k, 32 + k) for k in range(32)]), "fixed parents"),
    ):
        with pytest.raises(InputError, match=f"{reason}.*--engine mujoco"):
            Rig("pybullet", setup)


def test_the_largest_tree_that_is_accepted_moves():
    links = [ball(0.01, (0.1 * k, 0, 0)) for k in range(119)]
    rig = Rig("pybullet", Setup(links, [Joint("slider", k - 1, k, axis=(0, 0, 1)) for k in range(119)]))
    assert rig.advance(2)[0, :, 9] == approx(-2 * GRAVITY * STEP)
